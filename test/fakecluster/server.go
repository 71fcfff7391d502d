package fakecluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
)

var versions atomic.Int64

// stamp gives an object what an API server would, as Kubernetes' API conventions describe it. Stored is nil on create.
func stamp(object, stored Object) {
	version := strconv.FormatInt(versions.Add(1), 10)
	object.SetResourceVersion(version)
	if stored == nil {
		object.SetName(cmp.Or(object.GetName(), object.GetGenerateName()+version))
		object.SetUID(cmp.Or(object.GetUID(), types.UID("uid-"+version)))
		object.SetGeneration(max(1, object.GetGeneration()))
		object.SetCreationTimestamp(cmp.Or(object.GetCreationTimestamp(), metav1.Now()))
		return
	}
	object.SetUID(cmp.Or(object.GetUID(), stored.GetUID()))
	object.SetCreationTimestamp(stored.GetCreationTimestamp())
	object.SetGeneration(stored.GetGeneration())
	if !equality.Semantic.DeepEqual(specOf(object), specOf(stored)) {
		object.SetGeneration(stored.GetGeneration() + 1)
	}
}

func specOf(object Object) any {
	if loose, ok := object.(runtime.Unstructured); ok {
		return loose.UnstructuredContent()["spec"]
	}
	if spec := reflect.ValueOf(object).Elem().FieldByName("Spec"); spec.IsValid() {
		return spec.Interface()
	}
	return nil
}

// Serve has a fake client give out names, UIDs, generations and versions, and reject a write to an outdated version.
func Serve(client *clienttesting.Fake, tracker clienttesting.ObjectTracker) {
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		create := action.(clienttesting.CreateActionImpl)
		stamp(create.GetObject().(Object), nil)
		return len(create.CreateOptions.DryRun) > 0, create.GetObject(), nil
	})
	client.PrependReactor("update", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := action.(clienttesting.UpdateAction).GetObject().(Object)
		stored, err := tracker.Get(action.GetResource(), action.GetNamespace(), object.GetName())
		if err != nil {
			return true, nil, err
		}
		err = succeed(action, object, stored.(Object))
		return err != nil, nil, err
	})
	client.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		request := action.(clienttesting.PatchAction)
		if request.GetPatchType() != types.MergePatchType {
			return false, nil, nil
		}
		stored, err := tracker.Get(action.GetResource(), action.GetNamespace(), request.GetName())
		if err != nil {
			return true, nil, err
		}
		object, err := merge(stored, request.GetPatch())
		if err == nil {
			err = succeed(action, object, stored.(Object))
		}
		if err != nil {
			return true, nil, err
		}
		return true, object, tracker.Update(action.GetResource(), object, action.GetNamespace())
	})
}

// succeed makes an object the next version of the stored one, unless it derives from an earlier one.
func succeed(action clienttesting.Action, object, stored Object) error {
	if version := object.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return apierrors.NewConflict(action.GetResource().GroupResource(), object.GetName(), errors.New("the object has been modified"))
	}
	stamp(object, stored)
	return nil
}

func merge(stored runtime.Object, patch []byte) (Object, error) {
	original, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}
	object := reflect.New(reflect.TypeOf(stored).Elem()).Interface().(Object)
	return object, json.Unmarshal(merged, object)
}

// Writes returns the writes that a fake client has been asked for, each as "VERB RESOURCE[/SUBRESOURCE] NAME", and forgets them.
func Writes(client *clienttesting.Fake) (writes []string) {
	for _, action := range client.Actions() {
		if create, ok := action.(clienttesting.CreateActionImpl); ok && len(create.CreateOptions.DryRun) > 0 {
			continue
		}
		var name string
		switch action := action.(type) {
		case clienttesting.CreateAction: // and update
			name = cmp.Or(action.GetObject().(Object).GetName(), action.GetObject().(Object).GetGenerateName())
		case clienttesting.PatchAction:
			name = action.GetName()
		case clienttesting.DeleteAction:
			name = action.GetName()
		default:
			continue
		}
		resource := action.GetResource().Resource
		if action.GetSubresource() != "" {
			resource += "/" + action.GetSubresource()
		}
		writes = append(writes, fmt.Sprintf("%s %s %s", action.GetVerb(), resource, name))
	}
	client.ClearActions()
	return writes
}
