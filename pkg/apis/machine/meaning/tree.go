package meaning

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// treeOf returns a value as a JSON tree without the struct fields that are null, "" or []. Behind a
// pointer, in a map and in a user's own JSON, those differ from absence, and stay.
func treeOf(value any) any {
	tree := decode(encode(value))
	prune(tree, reflect.ValueOf(value))
	return tree
}

func decode(encoded []byte) (tree any) {
	decodeInto(&tree, encoded)
	return tree
}

// decodeInto keeps numbers as text, since a float64 cannot tell large ones apart.
func decodeInto(target any, encoded []byte) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		panic(err) // API values were decoded from JSON
	}
}

// prune takes the unset fields out of the tree that value was encoded to.
func prune(tree any, value reflect.Value) {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if !value.IsValid() || reflect.PointerTo(value.Type()).Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			prune(item, value.Index(i))
		}
	case map[string]any:
		if value.Kind() == reflect.Struct {
			pruneFields(tree, value)
		}
	}
}

func pruneFields(tree map[string]any, object reflect.Value) {
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			prune(tree, value)
			continue
		}
		name = cmp.Or(name, field.Name)
		// Stored hashes of version 1 are of durations as Go prints them.
		if _, present := tree[name].(string); present && reflect.Indirect(value).Type() == reflect.TypeFor[v1beta1.Duration]() {
			tree[name] = reflect.Indirect(value).Interface().(v1beta1.Duration).String()
		}
		list, isList := tree[name].([]any)
		if tree[name] == nil || (tree[name] == "" && value.Kind() != reflect.Pointer) || (isList && len(list) == 0) {
			delete(tree, name)
		}
		prune(tree[name], value)
	}
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // API values were decoded from JSON
	}
	return encoded
}
