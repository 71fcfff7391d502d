package registry

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ReadGuard returns the test for which objects a request may see, beyond what RBAC says.
type ReadGuard func(context.Context) func(Object) (bool, error)

// GuardReads sets the guard of records, and of what is asked of clouds. Call it before serving.
func (r *Registry) GuardReads(guard ReadGuard) { r.readers = guard }

func (r *Registry) visibleTo(ctx context.Context) func(Object) (bool, error) {
	if r.readers == nil {
		return func(Object) (bool, error) { return true, nil }
	}
	return r.readers(ctx)
}

// cachedOrNil reads an object from the watch cache, and returns nil if that has none. It must not be changed.
func cachedOrNil[T Object](ctx context.Context, r *Registry, namespace, name string) T {
	getter := r.storage[r.kinds[reflect.TypeFor[T]()].plural()].(rest.Getter)
	object, _ := getter.Get(request.WithNamespace(ctx, namespace), name, &metav1.GetOptions{ResourceVersion: "0"})
	found, _ := object.(T)
	return found
}

// recordStore serves MachineRecords, with the verbs get and list. Without delete, Kubernetes leaves them alone when it
// empties a namespace.
type recordStore struct {
	rest.TableConvertor
	stored   *store[*v1beta1.MachineRecord]
	registry *Registry
	// written counts the puts since the records were last pruned.
	written atomic.Int64
}

func newRecordStore(stored *store[*v1beta1.MachineRecord]) rest.Storage {
	stored.registry.records = &recordStore{TableConvertor: stored.TableConvertor, stored: stored, registry: stored.registry}
	return stored.registry.records
}

func (s *recordStore) New() runtime.Object     { return s.stored.New() }
func (s *recordStore) NewList() runtime.Object { return s.stored.NewList() }
func (s *recordStore) Destroy()                { s.stored.Destroy() }
func (s *recordStore) NamespaceScoped() bool   { return true }
func (s *recordStore) GetSingularName() string { return s.stored.GetSingularName() }

func (s *recordStore) validateStored(record Object) field.ErrorList {
	return s.stored.validateStored(record)
}

// put stores a record that has ended now, in place of any of its name.
func (s *recordStore) put(ctx context.Context, record *v1beta1.MachineRecord) error {
	key, err := s.stored.KeyFunc(request.WithNamespace(ctx, record.Namespace), record.Name)
	if err != nil {
		return err
	}
	record.ResourceVersion, record.Spec.EndedAt = "", new(metav1.Now())
	err = s.stored.Storage.Storage.Create(ctx, key, record, nil, 0)
	if storage.IsExist(err) {
		err = s.stored.Storage.Storage.GuaranteedUpdate(ctx, key, s.New(), true, nil, func(runtime.Object, storage.ResponseMeta) (runtime.Object, *uint64, error) {
			return record.DeepCopy(), nil, nil
		}, nil)
	}
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("storing the MachineRecord %s: %w", record.Name, err))
	}
	s.written.Add(1)
	return nil
}

func (s *recordStore) getStored(ctx context.Context, namespace, name string) (*v1beta1.MachineRecord, error) {
	object, err := s.stored.Get(request.WithNamespace(ctx, namespace), name, &metav1.GetOptions{})
	record, _ := object.(*v1beta1.MachineRecord)
	return record, err
}

func (s *recordStore) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	record, err := s.get(ctx, request.NamespaceValue(ctx), name)
	if err != nil {
		return nil, err
	}
	if visible, err := s.registry.visibleTo(ctx)(record); err != nil || !visible || record.Spec.Machine == "" {
		return nil, cmp.Or(err, error(apierrors.NewNotFound(s.stored.DefaultQualifiedResource, name)))
	}
	return record, nil
}

// get looks for the Machine first, since its record is stored before it goes.
func (s *recordStore) get(ctx context.Context, namespace, name string) (*v1beta1.MachineRecord, error) {
	if end := strings.LastIndex(name, "-"); end > 0 {
		m, err := Find[*v1beta1.Machine](ctx, s.registry, namespace, name[:end])
		if err != nil {
			return nil, err
		}
		if m != nil && newRecord(m.Namespace, m.Name, m.UID).Name == name {
			return recordOf(m, s.membershipOf(ctx, m)), nil
		}
	}
	return s.getStored(ctx, namespace, name)
}

