package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// Objects are what pods refer to, by name.
type Objects struct {
	Namespaces     map[string]*corev1.Namespace
	Claims         map[cache.ObjectName]*corev1.PersistentVolumeClaim
	Volumes        map[string]*corev1.PersistentVolume
	StorageClasses map[string]*storagev1.StorageClass
	// Extras are by the name of the Node.
	Extras map[string]Extras
	// Devices is nil if the cluster has no dynamic resource allocation. A Cluster changes it.
	Devices Devices
}

// volumeRule says from which nodes a claim's volume can be reached.
type volumeRule struct {
	claim   string
	reaches func(*corev1.Node) bool
}

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

// volumeRules returns a rule for each of a pod's claims, or why there can be none.
func (o *Objects) volumeRules(pod *corev1.Pod) (rules []volumeRule, unmodelled string) {
	for _, name := range claimNames(pod) {
		reaches, problem := o.reach(o.Claims[cache.NewObjectName(pod.Namespace, name)])
		if problem != "" {
			return nil, fmt.Sprintf("its claim %q %s", name, problem)
		}
		rules = append(rules, volumeRule{name, reaches})
	}
	return rules, ""
}

func (o *Objects) reach(claim *corev1.PersistentVolumeClaim) (reaches func(*corev1.Node) bool, problem string) {
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil, "does not exist"
	}
	if claim.Spec.VolumeName != "" {
		volume := o.Volumes[claim.Spec.VolumeName]
		if volume == nil {
			return nil, "is bound to a volume that does not exist"
		}
		return volumeReach(volume), ""
	}
	class := o.StorageClasses[volumehelpers.GetPersistentVolumeClaimClass(claim)]
	switch {
	case class == nil || class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer:
		return nil, "is not bound yet"
	case class.Provisioner == volumehelpers.NotSupportedProvisioner:
		return nil, "needs a volume that was created in advance"
	}
	return classReach(class), ""
}

func volumeReach(volume *corev1.PersistentVolume) func(*corev1.Node) bool {
	var required *corev1.NodeSelector
	if volume.Spec.NodeAffinity != nil {
		required = volume.Spec.NodeAffinity.Required
	}
	selected := selectorReach(required)
	return func(node *corev1.Node) bool { return selected(node) && inLabelledZone(volume, node) }
}

// inLabelledZone applies the labels with which older volumes give their zones, as in "a__b". A node that
// has no such labels at all is in a cluster without zones.
func inLabelledZone(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	zoned, matches := false, true
	for current, older := range map[string]string{
		corev1.LabelTopologyZone: corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyRegion: corev1.LabelFailureDomainBetaRegion,
	} {
		for _, key := range []string{current, older} {
			value, labelled := node.Labels[key]
			if !labelled {
				value = node.Labels[current]
			}
			zoned = zoned || labelled
			if allowed, restricted := volume.Labels[key]; restricted && !slices.Contains(strings.Split(allowed, "__"), value) {
				matches = false
			}
		}
	}
	return matches || !zoned
}

func classReach(class *storagev1.StorageClass) func(*corev1.Node) bool {
	if len(class.AllowedTopologies) == 0 {
		return selectorReach(nil)
	}
	selector := &corev1.NodeSelector{}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selectorReach(selector)
}

func selectorReach(selector *corev1.NodeSelector) func(*corev1.Node) bool {
	if selector == nil {
		return func(*corev1.Node) bool { return true }
	}
	parsed := nodeaffinity.NewLazyErrorNodeSelector(selector)
	return func(node *corev1.Node) bool {
		matches, _ := parsed.Match(node) // a malformed term matches nothing
		return matches
	}
}
