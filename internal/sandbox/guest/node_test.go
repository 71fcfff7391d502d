package guest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func configured(t *testing.T, apiServerURL, kubeletConfig string) *guest {
	t.Helper()
	m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{
		InstanceName: "one", KubernetesVersion: "1.34.3", Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}},
	}}
	m.Spec.OS.KubeletConfig.Raw = []byte(kubeletConfig)
	boot, err := bootstrap.Render(bootstrap.Input{
		Machine: m, Profile: &v1beta1.BuiltInProfile(v1beta1.ProfileDebian).Spec, Token: "abcdef.0123456789abcdef",
		Join: v1beta1.JoinSettings{APIServerURL: apiServerURL},
	}, cloud.Traits{})
	if err != nil {
		t.Fatal(err)
	}
	g := &guest{Guests: &Guests{}, instance: Instance{Capacity: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("4Gi")}}}
	if err := g.configure(t.Context(), boot.Boot.UserData); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestANodeOffersWhatItsKubeletsConfigurationLeaves(t *testing.T) {
	for config, want := range map[string]string{
		`{}`: "v1.34.3: 4 CPUs and 110 pods; allocatable 3600m, 3596Mi, 110",
		`{"maxPods": 42, "kubeReserved": {"cpu": "1"}}`: "v1.34.3: 4 CPUs and 42 pods; allocatable 2800m, 3596Mi, 42",
	} {
		var status corev1.NodeStatus
		configured(t, "https://localhost", config).describe(&status, true)
		if got := fmt.Sprintf("%s: %s CPUs and %s pods; allocatable %s, %s, %s", status.NodeInfo.KubeletVersion, status.Capacity.Cpu(), status.Capacity.Pods(),
			status.Allocatable.Cpu(), status.Allocatable.Memory(), status.Allocatable.Pods()); got != want {
			t.Errorf("%s: got %s, want %s", config, got, want)
		}
	}
}

func TestASimulatedKubeletCallsNoServerOutsideTheSandbox(t *testing.T) {
	if _, err := configured(t, "https://api.invalid", `{}`).requestClientCertificate(t.Context()); !strings.Contains(fmt.Sprint(err), "only loopback") {
		t.Errorf("got %v", err)
	}
}
