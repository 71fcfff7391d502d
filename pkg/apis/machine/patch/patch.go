// Package patch writes only what a client has changed in an object. A whole object, written back, would
// erase the fields that a newer server has and this build does not know.
//
// Each write is conditional on the resourceVersion that was read, like an update, and ends in a conflict
// if the object has changed since. That also makes it safe to send a list, such as the conditions, whole.
package patch

import (
	"context"
	"encoding/json"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

type object interface {
	metav1.Object
	runtime.Object
}

// Client is the typed client of a kind.
type Client[T object] interface {
	Patch(ctx context.Context, name string, patchType types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// Object writes the changes to the metadata and spec. before is the object as it was read, and after a changed copy.
func Object[T object](ctx context.Context, client Client[T], before, after T) (T, error) {
	return ObjectAs(ctx, "", client, before, after)
}

// ObjectAs is Object under a field manager's name.
func ObjectAs[T object](ctx context.Context, fieldManager string, client Client[T], before, after T) (T, error) {
	// The copy still has both preconditions, so they show as changes.
	unversioned := before.DeepCopyObject().(T)
	unversioned.SetUID("")
	unversioned.SetResourceVersion("")
	return send(ctx, client, before.GetName(), unversioned, after, metav1.PatchOptions{FieldManager: fieldManager})
}

// Status writes the changes to the status, of a kind that has one.
func Status[T object](ctx context.Context, client Client[T], before, after T) (T, error) {
	type preconditions struct {
		UID             types.UID `json:"uid,omitempty"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
	}
	type document struct {
		Metadata preconditions `json:"metadata"`
		Status   any           `json:"status"`
	}
	status := func(o T) any { return reflect.ValueOf(o).Elem().FieldByName("Status").Addr().Interface() }
	from := document{Status: status(before)}
	to := document{preconditions{before.GetUID(), before.GetResourceVersion()}, status(after)}
	// Looking for unknown fields, which a typed status cannot have, would have the server parse the patch once more.
	return send(ctx, client, before.GetName(), from, to, metav1.PatchOptions{FieldValidation: metav1.FieldValidationIgnore}, "status")
}

func send[T object](ctx context.Context, client Client[T], name string, from, to any, options metav1.PatchOptions, subresources ...string) (written T, err error) {
	original, err := json.Marshal(from)
	if err != nil {
		return written, err
	}
	modified, err := json.Marshal(to)
	if err != nil {
		return written, err
	}
	changes, err := jsonpatch.CreateMergePatch(original, modified)
	if err != nil {
		return written, err
	}
	return client.Patch(ctx, name, types.MergePatchType, changes, options, subresources...)
}
