package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// queuedGracePeriod is how long a Machine waits for a create slot before that is worth a write.
	queuedGracePeriod = 30 * time.Second
	blockedRetry      = 5 * time.Second
)

// provision gets the Machine its instance: the one that it names, or a new one.
func (p *scope) provision(ctx context.Context) error {
	inFlight := false
	defer func() {
		if !inFlight && p.connection != nil {
			p.connection.Yield(p.machine.Spec.Key)
		}
	}()
	if p.machine.Spec.ProviderID != "" {
		p.adopt(ctx)
		return nil
	}
	if o := p.cannotCreate(); o != nil {
		p.notReady(o)
		return nil
	}
	var err error
	inFlight, err = p.create(ctx)
	return err
}

func (p *scope) notReady(o *framework.Blocker) {
	p.report(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, o)
}

func (p *scope) cannotCreate() *framework.Blocker {
	cloudAccount, err := p.accounts.Get(p.machine.Spec.Account)
	if err != nil || p.machine.Status.CreateRequestedAt != nil {
		return p.forbidden()
	}
	if cloudAccount.DeletionTimestamp != nil {
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q is being deleted", cloudAccount.Name)}
	}
	// Admission checks this too, but the account may have been made or changed since.
	if p.machine.Spec.ClassName == "" {
		namespace, err := p.namespaces.Get(p.machine.Namespace)
		if err != nil {
			p.requeueIn(time.Second)
			return connecting
		}
		if !resolve.Admits(cloudAccount.Spec.AllowedNamespaces, namespace) {
			p.requeueIn(blockedRetry)
			return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q does not admit this namespace in its spec.allowedNamespaces", cloudAccount.Name)}
		}
	}
	return p.forbidden()
}

// create takes the next step towards a new instance, and reports whether it keeps its slot or place in line.
func (p *scope) create(ctx context.Context) (bool, error) {
	m := p.machine
	if !p.connection.Admit(m.Namespace, m.Spec.Key) {
		if m.Status.CreateRequestedAt == nil && !p.withinGracePeriod("slot", queuedGracePeriod) {
			p.notReady(&framework.Blocker{Reason: v1beta1.ReasonQueued, Message: "the account has as many creates in flight as its spec.limits.maxCreatesInFlight allows"})
		}
		return true, nil
	}
	if prepared, err := p.prepare(ctx); !prepared {
		return false, err
	}

	// The request goes on record first. That write fails if the Machine has changed since it was read, so a
	// stale cache cannot create, and after a crash it shows that the cloud may hold something.
	requested := m.Status.CreateRequestedAt != nil
	if !requested {
		m.Status.CreateRequestedAt = p.timestamp()
		p.notReady(creating)
		p.measure(ctx)
		if err := p.save(ctx); err != nil {
			// Nothing extends the token until the request is on record, so the next try prepares again.
			p.state.boot = nil
			if apierrors.IsNotFound(err) {
				return false, p.revokeToken(ctx) // no deletion will come to do it
			}
			return false, err
		}
	}

	progress, err := p.connection.Ensure(ctx, p.ref(), *p.state.boot, requested)
	p.advance(progress, err)
	return err == nil && !progress.Done, nil
}

var creating = &framework.Blocker{Reason: v1beta1.ReasonCreating, Message: "the cloud is building the instance"}

// prepare renders the user data, unless that is done, and reports whether it is there.
func (p *scope) prepare(ctx context.Context) (bool, error) {
	if p.state.boot != nil {
		return true, nil
	}
	p.state.minted, p.state.revoked = true, false
	prepared, err := p.joiner.Prepare(ctx, p.machine, p.connection)
	if blocked, ok := errors.AsType[*framework.Blocker](err); ok {
		p.notReady(&framework.Blocker{Reason: blocked.Reason, Message: blocked.Message})
		p.requeueIn(blockedRetry)
		return false, nil
	}
	switch {
	case err != nil && cloud.KindOf(err) == cloud.InvalidConfig:
		p.fail(v1beta1.ReasonInvalidConfig, err.Error())
		return false, nil
	case err != nil:
		if !p.withinGracePeriod("prepare", queuedGracePeriod) {
			p.notReady(&framework.Blocker{Reason: v1beta1.ReasonUserDataFailed, Message: err.Error()})
		}
		return false, fmt.Errorf("preparing the user data: %w", err)
	}
	p.state.boot = &prepared.Boot
	if p.machine.Status.ProfileHash == "" {
		p.machine.Status.ProfileHash = prepared.ProfileHash
	}
	return true, nil
}

// measure fills in the size where the API server could not know it. Not knowing it stops nothing.
func (p *scope) measure(ctx context.Context) {
	if len(p.machine.Status.Capacity) > 0 {
		return
	}
	if shape, err := p.connection.Shape(ctx, &p.machine.Spec.Provider); err == nil {
		p.machine.Status.Capacity = account.Capacity(shape)
	}
}

// adopt takes an instance that exists. One that carries the key already, as after a restore, costs no call.
func (p *scope) adopt(ctx context.Context) {
	if o := p.unreachable(); o != nil {
		p.notReady(o)
		return
	}
	if instance := p.connection.Find(p.machine.Spec.Key, p.machine.Spec.ProviderID); instance != nil {
		p.advance(cloud.Progress{Done: true, Instance: instance}, nil)
		return
	}
	if o := p.forbidden(); o != nil {
		p.notReady(o)
		return
	}
	p.measure(ctx)
	p.advance(p.connection.Adopt(ctx, p.ref()))
}

// advance records the outcome of a step of a create or an adoption.
func (p *scope) advance(progress cloud.Progress, err error) {
	switch {
	case err == nil && progress.Done:
		p.machine.Status.ProvisionedAt = p.timestamp()
		p.machine.Status.ProviderID = p.machine.Spec.ProviderID
		if p.machine.Status.ProviderID == "" {
			p.machine.Status.ProviderID = progress.Instance.ProviderID
		}
		p.state.boot = nil
		p.setInstanceStatus(progress.Instance)
	case err == nil:
		p.notReady(p.underWay())
		p.requeueIn(progress.RetryAfter)
	case cloud.KindOf(err) == cloud.InvalidConfig, cloud.KindOf(err) == cloud.Gone:
		p.fail(string(cloud.KindOf(err)), err.Error())
	default:
		p.notReady(cloudBlocker(err))
		p.requeueIn(progress.RetryAfter)
	}
}

// underWay says what a create that is not done waits for, when there is no new error.
func (p *scope) underWay() *framework.Blocker {
	shown := meta.FindStatusCondition(p.machine.Status.Conditions, v1beta1.ConditionInstanceReady)
	if shown == nil {
		return creating
	}
	unchanged := &framework.Blocker{Reason: shown.Reason, Message: shown.Message}
	switch shown.Reason {
	case v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota, v1beta1.ReasonCreating:
		// A lack of capacity stays on show through the retries, so that pools and people can act on it.
		return unchanged
	case v1beta1.ReasonCloudError:
		if p.connection.InDoubt(p.machine.Spec.Key) {
			return unchanged // no call has succeeded since
		}
		// A cloud may accept each attempt and fail it later, and would then seem to be building for ever.
		return framework.Blockerf(creating.Reason, "%s; an earlier step failed: %s", creating.Message, shown.Message)
	}
	return creating
}
