// Package bootstrap turns a Machine and its OperatingSystemProfile into user data, and the files that it fetches.
// One static script does the work on every system, and users' text reaches it only as quoted values.
package bootstrap

import (
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Input is all that user data is created from.
type Input struct {
	Machine      *v1beta1.Machine
	Installation string
	Profile      *v1beta1.OperatingSystemProfileSpec
	// Join has its apiServerURL and caBundle filled in.
	Join  v1beta1.JoinSettings
	Token string
	// Secrets contains the value of each of SecretsNeeded.
	Secrets   map[v1beta1.SecretKeyReference][]byte
	Addresses []cloud.StaticAddress
	// ServiceRanges are the cluster's, where it publishes them.
	ServiceRanges []netip.Prefix
	// ControlPlane is nil for a worker.
	ControlPlane *ControlPlane
}

// file is a file on the machine, owned by root.
type file struct {
	path    string
	mode    fs.FileMode
	content string
}

// userData encodes files, and the token, as the machine's system and cloud take them.
func (in Input) userData(files []file, fetches bool, traits cloud.Traits) (boot cloud.Boot, err error) {
	files = append(slices.Clone(files), in.tokenFile(fetches))
	boot = cloud.Boot{Format: in.format(), Addresses: in.Addresses}
	switch boot.Format {
	case cloud.Shell:
		boot.UserData = shellInstaller(files)
	case cloud.Ignition:
		boot.UserData, err = in.ignition(files)
		if err == nil && CheckSize(boot, traits) != nil {
			boot.UserData, err = compressIgnition(boot.UserData)
		}
	default:
		boot.UserData, err = in.cloudConfig(files, false)
		if traits.GzipUserData {
			boot.UserData, boot.Gzipped = compress(boot.UserData), true
		} else if err == nil && CheckSize(boot, traits) != nil {
			boot.UserData, err = in.cloudConfig(files, true)
		}
	}
	if err != nil {
		return cloud.Boot{}, fmt.Errorf("encoding the user data: %w", err)
	}
	return boot, nil
}

// CheckSize returns a cloud.InvalidConfig error if the cloud cannot take the user data.
func CheckSize(boot cloud.Boot, traits cloud.Traits) error {
	if traits.MaxUserData > 0 && len(boot.UserData) > traits.MaxUserData {
		return cloud.Errorf(cloud.InvalidConfig, "the user data is %d bytes, and the cloud takes at most %d", len(boot.UserData), traits.MaxUserData)
	}
	return nil
}

func (in Input) format() cloud.Format {
	switch {
	case in.Machine.Spec.Provider.Capabilities().Preinstalled:
		return cloud.Shell
	case in.Profile.UsesIgnition():
		return cloud.Ignition
	default:
		return cloud.CloudInit
	}
}

// files returns every file of the machine but the token's, each path once.
func (in Input) files() ([]file, error) {
	kubelet, err := in.kubeletFiles()
	if err != nil {
		return nil, err
	}
	credentials, err := in.credentialProviderFiles()
	if err != nil {
		return nil, err
	}
	own, err := in.ownFiles()
	if err != nil {
		return nil, err
	}
	files := slices.Concat(in.hostFiles(), []file{in.settings()}, in.containerdFiles(), kubelet, credentials, in.interruptionFiles(), in.siteFiles())
	files = slices.DeleteFunc(files, func(f file) bool {
		return slices.ContainsFunc(own, func(replacement file) bool { return replacement.path == f.path })
	})
	return append(files, own...), nil
}

func (in Input) profileFiles() ([]file, error) {
	var files []file
	for _, f := range v1beta1.WithDefaults(in.Profile).Files {
		mode, err := strconv.ParseUint(f.Permissions, 8, 9)
		if err != nil {
			return nil, fmt.Errorf("the permissions of %s: %w", f.Path, err)
		}
		if f.ContentFrom != nil {
			f.Content = string(in.Secrets[*f.ContentFrom])
		}
		files = append(files, file{f.Path, fs.FileMode(mode), f.Content})
	}
	for _, unit := range in.Profile.Units {
		files = append(files, file{unitDirectory + unit.Name, 0o644, unit.Content})
	}
	return files, nil
}

// startedUnits are enabled and started just before the kubelet.
func (in Input) startedUnits() []string {
	var names []string
	for _, unit := range in.Profile.Units {
		if strings.Contains(unit.Content, "[Install]") {
			names = append(names, unit.Name)
		}
	}
	if in.watchesForInterruption() {
		names = append(names, interruptionUnit)
	}
	return names
}
