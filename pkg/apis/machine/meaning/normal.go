package meaning

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Normal returns a copy of a value in the one spelling of its meaning, without defaults. What the value holds
// behind interfaces has no type to go by, and is left as it is.
func Normal[T any](value T) T {
	normal := reflect.New(reflect.TypeOf(value))
	decodeInto(normal.Interface(), encode(value))
	// A default is recognised in its normal spelling, and a set has its order only once its items have none left.
	respell(normal)
	v1beta1.ClearDefaults(normal.Interface())
	respell(normal)
	return normal.Elem().Interface().(T)
}

func respell(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		respell(value.Elem())
	case reflect.Slice:
		if value.Len() == 0 {
			value.SetZero()
		}
		for i := range value.Len() {
			respell(value.Index(i))
		}
	case reflect.Map:
		if value.Len() == 0 {
			value.SetZero()
		}
		for key, item := range value.Seq2() {
			if quantity, ok := reflect.TypeAssert[resource.Quantity](item); ok {
				value.SetMapIndex(key, reflect.ValueOf(normalQuantity(quantity)))
			}
		}
	case reflect.Struct:
		respellStruct(value)
	}
}

func respellStruct(object reflect.Value) {
	switch special := object.Addr().Interface().(type) {
	case *resource.Quantity:
		*special = normalQuantity(*special)
		return
	case *v1beta1.Duration:
		special.Text = ""
		return
	case *runtime.RawExtension:
		respellJSON(special, respellNumbers)
		return
	}
	for i := range object.NumField() {
		if value := object.Field(i); value.CanSet() && !value.IsZero() {
			respellField(object.Type(), object.Type().Field(i).Name, value)
		}
	}
}

// respellField adds to respell what only a field's name tells.
func respellField(owner reflect.Type, name string, value reflect.Value) {
	switch field := value.Addr().Interface().(type) {
	case *string:
		if normal := texts[name]; normal != nil {
			*field = normal(*field)
		}
	case *[]string:
		if normal := texts[name]; normal != nil {
			for i, text := range *field {
				(*field)[i] = normal(text)
			}
		}
	case *runtime.RawExtension:
		if name == "KubeletConfig" {
			respellJSON(field, respellKubeletConfig)
		}
	}
	respell(value)
	if value.Kind() == reflect.Slice && value.Len() > 1 && isSet(owner, name) {
		sortItems(value)
	}
}

// texts normalise the strings, by the name of their field, that can be spelled in several ways.
var texts = map[string]func(string) string{
	"MaxPrice":             normalNumber,
	"UtilizationThreshold": normalNumber,
	"Permissions":          func(octal string) string { return strings.Repeat("0", max(0, 4-len(octal))) + octal },
	"SSHPublicKey":         strings.TrimSpace,
	"SSHPublicKeys":        strings.TrimSpace,
	"AuthorizedKeys":       strings.TrimSpace,
}

func sortItems(list reflect.Value) {
	type item struct {
		key   []byte
		value any
	}
	items := make([]item, list.Len())
	for i := range items {
		value := list.Index(i).Interface()
		items[i] = item{encode(treeOf(value)), value}
	}
	slices.SortFunc(items, func(a, b item) int { return bytes.Compare(a.key, b.key) })
	for i, item := range items {
		list.Index(i).Set(reflect.ValueOf(item.value))
	}
}
