package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxPendingResizes bounds the list of a pool that is scaled again and again, and never gets its size.
const maxPendingResizes = 10

type userAgent struct{}

// WithUserAgent notes a request's client. That alone tells Kubernetes' controllers apart, since their users differ from
// cluster to cluster. Anyone can pass for one, so a record that goes by it loses no user's name.
func WithUserAgent(ctx context.Context, agent string) context.Context {
	return context.WithValue(ctx, userAgent{}, agent)
}

func byController(ctx context.Context, name string) bool {
	agent, _ := ctx.Value(userAgent{}).(string)
	return strings.HasSuffix(agent, name)
}

// ByCollector reports whether a request says that it is the garbage collector's.
func ByCollector(ctx context.Context) bool { return byController(ctx, "generic-garbage-collector") }

// ByNamespaceController reports whether a request says that it empties a namespace which is being deleted.
func ByNamespaceController(ctx context.Context) bool {
	return byController(ctx, "namespace-controller")
}

func userOf(ctx context.Context) string {
	if caller, known := request.UserFrom(ctx); known {
		return caller.GetName()
	}
	return ""
}

// byRemuda reports whether a request comes from one of Remuda's own controllers.
func byRemuda(ctx context.Context) bool {
	return userOf(ctx) == serviceaccount.MakeUsername(v1beta1.SystemNamespace, "remuda-controller-manager")
}

// takeOrigin removes OriginAnnotation from a write, and returns what it said.
func takeOrigin(object metav1.Object) (entry v1beta1.HistoryEntry, given bool) {
	text, given := object.GetAnnotations()[v1beta1.OriginAnnotation]
	delete(object.GetAnnotations(), v1beta1.OriginAnnotation)
	given = given && json.Unmarshal([]byte(text), &entry) == nil
	return entry, given
}

// originOf returns who is behind a write. Only the controller-manager may speak for someone else.
func originOf(ctx context.Context, object metav1.Object, cause string) v1beta1.Origin {
	if stated, given := takeOrigin(object); given && byRemuda(ctx) {
		return stated.Bounded()
	}
	return v1beta1.Origin{Cause: cause, RequestedBy: userOf(ctx)}
}

// attributeCreate notes in a new object's status who is behind it.
func (k *kind[T]) attributeCreate(ctx context.Context, object T) {
	if m, isMachine := any(object).(*v1beta1.Machine); isMachine {
		cause := v1beta1.CauseCreate
		if m.Spec.ProviderID != "" {
			cause = v1beta1.CauseAdoption
		}
		m.Record(v1beta1.HistoryCreate, time.Now(), originOf(ctx, m, cause))
	} else if k.pool != nil {
		k.attributeResize(ctx, object, 0)
	}
}

// attributeUpdate notes in an object's status who is behind a change that costs or brings machines. It shares the
// write of the change, so no crash comes between the two.
func (k *kind[T]) attributeUpdate(ctx context.Context, object, old T) {
	if k.pool != nil {
		was, _ := k.pool(old)
		k.attributeResize(ctx, object, ptr.Deref(was.Replicas, 0))
		spec, status := k.pool(object)
		status.ReplicasDefaulted = status.ReplicasDefaulted && ptr.Equal(spec.Replicas, was.Replicas)
	}
	if m, isMachine := any(object).(*v1beta1.Machine); isMachine {
		attributeEnd(ctx, m, any(old).(*v1beta1.Machine))
	}
	if object.GetGeneration() == old.GetGeneration() {
		return
	}
	switch object := any(object).(type) {
	case *v1beta1.MachineDeployment:
		attributeEdit(ctx, &object.Status.LastEdit, rollout.EditedFields(&any(old).(*v1beta1.MachineDeployment).Spec, &object.Spec))
	case *v1beta1.ControlPlaneMachineSet:
		asDeployment := func(spec *v1beta1.ControlPlaneMachineSetSpec) *v1beta1.MachineDeploymentSpec {
			return &v1beta1.MachineDeploymentSpec{PoolSpec: v1beta1.PoolSpec{Template: spec.Template, Zones: spec.Zones}}
		}
		attributeEdit(ctx, &object.Status.LastEdit, rollout.EditedFields(asDeployment(&any(old).(*v1beta1.ControlPlaneMachineSet).Spec), asDeployment(&object.Spec)))
	case *v1beta1.BootImage, *v1beta1.MachineClass, *v1beta1.OperatingSystemProfile:
		if version := resolve.VersionsOf(object.(resolve.Versioned)).Status; version.Number != resolve.VersionsOf(old).Status.Number {
			version.EditedBy = userOf(ctx)
		}
	}
}

// attributeResize passes over a deployment's set, whose replicas only report.
func (k *kind[T]) attributeResize(ctx context.Context, object T, from int32) {
	spec, status := k.pool(object)
	origin, to := originOf(ctx, object, string(v1beta1.DisruptionResize)), ptr.Deref(spec.Replicas, 0)
	if from != to && !ownedByPool(object) {
		resizes := append(status.PendingResizes, v1beta1.PendingResize{From: from, To: to, Origin: origin})
		status.PendingResizes = resizes[max(0, len(resizes)-maxPendingResizes):]
	}
}

func attributeEdit(ctx context.Context, lastEdit **v1beta1.Origin, fields []string) {
	if len(fields) > 0 {
		edit := v1beta1.Origin{Cause: string(v1beta1.DisruptionRollout), RequestedBy: userOf(ctx), Message: strings.Join(fields, ", ") + " changed"}
		*lastEdit = new(edit.Bounded())
	}
}

// attributeEnd records how a Machine's deletion ends. Whoever may remove the finalizer is believed.
func attributeEnd(ctx context.Context, m, old *v1beta1.Machine) {
	end, given := takeOrigin(m)
	if old.DeletionTimestamp == nil || !slices.Contains(old.Finalizers, v1beta1.MachineFinalizer) {
		return
	}
	if m.Spec.Deletion.Instance == v1beta1.InstanceRelease && old.Spec.Deletion.Instance != v1beta1.InstanceRelease && !byRemuda(ctx) {
		m.Record(v1beta1.HistoryDelete, time.Now(), v1beta1.Origin{Cause: v1beta1.CauseRelease, RequestedBy: userOf(ctx), Message: "spec.deletion.instance was set to Release"})
	}
	if slices.Contains(m.Finalizers, v1beta1.MachineFinalizer) {
		return
	}
	if !given {
		end = v1beta1.HistoryEntry{Action: v1beta1.HistoryForget, Origin: v1beta1.Origin{
			Cause: string(v1beta1.DisruptionDelete), RequestedBy: userOf(ctx), Message: "the finalizer was removed, and the instance may still exist",
		}}
	}
	m.Record(end.Action, time.Now(), end.Origin)
}

// originOfDeletion returns who is behind the deletion of a Machine or a pool. For the garbage collector that is
// whoever was behind the deletion of the owner.
func (r *Registry) originOfDeletion(ctx context.Context, object Object) v1beta1.Origin {
	origin := v1beta1.Origin{Cause: string(v1beta1.DisruptionDelete), RequestedBy: userOf(ctx)}
	if ByNamespaceController(ctx) {
		origin.RequestedBy, origin.Message = "Namespace/"+object.GetNamespace(), "its namespace was deleted, and emptied by "+origin.RequestedBy
	}
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || !ByCollector(ctx) {
		return origin
	}
	if deleted := r.records.ofPool(ctx, object.GetNamespace(), owner.UID); deleted != nil {
		return deleted.Spec.History[0].Origin
	}
	origin.Message = fmt.Sprintf("its %s %s is gone", owner.Kind, owner.Name)
	return origin
}
