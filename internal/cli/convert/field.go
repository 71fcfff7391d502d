package convert

import (
	"fmt"
	"slices"
	"strings"
)

// field is a place in a manifest, which need not contain anything. It is the only way to a manifest's
// values, and reading one marks it as used. Whatever is unused in the end is reported, so a field that
// no conversion knows cannot get lost unseen.
type field struct {
	*node
	path string
	// of is the object that is being converted, which gets the messages.
	of *object
	// indirect is true where Kubermatic lets a value refer to a Secret or a ConfigMap.
	indirect bool
}

// at descends by keys that are joined with dots. Like the decoders of both old systems, it ignores their case.
func (f field) at(path string) field {
	for key := range strings.SplitSeq(path, ".") {
		f = f.entry(key)
	}
	return f
}

// entry descends by one key, which may contain dots.
func (f field) entry(key string) field {
	children := f.contents(mapping, "a mapping")
	i := slices.IndexFunc(children, func(child *node) bool { return child.key == key })
	if i < 0 {
		i = slices.IndexFunc(children, func(child *node) bool { return strings.EqualFold(child.key, key) })
	}
	if i < 0 {
		return f.child(&node{key: key, line: f.line})
	}
	return f.child(children[i])
}

func (f field) child(n *node) field {
	switch {
	case strings.ContainsAny(n.key, "./"):
		f.path += "[" + n.key + "]"
	case f.path == "":
		f.path = n.key
	default:
		f.path += "." + n.key
	}
	f.node = n
	return f
}

func (f field) contents(want shape, name string) []*node {
	f.seen = true
	if f.shape != want && (f.text != "" || len(f.children) > 0) {
		f.fail("must be %s", name)
		return nil
	}
	return f.children
}

// entries returns the values of a mapping.
func (f field) entries() []field {
	var entries []field
	for _, child := range f.contents(mapping, "a mapping") {
		entries = append(entries, f.child(child))
	}
	return entries
}

func (f field) list() []field {
	var items []field
	for i, child := range f.contents(sequence, "a list") {
		item := f
		item.node, item.path = child, fmt.Sprintf("%s[%d]", f.path, i)
		items = append(items, item)
	}
	return items
}

// each converts the items of a list.
func each[T any](f field, convert func(field) T) []T {
	var converted []T
	for _, item := range f.list() {
		converted = append(converted, convert(item))
	}
	return converted
}

// present reports whether the field is there at all. An empty mapping is, since it can switch something on.
func (f field) present() bool {
	f.seen = true
	return f.shape != null
}

// empty reports whether the field contains nothing but nulls and empty strings.
func (n *node) empty() bool {
	return n.text == "" && !slices.ContainsFunc(n.children, func(child *node) bool { return !child.empty() })
}

// or returns the field, or the other if only that contains something.
func (f field) or(other field) field {
	if f.empty() && !other.empty() {
		f.used = true
		return other
	}
	if !other.empty() {
		other.drop(f.path + " takes its place")
	}
	other.used = true
	return f
}

// fail records why the object cannot be converted.
func (f field) fail(format string, args ...any) {
	f.used = true
	f.of.report(Error, f, fmt.Sprintf(format, args...))
}

// note records a difference that the user should know of.
func (f field) note(format string, args ...any) { f.of.report(Note, f, fmt.Sprintf(format, args...)) }

// drop leaves the field out, and says why.
func (f field) drop(reason string) {
	if !f.used && !f.empty() {
		f.note("not carried over: %s", reason)
	}
	f.used = true
}

// dropAll leaves out several fields below this one.
func (f field) dropAll(reason string, paths ...string) {
	for _, path := range paths {
		f.at(path).drop(reason)
	}
}

// dropUnless leaves the field out, and says so unless Remuda does what it asks for anyway.
func (f field) dropUnless(same, reason string) {
	if strings.EqualFold(f.text, same) {
		f.used = true
	}
	f.drop(reason)
}

// reportUnused names all that no conversion has accounted for.
func (f field) reportUnused() {
	switch {
	case f.used || f.shape == null || (f.seen && f.shape == scalar && f.text == ""):
	case f.seen && f.shape == mapping:
		for _, entry := range f.entries() {
			entry.reportUnused()
		}
	case f.seen && f.shape == sequence:
		for _, item := range f.list() {
			item.reportUnused()
		}
	default:
		f.note("not carried over: Remuda has no such field")
	}
}
