package validation

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	machineKeyPattern     = regexp.MustCompile(`^[a-z0-9]{20}$`)
	kubeletVersionPattern = regexp.MustCompile(`^1\.(0|[1-9][0-9]{0,2})\.(0|[1-9][0-9]{0,2})$`)
	providerIDPattern     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.+-]*://[[:graph:]][[:print:]]*$`)
)

// ValidateMachine checks a Machine whose class and server-set fields are filled in.
func ValidateMachine(m *v1beta1.Machine) field.ErrorList {
	var c checker
	spec := &m.Spec
	c.instanceSource(specPath, spec.Account, &spec.OS)
	c.add(validateProvider(&spec.Provider, spec.OS.BootImage == "" && spec.ProviderID == "", specPath.Child("provider"))...)
	c.add(validateMountedDisks(&spec.Provider, spec.OS.Mounts, specPath.Child("provider"))...)
	c.machineSettings(specPath, spec, m.Namespace)
	c.messages(specPath.Child("zone"), spec.Zone, content.IsLabelValue(spec.Zone))
	c.messages(specPath.Child("size"), spec.Size, content.IsLabelValue(spec.Size))
	c.messages(specPath.Child("fallback"), spec.Fallback, content.IsLabelValue(spec.Fallback))
	c.check(machineKeyPattern.MatchString(spec.Key), specPath.Child("key"), spec.Key, "must be 20 lower-case letters and digits")
	c.objectName(specPath.Child("instanceName"), spec.InstanceName)
	c.check(spec.ProviderID == "" || (providerIDPattern.MatchString(spec.ProviderID) && len(spec.ProviderID) <= maxStringLength),
		specPath.Child("providerID"), spec.ProviderID, "must have the form <cloud>://<id>, as on a Node")
	return c.errs
}

// ValidateMachineUpdate checks that only what can change in place has changed.
func ValidateMachineUpdate(m, old *v1beta1.Machine) field.ErrorList {
	var c checker
	fixed := func(name string, changed bool) {
		c.forbid(changed, specPath.Child(name), "cannot change: only node, deletion and lifecycleHooks change on an existing Machine")
	}
	spec, was := &m.Spec, &old.Spec
	fixed("className", spec.ClassName != was.ClassName)
	fixed("account", spec.Account != was.Account)
	fixed("provider", !meaning.Equal(spec.Provider, was.Provider))
	fixed("os", !meaning.Equal(v1beta1.MachineSpec{OS: spec.OS}, v1beta1.MachineSpec{OS: was.OS}))
	fixed("kubernetesVersion", spec.KubernetesVersion != was.KubernetesVersion)
	fixed("role", (spec.Role == v1beta1.RoleControlPlane) != (was.Role == v1beta1.RoleControlPlane))
	fixed("zone", spec.Zone != was.Zone)
	fixed("size", spec.Size != was.Size)
	fixed("fallback", spec.Fallback != was.Fallback)
	fixed("key", spec.Key != was.Key)
	fixed("instanceName", spec.InstanceName != was.InstanceName)
	// Once the cloud was asked for an instance, naming another would give the Machine two.
	if was.ProviderID != "" || old.Status.CreateRequestedAt != nil {
		fixed("providerID", spec.ProviderID != was.ProviderID)
	}
	if old.DeletionTimestamp != nil {
		path := specPath.Child("lifecycleHooks")
		c.noNewHooks(path.Child("preDrain"), spec.LifecycleHooks.PreDrain, was.LifecycleHooks.PreDrain)
		c.noNewHooks(path.Child("preTerminate"), spec.LifecycleHooks.PreTerminate, was.LifecycleHooks.PreTerminate)
	}
	return c.errs
}

// ValidateMachineStatusUpdate checks that a status keeps to the Machine's one instance.
func ValidateMachineStatusUpdate(m, old *v1beta1.Machine) field.ErrorList {
	var c checker
	if old.Status.ProviderID != "" {
		c.unchanged(field.NewPath("status", "providerID"), m.Status.ProviderID, old.Status.ProviderID)
	}
	return c.errs
}

func (c *checker) noNewHooks(path *field.Path, hooks, old []v1beta1.LifecycleHook) {
	for i, hook := range hooks {
		c.forbid(!slices.Contains(old, hook), path.Index(i), "hooks cannot be added or changed once deletion has started")
	}
}

// instanceSource checks the account and OS, which a spec gives inline or takes from its class.
func (c *checker) instanceSource(path *field.Path, account string, os *v1beta1.OSSpec) {
	c.required(path.Child("account"), account)
	c.objectName(path.Child("account"), account)
	c.add(validateOS(os, path.Child("os"))...)
}

