package fakecluster

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var scheme = runtime.NewScheme()

func init() {
	builder := runtime.NewSchemeBuilder(kubescheme.AddToScheme, v1beta1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
}

// Object is a pointer to a kind of Remuda's or of Kubernetes'.
type Object interface {
	runtime.Object
	metav1.Object
}

// Pointer is the Object of a type.
type Pointer[T any] interface {
	*T
	Object
}

// Make returns an object named "NAME" or "NAMESPACE/NAME", with the fields that a line of YAML gives. Its UID is
// its name after "uid-", unless the fields have another. It panics on a mistake, so that it can stand in a table.
func Make[T any, P Pointer[T]](name, fields string, args ...any) P {
	object := P(new(T))
	utilruntime.Must(yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+fields+"}", args...), object))
	if namespace, rest, found := strings.Cut(name, "/"); found {
		object.SetNamespace(namespace)
		name = rest
	}
	object.SetName(name)
	if object.GetUID() == "" {
		object.SetUID(types.UID("uid-" + name))
	}
	kinds, _, err := scheme.ObjectKinds(object)
	utilruntime.Must(err)
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	return object
}

// OwnedBy is the member of a metadata that names an object from Make as its controller.
func OwnedBy(kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: uid-%[3]s, controller: true}]", v1beta1.SchemeGroupVersion, kind, name)
}

// Condition returns a condition as "STATUS/REASON", or "" if it is absent.
func Condition(conditions []metav1.Condition, conditionType string) string {
	if found := meta.FindStatusCondition(conditions, conditionType); found != nil {
		return string(found.Status) + "/" + found.Reason
	}
	return ""
}

// WantError fails the test unless err contains a text, or, for an empty text, is nil.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	switch {
	case text == "" && err != nil:
		t.Fatalf("got the error %q", err)
	case text != "" && (err == nil || !strings.Contains(err.Error(), text)):
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
