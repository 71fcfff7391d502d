package autoscaler

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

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

func TestGPULimitsGoByTheCloudsWord(t *testing.T) {
	const oneGPU = `{cpu: "4", memory: 16Gi, pods: "110", nvidia.com/gpu: "1"}`
	const other = `spec: {replicas: 1, template: {spec: {account: lab, provider: {simulated: {}}}}}, status: {shape: {capacity: %s, allocatable: %s}}`
	joined := func(namespace, ofCloud, ofKubelet string) []fc.Object {
		return []fc.Object{
			fc.Make[corev1.Node]("node", `metadata: {labels: {cluster-api/accelerator: t4}}, status: {capacity: {%s}, %s}`, ofKubelet, ready),
			fc.Make[v1beta1.Machine](namespace+"/m", `metadata: {creationTimestamp: "1999-01-01T00:00:00Z", %s},
				status: {nodeRef: {name: node, uid: uid-node}, capacity: {cpu: "4", memory: 16Gi, %s}, %s}`, fc.OwnedBy("MachineSet", "other"), ofCloud, ready),
		}
	}
	stated := func(namespace string) []fc.Object {
		return []fc.Object{
			fc.Make[v1beta1.MachineSet](namespace+"/other", other, size, size),
			fc.Make[v1beta1.MachineAutoscaler](namespace+"/other", `spec: {scaleTargetRef: {kind: MachineSet, name: other}, minReplicas: 1, maxReplicas: 1,
				shape: {allocatable: {nvidia.com/gpu: "2"}}}`),
		}
	}
	learned := []fc.Object{fc.Make[v1beta1.MachineSet]("b/other", other, oneGPU, `{cpu: "4", memory: 16Gi, nvidia.com/gpu: "1000"}`)}
	for name, tc := range map[string]struct {
		others   []fc.Object
		replicas int32
	}{
		"a kubelet invents GPUs":           {joined("b", "", `nvidia.com/gpu: "1000"`), 3},
		"a kubelet overstates them":        {joined("b", `machine.remuda.io/gpu: "1"`, `nvidia.com/gpu: "1000", machine.remuda.io/gpu: "1000"`), 2},
		"under several names":              {joined("b", `machine.remuda.io/gpu: "1"`, `nvidia.com/gpu: "1", amd.com/gpu: "1"`), 2},
		"beyond any integer":               {joined("b", `machine.remuda.io/gpu: "1"`, `nvidia.com/gpu: "1e30"`), 2},
		"a template has learned that":      {learned, 2},
		"a tenant states them":             {stated("b"), 3},
		"an administrator states them":     {stated("remuda-system"), 1},
		"and the kubelet overstates those": {append(stated("remuda-system"), joined("remuda-system", "", `nvidia.com/gpu: "1000"`)...), 1},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			own := workers("", 0)
			own.Status = fc.Make[v1beta1.MachineSet]("s", `status: {shape: {capacity: %s, allocatable: %[1]s, labels: {cluster-api/accelerator: t4}}}`, oneGPU).Status
			c.Put(lab(""), config("resourceLimits: {gpus: [{type: nvidia.com/gpu, max: 3}, {type: t4, max: 3}]}"), own, bounds("a/workers", "minReplicas: 3"))
			c.Put(tc.others...)
			start(c)
			if got := *fc.Get[v1beta1.MachineSet](c, "a/workers").Spec.Replicas; got != tc.replicas {
				t.Errorf("the pool has %d replicas, want %d", got, tc.replicas)
			}
		})
	}
}

func TestAPoolGrowsBesideAWithdrawalThatKeepsFailing(t *testing.T) {
	for name, rejection := range map[string]error{
		"rejected":  apierrors.NewBadRequest("a webhook says no"),
		"overtaken": apierrors.NewNotFound(v1beta1.Resource("machines"), "stuck"),
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			var tries atomic.Int32
			c.Remuda.PrependReactor("create", "machinesets", func(clienttesting.Action) (bool, runtime.Object, error) {
				tries.Add(1)
				return true, nil, rejection
			})
			theirs := workers("", 1)
			theirs.Namespace, theirs.Name, theirs.UID = "b", "theirs", "uid-theirs"
			c.Put(lab(""), config("resourceLimits: {maxNodesTotal: 3}"), workers("", 0), bounds("a/workers", ""), theirs,
				fc.Make[v1beta1.MachineAutoscaler]("b/theirs", `spec: {scaleTargetRef: {kind: MachineSet, name: theirs}, maxReplicas: 1}`),
				fc.Make[v1beta1.Machine]("b/stuck", `metadata: {%s}, status: {conditions: [{type: InstanceReady, status: "False", reason: Unauthorized}]}`,
					fc.OwnedBy("MachineSet", "theirs")))
			c.Put(pending("a", 3)...)
			start(c)
			c.Pass(10 * time.Second)
			if got := *fc.Get[v1beta1.MachineSet](c, "a/workers").Spec.Replicas; got != 2 || tries.Load() < 2 {
				t.Errorf("after %d tries the pool has %d replicas, want the two that the limit leaves", tries.Load(), got)
			}
		})
	}
}
