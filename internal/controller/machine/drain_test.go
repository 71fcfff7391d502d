package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// fakeEvictions stands in for the eviction subresource. A pod that it evicts is terminating until the test removes it.
type fakeEvictions struct {
	cluster *fc.Cluster

	mu    sync.Mutex
	asked []string
	// webhook may delay or reject an eviction.
	webhook func(context.Context, *policyv1.Eviction) error
}

func (f *fakeEvictions) send(ctx context.Context, eviction *policyv1.Eviction) error {
	f.mu.Lock()
	f.asked = append(f.asked, eviction.Name)
	webhook := f.webhook
	f.mu.Unlock()
	if webhook != nil {
		if err := webhook(ctx, eviction); err != nil {
			return err
		}
	}
	pod := fc.Get[corev1.Pod](f.cluster, eviction.Namespace+"/"+eviction.Name)
	pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(time.Minute)}
	f.cluster.Put(pod)
	return nil
}

func (f *fakeEvictions) admit(webhook func(context.Context, *policyv1.Eviction) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.webhook = webhook
}

// take returns the pods whose eviction was asked for since the last call.
func (f *fakeEvictions) take() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	asked := f.asked
	f.asked = nil
	slices.Sort(asked)
	return asked
}

func (r *rig) wantEvicted(want ...string) {
	r.T.Helper()
	if got := r.evictions.take(); !slices.Equal(got, want) {
		r.T.Fatalf("it evicted %q, want %q", got, want)
	}
}

// react puts a reactor first, while the controller runs.
func react(client *clienttesting.Fake, verb, resource string, reaction clienttesting.ReactionFunc) {
	client.Lock()
	defer client.Unlock()
	client.ReactionChain = append([]clienttesting.Reactor{&clienttesting.SimpleReactor{Verb: verb, Resource: resource, Reaction: reaction}}, client.ReactionChain...)
}

const (
	ofDaemonSet   = "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: agent, controller: true}]"
	toleratingAll = "tolerations: [{operator: Exists}]"
)

// pod puts a ready pod on the Node "one".
func (r *rig) pod(name, metadata, spec string) *corev1.Pod {
	pod := fc.Make[corev1.Pod](name, "metadata: {%s}, spec: {nodeName: one, %s}, status: {conditions: [{type: Ready, status: 'True'}]}", metadata, spec)
	r.Put(pod)
	return pod
}

func (r *rig) stop(pod *corev1.Pod) {
	r.Remove(pod)
	r.Pass(longestDrainPause)
}

func withHook(m *v1beta1.Machine) {
	m.Spec.LifecycleHooks.PreTerminate = []v1beta1.LifecycleHook{{Name: "logs", Owner: "test"}}
}

func withoutHook(m *v1beta1.Machine) { m.Spec.LifecycleHooks.PreTerminate = nil }

func TestADrainStopsPodsInTheOrderInWhichTheyNeedEachOther(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one", withHook)
		web, important := r.pod("team/web", "", ""), r.pod("team/important", "", "priority: 1000000")
		dns, storage := r.pod("team/dns", "", "priority: 2000000000"), r.pod("team/storage", "", "priority: 2000001000")
		logs, network := r.pod("team/logs", ofDaemonSet, ""), r.pod("team/network", ofDaemonSet, "priority: 2000001000")
		volume := fc.Make[storagev1.VolumeAttachment]("data", "spec: {nodeName: one, source: {persistentVolumeName: data}}")
		r.Put(volume)
		r.evictions.admit(func(context.Context, *policyv1.Eviction) error {
			if node := r.node("one"); !node.Spec.Unschedulable || node.Labels[corev1.LabelNodeExcludeBalancers] == "" || !slices.ContainsFunc(node.Spec.Taints, isRemovalTaint) {
				r.T.Errorf("a pod is evicted from %+v", node)
			}
			return nil
		})

		r.startDeleting("one")
		r.wantEvicted("important", "web")
		r.stop(web)
		r.wantEvicted()
		r.stop(important)
		r.wantEvicted("dns")
		r.stop(dns)
		r.wantEvicted("storage")
		r.stop(storage)
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonWaitingForVolumes, "data")
		r.Remove(volume)
		r.Settle()
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonPreTerminateHook, "")
		r.wantEvicted()
		r.edit("one", withoutHook)
		r.wantEvicted("logs")
		r.stop(logs)
		r.wantEvicted("network")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonStoppingDaemons, "team/network")
		r.wantInstances(1)
		r.pod("team/network-again", ofDaemonSet, toleratingAll)
		r.stop(network)
		r.wantEvicted()
		r.wantInstances(0)
	})
}

