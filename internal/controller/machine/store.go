package machine

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The chart's names for the API server's pods, and for the volume of its embedded etcd.
const apiServerName, storeVolume = "remuda-apiserver", "store"

// volumeMemory is how long the volume of a pod's claim is remembered. It cannot change while the pod exists.
const volumeMemory = time.Hour

// awaitStore keeps Remuda from destroying what its own etcd needs. It calls no server for a Machine that has none of that.
func (d *deletion) awaitStore(ctx context.Context) (*framework.Blocker, error) {
	if !d.touchedCloud() {
		return nil, nil
	}
	waitingFor, err := d.leaveStore(ctx)
	if waitingFor == "" || err != nil {
		return nil, err
	}
	d.requeueIn(guardRecheck)
	return &framework.Blocker{Reason: v1beta1.ReasonStoreGuard, Message: waitingFor}, nil
}

func (d *deletion) leaveStore(ctx context.Context) (waitingFor string, err error) {
	name := framework.NodeName(d.machine)
	pods, _ := d.systemPods.Pods(v1beta1.SystemNamespace).List(labels.SelectorFromSet(labels.Set{v1beta1.AppNameLabel: apiServerName})) // a lister's List cannot fail
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	onDisk := false
	for _, pod := range pods {
		if why, err := d.dependsOnMachine(ctx, pod); why != "" || err != nil {
			return why, err
		}
		source := storeOf(pod)
		if source == nil || pod.Spec.NodeName != name {
			continue
		}
		onDisk = onDisk || source.HostPath != nil || source.EmptyDir != nil
		if other := d.unreadyBeside(pod, pods); other != nil {
			return fmt.Sprintf("its Node runs a member of Remuda's etcd, which stays until the pod %s/%s is ready; see kubectl remuda store", other.Namespace, other.Name), nil
		}
	}

	var store installation.Store
	if cached, err := d.env.SystemInformers.Core().V1().ConfigMaps().Lister().ConfigMaps(v1beta1.SystemNamespace).Get(installation.ConfigMapName); err == nil {
		if store, err = installation.StoreOf(cached); err != nil {
			return "", err
		}
	}
	onNode := func(m installation.Member) bool { return m.Node == name }
	if !onDisk && !slices.ContainsFunc(store.Members, onNode) {
		return "", nil
	}

	// The leader promotes only a member that is on record, and none whose Node is marked. So the mark comes first.
	if waitingFor, err := d.askToLeave(ctx); waitingFor != "" || err != nil {
		return waitingFor, err
	}
	record, err := installation.Load(ctx, d.env.Kube.CoreV1())
	if err != nil {
		return "", fmt.Errorf("reading the members of Remuda's etcd: %w", err)
	}
	members := record.Store.Members
	switch {
	case !slices.ContainsFunc(members, func(m installation.Member) bool { return !m.Learner && m.Node != "" && !onNode(m) }):
		return "its disk has the only copy of Remuda's etcd, and stays until a member has joined on another Node; see kubectl remuda store", nil
	case slices.ContainsFunc(members, onNode):
		return "its member has yet to leave Remuda's etcd, which needs a majority of the others; see kubectl remuda store", nil
	}
	return "", nil
}

func (d *deletion) askToLeave(ctx context.Context) (waitingFor string, err error) {
	node, err := d.ownNode(ctx)
	if node == nil || err != nil || node.Annotations[v1beta1.LeaveStoreAnnotation] != "" {
		return "", err
	}
	if blocker, err := d.confirm(ctx); err != nil {
		return "", err
	} else if blocker != nil {
		return blocker.Message, nil
	}
	marked := withoutStatus(node)
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1beta1.LeaveStoreAnnotation, "its Machine is being deleted")
	return "", d.patchNode(ctx, node, marked)
}

func storeOf(pod *corev1.Pod) *corev1.VolumeSource {
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == storeVolume }); i >= 0 {
		return &pod.Spec.Volumes[i].VolumeSource
	}
	return nil
}