// machineSettings checks the fields that no class supplies.
func (c *checker) machineSettings(path *field.Path, spec *v1beta1.MachineSpec, namespace string) {
	c.objectName(path.Child("className"), spec.ClassName)
	c.check(spec.KubernetesVersion == "" || kubeletVersionPattern.MatchString(spec.KubernetesVersion),
		path.Child("kubernetesVersion"), spec.KubernetesVersion, "must be three numbers, such as 1.34.3")
	c.add(oneOf(path.Child("role"), spec.Role, v1beta1.RoleWorker, v1beta1.RoleControlPlane)...)
	c.forbid(spec.Role == v1beta1.RoleControlPlane && namespace != v1beta1.SystemNamespace, path.Child("role"),
		"control-plane Machines exist only in "+v1beta1.SystemNamespace)

	node := path.Child("node")
	c.maxItems(node.Child("labels"), len(spec.Node.Labels), maxNodeKeys)
	c.add(metavalidation.ValidateLabels(spec.Node.Labels, node.Child("labels"))...)
	_, setsNamespace := spec.Node.Labels[v1beta1.NamespaceLabel]
	c.forbid(setsNamespace, node.Child("labels").Key(v1beta1.NamespaceLabel), "is set by Remuda")
	c.maxItems(node.Child("annotations"), len(spec.Node.Annotations), maxNodeKeys)
	c.add(apivalidation.ValidateAnnotations(spec.Node.Annotations, node.Child("annotations"))...)
	_, setsMachine := spec.Node.Annotations[v1beta1.MachineAnnotation]
	c.forbid(setsMachine, node.Child("annotations").Key(v1beta1.MachineAnnotation), "is set by Remuda")
	// A Node contains both sorts of taint in one list, so they may not repeat each other.
	seen := map[string]bool{}
	c.nodeTaints(node.Child("taints"), spec.Node.Taints, seen)
	c.nodeTaints(node.Child("startupTaints"), spec.Node.StartupTaints, seen)
	c.readinessGates(node.Child("readinessGates"), spec.Node.ReadinessGates)
	c.positiveDuration(node.Child("startupTimeout"), spec.Node.StartupTimeout)

	deletion := path.Child("deletion")
	c.add(oneOf(deletion.Child("drain"), spec.Deletion.Drain, v1beta1.DrainEvict, v1beta1.DrainSkip)...)
	c.add(oneOf(deletion.Child("instance"), spec.Deletion.Instance, v1beta1.InstanceDelete, v1beta1.InstanceRelease)...)
	c.positiveDuration(deletion.Child("drainTimeout"), spec.Deletion.DrainTimeout)
	c.positiveDuration(deletion.Child("volumeDetachTimeout"), spec.Deletion.VolumeDetachTimeout)

	c.lifecycleHooks(path.Child("lifecycleHooks", "preDrain"), spec.LifecycleHooks.PreDrain)
	c.lifecycleHooks(path.Child("lifecycleHooks", "preTerminate"), spec.LifecycleHooks.PreTerminate)
}

func (c *checker) readinessGates(path *field.Path, gates []v1beta1.ReadinessGate) {
	c.maxItems(path, len(gates), maxReadinessGates)
	seen := map[string]bool{}
	for i, gate := range gates {
		path := path.Index(i).Child("conditionType")
		c.add(metavalidation.ValidateLabelName(string(gate.ConditionType), path)...)
		c.distinct(path, string(gate.ConditionType), seen)
	}
}

func (c *checker) nodeTaints(path *field.Path, taints []corev1.Taint, seen map[string]bool) {
	c.maxItems(path, len(taints), maxTaints)
	for i, taint := range taints {
		path := path.Index(i)
		c.add(metavalidation.ValidateLabelName(taint.Key, path.Child("key"))...)
		c.messages(path.Child("value"), taint.Value, content.IsLabelValue(taint.Value))
		c.required(path.Child("effect"), string(taint.Effect))
		c.add(oneOf(path.Child("effect"), taint.Effect,
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)...)
		c.distinct(path, taint.Key+":"+string(taint.Effect), seen)
	}
}

func (c *checker) lifecycleHooks(path *field.Path, hooks []v1beta1.LifecycleHook) {
	c.maxItems(path, len(hooks), maxHooks)
	seen := map[string]bool{}
	for i, hook := range hooks {
		path := path.Index(i)
		c.add(metavalidation.ValidateLabelName(hook.Name, path.Child("name"))...)
		c.distinct(path.Child("name"), hook.Name, seen)
		c.required(path.Child("owner"), hook.Owner)
		if len(hook.Owner) > maxStringLength {
			c.add(field.TooLong(path.Child("owner"), "", maxStringLength))
		}
	}
}

// validateProvider checks the union and its member.
func validateProvider(provider *v1beta1.ProviderSpec, needsImage bool, path *field.Path) field.ErrorList {
	members := provider.Members()
	if len(members) == 0 {
		return field.ErrorList{field.Required(path, "give one member, such as vsphere or aws")}
	}
	if len(members) > 1 {
		return field.ErrorList{field.Forbidden(path, "give only one of "+strings.Join(members, ", "))}
	}
	c := checker{errs: validateProviderMember(provider, path)}
	_, bootsFromImage := provider.Config().(v1beta1.ImageConfig)
	if needsImage && bootsFromImage && !provider.Capabilities().ImageOptional && provider.Summary().Image == "" {
		c.add(field.Required(path.Child(members[0]), "give the image or template to boot from, or os.bootImage"))
	}
	return c.errs
}
