package validation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// builtForPower are the built-in profiles whose systems exist for ppc64le.
var builtForPower = []string{v1beta1.ProfileUbuntu, v1beta1.ProfileDebian, v1beta1.ProfileRHEL, v1beta1.ProfileRockyLinux, v1beta1.ProfileAlmaLinux}

// Incompatibility says why a profile cannot work on a machine, or returns "".
func Incompatibility(profile *v1beta1.OperatingSystemProfileSpec, spec *v1beta1.MachineSpec) string {
	base, provider, capabilities := profile.Extends, spec.Provider.Name(), spec.Provider.Capabilities()
	architecture := cmp.Or(capabilities.Architecture, spec.OS.Architecture, v1beta1.DefaultArchitecture)
	switch {
	case base != "" && architecture == "ppc64le" && !slices.Contains(builtForPower, base):
		return fmt.Sprintf("%s is not built for ppc64le", base)
	case (base == v1beta1.ProfileAmazonLinux2 || base == v1beta1.ProfileAmazonLinux2023) && !capabilities.AmazonLinux:
		return fmt.Sprintf("%s runs on aws, not on %s", base, provider)
	case base == v1beta1.ProfileAmazonLinux2 && needsCgroupV2(profile, spec):
		return fmt.Sprintf("amzn2 has cgroup v1, on which the kubelet %s does not start; use al2023", spec.KubernetesVersion)
	case profile.UsesIgnition() && capabilities.NoIgnition:
		return fmt.Sprintf("the profile needs Ignition, which cannot read the user data that %s passes", provider)
	case base == v1beta1.ProfileFlatcar && spec.OS.Updates == v1beta1.UpdatesOnFirstBoot:
		return "flatcar has no packages to upgrade, so updates cannot be OnFirstBoot"
	default:
		return ""
	}
}

// needsCgroupV2 follows the kubelet's failCgroupV1, which is true by default from Kubernetes 1.35 on.
func needsCgroupV2(profile *v1beta1.OperatingSystemProfileSpec, spec *v1beta1.MachineSpec) bool {
	kubelet, err := version.ParseGeneric(spec.KubernetesVersion)
	config := struct{ FailCgroupV1 bool }{err == nil && kubelet.AtLeast(version.MajorMinor(1, 35))}
	for _, raw := range [][]byte{profile.KubeletConfig.Raw, spec.OS.KubeletConfig.Raw} {
		_ = json.Unmarshal(raw, &config) // an absent one changes nothing, and validation reports a broken one
	}
	return config.FailCgroupV1
}
