package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// addressGracePeriod is how long the addresses of a booting machine wait to share a write with its link.
	addressGracePeriod = 2 * time.Minute
	missingRecheck     = 2 * time.Second
	// outageGracePeriod is how long an account may be down before each of its Machines says so.
	outageGracePeriod = time.Minute
)

// observe compares a complete instance with the account's inventory. It calls the cloud only for one that seems gone.
func (sc *scope) observe(ctx context.Context) {
	if o := sc.unreachable(); o != nil {
		if !sc.withinGracePeriod("outage", outageGracePeriod) {
			sc.report(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, o)
		}
		return
	}
	delete(sc.state.since, "outage")
	delete(sc.state.since, "connecting")

	seen, err := sc.connection.Observe(sc.machine.Spec.Key, sc.providerID())
	switch {
	case err != nil:
	case seen.Instance != nil:
		sc.setInstanceStatus(seen.Instance)
	case !seen.Gone:
		sc.requeueIn(missingRecheck)
	case framework.NodeReady(sc.nodeOrCandidate()):
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, v1beta1.ReasonNotListed,
			"the cloud does not list the instance, but its Node is Ready; check that it still has Remuda's tags")
	default:
		sc.failIfGone(ctx)
	}
}

func (sc *scope) failIfGone(ctx context.Context) {
	switch instance, err := sc.connection.FindUnlisted(ctx, sc.ref()); {
	case err != nil:
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, v1beta1.ReasonNotListed, "the cloud does not list the instance, and reading it failed: "+err.Error())
		sc.requeueIn(blockedRetry)
	case instance != nil:
		sc.setInstanceStatus(instance)
	default:
		sc.machine.Status.InstanceState = v1beta1.InstanceGone
		sc.fail(v1beta1.ReasonInstanceVanished, fmt.Sprintf("the instance %s no longer exists", sc.providerID()))
	}
}

// setInstanceStatus copies what the cloud says of the instance into the status.
func (sc *scope) setInstanceStatus(instance *cloud.Instance) {
	status := &sc.machine.Status
	status.InstanceState = instance.State
	status.InstanceType = cmp.Or(instance.Type, status.InstanceType)
	status.Region = cmp.Or(instance.Region, status.Region)
	status.Zone = cmp.Or(instance.Zone, status.Zone)
	// A guest whose tools have stopped reports no addresses, or only its name, and still has them.
	blind := len(instance.Addresses) == 0 || (hasIP(status.Addresses) && !hasIP(instance.Addresses))
	if !blind && !slices.Equal(status.Addresses, instance.Addresses) && !sc.addressesCanWait() {
		status.Addresses = slices.Clone(instance.Addresses)
	}
	if instance.Interrupted {
		sc.set(v1beta1.ConditionInterrupted, metav1.ConditionTrue, v1beta1.ReasonCloudNotice, "the cloud is taking the instance back")
	}

	switch instance.State {
	case v1beta1.InstanceRunning:
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionTrue, string(instance.State), "")
	case v1beta1.InstanceUnknown, "":
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, string(v1beta1.InstanceUnknown), "the cloud cannot see into the instance; check its host")
	case v1beta1.InstanceStopped:
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, string(instance.State), "the instance is stopped; reboot or delete the Machine")
	default:
		sc.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, string(instance.State), "the instance is not running")
	}
}

// addressesCanWait is true while new addresses would need a write of their own, and nothing needs them yet.
// An etcd member that has not started is known only by its address.
func (sc *scope) addressesCanWait() bool {
	return !sc.controlPlane() && sc.stored.Status.ProvisionedAt != nil && sc.machine.Status.NodeRef == nil && sc.joinsByName() &&
		sc.nodeOrCandidate() == nil && sc.withinGracePeriod("addresses", addressGracePeriod)
}

// reboot passes a request on to the cloud. It is marked as handled first, because a reboot that is
// lost can be asked for again, while one that is repeated cannot be taken back. One that the cloud
// certainly did not get stays open.
func (sc *scope) reboot(ctx context.Context) error {
	request := sc.machine.Status.Reboot
	if request != nil && request.HandledAt != nil && !sc.state.rebootAt.IsZero() {
		request.HandledAt, request.Error = nil, "waiting: the cloud did not take the request" // the write that said so failed
	}
	if request == nil || request.HandledAt != nil || sc.machine.Status.FailureReason != "" {
		return nil
	}
	if o := sc.forbidden(); o != nil {
		if o != connecting {
			request.Error = "waiting: " + o.Message
		}
		return nil
	}
	if wait := sc.state.rebootAt.Sub(sc.now); wait > 0 {
		sc.requeueIn(wait)
		return nil
	}
	// It does not wait for a budget, so that a health check goes on to the replacement, which drains.
	if short, err := sc.budgetsAgainstReboot(ctx); err != nil {
		return err
	} else if len(short) > 0 {
		request.HandledAt, request.Error = sc.timestamp(), "the PodDisruptionBudget "+summarizeNames(short)+" cannot spare its pods on the Node; drain the Node first, or replace the Machine"
		sc.state.rebootAt = time.Time{}
		sc.env.Recorder.Event(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonRebootFailed, request.Error)
		return nil
	}
	// One entry stands for all attempts at a request.
	if last, _ := sc.machine.Latest(v1beta1.HistoryReboot); request.Error == "" || last.At.Before(&request.RequestedAt) {
		sc.machine.Record(v1beta1.HistoryReboot, sc.now, request.Origin)
	}
	request.HandledAt, request.Error = sc.timestamp(), ""
	if err := sc.save(ctx); err != nil {
		return err
	}
	sc.state.rebootAt = time.Time{}
	switch err := sc.connection.Reboot(ctx, sc.ref()); {
	case err == nil:
		sc.env.Recorder.Event(sc.machine, corev1.EventTypeNormal, v1beta1.ReasonRebooted, "The cloud is restarting the instance")
		sc.env.Announce(ctx, sc.machine, v1beta1.HistoryReboot, request.Origin)
	case account.NotAttempted(err), cloud.KindOf(err) == cloud.Throttled:
		sc.machine.Status.Reboot.HandledAt, sc.machine.Status.Reboot.Error = nil, "waiting: "+err.Error()
		sc.state.rebootAt = sc.now.Add(max(blockedRetry, cloud.RetryAfterOf(err)))
		sc.requeueIn(sc.state.rebootAt.Sub(sc.now))
	default:
		sc.machine.Status.Reboot.Error = err.Error()
		sc.noteFailedReboot(err)
		sc.env.Recorder.Event(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonRebootFailed, err.Error())
	}
	return nil
}
