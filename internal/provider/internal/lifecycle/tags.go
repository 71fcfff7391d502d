package lifecycle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var unsafeInTag = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Fit shortens a tag's value, and leaves only the characters that every cloud takes.
func Fit(value string, length int) string {
	value = unsafeInTag.ReplaceAllString(value, "_")
	return strings.Trim(value[:min(len(value), length)], "_-")
}

// PlainTags writes an identity as "key:value" strings, for clouds whose tags are not pairs.
type PlainTags struct {
	// MaxLength is the longest tag that the cloud takes.
	MaxLength int
	// InstallationKey replaces cloud.TagInstallation, where that leaves too little room for the value.
	InstallationKey string
}

// Tag returns the tag for one of the keys of cloud.Identity.Tags.
func (p PlainTags) Tag(key, value string) string {
	prefix := p.prefix(key)
	return prefix + Fit(value, p.MaxLength-len(prefix))
}

func (p PlainTags) prefix(key string) string {
	if key == cloud.TagInstallation {
		key = cmp.Or(p.InstallationKey, key)
	}
	return key + ":"
}

// With returns tags in which the identity has replaced any earlier one.
func (p PlainTags) With(tags []string, id cloud.Identity) []string {
	// A cloud may trim a tag or change its case, and a second key would leave the server with no owner.
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(tag)), "remuda-") })
	for key, value := range id.Tags() {
		tags = append(tags, p.Tag(key, value))
	}
	slices.Sort(tags)
	return tags
}

// Identity reads the identity from tags. A server with two values for a key belongs to neither.
func (p PlainTags) Identity(tags []string) cloud.Identity {
	read := func(key string) string {
		var values []string
		for _, tag := range tags {
			if value, ok := strings.CutPrefix(tag, p.prefix(key)); ok {
				values = append(values, value)
			}
		}
		slices.Sort(values)
		return strings.Join(values, ",")
	}
	return cloud.Identity{
		Installation: read(cloud.TagInstallation), Key: read(cloud.TagKey),
		Namespace: read(cloud.TagNamespace), Machine: read(cloud.TagMachine), Owner: read(cloud.TagOwner),
	}
}

// Spent returns the tags that may be unused once the identity's instance is gone, for clouds that keep such tags.
func (p PlainTags) Spent(id cloud.Identity) []string {
	return slices.DeleteFunc(p.With(nil, id), func(tag string) bool {
		return strings.HasPrefix(tag, p.prefix(cloud.TagInstallation)) || strings.HasPrefix(tag, p.prefix(cloud.TagNamespace))
	})
}

// DeleteDependents removes the Spent tags.
// Removing a tag strips it from everything, so only those with no uses are deleted. Tags cost nothing, and a
// credential that may not remove them blocks no deletion.
func (p PlainTags) DeleteDependents(id cloud.Identity, uses func(tag string) (int, error), remove func(tag string) error) error {
	for _, tag := range p.Spent(id) {
		count, err := uses(tag)
		if err == nil && count == 0 {
			err = remove(tag)
		}
		if restapi.IgnoreNotFound(err) != nil && cloud.KindOf(err) != cloud.Unauthorized {
			return err
		}
	}
	return nil
}
