package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Differences returns the paths, starting with root, at which two API values differ in meaning.
func Differences[T any](root string, before, after T) []string {
	return differences(root, canonicalize(before), canonicalize(after))
}

func differences(path string, before, after any) []string {
	oldFields, wasObject := before.(map[string]any)
	newFields, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		if reflect.DeepEqual(before, after) {
			return nil
		}
		return []string{path}
	}
	if path != "" {
		path += "."
	}
	var paths []string
	for name, was := range oldFields {
		if now, kept := newFields[name]; kept {
			paths = append(paths, differences(path+name, was, now)...)
		} else {
			paths = append(paths, path+name)
		}
	}
	for name := range newFields {
		if _, had := oldFields[name]; !had {
			paths = append(paths, path+name)
		}
	}
	slices.Sort(paths)
	return paths
}

// Hash digests an API value by its meaning, so that a release which reorders fields, or adds some,
// gets the same hash. It is empty for a value that says nothing.
func Hash(value any) string {
	tree := canonicalize(value)
	if fields, isObject := tree.(map[string]any); tree == nil || (isObject && len(fields) == 0) {
		return ""
	}
	sum := sha256.Sum256(encode(tree))
	return hex.EncodeToString(sum[:5])
}

// canonicalize returns a value as a JSON tree without the struct fields that are null, "" or []. Behind a
// pointer, in a map and in a user's own JSON, those differ from absence, and stay.
func canonicalize(value any) any {
	var tree any
	if err := json.Unmarshal(encode(value), &tree); err != nil {
		panic(err) // it was encoded a moment ago
	}
	prune(tree, reflect.ValueOf(value))
	return tree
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
