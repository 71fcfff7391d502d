package controlplane

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxKubeletLag is how many minor versions a kubelet may be behind an API server.
const maxKubeletLag = 3

// checkSkew returns why no control-plane machine may be created at a version, beside these Nodes, or nil.
func checkSkew(wanted string, controlPlane, all []*corev1.Node) *framework.Blocker {
	target, err := version.ParseGeneric(wanted)
	if err != nil {
		return framework.Blockerf(v1beta1.ReasonVersionSkew, "the template's kubernetesVersion cannot be read: %v", err)
	}
	behind := func(node *corev1.Node) int {
		running, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
		if err != nil {
			return 0
		}
		return int(target.Minor()) - int(running.Minor())
	}
	if node := first(controlPlane, func(node *corev1.Node) bool { return behind(node) < 0 }); node != nil {
		return framework.Blockerf(v1beta1.ReasonVersionSkew, "%s runs %s, and a control plane cannot be downgraded to %s; raise the template's kubernetesVersion", node.Name, node.Status.NodeInfo.KubeletVersion, wanted)
	}
	if node := first(controlPlane, func(node *corev1.Node) bool { return behind(node) > 1 }); node != nil {
		return framework.Blockerf(v1beta1.ReasonVersionSkew, "%s runs %s, and %s is more than one minor version on; lower the template's kubernetesVersion", node.Name, node.Status.NodeInfo.KubeletVersion, wanted)
	}
	// Any worker can report any version. That may hold up an upgrade, but no replacement at a version that serves already.
	if first(controlPlane, func(node *corev1.Node) bool { return behind(node) == 0 }) != nil {
		return nil
	}
	if node := first(all, func(node *corev1.Node) bool { return behind(node) > maxKubeletLag }); node != nil {
		return framework.Blockerf(v1beta1.ReasonVersionSkew, "the kubelet of %s is %s, more than %d minor versions behind %s; upgrade it first", node.Name, node.Status.NodeInfo.KubeletVersion, maxKubeletLag, wanted)
	}
	return nil
}