func TestADaemonSetsPodDelaysADeletionOnlyForAWhile(t *testing.T) {
	for name, answer := range map[string]error{"it hangs": nil, "it cannot be evicted": apierrors.NewTooManyRequests("no", 0)} {
		inRig(t, func(r *rig) {
			r.running("one")
			r.pod("team/agent", ofDaemonSet, "")
			r.evictions.admit(func(context.Context, *policyv1.Eviction) error { return answer })
			r.startDeleting("one")
			r.Pass(daemonPatience - 5*time.Second)
			r.wantInstances(1)
			if r.Pass(time.Minute); len(r.Cloud.ProviderIDs()) > 0 {
				r.T.Errorf("%s, and the instance stays", name)
			}
		})
	}
}

func TestThePodsOfADeadNodeGoAtOnceButOnlyAfterItsInstance(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		r.pod("team/db-0", "", "")
		r.pod("team/agent", ofDaemonSet, "")
		node := r.node("one")
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		r.Put(node)
		r.evictions.admit(func(_ context.Context, eviction *policyv1.Eviction) error {
			if forced, destroyed := ptr.Equal(eviction.DeleteOptions.GracePeriodSeconds, new(int64(0))), len(r.Cloud.ProviderIDs()) == 0; forced != destroyed {
				r.T.Errorf("the eviction skips the grace period: %v; the instance is destroyed: %v", forced, destroyed)
			}
			return nil
		})
		r.startDeleting("one")
		r.Pass(time.Minute)
		r.wantInstances(0)
		r.wantEvicted("db-0", "db-0")
	})
}

func TestPodsThatComeBackKeepTheirBudget(t *testing.T) {
	inRig(t, func(r *rig) {
		budget := func(allowed int) {
			r.Put(fc.Make[policyv1.PodDisruptionBudget]("team/gateway", "spec: {selector: {matchLabels: {app: gateway}}}, status: {observedGeneration: 1, disruptionsAllowed: %d}", allowed))
		}
		r.running("one")
		budget(1)
		first := r.pod("team/first", "", toleratingAll)
		r.startDeleting("one")
		r.wantEvicted("first")
		r.Pass(time.Second)
		r.pod("team/unbudgeted", "", toleratingAll)
		a := r.pod("team/a", "labels: {app: gateway}", toleratingAll)
		r.pod("team/b", "labels: {app: gateway}", toleratingAll)
		r.stop(first)
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonEvictionBlocked, "team/gateway cannot spare")
		r.wantEvicted()

		r.evictions.admit(func(_ context.Context, eviction *policyv1.Eviction) error {
			if eviction.Name != "a" {
				return apierrors.NewTooManyRequests("no", 0)
			}
			return nil
		})
		r.Pass(time.Minute)
		if asked := r.evictions.take(); !slices.Contains(asked, "a") || slices.Contains(asked, "unbudgeted") {
			r.T.Errorf("it evicted %q", asked)
		}
		r.wantInstances(1)
		r.stop(a)
		r.wantInstances(0)
	})
}

func TestAPodThatIsNotReadyIsNotEvictedOnAStaleCount(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		budget := func(healthy int) {
			r.Put(fc.Make[policyv1.PodDisruptionBudget]("team/db", "spec: {selector: {}}, status: {currentHealthy: %d, desiredHealthy: 1}", healthy))
		}
		budget(1)
		r.Put(fc.Make[corev1.Pod]("team/db-0", "spec: {nodeName: one}, status: {phase: Running}"))
		r.startDeleting("one")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonDraining, "team/db again")
		r.wantEvicted()
		budget(0)
		r.Pass(longestDrainPause)
		r.wantEvicted("db-0")
	})
}

func TestAReadyPodIsNotEvictedOnAStaleCount(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		r.Put(fc.Make[policyv1.PodDisruptionBudget]("team/db", "spec: {selector: {matchLabels: {app: db}}}, status: {currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1}"))
		// The fake lists every pod for every Node, and no drain evicts a mirror pod.
		elsewhere := func(name string) { r.pod(name, "labels: {app: db}, annotations: {kubernetes.io/config.mirror: x}", "") }
		elsewhere("team/db-1")
		r.pod("team/db-0", "labels: {app: db}", "")
		web := r.pod("team/web", "", "")
		r.startDeleting("one")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonDraining, "team/db again")
		r.wantEvicted("web")
		r.stop(web)
		r.wantEvicted()
		elsewhere("team/db-2")
		r.Pass(longestDrainPause)
		r.wantEvicted("db-0")
	})
}

