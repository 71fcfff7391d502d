package fakecluster

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync/atomic"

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

// Serve has a fake client give out names, UIDs, generations and versions, and refuse a write to an outdated version.
func Serve(client *clienttesting.Fake, tracker clienttesting.ObjectTracker) {
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		stamp(action.(clienttesting.CreateAction).GetObject().(Object), nil)
		return false, nil, nil
	})
	client.PrependReactor("update", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := action.(clienttesting.UpdateAction).GetObject().(Object)
		stored, err := tracker.Get(action.GetResource(), action.GetNamespace(), object.GetName())
		if err != nil {
			return true, nil, err
		}
		if version := object.GetResourceVersion(); version != "" && version != stored.(Object).GetResourceVersion() {
			return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), object.GetName(), errors.New("the object has been modified"))
		}
		stamp(object, stored.(Object))
		return false, nil, nil
	})
}

// Writes returns the writes that a fake client has been asked for, each as "VERB RESOURCE[/SUBRESOURCE] NAME", and forgets them.
func Writes(client *clienttesting.Fake) (writes []string) {
	for _, action := range client.Actions() {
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
