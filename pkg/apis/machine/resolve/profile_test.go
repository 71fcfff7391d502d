package resolve

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAnAdministratorsProfileNamedDebianHidesTheBuiltInOne(t *testing.T) {
	own := &v1beta1.OperatingSystemProfile{ObjectMeta: metav1.ObjectMeta{Name: "debian"}, Spec: v1beta1.OperatingSystemProfileSpec{Extends: "ubuntu"}}
	missing, down := apierrors.NewNotFound(schema.GroupResource{}, ""), errors.New("etcd is down")
	for _, c := range []struct {
		name        string
		stored      *v1beta1.OperatingSystemProfile
		err         error
		wantExtends string
		wantErr     error
	}{
		{name: "debian", stored: own, wantExtends: "ubuntu"},
		{name: "debian", err: missing, wantExtends: "debian"},
		{name: "debian", wantExtends: "debian"},
		{name: "debian", err: down, wantErr: down},
		{name: "flatcar", err: down, wantExtends: "flatcar"},
		{name: "other", err: missing},
	} {
		got, err := Profile(c.name, func(string) (*v1beta1.OperatingSystemProfile, error) { return c.stored, c.err })
		var extends string
		if got != nil {
			extends = got.Spec.Extends
		}
		if extends != c.wantExtends || !errors.Is(err, c.wantErr) {
			t.Errorf("%+v: got a profile that extends %q, and %v", c, extends, err)
		}
	}
	if own.IsBuiltIn() || !v1beta1.BuiltInProfile("debian").IsBuiltIn() {
		t.Error("IsBuiltIn does not tell the two profiles apart")
	}
}
