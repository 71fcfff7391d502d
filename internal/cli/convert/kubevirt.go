package convert

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) kubermaticKubeVirt(config field) {
	vm := config.at("virtualMachine")
	template := vm.at("template")
	root := template.at("primaryDisk")
	spec := &v1beta1.KubeVirtSpec{
		Instancetype: kubeVirtReference(vm.at("instancetype"), "Instancetype"),
		Preference:   kubeVirtReference(vm.at("preference"), "Preference"),
		RootDisk:     kubeVirtDisk(root),
		DataDisks:    each(template.at("secondaryDisks"), kubeVirtDisk),
		Subnet:       vm.at("providerNetwork.vpc.subnet.name").str(),
		Multiqueue:   vm.at("enableNetworkMultiQueue").boolPtr(),
		DNSPolicy:    enum(vm.at("dnsPolicy"), corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone),
		// External is Kubermatic's default.
		EvictionStrategy: cmp.Or(enum(vm.at("evictionStrategy"), v1beta1.KubeVirtEvictNone, v1beta1.KubeVirtEvictLiveMigrate,
			v1beta1.KubeVirtEvictLiveMigrateIfPossible, v1beta1.KubeVirtEvictExternal), v1beta1.KubeVirtEvictExternal),
		Region:       vm.at("location.region").str(),
		Zone:         vm.at("location.zone").str(),
		NodeAffinity: kubeVirtAffinity(config.at("affinity.nodeAffinityPreset")),
		TopologySpread: each(config.at("topologySpreadConstraints"), func(f field) v1beta1.KubeVirtSpread {
			return v1beta1.KubeVirtSpread{
				TopologyKey: f.at("topologyKey").required(), MaxSkew: f.at("maxSkew").int(),
				WhenUnsatisfiable: enum(f.at("whenUnsatisfiable"), corev1.DoNotSchedule, corev1.ScheduleAnyway),
			}
		}),
	}
	m.Spec.Provider.KubeVirt = spec
	if spec.Instancetype == nil {
		spec.CPUs, spec.Memory = template.at("cpus").or(template.at("vcpus.cores")).int(), template.at("memory").wholeMi()
	}
	template.dropAll("the instancetype gives the size", "cpus", "vcpus", "memory")
	vm.dropAll("the subnet implies it", "providerNetwork.name", "providerNetwork.vpc.name")
	if dns := vm.at("dnsConfig"); !dns.empty() {
		spec.DNSConfig = &corev1.PodDNSConfig{
			Nameservers: dns.at("nameservers").strs(), Searches: dns.at("searches").strs(),
			Options: each(dns.at("options"), func(f field) corev1.PodDNSConfigOption {
				return corev1.PodDNSConfigOption{Name: f.at("name").required(), Value: parsed(f.at("value"), "text", func(text string) (string, bool) { return text, true })}
			}),
		}
	}
	// The cloud-controller-manager's Services select a cluster's VMs by these labels.
	if cluster := config.at("clusterName").str(); cluster != "" {
		spec.Labels = map[string]string{"cluster.x-k8s.io/cluster-name": cluster, "cluster.x-k8s.io/role": "worker"}
	}
	kubeVirtImage(spec, root)
	m.cloud.gap("project", "the namespace of the VMs, which machine-controller took from POD_NAMESPACE")
	m.requiredCredential("kubeconfig (as YAML, not base64)", config.at("auth.kubeconfig"), "KUBEVIRT_KUBECONFIG")
}

func kubeVirtImage(spec *v1beta1.KubeVirtSpec, disk field) {
	source := enum(disk.at("source"), "http", "registry", "pvc")
	spec.Image = disk.at("osImage").required()
	switch {
	case source == "registry":
		spec.Image = "docker://" + strings.TrimPrefix(spec.Image, "docker://")
		spec.ImageImport.PullMethod = cmp.Or(enum(disk.at("pullMethod"), v1beta1.KubeVirtPullByPod, v1beta1.KubeVirtPullByNode), v1beta1.KubeVirtPullByNode)
	case !strings.Contains(spec.Image, "://"):
		if !strings.Contains(spec.Image, "/") {
			disk.at("osImage").fail("names a claim in the namespace from machine-controller's environment; write it as namespace/name")
		}
		spec.Image = "pvc://" + spec.Image
	}
	disk.at("pullMethod").drop("it applies only to a registry")
	spec.ImageImport.SecretName = disk.at("dataVolumeSecretRef").str()
	disk.dropAll("headers belong in a Secret of the infrastructure cluster, named in imageImport.headerSecretNames", "extraHeaders", "extraHeadersSecretRef")
}

func kubeVirtReference(f field, kind string) *v1beta1.KubeVirtReference {
	if f.empty() {
		f.used = true
		return nil
	}
	return &v1beta1.KubeVirtReference{Name: f.at("name").required(), Scope: oneOf(f.at("kind"), map[string]v1beta1.KubeVirtScope{
		"VirtualMachine" + kind: v1beta1.KubeVirtNamespaceScope, "VirtualMachineCluster" + kind: v1beta1.KubeVirtClusterScope,
	})}
}

func kubeVirtDisk(f field) v1beta1.KubeVirtDisk {
	f.at("size").required()
	return v1beta1.KubeVirtDisk{
		Size: orZero(f.at("size").quantity()), StorageClassName: f.at("storageClassName").str(),
		AccessMode: enum(f.at("storageAccessType"), corev1.ReadWriteOnce, corev1.ReadWriteMany, corev1.ReadWriteOncePod),
	}
}

func kubeVirtAffinity(preset field) *corev1.NodeAffinity {
	strength := enum(preset.at("type"), "soft", "hard")
	if strength == "" {
		preset.drop("without a type, Kubermatic ignores it too")
		return nil
	}
	requirement := corev1.NodeSelectorRequirement{Key: preset.at("key").required(), Operator: corev1.NodeSelectorOpIn, Values: preset.at("values").strs()}
	if len(requirement.Values) == 0 {
		requirement.Operator = corev1.NodeSelectorOpExists
	}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}
	if strength == "hard" {
		return &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	return &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}}}
}
