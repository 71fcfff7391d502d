package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Member is a deployment's Machine, with its set.
type Member struct {
	*v1beta1.Machine
	Set *v1beta1.MachineSet
}

// Members picks, from a namespace's sets and Machines, the deployment's Machines that are not being deleted.
func Members(d *v1beta1.MachineDeployment, sets []*v1beta1.MachineSet, machines []*v1beta1.Machine) []Member {
	owned := map[types.UID]*v1beta1.MachineSet{}
	for _, set := range sets {
		if metav1.IsControlledBy(set, d) {
			owned[set.UID] = set
		}
	}
	var members []Member
	for _, m := range machines {
		if owner := metav1.GetControllerOfNoCopy(m); owner != nil && owned[owner.UID] != nil && m.DeletionTimestamp == nil {
			members = append(members, Member{m, owned[owner.UID]})
		}
	}
	return members
}

// MayReplace is a cheap test that is false for most changes that replace no Machine, such as scaling.
func MayReplace(before, after *v1beta1.MachineDeploymentSpec) bool {
	causes := func(spec *v1beta1.MachineDeploymentSpec) v1beta1.MachineDeploymentSpec {
		return v1beta1.MachineDeploymentSpec{
			PoolSpec:  Instances(&spec.PoolSpec),
			Strategy:  v1beta1.DeploymentStrategy{Type: spec.Strategy.Type, ReplaceOn: spec.Strategy.ReplaceOn},
			RestartAt: spec.RestartAt, MaxAge: spec.MaxAge, Paused: spec.Paused,
		}
	}
	return !meaning.Equal(causes(before), causes(after))
}

// EditedFields returns the paths of the differences between two specs that can make Machines outdated.
func EditedFields(before, after *v1beta1.MachineDeploymentSpec) []string {
	outdating := func(spec *v1beta1.MachineDeploymentSpec) v1beta1.MachineDeploymentSpec {
		return v1beta1.MachineDeploymentSpec{
			PoolSpec:  Instances(&spec.PoolSpec),
			RestartAt: spec.RestartAt,
		}
	}
	return meaning.Differences("spec", outdating(before), outdating(after))
}

// Impact says how many Machines a change to a deployment replaces, and for which fields, or is empty.
func Impact(before, after *v1beta1.MachineDeploymentSpec, members []Member, now time.Time) string {
	type cause struct {
		field string
		test  func(*v1beta1.MachineDeploymentSpec) func(*v1beta1.Machine) bool
	}
	causes := []cause{
		{"spec.zones, spec.sizes or spec.fallbacks", func(spec *v1beta1.MachineDeploymentSpec) func(*v1beta1.Machine) bool {
			return PlacementChanged(&spec.PoolSpec)
		}},
		{"spec.restartAt", func(spec *v1beta1.MachineDeploymentSpec) func(*v1beta1.Machine) bool {
			return func(m *v1beta1.Machine) bool {
				return spec.RestartAt != nil && Restarted(spec, m, RestartBegins(spec.RestartAt))
			}
		}},
		{"spec.maxAge or spec.strategy.replaceOn", func(spec *v1beta1.MachineDeploymentSpec) func(*v1beta1.Machine) bool {
			others := slices.DeleteFunc(slices.Clone(spec.Strategy.ReplaceOn), func(reason v1beta1.DriftReason) bool { return reason == v1beta1.DriftMaxAge })
			byAge := spec.MaxAge != nil && len(others) < len(spec.Strategy.ReplaceOn)
			return func(m *v1beta1.Machine) bool {
				return DriftedFor(others, m) || (byAge && !now.Before(Expiry(m, spec.MaxAge.Duration)))
			}
		}},
	}

	var fields []string
	outdated, serves := map[types.UID]bool{}, Serves(&after.Template.Spec)
	for _, m := range members {
		if !serves(m.Set) {
			outdated[m.UID] = true
		}
	}
	if len(outdated) > 0 {
		for _, path := range ChangedFields(&before.Template.Spec, &after.Template.Spec) {
			fields = append(fields, "spec.template.spec."+path)
		}
	}
	for _, cause := range causes {
		was, is, fresh := cause.test(before), cause.test(after), false
		for _, m := range members {
			if is(m.Machine) {
				outdated[m.UID], fresh = true, fresh || !was(m.Machine)
			}
		}
		if fresh {
			fields = append(fields, cause.field)
		}
	}
	if before.Paused && !after.Paused {
		fields = append(fields, "spec.paused")
	}
	if before.Strategy.Type == v1beta1.DeploymentOnDelete && after.Strategy.Type != v1beta1.DeploymentOnDelete {
		fields = append(fields, "spec.strategy.type")
	}
	if len(fields) == 0 || len(outdated) == 0 {
		return ""
	}
	return fmt.Sprintf("changing %s replaces %d of %d Machines%s", strings.Join(fields, ", "), len(outdated), len(members), when(after))
}

func when(spec *v1beta1.MachineDeploymentSpec) string {
	switch {
	case spec.Strategy.Type == v1beta1.DeploymentOnDelete:
		return ", as you delete them"
	case spec.Paused:
		return ", once the deployment is resumed"
	case len(spec.Strategy.MaintenanceWindows) > 0:
		return ", inside its maintenance windows"
	default:
		return ""
	}
}
