package validation

import (
	"path"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	packageName     = newTextFormat(`[A-Za-z0-9][\w.+:~=-]*`, "a package's name")
	unitName        = newTextFormat(`\w[\w:.@-]{0,200}\.(service|socket|timer|path|mount|automount|target|slice)`, "a unit's name, such as backup.timer")
	filePermissions = newTextFormat(`0?[0-7]{3}`, `three octal digits, such as "0644"`)
	releaseVersion  = newTextFormat(`\d+\.\d+\.\d+`, "three numbers, such as 2.3.4")
	rhelOrgID       = newTextFormat(`\w[\w-]*`, "letters, digits, underscores and hyphens")
)

// ValidateOperatingSystemProfile checks an OperatingSystemProfile.
func ValidateOperatingSystemProfile(profile *v1beta1.OperatingSystemProfile) field.ErrorList {
	var c checker
	spec := &profile.Spec
	if v1beta1.ReservedProfile(profile.Name) {
		c.forbid(!profile.IsBuiltIn(), specPath,
			"a built-in profile cannot be changed; create one of another name with extends: "+profile.Name)
		return c.errs
	}
	c.positiveDuration(specPath.Child("replaceWithin"), spec.ReplaceWithin)
	c.exactlyOne(specPath, "extends and format", spec.Extends != "", spec.Format != "")
	c.add(oneOf(specPath.Child("extends"), spec.Extends, v1beta1.BuiltInProfiles()...)...)
	c.add(oneOf(specPath.Child("format"), spec.Format, v1beta1.FormatCloudInit, v1beta1.FormatIgnition)...)
	packageName.each(&c, specPath.Child("packages"), spec.Packages)
	c.forbid(spec.Extends == v1beta1.ProfileFlatcar && len(spec.Packages) > 0, specPath.Child("packages"), "flatcar has no packages")

	paths := map[string]bool{}
	for i, unit := range spec.Units {
		at := specPath.Child("units").Index(i)
		unitName.require(&c, at.Child("name"), unit.Name)
		c.distinct(at.Child("name"), "/etc/systemd/system/"+unit.Name, paths)
		c.required(at.Child("content"), unit.Content)
	}
	for i, file := range spec.Files {
		c.profileFile(specPath.Child("files").Index(i), file, paths)
	}
	c.commands(specPath.Child("preInstallCommands"), spec.PreInstallCommands)
	c.commands(specPath.Child("preJoinCommands"), spec.PreJoinCommands)
	c.kubeletConfig(specPath.Child("kubeletConfig"), spec.KubeletConfig)
	c.kubeletFlags(specPath.Child("kubeletFlags"), spec)
	c.credentialProviders(specPath.Child("imageCredentialProviders"), spec.ImageCredentialProviders)
	c.add(oneOf(specPath.Child("selinux"), spec.SELinux, v1beta1.SELinuxUnchanged, v1beta1.SELinuxPermissive)...)
	c.add(oneOf(specPath.Child("firewall"), spec.Firewall, v1beta1.FirewallOpenPorts, v1beta1.FirewallUnchanged, v1beta1.FirewallDisabled)...)
	releaseVersion.check(&c, specPath.Child("versions", "containerd"), spec.Versions.Containerd)
	releaseVersion.check(&c, specPath.Child("versions", "runc"), spec.Versions.Runc)
	releaseVersion.check(&c, specPath.Child("versions", "cniPlugins"), spec.Versions.CNIPlugins)

	if subscription, at := spec.Subscription, specPath.Child("subscription"); subscription != nil {
		c.forbid(spec.Extends != v1beta1.ProfileRHEL, at, "needs extends: rhel")
		rhelOrgID.require(&c, at.Child("organization"), subscription.Organization)
		c.required(at.Child("secretRef", "name"), subscription.SecretRef.Name)
		c.objectName(at.Child("secretRef", "name"), subscription.SecretRef.Name)
		c.baseURL(at.Child("satelliteURL"), subscription.SatelliteURL, "https")
		c.certificates(at.Child("caBundle"), subscription.CABundle)
	}
	return c.errs
}

func (c *checker) profileFile(at *field.Path, file v1beta1.ProfileFile, paths map[string]bool) {
	clean := path.IsAbs(file.Path) && path.Clean(file.Path) == file.Path && file.Path != "/" && !strings.ContainsFunc(file.Path, unicode.IsControl)
	c.check(clean, at.Child("path"), file.Path, "must be the absolute path of a file, without . or ..")
	c.distinct(at.Child("path"), file.Path, paths)
	c.atMostOne(at, "content and contentFrom", file.Content != "", file.ContentFrom != nil)
	if from := file.ContentFrom; from != nil {
		c.required(at.Child("contentFrom", "name"), from.Name)
		c.objectName(at.Child("contentFrom", "name"), from.Name)
		c.required(at.Child("contentFrom", "key"), from.Key)
	}
	filePermissions.check(c, at.Child("permissions"), file.Permissions)
}

func (c *checker) commands(at *field.Path, commands []string) {
	for i, command := range commands {
		c.required(at.Index(i), command)
		c.forbid(strings.ContainsRune(command, 0), at.Index(i), "may not contain a NUL character")
	}
}
