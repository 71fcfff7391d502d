package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// addressGrace is how long a link waits for a List call with the instance's addresses.
	addressGrace = 3 * time.Second
	// nodeErrorGrace is how long a write to a Node may fail, as after a conflict, before the Machine says so.
	nodeErrorGrace = 3 * time.Second
)

// followNode links the Machine to its Node, keeps the Node's settings, and mirrors how it is.
func (sc *scope) followNode(ctx context.Context) error {
	node := sc.env.NodeOf(sc.machine)
	if node == nil {
		candidate, rejection := sc.candidate()
		if candidate == nil {
			err := sc.withoutNode(ctx, rejection)
			return errors.Join(err, sc.followUsable(ctx, nil, err))
		}
		if len(sc.machine.Status.Addresses) == 0 && sc.lacksAddresses() && sc.withinGracePeriod("link", addressGrace) {
			return nil
		}
		node = candidate
	}

	nodeError := sc.applyNodeSettings(ctx, node)
	if nodeError == nil {
		delete(sc.state.since, "node")
	} else if sc.withinGracePeriod("node", nodeErrorGrace) {
		return nodeError
	}
	if err := sc.revokeToken(ctx); err != nil {
		return err
	}
	if sc.machine.Status.NodeRef == nil {
		sc.machine.Record(v1beta1.HistoryJoin, sc.now, sc.machine.OriginOf(v1beta1.HistoryCreate))
		sc.noteExposedUserData()
		if sc.machine.Status.CreateRequestedAt == nil {
			sc.machine.Status.Adopted = rollout.Describe(node)
		}
	}
	sc.withdrawUserData(ctx)
	sc.machine.Status.NodeRef = &v1beta1.NodeReference{Name: node.Name, UID: node.UID}
	if boot := sc.machine.Status.Boot; boot != nil && boot.Failed {
		sc.machine.Status.Boot = nil // the last step has worked after all, and no report follows it
	}
	sc.set(v1beta1.ConditionJoined, metav1.ConditionTrue, v1beta1.ReasonLinked, "")
	sc.mirrorNode(node)
	if sc.lacksAddresses() && sc.withinGracePeriod("serving", addressGracePeriod) {
		sc.requeueIn(5 * time.Second) // the serving certificate waits for them
	}
	return errors.Join(nodeError, sc.followUsable(ctx, node, nodeError))
}

// lacksAddresses also asks for a List call, the first few times, since an instance with a Node surely has some.
func (sc *scope) lacksAddresses() bool {
	if hasIP(sc.machine.Status.Addresses) || sc.connection == nil {
		return false
	}
	if since, begun := sc.state.since["serving"]; !begun || sc.now.Sub(since) < addressGracePeriod {
		sc.connection.Refresh()
	}
	return true
}

func (sc *scope) mirrorNode(node *corev1.Node) {
	if sc.machine.Status.FailureReason != "" {
		return
	}
	ready := framework.NodeCondition(node, corev1.NodeReady)
	condition := metav1.Condition{
		Type: v1beta1.ConditionReady, Status: metav1.ConditionStatus(cmp.Or(ready.Status, corev1.ConditionFalse)), Reason: v1beta1.ReasonNodeReady,
		ObservedGeneration: sc.machine.Generation, LastTransitionTime: ready.LastTransitionTime,
	}
	if ready.Status != corev1.ConditionTrue {
		condition.Reason, condition.Message = v1beta1.ReasonNodeNotReady, fmt.Sprintf("Node %s is not Ready; kubectl describe node says why", node.Name)
		if was := sc.reasonOf(v1beta1.ConditionReady); was != v1beta1.ReasonNodeReady && was != condition.Reason {
			condition.Reason = v1beta1.ReasonNodeStarting
		}
		if sc.has(v1beta1.ConditionReady) && sc.connection != nil {
			sc.connection.Refresh() // the instance may have stopped or gone
		}
	}
	meta.SetStatusCondition(&sc.machine.Status.Conditions, condition)

	// Any kubelet can write its Node's conditions, so the notice counts only where the cloud could give one.
	if framework.NodeCondition(node, v1beta1.NodeTerminating).Status == corev1.ConditionTrue &&
		sc.machine.Spec.Provider.Summary().Interruptible && !sc.has(v1beta1.ConditionInterrupted) {
		sc.set(v1beta1.ConditionInterrupted, metav1.ConditionTrue, v1beta1.ReasonNodeNotice, "the instance has been given notice")
	}
}

