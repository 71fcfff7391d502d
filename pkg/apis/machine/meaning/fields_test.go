package meaning

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/openapi"
)

var published = openapi.GetOpenAPIDefinitions(func(string) spec.Ref { return spec.Ref{} })

// subject is a value in which every field is set, and none to its default.
type subject struct {
	name string
	new  func() any
}

// subjects are a Machine of each provider, each provider's overrides, and the spec of each kind.
func subjects() (all []subject) {
	for member := range reflect.TypeFor[v1beta1.ProviderSpec]().Fields() {
		all = append(all, subject{member.Name, func() any {
			machine := &v1beta1.MachineSpec{}
			fill(reflect.ValueOf(&machine.Provider).Elem().FieldByName(member.Name), new(0))
			return machine
		}}, subject{member.Name + "Overrides", func() any {
			overrides := &v1beta1.ProviderOverrides{}
			fill(reflect.ValueOf(overrides).Elem().FieldByName(member.Name), new(0))
			return overrides
		}})
	}
	scheme := runtime.NewScheme()
	if err := v1beta1.AddToScheme(scheme); err != nil {
		panic(err)
	}
	for kind, goType := range scheme.KnownTypes(v1beta1.SchemeGroupVersion) {
		if field, has := goType.FieldByName("Spec"); has {
			all = append(all, subject{kind, func() any {
				value := reflect.New(field.Type)
				fill(value.Elem(), new(0))
				return value.Interface()
			}})
		}
	}
	return all
}

func eachSubject(t *testing.T, test func(*testing.T, subject)) {
	for _, s := range subjects() {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// fill gives each field a value that no other has, and each list two items. It leaves the unions of providers empty.
func fill(value reflect.Value, serial *int) {
	*serial++
	n := *serial + 100
	switch target := value.Addr().Interface().(type) {
	case *v1beta1.ProviderSpec, *v1beta1.ProviderOverrides:
		return
	case *resource.Quantity:
		*target = resource.MustParse(fmt.Sprint(n, "Gi"))
		return
	case *v1beta1.Duration:
		target.Duration = time.Duration(n) * time.Second
		return
	case *metav1.Time:
		*target = metav1.NewTime(time.Unix(int64(n), 0))
		return
	case *intstr.IntOrString:
		*target = intstr.FromInt(n)
		return
	case *runtime.RawExtension:
		target.Raw = fmt.Appendf(nil, `{"a":{"x":%d,"y":[1,2]},"b":0.5}`, n)
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), serial)
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, serial)
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(value.Index(0), serial)
		fill(value.Index(1), serial)
	case reflect.Map:
		key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key, serial)
		fill(item, serial)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, item)
	case reflect.String:
		value.SetString(fmt.Sprint("text", n))
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.SetInt(int64(n))
	}
}

// place is a field of a value.
type place struct {
	path  string
	value reflect.Value
	owner reflect.Type
	name  string
}

func (p place) schema() *spec.Schema {
	model := reflect.Zero(p.owner).Interface().(interface{ OpenAPIModelName() string }).OpenAPIModelName()
	return new(published[model].Schema.Properties[p.path[strings.LastIndex(p.path, ".")+1:]])
}

// placesIn lists every field that is reachable in a value, parents first.
func placesIn(value any) []place { return placesBelow(reflect.ValueOf(value), "") }

func placesBelow(value reflect.Value, path string) (places []place) {
	switch value.Kind() {
	case reflect.Pointer:
		return placesBelow(value.Elem(), path)
	case reflect.Slice:
		for i := range value.Len() {
			places = append(places, placesBelow(value.Index(i), fmt.Sprintf("%s[%d]", path, i))...)
		}
	case reflect.Struct:
		if isScalar(value.Type()) {
			return nil
		}
		for field, child := range value.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" {
				places = append(places, place{path + "." + name, child, value.Type(), field.Name})
			}
			places = append(places, placesBelow(child, strings.TrimSuffix(path+"."+name, "."))...)
		}
	}
	return places
}

// isScalar is true for a type that is encoded as one value, and for lists and maps of those.
func isScalar(goType reflect.Type) bool {
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice:
		return isScalar(goType.Elem())
	case reflect.Struct:
		return reflect.PointerTo(goType).Implements(reflect.TypeFor[interface{ MarshalJSON() ([]byte, error) }]())
	}
	return true
}

// eachPlace edits one field at a time of a fresh subject, and is told whether the meaning has stayed.
func eachPlace(t *testing.T, s subject, edit func(place) (edited bool), check func(p place, same bool)) {
	original := s.new()
	hash, value := Hash(original), s.new()
	places := placesIn(value)
	for i := range places {
		if p := places[i]; edit(p) {
			same := Hash(value) == hash
			if equal := Equal(original, value); equal != same {
				t.Errorf("%s: the hash says that it is the same: %t, and Equal: %t", p.path, same, equal)
			}
			check(p, same)
			value = s.new()
			places = placesIn(value)
		}
	}
}
