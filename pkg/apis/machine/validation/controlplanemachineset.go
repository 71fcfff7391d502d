package validation

import (
	"fmt"
	"path"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	maxMachineNamePrefix = 40
	maxExtraFiles        = 32
)

// ValidateControlPlaneMachineSet checks a ControlPlaneMachineSet whose server-set fields are filled in.
func ValidateControlPlaneMachineSet(set *v1beta1.ControlPlaneMachineSet) field.ErrorList {
	var c checker
	spec, metadata := &set.Spec, field.NewPath("metadata")
	c.check(set.Name == v1beta1.ControlPlaneMachineSetName, metadata.Child("name"), set.Name, "must be "+v1beta1.ControlPlaneMachineSetName)
	c.check(set.Namespace == v1beta1.SystemNamespace, metadata.Child("namespace"), set.Namespace, "must be "+v1beta1.SystemNamespace)
	c.add(oneOf(specPath.Child("state"), spec.State, v1beta1.ControlPlaneInactive, v1beta1.ControlPlaneActive)...)
	replicas := ptr.Deref(spec.Replicas, 0)
	c.check(replicas == 3 || replicas == 5, specPath.Child("replicas"), replicas, "must be 3 or 5")
	if prefix := spec.MachineNamePrefix; prefix != "" {
		c.messages(specPath.Child("machineNamePrefix"), prefix, apivalidation.NameIsDNS1035Label(prefix, false))
		c.check(len(prefix) <= maxMachineNamePrefix, specPath.Child("machineNamePrefix"), prefix, fmt.Sprintf("must have at most %d characters", maxMachineNamePrefix))
	}
	c.controlPlaneTemplate(spec)
	c.add(oneOf(specPath.Child("strategy", "type"), spec.Strategy.Type, v1beta1.ControlPlaneRollingUpdate, v1beta1.ControlPlaneOnDelete)...)
	c.maintenanceWindows(specPath.Child("strategy", "maintenanceWindows"), spec.Strategy.MaintenanceWindows)
	c.kubeadm(specPath.Child("kubeadm"), spec)
	c.add(oneOf(specPath.Child("etcd", "membership"), spec.Etcd.Membership, v1beta1.EtcdManaged, v1beta1.EtcdUnmanaged)...)
	return c.errs
}

func (c *checker) controlPlaneTemplate(set *v1beta1.ControlPlaneMachineSetSpec) {
	spec, at := &set.Template.Spec, specPath.Child("template", "spec")
	c.add(validateTemplate(&set.Template, v1beta1.Variants{Zones: set.Zones}, v1beta1.SystemNamespace, specPath)...)
	c.check(spec.Role == v1beta1.RoleControlPlane, at.Child("role"), spec.Role, "must be ControlPlane")
	c.forbid(spec.ClassName != "", at.Child("className"), "a change to a class would replace the control plane unseen: give account, provider and os")
	c.forbid(spec.Deletion.Instance == v1beta1.InstanceRelease, at.Child("deletion", "instance"), "a released instance would stay a member of etcd")
	if len(spec.Provider.Members()) == 1 {
		c.check(spec.Provider.Capabilities().ControlPlane, at.Child("provider"), spec.Provider.Name(),
			"a control plane works only with "+providersWith(func(c v1beta1.ProviderCapabilities) bool { return c.ControlPlane }))
	}

	durable := func(path *field.Path, summary v1beta1.ProviderSummary) bool {
		c.forbid(summary.Interruptible, path, "the cloud may take a spot instance back, and several at once")
		c.forbid(summary.EphemeralOSDisk, path, "the cloud may wipe an ephemeral OS disk, with etcd's data on it")
		return !summary.Interruptible && !summary.EphemeralOSDisk
	}
	if durable(at.Child("provider"), spec.Provider.Summary()) {
		for i, zone := range set.Zones {
			merged := spec.Provider.With(zone.Provider)
			durable(specPath.Child("zones").Index(i).Child("provider"), merged.Summary())
		}
	}
}

func (c *checker) kubeadm(at *field.Path, set *v1beta1.ControlPlaneMachineSetSpec) {
	if ref := set.Kubeadm.PKISecretRef; ref != nil {
		c.required(at.Child("pkiSecretRef", "name"), ref.Name)
		c.objectName(at.Child("pkiSecretRef", "name"), ref.Name)
	} else if set.State == v1beta1.ControlPlaneActive {
		c.add(field.Required(at.Child("pkiSecretRef"), "an Active set needs the cluster's PKI, to let machines join and to reach etcd"))
	}
	c.add(oneOf(at.Child("addons"), set.Kubeadm.Addons, v1beta1.AddonsManaged, v1beta1.AddonsUnmanaged)...)
	c.maxItems(at.Child("extraFiles"), len(set.Kubeadm.ExtraFiles), maxExtraFiles)
	seen := map[string]bool{}
	for i, file := range set.Kubeadm.ExtraFiles {
		at := at.Child("extraFiles").Index(i)
		c.check(path.IsAbs(file.Path) && path.Clean(file.Path) == file.Path && file.Path != "/" && !strings.ContainsFunc(file.Path, func(r rune) bool { return r <= ' ' }),
			at.Child("path"), file.Path, "must be a clean absolute path without spaces")
		c.distinct(at.Child("path"), file.Path, seen)
		c.required(at.Child("secretRef", "name"), file.SecretRef.Name)
		c.objectName(at.Child("secretRef", "name"), file.SecretRef.Name)
		c.messages(at.Child("key"), file.Key, utilvalidation.IsConfigMapKey(file.Key))
	}
}

// ValidateControlPlaneMachineSetUpdate checks what may not change in a ControlPlaneMachineSet.
func ValidateControlPlaneMachineSetUpdate(set, old *v1beta1.ControlPlaneMachineSet) field.ErrorList {
	var c checker
	c.unchanged(specPath.Child("replicas"), set.Spec.Replicas, old.Spec.Replicas)
	active, wasActive := set.Spec.State == v1beta1.ControlPlaneActive, old.Spec.State == v1beta1.ControlPlaneActive
	c.forbid(wasActive && !active, specPath.Child("state"), "Active cannot be undone; deleting the set stops it, and leaves its Machines")
	// Machines leave etcd one at a time under a lock that two controller-managers do not share.
	provider, oldProvider := set.Spec.Template.Spec.Provider.Name(), old.Spec.Template.Spec.Provider.Name()
	c.forbid(wasActive && provider != oldProvider && (v1beta1.IsOutOfTree(provider) || v1beta1.IsOutOfTree(oldProvider)),
		specPath.Child("template", "spec", "provider"), "an Active set cannot change to or from an out-of-tree provider")

	// The controller checks the version against the machines; this only catches a slip early.
	from, fromErr := version.ParseSemantic(old.Spec.Template.Spec.KubernetesVersion)
	to, toErr := version.ParseSemantic(set.Spec.Template.Spec.KubernetesVersion)
	if wasActive && fromErr == nil && toErr == nil {
		c.check(to.Minor() <= from.Minor()+1, specPath.Child("template", "spec", "kubernetesVersion"), to.String(),
			"may rise by only one minor version at a time, from "+from.String())
	}
	return c.errs
}
