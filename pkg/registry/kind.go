package registry

import (
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// kind says what is special about one kind. Only resource and validate are required. T's field Spec
// drives its generation; if it has a field Status, it gets the status subresource.
type kind[T Object] struct {
	// resource is the plural in lower case.
	resource   string
	namespaced bool
	// shortNames start with one that no other project uses, which is the one to give in advice.
	shortNames []string
	// columns go between NAME and AGE, or after AGE if they are wide or trailing.
	columns []column[T]
	// fields are the field selectors, beside name and namespace.
	fields map[string]func(T) string

	// pool gives a kind the scale and remove subresources, a template, and the server-set replicas and
	// selector. The default selector matches poolLabel to the object's name.
	pool      func(T) (*v1beta1.PoolSpec, *v1beta1.PoolStatus)
	poolLabel string
	// template is for a kind that contains a template and is no pool. Admission judges it, and the server
	// sets its kubernetesVersion.
	template func(T) *Template
	// privileges lists the settings, outside the template, that need the privileged verb.
	privileges func(T) []Privilege

	// prepareCreate sets server-set fields, and prepareUpdate restores those that are absent.
	prepareCreate func(context.Context, *Registry, T) error
	prepareUpdate func(object, old T)
	// prepareStatus runs on status writes, after the spec has been reset.
	prepareStatus func(object, old T)
	// prepareDelete runs in the write that sets deletionTimestamp.
	prepareDelete func(context.Context, *Registry, T)

	// validate checks a whole object. On update, errors that the old object has too are dropped, so
	// that a stricter release never blocks a deletion.
	validate func(T) field.ErrorList
	// validateUpdate and validateStatus check only the change.
	validateUpdate func(object, old T) field.ErrorList
	validateStatus func(object, old T) field.ErrorList
	// validateDelete rejects a deletion.
	validateDelete func(T) error
	// warnings are sent on create, and when the spec changes.
	warnings func(T) []string
	// warnOnWrite says which Machines an object costs, however it was before, or "". It is sent like warnings.
	warnOnWrite func(context.Context, *Registry, T) (string, error)
	// warnOnUpdate says how many Machines a change to the spec replaces, or "". It is sent as a warning.
	warnOnUpdate forecast[T]

	// beforeUpdate runs once an update has been admitted, unless it is a dry run. Its error fails the update.
	beforeUpdate func(ctx context.Context, r *Registry, object, old T) error
	// readOnly serves the kind in place of its store.
	readOnly func(*store[T]) rest.Storage
	// subresources are those beside status, scale and remove, by name. See newAction.
	subresources func(*store[T]) map[string]rest.Storage
}

// anyKind is a kind[T] of any T.
type anyKind interface {
	plural() string
	inNamespace() bool
	goType() reflect.Type
	selectableFields() []string
	templateOf(runtime.Object) *Template
	privilegesOf(runtime.Object) []Privilege
	open(*Registry, generic.RESTOptionsGetter) error
}

func (k *kind[T]) plural() string       { return k.resource }
func (k *kind[T]) inNamespace() bool    { return k.namespaced }
func (k *kind[T]) goType() reflect.Type { return reflect.TypeFor[T]() }
func (k *kind[T]) name() string         { return k.goType().Elem().Name() }
func (k *kind[T]) singular() string     { return strings.ToLower(k.name()) }

func (k *kind[T]) selectableFields() []string {
	names := []string{"metadata.name", "metadata.namespace"}
	for name := range k.fields {
		names = append(names, name)
	}
	return names
}

func (k *kind[T]) templateOf(object runtime.Object) *Template {
	switch {
	case k.pool != nil:
		pool, _ := k.pool(object.(T))
		return &Template{Spec: &pool.Template.Spec, Path: templatePath, Variants: pool.Variants(),
			Selector: pool.Selector, Labels: pool.Template.Metadata.Labels}
	case k.template != nil:
		return k.template(object.(T))
	}
	return nil
}

func (k *kind[T]) privilegesOf(object runtime.Object) []Privilege {
	if k.privileges == nil {
		return nil
	}
	return k.privileges(object.(T))
}

func newObject[T runtime.Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

// part returns the field Spec or Status of an object, or the invalid Value if its kind has none.
func part(object runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

// copyPart makes one field of an object a deep copy of another's.
func copyPart(to, from runtime.Object, name string) {
	if target := part(to, name); target.IsValid() {
		target.Set(part(from.DeepCopyObject(), name))
	}
}
