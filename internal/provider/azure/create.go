package azure

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Resume tokens.
const (
	// resumeFresh says that this attempt created the interface, so no earlier VM has left disks behind.
	resumeFresh = "fresh"
	// resumeMissed says that a VM which had been seen was not found, once.
	resumeMissed = "missed"
	// resumeFailed precedes the code and message of a VM that is being removed because it failed.
	resumeFailed = "failed: "
)

// replicationTime is how long Resource Manager's regions get to agree that a VM exists.
const replicationTime = 30 * time.Second

func (s *subscription) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	if seen := ref.Observed; seen != nil && seen.State == v1beta1.InstanceRunning && len(seen.Addresses) > 0 && !strings.HasPrefix(ref.Resume, resumeFailed) {
		return cloud.Progress{Done: true, Instance: seen}, nil
	}
	m, err := s.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	vm, err := m.readVM(ctx)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case vm != nil && !m.owns(vm.Tags):
		return cloud.Progress{}, m.nameTaken("VM", m.name)
	case vm != nil:
		return m.follow(ctx, vm)
	case strings.HasPrefix(ref.Resume, resumeFailed):
		return cloud.Progress{}, failureError(strings.TrimPrefix(ref.Resume, resumeFailed))
	case ref.Observed != nil && ref.Resume != resumeMissed:
		return cloud.Wait(replicationTime, resumeMissed), nil
	case ref.Observed != nil:
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "the VM %s was deleted before it was complete", m.name)
	}
	progress, err := m.build(ctx, boot)
	if answer, ok := errors.AsType[*apiError](err); ok && answer.hasCode("PreconditionFailed") {
		// An earlier call has created the VM.
		return cloud.Wait(vmPoll, ref.Resume), nil
	}
	return progress, rejection(err)
}

func (m *machine) build(ctx context.Context, boot cloud.Boot) (cloud.Progress, error) {
	if progress, err := m.ensureInterface(ctx); err != nil || !progress.Done {
		return progress, err
	}
	if m.ref.Resume != resumeFresh {
		// The disks of a VM that failed contain nothing, and they occupy the names.
		if gone, err := m.deleteOwned(ctx, m.diskIDs(true)); err != nil || !gone {
			return cloud.Wait(networkPoll, ""), err
		}
	}
	if err := m.ensureAvailabilitySet(ctx); err != nil {
		return cloud.Progress{}, err
	}
	request, err := m.vmRequest(boot)
	if err != nil {
		return cloud.Progress{}, err
	}
	options := &armcompute.VirtualMachinesClientBeginCreateOrUpdateOptions{}
	if !m.hub {
		// Otherwise the call would update a VM that has appeared since it was looked for.
		options.IfNoneMatch = new("*")
	}
	if _, err := m.vms.BeginCreateOrUpdate(ctx, m.group, m.name, request, options); err != nil {
		return cloud.Progress{}, fmt.Errorf("creating the VM: %w", err)
	}
	return cloud.Wait(vmPoll, ""), nil
}

func (m *machine) follow(ctx context.Context, vm *armcompute.VirtualMachine) (cloud.Progress, error) {
	view := get(vm.Properties).InstanceView
	instance := m.convert(vm, view)
	// A VM also counts as failed if its guest is slow to report, or a disk did not attach. Whether one
	// that runs is any use shows when it joins.
	if provisioningState(vm) == "Failed" && instance.State != v1beta1.InstanceRunning {
		return m.discard(ctx, failureOf(view))
	}
	if instance.State != v1beta1.InstanceRunning && instance.State != v1beta1.InstanceStopped {
		return cloud.Progress{Instance: instance, RetryAfter: vmPoll, Resume: strings.TrimPrefix(m.ref.Resume, resumeMissed)}, nil
	}
	return m.complete(ctx, vm)
}