func TestAStaleCountSparesNoPodThatEndsWithItsMachine(t *testing.T) {
	budget := &policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 2, DesiredHealthy: 1, DisruptionsAllowed: 1}}
	uses := []budgetUse{{budget: budget, healthy: []*corev1.Pod{{Spec: corev1.PodSpec{NodeName: "one"}}}}}
	if short := new(doomedPods).claim("one", uses, time.Unix(1e9, 0), doomedFor); len(short) == 0 {
		t.Error("the budget's last pod may end")
	}
}

func TestTwoDrainsCannotSpendTheSameSparePod(t *testing.T) {
	on := func(node string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(node)}, Spec: corev1.PodSpec{NodeName: node}}
	}
	budget := &policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1}}
	var doomed doomedPods
	now, uses := time.Unix(1e9, 0), []budgetUse{{budget: budget, healthy: []*corev1.Pod{on("a"), on("b"), on("c")}}}
	for _, step := range []struct {
		node   string
		spared bool
	}{{"a", true}, {"b", false}, {"a", true}} {
		if spared := len(doomed.claim(step.node, uses, now, doomedFor)) == 0; spared != step.spared {
			t.Errorf("%s: spared is %v", step.node, spared)
		}
	}
	if uses[0].healthy[0] = on("d"); len(doomed.claim("b", uses, now, doomedFor)) > 0 {
		t.Error("a pod that has been replaced still counts")
	}
}

func TestAVolumeThatTheCacheLacksIsWaitedFor(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		react(&r.Kube.Fake, "list", "volumeattachments", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &storagev1.VolumeAttachmentList{Items: []storagev1.VolumeAttachment{
				*fc.Make[storagev1.VolumeAttachment]("a", "spec: {nodeName: one, source: {persistentVolumeName: data}}"),
				*fc.Make[storagev1.VolumeAttachment]("b", "spec: {nodeName: other, source: {persistentVolumeName: foreign}}"),
			}}, nil
		})
		r.startDeleting("one")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonWaitingForVolumes, "waiting for data to")
		r.wantInstances(1)
	})
}

func TestANodeThatIsUncordonedIsDrainedAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one", withHook, func(m *v1beta1.Machine) { m.Spec.Deletion.DrainTimeout = &v1beta1.Duration{Duration: time.Minute} })
		first := r.pod("team/first", "", "")
		r.startDeleting("one")
		r.stop(first)
		r.Pass(time.Hour)
		r.wantEvicted("first")
		second := r.pod("team/second", "", "")
		r.editNode("one", func(node *corev1.Node) { node.Spec = corev1.NodeSpec{ProviderID: node.Spec.ProviderID} })
		r.edit("one", withoutHook)
		r.wantEvicted("second")
		if r.wantInstances(1); !r.node("one").Spec.Unschedulable {
			r.T.Error("the Node is open")
		}
		r.stop(second)
		r.wantInstances(0)
	})
}

func TestAWebhookNeitherSpinsADrainNorBlocksOtherWork(t *testing.T) {
	for _, delay := range []time.Duration{0, 30 * time.Second} {
		inRig(t, func(r *rig) {
			const drains = 2 * workersPerAccount
			for i := range drains {
				r.running(fmt.Sprint("m", i))
			}
			r.running("one")
			react(&r.Kube.Fake, "list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
				node, _ := action.(clienttesting.ListAction).GetListRestrictions().Fields.RequiresExactMatch("spec.nodeName")
				pods := []corev1.Pod{*fc.Make[corev1.Pod]("hooked/"+node+"-a", ""), *fc.Make[corev1.Pod]("hooked/"+node+"-b", "")}
				return node != "one", &corev1.PodList{Items: pods}, nil
			})
			r.evictions.admit(func(ctx context.Context, eviction *policyv1.Eviction) error {
				if eviction.Namespace != "hooked" {
					return nil
				}
				select {
				case <-ctx.Done():
				case <-time.After(delay):
				}
				return apierrors.NewInternalError(fmt.Errorf("the webhook failed at %v", time.Now()))
			})
			for i := range drains {
				r.startDeleting(fmt.Sprint("m", i))
			}

			r.create("new")
			r.wantInstances(drains + 2)
			r.pod("team/web", "", "")
			if r.startDeleting("one"); fc.Get[corev1.Pod](r.Cluster, "team/web").DeletionTimestamp == nil {
				r.T.Error("another namespace's eviction waits")
			}
			r.Pass(5 * time.Minute)
			r.wantCondition("m0", v1beta1.ConditionDeleting, v1beta1.ReasonEvictionBlocked, "the webhook failed")
			r.evictions.take()
			r.Writes()
			r.Pass(time.Minute)
			if asked, writes := len(r.evictions.take()), r.statusWrites(); asked == 0 || asked > 2*2*drains || writes > 0 {
				r.T.Errorf("a minute brought %d evictions and %d writes", asked, writes)
			}

			r.Put(fc.Installation("by hand"))
			r.Settle()
			r.evictions.take()
			r.Pass(time.Hour)
			r.wantEvicted()
		})
	}
}

