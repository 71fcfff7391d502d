package quota

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

const releaseTimeout = 10 * time.Second

// Store is where all API servers keep Machines. Its reads are at least as fresh as the call.
type Store interface {
	Machines(ctx context.Context, namespace string) ([]v1beta1.Machine, error)
	Lookup(ctx context.Context, resource, namespace, name string) (registry.Object, error)
	// Reserve makes Reserved true, until release is called or any request would have ended.
	Reserve(ctx context.Context, namespace string) (release func(context.Context) error, _ error)
	Reserved(ctx context.Context, namespace string) (bool, error)
}

func limitsMachines(quota *corev1.ResourceQuota) bool {
	return len(quotav1.Mask(quota.Spec.Hard, machineResources)) > 0
}

func (p plugin) limited(namespace string) bool {
	quotas, _ := p.quotas.ResourceQuotas(namespace).List(labels.Everything()) // listing a cache cannot fail
	return slices.ContainsFunc(quotas, limitsMachines)
}

func (p plugin) stored(ctx context.Context, namespace, name string) bool {
	_, err := p.store.Lookup(ctx, "machines", namespace, name)
	return err == nil
}

// reserve keeps a recount from giving a charge back while its Machine is on the way to etcd, however long that takes.
// If the request ends and the Machine is not there, it may still arrive, so the reservation is left to lapse.
func (p plugin) reserve(ctx context.Context, a admission.Attributes) (settle func(admitted bool), _ error) {
	m, isMachine := a.GetObject().(*v1beta1.Machine)
	if !isMachine || a.GetOperation() != admission.Create || a.IsDryRun() || !p.limited(a.GetNamespace()) {
		return func(bool) {}, nil
	}
	namespace, name := a.GetNamespace(), m.Name
	release, err := p.store.Reserve(ctx, namespace)
	return func(admitted bool) {
		context.AfterFunc(ctx, func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
			defer cancel()
			if !admitted || p.stored(ctx, namespace, name) {
				_ = release(ctx) // it lapses anyway
			}
		})
	}, err
}
