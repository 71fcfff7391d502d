package userprovisioned

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/remuda-io/remuda/internal/provider/internal/metered"
	"github.com/remuda-io/remuda/internal/provider/internal/sshlogin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const commandTimeout = time.Minute

// run runs a command as root.
func (c *connection) run(ctx context.Context, host *v1beta1.Host, command string, stdin []byte) error {
	if c.signer == nil {
		return cloud.Errorf(cloud.Unauthorized, "the account's Secret has no %s", sshlogin.PrivateKey)
	}
	call := sshCall{signer: c.signer, settings: v1beta1.WithDefaults(host.Spec.SSH), command: command, stdin: stdin}
	address := cmp.Or(host.Spec.SSH.Address, net.JoinHostPort(host.Spec.Addresses[0], "22"))
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":22"
	}
	return metered.Call(ctx, c.meter, "ssh", func() error { return call.run(ctx, address) })
}

type sshCall struct {
	signer   ssh.Signer
	settings *v1beta1.HostSSH
	command  string
	stdin    []byte
}

// explanation picks out the lines that host.sh and sudo print. Other output could contain anything.
var explanation = regexp.MustCompile(`(?m)^(?:remuda: (.{1,200})|(sudo: .{1,200}))$`)

func (s sshCall) run(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	client, err := s.login(ctx, address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = client.Close() })
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	session.Stdin = bytes.NewReader(s.stdin)
	if client.User() != "root" {
		s.command = "sudo -n " + s.command
	}
	output := &tail{}
	session.Stdout, session.Stderr = output, output
	if err := session.Run(s.command); err != nil {
		// The last line counts, since sudo may warn of something and carry on.
		if matches := explanation.FindAllStringSubmatch(output.String(), -1); matches != nil {
			last := matches[len(matches)-1]
			return errors.New(last[1] + last[2])
		}
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

const maxOutput = 64 << 10

// tail keeps the end of a command's output. Whoever has root on the host decides how much there is.
type tail struct {
	mu  sync.Mutex
	end []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = append(t.end, data...)
	t.end = t.end[max(0, len(t.end)-maxOutput):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.end)
}

func (s sshCall) login(ctx context.Context, address string) (*ssh.Client, error) {
	pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s.settings.HostKey))
	if err != nil {
		return nil, fmt.Errorf("spec.ssh.hostKey: %w", err)
	}
	login := sshlogin.Login{
		Address: address, User: s.settings.User, Signer: s.signer,
		HostKeys: []ssh.PublicKey{pinned}, HostKeySource: "spec.ssh.hostKey",
	}
	return login.Dial(ctx)
}
