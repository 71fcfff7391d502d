package opennebula

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// template describes a new VM. It is sent as XML, since the other syntax cannot quote every value.
type template struct {
	XMLName xml.Name `xml:"TEMPLATE"`
	Name    string   `xml:"NAME"`
	CPU     string   `xml:"CPU"`
	// OpenNebula's default, qemu64, lacks instructions that RHEL 9 needs.
	CPUModel string `xml:"CPU_MODEL>MODEL"`
	VCPUs    int32  `xml:"VCPU"`
	Memory   int64  `xml:"MEMORY"`
	Disk     struct {
		Image string `xml:"IMAGE_ID"`
		Size  int64  `xml:"SIZE,omitempty"`
	} `xml:"DISK"`
	NICs     []nic        `xml:"NIC"`
	Graphics *graphics    `xml:"GRAPHICS"`
	Context  guestContext `xml:"CONTEXT"`
	mark
	Further []attribute `xml:",any"`
}

type nic struct {
	Network string `xml:"NETWORK_ID"`
	Model   string `xml:"MODEL"`
}

type graphics struct {
	Type           string `xml:"TYPE"`
	Listen         string `xml:"LISTEN"`
	RandomPassword string `xml:"RANDOM_PASSWD"`
}

type guestContext struct {
	Network  string `xml:"NETWORK"`
	Hostname string `xml:"SET_HOSTNAME"`
	UserData string `xml:"USER_DATA"`
	// Older versions of cloud-init know only the first spelling, and some images only the second.
	Encoding      string `xml:"USERDATA_ENCODING"`
	OtherEncoding string `xml:"USER_DATA_ENCODING"`
}

type attribute struct {
	XMLName xml.Name
	Value   string `xml:",chardata"`
}

// Create implements lifecycle.Client.
func (o *one) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec, t := ref.Config.OpenNebula, templateFor(ref, boot)
	var err error
	if t.Disk.Image, err = o.image(ctx, spec); err != nil {
		return nil, err
	}
	if t.NICs, err = o.adapters(ctx, spec.Networks); err != nil {
		return nil, err
	}
	document, err := xml.Marshal(t)
	if err != nil {
		return nil, err
	}
	const onHold = 0
	id, err := o.call(ctx, "one.vm.allocate", text(string(document)), value{Boolean: new(onHold)})
	if err != nil {
		return nil, err
	}
	return &server{Instance: cloud.Instance{ID: id, ProviderID: providerIDPrefix + id, Name: ref.Name, State: v1beta1.InstanceStarting}}, nil
}

func templateFor(ref cloud.Ref, boot cloud.Boot) template {
	spec := ref.Config.OpenNebula
	t := template{
		Name: ref.Name, VCPUs: spec.VCPUs, CPUModel: cmp.Or(spec.CPUModel, "host-passthrough"), Memory: spec.Memory.Value() >> 20, mark: mark(ref.Identity),
		Context: guestContext{Network: "YES", Hostname: ref.Name, UserData: base64.StdEncoding.EncodeToString(boot.UserData), Encoding: "base64", OtherEncoding: "base64"},
		CPU:     strconv.FormatFloat(float64(spec.CPU.MilliValue())/1000, 'f', -1, 64),
	}
	if spec.DiskSize != nil {
		t.Disk.Size = spec.DiskSize.Value() >> 20
	}
	if spec.EnableVNC {
		t.Graphics = &graphics{Type: "VNC", Listen: "0.0.0.0", RandomPassword: "YES"}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.TemplateAttributes)) {
		t.Further = append(t.Further, attribute{xml.Name{Local: key}, spec.TemplateAttributes[key]})
	}
	return t
}

// object is an image or a network.
type object struct {
	ID          string `xml:"ID"`
	Name        string `xml:"NAME"`
	Datastore   string `xml:"DATASTORE"`
	DatastoreID string `xml:"DATASTORE_ID"`
	Persistent  bool   `xml:"PERSISTENT"`
}

func (o object) describe() (id, name string) { return o.ID, o.Name }

func (o *one) objects(ctx context.Context, method string) ([]object, error) {
	var pool struct {
		Objects []object `xml:",any"`
	}
	err := o.read(ctx, &pool, method, number(visible), number(anyID), number(anyID))
	return pool.Objects, err
}

func (o *one) image(ctx context.Context, spec *v1beta1.OpenNebulaSpec) (string, error) {
	images, err := o.objects(ctx, "one.imagepool.info")
	if err != nil {
		return "", err
	}
	images = restapi.Where(images, func(i object) bool { return slices.Contains([]string{"", i.Datastore, i.DatastoreID}, spec.Datastore) })
	image, err := restapi.Choose(images, "provider.openNebula.image", spec.Image, object.describe)
	if err == nil && image.Persistent {
		err = cloud.Errorf(cloud.InvalidConfig, "provider.openNebula.image: %q is persistent, so the VM would write to the image itself", spec.Image)
	}
	return image.ID, err
}

func (o *one) adapters(ctx context.Context, names []string) ([]nic, error) {
	networks, err := o.objects(ctx, "one.vnpool.info")
	if err != nil {
		return nil, err
	}
	nics := make([]nic, len(names))
	for i, name := range names {
		network, err := restapi.Choose(networks, "provider.openNebula.networks", name, object.describe)
		if err != nil {
			return nil, err
		}
		nics[i] = nic{Network: network.ID, Model: "virtio"}
	}
	return nics, nil
}
