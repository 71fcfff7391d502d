package healthcheck

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// target is a Machine with what surrounds it.
type target struct {
	*v1beta1.Machine
	node *corev1.Node
	// pool is "<kind>/<name>" of what would replace the Machine, or empty.
	pool string
	// set is the Machine's, if that is in a pool.
	set *v1beta1.MachineSet
	// handedOver is true if the object of its External remediation is known to exist.
	handedOver bool
	// clockStart is since when the Machine's Node could be trusted.
	clockStart time.Time
	// swings are those of its Node, by the UID of the check.
	swings map[types.UID]swing
	// zoneBlocker forbids every remediation, unreachable those that need the cloud, and irreplaceable deletion.
	zoneBlocker, unreachable, irreplaceable *framework.Blocker
}

func (t *target) controlPlane() bool { return t.Spec.Role == v1beta1.RoleControlPlane }

// snapshot is a namespace at one moment. Its checks are decided together, since they share their maxUnhealthy limits.
type snapshot struct {
	now     time.Time
	checks  []*v1beta1.MachineHealthCheck
	targets []*target
	// short contains the pools that have fewer Machines than they want.
	short map[string]bool
	// stopped is the hold or the short-circuit.
	stopped *framework.Blocker
}

// remediation is an action to apply, once it is recorded.
type remediation struct {
	check  *checkState
	target *target
	record v1beta1.Remediation
}

type plan struct {
	// checks are copies with the new statuses, in the snapshot's order.
	checks       []*v1beta1.MachineHealthCheck
	remediations []remediation
	// recovered are the External remediations that have ended, whose objects must be deleted.
	recovered    []v1beta1.Remediation
	requeueAfter time.Duration
}

// checkState is one check's view.
type checkState struct {
	*v1beta1.MachineHealthCheck
	selector  labels.Selector
	diagnoses map[types.UID]diagnosis
	// unhealthy contains what counts against maxUnhealthy, and limit is maxUnhealthy as a number.
	unhealthy map[types.UID]bool
	limit     int
	// blocker is the first reason for which a due remediation does not start.
	blocker *framework.Blocker
}

type decider struct {
	snapshot
	plan   plan
	states []*checkState
	byUID  map[types.UID]*target
	// remediatedBy contains the check that is remediating a Machine.
	remediatedBy map[types.UID]*checkState
	// due are the remediations to ask the gate for.
	due []remediation
}

// assess finds the remediations that are due in a namespace.
func assess(s snapshot) *decider {
	d := &decider{snapshot: s, byUID: map[types.UID]*target{}, remediatedBy: map[types.UID]*checkState{}}
	for _, p := range s.targets {
		d.byUID[p.UID] = p
	}
	for _, check := range s.checks {
		d.states = append(d.states, d.evaluate(check))
	}
	for _, w := range d.states {
		w.Status.Remediations = slices.DeleteFunc(w.Status.Remediations, func(record v1beta1.Remediation) bool { return d.over(w, record) })
		for _, record := range w.Status.Remediations {
			d.charge(w, record)
		}
	}
	for _, w := range d.states {
		for _, p := range s.targets {
			d.remediate(w, p)
		}
	}
	return d
}

func (d *decider) wakeAt(moment time.Time) {
	d.plan.requeueAfter = framework.MinRequeue(d.plan.requeueAfter, moment.Sub(d.now))
}

func (d *decider) evaluate(check *v1beta1.MachineHealthCheck) *checkState {
	w := &checkState{MachineHealthCheck: check.DeepCopy(), selector: labels.Nothing(), diagnoses: map[types.UID]diagnosis{}, unhealthy: map[types.UID]bool{}}
	if selector, err := metav1.LabelSelectorAsSelector(check.Spec.Selector); err == nil {
		w.selector = selector
	}
	for _, p := range d.targets {
		if !w.selector.Matches(labels.Set(p.Labels)) {
			continue
		}
		found := diagnosis{health: unhealthy}
		if p.DeletionTimestamp == nil {
			found = diagnose(check, p, d.now)
		}
		w.diagnoses[p.UID] = found
		d.wakeAt(found.dueAt)
		if found.health >= unhealthy {
			w.unhealthy[p.UID] = true
		}
	}
	w.limit = rollout.Scaled(check.Spec.MaxUnhealthy, len(w.diagnoses), false, max(1, len(w.diagnoses)*40/100))
	return w
}

// over reports whether a remediation has ended.
func (d *decider) over(w *checkState, record v1beta1.Remediation) bool {
	p := d.byUID[record.UID]
	if p == nil {
		return !d.awaitsReplacement(w, record)
	}
	found, selected := w.diagnoses[p.UID]
	if p.DeletionTimestamp != nil || (selected && found.health != healthy) {
		return false
	}
	// A Node can look well for a moment in the middle of a reboot.
	if record.Action == v1beta1.RemediationReboot && d.rebooting(w, p, record) {
		return false
	}
	if record.Action == v1beta1.RemediationExternal {
		d.plan.recovered = append(d.plan.recovered, record)
	}
	return true
}

// awaitsReplacement reports whether the Machine that takes a deleted one's place is still to come up.
// One that is unhealthy counts by itself: counting it twice could keep it from ever being remediated.
func (d *decider) awaitsReplacement(w *checkState, record v1beta1.Remediation) bool {
	if record.Pool == "" {
		return false
	}
	return d.short[record.Pool] || slices.ContainsFunc(d.targets, func(p *target) bool {
		// In the control plane, a rollout may have created the successor before the remediation began.
		succeeds := record.Pool == controlPlanePool || !p.CreationTimestamp.Add(clockSkew).Before(record.StartedAt.Time)
		return p.pool == record.Pool && p.DeletionTimestamp == nil && succeeds && diagnose(w.MachineHealthCheck, p, d.now).health == starting
	})
}

