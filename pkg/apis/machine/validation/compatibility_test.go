package validation

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestIncompatibility(t *testing.T) {
	for _, c := range []struct{ profile, spec, want string }{
		{"ubuntu", "provider: {powerVS: {}}", ""},
		{"amzn2", "provider: {aws: {}}, os: {architecture: arm64}, kubernetesVersion: 1.34.3", ""},
		{"amzn2", "provider: {aws: {}}, kubernetesVersion: 1.35.0", "cgroup v1"},
		{"amzn2", "provider: {aws: {}}, kubernetesVersion: 1.35.0, os: {kubeletConfig: {failCgroupV1: false}}", ""},
		{"al2023", "provider: {aws: {}}, kubernetesVersion: 1.37.0", ""},
		{"al2023", "provider: {vsphere: {}}", "runs on aws"},
		{"flatcar", "provider: {powerVS: {}}", "ppc64le"},
		{"flatcar", "provider: {bareMetal: {}}", "Ignition"},
		{"flatcar", "provider: {aws: {}}, os: {updates: OnFirstBoot}", "no packages"},
		{"rhel", "provider: {aws: {}}, os: {updates: Automatic}", ""},
	} {
		var spec v1beta1.MachineSpec
		if err := yaml.UnmarshalStrict([]byte("{"+c.spec+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		if got := Incompatibility(&v1beta1.BuiltInProfile(c.profile).Spec, &spec); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: %q, want %q", c.profile, c.spec, got, c.want)
		}
	}
}
