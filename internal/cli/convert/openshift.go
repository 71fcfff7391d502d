package convert

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	clusterLabel       = openShiftGroup + "/cluster-api-cluster"
	roleLabel          = openShiftGroup + "/cluster-api-machine-role"
	instanceTypeLabel  = openShiftGroup + "/instance-type"
	regionLabel        = openShiftGroup + "/region"
	zoneLabel          = openShiftGroup + "/zone"
	interruptibleLabel = openShiftGroup + "/interruptible-instance"
)

type openShiftProvider struct {
	kind string
	// telltale is a field that only this provider has. OpenShift does not ask for the kind, so many leave it out.
	telltale string
	convert  func(*machine, field)
}

var openShiftProviders = []openShiftProvider{
	{"AlibabaCloudMachineProviderConfig", "regionId", (*machine).openShiftAlibaba},
	{"AWSMachineProviderConfig", "ami", (*machine).openShiftAWS},
	{"AzureMachineProviderSpec", "vmSize", (*machine).openShiftAzure},
	{"BareMetalMachineProviderSpec", "hostSelector", (*machine).openShiftBareMetal},
	{"GCPMachineProviderSpec", "machineType", (*machine).openShiftGCP},
	{"IBMCloudMachineProviderSpec", "primaryNetworkInterface", (*machine).openShiftIBMCloud},
	{"NutanixMachineProviderConfig", "vcpuSockets", (*machine).openShiftNutanix},
	{"OpenstackProviderSpec", "cloudsSecret", (*machine).openShiftOpenStack},
	{"PowerVSMachineProviderConfig", "serviceInstance", (*machine).openShiftPowerVS},
	{"VSphereMachineProviderSpec", "workspace", (*machine).openShiftVSphere},
}

func (m *machine) fromOpenShift(f, config field) {
	kind := config.at("kind").str()
	i := slices.IndexFunc(openShiftProviders, func(p openShiftProvider) bool {
		return strings.EqualFold(p.kind, kind) || (kind == "" && config.at(p.telltale).shape != null)
	})
	if i < 0 {
		config.at("kind").fail("Remuda has no provider for %s", cmp.Or(kind, "this config, which names no kind"))
		return
	}
	config.at("apiVersion").used = true // all versions of a kind are read alike
	config.at("metadata").drop("OpenShift ignores it too")
	openShiftProviders[i].convert(m, config)

	m.userData(config.at("userDataSecret").or(config.at("userData")))
	spec := f.at("spec")
	m.Spec.LifecycleHooks = v1beta1.LifecycleHooks{
		PreDrain: each(spec.at("lifecycleHooks.preDrain"), lifecycleHook), PreTerminate: each(spec.at("lifecycleHooks.preTerminate"), lifecycleHook),
	}
	if f.at("metadata.annotations").entry(openShiftGroup + "/exclude-node-draining").flag() {
		m.Spec.Deletion.Drain = v1beta1.DrainSkip
	}
	spec.at("versions").drop("OpenShift ignores it too")
	spec.at("authoritativeAPI").drop("Remuda has one API for machines")
	m.addOpenShiftLabels()
}

// userData keeps OpenShift's Ignition, which alone can join a node to its cluster.
func (m *machine) userData(secret field) {
	name := cmp.Or(secret.at("name").str(), "worker-user-data")
	if m.Spec.Role == v1beta1.RoleControlPlane {
		name = cmp.Or(secret.at("name").text, "master-user-data")
	}
	m.Spec.OS.UserDataSecretRef = &v1beta1.SecretReference{Name: name}
	if name == "windows-user-data" || strings.EqualFold(m.Metadata.Labels[openShiftGroup+"/os-id"], "Windows") {
		secret.fail(noWindows)
	}
	switch from := cmp.Or(secret.at("namespace").str(), m.oldNamespace()); from {
	case m.target:
	case m.oldNamespace():
		m.step("Copy the Secret %s/%s, which contains user data, to the namespace %s.", from, name, m.target)
		m.copies = append(m.copies, Copy{To: types.NamespacedName{Namespace: m.target, Name: name}, From: types.NamespacedName{Namespace: from, Name: name}})
	default:
		// A copy would be made with an administrator's rights, for whoever wrote the object to read.
		m.step("The user data is in the Secret %s/%s, outside its object's namespace. If the users of %s may read it, copy it there yourself.", from, name, m.target)
	}
}

