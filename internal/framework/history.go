package framework

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	actions = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_machine_actions_total", Help: "What has been done to machines, by the action and the cause of their MachineRecords.",
	}, []string{"namespace", "kind", "pool", "action", "cause"})
	usableSeconds = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "remuda_pool_time_to_usable_seconds", Help: "Time from a Machine's creation until it is first usable.",
		Buckets: []float64{15, 30, 60, 120, 180, 300, 600, 1200, 2400},
	}, []string{"namespace", "kind", "pool"})
	decisions = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_pool_autoscaler_decisions_total", Help: "What the built-in autoscaler has done: ScaledUp, ScaledDown, Withdrawn or ScalingFailed.",
	}, []string{"namespace", "kind", "pool", "decision"})
)

// announcements give the reason of each action's event, and its words.
var announcements = map[v1beta1.HistoryAction]struct{ reason, words string }{
	v1beta1.HistoryCreate:    {v1beta1.ReasonPoolMachineCreated, "was created"},
	v1beta1.HistoryJoin:      {v1beta1.ReasonPoolMachineJoined, "has joined"},
	v1beta1.HistoryReboot:    {v1beta1.ReasonPoolMachineRebooted, "was rebooted"},
	v1beta1.HistoryRemediate: {v1beta1.ReasonPoolMachineHandedOver, "was handed to an external remediation"},
	v1beta1.HistoryDrain:     {v1beta1.ReasonPoolMachineDraining, "is being drained"},
	v1beta1.HistoryDestroy:   {v1beta1.ReasonPoolMachineDestroyed, "was destroyed"},
	v1beta1.HistoryRelease:   {v1beta1.ReasonPoolMachineReleased, "was released"},
	v1beta1.HistoryForget:    {v1beta1.ReasonPoolMachineForgotten, "was deleted"},
}

// PoolName names a deployment, a set or the control-plane set. Kind and Name are empty for a Machine that has none.
type PoolName struct{ Namespace, Kind, Name string }

// PoolOf returns a Machine's pool and revision, as far as the cache knows them.
func (e *Env) PoolOf(m *v1beta1.Machine) (pool corev1.ObjectReference, revision int64) {
	pool = corev1.ObjectReference{APIVersion: v1beta1.SchemeGroupVersion.String(), Namespace: m.Namespace}
	if name := m.Labels[v1beta1.ControlPlaneSetLabel]; name != "" && m.Spec.Role == v1beta1.RoleControlPlane {
		pool.Kind, pool.Name = "ControlPlaneMachineSet", name
		if set, err := e.Informers.Machine().V1beta1().ControlPlaneMachineSets().Lister().ControlPlaneMachineSets(m.Namespace).Get(name); err == nil {
			pool.UID = set.UID
		}
		return pool, 0
	}
	owner := metav1.GetControllerOfNoCopy(m)
	if owner == nil || owner.APIVersion != pool.APIVersion {
		return pool, 0
	}
	set, err := e.Informers.Machine().V1beta1().MachineSets().Lister().MachineSets(m.Namespace).Get(owner.Name)
	if err != nil || set.UID != owner.UID {
		// The pool has gone, so it has no UID for events to go by.
		if pool.Kind, pool.Name = owner.Kind, owner.Name; m.Labels[v1beta1.DeploymentLabel] != "" {
			pool.Kind, pool.Name = "MachineDeployment", m.Labels[v1beta1.DeploymentLabel]
		}
		return pool, 0
	}
	if deployment := metav1.GetControllerOfNoCopy(set); deployment != nil && deployment.APIVersion == pool.APIVersion {
		owner, revision = deployment, rollout.Revision(set)
	}
	pool.Kind, pool.Name, pool.UID = owner.Kind, owner.Name, owner.UID
	return pool, revision
}

