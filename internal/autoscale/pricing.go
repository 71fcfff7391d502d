package autoscale

import (
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// rates are what a CPU, a GiB and a GPU cost.
type rates struct{ cpu, memory, gpu float64 }

// usualRates are roughly in the proportions of the large clouds' list prices.
var usualRates = rates{cpu: 1, memory: 0.125, gpu: 20}

const (
	// usualSpotShare is what a spot instance without a price is taken to cost.
	usualSpotShare = 0.5
	// fallbackPremium is how much dearer each fallback counts at least than the one before, since its pool prefers that.
	fallbackPremium = 0.5
)

func (r rates) of(resources *fit.Resources) float64 {
	return r.cpu*float64(resources.MilliCPU)/1000 + r.memory*float64(resources.Memory)/(1<<30) + r.gpu*float64(gpus(*resources))
}

func (r rates) ofList(list corev1.ResourceList) float64 { return r.of(new(fit.ResourcesOf(list))) }

func (r rates) times(factor float64) rates {
	return rates{r.cpu * factor, r.memory * factor, r.gpu * factor}
}

// pricing puts a figure on a pool's machines and pods, whether or not they have prices.
type pricing struct {
	// typical estimates the price of a size that has none.
	typical rates
	// lowest gives the worth of pods: what they cost on the best of the sizes, with no waste.
	lowest rates
	priced bool
}

// pricingOf finds the rates that best explain the prices of the sizes.
func pricingOf(shape *v1beta1.NodeShape) pricing {
	var priced []v1beta1.VariantShape
	var cc, cm, mm, c, m float64
	for _, v := range append([]v1beta1.VariantShape{shape.Variant(v1beta1.Placement{})}, shape.Variants...) {
		size, amount := fit.ResourcesOf(v.Capacity), parsePrice(v.Price)
		if amount == 0 || v.Fallback != "" || usualRates.of(&size) == 0 {
			continue
		}
		if priced = append(priced, v); gpus(size) == 0 {
			cpu, memory := rates{cpu: 1}.of(&size)/amount, rates{memory: 1}.of(&size)/amount
			cc, cm, mm, c, m = cc+cpu*cpu, cm+cpu*memory, mm+memory*memory, c+cpu, m+memory
		}
	}
	if len(priced) == 0 {
		lowest := usualRates
		if slices.ContainsFunc(shape.Variants, isSpot) {
			lowest = lowest.times(usualSpotShare)
		}
		return pricing{typical: usualRates, lowest: lowest}
	}
	// Least squares tell CPU from memory only if the sizes differ in their proportion.
	fitted := usualRates
	if d := cc*mm - cm*cm; d > 1e-6*cc*mm && c*mm > m*cm && m*cc > c*cm {
		fitted.memory = (m*cc - c*cm) / (c*mm - m*cm)
	}
	sum, least := 0.0, math.Inf(1)
	for _, v := range priced {
		factor := parsePrice(v.Price) / fitted.ofList(v.Capacity)
		sum, least = sum+factor, min(least, factor)
	}
	return pricing{typical: fitted.times(sum / float64(len(priced))), lowest: fitted.times(least), priced: true}
}

// isSpot is false if all of a pool's variants are, which ranks none above another.
func isSpot(v v1beta1.VariantShape) bool { return v.Labels[v1beta1.InterruptibleLabel] != "" }

func parsePrice(text string) float64 {
	amount, _ := strconv.ParseFloat(text, 64) // no price is zero
	return amount
}

// costOf returns the price of a placement, and the cost by which it is ranked. Its fallback has the given index.
func (p *pricing) costOf(shape *v1beta1.NodeShape, at v1beta1.Placement, rank int) (price, cost float64) {
	variant := shape.Variant(at)
	price, estimate := parsePrice(variant.Price), p.typical.ofList(variant.Capacity)
	switch {
	case rank > 0:
		at.Fallback = ""
		_, preferred := p.costOf(shape, at, 0)
		// The fallback may be of another size.
		scaled := preferred * estimate / max(p.typical.ofList(shape.Variant(at).Capacity), math.SmallestNonzeroFloat64)
		return price, max(price, scaled*(1+fallbackPremium*float64(rank)))
	case variant.Price != "":
		return price, max(price, estimate/1000) // of two that are free, the smaller is better
	case !p.priced && isSpot(variant):
		return 0, estimate * usualSpotShare
	}
	return 0, estimate
}

// Worth weighs CPUs, bytes of memory and GPUs together, in the usual proportions of their prices. It has no unit.
func Worth(cpus, memory, gpus float64) float64 {
	return usualRates.cpu*cpus + usualRates.memory*memory/(1<<30) + usualRates.gpu*gpus
}

// WorthOf is Worth for a pod's requests, a Node's capacity or a Machine's.
func WorthOf(list corev1.ResourceList) float64 {
	own := list[v1beta1.ResourceGPU]
	return usualRates.ofList(list) + Worth(0, 0, own.AsApproximateFloat64())
}
