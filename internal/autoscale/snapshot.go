package autoscale

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Snapshot is everything that a decision depends on.
type Snapshot struct {
	Now    time.Time
	Policy Policy
	// Pools are all sets and deployments, autoscaled or not.
	Pools []*Pool
	// Unpooled are the capacities of instances that have no Node and are in no pool's Machines.
	Unpooled []corev1.ResourceList
	// Instances are by the names of their Nodes.
	Instances map[string]Instance

	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	DaemonSets []*appsv1.DaemonSet
	Budgets    []*policyv1.PodDisruptionBudget
	Objects    fit.Objects
}

// Instance is what is known of a Node apart from what its kubelet says.
type Instance struct {
	// Capacity is the cloud's figure, if it has one.
	Capacity corev1.ResourceList
	// MayBeDown is true if it has a reason of its own not to be ready, such as having been stopped.
	MayBeDown bool
}

// Pool is a MachineSet or a MachineDeployment.
type Pool struct {
	UID types.UID
	// Name identifies the pool to people.
	Name     string
	Replicas int
	// Shape is nil while the size of the pool's machines is unknown.
	Shape *v1beta1.NodeShape
	// Closed gets no new machines, and Exhausted are the placements that lately had no capacity.
	Closed    Closed
	Exhausted []v1beta1.Placement
	// Wanted is how many machines an earlier decision has asked for in some placements, and Shares how many of each
	// size belong in each zone.
	Wanted, Shares map[v1beta1.Placement]int
	// Quota is what the ResourceQuotas of the Namespace leave, in thousandths.
	Namespace string
	Quota     map[corev1.ResourceName]int64
	// Blocker is why the pool cannot get the machines that it lacks, or "".
	Blocker  string
	Machines []*Machine
	// PodNamespaces are those whose pending pods may grow the pool, and wait for its new machines.
	PodNamespaces labels.Selector

	// The rest is the MachineAutoscaler's. A pool without one only has its machines counted.
	Autoscaled bool
	Min, Max   int
	Priority   int32
	Spare      v1beta1.SpareCapacity
	Delays     v1beta1.PoolScaleDown
	// Backoffs are what an earlier process has left.
	Backoffs []v1beta1.ScalingBackoff

	// Consolidating names the machines that a consolidation under way is to remove, in order.
	Consolidating []string
	// Unsettled is why none may begin, such as a rollout or a closed window, or "".
	Unsettled string
}

// Machine is one of a pool's Machines.
type Machine struct {
	Name string
	v1beta1.Placement
	Created time.Time
	// NodeName is empty until the Node has joined.
	NodeName      string
	StartupTaints []corev1.Taint
	// NodeGone is when that Node was found deleted, or zero.
	NodeGone time.Time
	// Unusable is true unless the Machine's Usable condition is, and Untried if it never has been.
	Unusable, Untried bool
	// Warming is true while it is usable, and has not been so for its pool's minReadySeconds.
	Warming bool
	// Blocker is why the machine is not coming up, or "".
	Blocker string
	// LacksCapacity is true if that might be different in another placement.
	LacksCapacity bool
	// Leaving is true once the machine's removal has been asked for. It no longer counts towards replicas.
	Leaving bool
	// Outlives is true if the instance stays when its Machine is deleted.
	Outlives bool
	// Cordoned machines are in a zone that is to be emptied, and go before others.
	Cordoned bool
}

// Decision is what should be done now. Withdrawals come first, since they free capacity within the limits.
type Decision struct {
	Withdrawals []Removal
	Resizes     []Resize
	Removals    []Removal
	// Consolidation is one that should begin, or nil. Consolidated are the pools whose own is over.
	Consolidation *Consolidation
	Consolidated  []*Pool
	// Avoided names the Nodes that consolidations are about to drain.
	Avoided []string
	// Savings estimates what consolidation could save an hour, for the pools that were looked at.
	Savings map[*Pool]float64
	// AtMaximum contains the pools that may have no more machines, each with the number of pods that wait for that reason.
	AtMaximum map[*Pool]int
	// Events explain all that was and was not decided. One that still applies is repeated in every decision.
	Events []Event
	// Blocked says why each pool that cannot grow cannot.
	Blocked map[*Pool]string
	// Halted is why nothing at all is decided, or "".
	Halted string
	// RequeueAfter is how soon the mere passing of time can change the decision, or zero.
	RequeueAfter time.Duration
}

// Resize sets a pool's replicas without naming a machine.
type Resize struct {
	Pool     *Pool
	Replicas int
	// Wanted replaces the pool's. It is nil if the pool has no choice of placements.
	Wanted map[v1beta1.Placement]int
	// Pods are those that the new machines are for.
	Pods []*corev1.Pod
	Why  string
}

// Removal takes one machine out of a pool.
type Removal struct {
	Pool    *Pool
	Machine *Machine
	// Pods are all that were on its Node, when the removal was found safe.
	Pods  []*corev1.Pod
	Cause v1beta1.DisruptionCause
	Why   string
}

// Consolidation adds cheaper machines, if it needs any, and names those that are removed once they are available.
type Consolidation struct {
	Resize
	Machines []*Machine
}

// Event explains something about a pod or, if Pod is nil, about a pool.
type Event struct {
	Pod             *corev1.Pod
	Pool            *Pool
	Reason, Message string
}

// Closed names the zones, sizes and fallbacks of a pool that are cordoned, or whose account cannot build.
type Closed struct{ Zones, Sizes, Fallbacks []string }

func (c Closed) has(at v1beta1.Placement) bool {
	return slices.Contains(c.Zones, at.Zone) || slices.Contains(c.Sizes, at.Size) || slices.Contains(c.Fallbacks, at.Fallback)
}
