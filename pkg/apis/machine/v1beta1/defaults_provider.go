package v1beta1

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *AlibabaSpec) defaults(d defaulter) {
	fixed(d, &s.Market, AlibabaMarketOnDemand)
	redundant(d, &s.Tenancy, "default")
}

func (s *AlibabaDisk) defaults(d defaulter) { fixed(d, &s.Category, "cloud_essd") }

// The tenancy "default" is not redundant here: in a dedicated VPC, absence means dedicated.
func (s *AWSSpec) defaults(d defaulter) {
	fixed(d, &s.Market, AWSMarketOnDemand)
	fixed(d, &s.NetworkInterfaceType, "ENA")
	fixed(d, &s.ConfidentialCompute, "Disabled")
	fixed(d, &s.MetadataService.Authentication, "Required")
	fixed(d, &s.MetadataService.HopLimit, 1)
	implied(d, &s.Spot.InterruptionBehavior, "Terminate")
}

func (s *AWSVolume) defaults(d defaulter) {
	fixed(d, &s.Type, "gp3")
	fixed(d, &s.Encrypted, new(true))
}

func (s *AzureSpec) defaults(d defaulter) {
	fixed(d, &s.Market, AzureMarketOnDemand)
	implied(d, &s.Network.PublicIPSKU, "Standard")
	redundant(d, &s.Network.ResourceGroup, s.ResourceGroup)
	if s.OSDisk.Ephemeral != "" {
		implied(d, &s.OSDisk.Caching, "ReadOnly")
	}
}

func (s *AzureSecurity) defaults(d defaulter) {
	if s.Type != "" {
		implied(d, &s.SecureBoot, new(true))
		implied(d, &s.VTPM, new(true))
	}
	if s.Type == "ConfidentialVM" {
		implied(d, &s.OSDiskEncryption, "VMGuestStateOnly")
	}
}

func (s *AzureStackHubSpec) defaults(d defaulter) {
	redundant(d, &s.Network.PublicIPSKU, "Basic")
	redundant(d, &s.Network.ResourceGroup, s.ResourceGroup)
}

func (s *BareMetalSpec) defaults(d defaulter) { redundant(d, &s.HostSelector, &metav1.LabelSelector{}) }

func (s *CloudDirectorNetwork) defaults(d defaulter) {
	fixed(d, &s.IPAllocationMode, CloudDirectorDHCP)
}

func (s *ExternalSpec) defaults(d defaulter) { redundant(d, &s.Config, emptyObject()) }

// gcpBuiltInGPUs matches the accelerator-optimised series, such as a3-highgpu-8g and g2-standard-4.
var gcpBuiltInGPUs = regexp.MustCompile(`^[ag]\d`)

func (s *GCPSpec) defaults(d defaulter) {
	fixed(d, &s.Market, GCPMarketOnDemand)
	fixed(d, &s.NetworkInterfaces, []GCPNetworkInterface{{Network: "default"}})
	interruptible := s.Summary().Interruptible
	redundant(d, &s.AutomaticRestart, new(!interruptible))
	if interruptible || s.GPUs != nil || s.ConfidentialCompute != "" || gcpBuiltInGPUs.MatchString(s.MachineType) {
		implied(d, &s.OnHostMaintenance, "Terminate")
	}
}

// Server-side apply merges sets, so a stored scope would stay beside the narrower ones that a user gives later.
func (s *GCPServiceAccount) defaults(d defaulter) {
	implied(d, &s.Scopes, []string{"https://www.googleapis.com/auth/cloud-platform"})
}

func (s *GCPShieldedInstance) defaults(d defaulter) {
	fixed(d, &s.VTPM, new(true))
	implied(d, &s.IntegrityMonitoring, new(s.VTPM == nil || *s.VTPM))
}

func (s *HetznerSpec) defaults(d defaulter) {
	fixed(d, &s.AssignPublicIPv4, new(true))
	fixed(d, &s.AssignPublicIPv6, new(true))
}

func (s *IBMCloudVolume) defaults(d defaulter) { fixed(d, &s.Profile, "general-purpose") }

func (s *KubeVirtSpec) defaults(d defaulter) {
	fixed(d, &s.Multiqueue, new(true))
	fixed(d, &s.ImageImport.PullMethod, KubeVirtPullByPod)
	fixed(d, &s.TopologySpread, []KubeVirtSpread{{TopologyKey: corev1.LabelHostname}})
}

func (s *KubeVirtReference) defaults(d defaulter) { fixed(d, &s.Scope, KubeVirtClusterScope) }

func (s *KubeVirtSpread) defaults(d defaulter) {
	fixed(d, &s.MaxSkew, 1)
	fixed(d, &s.WhenUnsatisfiable, corev1.ScheduleAnyway)
}

func (s *LibvirtSpec) defaults(d defaulter) {
	fixed(d, &s.StoragePool, "default")
	fixed(d, &s.Networks, []LibvirtNetwork{{Network: "default"}})
	fixed(d, &s.Firmware, LibvirtBIOS)
	fixed(d, &s.CPUMode, LibvirtHostPassthrough)
	fixed(d, &s.DomainType, LibvirtKVM)
}

func (s *LinodeSpec) defaults(d defaulter) {
	redundant(d, &s.Interfaces, []LinodeInterface{{Purpose: LinodePublic}})
}

func (s *NutanixSpec) defaults(d defaulter) {
	fixed(d, &s.VCPUsPerSocket, 1)
	fixed(d, &s.BootType, NutanixBootLegacy)
}

func (s *NutanixDisk) defaults(d defaulter) {
	fixed(d, &s.DeviceType, NutanixDeviceDisk)
	if s.DeviceType == NutanixDeviceCDROM {
		implied(d, &s.Adapter, NutanixAdapterSATA)
	} else {
		implied(d, &s.Adapter, NutanixAdapterSCSI)
	}
}

func (s *OpenNebulaSpec) defaults(d defaulter) {
	implied(d, &s.CPU, resource.NewQuantity(int64(s.VCPUs), resource.DecimalSI))
}

func (s *OpenStackSpec) defaults(d defaulter) { fixed(d, &s.ComputeAPIVersion, "2.52") }

func (s *OpenStackBlockDevice) defaults(d defaulter) { fixed(d, &s.Storage, OpenStackStorageVolume) }

func (s *PowerVSSpec) defaults(d defaulter) {
	fixed(d, &s.SystemType, "s922")
	fixed(d, &s.ProcessorType, PowerVSShared)
	fixed(d, &s.Memory, new(resource.MustParse("32Gi")))
	fixed(d, &s.StorageType, "tier3")
	if s.ProcessorType == PowerVSDedicated {
		implied(d, &s.Processors, new(resource.MustParse("1")))
	} else {
		implied(d, &s.Processors, new(resource.MustParse("500m")))
	}
}

func (s *SimulatedSpec) defaults(d defaulter) {
	fixed(d, &s.Size, "medium")
	fixed(d, &s.Image, "default")
}

func (s *UserProvisionedSpec) defaults(d defaulter) {
	redundant(d, &s.HostSelector, &metav1.LabelSelector{})
}

func (s *VSphereSpec) defaults(d defaulter) { fixed(d, &s.CloneMode, VSphereFullClone) }

func (s *VSphereDisk) defaults(d defaulter) { fixed(d, &s.ProvisioningMode, VSphereThin) }
