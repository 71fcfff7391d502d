package drift

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// showOverdue keeps the condition Overdue, and returns how long the Machine has left until its first deadline.
func showOverdue(m *v1beta1.Machine, now time.Time) time.Duration {
	first := rollout.FirstDeadline(m)
	if first == nil || now.Before(first.ReplaceBy.Time) {
		meta.RemoveStatusCondition(&m.Status.Conditions, v1beta1.ConditionOverdue)
		if first == nil {
			return 0
		}
		return first.ReplaceBy.Sub(now)
	}
	message := fmt.Sprintf("the Machine has drifted from the %s %s, and was to be replaced by %s", first.Reason, first.Name, first.ReplaceBy.UTC().Format(time.RFC3339))
	if m.Spec.Role == v1beta1.RoleControlPlane {
		message += "; an Active ControlPlaneMachineSet replaces it, and without one, someone must"
	} else if pool.ControllerRef(m, "MachineSet") == nil {
		message += "; no set or deployment owns it, so someone must replace it"
	}
	meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
		Type: v1beta1.ConditionOverdue, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonDeadlinePassed, Message: message,
	})
	return 0
}

var gauges = map[string]*prometheus.Desc{
	v1beta1.ConditionDrifted: prometheus.NewDesc("remuda_machines_drifted", "Machines that have drifted.", []string{"namespace", "account"}, nil),
	v1beta1.ConditionOverdue: prometheus.NewDesc("remuda_machines_overdue", "Machines that are past a replaceWithin.", []string{"namespace", "account"}, nil),
}

// exporting is a controller that has the Machines counted at each scrape while it runs.
type exporting struct {
	framework.Controller
	collector prometheus.Collector
}

func (e exporting) Run(ctx context.Context) {
	// It fails if another manager in this process exports them.
	if legacyregistry.Registerer().Register(e.collector) == nil {
		defer legacyregistry.Registerer().Unregister(e.collector)
	}
	e.Controller.Run(ctx)
}

// Describe implements prometheus.Collector.
func (r *reconciler) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range gauges {
		out <- gauge
	}
}

// Collect implements prometheus.Collector.
func (r *reconciler) Collect(out chan<- prometheus.Metric) {
	machines, _ := r.Machines().Lister().List(labels.Everything()) // a lister's List cannot fail
	for condition, gauge := range gauges {
		counts := map[[2]string]float64{}
		for _, m := range machines {
			group := [2]string{m.Namespace, m.Spec.Account}
			count := counts[group]
			if meta.IsStatusConditionTrue(m.Status.Conditions, condition) {
				count++
			}
			counts[group] = count
		}
		for group, count := range counts {
			out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, count, group[:]...)
		}
	}
}
