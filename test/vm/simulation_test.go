package vm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// report is what a simulated kubelet must say as a real one does.
type report struct {
	Labels, Annotations, NodeConditions, Addresses, PodConditions []string
	Pods, ReservedCPU, ReservedMemory                             string
	KubeletPort                                                   int32
	KubeletVersion                                                string
	PodHasHostIP, ContainerStarted                                bool
}

func reportOf(node *corev1.Node, pod *corev1.Pod) report {
	reserved := func(name corev1.ResourceName) string {
		amount := node.Status.Capacity[name].DeepCopy()
		amount.Sub(node.Status.Allocatable[name])
		return fmt.Sprint(amount.MilliValue())
	}
	r := report{
		Labels: slices.Sorted(maps.Keys(node.Labels)), Annotations: slices.Sorted(maps.Keys(node.Annotations)),
		Pods: node.Status.Capacity.Pods().String(), ReservedCPU: reserved(corev1.ResourceCPU), ReservedMemory: reserved(corev1.ResourceMemory),
		KubeletPort: node.Status.DaemonEndpoints.KubeletEndpoint.Port, KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		PodHasHostIP: pod.Status.HostIP != "", ContainerStarted: pod.Status.ContainerStatuses[0].Started != nil,
	}
	// Remuda sets these from what the cloud says, and the two clouds differ.
	r.Labels = slices.DeleteFunc(r.Labels, func(key string) bool { return key == corev1.LabelTopologyRegion || key == corev1.LabelTopologyZone })
	for _, c := range node.Status.Conditions {
		r.NodeConditions = append(r.NodeConditions, fmt.Sprint(c.Type, " ", c.Status, " ", c.Reason))
	}
	for _, address := range node.Status.Addresses {
		r.Addresses = append(r.Addresses, string(address.Type))
	}
	for _, c := range pod.Status.Conditions {
		r.PodConditions = append(r.PodConditions, fmt.Sprint(c.Type, " ", c.Status))
	}
	slices.Sort(r.PodConditions)
	return r
}

// wantSimulationToAgree gives a simulated kubelet the real one's settings and pod, and compares what the two report.
func wantSimulationToAgree(f *harness.Fixture, real *corev1.Node, spec *v1beta1.MachineSpec, pod corev1.Pod) {
	estimate, err := bootstrap.Allocatable(real.Status.Capacity, &v1beta1.BuiltInProfile(v1beta1.ProfileDebian).Spec, spec)
	if err != nil || !equality.Semantic.DeepEqual(estimate, real.Status.Allocatable) {
		f.T.Errorf("the kubelet leaves %v for pods, and Remuda expects %v (%v)", real.Status.Allocatable, estimate, err)
	}

	f = f.In(f.T, f.NewNamespace())
	f.Timeout = harness.Timeout
	simulated := f.SimulatedSpec()
	simulated.OS, simulated.Node.Labels = spec.OS, map[string]string{"pool": "simulated"}
	f.CreateSet("simulated", 1, simulated)
	m := f.WaitRunning(1)[0]
	f.Kubectl("run", "web", "--image", pod.Spec.Containers[0].Image, "--overrides", `{"spec": {"nodeSelector": {"pool": "simulated"}}}`)
	f.Kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=2m")
	twin, err := f.Kube.CoreV1().Pods(f.Namespace).Get(f.Ctx, "web", metav1.GetOptions{})
	f.Must(err)
	if difference := cmp.Diff(reportOf(real, &pod), reportOf(nodeOf(f, &m), twin)); difference != "" {
		f.T.Errorf("the real kubelet (-) and the simulated one (+) differ:\n%s", difference)
	}
	f.Scale("simulated", 0)
	f.WaitGone(m.Name)
}
