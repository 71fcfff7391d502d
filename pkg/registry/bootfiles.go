package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxFetches keeps every fetch in the Machine's history. A machine fetches again only if the answer was lost.
const maxFetches = 10

// bootFiles serves a booting machine the files that its user data leaves out. It is a Connecter, because the
// bodies of those requests reach neither webhooks nor the audit log.
type bootFiles struct {
	store    *store[*v1beta1.Machine]
	limiters *limiters
}

func newBootFiles(s *store[*v1beta1.Machine]) rest.Storage {
	return &bootFiles{s, newLimiters(bootReportInterval, bootReportBurst)}
}

func (*bootFiles) New() runtime.Object                               { return &v1beta1.Machine{} }
func (*bootFiles) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }
func (*bootFiles) ConnectMethods() []string                          { return []string{http.MethodPost} }

// Destroy does nothing, because the main resource owns the store.
func (*bootFiles) Destroy() {}

func (b *bootFiles) Connect(ctx context.Context, name string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var files []byte
		// The files leave only once the fetch is on record.
		record := func(ctx context.Context, _, stored runtime.Object) (_ runtime.Object, err error) {
			m := stored.DeepCopyObject().(*v1beta1.Machine)
			files, err = b.fetch(ctx, m, r)
			return m, err
		}
		if _, _, err := b.store.actions.Update(ctx, name, rest.DefaultUpdatedObjectInfo(nil, record),
			rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{}); err != nil {
			responder.Error(err)
			return
		}
		w.Header().Set("Content-Type", "text/x-shellscript")
		_, _ = w.Write(files) // a machine that has hung up asks again
	}), nil
}

func (b *bootFiles) fetch(ctx context.Context, m *v1beta1.Machine, r *http.Request) ([]byte, error) {
	resource := v1beta1.Resource("machines/" + bootfiles.Subresource)
	if err := cmp.Or(checkBootingMachine(ctx, m), mayFetch(m)); err != nil {
		return nil, apierrors.NewForbidden(resource, m.Name, err)
	}
	if !b.limiters.allow(m.Spec.Key) {
		return nil, apierrors.NewTooManyRequests("too many fetches", int(bootReportInterval.Seconds()))
	}
	sealed, err := b.store.registry.options.BootFiles(ctx, bootfiles.ConfigMapName(m))
	if apierrors.IsNotFound(err) {
		return nil, apierrors.NewNotFound(resource, m.Name)
	} else if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	files, err := bootfiles.Open(r.Header.Get(bootfiles.KeyHeader), sealed)
	if err != nil {
		return nil, apierrors.NewForbidden(resource, m.Name, err)
	}
	// A proxy adds the address that it saw to those that its client claims, so all are kept.
	m.Record(v1beta1.HistoryFetch, time.Now(), v1beta1.Origin{
		Cause: m.OriginOf(v1beta1.HistoryCreate).Cause, RequestedBy: userOf(ctx), Message: fmt.Sprintf("its boot files, through %v", lastOf(utilnet.SourceIPs(r), 4)),
	})
	return files, nil
}

func lastOf[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

func mayFetch(m *v1beta1.Machine) error {
	fetches := 0
	for _, entry := range m.Status.History {
		if entry.Action == v1beta1.HistoryFetch {
			fetches++
		}
	}
	switch {
	case m.DeletionTimestamp != nil || m.Status.FailureReason != "":
		return errors.New("the Machine has failed, or is being deleted")
	case fetches >= maxFetches:
		return fmt.Errorf("its files have been fetched %d times; delete the Machine", fetches)
	}
	return nil
}
