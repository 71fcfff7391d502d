package bootstrap

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// shell runs commands after the boot script's settings and functions, with no other program than those that
// only read and write text.
func shell(t *testing.T, in Input, commands string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"awk", "cat", "install", "mkdir", "mv", "sha256sum"} {
		must(t, os.Symlink(tool(t, name).Path, filepath.Join(dir, name)))
	}
	steps, _, _ := strings.Cut(stepsScript, "((${#MASKED_UNITS")
	const first = `die() { echo "$*"; exit 1; }; has() { command -v "$1" >/dev/null; }; uname() { [[ $1 == -m ]] && echo x86_64 || echo 6.12; }` + "\n"
	script := strings.NewReplacer(" /etc/", " ./", ">>/etc/remuda/", ">>./", "=/opt/", "=./").Replace(hostScript + steps)
	bash := tool(t, "bash", "-euo", "pipefail", "-c", first+in.settings().content+script+commands)
	bash.Dir, bash.Env = dir, []string{"PATH=" + dir}
	output, err := bash.CombinedOutput()
	return string(output), err
}

func TestWhichPackagesAreInstalled(t *testing.T) {
	const (
		apt    = `apt-get() { [[ $1 == -q ]] || echo "${*:6}"; }; dpkg-query() { [[ " $MISSING " == *" $4 "* ]] || echo ok installed; }; `
		yum    = `yum() { echo "${*:3}"; }; rpm() { [[ " $MISSING " != *" $3 "* ]]; }; selinuxenabled() { :; }; `
		el9    = yum + `modinfo() { :; }; `
		masked = "mask rpcbind.socket rpcbind.service\n"
	)
	bridged := func(in *Input) {
		in.Machine.Spec.Provider = v1beta1.ProviderSpec{Libvirt: &v1beta1.LibvirtSpec{Networks: []v1beta1.LibvirtNetwork{{Bridge: "br0"}}}}
	}
	for _, test := range []struct {
		name, profile, system, missing string
		edit                           func(*Input)
		want                           string
	}{
		{"a stock image", "ubuntu", apt, "socat nfs-common", nil, masked + "socat nfs-common\n"},
		{"an image that needs no repository", "ubuntu", apt, "nfs-common", nil, ""},
		{"the profile's NFS client", "ubuntu", apt, "nfs-common", func(in *Input) { in.Profile.Packages = []string{"nfs-common"} }, "nfs-common\n"},
		{"an address that only the agent knows", "debian", apt, "qemu-guest-agent", bridged, "qemu-guest-agent\nstart --no-block qemu-guest-agent\n"},
		{"an address that libvirt knows", "debian", apt, "qemu-guest-agent", nil, ""},
		{"SELinux", "almalinux", el9, "container-selinux", nil, "container-selinux\n"},
		{"permissive SELinux", "rhel", el9, "container-selinux", func(in *Input) { in.Profile.SELinux = v1beta1.SELinuxPermissive }, ""},
		{"a kernel without netfilter", "rockylinux", yum, "", nil, "kernel-modules-extra-6.12\n"},
	} {
		in := input(test.profile)
		if test.edit != nil {
			test.edit(&in)
		}
		got, err := shell(t, in, test.system+`systemctl() { [[ $1 == stop ]] || echo "$*"; }; MISSING='`+test.missing+`'; install_packages`)
		if err != nil || got != test.want {
			t.Errorf("%s: got %q, %v; want %q", test.name, got, err, test.want)
		}
	}
}

func TestOnlyAnUnknownReleaseIsCheckedAgainstItsMirror(t *testing.T) {
	// The mirror has replaced both the file and its checksum.
	mirror := fmt.Sprintf(`get() { if [[ $2 == *sum ]]; then echo '%x  runc.amd64'; else echo other; fi >"$2"; }; `, sha256.Sum256([]byte("other\n")))
	for version, want := range map[string]string{"": "does not match Remuda's checksum", runcVersion: "does not match Remuda's checksum", "1.2.3": "accepted"} {
		in := input(v1beta1.ProfileUbuntu)
		in.Join.Downloads.Runc, in.Profile.Versions.Runc = "https://mirror.example", version
		if got, _ := shell(t, in, mirror+`fetch "$RUNC_URL" runc.amd64 runc.sha256sum; echo accepted`); !strings.Contains(got, want) {
			t.Errorf("runc %q: got %q", version, got)
		}
	}
}

