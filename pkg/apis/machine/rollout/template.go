// Package rollout contains what the API server, the controllers and the kubectl plugin must agree on
// about deployments: which changes replace Machines, the budgets, and the revisions.
package rollout

import (
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ImmutableFields returns the part of a template's spec that cannot change on a Machine.
func ImmutableFields(spec *v1beta1.MachineSpec) v1beta1.MachineSpec {
	replacing := v1beta1.MachineSpec{
		ClassName: spec.ClassName, Account: spec.Account, Provider: spec.Provider, OS: spec.OS, KubernetesVersion: spec.KubernetesVersion,
	}
	if spec.Role != v1beta1.RoleWorker {
		replacing.Role = spec.Role
	}
	return replacing
}

// TemplateHash is equal for two specs that describe the same machines.
func TemplateHash(spec *v1beta1.MachineSpec) string { return meaning.Hash(ImmutableFields(spec)) }

// ChangedFields returns the paths, below a template's spec, of the differences that replace Machines.
func ChangedFields(before, after *v1beta1.MachineSpec) []string {
	return meaning.Differences("", ImmutableFields(before), ImmutableFields(after))
}

// Deviations returns the fields in which a Machine's spec is not the wanted one. An image that a BootImage
// supplied is none of them.
func Deviations(machine, wanted *v1beta1.MachineSpec) []string {
	wanted = wanted.DeepCopy()
	if config, boots := wanted.Provider.Config().(v1beta1.ImageConfig); boots && wanted.OS.BootImage != "" {
		config.SetImage(machine.Provider.Summary().Image)
	}
	return ChangedFields(machine, wanted)
}
