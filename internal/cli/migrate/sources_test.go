package migrate

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// object has its name as its UID.
func object(t *testing.T, kind, name, owner, metadata, spec string) item {
	o := item{&unstructured.Unstructured{}, schema.GroupVersionResource{Group: clusterAPI}}
	text := fmt.Sprintf(`{kind: %s, metadata: {name: %s, uid: %[2]s, ownerReferences: [{uid: "%s"}], %s}, spec: {%s}}`, kind, name, owner, metadata, spec)
	if err := yaml.Unmarshal([]byte(text), o.Unstructured); err != nil {
		t.Fatal(err)
	}
	return o
}

func names(items []item) string {
	var all []string
	for _, o := range items {
		all = append(all, o.GetName())
	}
	return strings.Join(all, " ")
}

func TestAPoolsMembersAreWhatItOwnsOrHasMarked(t *testing.T) {
	items := []item{
		object(t, "VSphereVM", "vm", "machine", "", ""), object(t, "Machine", "machine", "set", "", ""), object(t, "MachineSet", "set", "web", "", ""),
		object(t, "MachineDeployment", "web", "cluster", "", ""), object(t, "VSphereMachineTemplate", "template", "set", "", ""),
		object(t, "MachineAutoscaler", "bounds", "", "", "scaleTargetRef: {name: web}"), object(t, "Machine", "other", "db", "", ""),
		object(t, "Machine", "stray", "gone", fmt.Sprintf("annotations: {machine.remuda.io/migration: %q}", idOf("web")), ""),
	}
	if got, want := names(membersOf(items, "web")), "web bounds set machine vm stray"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAManagementClustersOtherClustersAreLeftOut(t *testing.T) {
	s, _ := sourceNamed("Cluster API")
	items := ofThisCluster(s, []item{
		object(t, "Machine", "ours", "", "", `clusterName: a, providerID: "vsphere://AB"`), object(t, "MachineDeployment", "empty", "", "", "clusterName: a"),
		object(t, "Machine", "theirs", "", "", `clusterName: b, providerID: "vsphere://cd"`), object(t, "Machine", "new", "", "", "clusterName: b"),
	}, []corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "vsphere://ab"}}, {}})
	if got := names(items); got != "ours empty" {
		t.Errorf("got %s", got)
	}
}
