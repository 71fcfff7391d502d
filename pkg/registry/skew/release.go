package skew

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// release contains the Go names of the fields that a release has, by the name of their type.
type release map[string]sets.Set[string]

// parseRelease reads lines that each contain a type and its fields.
func parseRelease(text string) release {
	r := release{}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			r[words[0]] = sets.New(words[1:]...)
		}
	}
	return r
}

var apiPackage = reflect.TypeFor[v1beta1.Machine]().PkgPath()

// ours is false for durations and for Kubernetes' own types, which are passed on whole.
func ours(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == apiPackage && t != reflect.TypeFor[v1beta1.Duration]()
}

// view returns a copy of an object without the fields that the release lacks.
func (r release) view(object runtime.Object) runtime.Object {
	view := object.DeepCopyObject()
	r.eachUnknown(reflect.ValueOf(view), reflect.ValueOf(view), func(field, _ reflect.Value) { field.SetZero() })
	return view
}

// restore gives the fields that the release lacks their stored values. They are dropped only with a part that
// the client knows and has removed: what a pointer pointed to, or an item of a list.
func (r release) restore(updated, stored runtime.Object) {
	r.eachUnknown(reflect.ValueOf(updated), reflect.ValueOf(stored.DeepCopyObject()), reflect.Value.Set)
}

// eachUnknown walks the parts that two values both have, and visits the fields that the release lacks.
func (r release) eachUnknown(a, b reflect.Value, visit func(a, b reflect.Value)) {
	switch t := a.Type(); {
	case t.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil():
		r.eachUnknown(a.Elem(), b.Elem(), visit)
	case t.Kind() == reflect.Slice && ours(t.Elem()):
		next := 0
		for i := range a.Len() {
			if j := find(b, a.Index(i), next); j >= 0 {
				r.eachUnknown(a.Index(i), b.Index(j), visit)
				next = j + 1
			}
		}
	case ours(t):
		known := r[t.Name()]
		for i := range t.NumField() {
			if known.Has(t.Field(i).Name) {
				r.eachUnknown(a.Field(i), b.Field(i), visit)
			} else {
				visit(a.Field(i), b.Field(i))
			}
		}
	}
}

// find returns the index of an item in a list, or -1. Items are told apart by their first field, which
// is their name if they have one. The search starts after the previous match, so that like items keep their order.
func find(list, item reflect.Value, start int) int {
	for offset := range list.Len() {
		i := (start + offset) % list.Len()
		if reflect.DeepEqual(list.Index(i).Field(0).Interface(), item.Field(0).Interface()) {
			return i
		}
	}
	return -1
}
