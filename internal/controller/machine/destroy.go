package machine

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// confirmationLasts is how long the checks before a drain also serve for the destruction that follows in the same reconcile.
const confirmationLasts = time.Second

// destroyAttempt is the last call for an instance's destruction, if that did not finish it.
type destroyAttempt struct {
	blocker *framework.Blocker
	next    time.Time
	// listed is whether the account's inventory had the instance then.
	listed bool
}

// confirm asks the servers whether the deletion may go ahead. The caches of a process that is cut off go on
// showing no hold, and a Machine that a restore has brought back as deleted. The write shows that Remuda's etcd
// has its quorum, and that the Machine is still as it was read.
func (d *deletion) confirm(ctx context.Context) (*framework.Blocker, error) {
	if d.env.Clock.Since(d.confirmedAt) < confirmationLasts {
		return nil, nil
	}
	if o, err := d.readHalt(ctx); o != nil || err != nil {
		d.requeueIn(blockedRetry)
		return o, err
	}
	d.machine.Status.DeletionAttempts++
	if _, begun := d.machine.Latest(v1beta1.HistoryDrain); d.draining && !begun {
		d.machine.Record(v1beta1.HistoryDrain, d.now, d.machine.OriginOf(v1beta1.HistoryDelete))
	}
	if err := d.save(ctx); err != nil {
		return nil, err
	}
	d.confirmedAt = d.env.Clock.Now()
	return nil, nil
}

func (d *deletion) readHalt(ctx context.Context) (*framework.Blocker, error) {
	return d.liveHalt.do(d.machine.Spec.Account, func() (*framework.Blocker, error) {
		configMap, err := d.env.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the hold: %w", err)
		}
		cloudAccount, err := d.env.Remuda.MachineV1beta1().CloudAccounts().Get(ctx, d.machine.Spec.Account, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the CloudAccount: %w", err)
		}
		return halted(installation.FromConfigMap(configMap), cloudAccount), nil
	})
}

// awaitNextAttempt keeps the write of one attempt from causing the checks and the write of another.
func (d *deletion) awaitNextAttempt(context.Context) (*framework.Blocker, error) {
	last := d.state.lastAttempt
	if last == nil || !d.now.Before(last.next) || last.listed != d.listed() {
		return nil, nil
	}
	d.requeueIn(last.next.Sub(d.now))
	return last.blocker, nil
}

func (d *deletion) listed() bool { return d.connection.Find(d.machine.Spec.Key, d.providerID()) != nil }

var destroying = &framework.Blocker{Reason: v1beta1.ReasonDestroyingInstance, Message: "the cloud is removing the instance"}

var runningElsewhere = &framework.Blocker{Reason: v1beta1.ReasonNotListed, Message: "the cloud does not list the instance, but its Node is Ready; " +
	"give it back Remuda's tags, destroy it yourself, or use kubectl remuda release"}

func (d *deletion) destroyInstance(ctx context.Context) (*framework.Blocker, error) {
	if !d.touchedCloud() {
		return nil, nil
	}
	// A cloud reports an instance that it does not know as destroyed.
	if d.reasonOf(v1beta1.ConditionInstanceReady) == v1beta1.ReasonNotListed && !d.listed() && framework.NodeReady(d.nodeOrCandidate()) {
		d.requeueIn(blockedRetry)
		return runningElsewhere, nil
	}
	if o, err := d.confirm(ctx); o != nil || err != nil {
		return o, err
	}
	status, listed := d.machine.Status, d.listed()
	unresolved := status.CreateRequestedAt != nil && status.ProvisionedAt == nil && status.FailureReason == ""
	progress, err := d.connection.Delete(ctx, d.ref(), unresolved)
	if account.NotAttempted(err) {
		progress.RetryAfter = min(progress.RetryAfter, blockedRetry)
	}
	o := d.pending(progress, err, destroying)
	d.state.destroyed, d.state.lastAttempt = o == nil, &destroyAttempt{o, d.env.Clock.Now().Add(progress.RetryAfter), listed}
	return o, nil
}