func lifecycleHook(f field) v1beta1.LifecycleHook {
	f.note("the hook blocks a deletion until it is removed, and its owner may watch only OpenShift's Machines")
	return v1beta1.LifecycleHook{Name: f.at("name").required(), Owner: f.at("owner").required()}
}

// addOpenShiftLabels adds the labels that OpenShift's controllers put on a Machine, and that selectors rely on.
func (m *machine) addOpenShiftLabels() {
	summary := m.Spec.Provider.Summary()
	addLabel := func(key, value string) {
		if _, has := m.Metadata.Labels[key]; !has && value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			set(&m.Metadata.Labels, key, value)
		}
	}
	// A size that is given in CPUs and memory has no name in OpenShift.
	if summary.Capacity == nil {
		addLabel(instanceTypeLabel, summary.InstanceType)
	}
	addLabel(regionLabel, cmp.Or(m.cloud.Region, m.region))
	addLabel(zoneLabel, summary.Zone)
	if summary.Interruptible {
		set(&m.Metadata.Labels, interruptibleLabel, "")
		set(&m.Spec.Node.Labels, interruptibleLabel, "")
	}
}

// oldSecret names the Secret that a reference points to, for a step.
func (m *machine) oldSecret(reference field, fallback string) string {
	return "the Secret " + m.secretOf(reference, fallback).String()
}

func (o *object) secretOf(reference field, fallback string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(reference.at("namespace").str(), o.oldNamespace()), Name: cmp.Or(reference.at("name").str(), fallback)}
}

// sameKeys is for a provider that reads the keys of OpenShift's Secret as they are.
func (m *machine) sameKeys(config field, fallback, keys string) {
	m.cloud.key(keys, "as in "+m.oldSecret(config.at("credentialsSecret"), fallback))
	m.cloud.copies = append(m.cloud.copies, Copy{From: m.secretOf(config.at("credentialsSecret"), fallback)})
}

// reference reads OpenShift's unions of a type and an ID or a name, for a field of Remuda's that takes either.
func reference(f field) string {
	id, name := f.at("id").or(f.at("uuid")), f.at("name")
	if enum(f.at("type"), "ID", "UUID", "Name") == "Name" {
		id, name = name, id
	}
	return id.or(name).required()
}

func optionalReference(f field) string {
	if f.empty() {
		f.used = true
		return ""
	}
	return reference(f)
}

var hostOperators = map[string]metav1.LabelSelectorOperator{
	"in": metav1.LabelSelectorOpIn, "=": metav1.LabelSelectorOpIn, "==": metav1.LabelSelectorOpIn,
	"notin": metav1.LabelSelectorOpNotIn, "!=": metav1.LabelSelectorOpNotIn,
	"exists": metav1.LabelSelectorOpExists, "!": metav1.LabelSelectorOpDoesNotExist,
}

func (m *machine) openShiftBareMetal(config field) {
	spec := &v1beta1.BareMetalSpec{}
	m.Spec.Provider.BareMetal = spec
	if selector := config.at("hostSelector"); selector.present() && !selector.empty() {
		spec.HostSelector = selector.selector()
		// Metal3 spells the operators as label queries do.
		for i, expression := range selector.at("matchExpressions").list() {
			spec.HostSelector.MatchExpressions[i].Operator = oneOf(expression.at("operator"), hostOperators)
		}
	}
	const installer = "Remuda boots a host from an ISO image that installs the system"
	if url := config.at("image.url"); strings.HasSuffix(url.text, ".iso") {
		spec.Image = url.str()
	} else {
		url.drop(installer)
		m.bootImage("bare-metal")
	}
	config.dropAll(installer, "image.checksum", "customDeploy")
	m.cloud.key("username, password", "the login of the hosts' management controllers")
	m.step("Create a Host, with the same labels, for each BareMetalHost that Remuda is to install. Its disk is overwritten when a Machine claims it.")
}
