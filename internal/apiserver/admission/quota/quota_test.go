package quota

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const (
	count  = "count/machines.machine.remuda.io"
	cpus   = "machine.remuda.io/cpu"
	memory = "machine.remuda.io/memory"
	gpus   = "machine.remuda.io/gpu"

	medium = `cpu: "4", memory: 16Gi`
)

func machine(metadata, capacity string) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("a/m", "metadata: {%s}, status: {capacity: {%s}}", metadata, capacity)
}

func limit(name, hard, used, more string) *corev1.ResourceQuota {
	if used != "" {
		used = fmt.Sprintf("%s: %q", name, used)
	}
	return fc.Make[corev1.ResourceQuota]("a/q", "spec: {hard: {%[1]s: %[2]q}, %[4]s}, status: {hard: {%[1]s: %[2]q}, used: {%[3]s}}", name, hard, used, more)
}

func usedOf(c *fc.Cluster, name corev1.ResourceName) string {
	if used, known := fc.Get[corev1.ResourceQuota](c, "a/q").Status.Used[name]; known {
		return used.String()
	}
	return ""
}

func TestAMachineIsChargedWhenItIsCreated(t *testing.T) {
	for name, tc := range map[string]struct {
		resource, hard, used, capacity string
		charged, rejection             string
	}{
		"the last that fits":              {resource: count, hard: "2", used: "1", charged: "2"},
		"one too many":                    {resource: count, hard: "2", used: "2", charged: "2", rejection: "exceeded quota"},
		"CPUs that fit":                   {resource: cpus, hard: "8", used: "4", capacity: medium, charged: "8"},
		"too many CPUs":                   {resource: cpus, hard: "7", used: "4", capacity: medium, charged: "4", rejection: "exceeded quota"},
		"memory":                          {resource: memory, hard: "32Gi", used: "8Gi", capacity: medium, charged: "24Gi"},
		"no GPU where none is allowed":    {resource: gpus, hard: "0", used: "0", capacity: medium, charged: "0"},
		"a GPU where none is allowed":     {resource: gpus, hard: "0", used: "0", capacity: medium + ", " + gpus + `: "1"`, charged: "0", rejection: "exceeded quota"},
		"an unknown size":                 {resource: gpus, hard: "8", used: "0", charged: "0", rejection: "size is not known"},
		"a quota that is not counted yet": {resource: count, hard: "2", rejection: "status unknown"},
		"a quota on pods' CPUs":           {resource: "cpu", hard: "1", used: "1", capacity: medium, charged: "1"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(limit(tc.resource, tc.hard, tc.used, ""))
			plugin, err := NewAdmission(c.Kube, c.Env.KubeInformers, t.Context().Done(), &fakeStore{})
			c.Must(err)
			c.Start()
			fc.WantError(t, create(t.Context(), plugin, tc.capacity), tc.rejection)
			if got := usedOf(c, corev1.ResourceName(tc.resource)); got != tc.charged {
				t.Errorf("the usage is %q, want %q", got, tc.charged)
			}
		})
	}
}

func create(ctx context.Context, plugin admission.Interface, capacity string) error {
	m := machine("", capacity)
	return plugin.(admission.ValidationInterface).Validate(ctx, admission.NewAttributesRecord(
		m, nil, m.GroupVersionKind(), "a", "m", v1beta1.SchemeGroupVersion.WithResource("machines"), "", admission.Create, &metav1.CreateOptions{}, false, nil,
	), nil)
}

// fakeStore has up to two medium Machines, of which the second is being deleted. With fewer than none it is down.
type fakeStore struct{ machines, reservations, lookups atomic.Int32 }

func (s *fakeStore) Machines(context.Context, string) ([]v1beta1.Machine, error) {
	if s.machines.Load() < 0 {
		return nil, errors.New("Remuda's etcd is down")
	}
	return []v1beta1.Machine{*machine("", medium), *machine(`deletionTimestamp: "2000-01-01T00:00:00Z"`, medium)}[:s.machines.Load()], nil
}

func (s *fakeStore) Lookup(context.Context, string, string, string) (registry.Object, error) {
	s.lookups.Add(1)
	if s.machines.Load() <= 0 {
		return nil, errors.New("not found")
	}
	return machine("", medium), nil
}

