// Package registry stores Remuda's kinds. Each kind is one short file that fills in a kind[T]; the
// store, the strategies, the subresources and the table are written once.
package registry

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// kinds lists everything that is served.
func kinds() []anyKind {
	return []anyKind{
		bootImageKind(),
		cloudAccountKind(),
		cloudQueryKind(),
		clusterAutoscalerKind(),
		controlPlaneMachineSetKind(),
		fleetConfigKind(),
		hostKind(),
		ipClaimKind(),
		ipPoolKind(),
		machineKind(),
		machineAutoscalerKind(),
		machineClassKind(),
		machineDeploymentKind(),
		machineHealthCheckKind(),
		machineRecordKind(),
		machineSetKind(),
		operatingSystemProfileKind(),
	}
}

// Object is a pointer to one of Remuda's kinds.
type Object interface {
	runtime.Object
	metav1.Object
}

// Options are what a Registry needs from its server.
type Options struct {
	// Scheme is from NewScheme.
	Scheme *runtime.Scheme
	// HostVersion returns the cluster's Kubernetes version, such as 1.34.3.
	HostVersion func(context.Context) (string, error)
	// BootFiles reads the sealed files in a ConfigMap of remuda-system.
	BootFiles func(ctx context.Context, configMap string) ([]byte, error)
	// TemplateChecks run on each Machine and template that is created, or whose instance changes.
	TemplateChecks []TemplateCheck
	// Retention bounds the MachineRecords.
	Retention Retention
}

// Registry contains the stores of all kinds.
type Registry struct {
	options   Options
	kinds     map[reflect.Type]anyKind
	storage   map[string]rest.Storage
	onDelete  func(Object)
	admission admission.ValidationInterface
	records   *recordStore
	readers   ReadGuard
	// queries limits, by namespace, the questions that are put to clouds.
	queries *limiters
}

// New returns a Registry that has no stores until Open.
func New(options Options) *Registry {
	r := &Registry{options: options, kinds: map[reflect.Type]anyKind{}, storage: map[string]rest.Storage{}, onDelete: func(Object) {}}
	r.queries = newLimiters(queryInterval, queryBurst)
	for _, k := range kinds() {
		r.kinds[k.goType()] = k
	}
	return r
}

// Open connects to etcd, and returns the storage of each resource and subresource by path.
func (r *Registry) Open(getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	for _, k := range r.kinds {
		if err := k.open(r, getter); err != nil {
			return nil, fmt.Errorf("opening the store of %s: %w", k.plural(), err)
		}
	}
	return r.storage, nil
}

// Get reads an object from etcd, not from a cache. The namespace is "" for cluster-scoped kinds.
func Get[T Object](ctx context.Context, r *Registry, namespace, name string) (T, error) {
	object, err := r.Lookup(ctx, r.kinds[reflect.TypeFor[T]()].plural(), namespace, name)
	found, _ := object.(T)
	return found, err
}

// Find is Get for an object that may be missing, for which it returns nil and no error.
func Find[T Object](ctx context.Context, r *Registry, namespace, name string) (T, error) {
	found, err := Get[T](ctx, r, namespace, name)
	// A bad request is a name that no object can have, which validation reports with its path.
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		err = nil
	}
	return found, err
}

// ErrNoOwner means that an owner reference names none of Remuda's objects.
var ErrNoOwner = errors.New("no such owner")

// Owner reads the object that an owner reference in a namespace names, down to its UID.
func (r *Registry) Owner(ctx context.Context, namespace string, ref metav1.OwnerReference) (Object, error) {
	for goType, k := range r.kinds {
		if goType.Elem().Name() != ref.Kind || ref.APIVersion != groupVersion.String() || !k.inNamespace() {
			continue
		}
		owner, err := r.Lookup(ctx, k.plural(), namespace, ref.Name)
		if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) || (err == nil && owner.GetUID() != ref.UID) {
			break
		}
		return owner, err
	}
	return nil, ErrNoOwner
}

// List reads the objects of a namespace, or of all if it is "", as they are now. They must not be changed.
func List[T Object](ctx context.Context, r *Registry, namespace string) ([]T, error) {
	return listAt[T](ctx, r, namespace, "")
}

// listCached reads objects from the watch cache, which is good enough for a warning. They must not be changed.
func listCached[T Object](ctx context.Context, r *Registry, namespace string) ([]T, error) {
	return listAt[T](ctx, r, namespace, "0")
}

func listAt[T Object](ctx context.Context, r *Registry, namespace, resourceVersion string) ([]T, error) {
	resource := r.kinds[reflect.TypeFor[T]()].plural()
	ctx = request.WithRequestInfo(request.WithNamespace(ctx, namespace), &request.RequestInfo{APIGroup: groupVersion.Group, Resource: resource})
	list, err := r.storage[resource].(rest.Lister).List(ctx, &metainternalversion.ListOptions{ResourceVersion: resourceVersion})
	if err != nil {
		return nil, err
	}
	var objects []T
	err = meta.EachListItem(list, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

// Machines lists the Machines of a namespace, or of all if it is "", as they are now. They must not be changed.
func (r *Registry) Machines(ctx context.Context, namespace string) ([]v1beta1.Machine, error) {
	list, err := r.storage["machines"].(rest.Lister).List(request.WithNamespace(ctx, namespace), nil)
	if err != nil {
		return nil, err
	}
	return list.(*v1beta1.MachineList).Items, nil
}

// Pools lists the sets and deployments of a namespace, as they are now. They must not be changed.
func (r *Registry) Pools(ctx context.Context, namespace string) ([]Object, error) {
	var pools []Object
	for _, resource := range []string{"machinedeployments", "machinesets"} {
		list, err := r.storage[resource].(rest.Lister).List(request.WithNamespace(ctx, namespace), nil)
		if err == nil {
			err = meta.EachListItem(list, func(pool runtime.Object) error {
				pools = append(pools, pool.(Object))
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return pools, nil
}

// Ready returns an error until Machines can be listed.
func (r *Registry) Ready() error {
	return r.storage["machines"].(rest.StorageWithReadiness).ReadinessCheck()
}

// OnDelete sets a function to call after this server has removed an object. Call it before serving.
func (r *Registry) OnDelete(notify func(Object)) { r.onDelete = notify }

// AdmitWith sets the server's admission, for the writes that an action makes. Call it before serving.
func (r *Registry) AdmitWith(chain admission.ValidationInterface) { r.admission = chain }

// Template returns the template that an object contains, or nil. A Machine's is its own spec.
func (r *Registry) Template(object runtime.Object) *Template {
	if k := r.kinds[reflect.TypeOf(object)]; k != nil {
		return k.templateOf(object)
	}
	return nil
}

// Privileges returns an object's settings, outside its template, that need the privileged verb.
func (r *Registry) Privileges(object runtime.Object) []Privilege {
	if k := r.kinds[reflect.TypeOf(object)]; k != nil {
		return k.privilegesOf(object)
	}
	return nil
}

// Privilege is a setting that only someone with the privileged verb may add, change or remove.
type Privilege struct {
	// Path is the field's path.
	Path string
	// Value is the setting in any form that differs when the setting does.
	Value string
}