func (m *machine) complete(ctx context.Context, vm *armcompute.VirtualMachine) (cloud.Progress, error) {
	attached, err := m.readNetwork(ctx, vm)
	if err != nil {
		return cloud.Progress{}, err
	}
	instance := m.convert(vm, get(vm.Properties).InstanceView)
	instance.Identity, instance.Addresses = m.ref.Identity, attached.addresses(vm)
	return cloud.Progress{Done: true, Instance: instance}, nil
}

// discard removes a VM that failed. Its reason is reported when it is deleted, as NoCapacity requires.
func (m *machine) discard(ctx context.Context, reason *apiError) (cloud.Progress, error) {
	if err := rejection(reason); cloud.KindOf(err) == cloud.InvalidConfig {
		return cloud.Progress{}, err
	}
	if !strings.HasPrefix(m.ref.Resume, resumeFailed) {
		// The reason goes into the token first, or a lost reply to the delete would lose it.
		return cloud.Wait(time.Second, resumeFailed+reason.Error()), nil
	}
	if _, err := m.vms.BeginDelete(ctx, m.group, m.name, nil); err != nil {
		return cloud.Progress{}, fmt.Errorf("removing the VM, which failed with %s: %w", reason.Code, err)
	}
	return cloud.Wait(vmPoll, m.ref.Resume), nil
}

func failureOf(view *armcompute.VirtualMachineInstanceView) *apiError {
	for _, status := range get(view).Statuses {
		if code, ok := strings.CutPrefix(get(status.Code), "ProvisioningState/failed/"); ok {
			return &apiError{Code: code, Message: get(status.Message)}
		}
	}
	return &apiError{Code: "ProvisioningFailed", Message: "Azure gives no reason"}
}

func failureError(text string) error {
	code, message, _ := strings.Cut(text, ": ")
	reason := &apiError{Code: code, Message: message}
	if kind := reason.capacityKind(); kind != cloud.Transient {
		return &cloud.Error{Kind: kind, Err: reason}
	}
	return cloud.Errorf(cloud.Gone, "the VM failed and was removed: %w", reason)
}

// ensureAvailabilitySet tags a new set with the installation alone, since Machines share it.
func (m *machine) ensureAvailabilitySet(ctx context.Context) error {
	if m.spec.AvailabilitySet == "" {
		return nil
	}
	if _, err := m.sets.Get(ctx, m.group, m.spec.AvailabilitySet, nil); !isAbsent(err) {
		return err
	}
	_, err := m.sets.CreateOrUpdate(ctx, m.group, m.spec.AvailabilitySet, armcompute.AvailabilitySet{
		Location: &m.location, Tags: map[string]*string{cloud.TagInstallation: &m.ref.Installation},
		// Managed disks need this SKU, and two fault domains are what every location has.
		SKU:        &armcompute.SKU{Name: new("Aligned")},
		Properties: &armcompute.AvailabilitySetProperties{PlatformFaultDomainCount: new(int32(2)), PlatformUpdateDomainCount: new(int32(5))},
	}, nil)
	return err
}

func (s *subscription) Reboot(ctx context.Context, ref cloud.Ref) error {
	m, vm, err := s.ownVM(ctx, ref)
	switch {
	case err != nil:
	case vm == nil:
		err = fmt.Errorf("there is no VM with the key %s", ref.Key)
	case stateOf(vm, get(vm.Properties).InstanceView) == v1beta1.InstanceStopped:
		_, err = s.vms.BeginStart(ctx, m.group, m.name, nil)
	default:
		_, err = s.vms.BeginRestart(ctx, m.group, m.name, nil)
	}
	return err
}

// ownVM returns a nil VM unless there is one with the Ref's tags.
func (s *subscription) ownVM(ctx context.Context, ref cloud.Ref) (*machine, *armcompute.VirtualMachine, error) {
	m, err := s.locate(ref)
	if err != nil {
		return nil, nil, err
	}
	vm, err := m.readVM(ctx)
	if vm == nil || !m.owns(vm.Tags) {
		return m, nil, err
	}
	return m, vm, nil
}
