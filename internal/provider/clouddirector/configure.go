package clouddirector

import (
	"context"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// nextChange returns the first thing that a VM which is off still lacks. Power is the last.
func (o *organization) nextChange(ctx context.Context, ref cloud.Ref, boot cloud.Boot, vm *vm) (change, error) {
	spec := ref.Config.CloudDirector
	if wanted, differs := vm.Hardware.resized(spec); differs {
		return reconfigure("resizing the VM", vm, vm.Description, &wanted), nil
	}
	if !vm.hasUserData(ref) {
		return change{"setting the VM's user data", http.MethodPut, vm.path() + "/productSections", "productSections", propertiesOf(ref, boot)}, nil
	}
	if missing, err := o.missingMetadata(ctx, vm, spec.Metadata); err != nil || len(missing.Entries) > 0 {
		return change{"setting the VM's metadata", http.MethodPost, vm.path() + "/metadata", "metadata", missing}, err
	}
	return power(vm, "powerOn"), nil
}

func power(vm *vm, action string) change {
	return change{doing: "asking the VM to " + action, method: http.MethodPost, path: vm.path() + "/power/action/" + action}
}

// reconfigure always sends the description, which contains the mark. A section that is left out stays as it is.
func reconfigure(doing string, vm *vm, description string, wanted *hardware) change {
	return change{doing, http.MethodPost, vm.path() + "/action/reconfigureVm", "vm", struct {
		XMLName xml.Name `xml:"Vm"`
		namespaces
		Name        string    `xml:"name,attr"`
		Description string    `xml:"Description"`
		Hardware    *hardware `xml:"VmSpecSection"`
	}{namespaces: declared, Name: vm.Name, Description: description, Hardware: wanted}}
}

// hardware is a VmSpecSection.
type hardware struct {
	Modified       bool         `xml:"Modified,attr"`
	Info           string       `xml:"ovf:Info"`
	CPUs           int32        `xml:"NumCpus"`
	CoresPerSocket int32        `xml:"NumCoresPerSocket"`
	MemoryMB       int64        `xml:"MemoryResourceMb>Configured"`
	Disks          *diskSection `xml:"DiskSection"`
}

type diskSection struct {
	Settings []disk `xml:"DiskSettings"`
}

type disk struct {
	ID      string `xml:"DiskId"`
	SizeMB  int64  `xml:"SizeMb"`
	Unit    int    `xml:"UnitNumber"`
	Bus     int    `xml:"BusNumber"`
	Adapter string `xml:"AdapterType"`
	Thin    *bool  `xml:"ThinProvisioned"`
	// Named is set for a disk that exists apart from the VM, such as a persistent volume.
	Named          *reference `xml:"Disk"`
	StorageProfile *reference `xml:"StorageProfile"`
	OwnProfile     bool       `xml:"overrideVmDefault"`
	IOPS           *iops      `xml:"IopsAllocation"`
}

type iops struct {
	Reservation int64 `xml:"Reservation"`
}

func (h hardware) disks() []disk {
	if h.Disks == nil {
		return nil
	}
	return h.Disks.Settings
}

var adapterTypes = map[v1beta1.CloudDirectorBusType]string{
	v1beta1.CloudDirectorBusIDE: "1", v1beta1.CloudDirectorBusParallel: "3", v1beta1.CloudDirectorBusSAS: "4",
	v1beta1.CloudDirectorBusParavirtual: "5", v1beta1.CloudDirectorBusSATA: "6", v1beta1.CloudDirectorBusNVMe: "7",
}

// resized returns the hardware that the config asks for. Its disks are nil if they stay, since Cloud
// Director rejects settings that change nothing.
func (h hardware) resized(spec *v1beta1.CloudDirectorSpec) (wanted hardware, differs bool) {
	wanted = hardware{Modified: true, CPUs: h.CPUs, CoresPerSocket: h.CoresPerSocket, MemoryMB: h.MemoryMB}
	unchanged := wanted
	if spec.CPUs > 0 {
		wanted.CPUs = spec.CPUs
	}
	if spec.CoresPerSocket > 0 {
		wanted.CoresPerSocket = spec.CoresPerSocket
	} else if wanted.CPUs%max(1, wanted.CoresPerSocket) != 0 {
		wanted.CoresPerSocket = 1
	}
	if spec.Memory != nil {
		wanted.MemoryMB = spec.Memory.Value() >> 20
	}
	disks := slices.Clone(h.disks())
	if i := slices.IndexFunc(disks, func(d disk) bool { return d.Named == nil }); i >= 0 {
		system := &disks[i]
		if spec.DiskSize != nil {
			system.SizeMB = max(system.SizeMB, spec.DiskSize.Value()>>20)
		}
		if spec.DiskBusType != "" {
			system.Adapter = adapterTypes[spec.DiskBusType]
		}
		if spec.DiskIOPS > 0 {
			system.IOPS = &iops{int64(spec.DiskIOPS)}
		}
		if !reflect.DeepEqual(disks, h.disks()) {
			wanted.Disks = &diskSection{disks}
		}
	}
	return wanted, wanted != unchanged
}

// instanceIDProperty is what cloud-init calls it. A template may declare it, but not with the Machine's key.
const instanceIDProperty = "instance-id"

func (v *vm) hasUserData(ref cloud.Ref) bool {
	for _, property := range v.Properties {
		if property.Key == instanceIDProperty && property.Value.Text == ref.Key {
			return true
		}
	}
	return false
}

type productSections struct {
	XMLName xml.Name `xml:"ProductSectionList"`
	namespaces
	Info       string     `xml:"ovf:ProductSection>ovf:Info"`
	Properties []property `xml:"ovf:ProductSection>ovf:Property"`
}

type property struct {
	Key          string `xml:"ovf:key,attr"`
	Type         string `xml:"ovf:type,attr"`
	Configurable bool   `xml:"ovf:userConfigurable,attr"`
	Value        struct {
		Text string `xml:"ovf:value,attr"`
	} `xml:"ovf:Value"`
}

func propertiesOf(ref cloud.Ref, boot cloud.Boot) productSections {
	data := base64.StdEncoding.EncodeToString(boot.UserData)
	values := map[string]string{"hostname": ref.Name, "user-data": data}
	if boot.Format == cloud.Ignition {
		encoding := "base64"
		if boot.Gzipped {
			encoding = "gzip+base64"
		}
		values = map[string]string{"guestinfo.hostname": ref.Name, "guestinfo.ignition.config.data": data, "guestinfo.ignition.config.data.encoding": encoding}
	}
	values[instanceIDProperty] = ref.Key
	sections := productSections{namespaces: declared}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entry := property{Key: key, Type: "string", Configurable: true}
		entry.Value.Text = values[key]
		sections.Properties = append(sections.Properties, entry)
	}
	return sections
}

type metadata struct {
	XMLName xml.Name `xml:"Metadata"`
	namespaces
	Entries []metadataEntry `xml:"MetadataEntry"`
}

type metadataEntry struct {
	Key   string `xml:"Key"`
	Typed struct {
		Type  string `xml:"xsi:type,attr"`
		Value string `xml:"Value"`
	} `xml:"TypedValue"`
}

func (o *organization) missingMetadata(ctx context.Context, vm *vm, wanted map[string]string) (metadata, error) {
	present, missing := metadata{}, metadata{namespaces: declared}
	if len(wanted) == 0 {
		return missing, nil
	}
	if err := o.read(ctx, vm.path()+"/metadata", &present); err != nil {
		return missing, fmt.Errorf("reading the VM's metadata: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if !slices.ContainsFunc(present.Entries, func(e metadataEntry) bool { return e.Key == key && e.Typed.Value == wanted[key] }) {
			entry := metadataEntry{Key: key}
			entry.Typed.Type, entry.Typed.Value = "MetadataStringValue", wanted[key]
			missing.Entries = append(missing.Entries, entry)
		}
	}
	return missing, nil
}
