package registry

import (
	"path"
	"reflect"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Path returns where an object is stored, as RESOURCE/NAMESPACE/NAME, or "" if its kind is not stored.
func (r *Registry) Path(object runtime.Object) string {
	k := r.kinds[reflect.TypeOf(object)]
	if k == nil {
		return ""
	}
	return path.Join(k.plural(), object.(Object).GetNamespace(), object.(Object).GetName())
}

// Validate checks an object that has a Path by itself, as it would be stored. It reads no other object.
func (r *Registry) Validate(object Object) field.ErrorList {
	return r.storage[r.kinds[reflect.TypeOf(object)].plural()].(storedValidator).validateStored(object)
}

type storedValidator interface {
	validateStored(Object) field.ErrorList
}

func (s *store[T]) validateStored(object Object) field.ErrorList {
	errs := apivalidation.ValidateObjectMetaAccessor(object, s.kind.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	return brief(append(errs, s.kind.validate(object.(T))...))
}
