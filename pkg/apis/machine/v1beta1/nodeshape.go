package v1beta1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NodeShape describes the Nodes that a pool creates.
type NodeShape struct {
	// capacity is the size of the instance.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// allocatable is what is left for pods: estimated at first, then as settled Nodes report it.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// labels are those that every Node of the pool has.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// taints are those that every Node of the pool keeps.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
	// zones contain the further labels of the Nodes in each of the pool's zones.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	Zones []ZoneShape `json:"zones,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// price is what the instance costs an hour, if that is known.
	// +optional
	Price string `json:"price,omitempty"`
	// variants describe each size and fallback, and the zones that differ in size or price. If there are any, the
	// capacity, allocatable and price above are those of the smallest zone of the first size.
	// +optional
	// +listType=atomic
	Variants []VariantShape `json:"variants,omitempty"`
	// observedFor is set once Nodes have corrected the estimate. It identifies the template that they
	// were created from, so that the corrections outlive the Nodes but not the template.
	// +optional
	ObservedFor string `json:"observedFor,omitempty"`
}

// ZoneShape describes the Nodes that a pool creates in one zone.
type ZoneShape struct {
	// name of the zone.
	Name string `json:"name"`
	// capacity is the size of this zone's instances, where that is not the pool's.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// labels are those that every Node of the pool in this zone has, beside the pool's.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
}

// VariantShape describes the Nodes that a pool creates in one size and with one fallback.
type VariantShape struct {
	// size is the name of the size, if the pool has sizes.
	// +optional
	Size string `json:"size,omitempty"`
	// fallback is the name of the fallback, or absent for none.
	// +optional
	Fallback string `json:"fallback,omitempty"`
	// zones are those for which it holds, if that is not all.
	// +optional
	// +listType=atomic
	Zones []string `json:"zones,omitempty"`
	// capacity is the size of the instance.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// allocatable is what is left for pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// labels are those that every such Node has, beside the pool's and its zone's.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// price is what the instance costs an hour, if that is known.
	// +optional
	Price string `json:"price,omitempty"`
	// observedFor is set once Nodes have corrected the estimate, and identifies what they were created from.
	// +optional
	ObservedFor string `json:"observedFor,omitempty"`
}

// Variant returns what describes a placement. That is the pool's own figures, if no variant does.
func (s *NodeShape) Variant(at Placement) VariantShape {
	for i := range s.Variants {
		if v := &s.Variants[i]; v.Size == at.Size && v.Fallback == at.Fallback && (len(v.Zones) == 0 || slices.Contains(v.Zones, at.Zone)) {
			return *v
		}
	}
	return VariantShape{Capacity: s.Capacity, Allocatable: s.Allocatable, Price: s.Price, ObservedFor: s.ObservedFor}
}
