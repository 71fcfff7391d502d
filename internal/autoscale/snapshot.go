package autoscale

import (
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

	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	DaemonSets []*appsv1.DaemonSet
	Budgets    []*policyv1.PodDisruptionBudget
	Objects    fit.Objects
}

// Pool is a MachineSet or a MachineDeployment.
type Pool struct {
	UID types.UID
	// Name identifies the pool to people.
	Name     string
	Replicas int
	// Shape is nil while the size of the pool's machines is unknown.
	Shape *v1beta1.NodeShape
	// ClosedZones get no new machines: they are cordoned, or out of capacity.
	ClosedZones []string
	// WantedZones are the sizes of zones that an earlier scale-up has asked for.
	WantedZones map[string]int
	// Blocker is why the pool cannot get the machines that it lacks, or "".
	Blocker  string
	Machines []*Machine

	// The rest is the MachineAutoscaler's. A pool without one only has its machines counted.
	Autoscaled    bool
	Min, Max      int
	Priority      int32
	PodNamespaces labels.Selector
}

// Machine is one of a pool's Machines.
type Machine struct {
	Name, Zone string
	Created    time.Time
	// NodeName is empty until the Node has joined.
	NodeName      string
	StartupTaints []corev1.Taint
	// Unusable is true unless the Machine's Usable condition is, and Untried if it never has been.
	Unusable, Untried bool
	// Blocker is why the machine is not coming up, or "".
	Blocker string
	// Leaving is true once the machine's removal has been asked for. It no longer counts towards replicas.
	Leaving bool
	// Outlives is true if the instance stays when its Machine is deleted.
	Outlives bool
}

// Decision is what should be done now. Withdrawals come first, since they free capacity within the limits.
type Decision struct {
	Withdrawals []Removal
	Resizes     []Resize
	Removals    []Removal
	// Events explain all that was and was not decided. One that still applies is repeated in every decision.
	Events []Event
	// Blocked says why each pool that cannot grow cannot.
	Blocked map[*Pool]string
	// Halted is why nothing at all is decided, or "".
	Halted string
	// Again is how soon the mere passing of time can change the decision, or zero.
	RequeueAfter time.Duration
}

// Resize sets a pool's replicas without naming a machine.
type Resize struct {
	Pool     *Pool
	Replicas int
	// Zones are the sizes that the pool's zones should reach.
	Zones map[string]int
	// Pods are those that the new machines are for.
	Pods []*corev1.Pod
	Why  string
}

// Removal takes one machine out of a pool.
type Removal struct {
	Pool    *Pool
	Machine *Machine
	// Pods are all that were on its Node, when the removal was found safe.
	Pods []*corev1.Pod
	Why  string
}

// Event explains something about a pod or, if Pod is nil, about a pool.
type Event struct {
	Pod             *corev1.Pod
	Pool            *Pool
	Reason, Message string
}