// rebooting reports whether a Machine still has time to recover from a reboot. That time runs from when
// the cloud is asked, which may have to wait for the account.
func (d *decider) rebooting(w *checkState, p *target, record v1beta1.Remediation) bool {
	if w.Spec.Reboot == nil {
		return false
	}
	start, timeout := record.StartedAt, v1beta1.WithDefaults(w.Spec.Reboot).Timeout.Duration
	if rebootAsked(p.Machine, record) {
		switch reboot := p.Status.Reboot; {
		case reboot.HandledAt == nil && reboot.Error != "":
			return p.Status.FailureReason == "" // it says that it waits for the account
		case reboot.HandledAt == nil:
			timeout = max(timeout, time.Minute) // the machine controller has yet to see it
		case reboot.Error != "":
			return false
		case start.Before(reboot.HandledAt):
			start = *reboot.HandledAt
		}
	}
	end := start.Add(timeout)
	d.wakeAt(end)
	return d.now.Before(end)
}

// clockSkew is how far the API server's clock, which timestamps Machines, may be behind ours.
const clockSkew = 30 * time.Second

func rebootAsked(m *v1beta1.Machine, record v1beta1.Remediation) bool {
	return m.Status.Reboot != nil && m.Status.Reboot.RequestedAt.Add(clockSkew).After(record.StartedAt.Time)
}

// charge counts a remediation against every check that selects its Machine.
func (d *decider) charge(check *checkState, record v1beta1.Remediation) {
	d.remediatedBy[record.UID] = check
	for _, w := range d.states {
		if w == check || w.selector.Matches(labels.Set(record.MachineLabels)) {
			w.unhealthy[record.UID] = true
		}
	}
}

// remediate asks to start, repeat or escalate the remediation of a Machine that is due.
func (d *decider) remediate(w *checkState, p *target) {
	found := w.diagnoses[p.UID]
	if found.health != due || w.Spec.Paused || cmp.Or(d.remediatedBy[p.UID], w) != w {
		return
	}
	// A pool replaces its own failed Machines, and keeps the last one to be looked at.
	if _, skip := p.Annotations[v1beta1.SkipRemediationAnnotation]; skip || (p.Status.FailureReason != "" && p.pool != "" && !p.controlPlane()) {
		return
	}

	record := v1beta1.Remediation{
		Machine: p.Name, UID: p.UID, Cause: found.cause, StartedAt: metav1.NewTime(d.now).Rfc3339Copy(), MachineLabels: p.Labels, Pool: p.pool,
		Action: v1beta1.RemediationReplace,
	}
	if w.Spec.RemediationTemplate != nil && p.Status.FailureReason == "" {
		record.Action, record.Template = v1beta1.RemediationExternal, w.Spec.RemediationTemplate
	}
	// Names are the list's key, and a Machine of the same name takes over from one that is gone.
	i := slices.IndexFunc(w.Status.Remediations, func(other v1beta1.Remediation) bool { return other.Machine == p.Name })
	switch {
	case i < 0 || w.Status.Remediations[i].UID != p.UID:
		if w.Spec.Reboot != nil && p.node != nil && p.Status.FailureReason == "" {
			record.Action, record.Template = v1beta1.RemediationReboot, nil
		}
	case w.Status.Remediations[i].Action == v1beta1.RemediationReboot && d.rebooting(w, p, w.Status.Remediations[i]):
		if record = w.Status.Remediations[i]; rebootAsked(p.Machine, record) {
			return
		}
	case w.Status.Remediations[i].Action == record.Action:
		record = w.Status.Remediations[i]
	}

	if record.Action != v1beta1.RemediationExternal || !p.handedOver {
		d.due, d.remediatedBy[p.UID] = append(d.due, remediation{w, p, record}), w
	}
}

func (d *decider) report(w *checkState) {
	status := &w.Status
	status.ObservedGeneration, status.ExpectedMachines, status.CurrentHealthy = w.Generation, int32(len(w.diagnoses)), 0
	for uid, found := range w.diagnoses {
		if found.health == healthy && !w.unhealthy[uid] {
			status.CurrentHealthy++
		}
	}

	blocker := d.stopped
	if w.Spec.Paused {
		blocker = &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: "The check is paused; unset spec.paused to continue"}
	}
	if blocker == nil && len(w.unhealthy) > w.limit {
		blocker = &framework.Blocker{Reason: v1beta1.ReasonTooManyUnhealthy, Message: fmt.Sprintf(
			"%d of %d Machines are unhealthy, being remediated or being deleted, and maxUnhealthy allows %d; look for a common cause, or raise it",
			len(w.unhealthy), len(w.diagnoses), w.limit)}
	}
	status.RemediationsAllowed = 0
	if blocker == nil {
		status.RemediationsAllowed = int32(w.limit - len(w.unhealthy))
	}
	setAllowed(w.MachineHealthCheck, cmp.Or(blocker, w.blocker))
}

func setAllowed(check *v1beta1.MachineHealthCheck, blocker *framework.Blocker) {
	condition := metav1.Condition{Type: v1beta1.ConditionRemediationAllowed, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonWithinBudget, ObservedGeneration: check.Generation}
	if blocker != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, blocker.Reason, blocker.Message
	}
	meta.SetStatusCondition(&check.Status.Conditions, condition)
}
