package bootstrap

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const containerdService = `[Unit]
Description=containerd
After=network.target
[Service]
Type=notify
Environment=PATH=/opt/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
EnvironmentFile=/etc/remuda/proxy.env
ExecStart=/opt/bin/containerd --config /etc/containerd/config.toml
Restart=always
RestartSec=5
Delegate=yes
KillMode=process
OOMScoreAdjust=-999
LimitNOFILE=1048576
TasksMax=infinity
[Install]
WantedBy=multi-user.target
`

// Flatcar's own unit stays, since it changes with the image.
const containerdDropIn = `[Service]
Environment=CONTAINERD_CONFIG=/etc/containerd/config.toml
EnvironmentFile=/etc/remuda/proxy.env
OOMScoreAdjust=-999
`

func (in Input) containerdFiles() []file {
	// Version 2 is the one that both containerd 1.x and 2.x read.
	config := "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\n"
	if in.Join.SandboxImage != "" {
		config += "sandbox_image = " + tomlString(in.Join.SandboxImage) + "\n"
	}
	if in.confinesPods() {
		config += "enable_selinux = true\n"
	}
	// Distributions build containerd to look elsewhere, and its Node is then Ready and starts no pod.
	if !in.preinstalled() {
		config += "cni.bin_dir = \"/opt/cni/bin\"\n"
	}
	config += `[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
`
	files := []file{{"/etc/containerd/config.toml", 0o644, config}, {unitDirectory + "containerd.service", 0o644, containerdService}}
	if in.Profile.Extends == v1beta1.ProfileFlatcar {
		files[1] = file{unitDirectory + "containerd.service.d/remuda.conf", 0o644, containerdDropIn}
	}
	for _, mirror := range in.Join.RegistryMirrors {
		var hosts strings.Builder
		mode := fs.FileMode(0o644)
		for _, endpoint := range mirror.Endpoints {
			hosts.WriteString("[host." + tomlString(endpoint) + "]\ncapabilities = [\"pull\", \"resolve\"]\n")
			// containerd appends /v2 to an endpoint, unless told that its path has that already.
			if parsed, err := url.Parse(endpoint); err == nil && strings.HasPrefix(parsed.Path, "/v2/") {
				hosts.WriteString("override_path = true\n")
			}
			if mirror.SecretRef != nil {
				hosts.WriteString("[host." + tomlString(endpoint) + ".header]\nauthorization = " + tomlString(in.basicAuthorization(mirror.SecretRef)) + "\n")
				mode = 0o600
			}
		}
		files = append(files, file{mirrorPath(mirror), mode, hosts.String()})
	}
	return files
}

func mirrorPath(mirror v1beta1.RegistryMirror) string {
	return "/etc/containerd/certs.d/" + mirror.Registry + "/hosts.toml"
}

// tomlString relies on JSON's escapes all being TOML's too.
func tomlString(value string) string {
	quoted, _ := json.Marshal(value) // every string can be marshalled
	return string(quoted)
}
