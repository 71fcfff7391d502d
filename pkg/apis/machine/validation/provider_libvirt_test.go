package validation

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestLibvirtFields(t *testing.T) {
	checkEdits(t, "libvirt", "cpus: 2, memory: 4Gi", map[string]string{
		`cpus: 0, memory: null, diskSize: 20G`:                      "cpus memory diskSize",
		`host: "qemu+tls://example.com/system"`:                     "host",
		`storagePool: a/b, baseVolume: /etc/shadow`:                 "storagePool baseVolume",
		`baseVolume: remuda-a-b-seed.iso`:                           "baseVolume",
		`dataDisks: [{name: a, size: 1Gi}, {name: a}]`:              "dataDisks[1].name dataDisks[1].size",
		`dataDisks: [{name: abcdefghijklmnopqrstu, size: 1Gi}]`:     "dataDisks[0].name",
		`networks: [{}, {network: a, bridge: b}, {bridge: "a b"}]`:  "networks[0] networks[1] networks[2].bridge",
		`networks: [{bridge: br0, ipPools: [a, a, B]}]`:             "networks[0].ipPools[1] networks[0].ipPools[2]",
		`firmware: efi, cpuMode: host-passthrough, domainType: xen`: "firmware cpuMode domainType",
		`cpuMode: Custom`: "cpuModel",
		`cpuModel: EPYC`:  "cpuModel",
		`cpuMode: Custom, cpuModel: EPYC, firmware: UEFI, host: rack-two`: "",
	})
}

func TestLibvirtEndpoints(t *testing.T) {
	for endpoint, want := range map[string]string{
		"qemu+tls://kvm.example.com/system":                         "",
		"qemu+tls://[2001:db8::1]:16000/system":                     "",
		"qemu+ssh://remuda@kvm.example.com:2222/system":             "",
		"qemu+ssh://remuda@kvm.example.com/system?socket=/run/sock": "",
		"qemu+unix:///system?socket=/run/libvirt/libvirt-sock":      "",
		"qemu+unix:///session?socket=/run/user/1000/libvirt/sock":   "",
		"qemu:///system":                                   "must be qemu+tls",
		"qemu+unix:///system":                              "must be qemu+tls",
		"qemu+tcp://kvm.example.com/system":                "must be qemu+tls",
		"qemu+ssh://kvm.example.com/system":                "must be qemu+tls",
		"https://kvm.example.com":                          "must be qemu+tls",
		"qemu+unix:///system?socket=sock":                  "absolute path",
		"qemu+tls://kvm.example.com:70000/system":          "port between",
		"qemu+tls://kvm.example.com/system?no_verify=1":    "no parameter",
		"qemu+ssh://remuda@kvm.example.com/session":        "socket of a session",
		"qemu+ssh://remuda:hunter2@kvm.example.com/system": "password",
	} {
		errs := ValidateCloudAccount(&v1beta1.CloudAccount{Spec: v1beta1.CloudAccountSpec{
			Provider: "libvirt", Endpoint: endpoint, ServiceEndpoints: []v1beta1.ServiceEndpoint{{Name: "second", URL: endpoint}},
		}})
		if want == "" && len(errs) > 0 || want != "" && len(errs) != 2 {
			t.Errorf("%s: got %v, want %q for both fields", endpoint, errs, want)
		}
		for _, err := range errs {
			if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q", endpoint, err, want)
			}
		}
	}
}
