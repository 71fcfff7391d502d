package v1beta1

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ProviderSpec describes an instance in the terms of one cloud. Exactly one member is set, and it
// matches the account's provider.
type ProviderSpec struct {
	// vsphere is a machine on VMware vSphere.
	// +optional
	VSphere *VSphereSpec `json:"vsphere,omitempty"`
	// openstack is a machine on OpenStack.
	// +optional
	OpenStack *OpenStackSpec `json:"openstack,omitempty"`
	// azure is a machine on Microsoft Azure.
	// +optional
	Azure *AzureSpec `json:"azure,omitempty"`
	// azureStackHub is a machine on Azure Stack Hub.
	// +optional
	AzureStackHub *AzureStackHubSpec `json:"azureStackHub,omitempty"`
	// aws is a machine on Amazon EC2.
	// +optional
	AWS *AWSSpec `json:"aws,omitempty"`
	// gcp is a machine on Google Compute Engine.
	// +optional
	GCP *GCPSpec `json:"gcp,omitempty"`
	// nutanix is a machine on Nutanix AHV.
	// +optional
	Nutanix *NutanixSpec `json:"nutanix,omitempty"`
	// ibmCloud is a machine on IBM Cloud VPC.
	// +optional
	IBMCloud *IBMCloudSpec `json:"ibmCloud,omitempty"`
	// powerVS is a machine on IBM Power Virtual Server.
	// +optional
	PowerVS *PowerVSSpec `json:"powerVS,omitempty"`
	// alibaba is a machine on Alibaba Cloud ECS.
	// +optional
	Alibaba *AlibabaSpec `json:"alibaba,omitempty"`
	// digitalOcean is a machine on DigitalOcean.
	// +optional
	DigitalOcean *DigitalOceanSpec `json:"digitalOcean,omitempty"`
	// hetzner is a machine on Hetzner Cloud.
	// +optional
	Hetzner *HetznerSpec `json:"hetzner,omitempty"`
	// kubeVirt is a machine on KubeVirt.
	// +optional
	KubeVirt *KubeVirtSpec `json:"kubeVirt,omitempty"`
	// linode is a machine on Linode.
	// +optional
	Linode *LinodeSpec `json:"linode,omitempty"`
	// openNebula is a machine on OpenNebula.
	// +optional
	OpenNebula *OpenNebulaSpec `json:"openNebula,omitempty"`
	// cloudDirector is a machine on VMware Cloud Director.
	// +optional
	CloudDirector *CloudDirectorSpec `json:"cloudDirector,omitempty"`
	// vultr is a machine on Vultr.
	// +optional
	Vultr *VultrSpec `json:"vultr,omitempty"`
	// libvirt is a machine on a hypervisor that runs libvirt and QEMU.
	// +optional
	Libvirt *LibvirtSpec `json:"libvirt,omitempty"`
	// bareMetal is a machine on a physical Host, controlled over Redfish.
	// +optional
	BareMetal *BareMetalSpec `json:"bareMetal,omitempty"`
	// userProvisioned is a machine on a Host that already runs an operating system.
	// +optional
	UserProvisioned *UserProvisionedSpec `json:"userProvisioned,omitempty"`
	// simulated is a machine on a simulated cloud, for trying things.
	// +optional
	Simulated *SimulatedSpec `json:"simulated,omitempty"`
	// external is a machine of an out-of-tree provider.
	// +optional
	External *ExternalSpec `json:"external,omitempty"`
}

