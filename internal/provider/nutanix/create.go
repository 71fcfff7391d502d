package nutanix

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// reservation is an idempotence identifier: a UUID that Prism Central keeps under a name of the client's.
type reservation struct {
	Name     string   `json:"client_identifier"`
	Count    int      `json:"count"`
	UUIDList []string `json:"uuid_list,omitempty"`
}

func reservationName(id cloud.Identity) string { return id.UUID("vm") }

func reservationPath(id cloud.Identity) string {
	return "/idempotence_identifiers/" + reservationName(id)
}

// Create implements lifecycle.Client.
func (p *prism) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.Nutanix
	found, err := p.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	id, err := p.reserve(ctx, ref.Identity)
	if err != nil {
		return nil, err
	}
	request, err := requestFor(id, ref, boot, found)
	if err != nil {
		return nil, err
	}
	var vm v3.VMIntentResource
	err = restapi.Classify(p.api.JSON(ctx, http.MethodPost, "/vms", request, &vm), capacityRules)
	if cloud.KindOf(err) == cloud.Transient && restapi.IsStatus(err, http.StatusUnprocessableEntity) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "creating the VM: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("creating the VM: %w", err)
	}
	return new(serverOf(&vm)), nil
}

// reserve returns a new UUID. An earlier one may have been spent on a VM that found no capacity.
func (p *prism) reserve(ctx context.Context, id cloud.Identity) (string, error) {
	if err := p.release(ctx, id); err != nil {
		return "", err
	}
	reserved := reservation{Name: reservationName(id), Count: 1}
	if err := p.api.JSON(ctx, http.MethodPost, "/idempotence_identifiers", reserved, &reserved); err != nil {
		return "", fmt.Errorf("reserving a UUID for the VM: %w", err)
	}
	if len(reserved.UUIDList) == 0 {
		return "", errors.New("reserving a UUID for the VM: the reply has none")
	}
	return reserved.UUIDList[0], nil
}

func (p *prism) release(ctx context.Context, id cloud.Identity) error {
	if err := restapi.IgnoreNotFound(p.api.JSON(ctx, http.MethodDelete, reservationPath(id), nil, nil)); err != nil {
		return fmt.Errorf("releasing the VM's reserved UUID: %w", err)
	}
	return nil
}

func requestFor(id string, ref cloud.Ref, boot cloud.Boot, found resolved) (*v3.VMIntentInput, error) {
	spec := ref.Config.Nutanix
	description, err := lifecycle.Marked("", ref.Identity, maxDescription)
	if err != nil {
		return nil, err
	}
	configDrive, err := json.Marshal(map[string]string{"hostname": ref.Name, "uuid": id})
	if err != nil {
		return nil, err
	}
	resources := &v3.VMResources{
		NumSockets: new(int64(spec.VCPUSockets)), NumVcpusPerSocket: new(int64(spec.VCPUsPerSocket)), MemorySizeMib: mebibytes(spec.Memory),
		EnableCPUPassthrough: &spec.CPUPassthrough, PowerState: new("ON"), HardwareClockTimezone: new("UTC"),
		DiskList: disksOf(spec, found.images), GpuList: found.gpus,
		GuestCustomization: &v3.GuestCustomization{CloudInit: &v3.GuestCustomizationCloudInit{
			UserData: new(base64.StdEncoding.EncodeToString(boot.UserData)), MetaData: new(base64.StdEncoding.EncodeToString(configDrive)),
		}},
	}
	for _, subnet := range found.subnets {
		resources.NicList = append(resources.NicList, &v3.VMNic{SubnetReference: subnet})
	}
	switch spec.BootType {
	case v1beta1.NutanixBootUEFI:
		resources.BootConfig = &v3.VMBootConfig{BootType: new("UEFI")}
	case v1beta1.NutanixBootSecure:
		resources.BootConfig, resources.MachineType = &v3.VMBootConfig{BootType: new("SECURE_BOOT")}, new("Q35")
	default:
		// The default order would boot from a CD-ROM among the data disks.
		resources.BootConfig = &v3.VMBootConfig{BootDevice: &v3.VMBootDevice{DiskAddress: resources.DiskList[0].DeviceProperties.DiskAddress}}
	}
	metadata := &v3.Metadata{Kind: new("vm"), UUID: &id, ProjectReference: found.project}
	if len(spec.Categories) > 0 {
		metadata.UseCategoriesMapping, metadata.CategoriesMapping = new(true), map[string][]string{}
	}
	for _, category := range spec.Categories {
		metadata.CategoriesMapping[category.Key] = append(metadata.CategoriesMapping[category.Key], category.Value)
	}
	return &v3.VMIntentInput{
		Metadata: metadata, Spec: &v3.VM{Name: &ref.Name, Description: &description, ClusterReference: found.cluster, Resources: resources},
	}, nil
}

func mebibytes(size *resource.Quantity) *int64 {
	if size == nil {
		return nil
	}
	return new(size.Value() >> 20)
}

// disksOf puts the system disk at SCSI 0, and each disk with no index in the first place that no other claims.
func disksOf(spec *v1beta1.NutanixSpec, images map[string]*v3.Reference) []*v3.VMDisk {
	disks := append([]v1beta1.NutanixDisk{{Image: spec.Image, Size: spec.SystemDiskSize, Adapter: v1beta1.NutanixAdapterSCSI, DeviceIndex: new(int32(0))}}, spec.DataDisks...)
	taken := map[v1beta1.NutanixAdapter][]int32{}
	for _, disk := range disks {
		if disk.DeviceIndex != nil {
			taken[disk.Adapter] = append(taken[disk.Adapter], *disk.DeviceIndex)
		}
	}
	var list []*v3.VMDisk
	for _, disk := range disks {
		if disk.DeviceIndex == nil {
			free := int32(0)
			for slices.Contains(taken[disk.Adapter], free) {
				free++
			}
			disk.DeviceIndex, taken[disk.Adapter] = &free, append(taken[disk.Adapter], free)
		}
		list = append(list, diskOf(disk, images[disk.Image]))
	}
	return list
}

func diskOf(disk v1beta1.NutanixDisk, image *v3.Reference) *v3.VMDisk {
	device := &v3.VMDisk{DataSourceReference: image, DiskSizeMib: mebibytes(disk.Size), DeviceProperties: &v3.VMDiskDeviceProperties{
		DeviceType: new("DISK"), DiskAddress: &v3.DiskAddress{AdapterType: new(string(disk.Adapter)), DeviceIndex: new(int64(*disk.DeviceIndex))},
	}}
	if disk.DeviceType == v1beta1.NutanixDeviceCDROM {
		device.DeviceProperties.DeviceType = new("CDROM")
	}
	var storage v3.VMStorageConfig
	if disk.FlashMode {
		storage.FlashMode, device.StorageConfig = "ENABLED", &storage
	}
	if disk.StorageContainerUUID != "" {
		storage.StorageContainerReference = &v3.StorageContainerReference{Kind: "storage_container", UUID: disk.StorageContainerUUID}
		device.StorageConfig = &storage
	}
	return device
}
