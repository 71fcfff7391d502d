package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestTheBillAddsUpByPoolAndNamespace(t *testing.T) {
	ofSet := []metav1.OwnerReference{{Kind: "MachineSet", Name: "web-1", UID: "set", Controller: new(true)}}
	machine := func(namespace, node, price string, owners []metav1.OwnerReference) (m v1beta1.Machine) {
		m.Namespace, m.OwnerReferences = namespace, owners
		m.Status.Price, m.Status.NodeRef, m.Status.Capacity = price, &v1beta1.NodeReference{Name: node}, corev1.ResourceList{"cpu": resource.MustParse("4")}
		return m
	}
	machines := []v1beta1.Machine{machine("shop", "full", "0.2", ofSet), machine("shop", "half", "0.4", ofSet), machine("shop", "idle", "", nil), machine("data", "idle", "1", nil)}
	sets := []v1beta1.MachineSet{{ObjectMeta: metav1.ObjectMeta{UID: "set", OwnerReferences: []metav1.OwnerReference{{Kind: "MachineDeployment", Name: "web", Controller: new(true)}}}}}
	autoscaler := v1beta1.MachineAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
	autoscaler.Spec.ScaleTargetRef, autoscaler.Status.Saving = v1beta1.ScaleTargetReference{Kind: "MachineDeployment", Name: "web"}, "0.1"

	got := billOf(machines, sets, []v1beta1.MachineAutoscaler{autoscaler}, map[string]float64{"full": 4, "half": 2})
	data := costs{Namespace: "data", Machines: 1, Price: 1, Requested: new(0.0)}
	want := &bill{
		Pools: []costs{
			data, {Namespace: "shop", Machines: 1, Unpriced: 1, Requested: new(0.0)},
			{Namespace: "shop", Kind: "MachineDeployment", Name: "web", Machines: 2, Price: 0.6, Requested: new(0.4), Saving: 0.1},
		},
		Namespaces: []costs{data, {Namespace: "shop", Machines: 3, Unpriced: 1, Price: 0.6, Requested: new(0.4), Saving: 0.1}},
		Total:      costs{Machines: 4, Unpriced: 1, Price: 1.6, Requested: new(0.4), Saving: 0.1},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if blind := billOf(machines, sets, nil, nil); blind.Total.Requested != nil {
		t.Errorf("without pods, %v is requested", *blind.Total.Requested)
	}
}
