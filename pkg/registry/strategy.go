package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
)

// maxObjectBytes bounds metadata and spec. It is far enough below etcd's limit that a status, or the
// write that finishes a deletion, always fits.
const maxObjectBytes = 256 << 10

// unobserved is the observedGeneration of an object that no controller has seen.
const unobserved = -1

// strategy is how the main resource of every kind is created, updated and deleted.
type strategy[T Object] struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind     *kind[T]
	registry *Registry
}

func (s strategy[T]) NamespaceScoped() bool                       { return s.kind.namespaced }
func (strategy[T]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy[T]) AllowUnconditionalUpdate(context.Context) bool { return true }
func (strategy[T]) Canonicalize(runtime.Object)                   {}

func (strategy[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return resetFields(fieldpath.MakePathOrDie("status"))
}

func resetFields(paths ...fieldpath.Path) map[fieldpath.APIVersion]*fieldpath.Set {
	return map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(groupVersion.String()): fieldpath.NewSet(paths...)}
}

// PrepareForCreate leaves its work to beginCreate, which runs just before it and is able to fail.
func (strategy[T]) PrepareForCreate(context.Context, runtime.Object) {}

func (s strategy[T]) beginCreate(ctx context.Context, object runtime.Object, _ *metav1.CreateOptions) (genericregistry.FinishFunc, error) {
	typed := object.(T)
	typed.SetGeneration(1)
	if status := part(object, "Status"); status.IsValid() {
		status.SetZero()
		// GitOps tools take an object that lacks the field for one that needs no controller, and call it healthy.
		if observed := status.FieldByName("ObservedGeneration"); observed.IsValid() {
			observed.SetInt(unobserved)
		}
	}
	if s.kind.pool != nil {
		pool, status := s.kind.pool(typed)
		if err := setPoolFields(pool, s.kind.poolLabel, typed.GetName()); err != nil {
			return nil, invalid(typed, err)
		}
		if err := s.registry.inherit(ctx, s.kind.name(), typed, pool, status); err != nil {
			return nil, err
		}
	}
	if template := s.kind.templateOf(object); template != nil && template.Spec.KubernetesVersion == "" {
		version, err := s.registry.initialVersion(ctx, template.Spec)
		if err != nil {
			return nil, err
		}
		template.Spec.KubernetesVersion = version
	}
	if s.kind.prepareCreate != nil {
		if err := s.kind.prepareCreate(ctx, s.registry, typed); err != nil {
			return nil, err
		}
	}
	s.kind.storeDefaults(typed)
	s.kind.attributeCreate(ctx, typed)
	return func(context.Context, bool) {}, nil
}

func (s strategy[T]) PrepareForUpdate(ctx context.Context, object, old runtime.Object) {
	typed, was := object.(T), old.(T)
	copyPart(object, old, "Status")
	if s.kind.pool != nil {
		pool, _ := s.kind.pool(typed)
		oldPool, _ := s.kind.pool(was)
		restorePoolFields(pool, oldPool, s.kind.poolLabel, typed.GetName())
	}
	if template := s.kind.templateOf(object); template != nil {
		restore(&template.Spec.KubernetesVersion, s.kind.templateOf(old).Spec.KubernetesVersion)
		keepInitialHooks(typed, was, template, s.kind.templateOf(old))
	}
	if s.kind.prepareUpdate != nil {
		s.kind.prepareUpdate(typed, was)
	}
	s.kind.keepDefaults(typed, was)
	if SpecChanged(object, old) {
		typed.SetGeneration(was.GetGeneration() + 1)
	}
	s.kind.attributeUpdate(ctx, typed, was)
}

// CheckGracefulDelete is the library's only call before the write that starts a deletion. No kind has a grace period.
func (s strategy[T]) CheckGracefulDelete(ctx context.Context, object runtime.Object, _ *metav1.DeleteOptions) bool {
	if s.kind.prepareDelete != nil {
		s.kind.prepareDelete(ctx, s.registry, object.(T))
	}
	return false
}

func (s strategy[T]) Validate(ctx context.Context, object runtime.Object) field.ErrorList {
	return brief(s.validate(ctx, object))
}

