package e2e

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func createProfile(f *harness.Fixture, spec v1beta1.OperatingSystemProfileSpec) {
	f.T.Helper()
	_, err := f.Remuda.MachineV1beta1().OperatingSystemProfiles().Create(f.Ctx, &v1beta1.OperatingSystemProfile{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Spec: spec}, metav1.CreateOptions{})
	f.Must(err)
}

func TestEveryBuiltInProfileIsListedUnchangeableAndJoins(t *testing.T) {
	f := harness.New(t)
	for _, profile := range v1beta1.BuiltInProfiles() {
		spec := f.SimulatedSpec()
		spec.OS.Profile = profile
		f.CreateMachine(profile, spec)
	}
	f.WaitRunning(len(v1beta1.BuiltInProfiles()))
	f.Kubectl(append([]string{"get", "osp"}, v1beta1.BuiltInProfiles()...)...)
	if _, err := f.TryKubectl("", "patch", "osp", "ubuntu", "--type=merge", "-p", `{"spec":{"packages":["jq"]}}`); err == nil || !strings.Contains(err.Error(), "extends: ubuntu") {
		t.Errorf("changing a built-in profile returned %v", err)
	}
}

func TestVersionsAndSystemsThatCannotWorkAreRejectedOrWarnedOf(t *testing.T) {
	f := harness.New(t)
	const simulated = "account: simulated, provider: {simulated: {}}, "
	minor := clusterVersion(f).Minor()
	for _, c := range []struct {
		spec, want string
		rejected   bool
	}{
		{fmt.Sprintf(simulated+"kubernetesVersion: 1.%d.0", minor+1), "a kubelet may not be newer than the control plane", true},
		{simulated + "kubernetesVersion: 1.99.0", "Warning: spec.kubernetesVersion: this release of Remuda knows Kubernetes 1.31 to 1.37", true},
		{fmt.Sprintf(simulated+"kubernetesVersion: 1.%d.0", minor-4), "more than 3 minor releases older", false},
		{"account: vcsim, provider: {vsphere: {datacenter: DC0, template: t}}, os: {profile: amzn2}", "amzn2 runs on aws, not on vsphere", true},
		{"account: absent, provider: {hetzner: {serverType: cx22, location: fsn1, image: ubuntu-24.04}}", "name no firewall", false},
		{simulated + "os: {profile: flatcar, architecture: ppc64le}", "not built for ppc64le", true},
		{simulated + "os: {kubeletConfig: {maxPod: 5}}", `unknown field "maxPod"`, true},
	} {
		command := f.KubectlCommand(f.Ctx, "create", "--dry-run=server", "-f", "-")
		command.Stdin = strings.NewReader("{apiVersion: machine.remuda.io/v1beta1, kind: Machine, metadata: {name: one}, spec: {" + c.spec + "}}")
		if output, err := command.CombinedOutput(); (err != nil) != c.rejected || !strings.Contains(string(output), c.want) {
			t.Errorf("%s: want %q, got %v: %s", c.spec, c.want, err, output)
		}
	}
}

func TestUserDataThatIsTooLargeFailsItsMachineWithBothSizes(t *testing.T) {
	f := harness.New(t)
	noise := make([]byte, 520<<10)
	_, _ = rand.Read(noise) // it never fails
	_, err := f.TryKubectl(base64.StdEncoding.EncodeToString(noise), "create", "secret", "generic", "large", "--from-file=userData=/dev/stdin")
	f.Must(err)
	spec := f.VSphereSpec()
	spec.OS = v1beta1.OSSpec{UserDataSecretRef: &v1beta1.SecretReference{Name: "large"}}
	f.CreateMachine("one", spec)
	f.WaitMachine("one", "both sizes", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonInvalidConfig, "709976 bytes", "at most 524288"))
	f.WaitVMs(nil)
}

func TestOwnUserDataIsAwaitedAndPassedUntouchedWithoutAToken(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	spec := account.Spec
	spec.OS = v1beta1.OSSpec{UserDataSecretRef: &v1beta1.SecretReference{Name: "mine"}}
	m := f.CreateMachine("one", spec)
	f.WaitMachine("one", "the missing Secret", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonSecretMissing, f.Namespace+"/mine"))

	const own = "#!/bin/sh\r\necho '{{ as it is }}' $HOME  \n\n"
	f.Kubectl("create", "secret", "generic", "mine", "--from-literal=userData="+own)
	f.WaitMachine("one", "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	if got, err := account.Cloud.UserData(f.Ctx, wantInstanceCount(f, account, 1)[0].ID); err != nil || string(got) != own || !tokenExpiry(f, m).IsZero() {
		t.Errorf("the instance has %q, %v, and the token expires at %v", got, err, tokenExpiry(f, m))
	}
}

func TestARHELMachineIsUnregisteredFromItsSatelliteAfterAnOutage(t *testing.T) {
	f := harness.New(t)
	const activationKey, password = "activation-key-for-rhel", "password-of-the-satellite"
	var registered atomic.Pointer[string]
	var searches atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v2/hosts", func(w http.ResponseWriter, _ *http.Request) {
		if searches.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintf(w, `{"results": [{"id": 1, "name": "not-%[1]s"}, {"id": 2, "name": "%[1]s.example.com"}]}`, *registered.Load())
	})
	mux.HandleFunc("DELETE /api/v2/hosts/{id}", func(_ http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password || r.PathValue("id") != "2" {
			t.Errorf("the Satellite was asked to delete host %s, with the password %q", r.PathValue("id"), given)
		}
		registered.Store(new(""))
	})
	satellite := httptest.NewTLSServer(mux)
	defer satellite.Close()

	var booted atomic.Pointer[string]
	f.Guests.OnBoot(func(_ context.Context, _ *v1beta1.Machine, files map[string][]byte) error {
		booted.Store(new(fmt.Sprintf("%s", files)))
		return nil
	})
	spec := f.SimulatedSpec()
	spec.OS.Profile = f.Namespace
	registered.Store(&f.CreateMachine("one", spec).Spec.InstanceName)
	f.WaitMachine("one", "the missing profile", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonProfileMissing, f.Namespace))
	f.Kubectl("create", "secret", "generic", f.Namespace, "-n", v1beta1.SystemNamespace,
		"--from-literal=activationKey="+activationKey, "--from-literal=username=remuda", "--from-literal=password="+password)
	createProfile(f, v1beta1.OperatingSystemProfileSpec{Extends: v1beta1.ProfileRHEL, Subscription: &v1beta1.RHELSubscription{
		Organization: "org", SecretRef: v1beta1.SecretReference{Name: f.Namespace}, SatelliteURL: satellite.URL,
		CABundle: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: satellite.Certificate().Raw})),
	}})
	f.WaitRunning(1)
	if all := *booted.Load(); !strings.Contains(all, activationKey) || strings.Contains(all, password) {
		t.Error("the machine must get the activation key, and not the password")
	}

	f.Must(f.Machines().Delete(f.Ctx, "one", metav1.DeleteOptions{}))
	f.WaitGone("one")
	if name := *registered.Load(); name != "" {
		t.Errorf("%s is still registered", name)
	}
}
