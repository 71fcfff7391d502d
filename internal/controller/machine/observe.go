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
	quietAddresses = 2 * time.Minute
	missingRecheck = 2 * time.Second
	// outageGracePeriod is how long an account may be down before each of its Machines says so.
	outageGracePeriod = time.Minute
)

// observe compares a complete instance with the account's inventory. It calls no cloud.
func (p *scope) observe() {
	if o := p.unreachable(); o != nil {
		if !p.withinGracePeriod("outage", outageGracePeriod) {
			p.report(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, o)
		}
		return
	}
	delete(p.state.since, "outage")
	delete(p.state.since, "connecting")

	seen, err := p.connection.Observe(p.machine.Spec.Key, p.providerID())
	switch {
	case err != nil:
	case seen.Instance != nil:
		p.setInstanceStatus(seen.Instance)
	case !seen.Gone:
		p.requeueIn(missingRecheck)
	case framework.NodeReady(p.nodeOrCandidate()):
		p.set(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, v1beta1.ReasonNotListed,
			"the cloud does not list the instance, but its Node is Ready; check that it still has Remuda's tags")
	default:
		p.machine.Status.InstanceState = v1beta1.InstanceGone
		p.fail(v1beta1.ReasonInstanceVanished, fmt.Sprintf("the instance %s no longer exists", p.providerID()))
	}
}

// setInstanceStatus copies what the cloud says of the instance into the status.
func (p *scope) setInstanceStatus(instance *cloud.Instance) {
	status := &p.machine.Status
	status.InstanceState = instance.State
	status.InstanceType = cmp.Or(instance.Type, status.InstanceType)
	status.Region = cmp.Or(instance.Region, status.Region)
	status.Zone = cmp.Or(instance.Zone, status.Zone)
	// A guest whose tools have stopped reports no addresses, or only its name, and still has them.
	blind := len(instance.Addresses) == 0 || (hasIP(status.Addresses) && !hasIP(instance.Addresses))
	if !blind && !slices.Equal(status.Addresses, instance.Addresses) && !p.addressesCanWait() {
		status.Addresses = slices.Clone(instance.Addresses)
	}
	if instance.Interrupted {
		p.set(v1beta1.ConditionInterrupted, metav1.ConditionTrue, v1beta1.ReasonCloudNotice, "the cloud is taking the instance back")
	}

	switch instance.State {
	case v1beta1.InstanceRunning:
		p.set(v1beta1.ConditionInstanceReady, metav1.ConditionTrue, string(instance.State), "")
	case v1beta1.InstanceUnknown, "":
		p.set(v1beta1.ConditionInstanceReady, metav1.ConditionUnknown, string(v1beta1.InstanceUnknown), "the cloud cannot see into the instance; check its host")
	case v1beta1.InstanceStopped:
		p.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, string(instance.State), "the instance is stopped; reboot or delete the Machine")
	default:
		p.set(v1beta1.ConditionInstanceReady, metav1.ConditionFalse, string(instance.State), "the instance is not running")
	}
}

// addressesCanWait is true while new addresses would need a write of their own, and nothing needs them yet.
// An etcd member that has not started is known only by its address.
func (p *scope) addressesCanWait() bool {
	return !p.controlPlane() && p.stored.Status.ProvisionedAt != nil && p.machine.Status.NodeRef == nil && p.joinsByName() &&
		p.nodeOrCandidate() == nil && p.withinGracePeriod("addresses", quietAddresses)
}

// reboot passes a request on to the cloud. It is marked as handled first, because a reboot that is
// lost can be asked for again, while one that is repeated cannot be taken back. One that the cloud
// certainly did not get stays open.
func (p *scope) reboot(ctx context.Context) error {
	request := p.machine.Status.Reboot
	if request != nil && request.HandledAt != nil && !p.state.rebootAt.IsZero() {
		request.HandledAt, request.Error = nil, "waiting: the cloud did not take the request" // the write that said so failed
	}
	if request == nil || request.HandledAt != nil || p.machine.Status.FailureReason != "" {
		return nil
	}
	if o := p.forbidden(); o != nil {
		if o != connecting {
			request.Error = "waiting: " + o.Message
		}
		return nil
	}
	if wait := p.state.rebootAt.Sub(p.now); wait > 0 {
		p.requeueIn(wait)
		return nil
	}
	request.HandledAt, request.Error = p.timestamp(), ""
	if err := p.save(ctx); err != nil {
		return err
	}
	p.state.rebootAt = time.Time{}
	switch err := p.connection.Reboot(ctx, p.ref()); {
	case err == nil:
		p.env.Recorder.Event(p.machine, corev1.EventTypeNormal, v1beta1.ReasonRebooted, "The cloud is restarting the instance")
	case account.NotAttempted(err), cloud.KindOf(err) == cloud.Throttled:
		p.machine.Status.Reboot.HandledAt, p.machine.Status.Reboot.Error = nil, "waiting: "+err.Error()
		p.state.rebootAt = p.now.Add(max(blockedRetry, cloud.RetryAfterOf(err)))
		p.requeueIn(p.state.rebootAt.Sub(p.now))
	default:
		p.machine.Status.Reboot.Error = err.Error()
		p.env.Recorder.Event(p.machine, corev1.EventTypeWarning, v1beta1.ReasonRebootFailed, err.Error())
	}
	return nil
}
