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
	// queuedGracePeriod is how long a Machine waits for its turn to create before that is worth a write.
	queuedGracePeriod = 30 * time.Second
	blockedRetry      = 5 * time.Second
)

// provision gets the Machine its instance: the one that it names, or a new one.
func (sc *scope) provision(ctx context.Context) error {
	inFlight := false
	defer func() {
		if !inFlight && sc.connection != nil {
			sc.connection.Yield(sc.machine.Spec.Key)
		}
	}()
	if sc.machine.Spec.ProviderID != "" {
		sc.adopt(ctx)
		return nil
	}
	if o := sc.cannotCreate(); o != nil {
		sc.notReady(o)
		return nil
	}
	var err error
	inFlight, err = sc.create(ctx)
	return err
}

func (sc *scope) notReady(o *framework.Blocker) {
	sc.report(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, o)
}

func (sc *scope) cannotCreate() *framework.Blocker {
	cloudAccount, err := sc.accounts.Get(sc.machine.Spec.Account)
	if err != nil || sc.machine.Status.CreateRequestedAt != nil {
		return sc.forbidden()
	}
	if cloudAccount.DeletionTimestamp != nil {
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q is being deleted", cloudAccount.Name)}
	}
	// Admission checks this too, but the account may have been created or changed since.
	if sc.machine.Spec.ClassName == "" {
		namespace, err := sc.namespaces.Get(sc.machine.Namespace)
		if err != nil {
			sc.requeueIn(time.Second)
			return connecting
		}
		if !resolve.Admits(cloudAccount.Spec.AllowedNamespaces, namespace) {
			sc.requeueIn(blockedRetry)
			return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %q does not admit this namespace in its spec.allowedNamespaces", cloudAccount.Name)}
		}
	}
	return sc.forbidden()
}

// create takes the next step towards a new instance, and reports whether it keeps its place among the creates in
// flight, or in line.
func (sc *scope) create(ctx context.Context) (bool, error) {
	m := sc.machine
	if !sc.connection.Admit(m.Namespace, m.Spec.Key) {
		if m.Status.CreateRequestedAt == nil && !sc.withinGracePeriod("slot", queuedGracePeriod) {
			sc.notReady(&framework.Blocker{Reason: v1beta1.ReasonQueued, Message: "the account has as many creates in flight as its spec.limits.maxCreatesInFlight allows"})
		}
		return true, nil
	}
	if prepared, err := sc.prepare(ctx); !prepared {
		return false, err
	}

	// The request is recorded first. That write fails if the Machine has changed since it was read, so a
	// stale cache cannot create, and after a crash it shows that the cloud may have something.
	requested := m.Status.CreateRequestedAt != nil
	if !requested {
		m.Status.CreateRequestedAt = sc.timestamp()
		sc.notReady(creating)
		sc.measure(ctx)
		sc.setPrice(ctx)
		if err := sc.save(ctx); err != nil {
			// Nothing extends the token until the request is on record, so the next try prepares again.
			sc.state.boot = nil
			if apierrors.IsNotFound(err) {
				return false, sc.revokeToken(ctx) // no deletion will come to do it
			}
			return false, err
		}
	}

	progress, err := sc.connection.Ensure(ctx, sc.ref(), *sc.state.boot, requested)
	sc.advance(progress, err)
	return err == nil && !progress.Done, nil
}

var creating = &framework.Blocker{Reason: v1beta1.ReasonCreating, Message: "the cloud is building the instance"}