// withoutNode says why there is no link. That a linked Node has gone is believed only of a live read.
func (sc *scope) withoutNode(ctx context.Context, rejection *framework.Blocker) error {
	if sc.machine.Status.FailureReason != "" {
		return nil
	}
	linked := sc.machine.Status.NodeRef
	switch {
	case linked != nil:
		if sc.reasonOf(v1beta1.ConditionJoined) != v1beta1.ReasonNodeGone {
			if node, err := sc.liveNode(ctx, *linked); err != nil || node != nil {
				return err
			}
			if sc.connection != nil {
				sc.connection.Refresh()
			}
		}
		gone := &framework.Blocker{Reason: v1beta1.ReasonNodeGone, Message: fmt.Sprintf("Node %s was deleted; restart its kubelet, or delete the Machine", linked.Name)}
		if rejection != nil {
			gone.Message += "; " + rejection.Message
		}
		rejection = gone
	case rejection == nil && slices.Contains([]string{v1beta1.ReasonTokenLost, v1beta1.ReasonTokenExpired}, sc.reasonOf(v1beta1.ConditionJoined)):
		return nil
	case rejection == nil:
		why := join.WhyNotJoined(sc.machine)
		rejection = &framework.Blocker{Reason: why.Reason, Message: why.Message}
	}
	sc.report(v1beta1.ConditionJoined, metav1.ConditionFalse, rejection)
	sc.report(v1beta1.ConditionReady, metav1.ConditionFalse, rejection)
	return nil
}

// liveNode reads exactly that Node from the server. It returns nil if it has gone.
func (sc *scope) liveNode(ctx context.Context, ref v1beta1.NodeReference) (*corev1.Node, error) {
	node, err := sc.env.Kube.CoreV1().Nodes().Get(ctx, ref.Name, metav1.GetOptions{})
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
func (sc *scope) joinsByName() bool {
	return sc.machine.Status.CreateRequestedAt != nil && sc.machine.Spec.OS.UserDataSecretRef == nil
}

func (sc *scope) nodeOrCandidate() *corev1.Node {
	if node := sc.env.NodeOf(sc.machine); node != nil {
		return node
	}
	node, _ := sc.candidate()
	return node
}

// candidate returns the cached Node that is this Machine's, or why one that seems so is rejected.
func (sc *scope) candidate() (*corev1.Node, *framework.Blocker) {
	if node, err := sc.nodes.Get(sc.machine.Spec.InstanceName); err == nil {
		return sc.verifyNode(node)
	}
	if sc.joinsByName() {
		return nil, nil
	}
	nodes := framework.Lookup[corev1.Node](sc.nodeCache, nodesByProviderID, sc.connections.NormalizeProviderID(sc.providerID()))
	if len(nodes) == 0 {
		nodes = sc.nodesByAddress()
	}
	switch len(nodes) {
	case 0:
		return nil, nil
	case 1:
		return sc.verifyNode(nodes[0])
	default:
		return nil, &framework.Blocker{Reason: v1beta1.ReasonAmbiguousNode, Message: fmt.Sprintf("Nodes %s and %s both match the instance; delete the stale one", nodes[0].Name, nodes[1].Name)}
	}
}

// verifyNode rejects a Node that is another instance's, or another Machine's.
func (sc *scope) verifyNode(node *corev1.Node) (*corev1.Node, *framework.Blocker) {
	if id := node.Spec.ProviderID; id != "" && sc.providerID() != "" && !sc.adoptsByName(node) && sc.connections.NormalizeProviderID(id) != sc.connections.NormalizeProviderID(sc.providerID()) {
		return nil, &framework.Blocker{Reason: v1beta1.ReasonProviderIDMismatch, Message: fmt.Sprintf("Node %s has the providerID %s, which is not this instance's; delete that Node if it is stale", node.Name, id)}
	}
	for _, other := range sc.env.Machines(framework.ByNodeName, node.Name) {
		linked := other.Status.NodeRef != nil && other.Status.NodeRef.UID == node.UID
		expected := other.Status.NodeRef == nil && other.Status.CreateRequestedAt != nil
		if other.UID != sc.machine.UID && (linked || expected) {
			return nil, &framework.Blocker{Reason: v1beta1.ReasonNodeTaken, Message: fmt.Sprintf("Node %s belongs to another Machine", node.Name)}
		}
	}
	return node, nil
}

// adoptsByName is true of the Node that an adoption names, if another manager has given that a providerID of its own,
// such as kubermatic://…, which says nothing of the instance.
func (sc *scope) adoptsByName(node *corev1.Node) bool {
	theirs, _, _ := strings.Cut(node.Spec.ProviderID, "://")
	return sc.machine.Status.CreateRequestedAt == nil && node.Name == sc.machine.Spec.InstanceName && slices.Contains(managerSchemes, theirs)
}

var managerSchemes = []string{"kubermatic", "baremetalhost", "metal3", "k3s", "rke2"}

// nodesByAddress is the last resort. Clouds reuse addresses and guests can lie about theirs, so it takes
// only a Node with no providerID, at an address that no other Machine has, which is no older than the instance.
func (sc *scope) nodesByAddress() []*corev1.Node {
	m := sc.machine
	var nodes []*corev1.Node
	for _, address := range internalIPs(m.Status.Addresses) {
		if slices.ContainsFunc(sc.env.Machines(byAddress, address), func(other *v1beta1.Machine) bool { return other.UID != m.UID }) {
			continue
		}
		for _, node := range framework.Lookup[corev1.Node](sc.nodeCache, nodesByAddress, address) {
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
