package pool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// metSetback reports whether the Machines show a failure, or a placement without capacity, that the status lacks.
func (sc *scope) metSetback(stored *v1beta1.PoolStatus) bool {
	isNew := func(entry v1beta1.ExhaustedPlacement) bool { return !slices.Contains(stored.Exhausted, entry) }
	return sc.failedAgain(stored) || (sc.Status.Failure != nil && stored.Failure == nil) || slices.ContainsFunc(sc.Status.Exhausted, isNew)
}

func (sc *scope) failedAgain(stored *v1beta1.PoolStatus) bool {
	return sc.Status.Backoff != nil && !equality.Semantic.DeepEqual(stored.Backoff, sc.Status.Backoff)
}

// recordSetback writes the status with the zones' shares, which wakes the pool again. It comes before any act: the
// Machines that show the setback are about to be deleted, and a write after that could lose a conflict, or never be made.
func (sc *scope) recordSetback(ctx context.Context, stored *v1beta1.PoolStatus) (err error) {
	sc.enterShares()
	api := sc.env.Remuda.MachineV1beta1()
	switch object := sc.Object.(type) {
	case *v1beta1.MachineSet:
		changed := object.DeepCopy()
		changed.Status.PoolStatus = *sc.Status
		_, err = patch.Status(ctx, api.MachineSets(object.Namespace), object, changed)
	case *v1beta1.MachineDeployment:
		changed := object.DeepCopy()
		changed.Status.PoolStatus = *sc.Status
		_, err = patch.Status(ctx, api.MachineDeployments(object.Namespace), object, changed)
	}
	if err == nil && sc.failedAgain(stored) {
		sc.env.Recorder.Event(sc.Object, corev1.EventTypeWarning, sc.Status.Backoff.Reason, sc.Status.Backoff.Message)
	}
	return err
}

// enterShares leaves the shares as they are while every zone is closed.
func (sc *scope) enterShares() {
	if len(sc.options.zones) > 0 {
		sc.Status.Zones, sc.Status.Sizes = sc.planner.zoneReplicas(), sc.planner.sizeReplicas()
	}
}
