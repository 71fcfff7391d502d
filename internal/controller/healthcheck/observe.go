package healthcheck

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const controlPlanePool = "ControlPlaneMachineSet/cluster"

// owner is a set or deployment.
type owner struct {
	name     string
	replicas int
	set      *v1beta1.MachineSet
}

// observe takes a snapshot of a namespace from the caches.
func (r *reconciler) observe(namespace string, checks []*v1beta1.MachineHealthCheck, shortCircuit shortCircuitState) snapshot {
	s := snapshot{now: r.env.Clock.Now(), checks: checks, short: map[string]bool{}, stopped: shortCircuit.stopped(namespace)}
	if hold := r.env.Installation().Hold; hold != "" {
		s.stopped = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
	}
	owners := r.owners(namespace)
	accounts, living := map[string]*framework.Blocker{}, map[string]int{}

	machines, _ := r.env.Informers.Machine().V1beta1().Machines().Lister().Machines(namespace).List(labels.Everything()) // a lister's List cannot fail
	slices.SortFunc(machines, func(a, b *v1beta1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range machines {
		// A copy has no instance to remediate, and a Machine that the cloud takes back is replaced by its pool.
		if m.Preserved() || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted) {
			continue
		}
		if _, known := accounts[m.Spec.Account]; !known {
			accounts[m.Spec.Account] = pool.AccountBlocker(r.env, m.Spec.Account)
		}
		p := &target{Machine: m, node: r.env.NodeOf(m), unreachable: accounts[m.Spec.Account], handedOver: r.external.begun(m.UID)}
		p.swings = r.swings.of(p.node)
		p.clockStart, p.zoneBlocker = shortCircuit.clockStart(place{zoneOf(p.node), namespace}), shortCircuit.outages.at(place{zoneOf(p.node), namespace})
		switch owner := pool.ControllerRef(m, "MachineSet"); {
		case p.controlPlane():
			if _, managed := m.Labels[v1beta1.ControlPlaneSetLabel]; managed {
				p.pool, p.irreplaceable = controlPlanePool, r.controlPlane.CreateBlocker()
			}
		case owner != nil && owners[owner.UID] != nil:
			p.pool, p.set = owners[owner.UID].name, owners[owner.UID].set
		default:
			p.irreplaceable = &framework.Blocker{Reason: v1beta1.ReasonNoPool, Message: "it belongs to no set that would replace it; delete it yourself"}
		}
		if m.DeletionTimestamp == nil {
			living[p.pool]++
		}
		s.targets = append(s.targets, p)
	}
	for _, candidate := range owners {
		s.short[candidate.name] = living[candidate.name] < candidate.replicas
	}
	s.short[controlPlanePool] = r.controlPlane.Refilling(living[controlPlanePool])
	return s
}

// owners returns, for the UID of each set, what replaces its Machines: the set, or its deployment.
func (r *reconciler) owners(namespace string) map[types.UID]*owner {
	informers := r.env.Informers.Machine().V1beta1()
	owners := map[types.UID]*owner{}
	sets, _ := informers.MachineSets().Lister().MachineSets(namespace).List(labels.Everything()) // a lister's List cannot fail
	for _, set := range sets {
		ref := pool.ControllerRef(set, "MachineDeployment")
		if ref == nil {
			if set.DeletionTimestamp == nil {
				owners[set.UID] = &owner{"MachineSet/" + set.Name, int(ptr.Deref(set.Spec.Replicas, 1)), set}
			}
			continue
		}
		d, err := informers.MachineDeployments().Lister().MachineDeployments(namespace).Get(ref.Name)
		if err == nil && d.UID == ref.UID && d.DeletionTimestamp == nil {
			owners[set.UID] = &owner{"MachineDeployment/" + d.Name, int(ptr.Deref(d.Spec.Replicas, 1)), set}
		}
	}
	return owners
}
