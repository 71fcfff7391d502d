package validation

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestIncompatibility(t *testing.T) {
	for _, c := range []struct {
		profile, provider string
		os                v1beta1.OSSpec
		want              string
	}{
		{"ubuntu", "powerVS", v1beta1.OSSpec{}, ""},
		{"amzn2", "aws", v1beta1.OSSpec{Architecture: "arm64"}, ""},
		{"amzn2", "vsphere", v1beta1.OSSpec{}, "runs on aws"},
		{"flatcar", "powerVS", v1beta1.OSSpec{}, "ppc64le"},
		{"flatcar", "bareMetal", v1beta1.OSSpec{}, "Ignition"},
		{"flatcar", "aws", v1beta1.OSSpec{Updates: v1beta1.UpdatesOnFirstBoot}, "no packages"},
		{"rhel", "aws", v1beta1.OSSpec{Updates: v1beta1.UpdatesAutomatic}, "only flatcar"},
	} {
		if got := Incompatibility(&v1beta1.BuiltInProfile(c.profile).Spec, c.provider, &c.os); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s on %s: %q, want %q", c.profile, c.provider, got, c.want)
		}
	}
}
