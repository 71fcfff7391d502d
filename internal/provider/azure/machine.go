package azure

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Types of resource.
const (
	typeVM       = "Microsoft.Compute/virtualMachines"
	typeDisk     = "Microsoft.Compute/disks"
	typeSet      = "Microsoft.Compute/availabilitySets"
	typeNIC      = "Microsoft.Network/networkInterfaces"
	typePublicIP = "Microsoft.Network/publicIPAddresses"
	typeBalancer = "Microsoft.Network/loadBalancers"
)

// machine is one Machine's VM and what is deleted with it.
type machine struct {
	*subscription
	ref cloud.Ref
	// spec is nil for an orphan.
	spec *v1beta1.AzureSpec
	// group and name place the VM.
	group, name string
	// foreignVM is true if a VM that is not the Machine's has been found under that name.
	foreignVM bool
}

// locate trusts the providerID before the config, since an adopted VM can be anywhere.
func (s *subscription) locate(ref cloud.Ref) (*machine, error) {
	m := &machine{subscription: s, ref: ref, spec: specOf(ref.Config), name: ref.Name}
	if ref.ProviderID == "" && m.spec != nil {
		m.group = m.spec.ResourceGroup
		return m, nil
	}
	id, err := arm.ParseResourceID("/" + strings.TrimLeft(strings.TrimPrefix(ref.ProviderID, "azure://"), "/"))
	if err != nil || !strings.EqualFold(id.ResourceType.String(), typeVM) || !strings.EqualFold(id.SubscriptionID, s.id) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "providerID %q is not that of a VM in the subscription %s", ref.ProviderID, s.id)
	}
	m.group, m.name = id.ResourceGroupName, id.Name
	return m, nil
}

// resourceID returns the ID for a name, and leaves an ID as it is.
func (s *subscription) resourceID(group, resourceType, nameOrID string) string {
	if strings.HasPrefix(nameOrID, "/") {
		return nameOrID
	}
	return "/subscriptions/" + s.id + "/resourceGroups/" + group + "/providers/" + resourceType + "/" + nameOrID
}

// The names of dependent resources are a stored format: they let Delete find them when the VM has gone.
func (m *machine) nicName() string      { return m.name + "-nic" }
func (m *machine) publicIPName() string { return m.name + "-ip" }
func (m *machine) osDiskName() string   { return m.name + "-os" }

func (m *machine) dataDiskName(disk v1beta1.AzureDataDisk) string {
	if disk.Retain {
		return fmt.Sprint(m.name, "-retained-", disk.LUN)
	}
	return fmt.Sprint(m.name, "-data-", disk.LUN)
}

// readVM returns nil if there is no VM of that name. One that it returns may be someone else's.
func (m *machine) readVM(ctx context.Context) (*armcompute.VirtualMachine, error) {
	reply, err := m.vms.Get(ctx, m.group, m.name, &armcompute.VirtualMachinesClientGetOptions{Expand: new(armcompute.InstanceViewTypesInstanceView)})
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the VM: %w", err)
	}
	return &reply.VirtualMachine, nil
}

func (m *machine) owns(tags map[string]*string) bool { return m.ref.Owns(plainTags(tags)) }

func (m *machine) tags() map[string]*string {
	tags := map[string]string{}
	maps.Copy(tags, m.spec.Tags)
	maps.Copy(tags, m.ref.Tags())
	return pointerTags(tags)
}

func (m *machine) nameTaken(what, name string) error {
	return cloud.Errorf(cloud.InvalidConfig, "the %s %s in the resource group %s is not this Machine's", what, name, m.group)
}

func plainTags(from map[string]*string) map[string]string {
	tags := make(map[string]string, len(from))
	for key, value := range from {
		tags[key] = get(value)
	}
	return tags
}

func pointerTags(from map[string]string) map[string]*string {
	tags := make(map[string]*string, len(from))
	for key, value := range from {
		tags[key] = &value
	}
	return tags
}