// prepare renders the user data, unless that is done, and reports whether it is there.
func (sc *scope) prepare(ctx context.Context) (bool, error) {
	if sc.state.boot != nil {
		return true, nil
	}
	sc.state.minted, sc.state.revoked = true, false
	prepared, err := sc.joiner.Prepare(ctx, sc.machine, sc.connection.Traits())
	if blocked, ok := errors.AsType[*framework.Blocker](err); ok {
		sc.notReady(&framework.Blocker{Reason: blocked.Reason, Message: blocked.Message})
		sc.requeueIn(blockedRetry)
		return false, nil
	}
	switch {
	case err != nil && cloud.KindOf(err) == cloud.InvalidConfig:
		sc.fail(v1beta1.ReasonInvalidConfig, err.Error())
		return false, nil
	case err != nil:
		if !sc.withinGracePeriod("prepare", queuedGracePeriod) {
			sc.notReady(&framework.Blocker{Reason: v1beta1.ReasonUserDataFailed, Message: err.Error()})
		}
		return false, fmt.Errorf("preparing the user data: %w", err)
	}
	sc.state.boot = &prepared.Boot
	if sc.machine.Status.ProfileHash == "" {
		sc.machine.Status.ProfileHash = prepared.ProfileHash
	}
	// An instance that has been requested may have the earlier user data.
	if sc.machine.Status.CreateRequestedAt == nil {
		sc.machine.Status.JoinDigests = prepared.Digests
	}
	return true, nil
}

// measure fills in the size where the API server could not know it. Not knowing it stops nothing.
func (sc *scope) measure(ctx context.Context) {
	if len(sc.machine.Status.Capacity) > 0 {
		return
	}
	if shape, err := sc.connection.Shape(ctx, &sc.machine.Spec.Provider); err == nil {
		sc.machine.Status.Capacity = account.Capacity(shape)
	}
}

// adopt takes an instance that exists. One that carries the key already, as after a restore, costs no call.
func (sc *scope) adopt(ctx context.Context) {
	if o := sc.unreachable(); o != nil {
		sc.notReady(o)
		return
	}
	if instance := sc.connection.Find(sc.machine.Spec.Key, sc.machine.Spec.ProviderID); instance != nil {
		sc.advance(cloud.Progress{Done: true, Instance: instance}, nil)
		return
	}
	if o := sc.forbidden(); o != nil {
		sc.notReady(o)
		return
	}
	sc.measure(ctx)
	sc.advance(sc.connection.Adopt(ctx, sc.ref()))
}

// advance records the outcome of a step of a create or an adoption.
func (sc *scope) advance(progress cloud.Progress, err error) {
	switch {
	case err == nil && progress.Done:
		sc.machine.Status.ProvisionedAt = sc.timestamp()
		sc.machine.Status.ProviderID = sc.machine.Spec.ProviderID
		if sc.machine.Status.ProviderID == "" {
			sc.machine.Status.ProviderID = progress.Instance.ProviderID
		}
		sc.state.boot = nil
		sc.setInstanceStatus(progress.Instance)
	case err == nil:
		sc.notReady(sc.underWay())
		sc.requeueIn(progress.RetryAfter)
	case cloud.KindOf(err) == cloud.InvalidConfig, cloud.KindOf(err) == cloud.Gone:
		sc.fail(string(cloud.KindOf(err)), err.Error())
	default:
		sc.notReady(cloudBlocker(err))
		sc.requeueIn(progress.RetryAfter)
	}
}

// underWay says what a create that is not done waits for, when there is no new error.
func (sc *scope) underWay() *framework.Blocker {
	shown := meta.FindStatusCondition(sc.machine.Status.Conditions, v1beta1.ConditionInstanceReady)
	if shown == nil {
		return creating
	}
	unchanged := &framework.Blocker{Reason: shown.Reason, Message: shown.Message}
	switch shown.Reason {
	case v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota, v1beta1.ReasonCreating:
		// A lack of capacity stays on show through the retries, so that pools and people can act on it.
		return unchanged
	case v1beta1.ReasonCloudError:
		if sc.connection.InDoubt(sc.machine.Spec.Key) {
			return unchanged // no call has succeeded since
		}
		// A cloud may accept each attempt and fail it later, and would then seem to be building for ever.
		return framework.Blockerf(creating.Reason, "%s; an earlier step failed: %s", creating.Message, shown.Message)
	}
	return creating
}
