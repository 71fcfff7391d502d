package main

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefake "k8s.io/client-go/kubernetes/fake"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	apply "github.com/remuda-io/remuda/pkg/generated/applyconfigurations/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
)

func TestTheHookLeavesAfterTheRecordAndOthersStay(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, c := t.Context(), &controller{remuda: fake.NewClientset(), kube: kubefake.NewClientset()}
	machines := c.remuda.MachineV1beta1().Machines("a")
	reconciled := func(m *v1beta1.Machine) *v1beta1.Machine {
		must(c.reconcile(ctx, m))
		m, err := machines.Get(ctx, m.Name, metav1.GetOptions{})
		must(err)
		return m
	}
	m, err := machines.Create(ctx, &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "m"}, Spec: v1beta1.MachineSpec{
		ProviderID: "cloud://1", LifecycleHooks: v1beta1.LifecycleHooks{PreDrain: []v1beta1.LifecycleHook{{Name: "Other", Owner: "other"}}},
	}}, metav1.CreateOptions{})
	must(err)

	m = reconciled(m)
	owned, err := apply.ExtractMachine(m, manager)
	must(err)
	if hooks := owned.Spec.LifecycleHooks.PreDrain; len(hooks) != 1 || *hooks[0].Name != hookName || owned.Spec.ProviderID != nil {
		t.Fatalf("the controller owns %+v", owned.Spec)
	}

	m.DeletionTimestamp = new(metav1.Now())
	if hooks := reconciled(m).Spec.LifecycleHooks.PreDrain; len(hooks) != 1 || hooks[0].Name != "Other" {
		t.Errorf("the hooks are %v", hooks)
	}
	record, err := c.kube.CoreV1().ConfigMaps("a").Get(ctx, "retired-m", metav1.GetOptions{})
	if must(err); record.Data["providerID"] != "cloud://1" {
		t.Errorf("the record is %v", record.Data)
	}
}
