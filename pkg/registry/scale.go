package registry

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var replicasPaths = managedfields.ResourcePathMappings{groupVersion.String(): fieldpath.MakePathOrDie("spec", "replicas")}

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// noPods is the selector of every Scale. A HorizontalPodAutoscaler demands one, and stops if another selects the same pods.
const noPods = v1beta1.NoPodsLabel + ",!" + v1beta1.NoPodsLabel

var scaleTable = table([]column[*autoscalingv1.Scale]{
	numberColumn("Desired", "The number of Machines wanted.", func(s *autoscalingv1.Scale) int32 { return s.Spec.Replicas }),
	numberColumn("Available", "Machines that are not being deleted.", func(s *autoscalingv1.Scale) int32 { return s.Status.Replicas }),
})

// scaleREST serves a pool's scale subresource.
type scaleREST[T Object] struct{ store *store[T] }

func (scaleREST[T]) New() runtime.Object { return &autoscalingv1.Scale{} }

// Destroy does nothing, because the main resource owns the store.
func (scaleREST[T]) Destroy() {}

func (scaleREST[T]) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return scaleKind
}

func (scaleREST[T]) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	return scaleTable.ConvertToTable(ctx, object, options)
}

func (r scaleREST[T]) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	pool, err := r.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return r.scaleOf(pool), nil
}

func (r scaleREST[T]) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	admit rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	admitScale := func(ctx context.Context, pool, old runtime.Object) error {
		return admit(ctx, r.scaleOf(pool), r.scaleOf(old))
	}
	pool, _, err := r.store.Update(ctx, name, scaleUpdate[T]{info, r}, rest.ValidateAllObjectFunc, admitScale, false, options)
	if err != nil {
		return nil, false, err
	}
	return r.scaleOf(pool), false, nil
}

func (r scaleREST[T]) scaleOf(object runtime.Object) *autoscalingv1.Scale {
	pool := object.(T)
	spec, status := r.store.kind.pool(pool)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: pool.GetName(), Namespace: pool.GetNamespace(), UID: pool.GetUID(),
			ResourceVersion: pool.GetResourceVersion(), CreationTimestamp: pool.GetCreationTimestamp()},
		Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(spec.Replicas, 0)},
		Status: autoscalingv1.ScaleStatus{Replicas: status.Replicas, Selector: noPods},
	}
}

// admitAsScale has admission judge an action that changes a pool's replicas as it would that write of the scale
// subresource. A policy on the size of pools then need not know Remuda's own subresources.
func (s *store[T]) admitAsScale(dryRun []string) rest.ValidateObjectUpdateFunc {
	return func(ctx context.Context, object, old runtime.Object) error {
		if s.kind.pool == nil || s.registry.admission == nil {
			return nil
		}
		scale, was := scaleREST[T]{s}.scaleOf(object), scaleREST[T]{s}.scaleOf(old)
		if scale.Spec == was.Spec {
			return nil
		}
		user, _ := request.UserFrom(ctx)
		update := admission.NewAttributesRecord(scale, was, scaleKind, scale.Namespace, scale.Name, groupVersion.WithResource(s.kind.resource), "scale",
			admission.Update, &metav1.UpdateOptions{DryRun: dryRun}, len(dryRun) > 0, user)
		return s.registry.admission.Validate(ctx, update, admission.NewObjectInterfacesFromScheme(s.registry.options.Scheme))
	}
}

// scaleUpdate turns a change to a Scale into one to its pool, with the ownership of replicas.
type scaleUpdate[T Object] struct {
	rest.UpdatedObjectInfo
	scale scaleREST[T]
}

func (u scaleUpdate[T]) UpdatedObject(ctx context.Context, stored runtime.Object) (runtime.Object, error) {
	pool := stored.DeepCopyObject().(T)
	ownership := managedfields.NewScaleHandler(pool.GetManagedFields(), groupVersion, replicasPaths)
	old := u.scale.scaleOf(pool)
	var err error
	if old.ManagedFields, err = ownership.ToSubresource(); err != nil {
		return nil, err
	}
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, old)
	if err != nil {
		return nil, err
	}
	scale, ok := updated.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body must be a Scale, not a %T", updated))
	}
	if errs := apivalidation.ValidateObjectMetaAccessor(scale, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(scaleKind.GroupKind(), scale.Name, errs)
	}
	managed, err := ownership.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	spec, _ := u.scale.store.kind.pool(pool)
	spec.Replicas = ptr.To(scale.Spec.Replicas)
	pool.SetManagedFields(managed)
	pool.SetResourceVersion(scale.ResourceVersion)
	return pool, nil
}
