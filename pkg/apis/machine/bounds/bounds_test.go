package bounds

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestWhatIsPastALimitIsNamedAndCanBeClamped(t *testing.T) {
	machine := func() reflect.Type { return reflect.TypeFor[*v1beta1.Machine]() }
	memory := func(value string) string { return `{"spec":{"provider":{"vsphere":{"memory":` + value + `}}}}` }
	config := func(value string) string {
		return `{"spec":{"provider":{"external":{"config":{"a": ` + value + ` }}}}}`
	}
	const quantity = "spec.provider.vsphere.memory: a quantity may have"
	for _, test := range []struct{ document, problem, clamped string }{
		{document: memory(`"16Gi"`)},
		{document: memory(`"1e18"`)},
		{document: memory(`"2Ei"`)},
		{document: `{"metadata":{"labels":{"hash":"123e456789","\u003c":"` + strings.Repeat("[", 200) + `"}}}`},
		{document: config(`["1e999999999", 1e300, ` + nested(MaxDepth-6) + `]`)},
		{document: `{"spec": ["1e999", `},
		{memory(`"1e999999999"`), quantity, memory(`"1E"`)},
		{memory(`" -1E-999999999 "`), quantity, memory(`"1n"`)},
		{memory(`1e-999999999`), quantity, memory(`"1n"`)},
		{memory(`"1\u0065999999999"`), quantity, memory(`"1E"`)},
		{memory(`"` + strings.Repeat("9", 41) + `"`), quantity, memory(`"1E"`)},
		{memory(`"1e-999999999", "memory" : "1Gi"`), quantity, memory(`"1n", "memory" : "1Gi"`)},
		{`{"status":{"capacity":{"cpu":"1e99","x":"\\","y":"1e-99"}}}`, "status.capacity.cpu: ", `{"status":{"capacity":{"cpu":"1E","x":"\\","y":"1n"}}}`},
		{`{"spec":{"provider":{"aws":{"dataVolumes":[{"size":"1e99"}]}}}}`, "dataVolumes[0].size: ", `{"spec":{"provider":{"aws":{"dataVolumes":[{"size":"1E"}]}}}}`},
		{`{"spec":{"os":{"kubeletConfig":{"kubeReserved":{"cpu":"1e99"}}}}}`, "kubeReserved.cpu: ", `{"spec":{"os":{"kubeletConfig":{"kubeReserved":{"cpu":"1E"}}}}}`},
		{config(`1e999`), "config.a: a number must fit", config(`0`)},
		{config(nested(20000)), "at most 128 levels", config(strings.Repeat("[", MaxDepth-5) + "null" + strings.Repeat("]", MaxDepth-5))},
	} {
		err := Check([]byte(test.document), machine)
		if (err == nil) != (test.problem == "") || (err != nil && (!strings.Contains(err.Error(), test.problem) || len(err.Error()) > 300)) {
			t.Errorf("%.100s: the error is %v", test.document, err)
		}
		clamped, _ := Clamp([]byte(test.document), machine)
		if test.problem == "" {
			test.clamped = test.document
		}
		if string(clamped) != test.clamped {
			t.Errorf("%.100s is clamped to %.400s", test.document, clamped)
		}
	}
}

func FuzzAClampedDocumentIsWithinTheLimits(f *testing.F) {
	for _, seed := range []string{`{"spec":{"provider":{"vsphere":{"memory":"1e-99"}}}}`, `[-1e999,"\"",{"":1}]`, `"\`, nested(130)} {
		f.Add([]byte(seed))
	}
	machine := func() reflect.Type { return reflect.TypeFor[v1beta1.Machine]() }
	f.Fuzz(func(t *testing.T, document []byte) {
		clamped, _ := Clamp(document, machine)
		if json.Valid(document) && (!json.Valid(clamped) || Check(clamped, machine) != nil) {
			t.Errorf("%s is clamped to %s", document, clamped)
		}
	})
}
