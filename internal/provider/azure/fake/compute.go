package fake

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

const (
	bootTime        = 40 * time.Second
	deleteTime      = 25 * time.Second
	reservationTime = 3 * time.Minute
)

type vm struct {
	armcompute.VirtualMachine
	power, failure string
	userData       []byte
	reboots        int
}

func (v *vm) state() string { return *v.Properties.ProvisioningState }

func (v *vm) providerID() string {
	return "azure:///subscriptions/" + strings.ToLower(Subscription) + "/resourceGroups/cluster-rg/providers/Microsoft.Compute/virtualMachines/" + *v.Name
}

func (v *vm) view() *armcompute.VirtualMachineInstanceView {
	statuses := []*armcompute.InstanceViewStatus{{Code: new("ProvisioningState/" + strings.ToLower(v.state()))}}
	if v.state() == "Failed" {
		statuses[0] = &armcompute.InstanceViewStatus{Code: new("ProvisioningState/failed/" + v.failure), Message: new("It failed: really.")}
	}
	if v.power != "" {
		statuses = append(statuses, &armcompute.InstanceViewStatus{Code: new("PowerState/" + v.power)})
	}
	return &armcompute.VirtualMachineInstanceView{Statuses: statuses}
}

func (c *Cloud) serveVM(call request) reply {
	v := c.vms.Get(call.key)
	switch {
	case call.Method == http.MethodPut && v != nil:
		return reject(http.StatusConflict, "PropertyChangeNotAllowed", "Changing property 'customData' is not allowed.")
	case call.Method == http.MethodPut:
		return c.createVM(call)
	case v == nil:
		return notFound(call)
	case call.action == "instanceView":
		return ok(v.view())
	case call.action == "retrieveBootDiagnosticsData":
		return ok(armcompute.RetrieveBootDiagnosticsDataResult{SerialConsoleLogBlobURI: new(c.URL + consoleBlob + "?sig=signature")})
	case call.action == "restart" && v.power != "running":
		return reject(http.StatusConflict, "OperationNotAllowed", "The operation requires the VM to be running.")
	case call.action == "restart":
		v.reboots++
		return accepted
	case call.action == "start":
		v.power = "starting"
		c.After(bootTime, func() { v.power = "running" })
		return accepted
	case call.Method == http.MethodPatch:
		return patchTags(call, &v.Tags, v.VirtualMachine)
	case call.Method == http.MethodDelete:
		if v.state() != "Deleting" {
			v.Properties.ProvisioningState = new("Deleting")
			c.After(deleteTime, func() { c.removeVM(v) })
		}
		return accepted
	}
	shown, properties := v.VirtualMachine, *v.Properties
	if shown.Properties = &properties; call.URL.Query().Get("$expand") == "instanceView" {
		properties.InstanceView = v.view()
	}
	return ok(shown)
}

