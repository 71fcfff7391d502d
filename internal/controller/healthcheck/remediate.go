package healthcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// errUnconfirmed means that a live read has found something against a remediation, so the gate is asked again.
var errUnconfirmed = errors.New("a live read contradicts the caches")

// scope is one reconcile of a namespace.
type scope struct {
	*reconciler
	namespace string
	// stored are the checks as the server has them.
	stored    []*v1beta1.MachineHealthCheck
	confirmed map[types.UID]bool
	// creations are by set.
	creations map[types.UID]*disruption.Creation
	// preserved has the Machines that are kept for inspection, of those that the gate has granted.
	preserved map[types.UID]*v1beta1.Preservation
}

// run asks the gate for the remediations that are due, and writes the checks' statuses.
func (sc *scope) run(ctx context.Context, s snapshot) (plan, error) {
	d := assess(s)
	for _, record := range d.plan.recovered {
		if err := sc.external.end(ctx, sc.namespace, record); err != nil {
			return plan{}, err
		}
	}
	if len(d.due) == 0 {
		sc.gate.Withdraw(keyOf(sc.namespace))
		v := d.conclude(nil)
		return v, sc.record(ctx, v.checks)
	}
	outcome, err := sc.ask(ctx, d)
	for errors.Is(err, errUnconfirmed) {
		d = assess(s)
		outcome, err = sc.ask(ctx, d)
	}
	if outcome == nil || (err != nil && len(d.plan.remediations) == 0) {
		return plan{}, err
	}
	v := d.conclude(outcome.Answers)
	return v, errors.Join(err, sc.record(ctx, v.checks))
}

func (sc *scope) ask(ctx context.Context, d *decider) (*disruption.Outcome, error) {
	filing, due := d.file(sc.namespace), map[*disruption.Request]remediation{}
	for i, request := range filing.Requests {
		due[request] = d.due[i]
		if set := d.due[i].target.set; set != nil && request.Action == v1beta1.ActionDelete && request.Blocker == nil {
			if sc.creations[set.UID] == nil {
				sc.creations[set.UID] = new(sc.syncer.Creation(ctx, set))
			}
			request.Creation = sc.creations[set.UID]
		}
	}
	outcome, err := sc.gate.Ask(ctx, filing, disruption.Asker{
		Wake: func() { sc.namespaces.Add(cache.ObjectName{Namespace: sc.namespace}) },
		Confirm: func(ctx context.Context, granted []*disruption.Request) error {
			var remediations []remediation
			for _, request := range granted {
				remediations = append(remediations, due[request])
			}
			if err := sc.confirmAll(ctx, remediations); err != nil {
				return err
			}
			if err := sc.choosePreserved(ctx, remediations); err != nil {
				return err
			}
			// A remediation is recorded before it is applied, so that it counts against maxUnhealthy even after a crash.
			for _, o := range remediations {
				d.begin(o)
			}
			var checks []*v1beta1.MachineHealthCheck
			for i, check := range d.conclude(nil).checks {
				checks = append(checks, check.DeepCopy())
				checks[i].Status.Conditions = sc.stored[i].Status.Conditions
			}
			return sc.record(ctx, checks)
		},
		Prepare: func(ctx context.Context, request *disruption.Request) (*v1beta1.Machine, error) {
			return sc.mark(ctx, due[request])
		},
		Commit: func(ctx context.Context, request *disruption.Request, _ []corev1.Pod) error {
			return sc.apply(ctx, due[request])
		},
	})
	for i, o := range d.due {
		if outcome != nil && outcome.Answers[i].Verdict == disruption.Granted {
			sc.env.Recorder.Eventf(o.check.MachineHealthCheck, corev1.EventTypeWarning, v1beta1.ReasonRemediation, "%s for Machine %s: %s", o.record.Action, o.target.Name, o.record.Cause)
		}
	}
	return outcome, err
}

func (sc *scope) record(ctx context.Context, checks []*v1beta1.MachineHealthCheck) error {
	for i, check := range checks {
		if equality.Semantic.DeepEqual(sc.stored[i].Status, check.Status) {
			continue
		}
		written, err := patch.Status(ctx, sc.env.Remuda.MachineV1beta1().MachineHealthChecks(check.Namespace), sc.stored[i], check)
		if err != nil {
			return err
		}
		sc.stored[i] = written
	}
	return nil
}

