package convert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

var kubermaticProviders = map[string]func(*machine, field){
	"alibaba":               (*machine).kubermaticAlibaba,
	"aws":                   (*machine).kubermaticAWS,
	"azure":                 (*machine).kubermaticAzure,
	"digitalocean":          (*machine).kubermaticDigitalOcean,
	"edge":                  (*machine).kubermaticEdge,
	"gce":                   (*machine).kubermaticGCP,
	"hetzner":               (*machine).kubermaticHetzner,
	"kubevirt":              (*machine).kubermaticKubeVirt,
	"linode":                (*machine).kubermaticLinode,
	"nutanix":               (*machine).kubermaticNutanix,
	"opennebula":            (*machine).kubermaticOpenNebula,
	"openstack":             (*machine).kubermaticOpenStack,
	"vmware-cloud-director": (*machine).kubermaticCloudDirector,
	"vsphere":               (*machine).kubermaticVSphere,
	"vultr":                 (*machine).kubermaticVultr,
}

// stockImages stand in where Kubermatic chose a public image by the operating system.
var stockImages = map[[2]string]string{
	{"azure", "ubuntu"}:            "Canonical:ubuntu-24_04-lts:server:latest",
	{"digitalOcean", "ubuntu"}:     "ubuntu-24-04-x64",
	{"digitalOcean", "rockylinux"}: "rockylinux-9-x64",
	{"gcp", "ubuntu"}:              "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64",
	{"hetzner", "ubuntu"}:          "ubuntu-24.04",
	{"hetzner", "rockylinux"}:      "rocky-9",
	{"linode", "ubuntu"}:           "linode/ubuntu24.04",
	{"vultr", "ubuntu"}:            "2284",
}

func (m *machine) fromKubermatic(f, config field) {
	provider := config.at("cloudProvider")
	convert := kubermaticProviders[strings.ToLower(provider.required())]
	if convert == nil {
		provider.fail("Remuda has no provider for %s", provider.text)
		return
	}
	cloud := config.at("cloudProviderSpec")
	cloud.indirect, cloud.seen = true, true
	convert(m, cloud)
	m.operatingSystem(f, config)
	m.staticNetwork(config.at("network"))

	spec := f.at("spec")
	m.Spec.KubernetesVersion = strings.TrimPrefix(spec.at("versions.kubelet").required(), "v")
	spec.at("metadata.name").drop("a Node is named after its instance")
	if skip := spec.at("metadata.annotations").entry("kubermatic.io/skip-eviction"); skip.flag() {
		m.Spec.Deletion.Drain = v1beta1.DrainSkip
	}
	if _, boots := m.Spec.Provider.Config().(v1beta1.ImageConfig); boots && m.Spec.Provider.Summary().Image == "" {
		m.stockImage(config.at("operatingSystem"))
	}
}

func (m *machine) stockImage(system field) {
	name := strings.ToLower(system.text)
	if image := stockImages[[2]string{m.Spec.Provider.Name(), name}]; image != "" {
		m.Spec.Provider.Config().(v1beta1.ImageConfig).SetImage(image)
		system.note("Kubermatic chose the image itself; new machines boot %s", image)
	} else {
		m.bootImage(name)
	}
}

