package rollout

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAnAdoptedInstanceIsComparedWithWhatItShouldBe(t *testing.T) {
	size := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	for _, test := range []struct {
		capacity            corev1.ResourceList
		kubelet, zone, want string
	}{
		{size("4", "15900Mi"), "v1.34.3+k3s1", "westeurope-1", ""},
		{nil, "", "", ""},
		{size("2", "8Gi"), "v1.31.0-eks-1", "1", "Kubernetes 1.31.0, not 1.34.3; 2 CPUs, not 4; 8.0 GiB of memory, not 16.0"},
		{size("4", "32Gi"), "v1.34.3", "westeurope-2", "32.0 GiB of memory, not 16.0; the zone westeurope-2, not 1"},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Capacity: test.capacity, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: test.kubelet}}}
		m := &v1beta1.Machine{Status: v1beta1.MachineStatus{Capacity: size("4", "16Gi"), Zone: test.zone, Adopted: Describe(node)}}
		m.Spec.Provider.Azure = &v1beta1.AzureSpec{Zone: "1"}
		if got := strings.Join(Unlike(m, "1.34.3"), "; "); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
