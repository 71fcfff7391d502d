package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func accountReady(f *harness.Fixture, name string) bool {
	f.T.Helper()
	account, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, name, metav1.GetOptions{})
	f.Must(err)
	return meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady)
}

func TestAnAccountAndItsSecretOutlastTheirMachines(t *testing.T) {
	l := newLone(t)
	name, secrets, accounts := l.account.Name, l.Kube.CoreV1().Secrets(v1beta1.SystemNamespace), l.Remuda.MachineV1beta1().CloudAccounts()
	l.Kubectl("wait", "secret/"+name, "-n", v1beta1.SystemNamespace, "--for=jsonpath={.metadata.finalizers[0]}="+v1beta1.InUseFinalizer, "--timeout=100s")
	l.Must(errors.Join(secrets.Delete(l.Ctx, name, metav1.DeleteOptions{}), accounts.Delete(l.Ctx, name, metav1.DeleteOptions{})))
	l.Kubectl("wait", "cloudaccount/"+name, "--for=jsonpath={.status.conditions[0].reason}=InUse", "--timeout=100s")

	l.delete()
	l.waitAllGone()
	l.Eventually("the account and its Secret to be deleted", func() error {
		_, errSecret := secrets.Get(l.Ctx, name, metav1.GetOptions{})
		_, errAccount := accounts.Get(l.Ctx, name, metav1.GetOptions{})
		if !apierrors.IsNotFound(errSecret) || !apierrors.IsNotFound(errAccount) {
			return fmt.Errorf("the Secret: %v, the account: %v", errSecret, errAccount)
		}
		return nil
	})
}

func TestAMachineThatNeverReachedTheCloudGoesWithoutIt(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, _ *corev1.Secret) { account.Spec.SecretRef.Name += "-misspelt" })
	f.CreateMachine("one", account.Spec)
	f.WaitMachine("one", "to name the Secret", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonUnauthorized, "-misspelt does not exist"))
	f.Must(f.Machines().Delete(f.Ctx, "one", metav1.DeleteOptions{}))
	f.WaitGone("one")
	if calls, err := account.Cloud.Calls(f.Ctx); err != nil || len(calls) > 0 {
		t.Errorf("the cloud was called: %v, %v", calls, err)
	}
}

func TestADeadAccountBlocksNoOther(t *testing.T) {
	f := harness.New(t)
	dead, healthy := f.NewAccount("simulated"), f.NewAccount("simulated")
	f.Kubectl("wait", "cloudaccount/"+dead.Name, "--for=condition=Ready", "--timeout=100s")
	f.Must(dead.Cloud.Set(f.Ctx, simulated.Settings{Dead: true}))
	f.Guests.KeepOut(func(m *v1beta1.Machine) bool { return m.Name != "one" })
	f.CreateSet("stuck", 20, dead.Spec) // more than the account has workers
	calls := func() map[string]int {
		calls, err := dead.Cloud.Calls(f.Ctx)
		f.Must(err)
		return calls
	}
	f.Eventually("each of the account's 16 workers to hang in a call", func() error {
		if created := calls(); created["find"]+created["create"] < 16 {
			return fmt.Errorf("the calls are %v", created)
		}
		return nil
	})

	f.CreateMachine("one", healthy.Spec)
	f.WaitMachine("one", "running", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseRunning })
	if created := calls(); created["abandoned"] > 0 {
		t.Errorf("the healthy account was served only once calls to the dead one had timed out: %v", created)
	}
	wantInstanceCount(f, dead, 0)
}

func TestListingsThatLackAnInstanceDoNotFailAMachineWhoseNodeIsReady(t *testing.T) {
	l := newLone(t)
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{EmptyListings: true}))
	if m := l.WaitMachine("one", "not listed", conditionSays(v1beta1.ConditionInstanceReady, "NotListed")); m.Status.Phase != v1beta1.PhaseRunning {
		t.Fatalf("it is %s", m.Status.Phase)
	}
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{}))
	l.WaitMachine("one", "listed again", conditionSays(v1beta1.ConditionInstanceReady, "Running"))
	wantInstanceCount(l.Fixture, l.account, 1)
}

func TestLostRepliesAndLaggingListingsGiveOneInstanceEach(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{NonIdempotent: true, LoseEvery: 2, ListLag: 3 * time.Second}))
	f.CreateSet("pool", 4, account.Spec)
	f.WaitRunning(4)
	events, err := account.Cloud.Events(f.Ctx)
	f.Must(err)
	for _, event := range events {
		if event.Live > 4 {
			t.Errorf("the cloud had %d instances at %+v", event.Live, event)
		}
	}
	f.Scale("pool", 0)
	f.WaitRunning(0)
	wantInstanceCount(f, account, 0)
}

func TestQuotaInTheCloudIsNamedAndRecoversUnaided(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Quota: new(0)}))
	f.CreateMachine("one", account.Spec)
	f.WaitMachine("one", "out of quota", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonQuota))
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{}))
	f.WaitRunning(1)
}
