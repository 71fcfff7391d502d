package cli

import (
	"bytes"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// rig is a plugin in the namespace a of a fake cluster.
type rig struct {
	*fc.Cluster
	plugin *plugin
	out    *bytes.Buffer
}

func newRig(t *testing.T, objects ...fc.Object) rig {
	c := fc.New(t, objects...)
	// Only names are looked up through the dynamic client.
	names := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	for _, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		c.Must(errors.Join(err, names.Tracker().Add(&unstructured.Unstructured{Object: content})))
	}
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	return rig{c, &plugin{printer: newPrinter(streams), namespace: "a", kube: c.Kube, remuda: c.Remuda.MachineV1beta1(), dynamic: names}, out}
}

func machine(name, fields string, args ...any) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("a/"+name, fields, args...)
}

func ownedBy(kind, name string) string { return "metadata: {" + fc.OwnedBy(kind, name) + "}, " }

func node(name, fields string) *corev1.Node { return fc.Make[corev1.Node](name, fields) }

func withOrphans(name, orphans string) fc.Object {
	return fc.Make[v1beta1.CloudAccount](name, "status: {orphans: [%s]}", orphans)
}
