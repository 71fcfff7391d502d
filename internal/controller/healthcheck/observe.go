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

// maker is a set or deployment.
type maker struct {
	name     string
	replicas int
	// trouble is why it could not make a Machine now.
	trouble *framework.Blocker
}

// observe takes a snapshot of a namespace from the caches.
func (r *reconciler) observe(namespace string, checks []*v1beta1.MachineHealthCheck, brake brakeState) snapshot {
	s := snapshot{now: r.env.Clock.Now(), checks: checks, short: map[string]bool{}, stopped: brake.fleet}
	if hold := r.env.Installation().Hold; hold != "" {
		s.stopped = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
	}
	makers := r.makers(namespace)
	accounts, living := map[string]*framework.Blocker{}, map[string]int{}

	machines, _ := r.env.Informers.Machine().V1beta1().Machines().Lister().Machines(namespace).List(labels.Everything()) // a lister's List cannot fail
	slices.SortFunc(machines, func(a, b *v1beta1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range machines {
		// A copy has no instance to repair, and a Machine that the cloud takes back is replaced by its pool.
		if meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted) {
			continue
		}
		if _, known := accounts[m.Spec.Account]; !known {
			accounts[m.Spec.Account] = pool.AccountTrouble(r.env, m.Spec.Account)
		}
		p := &patient{Machine: m, node: r.env.NodeOf(m), unreachable: accounts[m.Spec.Account]}
		p.clockStart, p.untouchable = brake.clockStart(zoneOf(p.node)), brake.zones[zoneOf(p.node)]
		switch owner := pool.Controller(m, "MachineSet"); {
		case p.controlPlane():
			if _, managed := m.Labels[v1beta1.ControlPlaneSetLabel]; managed {
				p.pool, p.irreplaceable = controlPlanePool, r.controlPlane.CreateBlocker()
			}
		case owner != nil && makers[owner.UID] != nil:
			p.pool, p.irreplaceable = makers[owner.UID].name, makers[owner.UID].trouble
		default:
			p.irreplaceable = &framework.Blocker{Reason: reasonNoPool, Message: "it belongs to no set that would replace it; delete it yourself"}
		}
		if m.DeletionTimestamp == nil {
			living[p.pool]++
		}
		s.patients = append(s.patients, p)
	}
	for _, maker := range makers {
		s.short[maker.name] = living[maker.name] < maker.replicas
	}
	s.short[controlPlanePool] = r.controlPlane.Refilling(living[controlPlanePool])
	return s
}

// makers returns, for the UID of each set, what replaces its Machines: the set, or its deployment.
func (r *reconciler) makers(namespace string) map[types.UID]*maker {
	informers := r.env.Informers.Machine().V1beta1()
	makers := map[types.UID]*maker{}
	sets, _ := informers.MachineSets().Lister().MachineSets(namespace).List(labels.Everything()) // a lister's List cannot fail
	for _, set := range sets {
		owner := pool.Controller(set, "MachineDeployment")
		if owner == nil {
			if set.DeletionTimestamp == nil {
				makers[set.UID] = r.maker("MachineSet/"+set.Name, &set.Spec.PoolSpec, &set.Status.PoolStatus)
			}
			continue
		}
		d, err := informers.MachineDeployments().Lister().MachineDeployments(namespace).Get(owner.Name)
		if err == nil && d.UID == owner.UID && d.DeletionTimestamp == nil {
			makers[set.UID] = r.maker("MachineDeployment/"+d.Name, &d.Spec.PoolSpec, &d.Status.PoolStatus)
		}
	}
	return makers
}

func (r *reconciler) maker(name string, spec *v1beta1.PoolSpec, status *v1beta1.PoolStatus) *maker {
	found := &maker{name: name, replicas: int(ptr.Deref(spec.Replicas, 1)), trouble: pool.Trouble(r.env, spec)}
	// The other reasons are ones that deleting a Machine can end: it frees quota, or is a failed attempt itself.
	hopeless := []string{v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota, v1beta1.ReasonUnauthorized, v1beta1.ReasonCreateRefused}
	blocked := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionBlocked)
	if found.trouble == nil && blocked != nil && blocked.Status == metav1.ConditionTrue && slices.Contains(hopeless, blocked.Reason) {
		found.trouble = &framework.Blocker{Reason: blocked.Reason, Message: name + " could not replace it: " + blocked.Message}
	}
	return found
}