func (c *Cloud) createVM(call request) reply {
	v := &vm{}
	if err := json.Unmarshal(call.body, &v.VirtualMachine); err != nil || v.Location == nil || v.Properties == nil || v.Properties.OSProfile == nil {
		return reject(http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid.")
	}
	c.LastVM = call.body
	if rejection, rejected := c.checkVM(v); rejected {
		c.reserved[key(v.Properties.NetworkProfile.NetworkInterfaces[0].ID)] = c.Now().Add(reservationTime)
		return rejection
	}
	v.Properties.OSProfile.CustomData = nil
	c.addVM(call.name, v, "Creating")
	failure := c.FailWith
	if c.Full {
		failure = "ZonalAllocationFailed"
	}
	c.After(bootTime, func() {
		switch {
		case v.state() != "Creating":
		case failure == "":
			v.Properties.ProvisioningState, v.power = new("Succeeded"), "running"
		default:
			v.Properties.ProvisioningState, v.failure = new("Failed"), failure
			if strings.HasPrefix(failure, "OSProvisioning") {
				v.power = "running"
			}
		}
	})
	return reply{http.StatusCreated, v.VirtualMachine}
}

func (c *Cloud) checkVM(v *vm) (_ reply, rejected bool) {
	p := v.Properties
	var err error
	if p.OSProfile.CustomData != nil {
		v.userData, err = base64.StdEncoding.DecodeString(*p.OSProfile.CustomData)
	}
	nic, image, linux := c.nics.Get(key(p.NetworkProfile.NetworkInterfaces[0].ID)), p.StorageProfile.ImageReference, p.OSProfile.LinuxConfiguration
	switch {
	case err != nil || len(v.userData) > 65535:
		return reject(http.StatusBadRequest, "InvalidParameter", "Custom data must be in Base64 encoding and at most 87380 characters."), true
	case linux == nil || linux.SSH == nil || !strings.HasPrefix(*linux.SSH.PublicKeys[0].KeyData, "ssh-"):
		return reject(http.StatusBadRequest, "InvalidParameter", "Authentication using either SSH or by user name and password must be enabled."), true
	case nic == nil:
		return reject(http.StatusNotFound, "NotFound", "The network interface was not found."), true
	case *nic.Properties.ProvisioningState != armnetwork.ProvisioningStateSucceeded:
		return reject(http.StatusTooManyRequests, "RetryableError", "A retryable error occurred."), true
	case image.Offer != nil && *image.Offer != strings.Split(Image, ":")[1]:
		return reject(http.StatusNotFound, "PlatformImageNotFound", "The platform image is not available."), true
	case p.AvailabilitySet != nil && c.sets.Get(key(p.AvailabilitySet.ID)) == nil:
		return reject(http.StatusNotFound, "NotFound", "The Resource 'Microsoft.Compute/availabilitySets' was not found."), true
	case c.OverQuota:
		return reject(http.StatusConflict, "OperationNotAllowed", "Operation could not be completed as it results in exceeding approved Total Regional Cores quota."), true
	}
	for _, disk := range disksOf(v) {
		if c.disks.Get(key(disk.id)) != nil {
			return reject(http.StatusConflict, "ConflictingUserInput", "Disk %s already exists. Only CreateOption.Attach is supported.", *disk.name), true
		}
	}
	return reply{}, false
}

type attachedDisk struct {
	id, name *string
	managed  *armcompute.ManagedDiskParameters
	option   *armcompute.DiskDeleteOptionTypes
}

func disksOf(v *vm) (disks []attachedDisk) {
	add := func(name *string, managed *armcompute.ManagedDiskParameters, option *armcompute.DiskDeleteOptionTypes) {
		disks = append(disks, attachedDisk{new(prefix + "Microsoft.Compute/disks/" + *name), name, managed, option})
	}
	storage := v.Properties.StorageProfile
	if storage.OSDisk != nil {
		add(storage.OSDisk.Name, storage.OSDisk.ManagedDisk, storage.OSDisk.DeleteOption)
	}
	for _, disk := range storage.DataDisks {
		add(disk.Name, disk.ManagedDisk, disk.DeleteOption)
	}
	return disks
}

// addVM creates the disks, which inherit the VM's tags, and attaches the interfaces.
func (c *Cloud) addVM(name string, v *vm, state string) *vm {
	v.ID, v.Name, v.Properties.ProvisioningState = new(prefix+"Microsoft.Compute/virtualMachines/"+name), &name, &state
	for _, disk := range disksOf(v) {
		disk.managed.ID = disk.id
		c.disks.Add(key(disk.id), &armcompute.Disk{
			ID: disk.id, Name: disk.name, ManagedBy: v.ID, Tags: maps.Clone(v.Tags), Properties: &armcompute.DiskProperties{ProvisioningState: new("Succeeded")},
		})
	}
	for _, nic := range v.Properties.NetworkProfile.NetworkInterfaces {
		c.nics.Get(key(nic.ID)).Properties.VirtualMachine = &armnetwork.SubResource{ID: v.ID}
	}
	return c.vms.Add(key(v.ID), v)
}

func (c *Cloud) removeVM(v *vm) {
	c.vms.Remove(key(v.ID))
	for _, disk := range disksOf(v) {
		if c.disks.Get(key(disk.id)).ManagedBy = nil; disk.option != nil && *disk.option == armcompute.DiskDeleteOptionTypesDelete {
			c.disks.Remove(key(disk.id))
		}
	}
	for _, attached := range v.Properties.NetworkProfile.NetworkInterfaces {
		nic := c.nics.Get(key(attached.ID))
		if attached.Properties != nil && attached.Properties.DeleteOption != nil {
			c.removeNIC(nic)
		}
		c.After(deleteTime, func() {
			if c.vms.Get(key(v.ID)) == nil {
				nic.Properties.VirtualMachine = nil
			}
		})
	}
}

func (c *Cloud) serveDisk(call request) reply {
	disk := c.disks.Get(call.key)
	switch {
	case disk == nil:
		return notFound(call)
	case call.Method == http.MethodPatch:
		return patchTags(call, &disk.Tags, disk)
	case call.Method == http.MethodDelete && disk.ManagedBy != nil:
		return reject(http.StatusConflict, "OperationNotAllowed", "Disk %s is attached to a VM.", call.name)
	case call.Method == http.MethodDelete:
		disk.Properties.ProvisioningState = new("Deleting")
		c.After(networkTime, func() { c.disks.Remove(call.key) })
		return accepted
	}
	return ok(disk)
}

func (c *Cloud) serveSet(call request) reply {
	set := c.sets.Get(call.key)
	if call.Method == http.MethodPut {
		set = &armcompute.AvailabilitySet{}
		if err := json.Unmarshal(call.body, set); err != nil || set.SKU == nil || *set.SKU.Name != "Aligned" {
			return reject(http.StatusBadRequest, "BadRequest", "VMs with managed disks need an aligned availability set.")
		}
		c.sets.Add(call.key, set)
	}
	if set == nil {
		return notFound(call)
	}
	set.Properties.VirtualMachines = nil
	for _, v := range c.vms.All(func(v *vm) bool {
		return v.Properties.AvailabilitySet != nil && key(v.Properties.AvailabilitySet.ID) == call.key
	}) {
		set.Properties.VirtualMachines = append(set.Properties.VirtualMachines, &armcompute.SubResource{ID: v.ID})
	}
	if call.Method != http.MethodDelete {
		return ok(set)
	}
	if set.Properties.VirtualMachines != nil {
		return reject(http.StatusConflict, "OperationNotAllowed", "Before deleting an Availability Set please ensure that it does not contain any VM.")
	}
	c.sets.Remove(call.key)
	return ok(nil)
}
