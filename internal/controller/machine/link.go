package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (

	// addressGrace is how long a link waits for a List call with the instance's addresses.
	addressGrace = 3 * time.Second
)

// followNode links the Machine to its Node, keeps the Node's settings, and mirrors its readiness.
func (p *scope) followNode(ctx context.Context) error {
	node := p.env.NodeOf(p.machine)
	if node == nil {
		candidate, refusal := p.candidate()
		if candidate == nil {
			return p.withoutNode(ctx, refusal)
		}
		if len(p.machine.Status.Addresses) == 0 && p.lacksAddresses() && p.withinGracePeriod("link", addressGrace) {
			return nil
		}
		node = candidate
	}

	if err := p.applyNodeSettings(ctx, node); err != nil {
		return err
	}
	if err := p.revokeToken(ctx); err != nil {
		return err
	}
	p.machine.Status.NodeRef = &v1beta1.NodeReference{Name: node.Name, UID: node.UID}
	if boot := p.machine.Status.Boot; boot != nil && boot.Failed {
		p.machine.Status.Boot = nil // the last step has worked after all, and no report follows it
	}
	p.set(v1beta1.ConditionJoined, metav1.ConditionTrue, v1beta1.ReasonLinked, "")
	p.mirrorNode(node)
	if p.lacksAddresses() && p.withinGracePeriod("serving", quietAddresses) {
		p.requeueIn(5 * time.Second) // the serving certificate waits for them
	}
	return nil
}

// lacksAddresses also asks for a List call, the first few times, since an instance with a Node surely has some.
func (p *scope) lacksAddresses() bool {
	if hasIP(p.machine.Status.Addresses) || p.connection == nil {
		return false
	}
	if since, begun := p.state.since["serving"]; !begun || p.now.Sub(since) < quietAddresses {
		p.connection.Refresh()
	}
	return true
}

func (p *scope) mirrorNode(node *corev1.Node) {
	if p.machine.Status.FailureReason != "" {
		return
	}
	ready := framework.NodeCondition(node, corev1.NodeReady)
	condition := metav1.Condition{
		Type: v1beta1.ConditionReady, Status: metav1.ConditionStatus(cmp.Or(ready.Status, corev1.ConditionFalse)), Reason: v1beta1.ReasonNodeReady,
		ObservedGeneration: p.machine.Generation, LastTransitionTime: ready.LastTransitionTime,
	}
	if ready.Status != corev1.ConditionTrue {
		condition.Reason, condition.Message = v1beta1.ReasonNodeNotReady, fmt.Sprintf("Node %s is not Ready; kubectl describe node says why", node.Name)
		if was := p.reasonOf(v1beta1.ConditionReady); was != v1beta1.ReasonNodeReady && was != condition.Reason {
			condition.Reason = v1beta1.ReasonNodeStarting
		}
		if p.has(v1beta1.ConditionReady) && p.connection != nil {
			p.connection.Refresh() // the instance may have stopped or gone
		}
	}
	meta.SetStatusCondition(&p.machine.Status.Conditions, condition)

	// Any kubelet can write its Node's conditions, so the notice counts only where the cloud could give one.
	if framework.NodeCondition(node, v1beta1.NodeTerminating).Status == corev1.ConditionTrue &&
		p.machine.Spec.Provider.Summary().Interruptible && !p.has(v1beta1.ConditionInterrupted) {
		p.set(v1beta1.ConditionInterrupted, metav1.ConditionTrue, v1beta1.ReasonNodeNotice, "the instance has been given notice")
	}
}

// withoutNode says why there is no link. That a linked Node has gone is believed only of a live read.
func (p *scope) withoutNode(ctx context.Context, refusal *framework.Blocker) error {
	if p.machine.Status.FailureReason != "" {
		return nil
	}
	linked := p.machine.Status.NodeRef
	switch {
	case linked != nil:
		if p.reasonOf(v1beta1.ConditionJoined) != v1beta1.ReasonNodeGone {
			if node, err := p.liveNode(ctx, *linked); err != nil || node != nil {
				return err
			}
			if p.connection != nil {
				p.connection.Refresh()
			}
		}
		gone := &framework.Blocker{Reason: v1beta1.ReasonNodeGone, Message: fmt.Sprintf("Node %s was deleted; restart its kubelet, or delete the Machine", linked.Name)}
		if refusal != nil {
			gone.Message += "; " + refusal.Message
		}
		refusal = gone
	case refusal == nil && slices.Contains([]string{v1beta1.ReasonTokenLost, v1beta1.ReasonTokenExpired}, p.reasonOf(v1beta1.ConditionJoined)):
		return nil
	case refusal == nil:
		why := join.WhyNotJoined(p.machine)
		refusal = &framework.Blocker{Reason: why.Reason, Message: why.Message}
	}
	p.report(v1beta1.ConditionJoined, metav1.ConditionFalse, refusal)
	p.report(v1beta1.ConditionReady, metav1.ConditionFalse, refusal)
	return nil
}

