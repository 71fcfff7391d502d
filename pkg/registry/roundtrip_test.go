package registry

import (
	"fmt"
	"math/rand"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/apitesting/roundtrip"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestEveryKindSurvivesARoundTrip(t *testing.T) {
	scheme, err := NewScheme()
	if err != nil {
		t.Fatal(err)
	}
	codecs := serializer.NewCodecFactory(scheme)
	own := func(serializer.CodecFactory) []any {
		return []any{
			func(raw *runtime.RawExtension, c randfill.Continue) {
				raw.Raw = fmt.Appendf(nil, `{"a":[%d,null],"b":{}}`, c.Uint64())
			},
			func(duration *v1beta1.Duration, c randfill.Continue) {
				seconds := 60 + c.Intn(1e6)
				*duration = v1beta1.Duration{Duration: time.Duration(seconds) * time.Second, Text: []string{"", fmt.Sprint(seconds, "s")}[c.Intn(2)]}
			},
			func(value *intstr.IntOrString, c randfill.Continue) {
				*value = []intstr.IntOrString{intstr.FromInt32(c.Int31()), intstr.FromString(c.String(0))}[c.Intn(2)]
			},
		}
	}
	filler := fuzzer.FuzzerFor(fuzzer.MergeFuzzerFuncs(metafuzzer.Funcs, own), rand.NewSource(1), codecs)
	roundtrip.RoundTripTypesWithoutProtobuf(t, scheme, codecs, filler, nil)
}
