package autoscaler

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// foreignMachines returns Machines of the namespace b with two CPUs each, and their Nodes.
func foreignMachines(count int, status, nodeStatus string) (objects []fc.Object) {
	for i := range count {
		name := fmt.Sprint("theirs-", i)
		node := fc.Make[corev1.Node](name, "status: {%s}", nodeStatus)
		objects = append(objects, node, fc.Make[v1beta1.Machine]("b/"+name,
			`status: {nodeRef: {name: %s, uid: %q}, capacity: {cpu: "2", memory: 4Gi}, %s}`, name, node.UID, status))
	}
	return objects
}

func TestAPoolGrowsWhateverAnotherTenantsMachinesDo(t *testing.T) {
	const silent = "conditions: [{type: Ready, status: Unknown}]"
	for name, tc := range map[string]struct {
		theirs   []fc.Object
		replicas int32
	}{
		"they are stopped":                  {foreignMachines(4, "instanceState: Stopped", silent), 1},
		"a kubelet overstates its capacity": {foreignMachines(1, "", `capacity: {cpu: "1000"}, `+ready), 1},
		"one is on its way": {[]fc.Object{fc.Make[v1beta1.MachineSet]("b/theirs", `spec: {replicas: 1, template: {spec: {account: lab, provider: {simulated: {}}}}},
			status: {shape: {capacity: %s, allocatable: %[1]s}}`, size)}, 1},
		"unless they are silent for no reason": {foreignMachines(4, "instanceState: Running", silent), 0},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(lab(""), config("resourceLimits: {cores: {max: 20}}"), workers("", 0), bounds("a/workers", ""))
			c.Put(append(pending("a", 1), tc.theirs...)...)
			start(c)
			c.Settle()
			if got := *fc.Get[v1beta1.MachineSet](c, "a/workers").Spec.Replicas; got != tc.replicas {
				t.Errorf("the pool has %d replicas, want %d", got, tc.replicas)
			}
		})
	}
}
