// Package meaning compares and hashes API values by what they mean. Two values mean the same if they differ only
// in defaults that are written out, in the spelling of quantities, numbers and durations, in the order of keys
// in free-form JSON, or in the order of lists that are sets.
//
// Hashes are stored, so they have versions. Version 1 digests a value as it is spelled, and version 2 digests
// its normal form in the same way. The two agree on a value that is spelled in the usual way.
package meaning

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
)

// stampPrefix is the version of Hash. It must change if a hash of any value that can be stored today does.
const stampPrefix = "v2-"

// Hash digests a value by its meaning. It is empty for a value that says nothing.
func Hash[T any](value T) string { return SpellingHash(Normal(value)) }

// SpellingHash is version 1 of the hash. Reordering a type's fields, or adding some, does not change it.
func SpellingHash(value any) string {
	tree := treeOf(value)
	if fields, isObject := tree.(map[string]any); tree == nil || (isObject && len(fields) == 0) {
		return ""
	}
	sum := sha256.Sum256(encode(tree))
	return hex.EncodeToString(sum[:5])
}

// Matches reports whether a stored hash, of either version, is that of a value.
func Matches[T any](hash string, value T) bool {
	return hash == Hash(value) || hash == SpellingHash(value)
}

// Stamp is Hash with its version.
func Stamp[T any](value T) string { return stampPrefix + Hash(value) }

// IsStamp reports whether a stored text can be compared with what Stamp returns.
func IsStamp(text string) bool { return strings.HasPrefix(text, stampPrefix) }

// Equal reports whether two values mean the same.
func Equal[T any](a, b T) bool { return len(Differences("", a, b)) == 0 }

// Differences returns the paths, starting with root, at which two values differ in meaning.
func Differences[T any](root string, before, after T) []string {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	var paths []string
	compare(root, treeOf(Normal(before)), treeOf(Normal(after)), func(path string, _ any) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths
}

// Changes returns, by path, the values of after that differ in meaning from those of before.
func Changes[T any](before, after T) map[string]any {
	changes := map[string]any{}
	compare("", treeOf(Normal(before)), treeOf(Normal(after)), func(path string, now any) { changes[path] = now })
	return changes
}

func compare(path string, before, after any, differs func(path string, now any)) {
	oldFields, wasObject := before.(map[string]any)
	newFields, isObject := after.(map[string]any)
	// An object that holds only defaults is absent from the normal form, and the field in it is the one to name.
	if (!wasObject && before != nil) || (!isObject && after != nil) || len(oldFields)+len(newFields) == 0 {
		if !reflect.DeepEqual(before, after) {
			differs(path, after)
		}
		return
	}
	if path != "" {
		path += "."
	}
	field := func(name string) {
		was, had := oldFields[name]
		now, has := newFields[name]
		if had != has && was == nil && now == nil {
			differs(path+name, nil)
		} else {
			compare(path+name, was, now, differs)
		}
	}
	for name := range oldFields {
		field(name)
	}
	for name := range newFields {
		if _, had := oldFields[name]; !had {
			field(name)
		}
	}
}