// unreadyBeside returns a pod without which a working member cannot be spared, or nil. That includes the pod on a
// Node which has just joined, so a rollout of the control plane does not shrink Remuda's etcd.
func (d *deletion) unreadyBeside(pod *corev1.Pod, pods []*corev1.Pod) *corev1.Pod {
	ready := func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	leaves := func(pod *corev1.Pod) bool {
		node, err := d.nodes.Get(pod.Spec.NodeName)
		return pod.Spec.NodeName != "" && (err != nil || node.Annotations[v1beta1.LeaveStoreAnnotation] != "")
	}
	if !ready(pod) || leaves(pod) {
		return nil
	}
	if i := slices.IndexFunc(pods, func(other *corev1.Pod) bool { return storeOf(other) != nil && !ready(other) && !leaves(other) }); i >= 0 {
		return pods[i]
	}
	return nil
}

// dependsOnMachine says why an API server's data would end with the Machine and cannot move by itself, or returns "".
func (d *deletion) dependsOnMachine(ctx context.Context, pod *corev1.Pod) (string, error) {
	name := framework.NodeName(d.machine)
	for _, host := range etcdHosts(pod) {
		if host == name || slices.ContainsFunc(d.machine.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == host }) {
			return "Remuda's API server uses the etcd at " + host + ", which is this machine; take that out of the chart value storage.external.endpoints first", nil
		}
	}
	source := storeOf(pod)
	if source == nil || source.PersistentVolumeClaim == nil {
		return "", nil
	}
	claim := source.PersistentVolumeClaim.ClaimName
	spec, err := d.volumeOf(ctx, pod.UID, claim)
	if err != nil {
		return "", fmt.Errorf("finding where the claim %s of Remuda's etcd is: %w", claim, err)
	}
	if spec == nil || !volumeIsLocal(spec, name) {
		return "", nil
	}
	// The pod may have been evicted, and wait for this Node.
	here := pod.Spec.NodeName == name
	if node, err := d.nodes.Get(name); err == nil && spec.NodeAffinity != nil && pod.Spec.NodeName == "" {
		here = volume.CheckNodeAffinity(&corev1.PersistentVolume{Spec: *spec}, node.Labels) == nil
	}
	if !here {
		return "", nil
	}
	return "its disk has the claim " + v1beta1.SystemNamespace + "/" + claim + " of Remuda's etcd; move that first, as docs/backup.md describes", nil
}

// etcdHosts returns the hosts of an external etcd, which may be the cluster's own.
func etcdHosts(pod *corev1.Pod) (hosts []string) {
	for _, container := range pod.Spec.Containers {
		for _, argument := range container.Args {
			servers, found := strings.CutPrefix(argument, "--etcd-servers=")
			if !found {
				continue
			}
			for server := range strings.SplitSeq(servers, ",") {
				if address, err := url.Parse(server); err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
					hosts = append(hosts, pod.Spec.NodeName)
				} else if err == nil {
					hosts = append(hosts, address.Hostname())
				}
			}
		}
	}
	return hosts
}

// volumeOf returns nil for a claim that has no volume.
func (c *Controller) volumeOf(ctx context.Context, pod types.UID, claimName string) (*corev1.PersistentVolumeSpec, error) {
	if known, found := c.storeVolumes.Get(pod); found {
		return known.(*corev1.PersistentVolumeSpec), nil
	}
	claim, err := c.env.Kube.CoreV1().PersistentVolumeClaims(v1beta1.SystemNamespace).Get(ctx, claimName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && claim.Spec.VolumeName == "") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	bound, err := c.env.Kube.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	c.storeVolumes.Set(pod, &bound.Spec, volumeMemory)
	return &bound.Spec, nil
}

// volumeIsLocal also knows the volumes of drivers for local disks, which each tie them to a node by a label of their own.
func volumeIsLocal(volume *corev1.PersistentVolumeSpec, node string) bool {
	if volume.Local != nil || volume.HostPath != nil {
		return true
	}
	if volume.NodeAffinity == nil || volume.NodeAffinity.Required == nil {
		return false
	}
	return slices.ContainsFunc(volume.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && (r.Key == corev1.LabelHostname || slices.Contains(r.Values, node))
		})
	})
}