// Announce gives something that was done to a Machine its log line, its event on the pool, and its count.
func (e *Env) Announce(ctx context.Context, m *v1beta1.Machine, action v1beta1.HistoryAction, origin v1beta1.Origin) {
	pool, revision := e.PoolOf(m)
	words := announcements[action]
	klog.FromContext(ctx).Info("A Machine "+words.words, "action", action, "machine", klog.KObj(m), "cause", origin.Cause, "requestedBy", origin.RequestedBy,
		"detail", origin.Message, "poolKind", pool.Kind, "pool", pool.Name, "revision", revision, "size", m.Status.InstanceType,
		"providerID", m.Spec.ProviderID, "node", ptr.Deref(m.Status.NodeRef, v1beta1.NodeReference{}).Name)
	actions.WithLabelValues(append(e.labelsOf(nameOf(pool)), string(action), origin.Cause)...).Inc()
	if pool.UID == "" {
		return
	}
	message := fmt.Sprintf("Machine %s %s", m.Name, words.words)
	if origin.Cause != "" {
		message += fmt.Sprintf(" (%s, for %s)", origin.Cause, origin.RequestedBy)
	}
	if origin.Message != "" {
		message += ": " + origin.Message
	}
	e.History.Event(&pool, corev1.EventTypeNormal, words.reason, message)
}

func nameOf(pool corev1.ObjectReference) PoolName {
	return PoolName{pool.Namespace, pool.Kind, pool.Name}
}

// ObserveUsable counts the time that a new Machine took to become usable.
func (e *Env) ObserveUsable(m *v1beta1.Machine) {
	pool, _ := e.PoolOf(m)
	usableSeconds.WithLabelValues(e.labelsOf(nameOf(pool))...).Observe(m.Status.FirstUsableAt.Sub(m.CreationTimestamp.Time).Seconds())
}

// CountDecision counts what the autoscaler has done to a pool.
func (e *Env) CountDecision(pool PoolName, reason string) {
	decisions.WithLabelValues(append(e.labelsOf(pool), reason)...).Inc()
}

// KeepSeries keeps the counters of a pool that exists. Those that alerts go by start at zero, or their first increase
// would not show.
func (e *Env) KeepSeries(pool PoolName) {
	labels := e.labelsOf(pool)
	for _, counted := range [][]string{
		{string(v1beta1.HistoryDestroy), string(v1beta1.DisruptionRemediation)},
		{string(v1beta1.HistoryReboot), string(v1beta1.DisruptionRemediation)},
		{string(v1beta1.HistoryDestroy), string(v1beta1.DisruptionInterruption)},
	} {
		actions.WithLabelValues(append(labels, counted...)...)
	}
	for _, decision := range []string{v1beta1.ReasonScaledUp, v1beta1.ReasonScaledDown} {
		decisions.WithLabelValues(append(labels, decision)...)
	}
}

// seriesLinger is how long the counters of a pool last after they were last used or kept. Its last Machines are
// counted after it has gone, so its deletion is too early to drop them.
const seriesLinger = time.Hour

var series = struct {
	sync.Mutex
	used  map[PoolName]time.Time
	swept time.Time
}{used: map[PoolName]time.Time{}}

// labelsOf returns the first labels of a pool's counters, and drops those of pools that are long gone.
func (e *Env) labelsOf(pool PoolName) []string {
	series.Lock()
	defer series.Unlock()
	now := e.Clock.Now()
	if series.used[pool] = now; now.Sub(series.swept) > seriesLinger {
		series.swept = now
		for gone, used := range series.used {
			if now.Sub(used) > seriesLinger {
				labels := prometheus.Labels{"namespace": gone.Namespace, "kind": gone.Kind, "pool": gone.Name}
				actions.DeletePartialMatch(labels)
				usableSeconds.DeletePartialMatch(labels)
				decisions.DeletePartialMatch(labels)
				delete(series.used, gone)
			}
		}
	}
	return []string{pool.Namespace, pool.Kind, pool.Name}
}
