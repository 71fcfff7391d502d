package fake

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// Backend returns the fake as the conformance suite sees it, but for the configs.
func (c *Cloud) Backend() cloudtest.Backend {
	wrong := c.Account().Secret
	wrong["azure_client_secret"] = []byte("wrong-client-secret")
	return cloudtest.Backend{
		Account: c.Account(), WrongSecret: wrong, Secrets: []string{ClientSecret, "wrong-client-secret"},
		Environment: map[string]string{"AZURE_TENANT_ID": Tenant, "AZURE_CLIENT_ID": ClientID, "AZURE_CLIENT_SECRET": ClientSecret},
		Advance:     c.Advance, ExpireLogins: c.ExpireLogins, SetFull: c.SetFull, SetOverQuota: c.SetOverQuota,
		Instances: func() (ids []string) {
			c.Do(func() {
				for _, v := range c.vms.All(nil) {
					ids = append(ids, v.providerID())
				}
			})
			return ids
		},
		SideResources: func() []string {
			return fakecloud.Read(c.Cloud, func() []string {
				return slices.Concat(c.disks.IDs(""), c.nics.IDs(""), c.addresses.IDs(""), c.sets.IDs(""))
			})
		},
		Members:  func() []string { return c.Members("control") },
		UserData: func(id string) []byte { return fakecloud.Read(c.Cloud, func() []byte { return c.find(id).userData }) },
		Reboots:  func(id string) int { return fakecloud.Read(c.Cloud, func() int { return c.find(id).reboots }) },
		Plant: func(name string) string {
			return fakecloud.Read(c.Cloud, func() string { return c.plant(name, map[string]*string{"team": new("a")}) })
		},
		Clone: func(id string) string {
			return fakecloud.Read(c.Cloud, func() string { return c.plant(*c.find(id).Name+"-copy", c.find(id).Tags) })
		},
		Stop:    func(id string) { c.Do(func() { c.find(id).power = "deallocated" }) },
		Destroy: func(id string) { c.Do(func() { c.removeVM(c.find(id)) }) },
	}
}

func (c *Cloud) find(providerID string) *vm {
	return c.vms.Get(strings.ToLower(strings.TrimPrefix(providerID, "azure://")))
}

// Guest is a running VM as it sees itself.
type Guest struct {
	ProviderID, Name, Address string
	UserData                  []byte
}

// Guests returns the VMs that run.
func (c *Cloud) Guests() (guests []Guest) {
	c.Do(func() {
		for _, v := range c.vms.All(func(v *vm) bool { return v.power == "running" }) {
			nic := c.nics.Get(key(v.Properties.NetworkProfile.NetworkInterfaces[0].ID))
			guests = append(guests, Guest{v.providerID(), *v.Name, *configOf(nic).PrivateIPAddress, v.userData})
		}
	})
	return guests
}

// Members returns the VMs in a backend pool, and the interfaces in it that have no VM.
func (c *Cloud) Members(pool string) (members []string) {
	c.Do(func() {
		for _, nic := range c.nics.All(nil) {
			if !slices.ContainsFunc(configOf(nic).LoadBalancerBackendAddressPools, func(p *armnetwork.BackendAddressPool) bool {
				return strings.HasSuffix(key(p.ID), "/backendaddresspools/"+pool)
			}) {
				continue
			}
			if user := nic.Properties.VirtualMachine; user != nil && c.vms.Get(key(user.ID)) != nil {
				members = append(members, c.vms.Get(key(user.ID)).providerID())
			} else {
				members = append(members, *nic.ID)
			}
		}
	})
	return members
}

// plant creates a VM as the portal does: its dependent resources have names of their own, and outlive it.
// Those of a copy are deleted with it, since no Machine will ever know them.
func (c *Cloud) plant(name string, tags map[string]*string) string {
	unique := fmt.Sprint(name, "_", c.Serial())
	config := &armnetwork.InterfaceIPConfigurationPropertiesFormat{Subnet: &armnetwork.Subnet{ID: new(subnetID)}}
	system := &armcompute.OSDisk{Name: new(unique + "_OsDisk"), ManagedDisk: &armcompute.ManagedDiskParameters{}}
	attachment := &armcompute.NetworkInterfaceReferenceProperties{}
	if strings.HasSuffix(name, "-copy") {
		system.DeleteOption, attachment.DeleteOption = new(armcompute.DiskDeleteOptionTypesDelete), new(armcompute.DeleteOptionsDelete)
	} else {
		config.PublicIPAddress = &armnetwork.PublicIPAddress{ID: c.addAddress(unique, &armnetwork.PublicIPAddress{Properties: &armnetwork.PublicIPAddressPropertiesFormat{}}).ID}
	}
	nic := c.addNIC(unique, &armnetwork.Interface{Location: new(Location), Properties: &armnetwork.InterfacePropertiesFormat{
		IPConfigurations: []*armnetwork.InterfaceIPConfiguration{{Properties: config}},
	}})
	return c.addVM(name, &vm{power: "running", VirtualMachine: armcompute.VirtualMachine{
		Location: new(Location), Tags: maps.Clone(tags),
		Properties: &armcompute.VirtualMachineProperties{
			StorageProfile: &armcompute.StorageProfile{OSDisk: system},
			NetworkProfile: &armcompute.NetworkProfile{NetworkInterfaces: []*armcompute.NetworkInterfaceReference{{ID: nic.ID, Properties: attachment}}},
		},
	}}, "Succeeded").providerID()
}

// AttachVolume attaches a disk that was created elsewhere, as a CSI driver does.
func (c *Cloud) AttachVolume(providerID, name string, lun int32) {
	c.Do(func() {
		v, id := c.find(providerID), new(prefix+"Microsoft.Compute/disks/"+name)
		c.disks.Add(key(id), &armcompute.Disk{ID: id, Name: &name, ManagedBy: v.ID, Properties: &armcompute.DiskProperties{}})
		v.Properties.StorageProfile.DataDisks = append(v.Properties.StorageProfile.DataDisks, &armcompute.DataDisk{
			Name: &name, Lun: &lun, CreateOption: new(armcompute.DiskCreateOptionTypesAttach), ManagedDisk: &armcompute.ManagedDiskParameters{ID: id},
		})
	})
}

// RestoreOSDisk creates an unattached copy of a VM's system disk, with its tags, as a backup tool does.
func (c *Cloud) RestoreOSDisk(providerID string) {
	c.Do(func() {
		original := c.disks.Get(key(disksOf(c.find(providerID))[0].id))
		id := new(*original.ID + "-restored")
		c.disks.Add(key(id), &armcompute.Disk{ID: id, Name: new(*original.Name + "-restored"), Tags: maps.Clone(original.Tags), Properties: &armcompute.DiskProperties{}})
	})
}

// Tags returns a VM's tags.
func (c *Cloud) Tags(providerID string) map[string]*string {
	return fakecloud.Read(c.Cloud, func() map[string]*string { return c.find(providerID).Tags })
}
