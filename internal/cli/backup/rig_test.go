package backup

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// rig is a Client whose dynamic client has storage of its own, which is where backups come from and go to.
type rig struct {
	*fc.Cluster
	client *Client
	store  *dynamicfake.FakeDynamicClient
}

func newRig(t *testing.T, stored ...fc.Object) rig {
	c := fc.New(t, fc.Make[corev1.Namespace]("a", ""))
	served, lists := &metav1.APIResourceList{GroupVersion: v1beta1.SchemeGroupVersion.String()}, map[schema.GroupVersionResource]string{}
	for _, kind := range []string{"Machine", "MachineSet", "MachineDeployment", "MachineClass", "CloudAccount", "OperatingSystemProfile"} {
		plural, _ := meta.UnsafeGuessKindToResource(v1beta1.SchemeGroupVersion.WithKind(kind))
		served.APIResources = append(served.APIResources, metav1.APIResource{Name: plural.Resource, Kind: kind}, metav1.APIResource{Name: plural.Resource + "/status", Kind: kind})
		lists[plural] = kind + "List"
	}
	// The fake would give each caller the same list, where a server gives each its own.
	c.Kube.PrependReactor("get", "resource", func(clienttesting.Action) (bool, runtime.Object, error) {
		c.Kube.Resources = []*metav1.APIResourceList{served.DeepCopy()}
		return false, nil, nil
	})
	r := rig{Cluster: c, store: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)}
	r.client = &Client{kube: c.Kube, remuda: c.Remuda, dynamic: r.store}
	fc.Serve(&r.store.Fake, r.store.Tracker())
	for _, object := range stored {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		c.Must(err)
		c.Must(r.store.Tracker().Add(&unstructured.Unstructured{Object: content}))
	}
	c.Put(stored...)
	return r
}

func (r rig) backup() []byte {
	r.T.Helper()
	var written bytes.Buffer
	_, err := r.client.Backup(r.T.Context(), &written)
	r.Must(err)
	return written.Bytes()
}

func (r rig) hold() string {
	r.T.Helper()
	state, err := r.client.State(r.T.Context())
	r.Must(err)
	return state.Hold
}

const (
	deleting    = `deletionTimestamp: "2000-01-01T00:00:00Z"`
	provisioned = `provisionedAt: "2000-01-01T00:00:00Z"`
	conflict    = `conditions: [{type: Conflict, status: "True"}]`
)

// machine and set select each other. The Machine's key is its name.
func machine(name, metadata, status string) fc.Object {
	return fc.Make[v1beta1.Machine]("a/"+name, "metadata: {labels: {pool: p}, %s}, spec: {key: %s}, status: {%s}", metadata, name, status)
}

func set(metadata string, replicas int) *v1beta1.MachineSet {
	return fc.Make[v1beta1.MachineSet]("a/set", "metadata: {labels: {pool: p}, %s}, spec: {replicas: %d, selector: {matchLabels: {pool: p}}}", metadata, replicas)
}

func deployment(spec string) fc.Object {
	return fc.Make[v1beta1.MachineDeployment]("a/d", "spec: {selector: {matchLabels: {pool: p}}, %s}", spec)
}

var inSet, inDeployment = fc.OwnedBy("MachineSet", "set"), fc.OwnedBy("MachineDeployment", "d")
