package restapi

import (
	"slices"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Choose returns the one item of a complete list that a config's field means by a name or an ID.
func Choose[T any](items []T, field, wanted string, describe func(T) (id, name string)) (T, error) {
	var named []T
	for _, item := range items {
		if id, name := describe(item); id == wanted {
			return item, nil
		} else if name == wanted {
			named = append(named, item)
		}
	}
	return Only(named, field, wanted)
}

// Only returns the item that matched a config's field, or InvalidConfig if none or several did.
func Only[T any](matches []T, field, wanted string) (item T, err error) {
	switch len(matches) {
	case 0:
		return item, cloud.Errorf(cloud.InvalidConfig, "%s: nothing matches %q", field, wanted)
	case 1:
		return matches[0], nil
	}
	return item, cloud.Errorf(cloud.InvalidConfig, "%s: %q is ambiguous, with %d matches", field, wanted, len(matches))
}

// Where returns the items that match.
func Where[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}
