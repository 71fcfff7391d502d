package rollout

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// poolLabels say for which pool a Machine was created.
var poolLabels = []string{v1beta1.SetLabel, v1beta1.DeploymentLabel, v1beta1.TemplateHashLabel}

// Claims returns a test for the Machines that a set may adopt once they have no controller. Unless its selector
// names a pool, it leaves those that have any other owner, and those that another pool has orphaned: that pool may
// be about to come back, and this one would delete them as surplus.
func Claims(set *v1beta1.PoolSpec) func(*v1beta1.Machine) bool {
	selector := selectorOf(set)
	requirements, _ := selector.Requirements()
	namesPool := slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return slices.Contains(poolLabels, r.Key()) && !r.Matches(labels.Set{})
	})
	return func(m *v1beta1.Machine) bool {
		if m.DeletionTimestamp != nil || m.Spec.Role == v1beta1.RoleControlPlane || !selector.Matches(labels.Set(m.Labels)) {
			return false
		}
		return namesPool || (!hasOtherOwner(m) && !slices.ContainsFunc(poolLabels, func(key string) bool {
			return m.Labels[key] != "" && m.Labels[key] != set.Template.Metadata.Labels[key]
		}))
	}
}

// ClaimsSet reports whether a deployment may adopt a set once that has no controller. It would scale the set and
// roll it to zero, so it leaves one that is protected, that has another owner, or that another deployment created.
func ClaimsSet(d *v1beta1.MachineDeployment, set *v1beta1.MachineSet) bool {
	if set.DeletionTimestamp != nil || !selectorOf(&d.Spec.PoolSpec).Matches(labels.Set(set.Labels)) {
		return false
	}
	if set.Spec.DeletionProtection && metav1.GetControllerOfNoCopy(set) == nil {
		return false
	}
	if maker, made := set.Labels[v1beta1.DeploymentLabel]; made {
		return maker == d.Name
	}
	return !hasOtherOwner(set)
}

// Strays picks the Machines that have outlived a deployment's set: they have no controller, and none of the given
// sets would adopt them.
func Strays(d *v1beta1.MachineDeployment, sets []*v1beta1.MachineSet, machines []*v1beta1.Machine) []*v1beta1.Machine {
	selector := selectorOf(&d.Spec.PoolSpec)
	strays := slices.DeleteFunc(slices.Clone(machines), func(m *v1beta1.Machine) bool {
		maker, made := m.Labels[v1beta1.DeploymentLabel]
		return metav1.GetControllerOfNoCopy(m) != nil || m.DeletionTimestamp != nil || m.Spec.Role == v1beta1.RoleControlPlane ||
			m.Labels[v1beta1.TemplateHashLabel] == "" || (made && maker != d.Name) || !selector.Matches(labels.Set(m.Labels))
	})
	for _, set := range sets {
		if set.DeletionTimestamp == nil {
			strays = slices.DeleteFunc(strays, Claims(&set.Spec.PoolSpec))
		}
	}
	return strays
}

// MadeFrom reports whether a Machine without a set is what a deployment's template describes.
func MadeFrom(pool *v1beta1.PoolSpec, m *v1beta1.Machine) bool {
	former := &v1beta1.MachineSet{}
	former.Spec.Template.Spec = TemplateOf(m)
	former.Spec.Selector = &metav1.LabelSelector{MatchLabels: m.Labels}
	if Serves(&pool.Template.Spec)(former) {
		return true
	}
	var wanted v1beta1.Machine
	Place(&wanted, pool, m.Spec.Placement())
	return len(Deviations(&former.Spec.Template.Spec, &wanted.Spec)) == 0
}

// TemplateOf returns the immutable fields of a template that makes Machines like this one.
func TemplateOf(m *v1beta1.Machine) v1beta1.MachineSpec {
	if m.Spec.ClassName != "" {
		return v1beta1.MachineSpec{ClassName: m.Spec.ClassName, KubernetesVersion: m.Spec.KubernetesVersion}
	}
	return ImmutableFields(m.Spec.DeepCopy())
}

// selectorOf matches nothing for a selector that is empty or invalid.
func selectorOf(pool *v1beta1.PoolSpec) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(pool.Selector)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}

func hasOtherOwner(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Controller == nil || !*ref.Controller })
}
