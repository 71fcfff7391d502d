package machine

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// fakeJoiner's tokens last until they are told to expire.
type fakeJoiner struct{ expired atomic.Bool }

func (*fakeJoiner) Prepare(context.Context, *v1beta1.Machine, cloud.Traits) (join.Prepared, error) {
	return join.Prepared{}, nil
}
func (*fakeJoiner) Revoke(context.Context, *v1beta1.Machine) error  { return nil }
func (*fakeJoiner) Release(context.Context, *v1beta1.Machine) error { return nil }

func (j *fakeJoiner) Extend(context.Context, *v1beta1.Machine) (time.Duration, error) {
	if j.expired.Load() {
		return 0, framework.Blockerf(v1beta1.ReasonTokenExpired, "the token has expired")
	}
	return time.Hour, nil
}

type fakeGuard struct{ noQuorum, needed atomic.Bool }

func (*fakeGuard) Serving(context.Context, *v1beta1.Machine) (string, error) { return "", nil }

func (g *fakeGuard) BeforeDrain(context.Context, *v1beta1.Machine) (string, error) {
	if g.needed.Load() {
		return "the others have failed", nil
	}
	return "", nil
}

func (g *fakeGuard) BeforeTerminate(context.Context, *v1beta1.Machine) (string, error) {
	if g.noQuorum.Load() {
		return "etcd has no quorum", nil
	}
	return "", nil
}

// rig is the controller with the connected account "lab".
type rig struct {
	*fc.Cluster
	Cloud    *fc.Cloud
	Accounts *account.Manager
	machines typed.MachineInterface
	// rejectWrites fails the controller's writes to a status.
	rejectWrites atomic.Bool
	joiner       *fakeJoiner
	guard        *fakeGuard
	evictions    *fakeEvictions
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cluster: fc.New(t), Cloud: &fc.Cloud{}, joiner: &fakeJoiner{}, guard: &fakeGuard{}}
		r.evictions = &fakeEvictions{cluster: r.Cluster}
		r.Accounts = r.Cloud.Accounts(r.Env)
		r.machines = r.Remuda.MachineV1beta1().Machines("team")
		r.Remuda.PrependReactor("*", "machines", func(action clienttesting.Action) (bool, apiruntime.Object, error) {
			return action.GetSubresource() == "status" && r.rejectWrites.Load(), &v1beta1.Machine{}, errors.New("Remuda's etcd is full")
		})
		r.Put(fc.Make[corev1.Namespace]("team", ""))
		c, err := New(r.Env, r.Accounts, r.joiner, r.guard)
		r.Must(err)
		c.(*Controller).evictor.send = r.evictions.send
		r.Start(c)
		r.connect("lab", "simulated")
		test(r)
	})
}

func (r *rig) connect(name, provider string) {
	object := fc.Make[v1beta1.CloudAccount](name, "spec: {provider: %s, allowedNamespaces: {}}", provider)
	r.Put(object)
	r.Accounts.Configure(r.T.Context(), account.Settings{Name: name, Installation: "ours", Spec: object.Spec})
	r.Pass(time.Second)
}

func (r *rig) create(name string, edits ...func(*v1beta1.Machine)) {
	m := &v1beta1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(), Finalizers: []string{v1beta1.MachineFinalizer}},
		Spec:       v1beta1.MachineSpec{Account: "lab", Key: name, InstanceName: name, Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}}},
	}
	for _, edit := range edits {
		edit(m)
	}
	r.Put(m)
	r.Pass(time.Second)
}

func (r *rig) get(name string) *v1beta1.Machine {
	return fc.Get[v1beta1.Machine](r.Cluster, "team/"+name)
}

func (r *rig) startDeleting(name string) {
	_, err := r.machines.Patch(r.T.Context(), name, types.MergePatchType, []byte(`{"metadata":{"deletionTimestamp":"2000-01-01T00:00:00Z"}}`), metav1.PatchOptions{})
	r.Must(err)
	r.Pass(time.Second)
}

func (r *rig) wantCondition(name, conditionType, reason, says string) {
	r.T.Helper()
	got := meta.FindStatusCondition(r.get(name).Status.Conditions, conditionType)
	if got == nil || got.Reason != reason || !strings.Contains(got.Message, says) {
		r.T.Fatalf("%s is %+v, want the reason %s and %q", conditionType, got, reason, says)
	}
}

func (r *rig) wantInstances(n int) {
	r.T.Helper()
	if ids := r.Cloud.ProviderIDs(); len(ids) != n {
		r.T.Fatalf("the cloud has %v, want %d instances", ids, n)
	}
}

func TestNothingIsCreatedUntilTheRequestIsOnRecord(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rejectWrites.Store(true)
		r.create("one")
		r.Pass(time.Minute)
		r.wantInstances(0)
		r.rejectWrites.Store(false)
		r.Pass(time.Minute)
		r.wantInstances(1)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, string(v1beta1.InstanceRunning), "")
		r.Put(readyNode("one"))
		r.Pass(5 * time.Minute)
		r.WantIdle()
	})
}

