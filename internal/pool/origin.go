package pool

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// attribute has each request name the user behind it, where the API server has noted one. The requests are in the
// order of the planner's departures.
func (sc *scope) attribute(requests []*disruption.Request) {
	byCount := func(d departure) bool { return d.cause == v1beta1.DisruptionResize && !d.named }
	size, outdating := sc.planner.replicas, sc.outdating()
	for _, d := range sc.planner.leaving {
		if byCount(d) {
			size++
		}
	}
	sc.origins = map[types.UID]v1beta1.Origin{}
	for i, r := range requests {
		var found v1beta1.Origin
		switch d := sc.planner.leaving[i]; {
		case byCount(d):
			found, _ = sc.resizeOrigin(size, false)
			size--
		case d.cause == v1beta1.DisruptionResize:
			found = sc.removalOrigin(r.Machine)
		case d.cause == v1beta1.DisruptionReplace:
			found.RequestedBy = r.Machine.Status.ReplaceRequestedBy
		case d.unbalanced:
		case d.cause == v1beta1.DisruptionRollout, d.cause == v1beta1.DisruptionOverduePatch:
			found = outdating(r.Machine)
		case d.cause == v1beta1.DisruptionFailure:
			found.Message = r.Machine.Status.FailureReason + ": " + r.Machine.Status.FailureMessage
		}
		r.By, r.Message = cmp.Or(found.RequestedBy, r.By), cmp.Or(found.Message, r.Message)
		sc.origins[r.Machine.UID] = v1beta1.Origin{Cause: string(r.Cause), RequestedBy: r.By, Message: r.Message}
	}
}

// resizeOrigin returns the latest change to replicas that asked for, or gave up, the pool's nth Machine.
func (sc *scope) resizeOrigin(n int, up bool) (v1beta1.Origin, bool) {
	for _, resize := range slices.Backward(sc.Status.PendingResizes) {
		if low, high := min(resize.From, resize.To), max(resize.From, resize.To); up == (resize.To > resize.From) && int(low) < n && n <= int(high) {
			origin := resize.Origin
			if origin.Message = fmt.Sprintf("replicas went from %d to %d", resize.From, resize.To); resize.Message != "" {
				origin.Message += ", as " + resize.Message
			}
			return origin, true
		}
	}
	return v1beta1.Origin{}, false
}

func (sc *scope) removalOrigin(m *v1beta1.Machine) v1beta1.Origin {
	for _, removal := range slices.Concat(sc.Status.PendingRemovals, sc.setOf(m).Status.PendingRemovals) {
		if removal.UID == m.UID {
			return removal.Origin
		}
	}
	return v1beta1.Origin{}
}

// outdating returns a function that says what has made a Machine outdated: an edit of the pool, or of what its
// template names. It leaves out what is not known.
func (sc *scope) outdating() func(*v1beta1.Machine) v1beta1.Origin {
	placementChanged := rollout.PlacementChanged(&sc.Current.Spec.PoolSpec)
	return func(m *v1beta1.Machine) v1beta1.Origin {
		if sc.course.abandoned != nil && sc.course.abandoned(m) {
			return v1beta1.Origin{Message: "its pool has gone back to what last worked"}
		}
		d, rolls := sc.Object.(*v1beta1.MachineDeployment)
		edited := rolls && ((!ownedBy(m, sc.Current.UID) && !sc.Alike[ownerOf(m)]) || placementChanged(m) || rollout.Restarted(&d.Spec, m, sc.now))
		if edited && d.Status.LastEdit != nil {
			return *d.Status.LastEdit
		}
		var origin v1beta1.Origin
		if drifted := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted); drifted != nil {
			origin.Message = drifted.Message
		}
		for _, source := range sc.course.sources {
			if rollout.DriftedFor([]v1beta1.DriftReason{source.Reason}, m) {
				origin.RequestedBy = cmp.Or(origin.RequestedBy, source.Status.EditedBy)
			}
		}
		return origin
	}
}

// replacementOrigin says why the pool is short, if no change to its replicas does. A rollout that deletes first
// creates when the old Machine has gone, so that is known only from the rollout still being under way.
func (sc *scope) replacementOrigin() v1beta1.Origin {
	key := sc.Key()
	origin := v1beta1.Origin{Cause: v1beta1.CauseReplacement, RequestedBy: key.Kind + "/" + key.Name, Message: "the pool has fewer Machines than replicas"}
	if d, rolls := sc.Object.(*v1beta1.MachineDeployment); rolls && d.Status.LastEdit != nil && d.Status.ReplacingReplicas > 0 {
		return *d.Status.LastEdit
	}
	return origin
}

// creationOrigin says why the plan's nth new Machine is created.
func (sc *scope) creationOrigin(n int, replacement v1beta1.Origin) v1beta1.Origin {
	inPlaceOf := func(m *member) v1beta1.Origin {
		origin := sc.origins[m.machine.UID]
		origin.Message = fmt.Sprintf("in place of Machine %s: %s", m.name, origin.Message)
		return origin
	}
	if n >= sc.plan.missing {
		return inPlaceOf(sc.plan.surged[n-sc.plan.missing])
	}
	if origin, found := sc.resizeOrigin(sc.planner.replicas-sc.plan.missing+n+1, true); found {
		return origin
	}
	if n < len(sc.plan.delete) && sc.origins[sc.plan.delete[n].machine.UID].Cause != string(v1beta1.DisruptionResize) {
		return inPlaceOf(sc.plan.delete[n])
	}
	return replacement
}
