package bootstrap

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

//go:embed scripts/site.sh
var siteSource string

var siteScript = withoutComments(siteSource)

// siteFiles has the steps for time servers and data disks, which most machines do without.
func (in Input) siteFiles() []file {
	if len(in.Join.NTPServers)+len(in.Machine.Spec.OS.Mounts) == 0 {
		return nil
	}
	return []file{{"/opt/remuda/site", 0o644, siteScript}}
}

// mounts has three words for each: the directory, the filesystem, and the device or else the disk's size in bytes. A
// directory comes before those inside it.
func (in Input) mounts() (words []string) {
	mounts, disks := v1beta1.WithDefaults(&in.Machine.Spec.OS).Mounts, in.Machine.Spec.Provider.DataDisks()
	slices.SortFunc(mounts, func(a, b v1beta1.Mount) int { return strings.Compare(a.Path, b.Path) })
	for _, mount := range mounts {
		source := mount.Device
		if i := slices.IndexFunc(disks, func(disk v1beta1.DataDisk) bool { return disk.Name == mount.Disk }); i >= 0 {
			if source = cmp.Or(source, disks[i].Device); source == "" && disks[i].Size != nil {
				source = strconv.FormatInt(disks[i].Size.Value(), 10)
			}
		}
		words = append(words, mount.Path, mount.Filesystem, source)
	}
	return words
}
