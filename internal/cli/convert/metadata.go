package convert

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const oldRecord = "the old system's own record"

// home returns the namespace in which the old system keeps its objects.
func (o *object) home() string {
	switch {
	case o.group == kubermaticGroup:
		return metav1.NamespaceSystem
	case o.ofClusterAPI(), o.group == karpenterGroup:
		// A namespace of a management cluster means nothing in the cluster that it manages.
		return cmp.Or(o.namespace, metav1.NamespaceDefault)
	}
	return "openshift-machine-api"
}

func (o *object) oldNamespace() string { return cmp.Or(o.namespace, o.home()) }

// newNamespace keeps together what was together, so that selectors reach the same Machines.
func (o *object) newNamespace() string {
	if o.Namespace == "" && o.oldNamespace() != o.home() {
		return o.namespace
	}
	return cmp.Or(o.Namespace, v1beta1.SystemNamespace)
}

// metadata converts the object's own. Annotations that have become fields must have been read by now.
func (o *object) metadata(namespace string) metav1.ObjectMeta {
	old := o.root.at("metadata")
	meta := metav1.ObjectMeta{Name: old.at("name").str(), Namespace: namespace}
	if generated := old.at("generateName"); meta.Name == "" && !generated.empty() {
		meta.GenerateName = generated.str()
		generated.note("only kubectl create takes an object without a name; kubectl apply does not")
	} else if old.at("name").required() != "" {
		generated.drop(oldRecord)
	}
	if was := old.at("namespace"); was.str() != "" && len(validation.IsDNS1123Label(was.text)) > 0 {
		was.fail("is not the name of a namespace")
	} else if was.text != "" && was.text != namespace {
		was.note("becomes %s", cmp.Or(namespace, "none"))
	}
	if deleted := old.at("deletionTimestamp"); !deleted.empty() {
		deleted.fail("the object is being deleted; let the old system finish, or leave it out")
	}
	meta.Labels, meta.Annotations = old.at("labels").strMap(field.str), annotations(old.at("annotations"))
	old.dropAll(oldRecord, "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields", "finalizers", "ownerReferences")
	o.root.at("status").drop(oldRecord)
	return meta
}

// staleAnnotations are those that would be untrue of the new object, by the start of their keys.
var staleAnnotations = []struct {
	reason   string
	prefixes []string
}{
	{oldRecord, []string{
		openShiftGroup + "/instance-state", autoscalingGroup + "/machineautoscaler", "machinedeployment.clusters.k8s.io/", "machine-controller.kubermatic.io/",
		"kubermatic.io/bypass-no-spec-mutation-requirement", "metal3.io/BareMetalHost",
		"machinedeployment.clusters.x-k8s.io/", controlPlaneGroup + "/", clusterAPIGroup + "/paused", clusterAPIGroup + "/conversion-data",
		karpenterGroup + "/nodepool-hash", v1beta1.MigrationAnnotation,
	}},
	{"it tells a deployment tool of the old object", []string{
		corev1.LastAppliedConfigAnnotation, "argocd.argoproj.io/tracking-id", "kapp.k14s.io/", "objectset.rio.cattle.io/", "banzaicloud.com/last-applied", "meta.helm.sh/",
	}},
	{"Remuda asks the cloud for the size", []string{openShiftGroup + "/vCPU", openShiftGroup + "/memoryMb", openShiftGroup + "/GPU", openShiftGroup + "/maxPods"}},
	{"Remuda does not size a pool by its hosts", []string{"metal3.io/autoscale-to-hosts"}},
}

var deleteAnnotations = []string{openShiftGroup + "/delete-machine", openShiftGroup + "/cluster-api-delete-machine", kubermaticGroup + "/delete-machine", clusterAPIGroup + "/delete-machine"}

// annotations returns those that are still unread, and still true.
func annotations(f field) map[string]string {
	var kept map[string]string
	for _, entry := range f.entries() {
		for _, stale := range staleAnnotations {
			if slices.ContainsFunc(stale.prefixes, func(prefix string) bool { return strings.HasPrefix(entry.key, prefix) }) {
				entry.drop(stale.reason)
			}
		}
		switch {
		case entry.used:
		case strings.Contains(entry.text, "providerSpec"):
			entry.drop("it contains a copy of the object, and perhaps its credentials")
		case slices.Contains(deleteAnnotations, entry.key):
			set(&kept, v1beta1.DeleteMachineAnnotation, entry.raw())
		case entry.key == "cluster.x-k8s.io/skip-remediation":
			set(&kept, v1beta1.SkipRemediationAnnotation, entry.raw())
		default:
			set(&kept, entry.key, entry.raw())
		}
	}
	return kept
}

// flag reads an annotation whose presence is its meaning.
func (f field) flag() bool {
	f.used = true
	return f.shape != null
}

// owner returns the name of the object's owner of a kind, or "".
func (o *object) owner(kind string) string {
	for _, reference := range o.root.at("metadata.ownerReferences").list() {
		if reference.at("kind").text == kind {
			return reference.at("name").text
		}
	}
	return ""
}
