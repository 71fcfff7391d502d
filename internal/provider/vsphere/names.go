package vsphere

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"

	"github.com/remuda-io/remuda/pkg/cloud"
)

var (
	// literal keeps the finder from reading a name as a pattern.
	literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	// stored spells a name as vCenter's API does, by the description of ManagedEntity.name.
	stored = strings.NewReplacer(`%`, `%25`, `/`, `%2f`, `\`, `%5c`)
)

// maxAmbiguousSlashes bounds the lookups for one name. Each slash may part a path, or belong to a name.
const maxAmbiguousSlashes = 4

// spellings returns the paths below a folder, which may be "", that a text may stand for: first the text as it is, and
// then as the vSphere client shows names, with its last slashes as parts of them.
func spellings(folder, text string) []string {
	if path.IsAbs(text) {
		folder = "/"
	}
	all, parts := []string{path.Join(folder, text)}, strings.Split(strings.TrimPrefix(text, "/"), "/")
	for joined := range 1 << min(len(parts)-1, maxAmbiguousSlashes) {
		spelling := stored.Replace(parts[len(parts)-1])
		for i, part := range slices.Backward(parts[:len(parts)-1]) {
			separator := "/"
			if joined>>(len(parts)-2-i)&1 == 1 {
				separator = "%2f"
			}
			spelling = stored.Replace(part) + separator + spelling
		}
		if spelling = path.Join(folder, spelling); !slices.Contains(all, spelling) {
			all = append(all, spelling)
		}
	}
	return all
}

// findOne looks up what a field names: by managed object ID, by path, or by name below a folder, which may be "".
func findOne[T object.Reference](ctx context.Context, field, folder, text string, list func(context.Context, string) ([]T, error)) (T, error) {
	var none T
	candidates := spellings(folder, text)
	if folder != "" && object.ReferenceFromString(text) != nil {
		candidates = append(candidates, text)
	}
	var missing error
	for _, candidate := range candidates {
		found, err := list(ctx, literal.Replace(candidate))
		if _, notFound := errors.AsType[*find.NotFoundError](err); notFound {
			if missing == nil {
				missing = err
			}
			continue
		} else if err != nil {
			return none, lookupError(field, err)
		}
		return only(field, fmt.Sprintf("%q", text), found)
	}
	return none, lookupError(field, missing)
}

// only returns the one object that was found. Twins may have the same path too, so its error gives their IDs.
func only[T object.Reference](field, what string, found []T) (T, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	var choices []string
	for _, candidate := range found {
		choice := candidate.Reference().String()
		if located, ok := any(candidate).(interface{ GetInventoryPath() string }); ok {
			choice += " for " + located.GetInventoryPath()
		}
		choices = append(choices, choice)
	}
	slices.Sort(choices)
	var none T
	return none, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.%s: %s fits %d objects; give the ID of one: %s", field, what, len(found), strings.Join(choices[:min(len(choices), 5)], ", "))
}
