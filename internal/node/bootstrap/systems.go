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
	// nfs, selinux and modules are packages that the boot script installs if it finds the need.
	nfs, selinux, modules string
	// maskedUnits would misroute pods' traffic, and updaters change the system unasked.
	maskedUnits, updaters []string
	// upgradesAtBoot is true if the system's cloud-init installs security updates unless told not to.
	upgradesAtBoot bool
}

var dnfUpdaters = []string{"dnf-automatic.timer", "dnf-automatic-install.timer"}

var redHat = system{
	packages: []string{"conntrack-tools", "ethtool", "iptables", "socat", "tar"},
	iscsi:    "iscsi-initiator-utils", guestAgent: "qemu-guest-agent",
	nfs: "nfs-utils", selinux: "container-selinux", modules: "kernel-modules-extra",
	maskedUnits: []string{"nm-cloud-setup.service", "nm-cloud-setup.timer"}, updaters: dnfUpdaters,
}

var debian = system{
	packages: []string{"ca-certificates", "conntrack", "curl", "ethtool", "iptables", "kmod", "socat"},
	iscsi:    "open-iscsi", guestAgent: "qemu-guest-agent", nfs: "nfs-common",
	updaters: []string{"apt-daily.timer", "apt-daily-upgrade.timer", "unattended-upgrades.service"},
}

var systems = map[string]system{
	v1beta1.ProfileUbuntu:          debian,
	v1beta1.ProfileDebian:          debian,
	v1beta1.ProfileFlatcar:         {updaters: []string{"update-engine.service", "locksmithd.service"}},
	v1beta1.ProfileRHEL:            redHat,
	v1beta1.ProfileRockyLinux:      redHat,
	v1beta1.ProfileAlmaLinux:       redHat,
	v1beta1.ProfileAmazonLinux2:    {packages: redHat.packages, nfs: redHat.nfs, updaters: []string{"yum-cron.service"}, upgradesAtBoot: true},
	v1beta1.ProfileAmazonLinux2023: {packages: []string{"conntrack-tools", "ethtool", "iptables-nft", "socat", "tar"}, nfs: redHat.nfs, updaters: dnfUpdaters},
}

func (in Input) system() system { return systems[in.Profile.Extends] }

func (in Input) preinstalled() bool {
	return in.Machine.Spec.OS.Software == v1beta1.SoftwarePreinstalled
}

func (in Input) holdsUpdates() bool { return in.Machine.Spec.OS.Updates != v1beta1.UpdatesAutomatic }

func (in Input) packages() []string {
	if in.preinstalled() {
		return nil
	}
	system := in.system()
	packages := slices.Concat(system.packages, in.Profile.Packages)
	if len(system.packages) > 0 && slices.ContainsFunc(in.Machine.Spec.OS.Mounts, func(mount v1beta1.Mount) bool { return mount.Filesystem == "xfs" }) {
		packages = append(packages, "xfsprogs")
	}
	capabilities := in.Machine.Spec.Provider.Capabilities()
	if capabilities.ISCSI && system.iscsi != "" {
		packages = append(packages, system.iscsi)
	}
	if capabilities.QEMUGuestAgent && system.guestAgent != "" {
		packages = append(packages, system.guestAgent)
	}
	return packages
}

// nfsPackage leaves a client that the profile lists to the profile, with its rpcbind.
func (in Input) nfsPackage() string {
	if nfs := in.system().nfs; !slices.Contains(in.Profile.Packages, nfs) {
		return nfs
	}
	return ""
}

// selinuxPackage is the policy for containers, where Remuda installs containerd under SELinux.
func (in Input) selinuxPackage() string {
	if in.preinstalled() || in.Profile.SELinux == v1beta1.SELinuxPermissive {
		return ""
	}
	return in.system().selinux
}

// confinesPods is true if containerd gives pods SELinux labels, as Flatcar's own configuration does. The control
// plane's static pods, and Remuda's etcd, could then not write to the host's directories.
func (in Input) confinesPods() bool {
	return in.ControlPlane == nil && (in.selinuxPackage() != "" || in.Profile.Extends == v1beta1.ProfileFlatcar)
}

func (in Input) maskedUnits() []string {
	units := slices.Clone(in.system().maskedUnits)
	if in.holdsUpdates() {
		units = append(units, in.system().updaters...)
	}
	if in.Profile.Firewall == v1beta1.FirewallDisabled {
		units = append(units, "firewalld.service", "ufw.service")
	}
	return units
}
