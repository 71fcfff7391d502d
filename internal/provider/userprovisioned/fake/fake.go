// Package fake is a host that runs commands over SSH, in a folder of its own.
package fake

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func NewKey(t *testing.T) (ssh.Signer, []byte) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	return signer, pem.EncodeToMemory(block)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Host is an SSH server that runs commands in the real bash, with a folder in place of /etc and /opt.
type Host struct {
	Root, Address, HostKey string
	// script is the one that the provider sends.
	script string
}

func StartHost(t *testing.T, authorized ssh.PublicKey, script string) *Host {
	t.Helper()
	hostKey, _ := NewKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), authorized.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	host := &Host{script: script, Root: t.TempDir(), Address: listener.Addr().String(), HostKey: string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))}
	// This bash stands in for the one that runs the user data, and only keeps a copy of it.
	host.Write(t, "bin/bash", "#!/bin/sh\ncase $1 in */user-data) cat \"$1\" >>\"${1%/*}/ran\" ;; *) exec /bin/bash \"$@\" ;; esac\n")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go host.serve(conn, config)
		}
	}()
	return host
}

func (h *Host) Write(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(h.Root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
}

func (h *Host) Read(name string) []byte {
	content, _ := os.ReadFile(filepath.Join(h.Root, name))
	return content
}

// Command returns nil for a line whose script it cannot move into the folder.
func (h *Host) Command(line string) *exec.Cmd {
	encode := base64.StdEncoding.EncodeToString
	moved := strings.NewReplacer("/etc/", h.Root+"/etc/", "/opt/", h.Root+"/opt/").Replace(h.script)
	before, after, found := strings.Cut(line, encode([]byte(h.script)))
	if !found {
		return nil
	}
	command := exec.Command("/bin/sh", "-c", before+encode([]byte(moved))+after)
	command.Env = []string{"PATH=" + h.Root + "/bin:" + os.Getenv("PATH")}
	return command
}

func (h *Host) serve(conn net.Conn, config *ssh.ServerConfig) {
	defer func() { _ = conn.Close() }()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		request, open := <-requests
		var payload struct{ Command string }
		if !open || ssh.Unmarshal(request.Payload, &payload) != nil {
			return
		}
		command := h.Command(payload.Command)
		if _ = request.Reply(command != nil, nil); command == nil {
			return
		}
		command.Stdin, command.Stdout, command.Stderr = channel, channel, channel.Stderr()
		_ = command.Run() // the exit status is passed on
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(command.ProcessState.ExitCode())}))
		_ = channel.Close()
	}
}
