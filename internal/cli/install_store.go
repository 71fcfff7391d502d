package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var errStoreIsElsewhere = errors.New("the data of Remuda's etcd is elsewhere than the flags say, and install does not move it; leave them out, or see docs/backup.md")

// claimName is the chart's.
const claimName = "remuda-store"

// prepareStore returns the objects that keep Remuda's etcd where it is, or put it where the options say.
func (p *plugin) prepareStore(ctx context.Context, o installOptions) ([]*unstructured.Unstructured, error) {
	claim, err := p.kube.CoreV1().PersistentVolumeClaims(v1beta1.SystemNamespace).Get(ctx, claimName, metav1.GetOptions{})
	if err == nil {
		objects, err := o.manifest(true)
		if err != nil {
			return nil, err
		}
		return objects, p.keepClaim(ctx, claim, objects, o)
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	if !o.asksForClaim() {
		if err := p.checkControlPlane(ctx); err != nil {
			return nil, err
		}
		return o.manifest(false)
	}
	if _, err := p.kube.AppsV1().DaemonSets(v1beta1.SystemNamespace).Get(ctx, apiServerName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return nil, cmp.Or(err, errStoreIsElsewhere)
	}
	if err := p.checkHostname(ctx, o.node); err != nil {
		return nil, err
	}
	return o.manifest(true)
}

func (p *plugin) checkControlPlane(ctx context.Context) error {
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: v1beta1.ControlPlaneRoleLabel})
	if err == nil && len(nodes.Items) == 0 {
		return fmt.Errorf("no Node has the label %s, so Remuda's etcd needs a volume; give --storage-class", v1beta1.ControlPlaneRoleLabel)
	}
	return err
}

// keepClaim rejects options that could not take effect, and keeps an etcd on a Node's disk from eviction in an
// upgrade too, which need not name the Node again.
func (p *plugin) keepClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim, objects []*unstructured.Unstructured, o installOptions) error {
	local := claim.Spec.VolumeName == claim.Name
	if (o.node != "" && !local) || (o.storageClass != "" && o.storageClass != ptr.Deref(claim.Spec.StorageClassName, "")) {
		return errStoreIsElsewhere
	}
	if !local {
		return nil
	}
	if o.node != "" {
		volume, err := p.kube.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && !equality.Semantic.DeepEqual(volume.Spec.NodeAffinity, o.localVolume(claim).Spec.NodeAffinity) {
			return errStoreIsElsewhere
		}
	}
	return forbidEviction(objects)
}

// checkHostname comes before the volume is created, whose Node cannot be corrected.
func (p *plugin) checkHostname(ctx context.Context, hostname string) error {
	if hostname == "" {
		return nil
	}
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{corev1.LabelHostname: hostname})
	if err != nil {
		return fmt.Errorf("--node: %w", err)
	}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err == nil && len(nodes.Items) == 0 {
		return fmt.Errorf("no Node has the label %s; see kubectl get nodes -L %s", selector, corev1.LabelHostname)
	}
	return err
}

// forbidEviction keeps the API server's Node from being drained, for an etcd that would end with that Node.
func forbidEviction(objects []*unstructured.Unstructured) error {
	i := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() == "PodDisruptionBudget" && object.GetName() == apiServerName
	})
	return edit(objects[i], func(budget *policyv1.PodDisruptionBudget) { budget.Spec.MaxUnavailable = new(intstr.FromInt32(0)) })
}

func (o installOptions) localVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{o.node}}
	return &corev1.PersistentVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: volumeKind},
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: o.path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}
