package autoscaler

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAKubeletCannotHaveAnothersRemovalTaintTakenOff(t *testing.T) {
	fc.Test(t, "with our annotation", func(t *testing.T, c *fc.Cluster) {
		const node = `metadata: {annotations: {%s: "600"}}, spec: {taints: [{key: %s, value: %q, effect: NoSchedule}]}`
		c.Put(config(""),
			fc.Make[corev1.Node]("ours", node, v1beta1.MaxPodGraceAnnotation, v1beta1.RemovalTaint, ownMark),
			fc.Make[corev1.Node]("theirs", node, v1beta1.MaxPodGraceAnnotation, v1beta1.RemovalTaint, "1700000000"))
		start(c)
		c.Pass(time.Minute)
		if ours, theirs := fc.Get[corev1.Node](c, "ours").Spec.Taints, fc.Get[corev1.Node](c, "theirs").Spec.Taints; len(ours) != 0 || len(theirs) != 1 {
			t.Errorf("the taints are %v and %v", ours, theirs)
		}
	})
}
