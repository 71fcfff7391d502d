package sshlogin

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func newKey(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(key)
	if err = errors.Join(err, signerErr); err != nil {
		t.Fatal(err)
	}
	return signer
}

func TestALoginNeedsThePinnedHostKeyAndAnAcceptedOwnKey(t *testing.T) {
	hostKey, ours, other := newKey(t), newKey(t), newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), ours.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if server, _, _, err := ssh.NewServerConn(conn, config); err == nil {
				_ = server.Wait()
			}
		}
	}()

	for name, tc := range map[string]struct {
		signer    ssh.Signer
		pinned    []ssh.PublicKey
		rejection string
	}{
		"one of two pinned keys": {ours, []ssh.PublicKey{other.PublicKey(), hostKey.PublicKey()}, ""},
		"another host":           {ours, []ssh.PublicKey{other.PublicKey()}, "is not the one in spec.hostKey"},
		"no pinned key":          {ours, nil, "is not the one in spec.hostKey"},
		"a rejected key":         {other, []ssh.PublicKey{hostKey.PublicKey()}, "rejects the account's privateKey for the user remuda"},
	} {
		client, err := Login{Address: listener.Addr().String(), User: "remuda", Signer: tc.signer, HostKeys: tc.pinned, HostKeySource: "spec.hostKey"}.Dial(t.Context())
		if err == nil {
			_ = client.Close()
		}
		if (err == nil) != (tc.rejection == "") || !strings.Contains(fmt.Sprint(err), tc.rejection) || (cloud.KindOf(err) == cloud.Unauthorized) != (tc.signer == other) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnUnreadableKeyIsNotQuoted(t *testing.T) {
	_, err := Signer(cloud.Account{Secret: map[string][]byte{"privateKey": []byte("hunter2")}})
	if cloud.KindOf(err) != cloud.Unauthorized || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