// ProviderOverrides replace fields of a ProviderSpec, for a zone, a size or a fallback. At most one member is
// set, the same as in the spec. Each field that is given replaces the spec's field of that name, whole.
type ProviderOverrides struct {
	// vsphere replaces fields of provider.vsphere.
	// +optional
	VSphere *VSphereOverrides `json:"vsphere,omitempty"`
	// openstack replaces fields of provider.openstack.
	// +optional
	OpenStack *OpenStackOverrides `json:"openstack,omitempty"`
	// azure replaces fields of provider.azure.
	// +optional
	Azure *AzureOverrides `json:"azure,omitempty"`
	// azureStackHub replaces fields of provider.azureStackHub.
	// +optional
	AzureStackHub *AzureStackHubOverrides `json:"azureStackHub,omitempty"`
	// aws replaces fields of provider.aws.
	// +optional
	AWS *AWSOverrides `json:"aws,omitempty"`
	// gcp replaces fields of provider.gcp.
	// +optional
	GCP *GCPOverrides `json:"gcp,omitempty"`
	// nutanix replaces fields of provider.nutanix.
	// +optional
	Nutanix *NutanixOverrides `json:"nutanix,omitempty"`
	// ibmCloud replaces fields of provider.ibmCloud.
	// +optional
	IBMCloud *IBMCloudOverrides `json:"ibmCloud,omitempty"`
	// powerVS replaces fields of provider.powerVS.
	// +optional
	PowerVS *PowerVSOverrides `json:"powerVS,omitempty"`
	// alibaba replaces fields of provider.alibaba.
	// +optional
	Alibaba *AlibabaOverrides `json:"alibaba,omitempty"`
	// digitalOcean replaces fields of provider.digitalOcean.
	// +optional
	DigitalOcean *DigitalOceanOverrides `json:"digitalOcean,omitempty"`
	// hetzner replaces fields of provider.hetzner.
	// +optional
	Hetzner *HetznerOverrides `json:"hetzner,omitempty"`
	// kubeVirt replaces fields of provider.kubeVirt.
	// +optional
	KubeVirt *KubeVirtOverrides `json:"kubeVirt,omitempty"`
	// linode replaces fields of provider.linode.
	// +optional
	Linode *LinodeOverrides `json:"linode,omitempty"`
	// openNebula replaces fields of provider.openNebula.
	// +optional
	OpenNebula *OpenNebulaOverrides `json:"openNebula,omitempty"`
	// cloudDirector replaces fields of provider.cloudDirector.
	// +optional
	CloudDirector *CloudDirectorOverrides `json:"cloudDirector,omitempty"`
	// vultr replaces fields of provider.vultr.
	// +optional
	Vultr *VultrOverrides `json:"vultr,omitempty"`
	// libvirt replaces fields of provider.libvirt.
	// +optional
	Libvirt *LibvirtOverrides `json:"libvirt,omitempty"`
	// bareMetal replaces fields of provider.bareMetal.
	// +optional
	BareMetal *BareMetalOverrides `json:"bareMetal,omitempty"`
	// userProvisioned replaces fields of provider.userProvisioned.
	// +optional
	UserProvisioned *UserProvisionedOverrides `json:"userProvisioned,omitempty"`
	// simulated replaces fields of provider.simulated.
	// +optional
	Simulated *SimulatedOverrides `json:"simulated,omitempty"`
	// external replaces fields of provider.external.
	// +optional
	External *ExternalOverrides `json:"external,omitempty"`
}

// ExternalSpec describes a machine of an out-of-tree provider.
type ExternalSpec struct {
	// name is the provider's name, as in the account. It contains a dot, such as cloud.example.com.
	Name string `json:"name"`
	// config is an object that only the provider interprets.
	// +optional
	Config runtime.RawExtension `json:"config,omitzero"`
	// networks describe the instance's network interfaces, all of them and in order, if any needs an
	// address from an IPPool. The provider gets the addresses, and config says where each interface is connected.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=10
	Networks []ExternalNetwork `json:"networks,omitempty"`
}

// ExternalNetwork is a network interface of an out-of-tree provider's instance.
type ExternalNetwork struct {
	// ipPools name the IPPools from each of which the interface gets one static address.
	// +optional
	// +listType=set
	IPPools []string `json:"ipPools,omitempty"`
}

