package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"

	gate "github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/internal/controller/drift"
	"github.com/remuda-io/remuda/internal/controller/machinedeployment"
	"github.com/remuda-io/remuda/internal/controller/machineset"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// running is a cluster with the pools' controllers, in which the test plays the machine controller.
type running struct {
	*fc.Cluster
	created *atomic.Int64
}

func start(c *fc.Cluster, pools ...fc.Object) running {
	r := running{c, &atomic.Int64{}}
	c.Remuda.PrependReactor("create", "machines", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if len(action.(clienttesting.CreateActionImpl).CreateOptions.DryRun) == 0 {
			r.created.Add(1)
		}
		return false, nil, nil
	})
	c.Put(fc.Make[corev1.Namespace]("a", ""),
		fc.Make[v1beta1.CloudAccount]("lab", `spec: {provider: simulated, allowedNamespaces: {}}, status: {conditions: [{type: Ready, status: "True"}]}`))
	c.Put(pools...)
	disruptions := gate.New(c.Env)
	syncer, err := pool.NewSyncer(c.Env, disruptions)
	c.Must(err)
	deployments, err := machinedeployment.New(c.Env, syncer)
	c.Must(err)
	sets, err := machineset.New(c.Env, syncer)
	c.Must(err)
	drifts, err := drift.New(c.Env)
	c.Must(err)
	c.Start(disruptions, deployments, sets, drifts)
	r.finish()
	return r
}

func (r running) machines() []v1beta1.Machine {
	list, err := r.Remuda.MachineV1beta1().Machines("a").List(r.T.Context(), metav1.ListOptions{})
	r.Must(err)
	return list.Items
}

// finish boots new Machines until there are no more.
func (r running) finish() {
	for quiet := 0; quiet < 3; quiet++ {
		r.Settle()
		r.Events()
		for _, m := range r.machines() {
			if m.Status.NodeRef == nil {
				m.Status = fc.Make[v1beta1.Machine]("m", `status: {provisionedAt: %q, nodeRef: {name: %s}, conditions: [{type: Ready, status: "True", lastTransitionTime: %[1]q}]}`,
					time.Now().UTC().Format(time.RFC3339), m.Name).Status
				r.Put(&m)
				quiet = 0
			}
		}
	}
}

// edit returns a pool with another's spec, as the server would store it.
func (r running) edit(wanted fc.Object) Edit {
	if set, isSet := wanted.(*v1beta1.MachineSet); isSet {
		before := fc.Get[v1beta1.MachineSet](r.Cluster, "a/"+set.Name)
		after := before.DeepCopy()
		after.Spec, after.Generation = set.Spec, before.Generation+1
		return Edit{before, after}
	}
	before := fc.Get[v1beta1.MachineDeployment](r.Cluster, "a/"+wanted.GetName())
	after := before.DeepCopy()
	after.Spec, after.Generation = wanted.(*v1beta1.MachineDeployment).Spec, before.Generation+1
	return Edit{before, after}
}

func (r running) plan(edits ...Edit) *Plan {
	r.Writes()
	plan, err := NewPlan(r.T.Context(), r.Kube, r.Remuda.MachineV1beta1(), []string{metav1.NamespaceAll}, edits)
	r.Must(err)
	r.WantWrites()
	return plan
}

const template = `replicas: %d, selector: {matchLabels: {pool: %s}}, template: {metadata: {labels: {pool: %[2]s}}, spec: {account: lab, provider: {simulated: {image: %s}}, %s}}, %s`

func deployment(name string, replicas int, image, more string) fc.Object {
	return fc.Make[v1beta1.MachineDeployment]("a/"+name, "spec: {"+template+"}", replicas, name, image, "", more)
}

// anyPool draws a pool. Only one that has been edited may be paused or restarted.
func anyPool(t *rapid.T, name string, edited bool) fc.Object {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
	zone := func(name string) string { return fmt.Sprintf("{name: %s, provider: {simulated: {zone: %[1]s}}}", name) }
	replicas, image, node := rapid.IntRange(0, 5).Draw(t, "replicas"), pick("first", "first", "second"), pick("", "node: {labels: {a: b}}")
	more := pick("", "", "zones: ["+zone("x")+", "+zone("z")+"], ", "zones: ["+zone("x")+"], ") + pick("", "deletePolicy: Newest, ", "deletePolicy: Oldest, ")
	if name == "set" {
		return fc.Make[v1beta1.MachineSet]("a/set", "spec: {"+template+"}", replicas, name, image, node, more)
	}
	more += pick("", "strategy: {rollingUpdate: {maxSurge: 3}}, ", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}, ", "strategy: {type: OnDelete}, ", "strategy: {canary: {replicas: 1}}, ")
	if edited {
		more += pick("", "", "", "paused: true", `restartAt: "2000-01-01T01:00:00Z"`)
	}
	return fc.Make[v1beta1.MachineDeployment]("a/"+name, "spec: {"+template+"}", replicas, name, image, node, more)
}

