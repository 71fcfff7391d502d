package disruption

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

type rig struct {
	*fc.Cluster
	gate *Gate
}

// start runs a gate over Machines, each with a Node of its own name.
func start(c *fc.Cluster, names ...string) rig {
	for _, name := range names {
		_, node, _ := strings.Cut(name, "/")
		c.Put(fc.Make[v1beta1.Machine](name, `status: {nodeRef: {name: %s, uid: uid-%[1]s}}`, node), fc.Make[corev1.Node](node, ""))
	}
	r := rig{c, New(c.Env)}
	c.Start(r.gate)
	c.Writes()
	return r
}

func (r rig) machine(name string) *v1beta1.Machine { return fc.Get[v1beta1.Machine](r.Cluster, name) }

func (r rig) filing(name string, cause v1beta1.DisruptionCause) *disruption.Filing {
	m := r.machine(name)
	return &disruption.Filing{Key: disruption.Key{Kind: "Test", Namespace: m.Namespace, Name: string(cause)}, Requests: []*disruption.Request{
		{Machine: m, Cause: cause, Action: v1beta1.ActionDelete, By: "Test/asker", Covered: true},
	}}
}

func (r rig) ask(filing *disruption.Filing, asker disruption.Asker) disruption.Answer {
	if asker.Wake == nil {
		asker.Wake = func() {}
	}
	outcome, err := r.gate.Ask(r.T.Context(), filing, asker)
	if outcome == nil {
		r.T.Fatal(err)
	}
	return outcome.Answers[0]
}

func (r rig) wantOpen(name, node string) {
	r.T.Helper()
	r.Settle()
	if grant, taints := r.machine(name).Status.Disruption, fc.Get[corev1.Node](r.Cluster, node).Spec.Taints; grant != nil || len(taints) > 0 {
		r.T.Errorf("the Machine has the grant %+v, and its Node the taints %v", grant, taints)
	}
}

func build(node, annotation string) *corev1.Pod {
	return fc.Make[corev1.Pod]("ci/build", `metadata: {annotations: {%s}}, spec: {nodeName: %s}`, annotation, node)
}

func TestAGrantIsCarriedOut(t *testing.T) {
	fc.Test(t, "with its cause and the taint in place before the delete", func(t *testing.T, c *fc.Cluster) {
		r := start(c, "a/m")
		var grant *v1beta1.Disruption
		var taints []corev1.Taint
		c.Remuda.PrependReactor("delete", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
			grant, taints = r.machine("a/m").Status.Disruption, fc.Get[corev1.Node](c, "m").Spec.Taints
			return false, nil, nil
		})
		answer := r.ask(r.filing("a/m", v1beta1.DisruptionRollout), disruption.Asker{})
		if answer.Verdict != disruption.Granted || grant == nil || grant.Cause != "Rollout" || grant.RequestedBy != "Test/asker" || len(taints) != 1 {
			t.Errorf("the answer is %+v; at the delete the grant was %+v, and the taints %v", answer, grant, taints)
		}
		c.WantIdle()
	})
	fc.Test(t, "only on the version that was judged", func(t *testing.T, c *fc.Cluster) {
		r := start(c, "a/m")
		filing := r.filing("a/m", v1beta1.DisruptionResize)
		c.Put(r.machine("a/m"))
		if answer := r.ask(filing, disruption.Asker{}); answer.Err == nil {
			t.Errorf("the answer is %+v", answer)
		}
		r.wantOpen("a/m", "m")
	})
	fc.Test(t, "while another namespace's hangs", func(t *testing.T, c *fc.Cluster) {
		r, hanging := start(c, "slow/s", "a/m"), make(chan struct{})
		slow := r.filing("slow/s", v1beta1.DisruptionResize)
		go func() {
			if _, err := r.gate.Ask(t.Context(), slow, disruption.Asker{Wake: func() {}, Commit: func(context.Context, *disruption.Request, []corev1.Pod) error {
				<-hanging
				return nil
			}}); err != nil {
				t.Error(err)
			}
		}()
		c.Settle()
		if answer := r.ask(r.filing("a/m", v1beta1.DisruptionResize), disruption.Asker{}); answer.Verdict != disruption.Granted {
			t.Errorf("the answer is %+v", answer)
		}
		close(hanging)
		c.Settle()
	})
}

