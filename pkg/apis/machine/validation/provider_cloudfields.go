package validation

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// tagRules are a cloud's limits on the tags that users may add.
type tagRules struct {
	// maxTags leaves room for Remuda's own.
	maxTags, maxKey, maxValue int
	// reserved are the key prefixes, in lower case, that the cloud keeps for itself.
	reserved []string
}

func (r tagRules) check(c *checker, path *field.Path, tags map[string]string) {
	c.maxItems(path, len(tags), r.maxTags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		c.check(key != "", path, key, "a key must not be empty")
		r.checkKey(c, path.Key(key), key)
		if utf8.RuneCountInString(tags[key]) > r.maxValue {
			c.add(field.TooLong(path.Key(key), "", r.maxValue))
		}
	}
}

func (r tagRules) checkKey(c *checker, path *field.Path, key string) {
	if utf8.RuneCountInString(key) > r.maxKey {
		c.add(field.TooLong(path, "", r.maxKey))
	}
	// Some clouds ignore the case of keys, so Remuda-Key would replace ours.
	for _, prefix := range append([]string{"remuda-"}, r.reserved...) {
		c.forbid(strings.HasPrefix(strings.ToLower(key), prefix), path, "the prefix "+prefix+" is reserved")
	}
}

// textFormat is a pattern for an optional string, with its description for the message.
type textFormat struct {
	patterns []*regexp.Regexp
	want     string
}

func newTextFormat(pattern, want string) textFormat {
	return textFormat{want: want}.and(pattern)
}

// and returns the format with one more pattern that the whole text must match.
func (f textFormat) and(pattern string) textFormat {
	return textFormat{append(slices.Clip(f.patterns), regexp.MustCompile("^(?:"+pattern+")$")), f.want}
}

func (f textFormat) matches(value string) bool {
	return !slices.ContainsFunc(f.patterns, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(value) })
}

func (f textFormat) check(c *checker, path *field.Path, value string) {
	c.check(value == "" || f.matches(value), path, value, "must be "+f.want)
}

func (f textFormat) require(c *checker, path *field.Path, value string) {
	c.required(path, value)
	f.check(c, path, value)
}

func (f textFormat) each(c *checker, path *field.Path, values []string) {
	for i, value := range values {
		f.require(c, path.Index(i), value)
		if slices.Contains(values[:i], value) {
			c.add(field.Duplicate(path.Index(i), value))
		}
	}
}

var hourlyPrice = newTextFormat(`0*[1-9]\d*(\.\d+)?|0\.\d*[1-9]\d*`, `a decimal number above zero, such as "0.25"`)
