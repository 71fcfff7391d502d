package guest

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var versionInScript = regexp.MustCompile(`KUBERNETES_VERSION=['"]?v?(\d+\.\d+\.\d+)`)

// kubeletVersion returns the version that the boot script would install.
func kubeletVersion(files map[string][]byte) string {
	for _, content := range files {
		if match := versionInScript.FindSubmatch(content); match != nil {
			return "v" + string(match[1])
		}
	}
	return ""
}

// register creates the Node, or finds the one from an earlier boot.
func (g *guest) register(ctx context.Context) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: g.args.NodeName, Labels: map[string]string{
			corev1.LabelHostname:   g.args.NodeName,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: g.architecture(),
			kubeletapis.LabelOS:    "linux",
			kubeletapis.LabelArch:  g.architecture(),
		}, Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
		Spec: corev1.NodeSpec{Taints: g.args.Taints},
	}
	maps.Copy(node.Labels, g.args.Labels)
	if g.args.ExternalCloudProvider {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1beta1.UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	_, ready := g.health(node.Name)
	g.describe(&node.Status, ready)

	stored, err := g.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored, err = g.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	}
	if err == nil {
		g.nodeUID = stored.UID
	}
	return err
}

func (g *guest) architecture() string {
	return cmp.Or(g.instance.Architecture, v1beta1.DefaultArchitecture)
}

// describe writes the kubelet's part of a Node's status, and leaves other conditions alone.
func (g *guest) describe(status *corev1.NodeStatus, ready bool) {
	status.Capacity = corev1.ResourceList{corev1.ResourcePods: g.allocatable[corev1.ResourcePods]}
	maps.Copy(status.Capacity, g.instance.Capacity)
	status.Allocatable = g.allocatable
	status.Addresses = nil
	if g.instance.Address != "" {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: g.instance.Address})
	}
	status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: g.args.NodeName})
	status.DaemonEndpoints.KubeletEndpoint.Port = 10250
	status.NodeInfo = corev1.NodeSystemInfo{
		SystemUUID: g.instance.ID, BootID: g.instance.BootID, KubeletVersion: g.version,
		OperatingSystem: "linux", Architecture: g.architecture(), OSImage: "Simulated kubelet",
	}
	reason := "KubeletReady"
	if !ready {
		reason = "KubeletNotReady"
	}
	setCondition(status, corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory")
	setCondition(status, corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure")
	setCondition(status, corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID")
	setCondition(status, corev1.NodeReady, conditionStatus(ready), reason)
}

func setCondition(node *corev1.NodeStatus, kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) {
	now := metav1.Now()
	condition := corev1.NodeCondition{Type: kind, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	i := slices.IndexFunc(node.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	if i < 0 {
		node.Conditions = append(node.Conditions, condition)
		return
	}
	if node.Conditions[i].Status == status {
		condition.LastTransitionTime = node.Conditions[i].LastTransitionTime
	}
	node.Conditions[i] = condition
}

func conditionStatus(isTrue bool) corev1.ConditionStatus {
	if isTrue {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

// reportNode corrects the Node's status. Like a real kubelet, this one does not register again when its Node is
// deleted.
func (g *guest) reportNode(ctx context.Context, ready bool) error {
	node, err := g.informers.Core().V1().Nodes().Lister().Get(g.args.NodeName)
	if err != nil {
		return ignoreStale(err)
	}
	if node.Status.NodeInfo.BootID == g.instance.BootID && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == conditionStatus(ready)
	}) {
		return nil
	}
	node = node.DeepCopy()
	g.describe(&node.Status, ready)
	_, err = g.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return ignoreStale(err)
}

// ignoreStale drops the errors that come from a cache that lags, whose next event wakes the kubelet again.
func ignoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// heartbeat renews the Node's lease, with one call in the steady state.
func (g *guest) heartbeat(ctx context.Context) error {
	leases := g.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	name, now := g.args.NodeName, ptr.To(metav1.NowMicro())
	lease, err := g.lease, error(nil)
	g.lease = nil
	if lease == nil {
		lease, err = leases.Get(ctx, name, metav1.GetOptions{})
	}
	switch {
	case err == nil:
		lease.Spec.RenewTime = now
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	case apierrors.IsNotFound(err):
		lease, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: g.nodeUID}}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: ptr.To[int32](40), RenewTime: now},
		}, metav1.CreateOptions{})
	}
	if err == nil {
		g.lease = lease
	}
	return ignoreStale(err)
}
