// Package price says what a machine costs an hour. Prices have no currency: they are in that of whoever wrote them.
package price

import (
	"math"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Inputs are all that the price of one machine can follow from.
type Inputs struct {
	// Variants are those of its class, or else of its pool.
	Variants v1beta1.Variants
	Spec     *v1beta1.MachineSpec
	// Cloud is the cloud's own price, or zero.
	Cloud    float64
	Rates    v1beta1.Rates
	Capacity corev1.ResourceList
}

// Of returns a machine's price, or "" if it is not known. A size's price is not that of its fallbacks, which are
// usually there because they cost more.
func Of(in Inputs) string {
	if _, size, _ := in.Variants.Pick(in.Spec.Placement()); size.Price != "" && in.Spec.Fallback == "" {
		return size.Price
	}
	if in.Cloud > 0 {
		return Format(in.Cloud)
	}
	if in.Capacity.Cpu().IsZero() || in.Rates.CPU+in.Rates.Memory+in.Rates.GPU == "" {
		return ""
	}
	gpus := in.Capacity[v1beta1.ResourceGPU]
	sum := Parse(in.Rates.CPU)*in.Capacity.Cpu().AsApproximateFloat64() + Parse(in.Rates.Memory)*in.Capacity.Memory().AsApproximateFloat64()/(1<<30) +
		Parse(in.Rates.GPU)*gpus.AsApproximateFloat64()
	if in.Rates.SpotShare != "" && in.Spec.Provider.Summary().Interruptible {
		sum *= Parse(in.Rates.SpotShare)
	}
	return Format(sum)
}

var pattern = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,12})?$`)

// Valid reports whether a text is a price: a decimal number without a sign or an exponent.
func Valid(text string) bool { return pattern.MatchString(text) }

// Parse returns zero for what is not a price.
func Parse(text string) float64 {
	if !Valid(text) {
		return 0
	}
	amount, _ := strconv.ParseFloat(text, 64) // it is valid
	return amount
}

// Format rounds to six decimal places, and leaves out the zeros at the end.
func Format(amount float64) string { return strconv.FormatFloat(Round(amount), 'f', -1, 64) }

// Round takes off the error that sums of prices collect.
func Round(amount float64) float64 { return math.Round(amount*1e6) / 1e6 }