func (s *fakeStore) Reserve(context.Context, string) (func(context.Context) error, error) {
	s.reservations.Add(1)
	return func(context.Context) error {
		s.reservations.Add(-1)
		return nil
	}, nil
}

func (s *fakeStore) Reserved(context.Context, string) (bool, error) {
	return s.reservations.Load() > 0, nil
}

// startCounting has two Machines in the namespace.
func startCounting(c *fc.Cluster, quota *corev1.ResourceQuota) (*Controller, *atomic.Int32) {
	store := &fakeStore{}
	store.machines.Store(2)
	c.Put(quota)
	controller, err := NewController(c.Kube, c.Env.KubeInformers, store)
	c.Run(controller, err)
	return controller, &store.machines
}

func TestQuotaIsExactUnderASlowWrite(t *testing.T) {
	for name, arrives := range map[string]bool{"that arrives": true, "whose outcome is unknown": false} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			store := &fakeStore{}
			c.Put(limit(count, "1", "0", ""))
			plugin, err := NewAdmission(c.Kube, c.Env.KubeInformers, t.Context().Done(), store)
			c.Must(err)
			c.Run(NewController(c.Kube, c.Env.KubeInformers, store))
			slow, endSlow := context.WithCancel(t.Context())
			c.Must(create(slow, plugin, medium))
			c.Pass(50 * time.Second)
			second, endSecond := context.WithCancel(t.Context())
			fc.WantError(t, create(second, plugin, medium), "exceeded quota")
			endSecond()
			if c.Settle(); store.lookups.Load() > 0 {
				t.Error("a Machine that was rejected was looked up")
			}

			want := int32(1)
			if arrives {
				store.machines.Store(1)
				want = 0
			}
			endSlow()
			c.Settle()
			if left := store.reservations.Load(); left != want || usedOf(c, count) != "1" {
				t.Errorf("%d reservations are left, and the usage is %s", left, usedOf(c, count))
			}
			store.machines.Store(0)
			store.reservations.Store(0)
			if c.Pass(time.Minute); usedOf(c, count) != "0" {
				t.Errorf("without a Machine or a reservation, the usage is %s", usedOf(c, count))
			}
		})
	}
}

func TestUsageIsRecounted(t *testing.T) {
	want := func(c *fc.Cluster, when, used string) {
		c.T.Helper()
		if got := usedOf(c, cpus); got != used {
			c.T.Errorf("%s, the usage is %q, want %q", when, got, used)
		}
	}
	fc.Test(t, "until a Machine is gone", func(_ *testing.T, c *fc.Cluster) {
		controller, left := startCounting(c, limit(cpus, "100", "", ""))
		want(c, "at first", "8")
		c.WantIdle()
		left.Store(1)
		controller.Release("a")
		c.Pass(0)
		want(c, "after a deletion", "4")
		left.Store(0)
		c.Pass(time.Minute)
		want(c, "after a deletion by another server", "0")
	})
	fc.Test(t, "but a fresh charge stands for two seconds", func(_ *testing.T, c *fc.Cluster) {
		startCounting(c, limit(cpus, "100", "", ""))
		c.Put(limit(cpus, "100", "12", ""))
		c.Pass(1900 * time.Millisecond)
		want(c, "while the Machine may be on its way to Remuda's etcd", "12")
		c.Pass(200 * time.Millisecond)
		want(c, "once it has not arrived", "8")
	})
	fc.Test(t, "but a new limit does not wait", func(_ *testing.T, c *fc.Cluster) {
		startCounting(c, limit("pods", "1", "", ""))
		c.WantWrites()
		c.Put(limit(cpus, "100", "", ""))
		c.Pass(0)
		want(c, "at once", "8")
	})
	fc.Test(t, "but not from an etcd that is down", func(_ *testing.T, c *fc.Cluster) {
		_, left := startCounting(c, limit(cpus, "100", "", ""))
		left.Store(-1)
		c.Pass(2 * time.Minute)
		want(c, "during the outage", "8")
	})
	fc.Test(t, "and no Machine is in a scope", func(_ *testing.T, c *fc.Cluster) {
		startCounting(c, limit(cpus, "100", "", "scopes: [BestEffort]"))
		want(c, "with a scope", "0")
	})
}
