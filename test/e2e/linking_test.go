package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// registerNode creates a Node as a kubelet with someone else's user data would.
func registerNode(f *harness.Fixture, name, providerID string, addresses []corev1.NodeAddress) *corev1.Node {
	f.T.Helper()
	node, err := f.Kube.CoreV1().Nodes().Create(f.Ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{Addresses: addresses},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.T.Cleanup(func() { _ = f.Kube.CoreV1().Nodes().Delete(f.Ctx, name, metav1.DeleteOptions{}) })
	return node
}

func TestOwnUserDataLinksByAddressButNeverToAnotherInstancesNode(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Kubectl("create", "secret", "generic", "mine", "--from-literal=userData=#cloud-config")
	spec := account.Spec
	spec.OS = v1beta1.OSSpec{UserDataSecretRef: &v1beta1.SecretReference{Name: "mine"}}
	f.CreateMachine("one", spec)
	m := f.WaitMachine("one", "addresses", func(m *v1beta1.Machine) bool { return len(m.Status.Addresses) > 0 })

	stale := registerNode(f, f.Namespace+"-stale", "simulated://earlier/holder-of-the-address", m.Status.Addresses)
	// Once a later Node is linked, the controller's cache has the stale one.
	elsewhere := f.In(t, f.NewNamespace())
	elsewhere.CreateMachine("later", f.SimulatedSpec())
	elsewhere.WaitRunning(1)
	f.WaitObserved()
	f.Consistently(2*time.Second, "no link", func() error {
		if linked := f.ListMachines()[0].Status.NodeRef; linked != nil {
			return fmt.Errorf("linked to %s", linked.Name)
		}
		return nil
	})
	own := registerNode(f, f.Namespace+"-own", "", m.Status.Addresses)
	f.WaitMachine("one", "linked", func(m *v1beta1.Machine) bool { return m.Status.NodeRef != nil && m.Status.NodeRef.UID == own.UID })
	if id := f.Kubectl("get", "node", own.Name, "-o", "jsonpath={.spec.providerID}"); id != m.Spec.ProviderID {
		t.Errorf("the Node has the providerID %q", id)
	}

	f.Must(f.Machines().Delete(f.Ctx, "one", metav1.DeleteOptions{}))
	f.WaitGone("one")
	if left := f.Kubectl("get", "node", stale.Name, own.Name, "--ignore-not-found", "-o", "name"); left != "node/"+stale.Name+"\n" {
		t.Errorf("the Nodes that are left: %q", left)
	}
}

func TestAStaleNodeOfTheSameNameIsReportedAndLeftAlone(t *testing.T) {
	f := harness.New(t)
	f.Guests.KeepOut(nil)
	m := f.CreateMachine("one", f.SimulatedSpec())
	stale := registerNode(f, m.Spec.InstanceName, "simulated://earlier/instance", nil)
	f.WaitMachine("one", "the mismatch", conditionSays(v1beta1.ConditionJoined, "ProviderIDMismatch", stale.Spec.ProviderID))
	f.Must(f.Machines().Delete(f.Ctx, "one", metav1.DeleteOptions{}))
	f.WaitGone("one")
	if node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, stale.Name, metav1.GetOptions{}); err != nil || node.Spec.Unschedulable {
		t.Errorf("the other instance's Node was touched: %v", err)
	}
}

func TestTaintsAreThereFromRegistrationAndOnlyPermanentOnesComeBack(t *testing.T) {
	f := harness.New(t)
	spec := f.SimulatedSpec()
	spec.Node.Taints = []corev1.Taint{{Key: "example.com/always", Effect: corev1.TaintEffectNoSchedule}}
	spec.Node.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}}
	release := f.Guests.KeepOut(nil)
	name := f.CreateMachine("one", spec).Spec.InstanceName
	watch, err := f.Kube.CoreV1().Nodes().Watch(f.Ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	f.Must(err)
	defer watch.Stop()
	release()
	f.WaitRunning(1)
	has := func(node *corev1.Node, key string) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	}
	if first := (<-watch.ResultChan()).Object.(*corev1.Node); !has(first, "example.com/always") || !has(first, "example.com/starting") {
		t.Errorf("the Node registered with %v", first.Spec.Taints)
	}

	f.Kubectl("taint", "node", name, "example.com/always-", "example.com/starting-")
	f.Eventually("only the permanent taint", func() error {
		node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, name, metav1.GetOptions{})
		if err == nil && (!has(node, "example.com/always") || has(node, "example.com/starting")) {
			return fmt.Errorf("it has %v", node.Spec.Taints)
		}
		return err
	})
}
