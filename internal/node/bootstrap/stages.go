package bootstrap

import (
	"net/url"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Stages are what a machine boots from.
type Stages struct {
	// Boot has the user data, whose only secret is the token.
	Boot cloud.Boot
	// Fetched is the script that writes the rest, for the machine to fetch. It is nil if the user data has everything.
	Fetched []byte
}

// Render returns a machine's stages. What can never work is a cloud.InvalidConfig error.
//
// The user data keeps as much as it may: a profile's files can be what brings the network up, and a machine with
// nothing to fetch boots while Remuda is down.
func Render(in Input, traits cloud.Traits) (Stages, error) {
	files, err := in.files()
	if err != nil {
		return Stages{}, cloud.Errorf(cloud.InvalidConfig, "rendering the user data: %w", err)
	}
	secret := in.secretPaths()
	first := slices.DeleteFunc(slices.Clone(files), func(f file) bool { return slices.Contains(secret, f.path) })
	boot, err := in.userData(first, len(first) < len(files), traits)
	if err == nil && CheckSize(boot, traits) != nil {
		first = slices.DeleteFunc(first, func(f file) bool { return !inFirstStage(f) })
		boot, err = in.userData(first, true, traits)
	}
	if err == nil {
		err = CheckSize(boot, traits)
	}
	if err != nil || len(first) == len(files) {
		return Stages{Boot: boot}, err
	}

	// It repeats what the user data has, so that it still completes user data that was rendered before an edit.
	fetched := writer(slices.DeleteFunc(files, func(f file) bool { return inFirstStage(f) && !slices.Contains(secret, f.path) }), boot.Format == cloud.Shell)
	if len(fetched) > bootfiles.MaxBytes {
		return Stages{}, cloud.Errorf(cloud.InvalidConfig, "the machine's files come to %d bytes when compressed, and Remuda serves at most %d; have a command download the large ones", len(fetched), bootfiles.MaxBytes)
	}
	return Stages{boot, fetched}, nil
}

// inFirstStage is true for what a machine needs to fetch the rest.
func inFirstStage(f file) bool {
	return f.path == bootstrapPath || f.path == unitDirectory+bootstrapUnit || f.path == clusterCAPath
}

// secretPaths lists the files that user data never contains.
func (in Input) secretPaths() []string {
	paths := []string{activationKeyPath}
	for _, f := range in.Profile.Files {
		if f.ContentFrom != nil {
			paths = append(paths, f.Path)
		}
	}
	for _, proxy := range []string{in.Join.Proxy.HTTPProxy, in.Join.Proxy.HTTPSProxy} {
		if parsed, err := url.Parse(in.proxyURL(proxy)); err != nil || parsed.User != nil {
			paths = append(paths, proxyPath)
		}
	}
	for _, mirror := range in.Join.RegistryMirrors {
		if mirror.SecretRef != nil {
			paths = append(paths, mirrorPath(mirror))
		}
	}
	if in.ControlPlane != nil {
		paths = append(paths, KubeadmConfigPath)
		for path := range in.ControlPlane.Files {
			paths = append(paths, path)
		}
	}
	return paths
}
