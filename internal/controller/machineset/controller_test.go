package machineset

import (
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func set(metadata string, replicas int) *v1beta1.MachineSet {
	return fc.Make[v1beta1.MachineSet]("a/workers", `metadata: {%s}, spec: {replicas: %d, deletePolicy: Oldest, selector: {matchLabels: {pool: workers}},
		template: {metadata: {labels: {pool: workers}}, spec: {account: lab, provider: {simulated: {}}}}}`, metadata, replicas)
}

func start(c *fc.Cluster, objects ...fc.Object) {
	c.Put(lab(""), fc.Make[corev1.Namespace]("a", ""))
	c.Put(objects...)
	gate := disruption.New(c.Env)
	syncer, err := pool.NewSyncer(c.Env, gate)
	c.Must(err)
	controller, err := New(c.Env, syncer)
	c.Must(err)
	c.Start(gate, controller)
}

func lab(spec string) fc.Object {
	return fc.Make[v1beta1.CloudAccount]("lab", `spec: {provider: simulated, allowedNamespaces: {}, %s}, status: {conditions: [{type: Ready, status: "True"}]}`, spec)
}

func wantMachines(c *fc.Cluster, count int) []v1beta1.Machine {
	c.T.Helper()
	list, err := c.Remuda.MachineV1beta1().Machines("a").List(c.T.Context(), metav1.ListOptions{})
	if c.Must(err); len(list.Items) != count {
		c.T.Fatalf("there are %d Machines, want %d", len(list.Items), count)
	}
	return list.Items
}

func TestASetKeepsItsReplicas(t *testing.T) {
	fc.Test(t, "through a loss and a change of count", func(t *testing.T, c *fc.Cluster) {
		start(c, set("", 3))
		c.Remove(&wantMachines(c, 3)[0])
		c.Settle()
		stored := fc.Get[v1beta1.MachineSet](c, "a/workers")
		for _, m := range wantMachines(c, 3) {
			if !metav1.IsControlledBy(&m, stored) || m.Labels["pool"] != "workers" || m.Spec.Account != "lab" {
				t.Errorf("it has created %+v", m)
			}
		}
		c.Put(set("", 1))
		c.Settle()
		wantMachines(c, 1)
		if status := fc.Get[v1beta1.MachineSet](c, "a/workers").Status; status.Replicas != 1 || status.ReadyReplicas != 0 || status.ObservedGeneration != 2 {
			t.Errorf("the status is %+v", status)
		}
		c.WantIdle()
	})
}

func TestASetWaitsAndSaysWhy(t *testing.T) {
	for reason, tc := range map[string]struct{ cause, cure fc.Object }{
		"Hold":   {fc.Installation("moving"), fc.Installation("")},
		"Paused": {lab("paused: true"), lab("")},
	} {
		fc.Test(t, reason, func(t *testing.T, c *fc.Cluster) {
			start(c, tc.cause, set("", 2))
			wantMachines(c, 0)
			if got := fc.Condition(fc.Get[v1beta1.MachineSet](c, "a/workers").Status.Conditions, "Blocked"); got != "True/"+reason {
				t.Errorf("Blocked is %q", got)
			}
			c.Put(tc.cure)
			c.Settle()
			wantMachines(c, 2)

			c.Put(tc.cause)
			c.Settle()
			c.Put(set("", 0))
			c.Pass(time.Hour)
			wantMachines(c, 2)
		})
	}
}

func TestSomeSetsOnlyReport(t *testing.T) {
	for name, metadata := range map[string]string{
		"a deployment's":            fc.OwnedBy("MachineDeployment", "workers"),
		"one that is being deleted": `deletionTimestamp: "2000-01-01T00:00:00Z"`,
	} {
		fc.Test(t, name, func(_ *testing.T, c *fc.Cluster) {
			start(c, set(metadata, 2))
			c.WantWrites("patch machinesets/status workers")
		})
	}
}

func TestAFullZoneIsRememberedThoughAStatusWriteLosesAConflict(t *testing.T) {
	fc.Test(t, "the write that follows the deletion", func(t *testing.T, c *fc.Cluster) {
		var conflict atomic.Bool
		c.Remuda.PrependReactor("delete", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
			conflict.Store(true)
			return false, nil, nil
		})
		c.Remuda.PrependReactor("patch", "machinesets", func(clienttesting.Action) (bool, runtime.Object, error) {
			return conflict.Swap(false), nil, pool.ErrStale
		})
		zoned := set("", 2)
		zoned.Spec.Zones = []v1beta1.Zone{{Name: "a"}, {Name: "b"}}
		start(c, zoned)
		for _, m := range wantMachines(c, 2) {
			if m.Spec.Zone == "a" {
				m.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionInstanceReady, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonNoCapacity}}
				c.Put(&m)
			}
		}
		c.Settle()
		for _, m := range wantMachines(c, 2) {
			if m.Spec.Zone != "b" {
				t.Errorf("%s is in the zone %q", m.Name, m.Spec.Zone)
			}
		}
		if status := fc.Get[v1beta1.MachineSet](c, "a/workers").Status; len(status.Exhausted) != 1 || status.Exhausted[0].Zone != "a" {
			t.Errorf("it passes over %+v", status.Exhausted)
		}
	})
}
