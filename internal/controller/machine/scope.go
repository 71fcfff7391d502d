package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// scope is one reconciliation of one Machine.
type scope struct {
	*Controller
	state *machineState
	// stored is the Machine as the server has it, and machine the copy that the steps change.
	stored, machine *v1beta1.Machine
	// connection is nil if the account is missing or not set up yet.
	connection *account.Connection
	now        time.Time
	// requeueAfter is when to reconcile again, if no event comes first.
	requeueAfter time.Duration
}

func (c *Controller) newScope(cached *v1beta1.Machine) *scope {
	state := c.states.of(cached.UID)
	stored := state.newest(cached)
	p := &scope{Controller: c, state: state, stored: stored, machine: stored.DeepCopy(), now: c.env.Clock.Now()}
	if connection := c.connections.Connection(stored.Spec.Account); connection != nil && connection.Provider() == stored.Spec.Provider.Name() {
		p.connection = connection
	}
	return p
}

func (sc *scope) requeueIn(delay time.Duration) {
	sc.requeueAfter = framework.MinRequeue(sc.requeueAfter, delay)
}

// withinGracePeriod reports whether the named wait has lasted less than limit, and if so comes back when it has.
func (sc *scope) withinGracePeriod(wait string, limit time.Duration) bool {
	since, begun := sc.state.since[wait]
	if !begun {
		if sc.state.since == nil {
			sc.state.since = map[string]time.Time{}
		}
		since, sc.state.since[wait] = sc.now, sc.now
	}
	left := limit - sc.now.Sub(since)
	sc.requeueIn(left)
	return left > 0
}

func (sc *scope) timestamp() *metav1.Time { return new(metav1.NewTime(sc.now).Rfc3339Copy()) }

func (sc *scope) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&sc.machine.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: sc.machine.Generation, LastTransitionTime: *sc.timestamp(),
	})
}

func (sc *scope) clear(conditionType string) {
	meta.RemoveStatusCondition(&sc.machine.Status.Conditions, conditionType)
}

func (sc *scope) has(conditionType string) bool {
	return meta.IsStatusConditionTrue(sc.machine.Status.Conditions, conditionType)
}

func (sc *scope) reasonOf(conditionType string) string {
	if condition := meta.FindStatusCondition(sc.machine.Status.Conditions, conditionType); condition != nil {
		return condition.Reason
	}
	return ""
}

// fail marks the Machine Failed, which is final.
func (sc *scope) fail(reason, message string) {
	sc.machine.Status.FailureReason, sc.machine.Status.FailureMessage = reason, message
	sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, reason, message)
	sc.set(v1beta1.ConditionReady, metav1.ConditionFalse, reason, message)
	sc.state.boot = nil
}

// save writes the status if it has changed. The write fails if the Machine has changed meanwhile.
func (sc *scope) save(ctx context.Context) error {
	if sc.state.finished || equality.Semantic.DeepEqual(sc.stored.Status, sc.machine.Status) {
		return nil
	}
	sc.machine.Status.ObservedGeneration = sc.machine.Generation
	written, err := patch.Status(ctx, sc.env.Remuda.MachineV1beta1().Machines(sc.machine.Namespace), sc.stored, sc.machine)
	if err != nil {
		sc.stored.Status.DeepCopyInto(&sc.machine.Status)
		return fmt.Errorf("writing the status: %w", err)
	}
	written.ManagedFields = nil
	sc.recordEvents(sc.stored, written)
	sc.announce(ctx, sc.stored, written)
	sc.stored, sc.state.written = written, written
	written.DeepCopyInto(sc.machine)
	return nil
}

// recordEvents records the few changes that deserve an event or a metric.
func (sc *scope) recordEvents(before, after *v1beta1.Machine) {
	switch {
	case before.Status.FailureReason == "" && after.Status.FailureReason != "":
		sc.env.Recorder.Event(after, corev1.EventTypeWarning, after.Status.FailureReason, after.Status.FailureMessage)
	case before.Status.NodeRef == nil && after.Status.NodeRef != nil:
		sc.env.Recorder.Eventf(after, corev1.EventTypeNormal, v1beta1.ReasonNodeJoined, "Node %s has joined", after.Status.NodeRef.Name)
		if after.Status.CreateRequestedAt != nil {
			joinSeconds.WithLabelValues(after.Spec.Account).Observe(sc.now.Sub(after.CreationTimestamp.Time).Seconds())
		}
	}
}

func (sc *scope) ref() cloud.Ref { return account.RefTo(sc.machine, sc.env.Installation().ID) }

// providerID is in the status alone until that has been saved.
func (sc *scope) providerID() string {
	if sc.machine.Spec.ProviderID != "" {
		return sc.machine.Spec.ProviderID
	}
	return sc.machine.Status.ProviderID
}

// connecting is a blocker that is not worth a write: it passes within moments of a start.
var connecting = &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: "the account is connecting"}

// unreachable returns why the cloud cannot be asked, or nil.
func (sc *scope) unreachable() *framework.Blocker {
	name := sc.machine.Spec.Account
	cloudAccount, err := sc.accounts.Get(name)
	switch {
	case err != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q does not exist; create it", name)}
	case cloudAccount.Spec.Provider != sc.machine.Spec.Provider.Name():
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q is for %s, not %s", name, cloudAccount.Spec.Provider, sc.machine.Spec.Provider.Name())}
	case sc.connection == nil:
		return connecting
	}
	switch problem := sc.connection.Problem(); {
	case problem == nil:
		return nil
	case errors.Is(problem, account.ErrConnecting):
		return connecting
	case cloud.KindOf(problem) == cloud.Unauthorized:
		return &framework.Blocker{Reason: v1beta1.ReasonUnauthorized, Message: fmt.Sprintf("CloudAccount %q cannot log in: %v", name, problem)}
	default:
		// The cause stays on the account: it changes often, and would be written to every Machine.
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q is not ready; its Ready condition says why", name)}
	}
}

// forbidden returns why nothing may be changed in the cloud now, or nil.
func (sc *scope) forbidden() *framework.Blocker {
	cloudAccount, _ := sc.accounts.Get(sc.machine.Spec.Account) // "not found" is nil
	if o := halted(sc.env.Installation(), cloudAccount); o != nil {
		return o
	}
	return sc.unreachable()
}

// halted returns the hold, or else the pause of an account, which may be nil.
func halted(state installation.State, cloudAccount *v1beta1.CloudAccount) *framework.Blocker {
	if hold := state.Hold; hold != "" {
		return &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold (" + hold + "); see kubectl remuda hold"}
	}
	if cloudAccount != nil && cloudAccount.Spec.Paused {
		return &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: fmt.Sprintf("CloudAccount %q is paused; unset its spec.paused to continue", cloudAccount.Name)}
	}
	return nil
}

// steady returns the error to show in a condition, which changes at most once a minute. A webhook's words may
// differ each time, and each write would cause the next attempt at once.
func (p *scope) steady(err error) error {
	if p.now.Sub(p.state.shownErrorAt) >= time.Minute {
		p.state.shownError, p.state.shownErrorAt = err, p.now
	}
	return p.state.shownError
}

// report shows a blocker in a condition.
func (sc *scope) report(conditionType string, status metav1.ConditionStatus, o *framework.Blocker) {
	if o != connecting || !sc.withinGracePeriod("connecting", 30*time.Second) {
		sc.set(conditionType, status, o.Reason, o.Message)
	}
}

func cloudBlocker(err error) *framework.Blocker {
	return &framework.Blocker{Reason: string(cloud.KindOf(err)), Message: err.Error()}
}
