package kubevirt

import (
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	virt "kubevirt.io/api/core/v1"
	cdi "kubevirt.io/containerized-data-importer-api/pkg/apis/core/v1beta1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// poolLabel is the same on the VMs of one owner, which are spread.
const poolLabel = "remuda-pool"

// podNetworkData finds the pod network's adapter by name. Left to itself, cloud-init would go by its MAC, which
// changes with each pod. Images call it one or the other.
const podNetworkData = `{"version": 2, "ethernets": {"enp1s0": {"dhcp4": true}, "eth0": {"dhcp4": true}}}`

// ownership returns the tags that go in labels. The others may be too long, and go in annotations.
func ownership(id cloud.Identity) map[string]string {
	return cloud.Identity{Installation: id.Installation, Key: id.Key}.Tags()
}

func manifest(ref cloud.Ref, spec *v1beta1.KubeVirtSpec, format cloud.Format) *virt.VirtualMachine {
	pool := cloud.Identity{Installation: ref.Installation}.UUID(ref.Namespace + "/" + ref.Owner)
	meta := metav1.ObjectMeta{
		Labels:      labels.Merge(labels.Merge(spec.Labels, ownership(ref.Identity)), labels.Set{poolLabel: pool}),
		Annotations: labels.Merge(spec.Annotations, ref.Tags()),
	}
	if spec.Subnet != "" {
		meta.Annotations["ovn.kubernetes.io/logical_switch"] = spec.Subnet
	}
	if spec.EvictionStrategy == v1beta1.KubeVirtEvictLiveMigrate || spec.EvictionStrategy == v1beta1.KubeVirtEvictLiveMigrateIfPossible {
		meta.Annotations[virt.AllowPodBridgeNetworkLiveMigrationAnnotation] = "true"
	}
	vm := &virt.VirtualMachine{
		TypeMeta:   metav1.TypeMeta{APIVersion: virt.GroupVersion.String(), Kind: "VirtualMachine"},
		ObjectMeta: meta,
		Spec:       virt.VirtualMachineSpec{RunStrategy: new(virt.RunStrategyAlways), Template: &virt.VirtualMachineInstanceTemplateSpec{ObjectMeta: meta}},
	}
	vm.Name = ref.Name
	addSize(&vm.Spec, spec)
	addDisks(&vm.Spec, ref, spec, format)
	addNetworks(&vm.Spec.Template.Spec, ref.Identity, spec)
	addPlacement(&vm.Spec.Template.Spec, pool, spec)
	return vm
}

func kindOf(reference *v1beta1.KubeVirtReference, noun string) string {
	if reference.Scope == v1beta1.KubeVirtNamespaceScope {
		return "VirtualMachine" + noun
	}
	return "VirtualMachineCluster" + noun
}

func addSize(vm *virt.VirtualMachineSpec, spec *v1beta1.KubeVirtSpec) {
	if spec.Preference != nil {
		vm.Preference = &virt.PreferenceMatcher{Name: spec.Preference.Name, Kind: kindOf(spec.Preference, "Preference")}
	}
	if spec.Instancetype != nil {
		vm.Instancetype = &virt.InstancetypeMatcher{Name: spec.Instancetype.Name, Kind: kindOf(spec.Instancetype, "Instancetype")}
		return
	}
	vm.Template.Spec.Domain.CPU = &virt.CPU{Cores: uint32(spec.CPUs)}
	vm.Template.Spec.Domain.Memory = &virt.Memory{Guest: spec.Memory}
}

func addDisks(vm *virt.VirtualMachineSpec, ref cloud.Ref, spec *v1beta1.KubeVirtSpec, format cloud.Format) {
	guest := &vm.Template.Spec
	attach := func(name string, source virt.VolumeSource) {
		guest.Volumes = append(guest.Volumes, virt.Volume{Name: name, VolumeSource: source})
		guest.Domain.Devices.Disks = append(guest.Domain.Devices.Disks, virt.Disk{Name: name, DiskDevice: virt.DiskDevice{Disk: &virt.DiskTarget{Bus: virt.DiskBusVirtio}}})
	}
	for index, disk := range append([]v1beta1.KubeVirtDisk{spec.RootDisk}, spec.DataDisks...) {
		name := "disk" + strconv.Itoa(index)
		volume := virt.DataVolumeTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Name: ref.Name + "-" + name, Labels: ownership(ref.Identity)},
			Spec:       cdi.DataVolumeSpec{Source: &cdi.DataVolumeSource{Blank: &cdi.DataVolumeBlankImage{}}, Storage: storageOf(disk)},
		}
		if index == 0 {
			volume.Spec.Source, volume.Spec.SourceRef = sourceOf(spec.Image, spec.ImageImport)
		}
		vm.DataVolumeTemplates = append(vm.DataVolumeTemplates, volume)
		attach(name, virt.VolumeSource{DataVolume: &virt.DataVolumeSource{Name: volume.Name}})
	}
	userData := &corev1.LocalObjectReference{Name: userDataName(ref.Key)}
	if format == cloud.Ignition {
		// Ignition reads a config drive, and not NoCloud.
		attach("userdata", virt.VolumeSource{CloudInitConfigDrive: &virt.CloudInitConfigDriveSource{UserDataSecretRef: userData}})
	} else {
		attach("userdata", virt.VolumeSource{CloudInitNoCloud: &virt.CloudInitNoCloudSource{UserDataSecretRef: userData, NetworkData: podNetworkData}})
	}
}