func TestTheLastErrorStaysUntilACallSucceeds(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Cloud.Set(fc.Faults{Ensure: errors.New("code 4711")})
		r.create("one")
		for range 5 * 60 {
			r.wantCondition("one", v1beta1.ConditionInstanceReady, string(cloud.Transient), "code 4711")
			r.Pass(time.Second)
		}
		r.Cloud.Set(fc.Faults{Building: true})
		r.Pass(5 * time.Minute)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, v1beta1.ReasonCreating, "an earlier step failed: code 4711")
		r.Cloud.Set(fc.Faults{})
		r.Pass(time.Minute)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, string(v1beta1.InstanceRunning), "")
		r.wantInstances(1)
	})
}

func TestTheErrorThatAnEarlierLeaderMetStaysToo(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one", func(m *v1beta1.Machine) {
			m.Status.CreateRequestedAt = new(metav1.Now())
			m.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionInstanceReady, Status: metav1.ConditionFalse, Reason: string(cloud.Transient), Message: "code 4711"}}
		})
		r.Pass(fc.ListLag / 2)
		r.wantInstances(0)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, string(cloud.Transient), "code 4711")
		r.Pass(fc.ListLag)
		r.wantInstances(1)
	})
}

func TestOnlyAnInvalidConfigFailsACreate(t *testing.T) {
	for kind, fails := range map[cloud.Kind]bool{cloud.InvalidConfig: true, cloud.Quota: false, cloud.NoCapacity: false, cloud.Unauthorized: false, cloud.Transient: false} {
		inRig(t, func(r *rig) {
			r.Cloud.Set(fc.Faults{Ensure: cloud.Errorf(kind, "refused")})
			r.create("one")
			r.wantCondition("one", v1beta1.ConditionInstanceReady, string(kind), "refused")
			r.Cloud.Set(fc.Faults{})
			r.Pass(5 * time.Minute)
			if status := r.get("one").Status; (status.FailureReason != "") != fails || (status.ProvisionedAt == nil) != fails {
				r.T.Errorf("after %s the status is %+v", kind, status)
			}
		})
	}
}

func TestAnInstanceHasVanishedOnlyOnceGoodListCallsLackIt(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one")
		r.Pass(time.Minute)
		r.Cloud.Set(fc.Faults{List: errors.New("page 2 failed")})
		_, err := r.Cloud.Delete(r.T.Context(), cloud.Ref{Identity: cloud.Identity{Installation: "ours", Key: "one"}})
		r.Must(err)
		r.Pass(time.Hour)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, v1beta1.ReasonAccountUnavailable, "")
		r.Cloud.Set(fc.Faults{})
		r.Pass(5 * time.Minute)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, v1beta1.ReasonInstanceVanished, "no longer exists")
		r.wantInstances(0)
	})
}

func TestAMachineIsLetGoOnlyOnceItsInstanceHasGone(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one")
		r.Put(fc.Installation("by hand"))
		r.Settle()
		r.startDeleting("one")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonHold, "by hand")

		r.Cloud.Set(fc.Faults{Delete: errors.New("it is locked")})
		r.Put(fc.Installation(""))
		r.Settle()
		r.Pass(time.Minute)
		r.wantCondition("one", v1beta1.ConditionDeleting, string(cloud.Transient), "it is locked")
		if r.wantInstances(1); len(r.get("one").Finalizers) == 0 {
			r.T.Fatal("the finalizer was removed before the instance")
		}

		r.Cloud.Set(fc.Faults{})
		r.Pass(5 * time.Minute)
		if r.wantInstances(0); len(r.get("one").Finalizers) > 0 {
			r.T.Error("the finalizer stays")
		}
	})
}

func TestACopyOfAMachineCreatesAndDestroysNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one")
		r.create("copy", func(m *v1beta1.Machine) { m.Spec.Key = "one" })
		r.wantCondition("copy", v1beta1.ConditionReady, v1beta1.ConditionConflict, "team/one")
		r.startDeleting("copy")
		if r.wantInstances(1); len(r.get("copy").Finalizers) > 0 {
			r.T.Error("the copy stays")
		}
	})
}

func TestADeletionWaitsWhileAnInstanceThatIsNotListedRunsItsNode(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		_, err := r.Cloud.Delete(r.T.Context(), cloud.Ref{Identity: cloud.Identity{Installation: "ours", Key: "one"}})
		r.Must(err)
		r.Pass(10 * time.Minute)
		r.startDeleting("one")
		r.Pass(time.Hour)
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonNotListed, "its Node is Ready")
		r.editNode("one", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
		r.Pass(10 * time.Minute)
		if len(r.get("one").Finalizers) > 0 {
			r.T.Errorf("it stays, with %+v", r.get("one").Status.Conditions)
		}
	})
}
