package bootstrap

import (
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// system is what differs between the built-in profiles. A profile that extends none has the zero value.
type system struct {
	packages []string
	// iscsi and guestAgent are packages that only some providers need.
	iscsi, guestAgent string
	// maskedUnits would block pods' traffic.
	maskedUnits []string
}

var redHat = system{
	packages:    []string{"conntrack-tools", "ethtool", "iptables", "socat", "tar"},
	iscsi:       "iscsi-initiator-utils",
	guestAgent:  "qemu-guest-agent",
	maskedUnits: []string{"firewalld.service", "nm-cloud-setup.service", "nm-cloud-setup.timer"},
}

var debian = system{
	packages:    []string{"ca-certificates", "conntrack", "curl", "ethtool", "iptables", "kmod", "socat"},
	iscsi:       "open-iscsi",
	guestAgent:  "qemu-guest-agent",
	maskedUnits: []string{"ufw.service"},
}

var systems = map[string]system{
	v1beta1.ProfileUbuntu:       debian,
	v1beta1.ProfileDebian:       debian,
	v1beta1.ProfileRHEL:         redHat,
	v1beta1.ProfileRockyLinux:   redHat,
	v1beta1.ProfileAmazonLinux2: {packages: redHat.packages},
}

func (in Input) packages() []string {
	if in.Machine.Spec.OS.Software == v1beta1.SoftwarePreinstalled {
		return nil
	}
	system := systems[in.Profile.Extends]
	packages := slices.Concat(system.packages, in.Profile.Packages)
	capabilities := in.Machine.Spec.Provider.Capabilities()
	if capabilities.ISCSI && system.iscsi != "" {
		packages = append(packages, system.iscsi)
	}
	if capabilities.QEMUGuestAgent && system.guestAgent != "" {
		packages = append(packages, system.guestAgent)
	}
	return packages
}

func (in Input) maskedUnits() []string {
	if in.Profile.Extends == v1beta1.ProfileFlatcar && in.Machine.Spec.OS.Updates != v1beta1.UpdatesAutomatic {
		return []string{"update-engine.service", "locksmithd.service"}
	}
	return systems[in.Profile.Extends].maskedUnits
}
