package poolmetrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	desired   = prometheus.NewDesc("remuda_pool_desired_machines", "A pool's replicas.", []string{"namespace", "kind", "pool"}, nil)
	available = prometheus.NewDesc("remuda_pool_available_machines", "A pool's available Machines.", []string{"namespace", "kind", "pool"}, nil)
	updated   = prometheus.NewDesc("remuda_pool_updated_machines", "A pool's Machines that are up to date, and have not drifted.", []string{"namespace", "kind", "pool"}, nil)
	drifted   = prometheus.NewDesc("remuda_pool_drifted_machines", "A pool's Machines that have drifted.", []string{"namespace", "kind", "pool"}, nil)
	overdue   = prometheus.NewDesc("remuda_pool_overdue_machines", "A pool's Machines that are past a replaceWithin.", []string{"namespace", "kind", "pool"}, nil)
	fallback  = prometheus.NewDesc("remuda_pool_fallback_machines", "A pool's Machines that were created with a fallback.", []string{"namespace", "kind", "pool"}, nil)
	hourly    = prometheus.NewDesc("remuda_pool_hourly_price", "What those of a pool's Machines that have a price cost an hour.", []string{"namespace", "kind", "pool"}, nil)
	saving    = prometheus.NewDesc("remuda_pool_hourly_saving", "By how much consolidation could lower an autoscaled pool's price an hour.", []string{"namespace", "kind", "pool"}, nil)
	stalled   = prometheus.NewDesc("remuda_pool_stalled", "1 if a deployment's rollout has passed its deadline or has failed, else 0.", []string{"namespace", "kind", "pool"}, nil)
	draining  = prometheus.NewDesc("remuda_pool_longest_drain_seconds", "How long the oldest of a pool's drains has waited for pods or volumes, or 0.", []string{"namespace", "kind", "pool"}, nil)
	blocked   = prometheus.NewDesc("remuda_pool_blocked", "1 while a pool has the condition Blocked or DisruptionBlocked, with its reason, else 0.",
		[]string{"namespace", "kind", "pool", "condition", "reason"}, nil)
	stopped = prometheus.NewDesc("remuda_remediation_stopped", "1 while a health check has to leave a due remediation waiting, with the reason, else 0. Without a namespace, it is about all remediation.",
		[]string{"namespace", "check", "reason"}, nil)
)

// states exports the statuses of the pools.
type states struct{ *collector }

// Describe implements prometheus.Collector.
func (states) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{desired, available, updated, drifted, overdue, fallback, hourly, saving, stalled, draining, blocked, stopped} {
		out <- gauge
	}
}

// Collect implements prometheus.Collector.
func (s states) Collect(out chan<- prometheus.Metric) {
	for _, t := range s.targets.Pools() {
		s.collectState(out, t)
	}
	informers := s.env.Informers.Machine().V1beta1()
	if config, err := informers.FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		value, reason := while(config.Status.Conditions, v1beta1.ConditionRemediationStopped, metav1.ConditionTrue)
		out <- prometheus.MustNewConstMetric(stopped, prometheus.GaugeValue, value, "", "", reason)
	}
	checks, _ := informers.MachineHealthChecks().Lister().List(labels.Everything()) // listing a cache cannot fail
	for _, check := range checks {
		value, reason := while(check.Status.Conditions, v1beta1.ConditionRemediationAllowed, metav1.ConditionFalse)
		out <- prometheus.MustNewConstMetric(stopped, prometheus.GaugeValue, value, check.Namespace, check.Name, reason)
	}
}

// while returns 1 and the reason while a condition has a status.
func while(conditions []metav1.Condition, conditionType string, status metav1.ConditionStatus) (float64, string) {
	if found := meta.FindStatusCondition(conditions, conditionType); found != nil && found.Status == status {
		return 1, found.Reason
	}
	return 0, ""
}

func (s states) collectState(out chan<- prometheus.Metric, t *scale.Target) {
	s.env.KeepSeries(framework.PoolName{Namespace: t.GetNamespace(), Kind: t.Kind, Name: t.GetName()})
	export := func(gauge *prometheus.Desc, value float64, more ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, append([]string{t.GetNamespace(), t.Kind, t.GetName()}, more...)...)
	}
	var onFallback, longestDrain, cost, saved float64
	for _, m := range s.targets.Machines(t) {
		cost += price.Parse(m.Status.Price)
		if m.DeletionTimestamp == nil && m.Spec.Fallback != "" {
			onFallback++
		}
		if drain, begun := m.Latest(v1beta1.HistoryDrain); begun && m.Status.DrainedAt == nil {
			longestDrain = max(longestDrain, s.env.Clock.Since(drain.At.Time).Seconds())
		}
	}
	autoscalers, _ := s.env.Informers.Machine().V1beta1().MachineAutoscalers().Lister().MachineAutoscalers(t.GetNamespace()).List(labels.Everything()) // listing a cache cannot fail
	for _, a := range autoscalers {
		if a.Spec.ScaleTargetRef.Kind == t.Kind && a.Spec.ScaleTargetRef.Name == t.GetName() {
			saved = max(saved, price.Parse(a.Status.Saving))
		}
	}
	upToDate := t.Status.Replicas - t.Status.DriftedReplicas
	if deployment, rolls := t.Object.(*v1beta1.MachineDeployment); rolls {
		upToDate = deployment.Status.UpdatedReplicas
	}
	halted, _ := while(t.Status.Conditions, v1beta1.ConditionProgressing, metav1.ConditionFalse)
	export(desired, float64(ptr.Deref(t.Spec.Replicas, 0)))
	export(available, float64(t.Status.AvailableReplicas))
	export(updated, float64(upToDate))
	export(drifted, float64(t.Status.DriftedReplicas))
	export(overdue, float64(t.Status.OverdueReplicas))
	export(fallback, onFallback)
	export(hourly, cost)
	export(saving, saved)
	export(stalled, halted)
	export(draining, longestDrain)
	for _, conditionType := range []string{v1beta1.ConditionBlocked, v1beta1.ConditionDisruptionBlocked} {
		value, reason := while(t.Status.Conditions, conditionType, metav1.ConditionTrue)
		export(blocked, value, conditionType, reason)
	}
}
