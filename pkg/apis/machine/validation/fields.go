// Package validation checks Remuda's objects. Its functions are pure: an object in, errors with
// field paths out.
package validation

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
)

// checker collects the errors of one object's fields.
type checker struct{ errs field.ErrorList }

func (c *checker) add(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *checker) required(path *field.Path, value string) {
	if value == "" {
		c.add(field.Required(path, ""))
	}
}

// check reports value as invalid unless ok.
func (c *checker) check(ok bool, path *field.Path, value any, detail string) {
	if !ok {
		c.add(field.Invalid(path, value, detail))
	}
}

// forbid reports the field if set is true.
func (c *checker) forbid(set bool, path *field.Path, detail string) {
	if set {
		c.add(field.Forbidden(path, detail))
	}
}

// between checks an optional number, for which zero means absent.
func (c *checker) between(path *field.Path, value, low, high int32) {
	c.check(value == 0 || (low <= value && value <= high), path, value, fmt.Sprintf("must be between %d and %d", low, high))
}

// positive checks an optional size.
func (c *checker) positive(path *field.Path, size *resource.Quantity) {
	if size != nil && size.Sign() <= 0 {
		c.add(field.Invalid(path, size.String(), "must be greater than zero"))
	}
	if size != nil && size.CmpInt64(maxSize) > 0 {
		c.add(field.Invalid(path, size.String(), "may be at most 1Pi"))
	}
}

// multipleOf checks an optional size that the cloud takes in whole units, such as "1Gi".
func (c *checker) multipleOf(path *field.Path, size *resource.Quantity, unit string) {
	c.positive(path, size)
	if step := resource.MustParse(unit); size != nil && size.Sign() > 0 {
		c.check(size.Value()%step.Value() == 0, path, size.String(), "must be a multiple of "+unit)
	}
}

// shallow checks how deep free-form JSON nests.
func (c *checker) shallow(path *field.Path, config runtime.RawExtension) bool {
	ok := bounds.Depth(config.Raw) <= bounds.MaxFreeFormDepth
	c.check(ok, path, field.OmitValueType{}, fmt.Sprintf("may nest at most %d levels deep", bounds.MaxFreeFormDepth))
	return ok
}

func (c *checker) maxItems(path *field.Path, length, limit int) {
	if length > limit {
		c.add(field.TooMany(path, length, limit))
	}
}

// exactlyOne checks a choice between fields, which names lists for the message.
func (c *checker) exactlyOne(path *field.Path, names string, set ...bool) {
	if !slices.Contains(set, true) {
		c.add(field.Required(path, "give one of "+names))
	}
	c.atMostOne(path, names, set...)
}

func (c *checker) atMostOne(path *field.Path, names string, set ...bool) {
	first := slices.Index(set, true)
	c.forbid(slices.Contains(set[first+1:], true), path, "give only one of "+names)
}

// oneOf checks an optional enum.
func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}
