package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
)

// claim is a MachineAutoscaler with the pool that it names.
type claim struct {
	*v1beta1.MachineAutoscaler
	target *scale.Target
	// idle is why it has no effect, or nil.
	idle *framework.Blocker
	// conflict is true if the cause is something else that scales the pool.
	conflict bool
	// least and most are its bounds now, and boundsUntil is when its schedules may change them, or zero.
	least, most int32
	boundsUntil time.Time
}

// claims judges every MachineAutoscaler. The config is nil if there is no ClusterAutoscaler.
func (a *autoscaler) claims(config *v1beta1.ClusterAutoscaler) []*claim {
	all, _ := a.bounds.List(labels.Everything()) // listing a cache cannot fail
	slices.SortFunc(all, func(x, y *v1beta1.MachineAutoscaler) int {
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	var claims []*claim
	owners := map[types.UID]string{}
	for _, bounds := range all {
		if bounds.DeletionTimestamp != nil {
			continue
		}
		ref := bounds.Spec.ScaleTargetRef
		c := &claim{MachineAutoscaler: bounds, target: a.targets.Get(ref.Kind, bounds.Namespace, ref.Name)}
		c.least, c.most, c.boundsUntil = window.Bounds(&bounds.Spec, a.env.Clock.Now())
		claims = append(claims, c)
		idle := func(reason, format string, args ...any) {
			c.idle = &framework.Blocker{Reason: reason, Message: fmt.Sprintf(format, args...)}
		}
		switch hpas := scale.HPAsOf(a.hpas, ref.Kind, bounds.Namespace, ref.Name); {
		case c.target == nil || c.target.GetDeletionTimestamp() != nil:
			idle(v1beta1.ReasonTargetNotFound, "There is no %s %s in this namespace", ref.Kind, ref.Name)
			continue
		case c.target.Deployment() != "":
			idle(v1beta1.ReasonTargetOwned, "MachineSet %s belongs to the MachineDeployment %s; name that instead", ref.Name, c.target.Deployment())
		case len(hpas) > 0:
			c.conflict = true
			idle(v1beta1.ReasonConflictWithHPA, "The HorizontalPodAutoscaler %s scales %s %s too; delete one of the two", hpas[0].Name, ref.Kind, ref.Name)
		case owners[c.target.GetUID()] != "":
			c.conflict = true
			idle(v1beta1.ReasonConflictWithMachineAutoscaler, "The older MachineAutoscaler %s names %s %s too; delete one of the two", owners[c.target.GetUID()], ref.Kind, ref.Name)
		case bounds.Spec.Paused:
			idle(v1beta1.ReasonAutoscalerPaused, "The pool stays as it is until spec.paused is unset")
		case config == nil:
			idle(v1beta1.ReasonNoClusterAutoscaler, "Nothing is scaled until an administrator creates the ClusterAutoscaler named %s", v1beta1.ClusterAutoscalerName)
		}
		owners[c.target.GetUID()] = cmp.Or(owners[c.target.GetUID()], bounds.Name)
	}
	return claims
}

// effective returns the claims that have an effect, by the UID of their pool.
func effective(claims []*claim) map[types.UID]*claim {
	byPool := map[types.UID]*claim{}
	for _, c := range claims {
		if c.idle == nil {
			byPool[c.target.GetUID()] = c
		}
	}
	return byPool
}

// startAtMinimums gives the new pools that left replicas out what they would have had, had their MachineAutoscalers
// come first. It reports whether it has changed any.
func (a *autoscaler) startAtMinimums(ctx context.Context, claims []*claim) (changed bool, _ error) {
	var errs []error
	for _, c := range claims {
		if (c.idle != nil && c.idle.Reason != v1beta1.ReasonNoClusterAutoscaler) || !c.target.Status.ReplicasDefaulted ||
			ptr.Deref(c.target.Spec.Replicas, 1) == c.least || a.env.Installation().Hold != "" {
			continue
		}
		resized := c.target.Copy()
		resized.Spec.Replicas = &c.least
		v1beta1.SetOrigin(resized, v1beta1.HistoryEntry{Origin: originOf(v1beta1.DisruptionResize, "that is its minimum")})
		written, err := a.targets.Update(ctx, c.target, resized)
		if errs = append(errs, err); err == nil {
			a.written[written.GetUID()], changed = written.GetResourceVersion(), true
		}
	}
	return changed, errors.Join(errs...)
}