func (m *machine) operatingSystem(f, config field) {
	os, options := &m.Spec.OS, config.at("operatingSystemSpec")
	config.at("operatingSystem").required()
	os.Profile = enum(config.at("operatingSystem"), v1beta1.BuiltInProfiles()...)
	for _, item := range config.at("sshPublicKeys").list() {
		key := strings.TrimSpace(item.raw())
		if placeholder.MatchString(key) {
			item.str()
		} else if key != "" && !slices.Contains(os.SSHPublicKeys, key) {
			os.SSHPublicKeys = append(os.SSHPublicKeys, key)
		}
	}

	if os.Profile == v1beta1.ProfileFlatcar {
		options.at("distUpgradeOnBoot").dropUnless("false", "Flatcar has no packages to upgrade")
		if !options.at("disableAutoUpdate").bool() {
			os.Updates = v1beta1.UpdatesAutomatic
		}
	} else {
		options.at("disableAutoUpdate").dropUnless("true", "it applies only to Flatcar")
		if options.at("distUpgradeOnBoot").bool() {
			os.Updates = v1beta1.UpdatesOnFirstBoot
		}
	}
	if why := validation.Incompatibility(&v1beta1.OperatingSystemProfileSpec{Extends: os.Profile}, &m.Spec); why != "" {
		config.at("operatingSystem").fail("Remuda lacks this system on this provider: %s", why)
	}
	options.dropAll("a Red Hat subscription is set in an OperatingSystemProfile, from a Secret",
		"rhelSubscriptionManagerUser", "rhelSubscriptionManagerPassword", "rhsmOfflineToken", "rhelOrganizationName", "rhelActivationKey")
	options.at("provisioningUtility").drop("the OperatingSystemProfile decides the format of user data")
	config.at("overwriteCloudConfig").drop("the cloud-controller-manager has the cloud's config")

	// Kubermatic has read these from each of the three places, at one time or another.
	kubelet := map[string]json.RawMessage{}
	for _, place := range []field{f.at("spec.metadata.annotations"), f.at("metadata.annotations"), m.root.at("metadata.annotations")} {
		place.entry("k8c.io/operating-system-profile").dropUnless("osp-"+os.Profile, "Kubermatic's profiles cannot be converted; the built-in "+os.Profile+" takes its place")
		for _, entry := range place.entries() {
			if name, found := strings.CutPrefix(entry.key, "v1.kubelet-config.machine-controller.kubermatic.io/"); found && !entry.used {
				kubeletSetting(kubelet, name, entry)
			}
		}
	}
	if len(kubelet) > 0 {
		os.KubeletConfig.Raw = encode(kubelet)
	}
}

func kubeletSetting(config map[string]json.RawMessage, name string, f field) {
	pairs := func(separator string) json.RawMessage {
		values := map[string]string{}
		for pair := range strings.SplitSeq(f.str(), ",") {
			key, value, found := strings.Cut(strings.TrimSpace(pair), separator)
			if !found {
				f.fail("must have the form key%[1]svalue,key%[1]svalue", separator)
			}
			values[key] = value
		}
		return encode(values)
	}
	var value json.RawMessage
	switch {
	case f.empty():
		f.used = true
		return
	case name == "SystemReserved" || name == "KubeReserved":
		value = pairs("=")
	case name == "EvictionHard":
		value = pairs("<")
	case name == "ContainerLogMaxSize" || name == "ImageMinimumGCAge" || name == "ImageMaximumGCAge":
		value = encode(f.str())
	case name == "MaxPods" || name == "ContainerLogMaxFiles" || name == "ImageGCHighThresholdPercent" || name == "ImageGCLowThresholdPercent":
		value = encode(f.int())
	default:
		f.drop("set it in os.kubeletConfig")
		return
	}
	key := strings.ToLower(name[:1]) + name[1:]
	if earlier := config[key]; earlier != nil && string(earlier) != string(value) {
		f.fail("is given twice, with different values")
	}
	config[key] = value
}

func encode[T string | int32 | map[string]string | map[string]json.RawMessage](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // it cannot fail for these types
	return encoded
}

func (m *machine) staticNetwork(network field) {
	network.at("ipFamily").dropUnless("IPv4", "the cloud's network decides the address families")
	if cidr := network.at("cidr"); !cidr.empty() {
		if vm := m.Spec.Provider.VSphere; vm != nil && len(vm.Networks) > 0 {
			vm.Networks[0].IPPools = []string{m.addIPPool(cidr, network.at("gateway"), network.at("dns.servers"))}
		} else {
			cidr.fail("Remuda sets static addresses only on vSphere, for a network that the config names")
		}
	}
	network.dropAll("it applies only with a static address", "gateway", "dns")
}

