package machine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// awaitDetach waits until the Node has no volumes but those of the pods that stay on it.
func (sc *scope) awaitDetach(ctx context.Context, node *corev1.Node, staying []*corev1.Pod) (*framework.Blocker, error) {
	if framework.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		return nil, nil // a detach needs the kubelet to unmount first
	}
	var inStatus []string
	for _, volume := range node.Status.VolumesAttached {
		inStatus = append(inStatus, string(volume.Name))
	}
	attached := sets.New(inStatus...)
	for _, attachment := range framework.Lookup[storagev1.VolumeAttachment](sc.attachments, attachmentsByNode, node.Name) {
		if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
			attached.Insert(*name)
		}
	}
	if attached.Len() == 0 {
		return nil, nil
	}

	for _, pod := range staying {
		kept, inTree, err := sc.volumesOf(ctx, pod)
		if err != nil {
			return nil, fmt.Errorf("reading the volumes of pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		if inTree {
			kept = append(kept, inStatus...) // its volumes' names there are unknown, so VolumeAttachments must do
		}
		attached.Delete(kept...)
	}
	if attached.Len() == 0 {
		return nil, nil
	}
	names := summarizeNames(attached.UnsortedList())
	if !sc.within(&sc.machine.Status.DetachStartedAt, sc.machine.Spec.Deletion.VolumeDetachTimeout) {
		sc.env.Recorder.Event(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonDetachTimedOut, "Continuing with these volumes attached: "+names)
		return nil, nil
	}
	return &framework.Blocker{Reason: v1beta1.ReasonWaitingForVolumes, Message: "waiting for " + names + " to detach. Check the CSI driver, or set spec.deletion.volumeDetachTimeout"}, nil
}

// volumesOf returns a pod's persistent volumes, under both names: the PersistentVolume's, which
// VolumeAttachments use, and the one in a Node's status. The second is known only for CSI volumes, and
// inTree says whether the pod has an attached volume of another sort.
func (sc *scope) volumesOf(ctx context.Context, pod *corev1.Pod) (names []string, inTree bool, err error) {
	for _, volume := range pod.Spec.Volumes {
		var claimName string
		switch {
		case volume.PersistentVolumeClaim != nil:
			claimName = volume.PersistentVolumeClaim.ClaimName
		case volume.Ephemeral != nil:
			claimName = ephemeral.VolumeClaimName(pod, &volume)
		default:
			s := volume.VolumeSource
			inTree = inTree || s.ISCSI != nil || s.FC != nil || s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil ||
				s.AzureDisk != nil || s.Cinder != nil || s.VsphereVolume != nil
			continue
		}
		persistent, err := sc.boundVolume(ctx, pod.Namespace, claimName)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, false, err
		}
		if err != nil || persistent == nil {
			continue
		}
		names = append(names, persistent.Name)
		if csi := persistent.Spec.CSI; csi != nil {
			names = append(names, "kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle)
		} else if s := persistent.Spec; s.Local == nil && s.HostPath == nil && s.NFS == nil {
			inTree = true
		}
	}
	return names, inTree, nil
}

func (sc *scope) boundVolume(ctx context.Context, namespace, claimName string) (*corev1.PersistentVolume, error) {
	claim, err := sc.env.Kube.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, claimName, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return nil, err
	}
	return sc.env.Kube.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
}
