package backup

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	clienttesting "k8s.io/client-go/testing"

	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// listSpy records the version that each list asks for, which the fake does not.
type listSpy struct {
	dynamic.Interface
	dynamic.NamespaceableResourceInterface
	at *[]string
}

func (s listSpy) Resource(of schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	s.NamespaceableResourceInterface = s.Interface.Resource(of)
	return s
}

func (s listSpy) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	*s.at = append(*s.at, string(options.ResourceVersionMatch)+"@"+options.ResourceVersion)
	return s.NamespaceableResourceInterface.List(ctx, options)
}

func TestABackupIsOfOneInstantOrNothing(t *testing.T) {
	r := newRig(t, machine("m", "", provisioned))
	var at []string
	r.client.dynamic = listSpy{Interface: r.store, at: &at}
	r.backup()
	if at = slices.Compact(at); len(at) != 2 || at[0] != "@" || !regexp.MustCompile(`^Exact@\d+$`).MatchString(at[1]) {
		t.Errorf("the kinds are listed at %q", at)
	}

	r.store.PrependReactor("list", "cloudaccounts", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") })
	var written bytes.Buffer
	_, err := r.client.Backup(t.Context(), &written)
	if fc.WantError(t, err, "listing cloudaccounts"); written.Len() > 0 {
		t.Errorf("it has written %s", &written)
	}
	r.Remove(fc.Installation(""))
	_, err = r.client.Backup(t.Context(), &written)
	fc.WantError(t, err, "has no ID")
}
