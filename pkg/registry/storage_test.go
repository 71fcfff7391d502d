package registry

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	registrytest "k8s.io/apiserver/pkg/registry/generic/testing"
	etcdtest "k8s.io/apiserver/pkg/storage/etcd3/testing"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"sigs.k8s.io/yaml"
)

// undecorated opens each store straight on etcd, with no watch cache.
type undecorated struct{ config *storagebackend.Config }

func (u undecorated) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig: u.config.ForResource(resource), Decorator: generic.UndecoratedStorage, DeleteCollectionWorkers: 1, ResourcePrefix: "/" + resource.Resource,
	}, nil
}

// openRegistry serves every kind from a part of etcd that only this test uses.
func openRegistry(t *testing.T, config storagebackend.Config) *Registry {
	t.Helper()
	scheme, err := NewScheme()
	if err != nil {
		t.Fatal(err)
	}
	config.Prefix = "/" + t.Name()
	config.Codec, config.EncodeVersioner = NewStorageCodec(scheme), groupVersion
	r := New(Options{Scheme: scheme, HostVersion: func(context.Context) (string, error) { return "1.34.3", nil }})
	stores, err := r.Open(undecorated{&config})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, s := range stores {
			s.Destroy()
		}
	})
	return r
}

func (s *store[T]) generic() *genericregistry.Store { return s.Store }

func storeOf(r *Registry, resource string) *genericregistry.Store {
	return r.storage[resource].(interface{ generic() *genericregistry.Store }).generic()
}

// withoutFinalizers stands in for the controller that lets a deleted Machine go, since the suite reuses names.
func withoutFinalizers(s *genericregistry.Store) *genericregistry.Store {
	begin := s.BeginCreate
	s.BeginCreate = func(ctx context.Context, object runtime.Object, options *metav1.CreateOptions) (genericregistry.FinishFunc, error) {
		defer object.(Object).SetFinalizers(nil)
		return begin(ctx, object, options)
	}
	return s
}

func withSpec(t *testing.T, s *genericregistry.Store, name, spec string) Object {
	t.Helper()
	object := s.New().(Object)
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: "+name+"}, spec: {"+spec+"}}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

const (
	inline     = "account: lab, provider: {simulated: {}}"
	poolFields = "replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {kubernetesVersion: 1.34.3, " + inline + "}}"
)

// The suite writes some objects beneath the registry, so these have their server-set fields.
var samples = map[string]struct {
	valid, invalid string
	// single marks a kind that has one object. The suite's own names do not fit it.
	single bool
}{
	"bootimages":              {valid: "images: [{provider: aws, image: a}]", invalid: "images: [{provider: aws}]"},
	"cloudaccounts":           {valid: "provider: simulated, endpoint: 'http://127.0.0.1:1'", invalid: "provider: none"},
	"cloudqueries":            {valid: "account: lab", invalid: "account: ''"},
	"clusterautoscalers":      {invalid: "engine: None", single: true},
	"controlplanemachinesets": {valid: "replicas: 3, template: {spec: {kubernetesVersion: 1.34.3, role: ControlPlane, " + inline + "}}", invalid: "replicas: 4", single: true},
	"fleetconfigs":            {invalid: "join: {cloudProvider: Other}", single: true},
	"hosts":                   {valid: "account: lab, addresses: [192.0.2.1]", invalid: "account: lab"},
	"ipclaims":                {valid: "ipPool: lab, address: 192.0.2.1, key: k, machine: a/m", invalid: "address: none"},
	"ippools":                 {valid: "account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.20]", invalid: "subnet: none"},
	"machineautoscalers":      {valid: "scaleTargetRef: {kind: MachineSet, name: a}, maxReplicas: 1", invalid: "maxReplicas: -1"},
	"machineclasses":          {valid: inline, invalid: "account: lab"},
	"machinedeployments":      {valid: poolFields, invalid: "replicas: -1"},
	"machinehealthchecks":     {valid: "selector: {}", invalid: "paused: true"},
	"machines":                {valid: "key: abcdefghij0123456789, instanceName: a, kubernetesVersion: 1.34.3, " + inline, invalid: "account: Other"},
	"machinesets":             {valid: poolFields, invalid: "replicas: -1"},
	"operatingsystemprofiles": {valid: "extends: ubuntu", invalid: "extends: none"},
}

func TestEveryStorePassesTheGenericSuite(t *testing.T) {
	_, etcd := etcdtest.NewUnsecuredEtcd3TestClientServer(t)
	for _, k := range kinds() {
		if k.plural() == "machinerecords" {
			continue // they are read-only
		}
		sample, known := samples[k.plural()]
		if !known {
			t.Fatalf("samples has none of the %s", k.plural())
		}
		run := func(verb string, test func(suite *registrytest.Tester, valid, invalid runtime.Object)) {
			t.Run(k.plural()+"/"+verb, func(t *testing.T) {
				t.Parallel()
				s := withoutFinalizers(storeOf(openRegistry(t, *etcd), k.plural()))
				suite := registrytest.New(t, s)
				if !k.inNamespace() {
					suite = suite.ClusterScope()
				}
				test(suite, withSpec(t, s, "foo", sample.valid), withSpec(t, s, "foo", sample.invalid))
			})
		}
		if !sample.single {
			run("create", func(suite *registrytest.Tester, valid, invalid runtime.Object) {
				valid.(Object).SetName("")
				valid.(Object).SetGenerateName("test-")
				suite.TestCreate(valid, invalid)
			})
			run("get", func(suite *registrytest.Tester, valid, _ runtime.Object) { suite.TestGet(valid) })
		}
		run("update", func(suite *registrytest.Tester, valid, invalid runtime.Object) {
			suite.TestUpdate(valid, func(object runtime.Object) runtime.Object {
				object.(Object).SetLabels(map[string]string{"changed": "yes"})
				return object
			}, func(object runtime.Object) runtime.Object {
				copyPart(object, invalid, "Spec")
				return object
			})
		})
		run("delete", func(suite *registrytest.Tester, valid, _ runtime.Object) { suite.TestDelete(valid) })
		run("list", func(suite *registrytest.Tester, valid, _ runtime.Object) { suite.TestList(valid) })
		run("watch", func(suite *registrytest.Tester, valid, _ runtime.Object) {
			suite.TestWatch(valid, []labels.Set{{}}, []labels.Set{{"a": "b"}}, []fields.Set{{"metadata.name": "foo"}}, []fields.Set{{"metadata.name": "bar"}})
		})
	}
}