// resolve reads a value in Kubermatic's long form.
func (f field) resolve() string {
	if secret := f.at("secretKeyRef"); !secret.empty() {
		f.fail("comes from %s, and convert prints nothing of a Secret; give the value itself", f.of.keyOf(secret))
		return ""
	}
	f.at("secretKeyRef").used = true
	reference, literal := f.at("configMapKeyRef"), f.at("value")
	literal.indirect = false
	if reference.empty() {
		reference.used = true
		return literal.raw()
	}
	literal.drop("the ConfigMap takes its place")
	namespace, name, key := reference.at("namespace").str(), reference.at("name").required(), reference.at("key").required()
	value := f.of.lookUp(configMapKind, namespace, name).at("data").entry(key)
	if !value.present() {
		f.fail("comes from the key %s of the ConfigMap %s/%s, which is missing from the input", key, namespace, name)
	}
	return value.raw()
}

// source returns the reference by which a value comes from a Secret, or an absent field.
func (f field) source() field {
	if f.shape != mapping {
		return f.child(&node{})
	}
	secret := f.at("secretKeyRef")
	if !secret.empty() {
		f.dropAll("the Secret takes its place", "value", "configMapKeyRef")
	}
	return secret
}

func (o *object) keyOf(reference field) string {
	return "the key " + reference.at("key").required() + " of the Secret " + cmp.Or(reference.at("namespace").str(), o.oldNamespace()) + "/" + reference.at("name").required()
}

// credential records where a key of the account's Secret is to come from, and reports whether the manifest says.
func (m *machine) credential(key string, f field) bool {
	switch secret := f.source(); {
	case f.empty():
		f.used = true
		return false
	case !secret.empty():
		secret.at("name").required()
		m.cloud.keyFrom(key, m.secretOf(secret, ""), secret.at("key").required())
	default:
		m.cloud.key(key, "the value of cloudProviderSpec."+f.key)
		m.cloud.literals = append(m.cloud.literals, f.flatten())
		if f.shape == scalar {
			m.cloud.copies = append(m.cloud.copies, Copy{Key: key, Value: f.text})
		}
		f.drop("a credential belongs in the account's Secret")
	}
	return true
}

// flatten returns all text below a node.
func (n *node) flatten() string {
	text := n.text
	for _, child := range n.children {
		text += "\x00" + child.flatten()
	}
	return text
}

func (m *machine) requiredCredential(key string, f field, variable string) {
	if !m.credential(key, f) {
		m.missingFromAccount(f, variable)
	}
}

func (m *machine) missingFromAccount(f field, variable string) {
	if m.Account == "" {
		f.fail("is missing: machine-controller took it from %s in its environment; fill it in, or write a CloudAccount and give --account", variable)
	}
}

// setting reads a field of the account. One that is in a Secret is left to the user.
func (m *machine) setting(name string, f field) string {
	if secret := f.source(); !secret.empty() {
		m.cloud.gap(name, m.keyOf(secret))
		return ""
	}
	return f.str()
}

func (m *machine) requiredSetting(name string, f field, variable string) string {
	if f.empty() {
		m.missingFromAccount(f, variable)
	}
	return m.setting(name, f)
}

func (m *machine) requiredRegion(f field) {
	if f.empty() {
		f.required()
	}
	m.cloud.Region = m.setting("region", f)
}

// fromEnvironment reads a field of the machine that Kubermatic may have taken from its environment.
func (f field) fromEnvironment(variable string) string {
	if f.empty() {
		f.fail("is missing: machine-controller took it from %s in its environment; fill it in", variable)
	}
	return f.str()
}

func (m *machine) allowInsecure(f field) {
	if f.bool() {
		f.note("not carried over: Remuda always verifies the server's certificate")
		m.cloud.gap("caBundle", "the certificate of the server or of its CA")
	}
}

func (m *machine) kubermaticEdge(field) {
	m.Spec.Provider.UserProvisioned = &v1beta1.UserProvisionedSpec{}
	m.step("Create a Host for each computer that is to join.")
}
