package move

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAMoveGoesOnUnderItsNameAndResizesOnce(t *testing.T) {
	cluster := fc.New(t, fc.Make[v1beta1.MachineSet]("a/web", "spec: {replicas: 2}"))
	c, pool := Client{Remuda: cluster.Remuda.MachineV1beta1(), Namespace: "a"}, Pool{Name: "web"}
	first, err := c.Freeze(t.Context(), pool, "adopt")
	cluster.Must(err)
	if again, err := c.Freeze(t.Context(), pool, "adopt"); err != nil || again != first {
		t.Errorf("the move %s went on as %s: %v", first, again, err)
	}
	_, err = c.Freeze(t.Context(), pool, "release")
	fc.WantError(t, err, "kubectl remuda adopt has not finished")

	for range 2 {
		cluster.Must(c.Thaw(t.Context(), pool, first, func(replicas int32) int32 { return replicas + 3 }))
	}
	if set := fc.Get[v1beta1.MachineSet](cluster, "a/web"); *set.Spec.Replicas != 5 || set.Annotations[v1beta1.MovingAnnotation] != "" {
		t.Errorf("the set has %d replicas, and the annotations %v", *set.Spec.Replicas, set.Annotations)
	}
}
