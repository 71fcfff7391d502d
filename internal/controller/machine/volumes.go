package machine

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// awaitDetach waits until the Node has no volumes but those of the pods that stay on it. That ends the drain.
func (d *deletion) awaitDetach(ctx context.Context) (*framework.Blocker, error) {
	status := &d.machine.Status
	if d.node == nil || status.DrainedAt != nil {
		return nil, nil
	}
	// A detach needs the kubelet to unmount first.
	if framework.NodeCondition(d.node, corev1.NodeReady).Status != corev1.ConditionUnknown {
		attached, err := d.attachedVolumes(ctx)
		if err != nil {
			return nil, err
		}
		if len(attached) > 0 {
			names := summarizeNames(attached)
			if d.within(&status.DetachStartedAt, d.machine.Spec.Deletion.VolumeDetachTimeout) {
				return &framework.Blocker{Reason: v1beta1.ReasonWaitingForVolumes, Message: "waiting for " + names + " to detach. Check the CSI driver, or set spec.deletion.volumeDetachTimeout"}, nil
			}
			d.env.Recorder.Event(d.machine, corev1.EventTypeWarning, v1beta1.ReasonDetachTimedOut, "Continuing with these volumes attached: "+names)
		}
	}
	status.DrainedAt = d.timestamp()
	return nil, nil
}

// attachedVolumes returns those that must still detach. That there are none is believed only of a live read.
func (d *deletion) attachedVolumes(ctx context.Context) ([]string, error) {
	var cached []string
	for _, attachment := range framework.Lookup[storagev1.VolumeAttachment](d.attachments, attachmentsByNode, d.node.Name) {
		cached = appendVolume(cached, attachment)
	}
	if attached, err := d.withoutStaying(ctx, cached); len(attached) > 0 || err != nil {
		return attached, err
	}
	live, err := d.attachedTo(ctx, d.node.Name)
	if err != nil {
		return nil, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	return d.withoutStaying(ctx, live)
}

func appendVolume(volumes []string, attachment *storagev1.VolumeAttachment) []string {
	if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
		return append(volumes, *name)
	}
	return volumes
}

// withoutStaying adds the volumes in the Node's status to those of its attachments, and leaves out those of the pods that are still there.
func (d *deletion) withoutStaying(ctx context.Context, volumes []string) ([]string, error) {
	var inStatus []string
	for _, volume := range d.node.Status.VolumesAttached {
		inStatus = append(inStatus, string(volume.Name))
	}
	attached := sets.New(volumes...).Insert(inStatus...)
	if attached.Len() == 0 {
		return nil, nil
	}
	for _, pod := range slices.Concat(d.plan.stay, d.plan.daemons, d.plan.returned, d.plan.evict, d.plan.leaving) {
		kept, inTree, err := d.volumesOf(ctx, pod)
		if err != nil {
			return nil, fmt.Errorf("reading the volumes of pod %s: %w", podName(pod), err)
		}
		if inTree {
			kept = append(kept, inStatus...) // its volumes' names there are unknown, so VolumeAttachments must do
		}
		attached.Delete(kept...)
	}
	return attached.UnsortedList(), nil
}

// attachedTo reads a Node's volumes from the server. VolumeAttachments cannot be selected by Node, so drains that ask
// at the same time share a List call.
func (c *Controller) attachedTo(ctx context.Context, node string) ([]string, error) {
	byNode, err := c.liveAttachments.do("", func() (map[string][]string, error) {
		byNode := map[string][]string{}
		return byNode, pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.env.Kube.StorageV1().VolumeAttachments().List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			attachment := item.(*storagev1.VolumeAttachment)
			byNode[attachment.Spec.NodeName] = appendVolume(byNode[attachment.Spec.NodeName], attachment)
			return nil
		})
	})
	return byNode[node], err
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