// confirmAll has the server confirm the caches: the short-circuit, the remediations that the checks have recorded,
// and each Machine and its Node.
func (sc *scope) confirmAll(ctx context.Context, remediations []remediation) error {
	shortCircuit := sc.shortCircuit.test(ctx, true)
	live, err := sc.env.Remuda.MachineV1beta1().MachineHealthChecks(sc.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	// Both are sorted by name.
	if shortCircuit.stopped(sc.namespace) != nil || !slices.EqualFunc(live.Items, sc.stored, func(a v1beta1.MachineHealthCheck, b *v1beta1.MachineHealthCheck) bool {
		return a.ResourceVersion == b.ResourceVersion
	}) {
		return pool.ErrStale
	}
	var unconfirmed error
	for _, o := range remediations {
		if sc.confirmed[o.record.UID] {
			continue
		}
		where := place{zoneOf(o.target.node), sc.namespace}
		o.target.clockStart = shortCircuit.clockStart(where)
		blocker, err := sc.confirm(ctx, o)
		if err != nil {
			return err
		}
		o.target.zoneBlocker, sc.confirmed[o.record.UID] = cmp.Or(shortCircuit.outages.at(where), blocker), true
		if o.target.zoneBlocker != nil {
			unconfirmed = errUnconfirmed
		}
	}
	return unconfirmed
}

// confirm returns why a remediation must not be applied after all, or nil.
func (r *reconciler) confirm(ctx context.Context, o remediation) (*framework.Blocker, error) {
	m, err := r.env.Remuda.MachineV1beta1().Machines(o.target.Namespace).Get(ctx, o.target.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if m.ResourceVersion != o.target.ResourceVersion {
		return nil, pool.ErrStale
	}

	name := framework.NodeName(m)
	node, err := r.env.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		node = nil
	case err != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonNodesUnreadable, Message: fmt.Sprintf("its Node cannot be read: %v", err)}, nil
	case m.Status.FailureReason == "" && (m.Status.NodeRef == nil || m.Status.NodeRef.UID != node.UID):
		return &framework.Blocker{Reason: v1beta1.ReasonNodeNotLinked, Message: fmt.Sprintf("a Node named %s exists and is not linked to it; see its Joined condition", name)}, nil
	}
	live := *o.target
	live.node = node
	if diagnose(o.check.MachineHealthCheck, &live, r.env.Clock.Now()).health != due {
		return &framework.Blocker{Reason: v1beta1.ReasonCacheBehind, Message: "a live read of its Node does not bear that out"}, nil
	}
	if o.record.Action == v1beta1.RemediationExternal {
		if err := r.external.begin(ctx, m, o.record, true); err != nil {
			return &framework.Blocker{Reason: v1beta1.ReasonTemplateUnusable, Message: err.Error()}, nil
		}
	}
	return nil, nil
}

// choosePreserved counts live, since the cache may lack those of the last reconcile.
func (sc *scope) choosePreserved(ctx context.Context, granted []remediation) error {
	if !slices.ContainsFunc(granted, func(o remediation) bool { return o.check.Spec.Preserve != nil }) {
		return nil
	}
	machines, err := sc.env.Remuda.MachineV1beta1().Machines(sc.namespace).List(ctx, metav1.ListOptions{})
	if err == nil {
		sc.preserved = preservations(granted, machines.Items, sc.creations, sc.env.Clock.Now())
	}
	return err
}

// mark tells a Machine's pool that its deletion follows a failure, and its controller whether to keep the machine.
func (sc *scope) mark(ctx context.Context, o remediation) (*v1beta1.Machine, error) {
	m := o.target.Machine
	if o.record.Action != v1beta1.RemediationReplace {
		return m, nil
	}
	marked := m.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1beta1.RemediatedAnnotation, o.record.Cause)
	client := sc.env.Remuda.MachineV1beta1().Machines(m.Namespace)
	m, err := patch.Object(ctx, client, m, marked)
	if err != nil || sc.preserved[m.UID] == nil {
		return m, err
	}
	kept := m.DeepCopy()
	kept.Status.Preservation = sc.preserved[m.UID]
	return patch.Status(ctx, client, m, kept)
}

// apply carries out a remediation that is no deletion.
func (r *reconciler) apply(ctx context.Context, o remediation) (err error) {
	m := o.target.Machine
	switch o.record.Action {
	case v1beta1.RemediationReboot:
		request := &v1beta1.RebootRequest{ObjectMeta: metav1.ObjectMeta{Name: m.Name, UID: m.UID}}
		v1beta1.SetOrigin(request, v1beta1.HistoryEntry{Origin: v1beta1.Origin{
			Cause: string(v1beta1.DisruptionRemediation), RequestedBy: "MachineHealthCheck/" + o.check.Name, Message: o.record.Cause,
		}})
		_, err = r.env.Remuda.MachineV1beta1().Machines(m.Namespace).Reboot(ctx, m.Name, request, metav1.CreateOptions{})
	case v1beta1.RemediationExternal:
		err = r.external.begin(ctx, m, o.record, false)
	}
	if err != nil {
		return fmt.Errorf("remediating Machine %s: %w", m.Name, err)
	}
	return nil
}