// A list goes through the Machines, and then through the stored records as of the same revision. Its continue token
// says where it stands: "<part>.<revision>.<the part's own token>".
const machinesPart, storedPart = "m", "s"

func (s *recordStore) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	page := *options
	page.LabelSelector = cmp.Or(page.LabelSelector, labels.Everything())
	page.FieldSelector = cmp.Or(page.FieldSelector, fields.Everything())
	part := machinesPart
	if options.Continue != "" {
		token := strings.SplitN(options.Continue, ".", 3)
		if len(token) != 3 || (token[0] != machinesPart && token[0] != storedPart) {
			return nil, apierrors.NewBadRequest("the continue token is not one of a list of MachineRecords")
		}
		part, page.ResourceVersion, page.Continue, page.ResourceVersionMatch = token[0], token[1], token[2], ""
	} else if options.ResourceVersionMatch != metav1.ResourceVersionMatchExact {
		page.ResourceVersion, page.ResourceVersionMatch = "", ""
	}

	list := &v1beta1.MachineRecordList{}
	if part == machinesPart {
		if err := s.listLiving(ctx, page, list); err != nil {
			return nil, err
		}
		page.ResourceVersion, page.Continue = list.ResourceVersion, ""
		if page.Limit > 0 && list.Continue == "" {
			if page.Limit -= int64(len(list.Items)); page.Limit <= 0 {
				list.Continue = storedPart + "." + list.ResourceVersion + "."
			}
		}
	}
	if list.Continue == "" {
		if err := s.listStored(ctx, page, list); err != nil {
			return nil, err
		}
	}

	shown, visibleTo := list.Items[:0], s.registry.visibleTo(ctx)
	for i := range list.Items {
		if visible, err := visibleTo(&list.Items[i]); err != nil {
			return nil, err
		} else if visible {
			shown = append(shown, list.Items[i])
		}
	}
	list.Items = shown
	return list, nil
}

func (s *recordStore) listLiving(ctx context.Context, page metainternalversion.ListOptions, into *v1beta1.MachineRecordList) error {
	wanted := s.stored.PredicateFunc(page.LabelSelector, page.FieldSelector)
	page.LabelSelector, page.FieldSelector = labels.Everything(), fields.Everything()
	if name, only := wanted.Field.RequiresExactMatch("spec.machine"); only {
		page.FieldSelector = fields.OneTermEqualSelector("metadata.name", name)
	}
	listed, err := s.registry.storage["machines"].(rest.Lister).List(ctx, &page)
	if err != nil {
		return err
	}
	machines, byOwner := listed.(*v1beta1.MachineList), map[types.UID]membership{}
	for i := range machines.Items {
		m := &machines.Items[i]
		in, known := byOwner[controllerUID(m)]
		if !known || !ownedByPool(m) {
			in = s.membershipOf(ctx, m)
			byOwner[controllerUID(m)] = in
		}
		record := recordOf(m, in)
		if matches, _ := wanted.Matches(record); matches { // the attributes of a record cannot fail
			into.Items = append(into.Items, *record)
		}
	}
	if into.ResourceVersion = machines.ResourceVersion; machines.Continue != "" {
		into.Continue = machinesPart + ".." + machines.Continue
	}
	return nil
}

func (s *recordStore) listStored(ctx context.Context, page metainternalversion.ListOptions, into *v1beta1.MachineRecordList) error {
	if page.Continue == "" {
		page.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}
	listed, err := s.stored.List(ctx, &page)
	if err != nil {
		return err
	}
	records := listed.(*v1beta1.MachineRecordList)
	for _, record := range records.Items {
		if record.Spec.Machine == "" {
			continue
		}
		// A restore can bring back both a Machine and its record.
		if m := cachedOrNil[*v1beta1.Machine](ctx, s.registry, record.Namespace, record.Spec.Machine); m == nil || m.UID != record.Spec.MachineUID {
			into.Items = append(into.Items, record)
		}
	}
	if into.ResourceVersion = records.ResourceVersion; records.Continue != "" {
		into.Continue = storedPart + ".." + records.Continue
	}
	return nil
}
