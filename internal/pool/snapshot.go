package pool

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// member is what a decision needs to know of one Machine.
type member struct {
	machine *v1beta1.Machine
	name    string
	created time.Time
	placement

	deleting bool
	// gone is true if the instance certainly no longer exists.
	gone bool
	// lost Machines are of no more use: failed, interrupted, or named to the remove subresource.
	lost, interrupted, named bool
	// discarded Machines are lost ones of a revision or a version that does not work.
	discarded bool
	// failedBeforeJoin Machines are lost ones that failed before they had a Node.
	failedBeforeJoin bool
	// noCapacity Machines have no instance, because the cloud has no capacity.
	noCapacity bool
	// stuck Machines have none for that or another reason that only time or a person can end.
	stuck bool

	joined, ready, available bool
	// starting Machines are not available, and have not had the time to be.
	starting bool
	// unknown is true if it is not known whether the Machine is usable.
	unknown bool

	// overdue Machines are outdated ones for which an administrator's deadline overrules the pool's settings.
	outdated, overdue bool
	annotated         bool
	// unbalanced Machines are outdated only because their zone has more than its share.
	unbalanced bool
	// cordoned Machines are in a zone that their account has cordoned.
	cordoned bool
	// untouched is true while the cloud has not been asked for an instance.
	untouched bool
	// pods, drained and objects describe the Node. They are read only when the pool shrinks.
	pods             int
	drained, objects bool
	// replaceAt is when the Machine's replacement was asked for, if it was.
	replaceAt time.Time
}

type placement = v1beta1.Placement

// Rollout is what a deployment adds to a pool.
type Rollout struct {
	// MaxSurge and MaxUnavailable are the budgets, in Machines.
	MaxSurge, MaxUnavailable int
	// Rolling is false if outdated Machines stay until something else removes them.
	Rolling bool
	// Closed is why no voluntary replacement may start, or nil.
	Closed *framework.Blocker
	// Replacing is true if voluntary replacements were under way at the last reconcile.
	Replacing bool
	// Stalled is true once the progress deadline has passed.
	Stalled bool
	// RebalanceAt is zero unless the Machines that were created until then are to be spread evenly.
	RebalanceAt time.Time
	// Holdback is nil unless a canary or another pool's trial limits voluntary replacements.
	Holdback *Holdback
}

// Holdback keeps voluntary replacements from starting once a pool has some number of up-to-date Machines.
type Holdback struct {
	// Beyond is that number. Those that are still starting count.
	Beyond int
	// Blocker says why the other Machines wait.
	Blocker framework.Blocker
}

// snapshot is everything from which a plan is decided.
type snapshot struct {
	replicas int
	members  []*member
	policy   v1beta1.DeletePolicy
	// rollout is nil for a set on its own, which has no budgets.
	rollout *Rollout

	// zones are those that take new Machines. A pool without zones has one, with the empty name.
	zones []string
	// sizes are empty for a pool that has none, and capacities contains those that are known.
	sizes, fallbacks []string
	capacities       map[string]corev1.ResourceList
	exhausted        map[placement]bool
	// wanted is how many Machines the autoscaler wants some placements to have, whatever the balance.
	wanted map[placement]int
	// lastHomes is how many of the replicas belonged in each zone at the last reconcile.
	lastHomes map[string]int
	// rebalancing is true if those are even shares, to which Machines are moving.
	rebalancing bool
	// lastShares is the same for each size in each zone.
	lastShares map[placement]int

	// canCreate is false while the account could not build a replacement.
	canCreate bool
	// backoff is nil unless new Machines keep failing.
	backoff *backoffLimit
}

// backoffLimit is what a back-off asks of a plan.
type backoffLimit struct {
	// probe is true if one Machine may be tried.
	probe bool
	// avoid is the zone of the last failure.
	avoid string
}

// plan is what a pool does next.
type plan struct {
	create []placement
	delete []*member
	// missing counts the Machines that the pool is short of, and surged are those whose replacements come first.
	// create serves them in that order.
	missing int
	surged  []*member
	// lacking counts the Machines that the pool wants, and may not create yet.
	lacking int
	// replacing counts the voluntary replacements that are under way once the plan is applied.
	replacing int
}

func (p *plan) acts() bool { return len(p.create)+len(p.delete) > 0 }

// split returns the members that pass a test, and the others.
func split(members []*member, test func(*member) bool) (passed, others []*member) {
	for _, m := range members {
		if test(m) {
			passed = append(passed, m)
		} else {
			others = append(others, m)
		}
	}
	return passed, others
}

func count(members []*member, test func(*member) bool) int {
	n := 0
	for _, m := range members {
		if test(m) {
			n++
		}
	}
	return n
}

func isAvailable(m *member) bool { return m.available }
func everyMember(*member) bool   { return true }
