package disruption

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Creation says whether a pool could create a Machine now.
type Creation struct {
	// Refused is why it could not, whatever is deleted first.
	Refused *Wait
	// Crowded is why it could only with what a deleted Machine gives back: a Host, an address or the cloud's quota.
	Crowded *Wait
	// Free is what the namespace's ResourceQuotas leave of each resource that they limit, and Need what a new
	// Machine takes. OverQuota is the wait if that is too little.
	Free, Need Amounts
	OverQuota  *Wait
}

// Amounts are thousandths of the resources that a ResourceQuota can limit.
type Amounts map[corev1.ResourceName]int64

// QuotaCount is the resource of which each Machine uses one.
const QuotaCount corev1.ResourceName = "count/machines." + v1beta1.GroupName

// Usage returns what a Machine of some capacity uses of a ResourceQuota.
func Usage(capacity corev1.ResourceList) corev1.ResourceList {
	return corev1.ResourceList{
		QuotaCount:             *resource.NewQuantity(1, resource.DecimalSI),
		v1beta1.ResourceCPU:    capacity[corev1.ResourceCPU],
		v1beta1.ResourceMemory: capacity[corev1.ResourceMemory],
		v1beta1.ResourceGPU:    capacity[v1beta1.ResourceGPU],
	}
}

// AmountsOf returns Usage as Amounts.
func AmountsOf(capacity corev1.ResourceList) Amounts {
	amounts := Amounts{}
	for name, quantity := range Usage(capacity) {
		amounts[name] = quantity.MilliValue()
	}
	return amounts
}

// Fits reports whether what is free is enough for a new Machine, after another has gone. That one may be nil.
func (free Amounts) Fits(need Amounts, first *v1beta1.Machine) bool {
	if first != nil && len(free) > 0 {
		free = maps.Clone(free)
		free.credit(first)
	}
	for name, left := range free {
		if need[name] > 0 && left < need[name] {
			return false
		}
	}
	return true
}

func (free Amounts) add(amounts Amounts, times int) {
	for name := range free {
		free[name] += amounts[name] * int64(times)
	}
}

// credit adds what a Machine gives back when it goes. One that is to be inspected first gives back nothing in time.
func (free Amounts) credit(m *v1beta1.Machine) {
	if len(free) > 0 && m.Status.Preservation == nil {
		free.add(AmountsOf(m.Status.Capacity), 1)
	}
}

// NeedFor returns what the replacement of a Machine takes. That keeps its size, if it has one.
func (c *Creation) NeedFor(m *v1beta1.Machine) Amounts {
	if m.Spec.Size == "" || m.Spec.Fallback != "" || len(m.Status.Capacity) == 0 {
		return c.Need
	}
	return AmountsOf(m.Status.Capacity)
}

// Full returns why no Machine could be created beside those that exist, or nil.
func (c *Creation) Full() *Wait {
	if c.Crowded == nil && !c.Free.Fits(c.Need, nil) {
		return c.OverQuota
	}
	return c.Crowded
}

func cannotCreate(why *Wait) *Wait {
	return waitf(v1beta1.ReasonCannotCreate, "no replacement could be made: %s", why.Message)
}
