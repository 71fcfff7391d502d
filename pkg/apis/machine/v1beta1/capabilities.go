package v1beta1

import "strings"

// ProviderCapabilities are what Remuda has to know about a provider in places that link none, such as the
// API server. The zero value is an ordinary cloud. Code outside the providers reads these, and never
// compares a provider's name.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type ProviderCapabilities struct {
	// WorkloadIdentity is true if an account may select it in place of a Secret.
	WorkloadIdentity bool
	// ControlPlane is true if a ControlPlaneMachineSet may use the provider.
	ControlPlane bool

	// MaxInstanceName is the longest name of an instance, where that is less than a DNS label.
	MaxInstanceName int
	// SingleHyphens is true if an instance cannot have its Node's name when that has two hyphens in a row.
	SingleHyphens bool
	// Architecture is set if all instances have the same one.
	Architecture string
	// ImageOptional is true if an instance needs no image, and a BootImage may replace one that is given.
	ImageOptional bool
	// SizeFromImage is true if an instance whose spec states no size has that of its image.
	SizeFromImage bool
	// Priced is true if the cloud's API tells what a size costs.
	Priced bool

	// Preinstalled is true if the host already runs a system, and is joined by a shell script.
	Preinstalled bool
	// NoIgnition is true if Ignition cannot read the user data that the provider passes.
	NoIgnition bool
	// AmazonLinux is true if the profiles amzn2 and al2023 can run there.
	AmazonLinux bool
	// ISCSI is true if the cloud's volumes need an iSCSI initiator on the node.
	ISCSI bool
	// QEMUGuestAgent is true if the cloud learns an instance's addresses from that agent.
	QEMUGuestAgent bool
	// InterruptionNotice names the dialect of the metadata service that warns a spot instance, where only
	// the instance itself is told in time.
	InterruptionNotice string
	// PublicFirstInterface is true if an instance's default route is public, and its private network is on another interface.
	PublicFirstInterface bool
	// ExposedUserData is true if the user data is served without a login, until the provider withdraws it.
	ExposedUserData bool
	// DerivedMACs is true if an instance's several network interfaces get MAC addresses that follow from its key.
	DerivedMACs bool
	// InterfaceDrivers are the kernel drivers of its interfaces, separated by spaces.
	InterfaceDrivers string

	// NoCloudController is true if no cloud-controller-manager knows the instances.
	NoCloudController bool
	// CloudControllerNeedsProviderID is true if the cloud-controller-manager finds an instance only by
	// its Node's providerID, or by a name that the cloud chose.
	CloudControllerNeedsProviderID bool
	// LoadBalancerEgress is true if a load balancer may be an instance's only way out, so that its kubelet
	// could not finish a drain once it had left.
	LoadBalancerEgress bool
	// NumberedZones is true if zones are digits, and a Node's zone label is "<region>-<digit>".
	NumberedZones bool
	// CSIZoneLabel is the label by which the cloud's CSI driver ties a volume to a zone.
	CSIZoneLabel string
}

var builtInCapabilities = map[string]ProviderCapabilities{
	"alibaba": {CloudControllerNeedsProviderID: true},
	"aws": {
		WorkloadIdentity: true, ControlPlane: true, AmazonLinux: true, InterruptionNotice: "aws",
		CloudControllerNeedsProviderID: true, CSIZoneLabel: "topology.ebs.csi.aws.com/zone",
	},
	"azure": {
		WorkloadIdentity: true, ControlPlane: true, InterruptionNotice: "azure",
		LoadBalancerEgress: true, NumberedZones: true, CSIZoneLabel: "topology.disk.csi.azure.com/zone",
	},
	"azureStackHub":   {LoadBalancerEgress: true},
	"bareMetal":       {NoIgnition: true, NoCloudController: true, ExposedUserData: true},
	"cloudDirector":   {SizeFromImage: true},
	"digitalOcean":    {Priced: true, PublicFirstInterface: true},
	"gcp":             {WorkloadIdentity: true, ControlPlane: true, InterruptionNotice: "gcp", CSIZoneLabel: "topology.gke.io/zone"},
	"hetzner":         {Priced: true, PublicFirstInterface: true},
	"kubeVirt":        {QEMUGuestAgent: true},
	"libvirt":         {ControlPlane: true, NoCloudController: true, DerivedMACs: true, InterfaceDrivers: "virtio_net"},
	"linode":          {Priced: true, SingleHyphens: true},
	"nutanix":         {ControlPlane: true, ISCSI: true},
	"openNebula":      {NoIgnition: true},
	"openstack":       {ControlPlane: true, CSIZoneLabel: "topology.cinder.csi.openstack.org/zone"},
	"powerVS":         {MaxInstanceName: 47, Architecture: "ppc64le"},
	"simulated":       {ControlPlane: true, ImageOptional: true, AmazonLinux: true, Priced: true},
	"userProvisioned": {Preinstalled: true, AmazonLinux: true, NoCloudController: true},
	"vsphere":         {ControlPlane: true, SizeFromImage: true, DerivedMACs: true, InterfaceDrivers: "vmxnet3 e1000 e1000e"},
	"vultr":           {Priced: true, PublicFirstInterface: true},
}

// outOfTreeCapabilities forbid nothing. The API server cannot ask such a provider, which reports what it
// cannot do in the conditions of its account or Machine.
var outOfTreeCapabilities = ProviderCapabilities{WorkloadIdentity: true, ControlPlane: true, AmazonLinux: true, Priced: true}

// IsOutOfTree reports whether a provider's name is that of an out-of-tree provider.
func IsOutOfTree(provider string) bool { return strings.Contains(provider, ".") }

// CapabilitiesOf returns those of a provider, named as in a CloudAccount.
func CapabilitiesOf(provider string) ProviderCapabilities {
	if IsOutOfTree(provider) {
		return outOfTreeCapabilities
	}
	return builtInCapabilities[provider]
}

// Capabilities returns those of the member that is set.
func (p *ProviderSpec) Capabilities() ProviderCapabilities {
	capabilities := CapabilitiesOf(p.Name())
	if p.Libvirt != nil {
		capabilities.QEMUGuestAgent = p.Libvirt.usesForeignDHCP()
	}
	return capabilities
}

// IPPoolConfig is a member of ProviderSpec whose instances can get addresses from IPPools.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type IPPoolConfig interface {
	// IPPools returns, for each network interface in order, the IPPools that each give it one address.
	IPPools() [][]string
}

// IPPools returns those of the member that is set, or nil if it can name none.
func (p *ProviderSpec) IPPools() [][]string {
	if config, ok := p.Config().(IPPoolConfig); ok {
		return config.IPPools()
	}
	return nil
}