func TestAGrantLapses(t *testing.T) {
	fc.Test(t, "if a pod that objects slips in before the taint", func(t *testing.T, c *fc.Cluster) {
		r := start(c, "a/m")
		answer := r.ask(r.filing("a/m", v1beta1.DisruptionRollout), disruption.Asker{Confirm: func(context.Context, []*disruption.Request) error {
			c.Put(build("m", `karpenter.sh/do-not-disrupt: "true"`))
			return nil
		}})
		if answer.Wait == nil || answer.Wait.Reason != v1beta1.ReasonDoNotDisrupt {
			t.Errorf("the answer is %+v", answer)
		}
		r.wantOpen("a/m", "m")
	})
	fc.Test(t, "if the delete fails", func(_ *testing.T, c *fc.Cluster) {
		r := start(c, "a/m")
		c.Remuda.PrependReactor("delete", "machines", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("timeout") })
		r.ask(r.filing("a/m", v1beta1.DisruptionRollout), disruption.Asker{})
		r.wantOpen("a/m", "m")
	})
	fc.Test(t, "if its leader died", func(_ *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.Machine]("a/m", `status: {nodeRef: {name: m, uid: uid-m}, disruption: {cause: Rollout, action: Delete}}`),
			fc.Make[corev1.Node]("m", `spec: {taints: [{key: machine.remuda.io/disrupted, effect: NoSchedule}]}`))
		start(c).wantOpen("a/m", "m")
	})
}

func TestWhatTheCacheDoesNotShowCounts(t *testing.T) {
	// rollout asks for m, which a pool of one can spare only while it also has the other Machine.
	rollout := func(r rig) disruption.Verdict {
		filing := r.filing("a/m", v1beta1.DisruptionRollout)
		filing.Pool = &disruption.Pool{Replicas: 1, Budgeted: true, MaxSurge: 1, Members: []disruption.Member{
			{Machine: filing.Requests[0].Machine, Available: true, Outdated: true}, {Machine: fc.Make[v1beta1.Machine]("a/other", ""), Available: true},
		}}
		return r.ask(filing, disruption.Asker{}).Verdict
	}
	for name, test := range map[string]struct {
		before func(rig)
		want   disruption.Verdict
	}{
		"nothing": {func(rig) {}, disruption.Granted},
		"another's grant": {func(r rig) {
			r.Remuda.PrependReactor("delete", "machines", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
			r.ask(r.filing("a/other", v1beta1.DisruptionRemediation), disruption.Asker{})
		}, disruption.Waits},
		"the last leader's delete": {func(r rig) {
			deleted := fc.Make[v1beta1.Machine]("a/other", `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`)
			r.Remuda.PrependReactor("list", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, &v1beta1.MachineList{Items: []v1beta1.Machine{*deleted}}, nil
			})
			r.Remuda.PrependReactor("get", "machines", func(action clienttesting.Action) (bool, runtime.Object, error) {
				return action.(clienttesting.GetAction).GetName() == "other", deleted, nil
			})
		}, disruption.Waits},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			r := start(c, "a/m", "a/other")
			test.before(r)
			if got := rollout(r); got != test.want {
				t.Errorf("the verdict is %v, want %v", got, test.want)
			}
		})
	}
}

func TestAWaitShowsOnTheMachine(t *testing.T) {
	for _, annotation := range []string{
		`cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`, `karpenter.sh/do-not-disrupt: "true"`, `machine.remuda.io/do-not-disrupt: ""`,
	} {
		fc.Test(t, annotation, func(t *testing.T, c *fc.Cluster) {
			c.Put(build("m", annotation), fc.Make[v1beta1.FleetConfig]("default", `spec: {disruption: {doNotDisruptTimeout: 2h}}`))
			r := start(c, "a/m")
			ask := func() disruption.Verdict {
				return r.ask(r.filing("a/m", v1beta1.DisruptionRollout), disruption.Asker{}).Verdict
			}
			ask()
			c.Settle()
			blocked := meta.FindStatusCondition(r.machine("a/m").Status.Conditions, v1beta1.ConditionDisruptionBlocked)
			if blocked == nil || slices.ContainsFunc([]string{"Test/asker", "Rollout", "pod ci/build", "2h"}, func(part string) bool { return !strings.Contains(blocked.Message, part) }) {
				t.Fatalf("the condition is %+v", blocked)
			}
			c.WantIdle()
			if ask() != disruption.Waits {
				t.Error("it goes before the deadline")
			}
			c.Settle()
			c.WantWrites()
			if c.Pass(time.Hour); ask() != disruption.Granted {
				t.Error("it stays after the deadline")
			}
		})
	}
	fc.Test(t, "if its own zone is quiet", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.FleetConfig]("default", `status: {quietZones: [north]}`))
		r := start(c, "a/north", "a/south")
		for zone, want := range map[string]disruption.Verdict{"north": disruption.Waits, "south": disruption.Granted} {
			c.Put(fc.Make[corev1.Node](zone, `metadata: {labels: {topology.kubernetes.io/zone: %s}}`, zone))
			c.Settle()
			if answer := r.ask(r.filing("a/"+zone, v1beta1.DisruptionRollout), disruption.Asker{}); answer.Verdict != want {
				t.Errorf("the answer for the Machine in %s is %+v", zone, answer)
			}
		}
	})
	fc.Test(t, "until the asker is woken and withdraws", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.FleetConfig]("default", `status: {conditions: [{type: RemediationStopped, status: "True", reason: TooManyQuietNodes}]}`))
		r := start(c, "a/m")
		var woken atomic.Bool
		filing := r.filing("a/m", v1beta1.DisruptionScaleDown)
		r.ask(filing, disruption.Asker{Wake: func() { woken.Store(true) }})
		c.Settle()
		if got := fc.Condition(r.machine("a/m").Status.Conditions, "DisruptionBlocked"); got != "True/RemediationStopped" || woken.Load() {
			t.Errorf("the condition is %q, and the asker was woken: %v", got, woken.Load())
		}
		c.Put(fc.Make[v1beta1.FleetConfig]("default", ""))
		c.Settle()
		r.gate.Withdraw(filing.Key)
		r.wantOpen("a/m", "m")
		if conditions := r.machine("a/m").Status.Conditions; len(conditions) > 0 || !woken.Load() {
			t.Errorf("the conditions are %v, and the asker was woken: %v", conditions, woken.Load())
		}
	})
}

