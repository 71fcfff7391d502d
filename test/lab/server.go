package lab

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/libvirt"
	"github.com/remuda-io/remuda/internal/sandbox/hypervisor"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
)

// Server is a Debian machine that an administrator has set up by hand, and no Machine owns.
type Server struct {
	Name, Address, ProviderID string
	// SSHConfig is a file for ssh -F, with which the server answers to its name.
	SSHConfig string

	lab *Lab
}

const serverUserData = `#cloud-config
hostname: %s
ssh_authorized_keys: [%q]
ssh_genkeytypes: [ed25519]
write_files: [{path: /usr/local/share/ca-certificates/mirror.crt, encoding: b64, content: %s}]
`

const sshConfig = `Host %s
HostName %s
User debian
IdentityFile %s
IdentitiesOnly yes
IdentityAgent none
BatchMode yes
ConnectTimeout 30
ServerAliveInterval 30
ServerAliveCountMax 10
StrictHostKeyChecking accept-new
UserKnownHostsFile %s
LogLevel ERROR
`

// VM describes a machine on the lab's hypervisor.
func (l *Lab) VM(memory string) *v1beta1.LibvirtSpec {
	l.t.Helper()
	h, err := hypervisor.Prepare(l.Hypervisor)
	l.must(err)
	h.Spec.Memory, h.Spec.DiskSize = new(resource.MustParse(memory)), new(resource.MustParse("12Gi"))
	return &h.Spec
}

// StartServer boots a server at an address of the lab's network below .100, and waits until it has been set up.
func (l *Lab) StartServer(name, address string, vm *v1beta1.LibvirtSpec) *Server {
	l.t.Helper()
	dir := l.t.TempDir()
	s, key := &Server{Name: name, Address: address, SSHConfig: filepath.Join(dir, "config"), lab: l}, filepath.Join(dir, "key")
	l.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	public, err := os.ReadFile(key + ".pub")
	l.must(err)
	l.must(os.WriteFile(s.SSHConfig, fmt.Appendf(nil, sshConfig, name, address, key, filepath.Join(dir, "known_hosts")), 0o600))

	ctx := l.t.Context()
	hypervisor, err := libvirt.New().Connect(ctx, cloud.Account{Endpoint: l.SocketURI(), Meter: func(next http.RoundTripper) http.RoundTripper { return next }})
	l.must(err)
	ref := cloud.Ref{Identity: cloud.Identity{Installation: "byhand", Key: strings.ReplaceAll(name, "-", "")}, Name: name, Config: v1beta1.WithDefaults(&v1beta1.ProviderSpec{Libvirt: vm})}
	boot := cloud.Boot{
		Format:    cloud.CloudInit,
		UserData:  fmt.Appendf(nil, serverUserData, name, strings.TrimSpace(string(public)), base64.StdEncoding.EncodeToString([]byte(l.Mirror.CA))),
		Addresses: []cloud.StaticAddress{{Address: netip.MustParsePrefix(address + "/24"), Gateway: netip.MustParseAddr(l.Gateway)}},
	}
	harness.Eventually(l.t, name+" to start", func() error {
		progress, err := hypervisor.Ensure(ctx, ref, boot)
		if ref.Resume = progress.Resume; err == nil && !progress.Done {
			return fmt.Errorf("it is at %+v", progress)
		} else if err == nil {
			s.ProviderID = progress.Instance.ProviderID
		}
		return err
	})
	// The provider has marked it as a Machine's.
	domain, err := l.Client.DomainLookupByName(name)
	l.must(err)
	l.must(l.Client.DomainSetMetadata(domain, int32(virt.DomainMetadataElement), nil, nil, virt.OptString{"https://machine.remuda.io/libvirt"}, virt.DomainAffectConfig|virt.DomainAffectLive))
	harness.Within(l.t, Timeout, "cloud-init on "+name, func() error {
		_, err := s.Try("test -e /var/lib/cloud/instance/boot-finished")
		return err
	})
	s.Run("update-ca-certificates")
	return s
}

// Reboot restarts the server without stopping its programs first, and waits until it answers again.
func (s *Server) Reboot() {
	s.lab.t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := s.Run(bootID)
	s.Run("systemd-run --on-active=5 --timer-property=AccuracySec=1 systemctl reboot --force --force")
	harness.Within(s.lab.t, Timeout, s.Name+" to boot again", func() error {
		time.Sleep(10 * time.Second) // each login is work for an emulated processor
		now, err := s.Try(bootID)
		if err == nil && now == before {
			return errors.New("it has not gone down yet")
		}
		return err
	})
}

// Try runs a bash script on the server as root, and returns its standard output.
func (s *Server) Try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "ssh", "-F", s.SSHConfig, s.Name, `sudo bash -euo pipefail -c "$(cat)"`)
	command.Stdin, command.Stderr = strings.NewReader(script), &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("on %s: %w\n%s%s", s.Name, err, output, stderr.String())
	}
	return string(output), err
}

// Run is Try, and fails the test.
func (s *Server) Run(script string) string {
	s.lab.t.Helper()
	output, err := s.Try(script)
	s.lab.must(err)
	return output
}
