package gcp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (m *machine) instanceRequest(boot cloud.Boot) *compute.Instance {
	spec := m.spec
	instance := &compute.Instance{
		Name: m.name, MachineType: m.zonal("machineTypes", spec.MachineType), Labels: m.labels(spec.Labels),
		Disks: m.disks(), NetworkInterfaces: m.interfaces(), Tags: &compute.Tags{Items: spec.NetworkTags}, CanIpForward: spec.CanIPForward,
		Scheduling: scheduling(spec), MinCpuPlatform: spec.MinCPUPlatform, DeletionProtection: spec.DeletionProtection,
		Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: "user-data", Value: new(string(boot.UserData))}}},
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Metadata)) {
		instance.Metadata.Items = append(instance.Metadata.Items, &compute.MetadataItems{Key: key, Value: new(spec.Metadata[key])})
	}
	if spec.DeletionProtection {
		instance.Description = protectedByUs
	}
	if len(spec.ResourceManagerTags) > 0 {
		instance.Params = &compute.InstanceParams{ResourceManagerTags: spec.ResourceManagerTags}
	}
	if account := spec.ServiceAccount; account != nil {
		instance.ServiceAccounts = []*compute.ServiceAccount{{Email: account.Email, Scopes: account.Scopes}}
	}
	if gpus := spec.GPUs; gpus != nil {
		instance.GuestAccelerators = []*compute.AcceleratorConfig{{AcceleratorType: m.zonal("acceleratorTypes", gpus.Type), AcceleratorCount: int64(gpus.Count)}}
	}
	if shield := spec.ShieldedInstance; shield != nil {
		instance.ShieldedInstanceConfig = &compute.ShieldedInstanceConfig{
			EnableSecureBoot: shield.SecureBoot, EnableVtpm: *shield.VTPM, EnableIntegrityMonitoring: *shield.IntegrityMonitoring,
			// The SDK leaves out false, and these default to true.
			ForceSendFields: []string{"EnableVtpm", "EnableIntegrityMonitoring"},
		}
	}
	if spec.ConfidentialCompute != "" {
		instance.ConfidentialInstanceConfig = &compute.ConfidentialInstanceConfig{ConfidentialInstanceType: spec.ConfidentialCompute}
	}
	if spec.NestedVirtualization {
		instance.AdvancedMachineFeatures = &compute.AdvancedMachineFeatures{EnableNestedVirtualization: true}
	}
	return instance
}

func (m *machine) disks() []*compute.AttachedDisk {
	boot := m.disk(m.spec.BootDisk, m.spec.Image)
	boot.Boot = true
	for _, feature := range m.spec.GuestOSFeatures {
		boot.GuestOsFeatures = append(boot.GuestOsFeatures, &compute.GuestOsFeature{Type: feature})
	}
	disks := []*compute.AttachedDisk{boot}
	for i, data := range m.spec.DataDisks {
		disk := m.disk(data.GCPDisk, data.Image)
		disk.AutoDelete, disk.DeviceName = !data.Retain, fmt.Sprint("data-", i)
		disks = append(disks, disk)
	}
	return disks
}

func (m *machine) disk(from v1beta1.GCPDisk, image string) *compute.AttachedDisk {
	if image != "" && !strings.Contains(image, "/") {
		image = "projects/" + m.id + "/global/images/" + image
	}
	params := &compute.AttachedDiskInitializeParams{SourceImage: image, Labels: m.labels(m.spec.Labels, from.Labels), ResourceManagerTags: m.spec.ResourceManagerTags}
	if from.Size != nil {
		params.DiskSizeGb = from.Size.Value() >> 30
	}
	if from.Type != "" {
		params.DiskType = m.zonal("diskTypes", from.Type)
	}
	disk := &compute.AttachedDisk{AutoDelete: true, InitializeParams: params, ForceSendFields: []string{"AutoDelete"}}
	if from.KMSKey != "" {
		disk.DiskEncryptionKey = &compute.CustomerEncryptionKey{KmsKeyName: from.KMSKey, KmsKeyServiceAccount: from.KMSKeyServiceAccount}
	}
	return disk
}

func (m *machine) interfaces() (nics []*compute.NetworkInterface) {
	for _, from := range m.spec.NetworkInterfaces {
		nic, owner := &compute.NetworkInterface{}, "projects/"+cmp.Or(from.Project, m.id)
		if from.Network != "" {
			nic.Network = owner + "/global/networks/" + from.Network
		}
		if from.Subnetwork != "" {
			nic.Subnetwork = owner + "/regions/" + regionOf(m.zone) + "/subnetworks/" + from.Subnetwork
		}
		if from.IPv6 {
			nic.StackType = "IPV4_IPV6"
		}
		if from.PublicIP {
			nic.AccessConfigs = []*compute.AccessConfig{{Type: "ONE_TO_ONE_NAT", Name: "External NAT"}}
		}
		nics = append(nics, nic)
	}
	return nics
}

func scheduling(spec *v1beta1.GCPSpec) *compute.Scheduling {
	result := &compute.Scheduling{OnHostMaintenance: strings.ToUpper(spec.OnHostMaintenance), AutomaticRestart: spec.AutomaticRestart}
	if spec.Summary().Interruptible {
		result.AutomaticRestart, result.Preemptible = new(false), true
	}
	if spec.Market == v1beta1.GCPMarketSpot {
		// A stopped instance tells that it was preempted, and a deleted one does not.
		result.ProvisioningModel, result.InstanceTerminationAction = "SPOT", "STOP"
	}
	return result
}