// rollout files for the replacement of a pool's only Machine.
func (r rig) rollout(name string) *disruption.Filing {
	filing := r.filing(name, v1beta1.DisruptionRollout)
	request := filing.Requests[0]
	request.Covered = false
	filing.Pool = &disruption.Pool{
		Replicas: 1, Budgeted: true, MaxSurge: 1, Room: 1, Members: []disruption.Member{{Machine: request.Machine, Available: true, Outdated: true}},
	}
	return filing
}

func TestAnotherNamespaceGetsTheFleetsLimit(t *testing.T) {
	const limit = `spec: {disruption: {maxConcurrent: 1}}`
	fc.Test(t, "from one that stalls", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.FleetConfig]("default", limit), fc.Make[v1beta1.MachineDeployment]("a/stalled", `status: {replacingReplicas: 1}`))
		r := start(c, "b/m")
		var woken atomic.Bool
		if answer := r.ask(r.rollout("b/m"), disruption.Asker{Wake: func() { woken.Store(true) }}); answer.Verdict != disruption.Waits {
			t.Errorf("at first the answer is %+v", answer)
		}
		if c.Pass(time.Hour); !woken.Load() {
			t.Error("the asker is not woken")
		}
		if answer := r.ask(r.rollout("b/m"), disruption.Asker{}); answer.Verdict != disruption.SurgeFirst {
			t.Errorf("after an hour the answer is %+v", answer)
		}
	})
	fc.Test(t, "from one that never stops asking", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.FleetConfig]("default", `spec: {disruption: {maxConcurrent: 0}}`))
		r := start(c, "a/m", "b/n")
		for _, name := range []string{"a/m", "b/n"} {
			r.ask(r.rollout(name), disruption.Asker{})
			c.Pass(time.Second)
		}
		c.Put(fc.Make[v1beta1.FleetConfig]("default", limit))
		c.Settle()
		for _, want := range []disruption.Verdict{disruption.SurgeFirst, disruption.Waits} {
			if answer := r.ask(r.rollout("a/m"), disruption.Asker{}); answer.Verdict != want {
				t.Errorf("the answer is %+v, want %v", answer, want)
			}
		}
	})
}

func TestAConfinedShortCircuitSparesOtherNamespaces(t *testing.T) {
	for zone, status := range map[string]string{
		"":      `status: {conditions: [{type: RemediationStopped, status: "True", reason: TooManyQuietNodes}]}`,
		"north": `status: {quietZones: [north]}`,
	} {
		fc.Test(t, "in "+cmp.Or(zone, "the cluster"), func(t *testing.T, c *fc.Cluster) {
			c.Put(fc.Make[v1beta1.FleetConfig]("default", "%s", status))
			r := start(c, "a/a", "b/b")
			r.gate.Confine(disruption.Confinement{zone: sets.New("a")})
			for name, want := range map[string]disruption.Verdict{"a": disruption.Waits, "b": disruption.Granted} {
				c.Put(fc.Make[corev1.Node](name, `metadata: {labels: {topology.kubernetes.io/zone: north}}`))
				c.Settle()
				if answer := r.ask(r.filing(name+"/"+name, v1beta1.DisruptionRollout), disruption.Asker{}); answer.Verdict != want {
					t.Errorf("the answer in namespace %s is %+v", name, answer)
				}
			}
		})
	}
}
