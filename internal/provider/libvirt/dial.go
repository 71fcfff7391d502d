package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/remuda-io/remuda/internal/provider/internal/sshlogin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// The keys of the account's Secret, beside sshlogin.PrivateKey.
const (
	certificateKey = "tls.crt"
	tlsKeyKey      = "tls.key"
	knownHostsKey  = "knownHosts"
)

// systemSocket is where libvirtd, or virtproxyd in its place, listens on the far side of SSH.
const systemSocket = "/run/libvirt/libvirt-sock"

// target is a daemon, with the credential for it.
type target struct {
	v1beta1.LibvirtURI
	// dial's context covers only the call.
	dial func(context.Context) (net.Conn, error)
}

func newTarget(account cloud.Account, endpoint string) (target, error) {
	uri, err := v1beta1.ParseLibvirtURI(endpoint)
	if err != nil {
		return target{}, cloud.Errorf(cloud.InvalidConfig, "its URL %w", err)
	}
	switch uri.Transport {
	case "tls":
		config, err := tlsConfig(account)
		return target{uri, func(ctx context.Context) (net.Conn, error) { return dialTLS(ctx, uri.Address, config) }}, err
	case "ssh":
		login, err := sshLogin(account, uri)
		return target{uri, func(ctx context.Context) (net.Conn, error) {
			return dialSSH(ctx, login, cmp.Or(uri.Socket, systemSocket))
		}}, err
	default:
		return target{uri, func(ctx context.Context) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", uri.Socket)
		}}, nil
	}
}

func tlsConfig(account cloud.Account) (*tls.Config, error) {
	if err := account.Require(certificateKey, tlsKeyKey); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(account.Credential(certificateKey)), []byte(account.Credential(tlsKeyKey)))
	if err != nil {
		return nil, cloud.Errorf(cloud.Unauthorized, "the account's %s and %s are not a PEM certificate and its key: %w", certificateKey, tlsKeyKey, err)
	}
	config := cmp.Or(account.TLS, &tls.Config{}).Clone()
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func dialTLS(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// The daemon checks the client's certificate after the handshake, and then sends a 1 or hangs up.
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil || answer[0] != 1 {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), cloud.Errorf(cloud.Unauthorized, "it rejects the account's %s; libvirt's log says why", certificateKey))
	}
	return conn, nil
}

func sshLogin(account cloud.Account, uri v1beta1.LibvirtURI) (login sshlogin.Login, err error) {
	login = sshlogin.Login{Address: uri.Address, User: uri.User, HostKeySource: "the account's " + knownHostsKey}
	if err := account.Require(sshlogin.PrivateKey, knownHostsKey); err != nil {
		return login, err
	}
	if login.Signer, err = sshlogin.Signer(account); err != nil {
		return login, err
	}
	login.HostKeys, err = pinnedKeys([]byte(account.Credential(knownHostsKey)), uri.Address)
	return login, err
}

// pinnedKeys reads a host's keys from the output of ssh-keyscan. The package knownhosts reads only files.
func pinnedKeys(text []byte, address string) (keys []ssh.PublicKey, err error) {
	name := knownhosts.Normalize(address)
	for rest := bytes.TrimPrefix(text, []byte("\ufeff")); ; {
		marker, hosts, key, _, next, err := ssh.ParseKnownHosts(rest)
		switch {
		case errors.Is(err, io.EOF) && len(keys) > 0:
			return keys, nil
		case errors.Is(err, io.EOF):
			return nil, cloud.Errorf(cloud.Unauthorized, "the account's %s has no line for %s; add what ssh-keyscan prints, without -H", knownHostsKey, name)
		case err != nil:
			return nil, cloud.Errorf(cloud.Unauthorized, "the account's %s is not what ssh-keyscan prints: %w", knownHostsKey, err)
		case marker != "":
			return nil, cloud.Errorf(cloud.Unauthorized, "the account's %s may contain only plain host keys, and has @%s", knownHostsKey, marker)
		case slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, name) }):
			keys = append(keys, key)
		}
		rest = next
	}
}

func dialSSH(ctx context.Context, login sshlogin.Login, socket string) (net.Conn, error) {
	client, err := login.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := client.DialContext(ctx, "unix", socket)
	if err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("opening %s as %s: %w", socket, login.User, err)
	}
	return tunnel{conn, client}, nil
}

// tunnel is a socket on the far side of an SSH connection, which ends with it.
type tunnel struct {
	net.Conn
	client *ssh.Client
}

func (t tunnel) Close() error { return t.client.Close() }