func storageOf(disk v1beta1.KubeVirtDisk) *cdi.StorageSpec {
	storage := &cdi.StorageSpec{}
	storage.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: disk.Size}
	if disk.StorageClassName != "" {
		storage.StorageClassName = &disk.StorageClassName
	}
	if disk.AccessMode != "" {
		storage.AccessModes = []corev1.PersistentVolumeAccessMode{disk.AccessMode}
	}
	return storage
}

func splitImage(image string) (scheme, namespace, name string) {
	scheme, rest, _ := strings.Cut(image, "://")
	namespace, name, _ = strings.Cut(rest, "/")
	return scheme, namespace, name
}

func sourceOf(image string, fetch v1beta1.KubeVirtImageImport) (*cdi.DataVolumeSource, *cdi.DataVolumeSourceRef) {
	switch scheme, namespace, name := splitImage(image); scheme {
	case "datasource":
		return nil, &cdi.DataVolumeSourceRef{Kind: cdi.DataVolumeDataSource, Namespace: &namespace, Name: name}
	case "pvc":
		return &cdi.DataVolumeSource{PVC: &cdi.DataVolumeSourcePVC{Namespace: namespace, Name: name}}, nil
	case "docker":
		registry := &cdi.DataVolumeSourceRegistry{URL: &image, PullMethod: new(cdi.RegistryPullPod)}
		if fetch.PullMethod == v1beta1.KubeVirtPullByNode {
			registry.PullMethod = new(cdi.RegistryPullNode)
		}
		if fetch.SecretName != "" {
			registry.SecretRef = &fetch.SecretName
		}
		if fetch.CAConfigMapName != "" {
			registry.CertConfigMap = &fetch.CAConfigMapName
		}
		return &cdi.DataVolumeSource{Registry: registry}, nil
	}
	return &cdi.DataVolumeSource{HTTP: &cdi.DataVolumeSourceHTTP{
		URL: image, SecretRef: fetch.SecretName, CertConfigMap: fetch.CAConfigMapName, SecretExtraHeaders: fetch.HeaderSecretNames,
	}}, nil
}

// addNetworks bridges each adapter, so that the Node's address is the one at which others reach it.
func addNetworks(guest *virt.VirtualMachineInstanceSpec, id cloud.Identity, spec *v1beta1.KubeVirtSpec) {
	guest.Networks = []virt.Network{*virt.DefaultPodNetwork()}
	for index, name := range spec.Networks {
		guest.Networks = append(guest.Networks, virt.Network{
			Name: "net" + strconv.Itoa(index+1), NetworkSource: virt.NetworkSource{Multus: &virt.MultusNetwork{NetworkName: name}},
		})
	}
	for index, network := range guest.Networks {
		adapter := virt.Interface{Name: network.Name, InterfaceBindingMethod: virt.InterfaceBindingMethod{Bridge: &virt.InterfaceBridge{}}}
		// Cilium and others send a pod's packets to the pod's own MAC, which KubeVirt hands to the VM.
		if network.Pod == nil {
			adapter.MacAddress = id.MAC(index)
		}
		guest.Domain.Devices.Interfaces = append(guest.Domain.Devices.Interfaces, adapter)
	}
	guest.Domain.Devices.NetworkInterfaceMultiQueue = spec.Multiqueue
	guest.DNSPolicy, guest.DNSConfig = spec.DNSPolicy, spec.DNSConfig
}

func addPlacement(guest *virt.VirtualMachineInstanceSpec, pool string, spec *v1beta1.KubeVirtSpec) {
	topology := map[string]string{corev1.LabelTopologyRegion: spec.Region, corev1.LabelTopologyZone: spec.Zone}
	maps.DeleteFunc(topology, func(_, value string) bool { return value == "" })
	guest.NodeSelector, guest.Tolerations = labels.Merge(spec.NodeSelector, topology), spec.Tolerations
	if spec.NodeAffinity != nil {
		guest.Affinity = &corev1.Affinity{NodeAffinity: spec.NodeAffinity}
	}
	if spec.EvictionStrategy != "" {
		guest.EvictionStrategy = new(virt.EvictionStrategy(spec.EvictionStrategy))
	}
	for _, spread := range spec.TopologySpread {
		guest.TopologySpreadConstraints = append(guest.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: spread.TopologyKey, MaxSkew: spread.MaxSkew, WhenUnsatisfiable: spread.WhenUnsatisfiable,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: pool}},
		})
	}
}
