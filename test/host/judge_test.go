package host

import (
	"errors"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// testTheJudge shows that the sshd and the systemd of a computer that has joined reject what is nearly right. None of
// Remuda's code stands between.
func (c *computer) testTheJudge(keyFile string) {
	f, otherKeyFile := c.f, c.f.T.TempDir()+"/other"
	newSSHKey(f, otherKeyFile)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(c.read("/etc/ssh/ssh_host_rsa_key.pub")))
	f.Must(err)
	login := func(t *testing.T, keyFile string) (*ssh.Client, error) {
		t.Helper()
		signer, err := ssh.ParsePrivateKey(contentOf(f, keyFile))
		if err != nil {
			t.Fatal(err)
		}
		return ssh.Dial("tcp", net.JoinHostPort(c.address, "22"), &ssh.ClientConfig{
			User: "remuda", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback: ssh.FixedHostKey(hostKey), HostKeyAlgorithms: []string{ssh.KeyAlgoRSASHA256},
		})
	}

	// Without the token, a copy of the boot script's unit starts nothing.
	f.Eventually("the boot script to remove its token", func() error {
		if c.read("/etc/remuda/token") != "" {
			return errors.New("it is still there")
		}
		return nil
	})
	unit := c.read("/etc/systemd/system/remuda-bootstrap.service")
	c.write("/etc/systemd/system/right.service", unit)
	c.write("/etc/systemd/system/wrong.service", strings.Replace(unit, "ExecStart=", "Exec=", 1))

	f.T.Run("TheJudge", func(t *testing.T) {
		if _, err := login(t, otherKeyFile); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
			t.Errorf("a login with another key: %v", err)
		}
		client, err := login(t, keyFile)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = client.Close() }()
		start := func(name string) ([]byte, error) {
			session, err := client.NewSession()
			if err != nil {
				return nil, err
			}
			return session.CombinedOutput("sudo -n systemctl start " + name)
		}
		if output, err := start("right"); err != nil {
			t.Errorf("starting Remuda's unit: %v: %s", err, output)
		}
		if output, err := start("wrong"); err == nil || !strings.Contains(string(output), "bad unit file setting") {
			t.Errorf("starting it with a misspelled setting: %v: %s", err, output)
		}
	})
}
