package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// List joins four List calls of the subscription, since none has all of tags, power state and addresses.
func (s *subscription) List(ctx context.Context, only cloud.Filter) ([]cloud.Instance, error) {
	vms, err := s.listVMs(ctx, nil)
	if err != nil {
		return nil, err
	}
	vms = slices.DeleteFunc(vms, func(vm *armcompute.VirtualMachine) bool {
		return get(vm.Tags[cloud.TagInstallation]) != only.Installation || !s.isHere(vm.Location)
	})
	if len(vms) == 0 {
		return nil, nil
	}
	views, err := s.listViews(ctx, vms)
	if err != nil {
		return nil, err
	}
	attached, err := s.listNetwork(ctx, vms)
	if err != nil {
		return nil, err
	}
	instances := make([]cloud.Instance, len(vms))
	for i, vm := range vms {
		instances[i] = *s.convert(vm, views[idKey(vm.ID)])
		instances[i].Addresses = attached.addresses(vm)
	}
	return instances, nil
}

// isHere accepts both "West Europe" and "westeurope".
func (s *subscription) isHere(location *string) bool {
	return strings.EqualFold(strings.ReplaceAll(get(location), " ", ""), strings.ReplaceAll(s.location, " ", ""))
}

func (s *subscription) listVMs(ctx context.Context, options *armcompute.VirtualMachinesClientListAllOptions) ([]*armcompute.VirtualMachine, error) {
	return collect(ctx, "VMs", s.vms.NewListAllPager(options), func(page armcompute.VirtualMachinesClientListAllResponse) []*armcompute.VirtualMachine {
		return page.Value
	})
}

func (s *subscription) listViews(ctx context.Context, vms []*armcompute.VirtualMachine) (map[string]*armcompute.VirtualMachineInstanceView, error) {
	statuses, err := s.listVMs(ctx, &armcompute.VirtualMachinesClientListAllOptions{StatusOnly: new("true")})
	answer, rejected := errors.AsType[*apiError](err)
	if unknownOption := s.hub && rejected && answer.status == http.StatusBadRequest; err != nil && !unknownOption {
		return nil, err
	}
	views := map[string]*armcompute.VirtualMachineInstanceView{}
	for _, status := range statuses {
		views[idKey(status.ID)] = get(status.Properties).InstanceView
	}
	// Stack Hub's older API has no List call of states.
	for _, vm := range vms {
		if s.hub && views[idKey(vm.ID)] == nil {
			group, name := splitID(vm.ID)
			view, err := s.vms.InstanceView(ctx, group, name, nil)
			if err != nil && !isAbsent(err) {
				return nil, fmt.Errorf("reading the state of %s: %w", name, err)
			}
			views[idKey(vm.ID)] = &view.VirtualMachineInstanceView
		}
	}
	return views, nil
}

func (s *subscription) listNetwork(ctx context.Context, vms []*armcompute.VirtualMachine) (network, error) {
	found := newNetwork()
	nics, err := collect(ctx, "network interfaces", s.nics.NewListAllPager(nil), func(page armnetwork.InterfacesClientListAllResponse) []*armnetwork.Interface { return page.Value })
	for _, nic := range nics {
		found.nics[idKey(nic.ID)] = nic
	}
	if err != nil || !slices.ContainsFunc(vms, func(vm *armcompute.VirtualMachine) bool { return found.publicIPIDs(vm) != nil }) {
		return found, err
	}
	addresses, err := collect(ctx, "public addresses", s.publicIPs.NewListAllPager(nil),
		func(page armnetwork.PublicIPAddressesClientListAllResponse) []*armnetwork.PublicIPAddress {
			return page.Value
		})
	for _, address := range addresses {
		found.publicIPs[idKey(address.ID)] = address
	}
	return found, err
}

func collect[Page, Item any](ctx context.Context, what string, pages *runtime.Pager[Page], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", what, err)
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// convert leaves the addresses to the caller.
func (s *subscription) convert(vm *armcompute.VirtualMachine, view *armcompute.VirtualMachineInstanceView) *cloud.Instance {
	group, name := splitID(vm.ID)
	properties := get(vm.Properties)
	instance := &cloud.Instance{
		Identity: cloud.IdentityOf(plainTags(vm.Tags)), ID: idKey(vm.ID), Name: name, State: stateOf(vm, view),
		// This is how the cloud-controller-manager spells it.
		ProviderID: "azure:///subscriptions/" + strings.ToLower(s.id) + "/resourceGroups/" + strings.ToLower(group) + "/providers/" + typeVM + "/" + name,
		Type:       string(get(get(properties.HardwareProfile).VMSize)), Region: strings.ToLower(get(vm.Location)),
		// Nobody but Azure has a reason to deallocate a spot VM.
		Interrupted: get(properties.Priority) == armcompute.VirtualMachinePriorityTypesSpot && strings.HasPrefix(powerState(view), "deallocat"),
	}
	if len(vm.Zones) > 0 {
		// This is the Node's zone label.
		instance.Zone = instance.Region + "-" + get(vm.Zones[0])
	}
	return instance
}

func provisioningState(vm *armcompute.VirtualMachine) string {
	return get(get(vm.Properties).ProvisioningState)
}

func powerState(view *armcompute.VirtualMachineInstanceView) string {
	for _, status := range get(view).Statuses {
		if state, ok := strings.CutPrefix(get(status.Code), "PowerState/"); ok {
			return state
		}
	}
	return ""
}

func stateOf(vm *armcompute.VirtualMachine, view *armcompute.VirtualMachineInstanceView) v1beta1.InstanceState {
	switch provisioning, power := provisioningState(vm), powerState(view); {
	case provisioning == "Deleting":
		return v1beta1.InstanceTerminating
	case provisioning == "Creating", power == "starting":
		return v1beta1.InstanceStarting
	case power == "running", power == "stopping", power == "deallocating":
		return v1beta1.InstanceRunning
	case power == "stopped", power == "deallocated":
		return v1beta1.InstanceStopped
	}
	return v1beta1.InstanceUnknown
}
