package fake

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
)

type VM struct {
	id, name, description string
	Status, reboots       int
	deployed              bool
	// Task is running, or is the last one if that failed.
	Task *Task
	// Added is the request that created the VM, and hardware has the leaves of its VmSpecSection.
	Added                            url.Values
	Hardware                         row
	properties, BootedWith, Metadata row
	NamedDisk                        string
}

func (vm *VM) busy() bool { return vm.Task != nil && vm.Task.Status == "running" }

func (vm *VM) String() string {
	var tasks, named string
	if vm.Task != nil {
		tasks = "<Tasks>" + vm.Task.String() + "</Tasks>"
	}
	if vm.NamedDisk != "" {
		named = fmt.Sprintf(`<DiskSettings><DiskId>2001</DiskId><SizeMb>1</SizeMb><Disk href=%q/></DiskSettings>`, vm.NamedDisk)
	}
	h := vm.Hardware
	return fmt.Sprintf(`<Vm xmlns=%q xmlns:ovf=%q href="%s/vApp/vm-%s" name=%q status="%d" deployed="%t"><Description>%s</Description>%s
<NetworkConnectionSection><PrimaryNetworkConnectionIndex>0</PrimaryNetworkConnectionIndex>
<NetworkConnection><NetworkConnectionIndex>0</NetworkConnectionIndex><IpAddress>192.0.2.1</IpAddress></NetworkConnection>
<NetworkConnection><NetworkConnectionIndex>1</NetworkConnectionIndex><IpAddress>198.51.100.1</IpAddress></NetworkConnection></NetworkConnectionSection>
<ovf:ProductSection>%s</ovf:ProductSection>
<VmSpecSection Modified="false"><ovf:Info>Hardware</ovf:Info><NumCpus>%s</NumCpus><NumCoresPerSocket>%s</NumCoresPerSocket><MemoryResourceMb><Configured>%s</Configured></MemoryResourceMb>
<DiskSection><DiskSettings><DiskId>2000</DiskId><SizeMb>%s</SizeMb><AdapterType>%s</AdapterType><IopsAllocation><Reservation>%s</Reservation></IopsAllocation></DiskSettings>%s</DiskSection>
</VmSpecSection></Vm>`, vcloudNS, ovfNS, PublicURL, vm.id, vm.name, vm.Status, vm.deployed, html.EscapeString(vm.description), tasks,
		each(vm.properties, `<ovf:Property ovf:key="%s" ovf:value=""><ovf:Value ovf:value="%s"/></ovf:Property>`),
		h["NumCpus"], h["NumCoresPerSocket"], h["Configured"], h["SizeMb"], h["AdapterType"], h["Reservation"], named)
}

func (f *Fake) add(name string) *VM {
	id := uuid.NewString()
	return f.vms.Add(id, &VM{
		id: id, name: name, properties: row{"instance-id": "id-ovf", "user-data": ""}, Metadata: row{},
		Hardware: row{"NumCpus": "2", "NumCoresPerSocket": "2", "Configured": "1024", "SizeMb": "10240", "AdapterType": "3", "Reservation": "0"},
	})
}

func (f *Fake) recompose(w http.ResponseWriter, r *http.Request) {
	body, ok := decode(w, r, "recomposeVAppParams", "RecomposeVAppParams")
	name := body.Get("SourcedItem/VmGeneralParams/Name")
	switch {
	case !ok:
	case f.vAppBusy:
		reject(w, http.StatusBadRequest, "BUSY_ENTITY", "The entity is busy completing an operation.")
	case len(f.vms.All(func(vm *VM) bool { return vm.name == name })) > 0:
		reject(w, http.StatusBadRequest, "DUPLICATE_NAME", "A VM with this name already exists in the vApp.")
	case body.Get("SourcedItem/Source/@href") != PublicURL+"/vAppTemplate/vm-0" || !body.Has("SourcedItem/InstantiationParams/NetworkConnectionSection/ovf:Info"):
		reject(w, http.StatusBadRequest, "BAD_REQUEST", "The request is not valid.")
	default:
		vm := f.add(name)
		f.vAppBusy, vm.Added = true, body
		// Longer than the provider's ListLag, and the description comes at the end.
		f.begin(w, vm, 70*time.Second, func() string {
			if f.vAppBusy = false; f.OverQuota {
				f.vms.Remove(vm.id)
				return "The requested operation will exceed the VDC's storage quota."
			}
			vm.Status, vm.description = 8, body.Get("SourcedItem/VmGeneralParams/Description")
			return ""
		})
	}
}

