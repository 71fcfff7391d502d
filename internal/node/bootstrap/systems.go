package bootstrap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// system is what differs between the built-in profiles. A profile that extends none has the zero value.
type system struct {
	packages []string
	// platformPackages are added on the provider of that name.
	platformPackages map[string]string
	// maskedUnits would block pods' traffic.
	maskedUnits []string
	// resolvConf is set where /etc/resolv.conf names a stub resolver on loopback, which pods cannot reach.
	resolvConf string
	ppc64le    bool
}

const upstreamResolvConf = "/run/systemd/resolve/resolv.conf"

var redHat = system{
	packages:         []string{"conntrack-tools", "ethtool", "iptables", "socat", "tar"},
	platformPackages: map[string]string{"nutanix": "iscsi-initiator-utils", "kubeVirt": "qemu-guest-agent"},
	maskedUnits:      []string{"firewalld.service", "nm-cloud-setup.service", "nm-cloud-setup.timer"},
	ppc64le:          true,
}

var systems = map[string]system{
	v1beta1.ProfileUbuntu: {
		packages:         []string{"ca-certificates", "conntrack", "curl", "ethtool", "iptables", "kmod", "socat"},
		platformPackages: map[string]string{"nutanix": "open-iscsi", "kubeVirt": "qemu-guest-agent"},
		maskedUnits:      []string{"ufw.service"},
		resolvConf:       upstreamResolvConf,
		ppc64le:          true,
	},
	v1beta1.ProfileFlatcar:      {resolvConf: upstreamResolvConf},
	v1beta1.ProfileRHEL:         redHat,
	v1beta1.ProfileRockyLinux:   redHat,
	v1beta1.ProfileAmazonLinux2: {packages: redHat.packages},
}

// withoutIgnition are the providers from whose user data Ignition does not read.
var withoutIgnition = []string{"openNebula", "bareMetal"}

func usesIgnition(profile *v1beta1.OperatingSystemProfileSpec) bool {
	return profile.Extends == v1beta1.ProfileFlatcar || profile.Format == v1beta1.FormatIgnition
}

// Incompatibility says why a profile cannot work with a provider and OS settings, or returns "".
func Incompatibility(profile *v1beta1.OperatingSystemProfileSpec, provider string, os *v1beta1.OSSpec) string {
	base, flatcar := profile.Extends, profile.Extends == v1beta1.ProfileFlatcar
	architecture := cmp.Or(os.Architecture, "amd64")
	if provider == "powerVS" {
		architecture = "ppc64le"
	}
	switch {
	case base != "" && architecture == "ppc64le" && !systems[base].ppc64le:
		return fmt.Sprintf("%s is not built for ppc64le", base)
	case base == v1beta1.ProfileAmazonLinux2 && !slices.Contains([]string{"aws", "simulated", "userProvisioned"}, provider):
		return fmt.Sprintf("amzn2 runs on aws, not on %s", provider)
	case usesIgnition(profile) && slices.Contains(withoutIgnition, provider):
		return fmt.Sprintf("the profile needs Ignition, which cannot read the user data that %s passes", provider)
	case flatcar && os.Updates == v1beta1.UpdatesOnFirstBoot:
		return "flatcar has no packages to upgrade, so updates cannot be OnFirstBoot"
	case !flatcar && os.Updates == v1beta1.UpdatesAutomatic:
		return "only flatcar updates itself, so updates cannot be Automatic"
	default:
		return ""
	}
}

func (in Input) packages() []string {
	if in.Machine.Spec.OS.Software == v1beta1.SoftwarePreinstalled {
		return nil
	}
	system := systems[in.Profile.Extends]
	packages := slices.Concat(system.packages, in.Profile.Packages)
	if extra := system.platformPackages[in.Machine.Spec.Provider.Name()]; extra != "" {
		packages = append(packages, extra)
	}
	return packages
}

func (in Input) maskedUnits() []string {
	if in.Profile.Extends == v1beta1.ProfileFlatcar && in.Machine.Spec.OS.Updates != v1beta1.UpdatesAutomatic {
		return []string{"update-engine.service", "locksmithd.service"}
	}
	return systems[in.Profile.Extends].maskedUnits
}
