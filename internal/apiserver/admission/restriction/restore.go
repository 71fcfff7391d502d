package restriction

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// MayRestore judges a restore, which passes no other admission. Whoever asks for one must be able to set the hold,
// to write any field, and to read the Secrets that its objects name.
func (p *Plugin) MayRestore(ctx context.Context, who user.Info, objects ...registry.Object) error {
	reviewOf := func(object registry.Object, namespace string) *review {
		resource := v1beta1.SchemeGroupVersion.WithResource(installation.RestoreResource)
		return p.review(admission.NewAttributesRecord(object, nil, schema.GroupVersionKind{}, namespace, "", resource, "", admission.Create, nil, false, who))
	}
	r := reviewOf(nil, "")
	setHold := permission{verb: "update", resource: "configmaps", name: installation.ConfigMapName, namespace: v1beta1.SystemNamespace}
	for _, needed := range []permission{adopt, privileged, setHold} {
		if err := r.run(ctx, func(ctx context.Context) error { return r.require(ctx, needed, "a restore") }); err != nil {
			return err
		}
	}
	for _, object := range objects {
		if err := r.run(ctx, reviewOf(object, object.GetNamespace()).checkSecrets); err != nil {
			return err
		}
	}
	return nil
}

// checkCreateRequest rejects the write that precedes a cloud's create call. A controller may see a recovered etcd
// before it sees the hold that came with it.
func (r *review) checkCreateRequest(ctx context.Context) error {
	m, isMachine := r.object.(*v1beta1.Machine)
	was, _ := r.old.(*v1beta1.Machine)
	if !isMachine || was == nil || m.Status.CreateRequestedAt == nil || was.Status.CreateRequestedAt != nil || !r.MayBeOnHold() {
		return nil
	}
	hold, err := r.hold(ctx)
	if hold == "" {
		return err
	}
	return reject("Remuda is on hold, so no instance can be created until the hold is released: %s", hold)
}

// RecognizeCollector marks the requests of the cluster's garbage collector. Its user differs from cluster to cluster,
// and a client that passes for it only restricts itself.
func RecognizeCollector(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodDelete {
			request = request.WithContext(registry.WithUserAgent(request.Context(), request.UserAgent()))
		}
		next.ServeHTTP(w, request)
	})
}

// checkCollection keeps the garbage collector from deleting what has an owner. It remembers a UID that it has once
// seen gone, and does not look again after a restore has brought that owner back.
func (r *review) checkCollection(ctx context.Context) error {
	if !registry.ByCollector(ctx) {
		return nil
	}
	for _, ref := range r.old.GetOwnerReferences() {
		switch owner, err := r.Registry.Owner(ctx, r.GetNamespace(), ref); {
		case errors.Is(err, registry.ErrNoOwner):
		case err != nil:
			return err
		case owner.GetDeletionTimestamp() == nil:
			return reject("its owner, the %s %s, exists", ref.Kind, ref.Name)
		}
	}
	return nil
}
