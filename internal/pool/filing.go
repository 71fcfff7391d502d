package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// podPoll is how often a pool looks whether a pod still objects. Nothing watches pods.
const podPoll = 10 * time.Second

// file puts the planner's choice in the gate's terms. Of what leaves without a budget it files one reconcile's worth.
func (p *planner) file(key disruption.Key, creation disruption.Creation) *disruption.Filing {
	budgets := p.budgets()
	pool := &disruption.Pool{
		Replicas: p.replicas, Budgeted: p.rollout != nil, MaxSurge: budgets.MaxSurge, MaxUnavailable: budgets.MaxUnavailable, Room: p.room(),
		Creation: creation, Closed: (*disruption.Wait)(budgets.Closed), Replacing: budgets.Replacing && budgets.Rolling, Stalled: budgets.Stalled,
		Members: make([]disruption.Member, 0, len(p.members)),
	}
	var filed, later []departure
	useless, unbudgeted := map[*member]bool{p.failed: true}, 0
	for _, d := range p.leaving {
		if d.useless {
			useless[d.member] = true
		}
		if d.useless || d.cause == v1beta1.DisruptionResize {
			if unbudgeted++; unbudgeted > writesPerReconcile {
				later = append(later, d)
				continue
			}
		}
		filed = append(filed, d)
	}
	p.leaving = append(filed, later...)

	filing, by := &disruption.Filing{Key: key, Pool: pool}, key.Kind+"/"+key.Name
	var firstAsked time.Time
	for _, d := range filed {
		filing.Requests = append(filing.Requests, &disruption.Request{
			Machine: d.machine, Cause: d.cause, Action: v1beta1.ActionDelete, By: by, Message: d.message, Covered: d.covered, Keep: d.keep,
		})
		if d.cause == v1beta1.DisruptionReplace && (firstAsked.IsZero() || d.replaceAt.Before(firstAsked)) {
			firstAsked = d.replaceAt
		}
	}
	pool.Unproven = count(p.staying, func(m *member) bool { return !m.available && !m.created.Before(firstAsked) })
	for _, m := range p.members {
		pool.Members = append(pool.Members, disruption.Member{
			Machine: m.machine, Lost: useless[m], Deleting: m.deleting, Available: m.available, Outdated: p.due(m), Starting: m.starting, Stuck: m.stuck,
		})
	}

	living := p.living()
	missing := max(0, p.replicas-len(living))
	if holdback := budgets.Holdback; holdback != nil {
		pool.Holdback, pool.Starts = (*disruption.Wait)(&holdback.Blocker), holdback.Beyond-missing-count(living, func(m *member) bool { return !m.outdated })
	}
	if starts := p.allowed(1) - missing; p.backoff != nil && (pool.Holdback == nil || starts < pool.Starts) {
		pool.Starts, pool.Holdback = starts, &disruption.Wait{
			Reason: v1beta1.ReasonWaitingForReplacement, Message: "its pool's new Machines keep failing; the pool's status.backoff says why",
		}
	}
	return filing
}

// mayAct reports whether the gate could grant any of the planner's requests, or the pool lacks Machines.
func (p *planner) mayAct() bool {
	return len(p.living()) < p.replicas || slices.ContainsFunc(p.leaving, func(d departure) bool {
		return d.cause != v1beta1.DisruptionRollout || d.covered || p.mayStart()
	})
}

// replaces reports whether any request depends on a new Machine.
func (p *planner) replaces() bool {
	return p.waitingToStart() > 0 || slices.ContainsFunc(p.leaving, func(d departure) bool { return d.covered })
}

// Key returns the name under which a pool files with the gate.
func (p *Pool) Key() disruption.Key {
	key := disruption.Key{Kind: "MachineDeployment", Namespace: p.Object.GetNamespace(), Name: p.Object.GetName()}
	if p.Rollout == nil {
		key.Kind = setKind.Kind
	}
	return key
}

// Withdraw takes back the requests of a pool that has gone, or is no longer its own master.
func (s *Syncer) Withdraw(key disruption.Key) { s.gate.Withdraw(key) }

