package machine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

func (sc *scope) applyNodeSettings(ctx context.Context, node *corev1.Node) error {
	status, provider := &sc.machine.Status, &sc.machine.Spec.Provider
	wanted, keys := withSettings(node, sc.machine)
	if config, err := sc.fleet.Get(v1beta1.FleetConfigName); err != nil || !bootstrap.HasCloudController(&config.Spec.Join, provider) {
		initialise(wanted, sc.machine, sc.providerID())
	} else if provider.Capabilities().CloudControllerNeedsProviderID {
		wanted.Spec.ProviderID = cmp.Or(wanted.Spec.ProviderID, sc.providerID())
	}
	if !sameSettings(node, wanted) {
		delete(wanted.Annotations, v1beta1.ManagedAnnotation)
	}
	sc.labelMembership(wanted)
	if err := sc.patchNode(ctx, node, wanted); err != nil {
		return err
	}
	if status.NodeRef != nil && sc.reasonOf(v1beta1.ConditionUsable) == "" {
		if kept := onlyMarked(node, keys); len(kept) > 0 {
			sc.env.Recorder.Eventf(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonNodeKeysKept,
				"The annotation %s of Node %s names %s, which the Machine does not; remove what is not wanted from the Node", v1beta1.ManagedAnnotation, node.Name, summarizeNames(kept))
		}
	}
	status.NodeKeys = keys
	return nil
}

// labelMembership names the Machine's pool, class and size. A Machine whose pool has gone, or is not cached yet, keeps what it has.
func (sc *scope) labelMembership(node *corev1.Node) {
	labels := map[string]string{v1beta1.ClassLabel: sc.machine.Spec.ClassName, v1beta1.SizeLabel: sc.machine.Spec.Size}
	if pool, _ := sc.env.PoolOf(sc.machine); pool.UID != "" || pool.Name == "" {
		labels[v1beta1.PoolLabel] = pool.Name
	}
	for key, value := range labels {
		if _, own := sc.machine.NodeSettings().Labels[key]; own {
			continue
		}
		if delete(node.Labels, key); value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			node.Labels[key] = value
		}
	}
}

// onlyMarked returns what the mark of v0.1.0 lists beyond keys. Either it has just left the Machine, or the kubelet made it up.
func onlyMarked(node *corev1.Node, keys v1beta1.NodeKeys) []string {
	var marked v1beta1.NodeKeys
	if json.Unmarshal([]byte(node.Annotations[v1beta1.ManagedAnnotation]), &marked) != nil {
		return nil
	}
	own := slices.Concat(keys.Labels, keys.Annotations, keys.Taints)
	return slices.DeleteFunc(slices.Concat(marked.Labels, marked.Annotations, marked.Taints), func(key string) bool { return slices.Contains(own, key) })
}

// withSettings returns a copy of a Node's metadata and spec with the Machine's settings applied, and their keys. What
// it removes is decided by the Machine's status alone, since a kubelet can write its Node's annotations.
func withSettings(node *corev1.Node, m *v1beta1.Machine) (*corev1.Node, v1beta1.NodeKeys) {
	before, settings := m.Status.NodeKeys, m.NodeSettings()
	now := v1beta1.NodeKeys{Labels: slices.Sorted(maps.Keys(settings.Labels)), Annotations: slices.Sorted(maps.Keys(settings.Annotations))}
	wanted := withoutStatus(node)

	wanted.Labels = replaceKeys(wanted.Labels, before.Labels, settings.Labels)
	wanted.Labels[v1beta1.NamespaceLabel] = m.Namespace
	maps.Copy(wanted.Labels, m.Spec.Provider.CloudControllerLabels())
	if m.Spec.Provider.Summary().Interruptible {
		wanted.Labels[v1beta1.InterruptibleLabel] = "true"
	}

	for _, taint := range settings.Taints {
		now.Taints = append(now.Taints, taintID(taint))
		if i := slices.IndexFunc(wanted.Spec.Taints, func(held corev1.Taint) bool { return held.MatchTaint(&taint) }); i >= 0 {
			wanted.Spec.Taints[i].Value = taint.Value
		} else {
			wanted.Spec.Taints = append(wanted.Spec.Taints, taint)
		}
	}
	wanted.Spec.Taints = slices.DeleteFunc(wanted.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(before.Taints, taintID(taint)) && !slices.Contains(now.Taints, taintID(taint))
	})

	wanted.Annotations = replaceKeys(wanted.Annotations, before.Annotations, settings.Annotations)
	wanted.Annotations[v1beta1.MachineAnnotation] = m.Namespace + "/" + m.Name
	return wanted, now
}

// initialise does for a Node what a cloud-controller-manager would.
func initialise(node *corev1.Node, m *v1beta1.Machine, providerID string) {
	node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID, providerID)
	for label, value := range map[string]string{
		corev1.LabelTopologyRegion:     m.Status.Region,
		corev1.LabelTopologyZone:       m.Status.Zone,
		corev1.LabelInstanceTypeStable: m.Status.InstanceType,
	} {
		if node.Labels[label] == "" && value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			node.Labels[label] = value
		}
	}
}

func replaceKeys(held map[string]string, before []string, now map[string]string) map[string]string {
	if held == nil {
		held = map[string]string{}
	}
	for _, key := range before {
		delete(held, key)
	}
	maps.Copy(held, now)
	return held
}

func withoutStatus(node *corev1.Node) *corev1.Node {
	return &corev1.Node{ObjectMeta: *node.ObjectMeta.DeepCopy(), Spec: *node.Spec.DeepCopy()}
}

func sameSettings(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}

// patchNode writes the difference, and fails if the Node has changed: a patch replaces the taints
// whole, and would bring back one that an agent had just removed.
func (sc *scope) patchNode(ctx context.Context, node, wanted *corev1.Node) error {
	if sameSettings(node, wanted) {
		return nil
	}
	base := withoutStatus(node)
	base.ResourceVersion = ""
	before, err := json.Marshal(base)
	if err != nil {
		return err
	}
	after, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, corev1.Node{})
	if err != nil {
		return err
	}
	if _, err := sc.env.Kube.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("updating Node %s: %w", node.Name, err)
	}
	return nil
}