func (f *Fake) serveVM(w http.ResponseWriter, r *http.Request) {
	vm, call := f.vms.Get(strings.TrimPrefix(r.PathValue("vm"), "vm-")), r.Method+" "+r.PathValue("action")
	switch {
	case vm == nil || f.Unreadable:
		reject(w, http.StatusForbidden, "ACCESS_TO_RESOURCE_IS_FORBIDDEN", "Either you need some rights, or the target entity is invalid.")
	case call == "GET ":
		_, _ = fmt.Fprint(w, vm)
	case call == "GET metadata":
		_, _ = fmt.Fprint(w, "<Metadata>", each(vm.Metadata, "<MetadataEntry><Key>%s</Key><TypedValue><Value>%s</Value></TypedValue></MetadataEntry>"), "</Metadata>")
	case vm.busy() || call == "DELETE " && f.vAppBusy:
		reject(w, http.StatusBadRequest, "BUSY_ENTITY", "The entity is busy completing an operation.")
	default:
		f.changeVM(w, r, vm, call)
	}
}

func (f *Fake) changeVM(w http.ResponseWriter, r *http.Request, vm *VM, call string) {
	with := func(media, root string, apply func(url.Values) string) {
		if body, ok := decode(w, r, media, root); ok {
			f.begin(w, vm, 5*time.Second, func() string { return apply(body) })
		}
	}
	switch {
	case call == "POST action/reconfigureVm":
		with("vm", "Vm", func(body url.Values) string { return f.reconfigure(vm, body) })
	case call == "PUT productSections":
		with("productSections", "ProductSectionList", func(body url.Values) string {
			vm.properties = pairs(body["ovf:ProductSection/ovf:Property/@ovf:key"], body["ovf:ProductSection/ovf:Property/ovf:Value/@ovf:value"])
			return ""
		})
	case call == "POST metadata":
		with("metadata", "Metadata", func(body url.Values) string {
			maps.Copy(vm.Metadata, pairs(body["MetadataEntry/Key"], body["MetadataEntry/TypedValue/Value"]))
			return ""
		})
	case call == "POST power/action/powerOn" && vm.Status == 8:
		f.begin(w, vm, 15*time.Second, func() string {
			if f.Full {
				return "the fake has insufficient memory" // Cloud Director's words are not known
			}
			vm.Status, vm.deployed, vm.BootedWith = 4, true, vm.properties
			return ""
		})
	case call == "POST power/action/reset" && vm.Status == 4:
		f.begin(w, vm, 5*time.Second, func() string { vm.reboots++; return "" })
	case call == "POST action/undeploy" && vm.deployed:
		with("undeployVAppParams", "UndeployVAppParams", func(url.Values) string { vm.Status, vm.deployed = 8, false; return "" })
	case call == "POST disk/action/detach":
		with("diskAttachOrDetachParams", "DiskAttachOrDetachParams", func(body url.Values) string {
			vm.NamedDisk = strings.TrimPrefix(vm.NamedDisk, body.Get("Disk/@href"))
			return ""
		})
	case call == "DELETE " && !vm.deployed && vm.NamedDisk == "":
		f.vAppBusy = true
		f.begin(w, vm, 15*time.Second, func() string { f.vms.Remove(vm.id); f.vAppBusy = false; return "" })
	default:
		reject(w, http.StatusBadRequest, "BAD_REQUEST", "The requested operation could not be executed in the VM's state.")
	}
}

func (f *Fake) reconfigure(vm *VM, body url.Values) string {
	vm.name, vm.description = body.Get("@name"), body.Get("Description")
	if body.Get("VmSpecSection/@Modified") != "true" || f.FixedSize {
		return ""
	}
	if vm.Status != 8 {
		return "The VM must be powered off."
	}
	for path := range body {
		if leaf := path[strings.LastIndex(path, "/")+1:]; vm.Hardware[leaf] != "" {
			vm.Hardware[leaf] = body.Get(path)
		}
	}
	return ""
}