// ask files the pool's requests, and returns the gate's outcome. An error without one means that nothing may follow.
func (sc *scope) ask(ctx context.Context, confirm func(context.Context, []*disruption.Request) error) (*disruption.Outcome, error) {
	if len(sc.planner.leaving) == 0 && !sc.planner.budgets().Replacing && !slices.ContainsFunc(sc.members, sc.planner.due) {
		sc.gate.Withdraw(sc.Key())
		return &disruption.Outcome{}, nil
	}
	var creation disruption.Creation
	var probeErr error
	if sc.planner.replaces() && !sc.options.frozen {
		creation, probeErr = sc.creation(ctx, sc.Current, sc.options, sc.members)
	} else {
		creation.Refused = (*disruption.Wait)(sc.options.blocker)
	}
	filing := sc.planner.file(sc.Key(), creation)
	sc.attribute(filing.Requests)
	for _, r := range filing.Requests {
		r.Blocker = (*disruption.Wait)(sc.forbids(r))
	}
	outcome, err := sc.gate.Ask(ctx, filing, disruption.Asker{
		Wake: sc.Wake, Confirm: confirm,
		Prepare: func(ctx context.Context, r *disruption.Request) (*v1beta1.Machine, error) {
			return sc.copyDeletionSettings(ctx, sc.setOf(r.Machine), r.Machine)
		},
	})
	if outcome == nil {
		return nil, err
	}
	sc.note(filing, outcome)
	if probeErr != nil && !IsRejection(probeErr) {
		return outcome, errors.Join(err, probeErr)
	}
	if sc.wait != nil && sc.wait.Reason == v1beta1.ReasonCannotCreate {
		sc.rejection = probeErr
	}
	return outcome, err
}

// forbids returns why a request's Machine may not be deleted, whatever the budgets, or nil.
func (sc *scope) forbids(r *disruption.Request) *framework.Blocker {
	switch blocker, outage := sc.options.blocker, sc.options.outages[r.Machine.Spec.Account]; {
	case sc.options.frozen && blocker.Reason == v1beta1.ReasonPaused && r.Replaces():
		// On a deployment's Progressing, Paused would mean the deployment itself.
		return &framework.Blocker{Reason: v1beta1.ReasonCannotCreate, Message: blocker.Message}
	case sc.options.frozen:
		return blocker
	case outage != nil && (outage.Reason == v1beta1.ReasonPaused || (blocker == nil && !r.Covered && r.Replaces() && r.Cause != v1beta1.DisruptionReplace)):
		// The pool's other accounts work. A deletion in this one would wait, and use up the surge meanwhile.
		return &framework.Blocker{Reason: v1beta1.ReasonCannotCreate, Message: outage.Message}
	case sc.awaitsDeletionSettings(r.Machine):
		return framework.Blockerf(v1beta1.ReasonCreateRefused, "its MachineSet lacks the deployment's deletion settings; the deployment's Blocked condition says why")
	}
	return nil
}

// note enters the gate's deletions in the expectations, and finds the wait that says most.
func (sc *scope) note(filing *disruption.Filing, outcome *disruption.Outcome) {
	var objection *framework.Blocker
	moving := false
	for i, answer := range outcome.Answers {
		m, wait := filing.Requests[i].Machine, (*framework.Blocker)(answer.Wait)
		switch {
		case answer.Verdict == disruption.Granted:
			sc.expectationsOf(sc.setOf(m)).didDelete(m.UID)
			moving = true
		case answer.Err != nil && !turnedDown(answer.Err):
			sc.expectationsOf(sc.setOf(m)).invalidate()
		case answer.Verdict == disruption.Moot:
			// A grant to another may lapse, with no event that this pool would see.
			sc.recheck = framework.MinRequeue(sc.recheck, podPoll)
		case wait.Reason == v1beta1.ReasonWaitingForReplacement:
			moving = moving || answer.Verdict == disruption.SurgeFirst || filing.Requests[i].Covered
		case wait.Reason == v1beta1.ReasonDoNotDisrupt || wait.Reason == v1beta1.ReasonPodsUnreadable:
			sc.recheck = framework.MinRequeue(sc.recheck, podPoll)
			if objection == nil {
				objection = framework.Blockerf(wait.Reason, "Machine %s waits, because %s", m.Name, wait.Message)
			}
		case sc.wait == nil:
			sc.wait = wait
		}
	}
	if sc.wait == nil && !moving {
		sc.wait = objection
	}
}

// showWaits has the pool show what its Machines do, whoever asked about them. A wait for a replacement is the
// ordinary course of things.
func (sc *scope) showWaits() {
	var first *member
	var why framework.Blocker
	for _, m := range sc.members {
		blocked := meta.FindStatusCondition(m.machine.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
		if blocked != nil && !m.deleting && blocked.Reason != v1beta1.ReasonWaitingForReplacement && (first == nil || byAge(m, first) < 0) {
			first, why = m, framework.Blocker{Reason: blocked.Reason, Message: "Machine " + m.name + ": " + blocked.Message}
		}
	}
	if first == nil {
		meta.RemoveStatusCondition(&sc.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
	} else {
		sc.SetCondition(v1beta1.ConditionDisruptionBlocked, true, why)
	}
}
