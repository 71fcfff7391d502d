package bootstrap

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// What this release installs, and from where, unless told otherwise.
const (
	containerdVersion = "2.3.4"
	runcVersion       = "1.4.3"
	cniVersion        = "1.9.1"

	kubernetesURL = "https://dl.k8s.io/release"
	containerdURL = "https://github.com/containerd/containerd/releases/download"
	runcURL       = "https://github.com/opencontainers/runc/releases/download"
	cniURL        = "https://github.com/containernetworking/plugins/releases/download"
)

// download is a program's release. ARCH stands for the machine's architecture.
type download struct {
	// variable starts the names of the boot script's variables.
	variable           string
	url, version, file string
	// checksums are SHA-256s, by architecture.
	checksums map[string]string
}

var (
	containerd = download{"CONTAINERD", containerdURL, containerdVersion, "containerd-static-" + containerdVersion + "-linux-ARCH.tar.gz", map[string]string{
		"amd64": "1d0eccd52471ab75e8d4645b538f73dc635f905cd2be776366eb1036a0089595",
		"arm64": "ad21f456a69bca9c183a8bde892a7576d5d09ae88b3e376a47bde4a886037ab3",
	}}
	runc = download{"RUNC", runcURL, runcVersion, "runc.ARCH", map[string]string{
		"amd64":   "f6ae8efc0fa40079e1475e97cbe9d1bd3f106a28d6af78a11d9f1bd565515e60",
		"arm64":   "633301e2e32f8a5ad54031aab4901eb00308bec677dd15faa2751e8f9dab5ca4",
		"ppc64le": "9a10f813733a5bdf740e9513a210d817bec08cab6939913a25362e5c5915fbdc",
	}}
	cniPlugins = download{"CNI", cniURL, cniVersion, "cni-plugins-linux-ARCH-v" + cniVersion + ".tgz", map[string]string{
		"amd64": "b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303",
		"arm64": "56171987d3947707c3563db2f4001bccaf50fd63468611b9f3cbecb1375ee7ec",
	}}
)

// from returns the download from a mirror and at a version, either of which may be empty. The checksums hold for any mirror.
func (d download) from(mirror, version string) download {
	if d.url = cmp.Or(mirror, d.url); version != "" && version != d.version {
		d.version, d.checksums = version, nil
	}
	return d
}

// checksumLines are as sha256sum prints them, for files in a folder for each architecture.
func (d download) checksumLines() string {
	var lines strings.Builder
	for _, architecture := range slices.Sorted(maps.Keys(d.checksums)) {
		lines.WriteString(d.checksums[architecture] + "  " + architecture + "/" + strings.ReplaceAll(d.file, "ARCH", architecture) + "\n")
	}
	return lines.String()
}

func (in Input) setDownloads(v *variables) {
	mirrors, versions := in.Join.Downloads, in.Profile.Versions
	var checksums strings.Builder
	for _, d := range []download{
		{variable: "KUBERNETES", url: cmp.Or(mirrors.Kubernetes, kubernetesURL), version: in.Machine.Spec.KubernetesVersion},
		containerd.from(mirrors.Containerd, versions.Containerd), runc.from(mirrors.Runc, versions.Runc), cniPlugins.from(mirrors.CNIPlugins, versions.CNIPlugins),
	} {
		v.set(d.variable+"_URL", strings.TrimRight(d.url, "/"))
		v.set(d.variable+"_VERSION", strings.TrimPrefix(d.version, "v"))
		checksums.WriteString(d.checksumLines())
	}
	var providers []string
	for _, provider := range in.Profile.ImageCredentialProviders {
		program := credentialProviders[provider.Name].program
		providers = append(providers, provider.Name, program.url+program.file)
		checksums.WriteString(program.checksumLines())
	}
	v.list("CREDENTIAL_PROVIDERS", providers)
	v.set("CHECKSUMS", checksums.String())
}
