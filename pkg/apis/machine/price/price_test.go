package price

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAPriceIsTheSizesThenTheCloudsThenTheRates(t *testing.T) {
	rates := v1beta1.Rates{CPU: "0.025", Memory: "0.001", GPU: "1", SpotShare: "0.5"}
	for name, tc := range map[string]struct {
		change func(*Inputs)
		want   string
	}{
		"the size's":              {func(*Inputs) {}, "0.10"},
		"not on a fallback":       {func(in *Inputs) { in.Spec.Fallback = "on-demand" }, "0.2"},
		"the cloud's":             {func(in *Inputs) { in.Spec.Size = "other" }, "0.2"},
		"the rates":               {func(in *Inputs) { in.Spec.Size, in.Cloud = "", 0 }, "2.116"},
		"the rates, on spot":      {func(in *Inputs) { in.Spec.Size, in.Cloud, in.Spec.Provider.Simulated.Spot = "", 0, true }, "1.058"},
		"none without rates":      {func(in *Inputs) { in.Spec.Size, in.Cloud, in.Rates = "", 0, v1beta1.Rates{} }, ""},
		"none for unknown sizes":  {func(in *Inputs) { in.Spec.Size, in.Cloud, in.Capacity = "", 0, nil }, ""},
		"zero, where that is set": {func(in *Inputs) { in.Variants.Sizes[0].Price = "0" }, "0"},
	} {
		in := Inputs{
			Variants: v1beta1.Variants{Sizes: []v1beta1.Size{{Name: "small", Price: "0.10"}}}, Cloud: 0.2, Rates: rates,
			Spec:     &v1beta1.MachineSpec{Size: "small", Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}}},
			Capacity: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), v1beta1.ResourceGPU: resource.MustParse("2")},
		}
		if tc.change(&in); Of(in) != tc.want {
			t.Errorf("%s: got %q, want %q", name, Of(in), tc.want)
		}
	}
}

func TestWhatIsNoPrice(t *testing.T) {
	for _, text := range []string{"", "-1", "1e3", "NaN", "Inf", "0,5", "$1", ".5", "1.", "0x10", "1\n", "1234567890"} {
		if Valid(text) || Parse(text) != 0 {
			t.Errorf("%q is taken for %v", text, Parse(text))
		}
	}
}
