package registry

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// action is a subresource to which a request of kind R is posted. It answers with the changed object.
type action[T, R Object] struct {
	store *store[T]
	apply func(context.Context, T, R) error
}

// newAction returns a subresource that changes an object, spec and status alike, in one write. After
// a conflict, apply runs again on a fresh copy.
func newAction[T, R Object](s *store[T], apply func(ctx context.Context, object T, request R) error) rest.Storage {
	return &action[T, R]{store: s, apply: apply}
}

func (*action[T, R]) New() runtime.Object               { return newObject[R]() }
func (*action[T, R]) ProducesObject(string) any         { return newObject[T]() }
func (*action[T, R]) ProducesMIMETypes(string) []string { return nil }

// Destroy does nothing, because the main resource owns the store.
func (*action[T, R]) Destroy() {}

// PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate keeps the request's uid, which is a precondition.
func (*action[T, R]) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool { return true }

func (a *action[T, R]) Create(ctx context.Context, name string, body runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	request, ok := body.(R)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body must be a %s", (&kind[R]{}).name()))
	}
	if request.GetName() != "" && request.GetName() != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name in the body, %q, is not the one in the URL, %q", request.GetName(), name))
	}
	if err := admit(ctx, body.DeepCopyObject()); err != nil {
		return nil, err
	}
	change := func(ctx context.Context, _, stored runtime.Object) (runtime.Object, error) {
		object := stored.DeepCopyObject().(T)
		if uid := request.GetUID(); uid != "" && uid != object.GetUID() {
			return nil, a.store.conflict(name, fmt.Errorf("its uid is %s, not %s", object.GetUID(), uid))
		}
		if version := request.GetResourceVersion(); version != "" && version != object.GetResourceVersion() {
			return nil, a.store.conflict(name, errors.New("it has changed since resourceVersion "+version))
		}
		return object, a.apply(ctx, object, request)
	}
	changed, _, err := a.store.actions.Update(ctx, name, rest.DefaultUpdatedObjectInfo(nil, change),
		rest.ValidateAllObjectFunc, a.store.admitAsScale(options.DryRun), false, &metav1.UpdateOptions{DryRun: options.DryRun})
	return changed, err
}

func (s *store[T]) conflict(name string, cause error) error {
	return apierrors.NewConflict(s.DefaultQualifiedResource, name, cause)
}
