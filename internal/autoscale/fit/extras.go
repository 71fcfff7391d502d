package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/tools/cache"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// Extras are what drivers report of a node outside the Node.
type Extras struct {
	// VolumeLimits is how many volumes each CSI driver can attach.
	VolumeLimits map[string]int
	// Slices list the node's own devices. Those of another node stand for copies.
	Slices []*resourcev1.ResourceSlice
}

// Devices allocates resource claims. Each change returns what undoes it.
type Devices interface {
	// Unmodelled says why it cannot be told what a pod needs, or returns "".
	Unmodelled(*corev1.Pod) string
	Fits(*corev1.Pod, *corev1.Node, []*resourcev1.ResourceSlice) bool
	// Take allocates those of a pod's claims that are not allocated yet, as far as it can.
	Take(*corev1.Pod, *corev1.Node, []*resourcev1.ResourceSlice) (undo func())
	// Release frees those that no other pod uses.
	Release(*corev1.Pod) (undo func())
}

func (c *Cluster) hasDevices(p *Pod) bool {
	return len(p.Spec.ResourceClaims) > 0 && c.objects.Devices != nil
}

func (c *Cluster) unmodelledDevices(p *Pod) string {
	switch {
	case c.hasDevices(p):
		return c.objects.Devices.Unmodelled(p.Pod)
	case len(p.Spec.ResourceClaims) > 0:
		return "it has resource claims, and the cluster does not serve resource.k8s.io/v1"
	}
	return ""
}

// attachment is a volume that counts against its driver's limit.
type attachment struct{ driver, volume string }

func (o *Objects) attachmentsOf(pod *corev1.Pod) (all []attachment) {
	for _, name := range claimNames(pod) {
		claim := o.Claims[cache.NewObjectName(pod.Namespace, name)]
		if claim == nil {
			continue
		}
		var driver string
		if volume := o.Volumes[claim.Spec.VolumeName]; volume != nil {
			driver = driverOf(volume)
		} else if class := o.StorageClasses[volumehelpers.GetPersistentVolumeClaimClass(claim)]; class != nil {
			driver = class.Provisioner
		}
		if a := (attachment{driver, pod.Namespace + "/" + name}); driver != "" && !slices.Contains(all, a) {
			all = append(all, a)
		}
	}
	return all
}

// driverOf also knows the CSI driver to which Kubernetes has moved an in-tree volume.
func driverOf(volume *corev1.PersistentVolume) string {
	if volume.Spec.CSI != nil {
		return volume.Spec.CSI.Driver
	}
	return volume.Annotations[volumehelpers.AnnMigratedTo]
}

func (n *Node) attach(volumes []attachment, change int) {
	for _, a := range volumes {
		if n.attached == nil {
			n.attached = map[string]map[string]int{}
		}
		if n.attached[a.driver] == nil {
			n.attached[a.driver] = map[string]int{}
		}
		adjust(n.attached[a.driver], a.volume, change)
	}
}

// overLimit names a driver that could not attach the volumes, or returns "".
func (n *Node) overLimit(volumes []attachment) string {
	for _, a := range volumes {
		limit, limited := n.Extras.VolumeLimits[a.driver]
		if !limited || n.attached[a.driver][a.volume] > 0 {
			continue
		}
		count := len(n.attached[a.driver])
		for _, other := range volumes {
			if other.driver == a.driver && n.attached[a.driver][other.volume] == 0 {
				count++
			}
		}
		if count > limit {
			return a.driver
		}
	}
	return ""
}

// Interchangeable reports whether the pods of a node would find in other extras all that they use of its own.
func (n *Node) Interchangeable(other Extras) bool {
	for driver, volumes := range n.attached {
		if limit, limited := other.VolumeLimits[driver]; limited && len(volumes) > limit {
			return false
		}
	}
	return !slices.ContainsFunc(n.Pods, func(p *Pod) bool { return len(p.Spec.ResourceClaims) > 0 })
}