func (s strategy[T]) validate(ctx context.Context, object runtime.Object) field.ErrorList {
	typed := object.(T)
	if size := sizeOf(typed); size > maxObjectBytes {
		return tooLarge(size)
	}
	errs := apivalidation.ValidateObjectMetaAccessor(typed, s.kind.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	errs = append(errs, s.kind.validateAnnotations(typed)...)
	if errs = append(errs, s.kind.validate(typed)...); len(errs) > 0 {
		return errs
	}
	return append(s.registry.checkTemplate(ctx, typed, s.kind.templateOf(object)), s.registry.checkClassVersion(ctx, object, nil)...)
}

func (s strategy[T]) ValidateUpdate(ctx context.Context, object, old runtime.Object) field.ErrorList {
	return brief(s.validateUpdate(ctx, object, old))
}

func (s strategy[T]) validateUpdate(ctx context.Context, object, old runtime.Object) field.ErrorList {
	typed, was := object.(T), old.(T)
	if size := sizeOf(typed); size > maxObjectBytes && size > sizeOf(was) {
		return tooLarge(size)
	}
	errs := newErrors(s.kind.validateAnnotations(typed), s.kind.validateAnnotations(was))
	if s.kind.validateUpdate != nil {
		errs = append(errs, s.kind.validateUpdate(typed, was)...)
	}
	// Not every spelling of a valid spec is valid.
	if equality.Semantic.DeepEqual(part(object, "Spec").Interface(), part(old, "Spec").Interface()) {
		return errs
	}
	if found := s.kind.validate(typed); len(found) > 0 {
		errs = append(errs, newErrors(found, s.kind.validate(was))...)
	}
	if template := s.kind.templateOf(object); len(errs) == 0 && template != nil && !template.SameInstance(s.kind.templateOf(old)) {
		return s.registry.checkTemplate(ctx, typed, template)
	}
	return append(errs, s.registry.checkClassVersion(ctx, object, old)...)
}

func (s strategy[T]) WarningsOnCreate(ctx context.Context, object runtime.Object) (warnings []string) {
	if s.kind.warnings != nil {
		warnings = s.kind.warnings(object.(T))
	}
	if s.kind.warnOnWrite != nil {
		warnings = append(warnings, asWarnings(s.kind.warnOnWrite(ctx, s.registry, object.(T)))...)
	}
	return warnings
}

func (s strategy[T]) WarningsOnUpdate(ctx context.Context, object, old runtime.Object) []string {
	if object.(T).GetGeneration() == old.(T).GetGeneration() {
		return nil
	}
	warnings := s.WarningsOnCreate(ctx, object)
	for _, forecast := range s.kind.forecasts() {
		warnings = append(warnings, asWarnings(forecast(ctx, s.registry, object.(T), old.(T)))...)
	}
	return warnings
}

// statusStrategy changes nothing but the status.
type statusStrategy[T Object] struct{ strategy[T] }

func (statusStrategy[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return resetFields(fieldpath.MakePathOrDie("spec"), fieldpath.MakePathOrDie("metadata"))
}

func (s statusStrategy[T]) PrepareForUpdate(_ context.Context, object, old runtime.Object) {
	copyPart(object, old, "Spec")
	metav1.ResetObjectMetaForStatus(object.(T), old.(T))
	dateReasons(object, old)
	if s.kind.prepareStatus != nil {
		s.kind.prepareStatus(object.(T), old.(T))
	}
}

func (s statusStrategy[T]) ValidateUpdate(_ context.Context, object, old runtime.Object) field.ErrorList {
	errs := newErrors(negativeCounts(object), negativeCounts(old))
	if s.kind.validateStatus != nil {
		errs = append(errs, s.kind.validateStatus(object.(T), old.(T))...)
	}
	return brief(errs)
}

// negativeCounts checks the numbers at the top of a status, which all count something.
func negativeCounts(object runtime.Object) (errs field.ErrorList) {
	var check func(reflect.Value)
	check = func(status reflect.Value) {
		for i := range status.NumField() {
			switch value := status.Field(i); {
			case value.Kind() == reflect.Struct && status.Type().Field(i).Anonymous:
				check(value)
			case value.CanInt() && value.Int() < 0:
				name, _, _ := strings.Cut(status.Type().Field(i).Tag.Get("json"), ",")
				if name != "observedGeneration" || value.Int() != unobserved {
					errs = append(errs, apivalidation.ValidateNonnegativeField(value.Int(), field.NewPath("status", name))...)
				}
			}
		}
	}
	check(part(object, "Status"))
	return errs
}

// actionStrategy stores what the server's own code changed, in spec and status at once.
type actionStrategy[T Object] struct{ strategy[T] }

func (actionStrategy[T]) PrepareForUpdate(_ context.Context, object, old runtime.Object) {
	if SpecChanged(object, old) {
		object.(T).SetGeneration(old.(T).GetGeneration() + 1)
	}
}

func (actionStrategy[T]) ValidateUpdate(context.Context, runtime.Object, runtime.Object) field.ErrorList {
	return nil
}

// SpecChanged reports whether the specs of two objects of one kind differ in meaning.
func SpecChanged(object, old runtime.Object) bool {
	return !meaning.Equal(part(object, "Spec").Interface(), part(old, "Spec").Interface())
}

// newErrors returns the errors that the old object does not have.
func newErrors(errs, old field.ErrorList) field.ErrorList {
	known := make(map[string]bool, len(old))
	for _, err := range old {
		known[err.Error()] = true
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return known[err.Error()] })
}

// restore gives an absent server-set field its stored value.
func restore[V comparable](value *V, stored V) {
	var absent V
	if *value == absent {
		*value = stored
	}
}

// sizeOf measures what a client controls, in JSON.
func sizeOf(object Object) int {
	// API types always marshal, and the store reports it if one does not.
	encoded, _ := json.Marshal([]any{object.GetLabels(), object.GetAnnotations(), object.GetFinalizers(),
		object.GetOwnerReferences(), part(object, "Spec").Interface()})
	return len(encoded)
}

func tooLarge(size int) field.ErrorList {
	return field.ErrorList{field.Forbidden(field.NewPath("spec"),
		fmt.Sprintf("metadata and spec take %d bytes, and the limit is %d", size, maxObjectBytes))}
}

func invalid[T Object](object T, errs ...*field.Error) error {
	return apierrors.NewInvalid(groupVersion.WithKind((&kind[T]{}).name()).GroupKind(), object.GetName(), errs)
}
