package registry

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
)

// lookups has what one create has read of other resources. Admission, the strategy and validation each want the
// account, the class and the owner, and so they see the same ones.
type lookups struct {
	created string
	// found has a func() (Object, error) for each lookup.
	found sync.Map
}

type (
	lookupsKey struct{}
	lookup     struct{ resource, namespace, name string }
)

func withLookups(ctx context.Context, created string) context.Context {
	return context.WithValue(ctx, lookupsKey{}, &lookups{created: created})
}

// Lookup is Get for an object of any resource.
func (r *Registry) Lookup(ctx context.Context, resource, namespace, name string) (Object, error) {
	read := func() (Object, error) {
		// The store would name the caller's resource in its errors, if it found it in the context.
		ctx := request.WithRequestInfo(ctx, &request.RequestInfo{APIGroup: groupVersion.Group, Resource: resource})
		object, err := r.storage[resource].(rest.Getter).Get(request.WithNamespace(ctx, namespace), name, &metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return object.(Object), nil
	}
	earlier, creating := ctx.Value(lookupsKey{}).(*lookups)
	if !creating || resource == earlier.created {
		return read()
	}
	once, _ := earlier.found.LoadOrStore(lookup{resource, namespace, name}, sync.OnceValues(read))
	object, err := once.(func() (Object, error))()
	if err != nil {
		return nil, err
	}
	return object.DeepCopyObject().(Object), nil
}
