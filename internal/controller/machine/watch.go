package machine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// watch queues a Machine whenever something changes on which its next step depends.
func (c *Controller) watch() {
	informers := c.env.Informers.Machine().V1beta1()
	framework.Watch(informers.Machines().Informer(), c.machineChanged)
	framework.Watch(c.nodeCache, c.nodeChanged)
	framework.Watch(informers.CloudAccounts().Informer(), func(before, after *v1beta1.CloudAccount) {
		if after == nil {
			joinSeconds.DeleteLabelValues(before.Name)
			c.queues.remove(before.Name)
		}
		if before == nil || after == nil || before.Generation != after.Generation {
			c.enqueueBy(framework.ByAccount, cmp.Or(after, before).Name)
		}
	})
	framework.Watch(informers.MachineHealthChecks().Informer(), func(before, after *v1beta1.MachineHealthCheck) {
		if before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation {
			c.enqueueNamespace(cmp.Or(after, before).Namespace)
		}
	})
	framework.Watch(informers.ClusterAutoscalers().Informer(), func(before, after *v1beta1.ClusterAutoscaler) {
		if before == nil || after == nil || !slices.Equal(before.Spec.StartupTaints, after.Spec.StartupTaints) {
			c.enqueueNamespace(metav1.NamespaceAll)
		}
	})
	framework.Watch(c.attachments, func(before, after *storagev1.VolumeAttachment) {
		if after == nil {
			c.enqueueBy(framework.ByNodeName, before.Spec.NodeName)
		}
	})
	c.env.WatchInstallation(func() { c.enqueueNamespace(metav1.NamespaceAll) })
	c.connections.Listen(func(account, key string) {
		if key == "" {
			c.enqueueBy(framework.ByAccount, account)
		} else {
			c.enqueueBy(framework.ByKey, key)
		}
	})
}

func (c *Controller) machineChanged(before, after *v1beta1.Machine) {
	if before != nil && (after == nil || after.UID != before.UID) {
		c.states.forget(before.UID)
		copies := c.env.Machines(framework.ByKey, before.Spec.Key)
		if connection := c.connections.Connection(before.Spec.Account); connection != nil && len(copies) == 0 {
			connection.Forget(before.Spec.Key)
		}
		c.enqueue(copies...)
		c.enqueueBy(byProviderID, c.connections.NormalizeProviderID(before.Spec.ProviderID))
	}
	if after != nil {
		c.enqueue(after)
	}
}

func (c *Controller) nodeChanged(before, after *corev1.Node) {
	if before != nil && after != nil && !matters(before, after) {
		return
	}
	node := cmp.Or(after, before)
	c.enqueueBy(framework.ByNodeName, node.Name)
	c.enqueueBy(byProviderID, c.connections.NormalizeProviderID(node.Spec.ProviderID))
	for _, address := range internalIPs(node.Status.Addresses) {
		c.enqueueBy(byAddress, address)
	}
}

// matters tells a change to a Node from a heartbeat.
func matters(before, after *corev1.Node) bool {
	sameStatus := func(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status }
	return before.UID != after.UID || !slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, sameStatus) || !sameSettings(before, after) ||
		len(before.Status.VolumesAttached) != len(after.Status.VolumesAttached) || !equality.Semantic.DeepEqual(before.Status.Addresses, after.Status.Addresses)
}

func (c *Controller) enqueueNamespace(namespace string) {
	machines, _ := c.machines.Machines(namespace).List(labels.Everything()) // listing a cache cannot fail
	c.enqueue(machines...)
}

func (c *Controller) enqueueBy(index framework.MachineIndex, value string) {
	c.enqueue(c.env.Machines(index, value)...)
}

func (c *Controller) enqueue(machines ...*v1beta1.Machine) {
	for _, m := range machines {
		if c.connections.Serves(m.Spec.Provider.Name()) {
			c.queues.of(m.Spec.Account).Enqueue(m)
		}
	}
}