func TestCredentialProvidersAreDownloadedOrMustBeThere(t *testing.T) {
	const install = `get() { echo "$1"; echo other >"$2"; }; install_credential_providers "${CREDENTIAL_PROVIDERS[@]}"; echo accepted`
	for _, test := range []struct{ name, before, want string }{
		{v1beta1.CredentialProviderECR, "", "/linux/amd64/ecr-credential-provider-linux-amd64 does not match Remuda's checksum"},
		{v1beta1.CredentialProviderArtifactRegistry, fmt.Sprintf(`CHECKSUMS=${CHECKSUMS/%s/%x}; `, credentialProviders[v1beta1.CredentialProviderArtifactRegistry].program.checksums["amd64"], sha256.Sum256([]byte("other\n"))), "/linux/amd64/auth-provider-gcp\naccepted"},
		{"own", "", "there is no program"},
		{"own", "install -D /dev/null credential-providers/own; ", "accepted"},
	} {
		in := input(v1beta1.ProfileUbuntu)
		in.Profile.ImageCredentialProviders = []v1beta1.ImageCredentialProvider{{Name: test.name}}
		if got, _ := shell(t, in, test.before+install); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFirewallsAreOpenedForKubernetes(t *testing.T) {
	in := input(v1beta1.ProfileRHEL)
	got, err := shell(t, in, `ufw() { printf '%s ' "$@"; echo; }; open_ufw`)
	if want := "allow proto tcp to any port 10250,10256,30000:32767,179,4240,5473 \n"; err != nil || !strings.HasPrefix(got, want) || !strings.Contains(got, "allow in on cali+ \n") {
		t.Errorf("ufw is told %q: %v", got, err)
	}

	in.ControlPlane = &ControlPlane{}
	got, err = shell(t, in, `open_firewalld .; cat policies/remuda-to-node.xml`)
	must(t, err)
	type port struct {
		Protocol string `xml:"protocol,attr"`
		Port     string `xml:"port,attr"`
	}
	var policy struct {
		Ports []port `xml:"port"`
	}
	must(t, xml.Unmarshal([]byte(got), &policy))
	for _, want := range []port{{"tcp", "10250"}, {"tcp", "2379-2380"}, {"udp", "8472"}} {
		if !slices.Contains(policy.Ports, want) {
			t.Errorf("firewalld's policy lacks %v: %s", want, got)
		}
	}
}

func TestTheNodesAddressIsFoundInItsRanges(t *testing.T) {
	const ip = `ip() {
  case "$*" in
  '-o route show default') echo 'default via 203.0.113.1 dev eth1 proto dhcp' ;;
  *' to 10.0.0.0/8') printf '%s\n' '2: eth0 inet 10.1.0.5/16 scope global' '3: eth1 inet 10.19.0.5/16 scope global' '3: eth1 inet 10.19.0.9/32 scope global' ;;
  *' to 172.16.0.0/12') echo '4: docker0 inet 172.17.0.1/16 scope global' ;;
  *' to 2001:db8::/32') echo '2: eth0 inet6 2001:db8::5/64 scope global' ;;
  esac
}
`
	for arguments, want := range map[string]string{
		"any 10.0.0.0/8":                  "--node-ip=10.19.0.5",
		"any 2001:db8::/32 10.0.0.0/8":    "--node-ip=2001:db8::5,10.19.0.5",
		"any 192.168.0.0/16":              "",
		"second 172.16.0.0/12 10.0.0.0/8": "--node-ip=10.1.0.5",
		"second 172.16.0.0/12":            "",
	} {
		bash := tool(t, "bash", slices.Concat([]string{"-c", ip + nodeAddressScript, "node-address"}, strings.Fields(arguments))...)
		bash.Env = append(bash.Environ(), "NODE_IP_FILE=/dev/stdout")
		if got, err := bash.CombinedOutput(); err != nil || string(got) != "NODE_IP="+want+"\n" {
			t.Errorf("%s: got %q, %v; want %q", arguments, got, err, want)
		}
	}
}
