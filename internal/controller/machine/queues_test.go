package machine

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// wantNoQueues fails if accounts with a prefix have series, or there are goroutines enough for one more queue.
func (r *rig) wantNoQueues(prefix string, goroutinesBefore int) {
	r.T.Helper()
	if grown := runtime.NumGoroutine() - goroutinesBefore; grown >= workersPerAccount {
		r.T.Errorf("there are %d more goroutines", grown)
	}
	families, err := framework.Metrics.Gather()
	r.Must(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if name := metric.GetLabel()[0].GetValue(); strings.HasPrefix(name, "machine/"+prefix) {
				r.T.Fatalf("%s has a series for %s", family.GetName(), name)
			}
		}
	}
}

func TestMissingAccountsHaveNoWorkersOrMetrics(t *testing.T) {
	inRig(t, func(r *rig) {
		before := runtime.NumGoroutine()
		for i := range 20 {
			name := fmt.Sprint("missing-", i)
			r.create(name, func(m *v1beta1.Machine) { m.Spec.Account = name })
			r.wantCondition(name, v1beta1.ConditionInstanceReady, v1beta1.ReasonAccountUnavailable, "does not exist")
		}
		r.wantNoQueues("missing-", before)

		r.connect("missing-0", "simulated")
		r.Settle()
		r.wantInstances(1)
	})
}

func TestWorkersAndMetricsGoWithTheirAccount(t *testing.T) {
	inRig(t, func(r *rig) {
		r.connect("brief", "simulated")
		before := runtime.NumGoroutine()
		r.create("one", func(m *v1beta1.Machine) { m.Spec.Account = "brief" })
		r.Remove(fc.Get[v1beta1.CloudAccount](r.Cluster, "brief"))
		r.Pass(2 * outageGracePeriod)
		r.wantCondition("one", v1beta1.ConditionInstanceReady, v1beta1.ReasonAccountUnavailable, "does not exist")
		r.wantNoQueues("brief", before)
	})
}

type runFunc func(context.Context)

func (run runFunc) Run(ctx context.Context) { run(ctx) }

func TestAMachineThatChangesQueuesHasOneWorkerAtATime(t *testing.T) {
	fc.Test(t, "its account comes", func(t *testing.T, c *fc.Cluster) {
		var started atomic.Int32
		finish, kinds := make(chan struct{}), c.Env.Informers.Machine().V1beta1()
		queues := newAccountQueues(kinds.Machines().Lister(), kinds.CloudAccounts().Lister(), func(context.Context, *v1beta1.Machine) (time.Duration, error) {
			started.Add(1)
			<-finish
			return 0, nil
		})
		m := fc.Make[v1beta1.Machine]("team/one", "spec: {account: late}")
		c.Put(m)
		c.Start(runFunc(queues.run))
		queues.of("late").Enqueue(m)
		c.Settle()
		c.Put(fc.Make[v1beta1.CloudAccount]("late", ""))
		c.Settle()
		queues.of("late").Enqueue(m)
		if c.Settle(); started.Load() != 1 {
			t.Errorf("%d workers have the Machine", started.Load())
		}
		close(finish)
		if c.Settle(); started.Load() != 2 {
			t.Errorf("it was reconciled %d times, want once in each queue", started.Load())
		}
	})
}
