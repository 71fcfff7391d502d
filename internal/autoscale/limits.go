package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// limit bounds one total of the cluster. A machine that is leaving still costs money, and one that is
// coming is of no use yet, so the two bounds are compared with different sums.
type limit struct {
	name     string
	measure  func(*corev1.Node) int64
	min, max int64
	// paidFor is compared with max, and staying against min.
	paidFor, staying int64
}

type limits []limit

func limitsOf(spec v1beta1.ResourceLimits) limits {
	var all limits
	add := func(name string, bounds *v1beta1.ResourceRange, unit int64, measure func(*corev1.Node) int64) {
		if bounds != nil {
			all = append(all, limit{name: name, measure: measure, min: unit * int64(bounds.Min), max: unit * int64(bounds.Max)})
		}
	}
	if spec.MaxNodesTotal != nil {
		add("maxNodesTotal", &v1beta1.ResourceRange{Max: *spec.MaxNodesTotal}, 1, func(*corev1.Node) int64 { return 1 })
	}
	add("cores", spec.Cores, 1000, func(node *corev1.Node) int64 { return node.Status.Capacity.Cpu().MilliValue() })
	add("memory", spec.Memory, 1<<30, func(node *corev1.Node) int64 { return node.Status.Capacity.Memory().Value() })
	for _, gpu := range spec.GPUs {
		add("gpus of type "+gpu.Type, &gpu.ResourceRange, 1, func(node *corev1.Node) int64 { return gpusOfType(node, gpu.Type) })
	}
	return all
}

// gpusOfType counts no more than the capacity's ResourceGPU, if it has that. A cloud says how many GPUs an instance
// has, but not under which names a Node offers them.
func gpusOfType(node *corev1.Node, kind string) int64 {
	count, most := int64(0), int64(math.MaxInt32)
	if bound, known := node.Status.Capacity[v1beta1.ResourceGPU]; known {
		most = atMost(bound, most)
	}
	for name, amount := range node.Status.Capacity {
		if string(name) == kind || (IsGPU(name) && node.Labels[v1beta1.AcceleratorLabel] == kind) {
			count += atMost(amount, most)
		}
	}
	return min(count, most)
}

// atMost also takes an amount that is too large for an integer.
func atMost(amount resource.Quantity, most int64) int64 {
	if amount.CmpInt64(most) > 0 {
		return most
	}
	return amount.Value()
}

// boundGPUs has the limits count no more GPUs in a template's capacity than its cloud reports, if that has measured it.
func boundGPUs(capacity, ofCloud corev1.ResourceList) {
	if len(ofCloud) > 0 {
		capacity[v1beta1.ResourceGPU] = *resource.NewQuantity(gpus(fit.ResourcesOf(ofCloud)), resource.DecimalSI)
	}
}

// TrustDevices lets the limits count as many GPUs in a result of WithOverrides as the overrides have of any extended
// resource. It is for an administrator's, since some clouds do not report their GPUs.
func TrustDevices(shape *v1beta1.NodeShape, overrides v1beta1.ShapeOverrides) {
	capacities := []corev1.ResourceList{shape.Capacity}
	for _, v := range shape.Variants {
		capacities = append(capacities, v.Capacity)
	}
	for _, capacity := range capacities {
		for name, amount := range overrides.Allocatable {
			if strings.Contains(string(name), "/") && amount.Cmp(capacity[v1beta1.ResourceGPU]) > 0 {
				capacity[v1beta1.ResourceGPU] = amount
			}
		}
	}
}

// measured are the resources for which the limits go by the cloud's word. The limits are the whole cluster's, and
// a tenant may control both a kubelet and a pool's shape.
var measured = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// withinInstance returns a Node that has no more of those, and no more GPUs, than its instance. The member may be nil.
func (p *plan) withinInstance(node *corev1.Node, m *member) *corev1.Node {
	instance, bounded := p.Instances[node.Name].Capacity, node
	set := func(name corev1.ResourceName, amount resource.Quantity) {
		if bounded == node {
			bounded = &corev1.Node{ObjectMeta: node.ObjectMeta, Status: corev1.NodeStatus{Capacity: corev1.ResourceList{}}}
			maps.Copy(bounded.Status.Capacity, node.Status.Capacity)
		}
		bounded.Status.Capacity[name] = amount
	}
	for _, name := range measured {
		if most := instance[name]; !most.IsZero() && most.Cmp(node.Status.Capacity[name]) < 0 {
			set(name, most)
		}
	}
	if len(instance) > 0 && len(p.Policy.Limits.GPUs) > 0 {
		set(v1beta1.ResourceGPU, mostGPUs(instance, m))
	}
	return bounded
}

// mostGPUs is the cloud's figure, unless TrustDevices has given the machine's template more.
func mostGPUs(instance corev1.ResourceList, m *member) resource.Quantity {
	most := instance[v1beta1.ResourceGPU]
	if m != nil && m.pool.Shape != nil {
		if stated := m.pool.Shape.Variant(m.Placement).Capacity[v1beta1.ResourceGPU]; stated.Cmp(most) > 0 {
			return stated
		}
	}
	return most
}

func (l limits) clone() limits { return slices.Clone(l) }

func (l limits) pay(node *corev1.Node) {
	for i := range l {
		l[i].paidFor += l[i].measure(node)
	}
}

func (l limits) stay(node *corev1.Node, times int64) {
	for i := range l {
		l[i].staying += times * l[i].measure(node)
	}
}

// againstAdding says which limit a further node would break, or returns "".
func (l limits) againstAdding(node *corev1.Node) string {
	for _, limit := range l {
		if amount := limit.measure(node); amount > 0 && limit.paidFor+amount > limit.max {
			return fmt.Sprintf("the cluster's limit on %s is reached", limit.name)
		}
	}
	return ""
}

// againstRemoving says which limit the loss of a node would break, or returns "".
func (l limits) againstRemoving(node *corev1.Node) string {
	for _, limit := range l {
		if amount := limit.measure(node); amount > 0 && limit.min > 0 && limit.staying-amount < limit.min {
			return fmt.Sprintf("the cluster would fall below its minimum of %s", limit.name)
		}
	}
	return ""
}

// quota is what a namespace's ResourceQuotas leave, in thousandths.
type quota map[corev1.ResourceName]int64

// quotaUse returns what a node's Machine takes of a resource.
func quotaUse(name corev1.ResourceName, node *corev1.Node) int64 {
	switch name {
	case v1beta1.ResourceCPU:
		return node.Status.Capacity.Cpu().MilliValue()
	case v1beta1.ResourceMemory:
		return node.Status.Capacity.Memory().MilliValue()
	case v1beta1.ResourceGPU:
		return 1000 * gpus(fit.ResourcesOf(node.Status.Capacity))
	}
	return 1000 // it counts Machines
}

func (q quota) charge(node *corev1.Node, times int64) {
	for name := range q {
		q[name] -= times * quotaUse(name, node)
	}
}

// againstAdding says why the namespace could not have a further node, or returns "".
func (q quota) againstAdding(node *corev1.Node) string {
	for name, left := range q {
		if use := quotaUse(name, node); use > 0 && use > left {
			return "its namespace's ResourceQuota is used up"
		}
	}
	return ""
}

// againstAdding says which limit or quota a machine of a template would break, or returns "".
func (p *plan) againstAdding(t *template) string {
	return cmp.Or(p.limits.againstAdding(t.node), p.quotas[t.pool.Namespace].againstAdding(t.node))
}
