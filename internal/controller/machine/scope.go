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
	// requeueAfter is when to make the next pass, if no event comes first.
	requeueAfter time.Duration
}

func (c *Controller) newPass(cached *v1beta1.Machine) *scope {
	state := c.states.of(cached.UID)
	stored := state.newest(cached)
	p := &scope{Controller: c, state: state, stored: stored, machine: stored.DeepCopy(), now: c.env.Clock.Now()}
	if connection := c.pool.Connection(stored.Spec.Account); connection != nil && connection.Provider() == stored.Spec.Provider.Name() {
		p.connection = connection
	}
	return p
}

func (p *scope) requeueIn(delay time.Duration) {
	p.requeueAfter = framework.MinRequeue(p.requeueAfter, delay)
}

// withinGracePeriod reports whether the named wait has lasted less than limit, and if so comes back when it has.
func (p *scope) withinGracePeriod(wait string, limit time.Duration) bool {
	since, begun := p.state.since[wait]
	if !begun {
		if p.state.since == nil {
			p.state.since = map[string]time.Time{}
		}
		since, p.state.since[wait] = p.now, p.now
	}
	left := limit - p.now.Sub(since)
	p.requeueIn(left)
	return left > 0
}

func (p *scope) timestamp() *metav1.Time { return new(metav1.NewTime(p.now).Rfc3339Copy()) }

func (p *scope) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.machine.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: p.machine.Generation, LastTransitionTime: *p.timestamp(),
	})
}

func (p *scope) clear(conditionType string) {
	meta.RemoveStatusCondition(&p.machine.Status.Conditions, conditionType)
}

func (p *scope) has(conditionType string) bool {
	return meta.IsStatusConditionTrue(p.machine.Status.Conditions, conditionType)
}

func (p *scope) reasonOf(conditionType string) string {
	if condition := meta.FindStatusCondition(p.machine.Status.Conditions, conditionType); condition != nil {
		return condition.Reason
	}
	return ""
}

// fail marks the Machine Failed, which is final.
func (p *scope) fail(reason, message string) {
	p.machine.Status.FailureReason, p.machine.Status.FailureMessage = reason, message
	p.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, reason, message)
	p.set(v1beta1.ConditionReady, metav1.ConditionFalse, reason, message)
	p.state.boot = nil
}

// save writes the status if it has changed. The write fails if the Machine has changed meanwhile.
func (p *scope) save(ctx context.Context) error {
	if p.state.finished || equality.Semantic.DeepEqual(p.stored.Status, p.machine.Status) {
		return nil
	}
	p.machine.Status.ObservedGeneration = p.machine.Generation
	written, err := patch.Status(ctx, p.env.Remuda.MachineV1beta1().Machines(p.machine.Namespace), p.stored, p.machine)
	if err != nil {
		p.stored.Status.DeepCopyInto(&p.machine.Status)
		return fmt.Errorf("writing the status: %w", err)
	}
	written.ManagedFields = nil
	p.recordEvents(p.stored, written)
	p.stored, p.state.written = written, written
	written.DeepCopyInto(p.machine)
	return nil
}

// recordEvents records the few changes that deserve an event or a metric.
func (p *scope) recordEvents(before, after *v1beta1.Machine) {
	switch {
	case before.Status.FailureReason == "" && after.Status.FailureReason != "":
		p.env.Recorder.Event(after, corev1.EventTypeWarning, after.Status.FailureReason, after.Status.FailureMessage)
	case before.Status.NodeRef == nil && after.Status.NodeRef != nil:
		p.env.Recorder.Eventf(after, corev1.EventTypeNormal, v1beta1.ReasonNodeJoined, "Node %s has joined", after.Status.NodeRef.Name)
		if after.Status.CreateRequestedAt != nil {
			joinSeconds.WithLabelValues(after.Spec.Account).Observe(p.now.Sub(after.CreationTimestamp.Time).Seconds())
		}
	}
}

func (p *scope) ref() cloud.Ref {
	m := p.machine
	ref := cloud.Ref{
		Identity: cloud.Identity{Installation: p.env.Installation().ID, Key: m.Spec.Key, Namespace: m.Namespace, Machine: m.Name},
		Name:     m.Spec.InstanceName, ProviderID: p.providerID(), Config: v1beta1.WithDefaults(&m.Spec.Provider),
	}
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		ref.Owner = owner.Name
	}
	return ref
}

// providerID is in the status alone until that has been saved.
func (p *scope) providerID() string {
	if p.machine.Spec.ProviderID != "" {
		return p.machine.Spec.ProviderID
	}
	return p.machine.Status.ProviderID
}

// connecting is an obstacle that is not worth a write: it passes within moments of a start.
var connecting = &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: "the account is connecting"}

// unreachable returns why the cloud cannot be asked, or nil.
func (p *scope) unreachable() *framework.Blocker {
	name := p.machine.Spec.Account
	cloudAccount, err := p.accounts.Get(name)
	switch {
	case err != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q does not exist; create it", name)}
	case cloudAccount.Spec.Provider != p.machine.Spec.Provider.Name():
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q is for %s, not %s", name, cloudAccount.Spec.Provider, p.machine.Spec.Provider.Name())}
	case p.connection == nil:
		return connecting
	}
	switch problem := p.connection.Problem(); {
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
func (p *scope) forbidden() *framework.Blocker {
	cloudAccount, _ := p.accounts.Get(p.machine.Spec.Account) // "not found" is nil
	if o := halted(p.env.Installation(), cloudAccount); o != nil {
		return o
	}
	return p.unreachable()
}

// halted returns the hold, or else the pause of an account, which may be nil.
func halted(state installation.State, cloudAccount *v1beta1.CloudAccount) *framework.Blocker {
	if hold := state.Hold; hold != "" {
		return &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold (" + hold + "); see kubectl remuda hold"}
	}
	if cloudAccount != nil && cloudAccount.Spec.Paused {
		return &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: fmt.Sprintf("CloudAccount %q is paused; unset its spec.paused to go on", cloudAccount.Name)}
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

// report shows an obstacle in a condition.
func (p *scope) report(conditionType string, status metav1.ConditionStatus, o *framework.Blocker) {
	if o != connecting || !p.withinGracePeriod("connecting", 30*time.Second) {
		p.set(conditionType, status, o.Reason, o.Message)
	}
}

func cloudBlocker(err error) *framework.Blocker {
	return &framework.Blocker{Reason: string(cloud.KindOf(err)), Message: err.Error()}
}
