package cloudaccount

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// rig is both controllers with the account "lab", whose Secret has the same name.
type rig struct {
	*fc.Cluster
	Cloud    *fc.Cloud
	Accounts *account.Manager
}

func inRig(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{Cluster: fc.New(t), Cloud: &fc.Cloud{}}
		r.Accounts = r.Cloud.Accounts(r.Env)
		r.Put(fc.Make[corev1.Secret]("remuda-system/lab", ""))
		r.Put(&v1beta1.CloudAccount{
			ObjectMeta: metav1.ObjectMeta{Name: "lab"},
			Spec:       v1beta1.CloudAccountSpec{Provider: "simulated", SecretRef: &v1beta1.SecretReference{Name: "lab"}},
		})
		r.Run(New(r.Env, r.Accounts))
		r.Run(NewSecretProtection(r.Env))
		r.Pass(time.Second)
		test(r)
	})
}

func (r rig) account() *v1beta1.CloudAccount {
	return fc.Get[v1beta1.CloudAccount](r.Cluster, "lab")
}

func (r rig) edit(format string, args ...any) {
	_, err := r.Remuda.MachineV1beta1().CloudAccounts().Patch(r.T.Context(), "lab", types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	r.Must(err)
	r.Pass(time.Minute)
}

func (r rig) plant(key string) string {
	return r.Cloud.Plant(cloud.Identity{Installation: "ours", Key: key}).ProviderID
}

func machine(key, account, providerID string) *v1beta1.Machine {
	return &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: key}, Spec: v1beta1.MachineSpec{Account: account, Key: key, ProviderID: providerID}}
}

// hideFromTheCache has only live lists show a Machine.
func (r rig) hideFromTheCache(m *v1beta1.Machine) {
	r.Remuda.PrependReactor("list", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &v1beta1.MachineList{Items: []v1beta1.Machine{*m}}, nil
	})
}

func (r rig) wantOrphans(want ...string) {
	r.T.Helper()
	var got []string
	for _, orphan := range r.account().Status.Orphans {
		got = append(got, orphan.ProviderID)
	}
	if !slices.Equal(got, want) {
		r.T.Fatalf("the orphans are %v, want %v", got, want)
	}
}

func (r rig) wantInstances(want ...string) {
	r.T.Helper()
	if got := r.Cloud.ProviderIDs(); !slices.Equal(got, want) {
		r.T.Fatalf("the cloud has %v, want %v", got, want)
	}
}

func TestOnlyOrphansAreReportedAndOnlyThoseAskedForAreDestroyed(t *testing.T) {
	inRig(t, func(r rig) {
		owned, clone, building, elsewhere := r.plant("owned"), r.plant("owned"), r.plant("building"), r.plant("elsewhere")
		orphan, spared := r.plant("orphan"), r.plant("spared")
		foreign := r.Cloud.Plant(cloud.Identity{Installation: "another", Key: "foreign"}).ProviderID
		for _, m := range []*v1beta1.Machine{machine("owned", "lab", owned), machine("building", "lab", ""), machine("elsewhere", "other", elsewhere)} {
			r.Put(m)
		}
		r.Pass(fc.ListLag)
		r.wantOrphans()
		r.Pass(time.Hour)
		r.wantOrphans(clone, orphan, spared)
		r.wantInstances(owned, clone, building, elsewhere, orphan, spared, foreign)

		r.edit(`{"spec":{"removeOrphans":[%q,%q,%q,%q,%q,%q]}}`, owned, clone, building, elsewhere, orphan, foreign)
		r.wantInstances(owned, building, elsewhere, spared, foreign)
		r.wantOrphans(spared)
		if left := r.account().Spec.RemoveOrphans; len(left) > 0 {
			r.T.Errorf("the requests %v stay, and would destroy what is released later", left)
		}
	})
}