func TestARejectedCordonIsReportedAndDoesNotSpin(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		_, calls := r.rejectNodeWrites()
		r.startDeleting("one")
		r.Pass(5 * time.Minute)
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonDeletionError, "reserved")
		if r.wantInstances(1); calls.Load() > 60 {
			r.T.Errorf("it tried %d times", calls.Load())
		}
	})
}

func TestAReleasedNodeLosesTheMarksOfItsDrain(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one", withHook)
		r.startDeleting("one")
		r.edit("one", func(m *v1beta1.Machine) { m.Spec.Deletion.Instance = v1beta1.InstanceRelease })
		node := r.node("one")
		if r.wantInstances(1); len(r.get("one").Finalizers) > 0 || len(node.Spec.Taints) > 0 || node.Labels[corev1.LabelNodeExcludeBalancers] != "" {
			r.T.Errorf("the Node is %+v", node)
		}
	})
}

// Each obstacle comes with no event to announce it, as it would for a process whose watches have stalled.
func TestEverythingIsCheckedBeforeTheDrainAndBeforeEachAttemptToDestroy(t *testing.T) {
	unseen := func(client *clienttesting.Fake, resource string, object runtime.Object) {
		react(client, "get", resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, object.DeepCopyObject(), nil })
	}
	for name, test := range map[string]struct {
		arise      func(*rig)
		stopsDrain bool
	}{
		"nothing": {arise: func(*rig) {}},
		"a hold":  {func(r *rig) { unseen(&r.Kube.Fake, "configmaps", fc.Installation("by hand")) }, true},
		"a pause": {func(r *rig) {
			unseen(&r.Remuda.Fake, "cloudaccounts", fc.Make[v1beta1.CloudAccount]("lab", "spec: {paused: true}"))
		}, true},
		"a store that takes no writes": {func(r *rig) { r.rejectWrites.Store(true) }, true},
		"a lost quorum":                {arise: func(r *rig) { r.guard.noQuorum.Store(true) }},
		"a new pod":                    {arise: func(r *rig) { r.pod("team/late", "", "") }},
		"a Node that cannot be cordoned again": {func(r *rig) {
			r.rejectNodeWrites()
			unseen(&r.Kube.Fake, "nodes", readyNode("one"))
		}, true},
	} {
		ofControlPlane := func(m *v1beta1.Machine) { m.Spec.Role = v1beta1.RoleControlPlane }
		inRig(t, func(r *rig) {
			r.running("one", ofControlPlane)
			r.Cloud.Set(fc.Faults{Delete: errors.New("it is locked")})
			r.startDeleting("one")
			r.Pass(time.Minute)
			if attempts := r.get("one").Status.DeletionAttempts; attempts < 2 || attempts > 10 {
				r.T.Errorf("a minute brought %d attempts", attempts)
			}
			test.arise(r)
			r.Cloud.Set(fc.Faults{})
			if r.Pass(10 * time.Minute); (len(r.Cloud.ProviderIDs()) == 0) != (name == "nothing") {
				r.T.Errorf("after %s the cloud has %v", name, r.Cloud.ProviderIDs())
			}
		})
		inRig(t, func(r *rig) {
			r.running("one", ofControlPlane)
			r.pod("team/web", "", "")
			test.arise(r)
			r.startDeleting("one")
			if r.Pass(time.Minute); r.node("one").Spec.Unschedulable == test.stopsDrain || (len(r.evictions.take()) == 0) != test.stopsDrain {
				r.T.Errorf("after %s the Node is %+v", name, r.node("one").Spec)
			}
		})
	}
}
