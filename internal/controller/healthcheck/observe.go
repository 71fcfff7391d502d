package healthcheck

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// blocker is why it could not create a Machine now.
	blocker *framework.Blocker
}

// observe takes a snapshot of a namespace from the caches.
func (r *reconciler) observe(namespace string, checks []*v1beta1.MachineHealthCheck, shortCircuit shortCircuitState) snapshot {
	s := snapshot{now: r.env.Clock.Now(), checks: checks, short: map[string]bool{}, stopped: shortCircuit.fleet}
	if hold := r.env.Installation().Hold; hold != "" {
		s.stopped = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
	}
	owners := r.owners(namespace)
	accounts, living := map[string]*framework.Blocker{}, map[string]int{}

	machines, _ := r.env.Informers.Machine().V1beta1().Machines().Lister().Machines(namespace).List(labels.Everything()) // a lister's List cannot fail
	slices.SortFunc(machines, func(a, b *v1beta1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range machines {
		// A copy has no instance to remediate, and a Machine that the cloud takes back is replaced by its pool.
		if meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted) {
			continue
		}
		if _, known := accounts[m.Spec.Account]; !known {
			accounts[m.Spec.Account] = pool.AccountBlocker(r.env, m.Spec.Account)
		}
		p := &target{Machine: m, node: r.env.NodeOf(m), unreachable: accounts[m.Spec.Account]}
		p.clockStart, p.zoneBlocker = shortCircuit.clockStart(zoneOf(p.node)), shortCircuit.zones[zoneOf(p.node)]
		switch owner := pool.ControllerRef(m, "MachineSet"); {
		case p.controlPlane():
			if _, managed := m.Labels[v1beta1.ControlPlaneSetLabel]; managed {
				p.pool, p.irreplaceable = controlPlanePool, r.controlPlane.CreateBlocker()
			}
		case owner != nil && owners[owner.UID] != nil:
			p.pool, p.irreplaceable = owners[owner.UID].name, owners[owner.UID].blocker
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
		owner := pool.ControllerRef(set, "MachineDeployment")
		if owner == nil {
			if set.DeletionTimestamp == nil {
				owners[set.UID] = r.newOwner("MachineSet/"+set.Name, &set.Spec.PoolSpec, &set.Status.PoolStatus)
			}
			continue
		}
		d, err := informers.MachineDeployments().Lister().MachineDeployments(namespace).Get(owner.Name)
		if err == nil && d.UID == owner.UID && d.DeletionTimestamp == nil {
			owners[set.UID] = r.newOwner("MachineDeployment/"+d.Name, &d.Spec.PoolSpec, &d.Status.PoolStatus)
		}
	}
	return owners
}

func (r *reconciler) newOwner(name string, spec *v1beta1.PoolSpec, status *v1beta1.PoolStatus) *owner {
	found := &owner{name: name, replicas: int(ptr.Deref(spec.Replicas, 1)), blocker: pool.CreateBlocker(r.env, spec)}
	// The other reasons are ones that deleting a Machine can end: it frees quota, or is a failed attempt itself.
	hopeless := []string{v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota, v1beta1.ReasonUnauthorized, v1beta1.ReasonCreateRefused}
	blocked := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionBlocked)
	if found.blocker == nil && blocked != nil && blocked.Status == metav1.ConditionTrue && slices.Contains(hopeless, blocked.Reason) {
		found.blocker = &framework.Blocker{Reason: blocked.Reason, Message: name + " could not replace it: " + blocked.Message}
	}
	return found
}
