package apiserver

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/internal/keyed"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A write costs processor time in proportion to its body and to the object that it changes. One namespace has at most
// bytesAtOnce of them in progress, so a large write runs alone, and leaves the other cores to other namespaces.
const bytesAtOnce, leastBytes = 64 << 10, 4 << 10

var remudaServiceAccounts = serviceaccount.MakeNamespaceGroupName(v1beta1.SystemNamespace)

// turns queues each namespace's writes. Priority and fairness cannot, since it takes all writes to cost the same.
type turns struct {
	storedSize func(resource, namespace, name string) int64
	bytes      *keyed.Semaphore[string]
}

func newTurns(storedSize func(resource, namespace, name string) int64) *turns {
	return &turns{storedSize: storedSize, bytes: keyed.NewSemaphore[string](bytesAtOnce)}
}

// wait is a registry.Queue. Remuda's controllers pass, as their workers bound them, and so does what has no namespace.
func (t *turns) wait(ctx context.Context, size int) (done func(), err error) {
	info, _ := request.RequestInfoFrom(ctx)
	if user, known := request.UserFrom(ctx); info.Namespace == "" || (known && slices.Contains(user.GetGroups(), remudaServiceAccounts)) {
		return func() {}, nil
	}
	weight := min(max(int64(size)+t.storedSize(info.Resource, info.Namespace, info.Name), leastBytes), bytesAtOnce)
	if done, err = t.bytes.Acquire(ctx, info.Namespace, weight); err != nil {
		return nil, apierrors.NewTooManyRequests("the request timed out behind the other writes to the namespace "+info.Namespace, 1)
	}
	return done, nil
}