func TestAPlanPredictsWhatTheControllersThenDo(t *testing.T) {
	type scenario struct {
		before, after []fc.Object
		pods          []int
	}
	scenarios := rapid.Custom(func(t *rapid.T) (s scenario) {
		for _, name := range []string{"web", "batch", "set"} {
			if s.before = append(s.before, anyPool(t, name, false)); rapid.IntRange(0, 3).Draw(t, "edited") < 3 {
				s.after = append(s.after, anyPool(t, name, true))
			}
		}
		s.pods = rapid.SliceOfN(rapid.IntRange(0, 2), 15, 15).Draw(t, "pods")
		return s
	})
	var total Change
	for seed := range 40 {
		fc.Test(t, fmt.Sprint("seed ", seed), func(t *testing.T, c *fc.Cluster) {
			s := scenarios.Example(seed)
			r := start(c, s.before...)
			// The bubble's clock starts at midnight, so that is just after the restartAt.
			c.Pass(time.Hour)
			podsOn := map[string]int{}
			for i, m := range r.machines() {
				podsOn[m.Name] = s.pods[i]
				for n := range s.pods[i] {
					c.Put(fc.Make[corev1.Pod](fmt.Sprintf("a/%s-%d", m.Name, n), "spec: {nodeName: %s}", m.Name))
				}
			}
			var edits []Edit
			for _, wanted := range s.after {
				edits = append(edits, r.edit(wanted))
			}
			plan := r.plan(edits...)

			r.created.Store(0)
			for _, edit := range edits {
				c.Put(edit.After)
			}
			r.finish()
			for _, m := range r.machines() {
				delete(podsOn, m.Name)
			}
			predicted, creates := map[string]int{}, 0
			for _, change := range plan.Changes {
				creates += change.Create + change.Replace
				for _, departure := range change.Leaving {
					predicted[departure.Machine] = len(departure.Pods)
				}
				total.Create, total.Replace, total.Destroy = total.Create+change.Create, total.Replace+change.Replace, total.Destroy+change.Destroy
			}
			if !maps.Equal(predicted, podsOn) || creates != int(r.created.Load()) || len(plan.Obstacles) > 0 {
				t.Errorf("the controllers created %d Machines, and deleted these, with their pods: %v\nthe plan was %+v", r.created.Load(), podsOn, plan)
			}
		})
	}
	if min(total.Create, total.Replace, total.Destroy) < 20 {
		t.Errorf("the scenarios do too little: %+v", total)
	}
}

func TestAPlanNamesAnUneditedPoolOnlyIfTheEditsChangeItsWork(t *testing.T) {
	fc.Test(t, "a paused account", func(t *testing.T, c *fc.Cluster) {
		r := start(c, deployment("web", 2, "first", ""))
		paused := fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated, allowedNamespaces: {}, paused: true}")
		if plan := r.plan(Edit{After: paused}); len(plan.Obstacles) != 1 || plan.Obstacles[0].Name != "web" {
			t.Errorf("for the pause, the plan is %+v", plan)
		}
		c.Put(paused)
		c.Settle()
		if plan := r.plan(Edit{paused, paused}); len(plan.Obstacles) > 0 {
			t.Errorf("for an account that is paused already, the plan is %+v", plan)
		}
	})
}

func TestAPlanNamesWhatIsInTheWay(t *testing.T) {
	quota := func(machines int) fc.Object {
		return fc.Make[corev1.ResourceQuota]("a/quota", `status: {hard: {count/machines.machine.remuda.io: "%d"}, used: {count/machines.machine.remuda.io: "2"}}`, machines)
	}
	budget := func(allowed int) fc.Object {
		return fc.Make[policyv1.PodDisruptionBudget]("a/app", "spec: {selector: {matchLabels: {app: app}}}, status: {disruptionsAllowed: %d}", allowed)
	}
	rolled := deployment("web", 2, "second", "")
	for name, tc := range map[string]struct {
		given, wanted fc.Object
		annotations   string
		want          string
	}{
		"nothing":                   {given: budget(1), wanted: rolled},
		"a budget":                  {given: budget(0), wanted: rolled, want: "PodDisruptionBudget a/app: it allows no disruption now, and covers 2"},
		"a quota":                   {given: quota(3), wanted: deployment("web", 5, "first", ""), want: "is 2 short of count/machines"},
		"a quota that is enough":    {given: quota(5), wanted: deployment("web", 5, "first", "")},
		"a quota, for the surge":    {given: quota(2), wanted: rolled, want: "the one more Machine"},
		"unless it deletes first":   {given: quota(2), wanted: deployment("web", 2, "second", "strategy: {rollingUpdate: {maxUnavailable: 1}}")},
		"a pod that objects":        {given: budget(1), wanted: rolled, annotations: v1beta1.DoNotDisruptAnnotation + `: "true"`, want: "has the annotation"},
		"the limit for all pools":   {given: fc.Make[v1beta1.FleetConfig]("default", "spec: {disruption: {maxConcurrent: 0}}"), wanted: rolled, want: "maxConcurrent"},
		"an account that is paused": {given: fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated, paused: true}"), wanted: rolled, want: "lab is paused"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			r := start(c, deployment("web", 2, "first", ""))
			for _, m := range r.machines() {
				c.Put(fc.Make[corev1.Pod]("a/"+m.Name, "metadata: {labels: {app: app}, annotations: {%s}}, spec: {nodeName: %s}", tc.annotations, m.Name))
			}
			c.Put(tc.given)
			c.Settle()
			var got []string
			for _, obstacle := range r.plan(r.edit(tc.wanted)).Obstacles {
				got = append(got, obstacle.String()+": "+obstacle.Message)
			}
			if (tc.want == "") != (got == nil) || (got != nil && !slices.ContainsFunc(got, func(text string) bool { return strings.Contains(text, tc.want) })) {
				t.Errorf("the obstacles are %q, want %q", got, tc.want)
			}
		})
	}
}
