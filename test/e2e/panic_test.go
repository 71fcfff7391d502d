package e2e

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
)

// panicky is a provider that has a bug in the accounts whose Secret has the key "panic".
type panicky struct{ cloud.Provider }

func (p panicky) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	connected, err := p.Provider.Connect(ctx, account)
	if err != nil || account.Credential("panic") == "" {
		return connected, err
	}
	return panickyCloud{connected}, nil
}

type panickyCloud struct{ cloud.Cloud }

// Ensure panics at the worst time: once the instance has been asked for.
func (c panickyCloud) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	_, _ = c.Cloud.Ensure(ctx, ref, boot)
	panic("the reply has no such field")
}

func TestAProviderThatPanicsInOneAccountSlowsNoOther(t *testing.T) {
	f := harness.New(t)
	broken := f.NewAccount("simulated", func(_ *v1beta1.CloudAccount, secret *corev1.Secret) {
		secret.Data["panic"] = []byte("yes")
	})
	healthy := f.NewAccount("simulated")
	f.ExpectPanics(broken.Name)
	f.Must(broken.Cloud.Set(f.Ctx, simulated.Settings{NonIdempotent: true, ListLag: simulated.MaxListLag / 2}))
	f.Guests.KeepOut(func(m *v1beta1.Machine) bool { return m.Name != "one" })
	const count = 20 // more than the account has workers
	f.CreateSet("broken", count, broken.Spec)
	sayPanicked := conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonCloudError, "panicked", "no such field")
	f.WaitMachines(count, "to name the panic", sayPanicked)

	f.CreateMachine("one", healthy.Spec)
	f.WaitMachine("one", "running", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseRunning })
	for _, m := range f.ListMachines() {
		if m.Name != "one" && !sayPanicked(&m) {
			t.Errorf("%s no longer names the panic: %+v", m.Name, m.Status.Conditions)
		}
	}
	response, err := http.Get("http://" + f.Sandbox.Address(sandbox.ControllerManager) + "/metrics")
	f.Must(err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	f.Must(err)
	// A process that had died of them could not have counted so many.
	if !regexp.MustCompile(`remuda_cloud_operations_total\{account="` + broken.Name + `",operation="ensure",result="Panic"\} \d\d`).Match(metrics) {
		t.Error("the panics were not counted")
	}

	f.Kubectl("patch", "secret", broken.Name, "-n", v1beta1.SystemNamespace, "-p", `{"data":{"panic":null}}`)
	f.WaitMachines(count+1, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	calls, err := broken.Cloud.Calls(f.Ctx)
	if f.Must(err); calls["create"] != count {
		t.Errorf("%d Machines made the calls %v", count, calls)
	}
	wantInstanceCount(f, broken, count)
}