func TestAnOrphansRemovalWaitsOutWhatForbidsIt(t *testing.T) {
	for name, forbid := range map[string]func(r rig, on bool){
		"the hold": func(r rig, on bool) { r.Put(fc.Installation(map[bool]string{true: "by hand"}[on])); r.Settle() },
		"a pause":  func(r rig, on bool) { r.edit(`{"spec":{"paused":%t}}`, on) },
		"failing List calls": func(r rig, on bool) {
			r.Cloud.Set(map[bool]fc.Faults{true: {List: errors.New("down")}}[on])
			r.Pass(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r rig) {
				orphan := r.plant("orphan")
				r.Pass(2 * time.Minute)
				forbid(r, true)
				r.edit(`{"spec":{"removeOrphans":[%q]}}`, orphan)
				r.wantInstances(orphan)
				forbid(r, false)
				r.Pass(time.Minute)
				r.wantInstances()
			})
		})
	}
}

func TestAnInstanceWhoseMachineTheCacheLacksIsNotDestroyed(t *testing.T) {
	inRig(t, func(r rig) {
		id := r.plant("restored")
		r.Pass(2 * time.Minute)
		r.wantOrphans(id)
		r.hideFromTheCache(machine("restored", "lab", id))
		r.edit(`{"spec":{"removeOrphans":[%q]}}`, id)
		if r.wantInstances(id); len(r.account().Spec.RemoveOrphans) > 0 {
			r.T.Error("the request was not looked at")
		}
	})
}

func TestAnAccountAndItsSecretStayWhileAMachineNamesThem(t *testing.T) {
	inRig(t, func(r rig) {
		want := func(accountHeld, secretHeld bool) {
			r.T.Helper()
			r.Pass(2 * time.Minute)
			secret, err := r.Kube.CoreV1().Secrets(v1beta1.SystemNamespace).Get(r.T.Context(), "lab", metav1.GetOptions{})
			if r.Must(err); hasFinalizer(r.account()) != accountHeld || hasFinalizer(secret) != secretHeld {
				r.T.Fatalf("the account's finalizers are %v, and the Secret's %v", r.account().Finalizers, secret.Finalizers)
			}
		}
		want(true, false)
		r.Put(machine("one", "lab", ""))
		r.edit(`{"metadata":{"deletionTimestamp":"2000-01-01T00:00:00Z"}}`)
		want(true, true)
		r.Put(fc.Installation("Remuda's etcd may be incomplete"))
		r.Settle()
		r.Must(r.Remuda.MachineV1beta1().Machines("team").Delete(r.T.Context(), "one", metav1.DeleteOptions{}))
		want(true, true)
		r.Put(fc.Installation(""))
		r.Settle()
		want(false, false)
	})
}

func TestAnAccountStaysForAMachineThatTheCacheLacks(t *testing.T) {
	inRig(t, func(r rig) {
		r.hideFromTheCache(machine("one", "lab", ""))
		r.edit(`{"metadata":{"deletionTimestamp":"2000-01-01T00:00:00Z"}}`)
		if account := r.account(); !hasFinalizer(account) || meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady) {
			r.T.Errorf("its finalizers are %v, and its conditions %v", account.Finalizers, account.Status.Conditions)
		}
	})
}

func TestReadyFollowsTheConnection(t *testing.T) {
	inRig(t, func(r rig) {
		for _, step := range []struct {
			fault  error
			status metav1.ConditionStatus
		}{{nil, metav1.ConditionTrue}, {errors.New("no route"), metav1.ConditionFalse}, {nil, metav1.ConditionTrue}} {
			r.Cloud.Set(fc.Faults{List: step.fault})
			r.Pass(10 * time.Minute) // longer than a reconcile's context lasts
			ready := meta.FindStatusCondition(r.account().Status.Conditions, v1beta1.ConditionReady)
			if ready == nil || ready.Status != step.status || (step.fault != nil && ready.Message != step.fault.Error()) {
				r.T.Fatalf("with the fault %v, Ready is %+v", step.fault, ready)
			}
		}
		r.Must(r.Remuda.MachineV1beta1().CloudAccounts().Delete(r.T.Context(), "lab", metav1.DeleteOptions{}))
		if r.Pass(time.Second); r.Accounts.Connection("lab") != nil {
			r.T.Error("the connection outlived its account")
		}
	})
}
