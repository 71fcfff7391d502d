package validation

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const maxMounts = 32

var (
	mountPoint  = newTextFormat(`(/[\w.+@-]+)+`, "an absolute path of letters, digits and ._+@-")
	blockDevice = newTextFormat(`/dev(/[\w.:+@-]+)+`, "a path below /dev")
	// systemDirectories are in use while a disk is being mounted.
	systemDirectories = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/opt/remuda", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/lib/remuda"}
)

func (c *checker) mounts(at *field.Path, mounts []v1beta1.Mount) {
	c.maxItems(at, len(mounts), maxMounts)
	paths, disks := map[string]bool{}, map[string]bool{}
	for i, mount := range mounts[:min(len(mounts), maxMounts)] {
		at := at.Index(i)
		mountPoint.require(c, at.Child("path"), mount.Path)
		c.check(mount.Path == "" || path.Clean(mount.Path) == mount.Path, at.Child("path"), mount.Path, "must be a clean path")
		c.forbid(mount.Path != "" && slices.ContainsFunc(systemDirectories, func(dir string) bool {
			return strings.HasPrefix(mount.Path+"/", dir+"/") || strings.HasPrefix(dir, mount.Path+"/")
		}), at.Child("path"), "the running system needs this directory; choose one such as /var/lib/containerd or /mnt/data")
		c.distinct(at.Child("path"), mount.Path, paths)
		c.exactlyOne(at, "disk and device", mount.Disk != "", mount.Device != "")
		blockDevice.check(c, at.Child("device"), mount.Device)
		c.distinct(at, mount.Disk+mount.Device, disks)
		c.add(oneOf(at.Child("filesystem"), mount.Filesystem, "ext4", "xfs")...)
	}
}

// validateMountedDisks checks that a provider, at path, has the disks that mounts name.
func validateMountedDisks(provider *v1beta1.ProviderSpec, mounts []v1beta1.Mount, at *field.Path) field.ErrorList {
	var c checker
	for _, mount := range mounts[:min(len(mounts), maxMounts)] {
		if mount.Disk != "" && !slices.ContainsFunc(provider.DataDisks(), func(disk v1beta1.DataDisk) bool {
			return disk.Name == mount.Disk && (disk.Device != "" || disk.Size != nil)
		}) {
			c.add(field.Invalid(at, mount.Disk, "os.mounts names this data disk, and the provider has none of that name with a size; add it, or give the mount a device"))
		}
	}
	return c.errs
}