// liveNode reads exactly that Node from the server. It returns nil if it has gone.
func (p *scope) liveNode(ctx context.Context, ref v1beta1.NodeReference) (*corev1.Node, error) {
	node, err := p.env.Kube.CoreV1().Nodes().Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Node %s: %w", ref.Name, err)
	case ref.UID != "" && node.UID != ref.UID:
		return nil, nil
	}
	return node, nil
}

// joinsByName is true if Remuda wrote the user data, and so approves a certificate for one node name only.
func (p *scope) joinsByName() bool {
	return p.machine.Status.CreateRequestedAt != nil && p.machine.Spec.OS.UserDataSecretRef == nil
}

func (p *scope) nodeOrCandidate() *corev1.Node {
	if node := p.env.NodeOf(p.machine); node != nil {
		return node
	}
	node, _ := p.candidate()
	return node
}

// candidate returns the cached Node that is this Machine's, or why one that seems so is rejected.
func (p *scope) candidate() (*corev1.Node, *framework.Blocker) {
	if node, err := p.nodes.Get(p.machine.Spec.InstanceName); err == nil {
		return p.verifyNode(node)
	}
	if p.joinsByName() {
		return nil, nil
	}
	nodes := framework.Lookup[corev1.Node](p.nodeCache, nodesByProviderID, p.pool.NormalizeProviderID(p.providerID()))
	if len(nodes) == 0 {
		nodes = p.nodesByAddress()
	}
	switch len(nodes) {
	case 0:
		return nil, nil
	case 1:
		return p.verifyNode(nodes[0])
	default:
		return nil, &framework.Blocker{Reason: v1beta1.ReasonAmbiguousNode, Message: fmt.Sprintf("Nodes %s and %s both match the instance; delete the stale one", nodes[0].Name, nodes[1].Name)}
	}
}

// verifyNode rejects a Node that is another instance's, or another Machine's.
func (p *scope) verifyNode(node *corev1.Node) (*corev1.Node, *framework.Blocker) {
	if id := node.Spec.ProviderID; id != "" && p.providerID() != "" && p.pool.NormalizeProviderID(id) != p.pool.NormalizeProviderID(p.providerID()) {
		return nil, &framework.Blocker{Reason: v1beta1.ReasonProviderIDMismatch, Message: fmt.Sprintf("Node %s has the providerID %s, which is not this instance's; delete that Node if it is stale", node.Name, id)}
	}
	for _, other := range p.env.Machines(framework.ByNodeName, node.Name) {
		linked := other.Status.NodeRef != nil && other.Status.NodeRef.UID == node.UID
		expected := other.Status.NodeRef == nil && other.Status.CreateRequestedAt != nil
		if other.UID != p.machine.UID && (linked || expected) {
			return nil, &framework.Blocker{Reason: v1beta1.ReasonNodeTaken, Message: fmt.Sprintf("Node %s belongs to another Machine", node.Name)}
		}
	}
	return node, nil
}

// nodesByAddress is the last resort. Clouds reuse addresses and guests can lie about theirs, so it takes
// only a Node with no providerID, at an address that no other Machine has, which is no older than the instance.
func (p *scope) nodesByAddress() []*corev1.Node {
	m := p.machine
	var nodes []*corev1.Node
	for _, address := range internalIPs(m.Status.Addresses) {
		if slices.ContainsFunc(p.env.Machines(byAddress, address), func(other *v1beta1.Machine) bool { return other.UID != m.UID }) {
			continue
		}
		for _, node := range framework.Lookup[corev1.Node](p.nodeCache, nodesByAddress, address) {
			_, controlPlane := node.Labels[v1beta1.ControlPlaneRoleLabel]
			older := m.Status.CreateRequestedAt != nil && node.CreationTimestamp.Before(m.Status.CreateRequestedAt)
			if node.Spec.ProviderID == "" && !older && (!controlPlane || m.Spec.Role == v1beta1.RoleControlPlane) && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func hasIP(addresses []corev1.NodeAddress) bool {
	return slices.ContainsFunc(addresses, func(address corev1.NodeAddress) bool {
		return address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP
	})
}

func internalIPs(addresses []corev1.NodeAddress) []string {
	var ips []string
	for _, address := range addresses {
		if address.Type == corev1.NodeInternalIP {
			ips = append(ips, address.Address)
		}
	}
	return ips
}
