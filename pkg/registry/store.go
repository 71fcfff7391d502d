package registry

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry/skew"
)

// store serves one resource.
type store[T Object] struct {
	*genericregistry.Store
	kind     *kind[T]
	registry *Registry
	// actions is the same store with the strategy of the action subresources.
	actions *genericregistry.Store
}

func (k *kind[T]) open(r *Registry, getter generic.RESTOptionsGetter) error {
	list, err := r.options.Scheme.New(groupVersion.WithKind(k.name() + "List"))
	if err != nil {
		return err
	}
	main := strategy[T]{ObjectTyper: r.options.Scheme, NameGenerator: names.SimpleNameGenerator, kind: k, registry: r}
	s := &store[T]{kind: k, registry: r, Store: &genericregistry.Store{
		NewFunc:                   func() runtime.Object { return newObject[T]() },
		NewListFunc:               list.DeepCopyObject,
		DefaultQualifiedResource:  v1beta1.Resource(k.resource),
		SingularQualifiedResource: v1beta1.Resource(k.singular()),
		PredicateFunc: func(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
			return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: k.attributes}
		},
		BeginCreate:         main.beginCreate,
		AfterDelete:         func(object runtime.Object, _ *metav1.DeleteOptions) { r.onDelete(object.(T)) },
		CreateStrategy:      main,
		UpdateStrategy:      main,
		DeleteStrategy:      main,
		ResetFieldsStrategy: main,
		TableConvertor:      table[T](k.columns),
	}}
	if err := s.CompleteWithOptions(&generic.StoreOptions{RESTOptions: getter, AttrFunc: k.attributes}); err != nil {
		return err
	}
	actions := *s.Store
	actions.UpdateStrategy = actionStrategy[T]{main}
	s.actions = &actions

	if r.storage[k.resource] = s; k.readOnly != nil {
		r.storage[k.resource] = k.readOnly(s)
	}
	if part(s.New(), "Status").IsValid() {
		status := *s.Store
		status.UpdateStrategy, status.ResetFieldsStrategy = statusStrategy[T]{main}, statusStrategy[T]{main}
		r.storage[k.resource+"/status"] = statusREST{&status}
	}
	if k.pool != nil {
		r.storage[k.resource+"/scale"] = scaleREST[T]{s}
		r.storage[k.resource+"/remove"] = newAction(s, s.remove)
		r.storage[k.resource+"/check"] = newInquiry(s, s.check)
	}
	if k.subresources != nil {
		for name, subresource := range k.subresources(s) {
			r.storage[k.resource+"/"+name] = subresource
		}
	}
	return nil
}

func (k *kind[T]) attributes(object runtime.Object) (labels.Set, fields.Set, error) {
	typed := object.(T)
	set := fields.Set{"metadata.name": typed.GetName(), "metadata.namespace": typed.GetNamespace()}
	for name, value := range k.fields {
		set[name] = value(typed)
	}
	return typed.GetLabels(), set, nil
}

func (s *store[T]) ShortNames() []string { return s.kind.shortNames }
func (s *store[T]) Categories() []string { return []string{"remuda"} }

// generatedName is the context key that tells prepareCreate that the client left the name to the server.
type generatedName struct{}

func (s *store[T]) Create(ctx context.Context, object runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if typed := object.(T); typed.GetName() == "" && typed.GetGenerateName() != "" {
		ctx = context.WithValue(ctx, generatedName{}, true)
	}
	return s.Store.Create(ctx, object, validate, options)
}

func (s *store[T]) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, create rest.ValidateObjectFunc,
	update rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return s.Store.Update(ctx, name, skew.KeepUnknown(ctx, info), create, s.guardUpdate(s.ifStillAsExpanded(update), options), forceCreate, options)
}

func (s *store[T]) guardUpdate(admit rest.ValidateObjectUpdateFunc, options *metav1.UpdateOptions) rest.ValidateObjectUpdateFunc {
	if s.kind.beforeUpdate == nil || len(options.DryRun) > 0 {
		return admit
	}
	return func(ctx context.Context, object, old runtime.Object) error {
		if err := admit(ctx, object, old); err != nil {
			return err
		}
		return s.kind.beforeUpdate(ctx, s.registry, object.(T), old.(T))
	}
}

// Watch rejects a version that the store has not reached. The client saw it in a store that has since been
// erased or moved. Unless it lists again, it keeps that store's objects and misses this one's.
func (s *store[T]) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	if from, err := strconv.ParseUint(options.ResourceVersion, 10, 64); err == nil && from > 0 && options.SendInitialEvents == nil {
		current, err := s.Storage.Storage.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		if from > current {
			return nil, apierrors.NewResourceExpired(fmt.Sprintf("the resource version %d is of another store: this one is at %d", from, current))
		}
	}
	return s.Store.Watch(ctx, options)
}

func (s *store[T]) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	return s.Store.Delete(ctx, name, s.guardDelete(validate, options), options)
}

func (s *store[T]) DeleteCollection(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, list *metainternalversion.ListOptions) (runtime.Object, error) {
	return s.Store.DeleteCollection(ctx, s.guardDelete(validate, options), options, list)
}

func (s *store[T]) guardDelete(admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) rest.ValidateObjectFunc {
	return func(ctx context.Context, object runtime.Object) error {
		if s.kind.validateDelete != nil {
			if err := s.kind.validateDelete(object.(T)); err != nil {
				return err
			}
		}
		if err := admit(ctx, object); err != nil {
			return err
		}
		s.warnOfDelete(ctx, object.(T), options)
		s.recordPoolDeletion(ctx, object.(T), options)
		return nil
	}
}

// statusREST serves the status subresource.
type statusREST struct{ store *genericregistry.Store }

func (r statusREST) New() runtime.Object { return r.store.New() }

// Destroy does nothing, because the main resource owns the store.
func (statusREST) Destroy() {}

func (r statusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.store.Get(ctx, name, options)
}

// Update never creates, not even for server-side apply.
func (r statusREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, create rest.ValidateObjectFunc,
	update rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.store.Update(ctx, name, skew.KeepUnknown(ctx, info), create, update, false, options)
}

func (r statusREST) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return r.store.GetResetFields()
}

func (r statusREST) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	return r.store.ConvertToTable(ctx, object, options)
}
