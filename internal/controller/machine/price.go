package machine

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// setPrice keeps status.price. It shares the write that requests the instance, and asks the cloud only once.
func (sc *scope) setPrice(ctx context.Context) {
	m := sc.machine
	cloudAccount, err := sc.accounts.Get(m.Spec.Account)
	if err != nil {
		return
	}
	if m.Spec.Provider.Capabilities().Priced && sc.state.cloudPrice == nil {
		if sc.unreachable() != nil {
			return
		}
		shape, err := sc.connection.Shape(ctx, &m.Spec.Provider)
		if err != nil && cloud.KindOf(err) != cloud.InvalidConfig {
			return
		}
		sc.state.cloudPrice = &shape.Price
	}
	in := price.Inputs{Spec: &m.Spec, Cloud: ptr.Deref(sc.state.cloudPrice, 0), Rates: cloudAccount.Spec.Rates, Capacity: m.Status.Capacity}
	if m.Spec.Size != "" {
		in.Variants = sc.variants()
		// It keeps the price that it had while its size was still offered.
		if _, size, _ := in.Variants.Pick(m.Spec.Placement()); size.Name == "" && m.Status.Price != "" {
			return
		}
	}
	m.Status.Price = price.Of(in)
}

// variants returns those of the Machine's class, or else of its set.
func (sc *scope) variants() v1beta1.Variants {
	if class, err := sc.classes.Get(sc.machine.Spec.ClassName); err == nil {
		return class.Spec.Variants()
	}
	if owner := metav1.GetControllerOfNoCopy(sc.machine); owner != nil {
		if set, err := sc.sets.MachineSets(sc.machine.Namespace).Get(owner.Name); err == nil && set.UID == owner.UID {
			return set.Spec.Variants()
		}
	}
	return v1beta1.Variants{}
}

// watchPrices queues the Machines whose sizes have been edited.
func (c *Controller) watchPrices() {
	informers := c.env.Informers.Machine().V1beta1()
	differ := func(a, b []v1beta1.Size) bool {
		return !slices.EqualFunc(a, b, func(a, b v1beta1.Size) bool { return a.Name == b.Name && a.Price == b.Price })
	}
	framework.Watch(informers.MachineSets().Informer(), func(before, after *v1beta1.MachineSet) {
		if after != nil && differ(cmp.Or(before, &v1beta1.MachineSet{}).Spec.Sizes, after.Spec.Sizes) {
			c.enqueueBy(framework.ByOwner, string(after.UID))
		}
	})
	framework.Watch(informers.MachineClasses().Informer(), func(before, after *v1beta1.MachineClass) {
		if after != nil && differ(cmp.Or(before, &v1beta1.MachineClass{}).Spec.Sizes, after.Spec.Sizes) {
			machines, _ := c.machines.List(labels.Everything()) // listing a cache cannot fail
			c.enqueue(slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return m.Spec.ClassName != after.Name })...)
		}
	})
}