// ExternalOverrides replace fields of an ExternalSpec.
type ExternalOverrides struct {
	// config replaces the whole config.
	// +optional
	Config runtime.RawExtension `json:"config,omitzero"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []ExternalNetwork `json:"networks,omitempty"`
}

// IPPools implements IPPoolConfig.
func (s *ExternalSpec) IPPools() (names [][]string) {
	for _, network := range s.Networks {
		names = append(names, network.IPPools)
	}
	return names
}

// Summary implements ProviderConfig.
func (*ExternalSpec) Summary() ProviderSummary { return ProviderSummary{} }

// ProviderConfig is a member of ProviderSpec.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type ProviderConfig interface {
	Summary() ProviderSummary
}

// ImageConfig is a member of ProviderSpec that boots from an image, which a BootImage can supply.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type ImageConfig interface {
	// SetImage replaces the image with one in the form that Summary reports.
	SetImage(image string)
}

// ProviderSummary is what can be told of an instance from its spec, without asking the cloud.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type ProviderSummary struct {
	// InstanceType, Region and Zone are empty where the spec does not say.
	InstanceType, Region, Zone string
	// Hardware names the compute cluster or the hypervisor, in a cloud that has no zones of its own.
	Hardware string
	// Image is the boot image as one string, and is empty only if the spec selects none.
	Image string
	// Capacity contains cpu, memory and ResourceGPU where the spec states the size outright.
	Capacity corev1.ResourceList
	// Interruptible is true for spot and preemptible instances.
	Interruptible bool
	// EphemeralOSDisk is true if the cloud may wipe the system disk.
	EphemeralOSDisk bool
}

// Members returns the names of the members that are set. A valid spec has one.
func (p *ProviderSpec) Members() []string { return memberNames(p) }

// Members returns the names of the members that are set.
func (o *ProviderOverrides) Members() []string { return memberNames(o) }

// Config returns the member that is set, or nil.
func (p *ProviderSpec) Config() ProviderConfig {
	members := reflect.ValueOf(p).Elem()
	for i := range members.NumField() {
		if config, ok := members.Field(i).Interface().(ProviderConfig); ok && !members.Field(i).IsNil() {
			return config
		}
	}
	return nil
}

// Name returns the provider's name as a CloudAccount gives it, or "" if no member is set.
func (p *ProviderSpec) Name() string {
	if p.External != nil {
		return p.External.Name
	}
	if members := p.Members(); len(members) > 0 {
		return members[0]
	}
	return ""
}

// Summary returns the summary of the member that is set.
func (p *ProviderSpec) Summary() ProviderSummary {
	if config := p.Config(); config != nil {
		return config.Summary()
	}
	return ProviderSummary{}
}

// With returns a copy of the spec with the overrides applied in order. Overrides of another provider change nothing.
func (p *ProviderSpec) With(overrides ...ProviderOverrides) ProviderSpec {
	merged := p.DeepCopy()
	for _, layer := range overrides {
		if layer != (ProviderOverrides{}) {
			merged.override(layer.DeepCopy())
		}
	}
	return *merged
}

func (p *ProviderSpec) override(overrides *ProviderOverrides) {
	members := reflect.ValueOf(overrides).Elem()
	for i := range members.NumField() {
		if members.Field(i).IsNil() {
			continue
		}
		spec := reflect.ValueOf(p).Elem().FieldByName(members.Type().Field(i).Name)
		if spec.IsNil() {
			continue
		}
		for field, value := range members.Field(i).Elem().Fields() {
			if value.IsZero() {
				continue
			}
			// An override may be a pointer where the spec's field is not, so that it can say "false" or "none".
			target := spec.Elem().FieldByName(field.Name)
			if target.Type() != value.Type() {
				value = value.Elem()
			}
			target.Set(value)
		}
	}
}

func memberNames[T ProviderSpec | ProviderOverrides](union *T) []string {
	var names []string
	// Fields would also describe the members that are not set, at many times the cost.
	members := reflect.ValueOf(union).Elem()
	for i := range members.NumField() {
		if !members.Field(i).IsNil() {
			name, _, _ := strings.Cut(members.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}
