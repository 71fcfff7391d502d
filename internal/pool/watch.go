package pool

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Size is the number of Machines that a pool has or wants.
func Size(spec *v1beta1.PoolSpec, status *v1beta1.PoolStatus) int32 {
	return max(ptr.Deref(spec.Replicas, 1), status.Replicas+status.DeletingReplicas)
}

// WatchMachines calls changed with the set that owns a Machine that changed, or with each that could adopt it.
func WatchMachines(env *framework.Env, changed func(*v1beta1.MachineSet)) {
	informers := env.Informers.Machine().V1beta1()
	sets := informers.MachineSets().Lister()
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) {
		for _, m := range []*v1beta1.Machine{before, after} {
			if m == nil {
				continue
			}
			if owner := ControllerRef(m, setKind.Kind); owner != nil {
				if set, err := sets.MachineSets(m.Namespace).Get(owner.Name); err == nil {
					changed(set)
				}
			}
		}
		if after == nil || ownerOf(after) != "" {
			return
		}
		neighbours, _ := sets.MachineSets(after.Namespace).List(labels.Everything()) // a lister's List cannot fail
		for _, set := range neighbours {
			if selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector); err == nil && selector.Matches(labels.Set(after.Labels)) {
				changed(set)
			}
		}
	})
}

// WatchDependencies calls changed when something happens that may let pools continue, or stop them: to an
// account, a class, an image, a profile or the hold, with the empty namespace, or to a quota, with the quota's.
func WatchDependencies(env *framework.Env, changed func(namespace string)) {
	informers := env.Informers.Machine().V1beta1()
	ready := func(account *v1beta1.CloudAccount) bool {
		return meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady)
	}
	framework.Watch(informers.CloudAccounts().Informer(), func(before, after *v1beta1.CloudAccount) {
		if before == nil || after == nil || before.Generation != after.Generation || ready(before) != ready(after) {
			changed(metav1.NamespaceAll)
		}
	})
	framework.Watch(informers.MachineClasses().Informer(), func(_, _ *v1beta1.MachineClass) { changed(metav1.NamespaceAll) })
	framework.Watch(informers.BootImages().Informer(), func(_, _ *v1beta1.BootImage) { changed(metav1.NamespaceAll) })
	framework.Watch(informers.OperatingSystemProfiles().Informer(), func(_, _ *v1beta1.OperatingSystemProfile) { changed(metav1.NamespaceAll) })
	env.WatchInstallation(func() { changed(metav1.NamespaceAll) })
	framework.Watch(env.KubeInformers.Core().V1().ResourceQuotas().Informer(), func(before, after *corev1.ResourceQuota) {
		changed(cmp.Or(after, before).Namespace)
	})
}
