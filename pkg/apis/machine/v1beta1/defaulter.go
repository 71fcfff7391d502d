package v1beta1

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// SetDefaults writes into an object, or a part of one, the defaults that the API server stores. Those are the
// fixed ones outside lists. Applying a manifest replaces a list whole, so a default in one would not last.
func SetDefaults(object any) { storing.walk(reflect.ValueOf(object)) }

// WithDefaults returns a copy of an object, or of a part of one, with every default filled in, stored or not.
// A zone's and a fallback's overrides must have been merged already.
func WithDefaults[T interface{ DeepCopy() T }](value T) T {
	value = value.DeepCopy()
	completing.walk(reflect.ValueOf(value))
	return value
}

// ClearDefaults takes out of an object, or a part of one, every value that means the same as its absence.
func ClearDefaults(object any) { clearing.walk(reflect.ValueOf(object)) }

// A defaulter is what is being done with the defaults. A type states them once, in its method defaults.
type defaulter int

const (
	storing defaulter = iota
	completing
	clearing
)

// walk visits every struct that has defaults. It fills in nothing in overrides, which are complete only once merged.
func (d defaulter) walk(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		d.walk(value.Elem())
	case reflect.Slice:
		if d != storing && value.Type().Elem().Kind() == reflect.Struct {
			for i := range value.Len() {
				d.walk(value.Index(i))
			}
		}
	case reflect.Struct:
		if value.CanInterface() && (d == clearing || value.Type() != reflect.TypeFor[ProviderOverrides]()) {
			d.visit(value)
		}
	}
}

// visit fills in from the outside and clears from the inside, since a default may have defaults of its own.
func (d defaulter) visit(object reflect.Value) {
	owner, has := object.Addr().Interface().(interface{ defaults(defaulter) })
	if has && d != clearing {
		owner.defaults(d)
	}
	for i := range object.NumField() {
		d.walk(object.Field(i))
	}
	if has && d == clearing {
		owner.defaults(d)
	}
}

// fixed states a default that the API server stores.
func fixed[T any](d defaulter, field *T, value T) {
	held := reflect.ValueOf(field).Elem()
	absent := held.IsZero() || (held.Kind() == reflect.Slice && held.Len() == 0)
	if absent && d != clearing {
		*field = value
	} else if !absent && d == clearing && equality.Semantic.DeepEqual(*field, value) {
		held.SetZero()
	}
}

// implied states a default that is filled in only on use. One that depends on another field is such: stored,
// it would be wrong as soon as a zone or an edit changed that field.
func implied[T any](d defaulter, field *T, value T) {
	if d != storing {
		fixed(d, field, value)
	}
}

// redundant states a value that means the same as absence, such as the cloud's own default. It is never filled in.
func redundant[T any](d defaulter, field *T, value T) {
	if d == clearing {
		fixed(d, field, value)
	}
}
