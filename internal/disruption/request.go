// Package disruption decides whether a machine may go now. Controllers file requests, and Decide answers
// all of them together. It has no client: the controller of the same name reads and writes for it.
package disruption

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Wait is why a request waits, as a condition's reason and a message that says what ends the wait.
type Wait struct{ Reason, Message string }

func waitf(reason, format string, args ...any) *Wait {
	return &Wait{reason, fmt.Sprintf(format, args...)}
}

// Request asks for one Machine to be disrupted.
type Request struct {
	Machine *v1beta1.Machine
	Cause   v1beta1.DisruptionCause
	Action  v1beta1.DisruptionAction
	// By is who asks, as "<kind>/<name>", and Message gives the details of the cause.
	By, Message string
	// Blocker is a wait of which only the asker can know.
	Blocker *Wait

	// Covered is true if the pool already has a Machine beyond its replicas in this one's place.
	Covered bool
	// Keep, if it is positive, is the number of Machines at which the pool no longer wants this one gone.
	Keep int
	// Creation says whether a remediated Machine could be replaced. Nil means that it could.
	Creation *Creation
	// Unplaced names a pod that would fit nowhere else, and Displaces is true if any pod needs another Node.
	Unplaced  string
	Displaces bool

	// Occupancy is nil until the gate has read the Node's pods.
	Occupancy *Occupancy
	// Started is set by the gate once it has let the pool create this Machine's replacement.
	Started bool
}

// Filing is all that one controller asks about one object, with the budgets that it answers to.
type Filing struct {
	// Key tells filings apart. A filing stands until another of its key replaces it, or it is withdrawn.
	Key      Key
	Requests []*Request
	// Pool is that of the Machines. Only the control plane, which has its own rules, replaces Machines without one.
	Pool      *Pool
	Checks    []*Check
	EtcdVotes []Vote
	// KnownLeaving holds the Machines that were known to be leaving when room was found for the requests' pods.
	KnownLeaving sets.Set[types.UID]
	// Since is when the asker began to ask, or last had its turn. The gate sets it.
	Since time.Time
}

// Key names a filing.
type Key struct{ Kind, Namespace, Name string }

// Verdict is what the gate says to a request.
type Verdict int

const (
	// Waits means not now.
	Waits Verdict = iota
	// Granted means that the Machine goes.
	Granted
	// SurgeFirst means that the pool may create the Machine's replacement, for which the Machine then waits.
	SurgeFirst
	// NeedsPods means that it depends on the Node's pods, which have not been read.
	NeedsPods
	// Moot means that the Machine is leaving already, or need not.
	Moot
)

// Answer is the gate's word on a request.
type Answer struct {
	Verdict Verdict
	// Wait is set for Waits and SurgeFirst.
	Wait *Wait
	// Err is why a grant could not be carried out. Its verdict is then Moot.
	Err error
}

// Outcome answers a filing.
type Outcome struct {
	// Answers are in the order of the requests.
	Answers []Answer
	// Replacing counts the pool's voluntary replacements that are under way once the answers are acted on.
	Replacing int
}

// Asker is the part of a controller that the gate calls. Only Wake is required.
type Asker struct {
	// Wake has the controller file again, because the answers would differ now.
	Wake func()
	// Confirm is called once, before the first of some grants is written. An error makes all of them lapse.
	Confirm func(ctx context.Context, granted []*Request) error
	// Prepare may change a Machine before its grant is written, and returns it.
	Prepare func(ctx context.Context, r *Request) (*v1beta1.Machine, error)
	// Commit is called once the grant is written and, where they matter, the pods have been read. It carries
	// out any action but a deletion, which follows it. An error makes the grant lapse.
	Commit func(ctx context.Context, r *Request, pods []corev1.Pod) error
}

// Gate is the only way in which a controller has a Machine deleted or remediated.
type Gate interface {
	// Ask files requests, and returns once they are decided and the grants among them carried out. An outcome
	// that comes with an error says which grants failed.
	Ask(ctx context.Context, filing *Filing, asker Asker) (*Outcome, error)
	// Withdraw takes a filing back.
	Withdraw(key Key)
	// Confine says whom the short-circuit that the FleetConfig shows is for. Until it is called, that is everyone.
	Confine(confined Confinement)
	// Spares reports whether the short-circuit that the FleetConfig shows is only for other namespaces.
	Spares(namespace string) bool
	// Occupancies returns what runs on the Machines' Nodes, by Machine, as read moments ago.
	Occupancies(ctx context.Context, machines []*v1beta1.Machine) map[types.UID]*Occupancy
}

// PodsMatter reports whether a request depends on what runs on its Machine's Node.
func (r *Request) PodsMatter() bool {
	return r.Machine.Status.NodeRef != nil && (r.Cause == v1beta1.DisruptionRollout || r.byAutoscaler())
}

func (r *Request) byAutoscaler() bool {
	return r.Cause == v1beta1.DisruptionScaleDown || r.Cause == v1beta1.DisruptionConsolidation
}

// voluntary reports whether a request replaces a Machine that nobody has named.
func (r *Request) voluntary() bool {
	return r.Cause == v1beta1.DisruptionRollout || r.Cause == v1beta1.DisruptionOverduePatch || r.Cause == v1beta1.DisruptionConsolidation
}

// Replaces reports whether a new Machine is to take the place of the request's.
func (r *Request) Replaces() bool { return r.voluntary() || r.Cause == v1beta1.DisruptionReplace }
