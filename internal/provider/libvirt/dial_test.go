package libvirt

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func newKey(t *testing.T) (ssh.Signer, []byte) {
	_, key, err := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(key)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	if err := errors.Join(err, signerErr, blockErr); err != nil {
		t.Fatal(err)
	}
	return signer, pem.EncodeToMemory(block)
}

// serve handles each connection until the test ends, and returns the address.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// sshAccount starts an SSH server that forwards the system's socket to the daemon, by section 2.4 of OpenSSH's PROTOCOL.
func (l lab) sshAccount() cloud.Account {
	hostKey, _ := newKey(l.t)
	user, userPEM := newKey(l.t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if conn.User() != "remuda" || ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(user.PublicKey()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	address := serve(l.t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for wanted := range channels {
			forward(wanted, l.Socket)
		}
	})
	other, _ := newKey(l.t)
	// This is the output of ssh-keyscan, as an editor on Windows saves it.
	hosts := "\ufeff# a comment\r\n" + knownhosts.Line([]string{"other.example"}, other.PublicKey()) + "\r\n" + knownhosts.Line([]string{address}, hostKey.PublicKey()) + "\r\n"
	return cloud.Account{
		Endpoint: "qemu+ssh://remuda@" + address + "/system",
		Secret:   map[string][]byte{"privateKey": []byte(strings.ReplaceAll(string(userPEM), "\n", "\r\n")), "knownHosts": []byte(hosts)},
	}
}

func forward(wanted ssh.NewChannel, socket string) {
	var target struct {
		Path, Reserved string
		Unused         uint32
	}
	if wanted.ChannelType() != "direct-streamlocal@openssh.com" || ssh.Unmarshal(wanted.ExtraData(), &target) != nil || target.Path != "/run/libvirt/libvirt-sock" {
		_ = wanted.Reject(ssh.ConnectionFailed, "open failed")
		return
	}
	daemon, err := net.Dial("unix", socket)
	if err != nil {
		_ = wanted.Reject(ssh.ConnectionFailed, "open failed")
		return
	}
	channel, requests, err := wanted.Accept()
	if err != nil {
		_ = daemon.Close()
		return
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(daemon, channel); _ = daemon.Close() }()
	go func() { _, _ = io.Copy(channel, daemon); _ = channel.Close() }()
}

func TestEachTransportMakesAMachineAndOutlivesTheDaemon(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	for _, account := range []cloud.Account{l.account(), l.sshAccount(), {Endpoint: l.SocketURI()}} {
		m := l.machineOf(account, "")
		m.Create()
		l.Kill()
		if got, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation}); err == nil {
			t.Errorf("%s: without a daemon List returned %+v", account.Endpoint, got)
		}
		l.Resume()
		m.Listed()
		m.Delete()
		m.WantEmpty()
	}
}

func TestAPeerThatIsNotTheAccountsIsRejected(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	stranger, strangerPEM := newKey(t)
	unknownCA, wrongUser, wrongHost, wrongSocket := l.account(), l.sshAccount(), l.sshAccount(), l.sshAccount()
	unknownCA.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	wrongUser.Secret["privateKey"] = strangerPEM
	address := strings.TrimSuffix(strings.TrimPrefix(wrongHost.Endpoint, "qemu+ssh://remuda@"), "/system")
	wrongHost.Secret["knownHosts"] = []byte(knownhosts.Line([]string{address}, stranger.PublicKey()))
	wrongSocket.Endpoint += "?socket=/run/other"
	for want, account := range map[string]cloud.Account{
		"certificate signed by unknown authority":                 unknownCA,
		"it rejects the account's privateKey for the user remuda": wrongUser,
		"is not the one in the account's knownHosts":              wrongHost,
		"opening /run/other as remuda":                            wrongSocket,
	} {
		if err := l.machineOf(account, "").TryCreate(); err == nil || !strings.Contains(err.Error(), want) || len(l.Domains()) > 0 {
			t.Errorf("Ensure returned %v, want %q", err, want)
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	signer, key := newKey(t)
	line := knownhosts.Line([]string{"kvm.example"}, signer.PublicKey())
	withHosts := func(hosts string) cloud.Account {
		return cloud.Account{Endpoint: "qemu+ssh://a@kvm.example/system", Secret: map[string][]byte{"privateKey": key, "knownHosts": []byte(hosts)}}
	}
	second := withHosts(line)
	second.ServiceEndpoints = map[string]string{"second": "qemu+ssh://a@kvm.example:2222/system"}
	for want, account := range map[string]cloud.Account{
		"needs an endpoint":             {},
		"its URL must be":               {Endpoint: "qemu:///system"},
		"has no tls.crt and no tls.key": {Endpoint: "qemu+tls://kvm.example/system"},
		"are not a PEM certificate":     {Endpoint: "qemu+tls://kvm.example/system", Secret: map[string][]byte{"tls.crt": key, "tls.key": key}},
		"has no knownHosts":             withHosts(""),
		"is not what ssh-keyscan":       withHosts("kvm.example ssh-ed25519"),
		"only plain host keys":          withHosts(line + "\n@revoked " + line),
		"the hypervisor second: the account's knownHosts has no line for [kvm.example]:2222": second,
	} {
		if _, err := New().Connect(t.Context(), account); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Connect returned %v, want %q", err, want)
		}
	}
}

func TestACallEndsWithItsContextWhileTheDialHangs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	socket := serve(t, "unix", filepath.Join(t.TempDir(), "s"), func(conn net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	m := providertest.NewMachine(t, New(), cloudtest.Backend{Account: cloud.Account{Endpoint: "qemu+unix:///system?socket=" + socket}}, config(""))
	if _, err := m.Cloud.Ensure(ctx, m.Ref, m.Boot); !errors.Is(err, context.Canceled) {
		t.Errorf("Ensure returned %v", err)
	}
}

func TestAConnectionThatFallsSilentIsReplaced(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	silence := make(chan func(), 2)
	socket := serve(t, "unix", filepath.Join(l.Dir, "proxy"), func(conn net.Conn) {
		daemon, err := net.Dial("unix", l.Socket)
		if err != nil {
			return
		}
		silence <- func() { _ = daemon.Close() }
		go func() { _, _ = io.Copy(conn, daemon) }()
		_, _ = io.Copy(daemon, conn)
		_, _ = io.Copy(io.Discard, conn)
	})
	m := l.machineOf(cloud.Account{Endpoint: "qemu+unix:///system?socket=" + socket}, "")
	m.Create()
	(<-silence)()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if progress, err := m.Cloud.Delete(ctx, m.Ref); progress.Done || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Delete = %+v, %v", progress, err)
	}
	m.Delete()
	m.WantEmpty()
}
