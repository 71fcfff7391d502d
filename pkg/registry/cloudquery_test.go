package registry

import (
	"context"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
	etcdtest "k8s.io/apiserver/pkg/storage/etcd3/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAQueryNamesTheNamespaceThatAsks(t *testing.T) {
	_, etcd := etcdtest.NewUnsecuredEtcd3TestClientServer(t)
	r := openRegistry(t, *etcd)
	ctx, cancel := context.WithCancel(request.WithNamespace(t.Context(), "team"))
	ended := make(chan struct{})
	defer func() {
		cancel()
		<-ended
	}()
	go func() {
		defer close(ended)
		_, _ = r.ask(ctx, v1beta1.CloudQuerySpec{Account: "lab"}) // nothing answers
	}()
	for {
		select {
		case <-ended:
			t.Fatal("no query was stored")
		case <-time.After(10 * time.Millisecond):
		}
		queries, err := List[*v1beta1.CloudQuery](t.Context(), r, "")
		if err != nil {
			t.Fatal(err)
		}
		if len(queries) > 0 {
			if got := queries[0].Labels[v1beta1.NamespaceLabel]; got != "team" {
				t.Errorf("the query is from %q", got)
			}
			return
		}
	}
}
