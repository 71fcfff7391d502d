package restriction

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// memory stands in for etcd. Admission only reads.
type memory struct {
	storage.Interface
	objects []fc.Object
}

func keyOf(object fc.Object) string {
	plural, _ := meta.UnsafeGuessKindToResource(object.GetObjectKind().GroupVersionKind())
	return path.Join("/", plural.Resource, object.GetNamespace(), object.GetName())
}

func (*memory) ReadinessCheck() error { return nil }

func (m *memory) Get(_ context.Context, key string, _ storage.GetOptions, into runtime.Object) error {
	for _, object := range slices.Backward(m.objects) {
		if keyOf(object) == key {
			text, err := json.Marshal(object)
			return errors.Join(err, json.Unmarshal(text, into))
		}
	}
	return storage.NewKeyNotFoundError(key, 0)
}

func (m *memory) GetList(_ context.Context, key string, _ storage.ListOptions, into runtime.Object) error {
	var items []runtime.Object
	for _, object := range m.objects {
		if strings.HasPrefix(keyOf(object), key+"/") {
			items = append(items, object)
		}
	}
	return meta.SetList(into, items)
}

func (m *memory) GetRESTOptions(of schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{ResourcePrefix: of.Resource, StorageConfig: &storagebackend.ConfigForResource{}, Decorator: func(
		*storagebackend.ConfigForResource, string, func(runtime.Object) (string, error), func() runtime.Object, func() runtime.Object,
		storage.AttrFunc, storage.IndexerFuncs, *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		return m, func() {}, nil
	}}, nil
}

// grants are what a user may do, each as "VERB RESOURCE[/SUBRESOURCE][/NAME][ in NAMESPACE]". As in RBAC, one
// without a namespace applies everywhere, and "* in NAMESPACE" is a wildcard Role.
type grants []string

func (g grants) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if slices.Contains(g, "an authoriser that is down") {
		return authorizer.DecisionNoOpinion, "", errors.New("the authoriser is down")
	}
	asked := a.GetVerb() + " " + path.Join(a.GetResource(), a.GetSubresource(), a.GetName())
	for _, grant := range g {
		what, namespace, _ := strings.Cut(grant, " in ")
		if (what == "*" || what == asked) && (namespace == "" || namespace == a.GetNamespace()) {
			return authorizer.DecisionAllow, "", nil
		}
	}
	return authorizer.DecisionNoOpinion, "", nil
}

var (
	classTenant    = grants{"use machineclasses/small in a"}
	accountTenant  = grants{"use machineclasses/small in a", "use cloudaccounts/lab in a"}
	namespaceOwner = grants{"* in a"}
	adopter        = grants{"* in a", "adopt machines"}
	privilegedUser = grants{"* in a", "privileged machines"}
	administrator  = grants{"*"}
)

// write is a create if it has no old, and a delete if it has no new. It is let through unless it has a rejection.
type write struct {
	by          grants
	old, new    fc.Object
	subresource string
	options     runtime.Object
	// collection makes a delete part of a request that names no object.
	collection bool
	// agent is the request's User-Agent.
	agent string
	// given is added to the cluster: the namespaces a and b, and the class small and the account lab, which admit a.
	given     []fc.Object
	rejection string
}

func (w write) plugin(t *testing.T) *Plugin {
	const admitsA = "allowedNamespaces: {matchLabels: {team: a}}"
	stored := &memory{objects: append([]fc.Object{
		fc.Make[v1beta1.MachineClass]("small", "spec: {account: lab, "+admitsA+"}"), fc.Make[v1beta1.CloudAccount]("lab", "spec: {"+admitsA+"}"),
	}, w.given...)}
	host := fc.New(t, fc.Make[corev1.Namespace]("a", "metadata: {labels: {team: a}}"), fc.Make[corev1.Namespace]("b", ""), fc.Make[corev1.Namespace]("remuda-system", ""))
	host.Put(w.given...)
	scheme, err := registry.NewScheme()
	host.Must(err)
	stores := registry.New(registry.Options{Scheme: scheme})
	_, err = stores.Open(stored)
	host.Must(err)
	// The cache of namespaces is empty, as it is for one that has just been created.
	plugin := &Plugin{Registry: stores, Authorizer: w.by, Host: host.Kube, Namespaces: host.Env.KubeInformers.Core().V1().Namespaces().Lister()}
	plugin.MayBeOnHold = func() bool { return true }
	return plugin
}

func (w write) judge(t *testing.T) error {
	plugin, ctx := w.plugin(t), registry.WithUserAgent(t.Context(), w.agent)
	operation, subject := admission.Update, w.new
	if w.old == nil {
		operation = admission.Create
	} else if w.new == nil {
		operation, subject = admission.Delete, w.old
	}
	kind := subject.GetObjectKind().GroupVersionKind()
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	name := subject.GetName()
	if w.collection {
		name = ""
	}
	attributes := admission.NewAttributesRecord(w.new, w.old, kind, subject.GetNamespace(), name, plural, w.subresource,
		operation, w.options, false, &user.DefaultInfo{Name: "someone"})
	if err := plugin.Admit(ctx, attributes, nil); err != nil {
		return err
	}
	return plugin.Validate(ctx, attributes, nil)
}

func judgeAll(t *testing.T, writes map[string]write) {
	t.Helper()
	for name, w := range writes {
		t.Run(name, func(t *testing.T) {
			err := w.judge(t)
			if fc.WantError(t, err, w.rejection); err != nil && !apierrors.IsForbidden(err) {
				t.Errorf("the rejection has the reason %s", apierrors.ReasonForError(err))
			}
		})
	}
}

// machine and set are in the namespace a.
func machine(metadata, spec string) fc.Object {
	return fc.Make[v1beta1.Machine]("a/m", "metadata: {%s}, spec: {%s}", metadata, spec)
}

func set(spec, template string) fc.Object {
	return fc.Make[v1beta1.MachineSet]("a/pool", "spec: {template: {spec: {%s}}, %s}", template, spec)
}

func given(objects ...fc.Object) []fc.Object { return objects }

const (
	classed  = "className: small, "
	inline   = "account: lab, provider: {simulated: {}}, "
	deleting = `deletionTimestamp: "2000-01-01T00:00:00Z", `

	needsAdopt      = `the verb "adopt" on machines in the API group machine.remuda.io, at cluster scope`
	needsPrivileged = `the verb "privileged" on machines in the API group machine.remuda.io, at cluster scope`
	needsAccount    = `the verb "use" on cloudaccounts "lab"`
)
