package validation

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestKubeletFlagsAndCredentialProviders(t *testing.T) {
	for spec, want := range map[string]string{
		`kubeletFlags: ["--v=4", "--root-dir=/srv/it's here"]`: "[]",
		`kubeletFlags: ["--v"]`:                                "--name=value",
		`kubeletFlags: ["--v=4\n[Service]"]`:                   "--name=value",
		`kubeletFlags: ["--anonymous-auth=true"]`:              "is set by Remuda",
		`kubeletFlags: ["--max-pods=5"]`:                       "kubeletConfig",
		`imageCredentialProviders: [{name: auth-provider-gcp}, {name: own, matchImages: ["*.example.com:5000/team"]}]`: "[]",
		`imageCredentialProviders: [{name: own}]`:                                                                        "matchImages: Required",
		`imageCredentialProviders: [{name: ../own, matchImages: [example.com]}]`:                                         "without a directory",
		`imageCredentialProviders: [{name: own, matchImages: ["https://example.com"]}]`:                                  "a registry's host",
		`imageCredentialProviders: [{name: auth-provider-gcp}], kubeletFlags: ["--image-credential-provider-config=/x"]`: "follows from",
	} {
		var profile v1beta1.OperatingSystemProfile
		if err := yaml.UnmarshalStrict([]byte("spec: {extends: ubuntu, "+spec+"}"), &profile); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(ValidateOperatingSystemProfile(&profile)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
