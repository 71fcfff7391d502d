package fit

import corev1 "k8s.io/api/core/v1"

// Resources is a ResourceList in the units that the scheduler counts in: thousandths of a core, and
// whole numbers of everything else.
type Resources struct {
	MilliCPU, Memory, Storage, Pods int64
	Extended                        map[corev1.ResourceName]int64
}

// ResourcesOf converts a ResourceList.
func ResourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, amount := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = amount.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = amount.Value()
		case corev1.ResourceEphemeralStorage:
			r.Storage = amount.Value()
		case corev1.ResourcePods:
			r.Pods = amount.Value()
		default:
			r.addExtended(name, amount.Value())
		}
	}
	return r
}

// Add adds other, times over.
func (r *Resources) Add(other *Resources, times int64) {
	r.MilliCPU += times * other.MilliCPU
	r.Memory += times * other.Memory
	r.Storage += times * other.Storage
	r.Pods += times * other.Pods
	for name, amount := range other.Extended {
		r.addExtended(name, times*amount)
	}
}

func (r *Resources) addExtended(name corev1.ResourceName, amount int64) {
	if r.Extended == nil {
		r.Extended = map[corev1.ResourceName]int64{}
	}
	r.Extended[name] += amount
}

// Lacks names a resource of which r has less than is wanted, or returns "". A pod that wants none of
// a resource fits a node that is overcommitted in it.
func (r *Resources) Lacks(wanted *Resources) corev1.ResourceName {
	switch {
	case wanted.MilliCPU > max(r.MilliCPU, 0):
		return corev1.ResourceCPU
	case wanted.Memory > max(r.Memory, 0):
		return corev1.ResourceMemory
	case wanted.Pods > r.Pods:
		return corev1.ResourcePods
	case wanted.Storage > max(r.Storage, 0):
		return corev1.ResourceEphemeralStorage
	case len(wanted.Extended) == 0:
		return ""
	}
	var first corev1.ResourceName
	for name, amount := range wanted.Extended {
		if amount > max(r.Extended[name], 0) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// Weight ranks pods by size. A core weighs as much as 4 GiB, as it does in most instance types.
func (r *Resources) Weight() int64 { return r.MilliCPU + r.Memory>>22 }
