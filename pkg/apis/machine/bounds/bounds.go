// Package bounds limits what is costly to parse: a quantity such as 1e-999999999 takes a core for good, and an
// object that nests thousands of levels deep makes every list that holds it unreadable.
package bounds

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// MaxDepth is how deep a whole object may nest. It leaves room for managedFields, which mirror the spec.
	MaxDepth = 128
	// MaxFreeFormDepth is how deep free-form JSON may nest. Validation checks it.
	MaxFreeFormDepth = 32

	maxDigits   = 40
	maxExponent = 18
)

var errQuantity = fmt.Errorf("a quantity may have at most %d digits, and an exponent from -%d to %d", maxDigits, maxExponent, maxExponent)

// ParseQuantity parses a quantity that is within the limits.
func ParseQuantity(text string) (resource.Quantity, error) {
	if nearestQuantity(text) != "" {
		return resource.Quantity{}, errQuantity
	}
	return resource.ParseQuantity(text)
}

// nearestQuantity returns the limit that a quantity is past, or "". Text that is no quantity is past none.
func nearestQuantity(text string) string {
	const smallest, largest = "1n", "1E"
	text = strings.TrimSpace(text)
	suffix := strings.TrimLeft(text, "+-.0123456789")
	if len(text)-len(suffix) > maxDigits {
		return largest
	}
	if len(suffix) < 3 || (suffix[0] != 'e' && suffix[0] != 'E') || !strings.ContainsAny(suffix[1:2], "+-0123456789") {
		return ""
	}
	switch exponent, err := strconv.ParseInt(suffix[1:], 10, 64); {
	case err != nil:
		return ""
	case exponent > maxExponent:
		return largest
	case exponent < -maxExponent:
		return smallest
	}
	return ""
}
