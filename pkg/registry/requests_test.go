package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestAWriteIsBoundedBeforeItIsDecoded(t *testing.T) {
	for _, test := range []struct{ method, mediaType, body, want string }{
		{http.MethodPost, "application/json", `{"spec": {"node": {"taints": [{}]}}}`, ""},
		{http.MethodPost, "application/json", `{"spec": {"node": {"taints": [` + strings.Repeat("{},", 11000) + `{}]}}}`, "at most 10000 items"},
		{http.MethodPut, "application/json", `{"metadata": {"finalizers": [` + strings.Repeat(`"",`, 1000) + `""]}}`, "at most 1000 items"},
		{http.MethodPost, "application/YAML; charset=utf-8", "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 99) + "]", "aliases"},
		{http.MethodPatch, "application/apply-patch+yaml", "spec: {provider: {vsphere: {memory: '1e999999'}}}", "a quantity may have"},
	} {
		request := httptest.NewRequestWithContext(t.Context(), test.method, "/", nil)
		request.Header.Set("Content-Type", test.mediaType)
		if err := checkBody(request, []byte(test.body), reflect.TypeFor[*v1beta1.Machine](), 3<<20); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%.50s: got %v, want %q", test.body, err, test.want)
		}
	}
}

func TestAReplyHasFewErrorsAndShortOnes(t *testing.T) {
	m := &v1beta1.Machine{}
	m.Spec.Account, m.Spec.Node.Taints = strings.Repeat("x", 100_000), make([]corev1.Taint, 5000)
	errs := brief(validation.ValidateMachine(m))
	if text := errs.ToAggregate().Error(); len(errs) != maxErrors+1 || len(text) > maxErrors*maxErrorBytes || !strings.Contains(text, "spec.account") || !strings.Contains(text, "more errors") {
		t.Errorf("%d errors take %d bytes: %.300s", len(errs), len(text), text)
	}
}

func (k *kind[T]) judge(object runtime.Object) field.ErrorList {
	typed := object.(T)
	k.storeDefaults(typed)
	errs := append(k.validateAnnotations(typed), k.validate(typed)...)
	if len(errs) == 0 && k.warnings != nil {
		k.warnings(typed)
	}
	if len(errs) == 0 && k.validateUpdate != nil {
		errs = k.validateUpdate(typed, typed.DeepCopyObject().(T))
	}
	return errs
}

func FuzzValidationOfEveryKind(f *testing.F) {
	scheme, err := NewScheme()
	if err != nil {
		f.Fatal(err)
	}
	registry := New(Options{Scheme: scheme})
	for goType := range registry.kinds {
		f.Add(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "a"}, "spec": {}}`, groupVersion, goType.Elem().Name()))
	}
	examples, _ := filepath.Glob("../../artifacts/examples/*/*.yaml") // the pattern is valid
	for _, path := range append(examples, "../../test/upgrade/testdata/fleet.yaml") {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			if seed, err := yaml.YAMLToJSON([]byte(document)); err == nil {
				f.Add(seed)
			}
		}
	}
	decoder, _ := runtime.SerializerInfoForMediaType(NewSerializer(scheme).SupportedMediaTypes(), runtime.ContentTypeJSON)
	f.Fuzz(func(t *testing.T, document []byte) {
		defer testenv.Watchdog()()
		object, _, err := decoder.Serializer.Decode(document, nil, nil)
		if k, stored := registry.kinds[reflect.TypeOf(object)].(interface {
			judge(runtime.Object) field.ErrorList
		}); err == nil && stored {
			for _, err := range brief(k.judge(object)) {
				if len(err.Error()) > 4*maxErrorBytes {
					t.Errorf("an error takes %d bytes", len(err.Error()))
				}
			}
		}
	})
}
