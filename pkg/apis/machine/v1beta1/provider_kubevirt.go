package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// KubeVirtSpec describes a machine on KubeVirt. What it names is in the infrastructure cluster, in the namespace
// that is the account's project.
type KubeVirtSpec struct {
	// instancetype gives the size. It excludes cpus and memory.
	// +optional
	Instancetype *KubeVirtReference `json:"instancetype,omitempty"`
	// preference gives defaults for devices and firmware.
	// +optional
	Preference *KubeVirtReference `json:"preference,omitempty"`
	// cpus is the number of cores.
	// +optional
	CPUs int32 `json:"cpus,omitempty"`
	// memory is the guest's memory.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`

	// image is the source of the root disk: an http, https or docker:// URL, pvc://<namespace>/<name> or
	// datasource://<namespace>/<name>.
	// +optional
	Image string `json:"image,omitempty"`
	// imageImport says how a URL is fetched.
	// +optional
	ImageImport KubeVirtImageImport `json:"imageImport,omitzero"`
	// rootDisk is the volume that the image is written to.
	RootDisk KubeVirtDisk `json:"rootDisk"`
	// dataDisks are further, empty volumes, which are destroyed with the VM.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=24
	DataDisks []KubeVirtDisk `json:"dataDisks,omitempty"`

	// networks are NetworkAttachmentDefinitions, as <name> or <namespace>/<name>, for adapters after the pod
	// network's.
	// +optional
	// +listType=atomic
	Networks []string `json:"networks,omitempty"`
	// subnet is the Kube-OVN subnet of the pod network.
	// +optional
	Subnet string `json:"subnet,omitempty"`
	// multiqueue gives each adapter a queue for each CPU. The default is true.
	// +optional
	Multiqueue *bool `json:"multiqueue,omitempty"`
	// dnsPolicy is that of the VM's pod, whose settings the guest gets by DHCP.
	// +optional
	DNSPolicy corev1.DNSPolicy `json:"dnsPolicy,omitempty"`
	// dnsConfig is that of the VM's pod.
	// +optional
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig,omitempty"`

	// evictionStrategy says what a drain of the infrastructure does to the VM. The default is KubeVirt's.
	// +optional
	EvictionStrategy KubeVirtEvictionStrategy `json:"evictionStrategy,omitempty"`
	// region limits the VM to nodes with this topology.kubernetes.io/region.
	// +optional
	Region string `json:"region,omitempty"`
	// zone limits the VM to nodes with this topology.kubernetes.io/zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// nodeSelector limits the VM to nodes with these labels.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// nodeAffinity is that of the VM's pod.
	// +optional
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	// tolerations are those of the VM's pod.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// topologySpread spreads the VMs of one owner. The default prefers different nodes.
	// +optional
	// +listType=atomic
	TopologySpread []KubeVirtSpread `json:"topologySpread,omitempty"`
	// labels go on the VM and its pod, where a Service can select them.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// annotations go on the VM and its pod.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// KubeVirtReference names an instancetype or a preference.
type KubeVirtReference struct {
	// name of the object.
	Name string `json:"name"`
	// scope says which of its two kinds it is. The default is Cluster.
	// +optional
	Scope KubeVirtScope `json:"scope,omitempty"`
}

// KubeVirtScope tells a cluster-wide kind from its namespaced twin.
// +enum
type KubeVirtScope string

// The values of KubeVirtScope.
const (
	KubeVirtClusterScope   KubeVirtScope = "Cluster"
	KubeVirtNamespaceScope KubeVirtScope = "Namespace"
)

// KubeVirtImageImport says how an image is fetched.
type KubeVirtImageImport struct {
	// secretName is a Secret with accessKeyId and secretKey, for the server or registry.
	// +optional
	SecretName string `json:"secretName,omitempty"`
	// headerSecretNames are Secrets whose values are further HTTP headers.
	// +optional
	// +listType=set
	HeaderSecretNames []string `json:"headerSecretNames,omitempty"`
	// caConfigMapName is a ConfigMap with the certificates to trust.
	// +optional
	CAConfigMapName string `json:"caConfigMapName,omitempty"`
	// pullMethod says what pulls from a registry. The default is Pod.
	// +optional
	PullMethod KubeVirtPullMethod `json:"pullMethod,omitempty"`
}

// KubeVirtPullMethod says what pulls an image from a registry.
// +enum
type KubeVirtPullMethod string

// The values of KubeVirtPullMethod.
const (
	KubeVirtPullByPod  KubeVirtPullMethod = "Pod"
	KubeVirtPullByNode KubeVirtPullMethod = "Node"
)

// KubeVirtDisk is a DataVolume.
type KubeVirtDisk struct {
	// size of the disk.
	Size resource.Quantity `json:"size"`
	// storageClassName is the default class if absent.
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`
	// accessMode is that of the class's StorageProfile if absent. Live migration needs ReadWriteMany.
	// +optional
	AccessMode corev1.PersistentVolumeAccessMode `json:"accessMode,omitempty"`
}

// KubeVirtEvictionStrategy says what a drain does to a VM.
// +enum
type KubeVirtEvictionStrategy string

// The values of KubeVirtEvictionStrategy.
const (
	KubeVirtEvictNone                  KubeVirtEvictionStrategy = "None"
	KubeVirtEvictLiveMigrate           KubeVirtEvictionStrategy = "LiveMigrate"
	KubeVirtEvictLiveMigrateIfPossible KubeVirtEvictionStrategy = "LiveMigrateIfPossible"
	KubeVirtEvictExternal              KubeVirtEvictionStrategy = "External"
)

// KubeVirtSpread is a topology spread constraint.
type KubeVirtSpread struct {
	// topologyKey is the label of nodes across whose values VMs are spread.
	TopologyKey string `json:"topologyKey"`
	// maxSkew is the largest difference in their numbers. The default is 1.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=1000
	MaxSkew int32 `json:"maxSkew,omitempty"`
	// whenUnsatisfiable is ScheduleAnyway by default.
	// +optional
	WhenUnsatisfiable corev1.UnsatisfiableConstraintAction `json:"whenUnsatisfiable,omitempty"`
}

// KubeVirtOverrides replace fields of a KubeVirtSpec.
type KubeVirtOverrides struct {
	// instancetype replaces the spec's.
	// +optional
	Instancetype *KubeVirtReference `json:"instancetype,omitempty"`
	// cpus replaces the spec's.
	// +optional
	CPUs int32 `json:"cpus,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// image replaces the spec's.
	// +optional
	Image string `json:"image,omitempty"`
	// rootDisk replaces the spec's.
	// +optional
	RootDisk KubeVirtDisk `json:"rootDisk,omitzero"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []string `json:"networks,omitempty"`
	// subnet replaces the spec's.
	// +optional
	Subnet string `json:"subnet,omitempty"`
	// region replaces the spec's.
	// +optional
	Region string `json:"region,omitempty"`
	// zone replaces the spec's.
	// +optional
	Zone string `json:"zone,omitempty"`
	// nodeSelector replace the spec's.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// Summary implements ProviderConfig.
func (s *KubeVirtSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.CPUs, s.Memory, 0)
	if s.Instancetype != nil {
		summary.InstanceType = s.Instancetype.Name
	}
	summary.Region, summary.Zone, summary.Image = s.Region, s.Zone, s.Image
	return summary
}

// SetImage implements ImageConfig.
func (s *KubeVirtSpec) SetImage(image string) { s.Image = image }
