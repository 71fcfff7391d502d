package userprovisioned

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	fakehosts "github.com/remuda-io/remuda/internal/provider/internal/hostclaim/fake"
	"github.com/remuda-io/remuda/internal/provider/userprovisioned/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

type rack struct {
	*fakehosts.Hosts
	hosts   map[string]*fake.Host
	account cloud.Account
}

func newRack(t *testing.T, size int) *rack {
	signer, pem := fake.NewKey(t)
	r := &rack{Hosts: &fakehosts.Hosts{}, hosts: map[string]*fake.Host{}}
	r.account = cloud.Account{Secret: map[string][]byte{"privateKey": pem}, Hosts: r.Hosts, Meter: func(next http.RoundTripper) http.RoundTripper { return next }}
	for i := range size {
		name, host := fmt.Sprint("host-", i), fake.StartHost(t, signer.PublicKey(), hostScript)
		r.hosts[name] = host
		r.Add(name, v1beta1.HostSpec{Addresses: []string{fmt.Sprint("192.0.2.", i+1)}, SSH: &v1beta1.HostSSH{Address: host.Address, HostKey: host.HostKey}})
	}
	return r
}

func (r *rack) instances() []string { return r.Instances("userprovisioned") }

var config = &v1beta1.ProviderSpec{UserProvisioned: &v1beta1.UserProvisionedSpec{}}

func TestConformance(t *testing.T) {
	const noListCalls, noTags = "a List call reads the Hosts and contacts none", "a claim is on one Host, and nothing copies or plants one"
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Shape: fakehosts.Shape, CreateCalls: 2,
		Start: func(t *testing.T) cloudtest.Backend {
			r := newRack(t, 3)
			return cloudtest.Backend{
				Account: r.account, Config: config, Advance: func(time.Duration) {}, Instances: r.instances,
				SideResources: func() (ran []string) {
					for name, host := range r.hosts {
						if host.Read("etc/remuda/owner") != nil {
							ran = append(ran, name)
						}
					}
					return ran
				},
				UserData: func(id string) []byte { return r.hosts[strings.Split(id, "/")[2]].Read("etc/remuda/ran") },
				SetFull:  func(full bool) { r.Edit(func(host *v1beta1.Host) { host.Spec.Unclaimable = full }) },
			}
		},
		Lacks: map[string]string{
			"SparseReplies": "a command's output has no fields",
			"ListBudget":    noListCalls, "Paging": noListCalls, "RetryAfter": noListCalls, "WrongCredentials": noListCalls, "AmbientCredentials": noListCalls,
			"Clone": noTags, "ForeignName": noTags, "Adoption": noTags, "Release": noTags, "Vanished": "a Host cannot be deleted while it is claimed",
			"InvalidConfig": "there is no image", "Quota": "there is no quota", "ExpiredLogin": "every call logs in",
			"Reboot": "SSH cannot start a host that is off", "LoadBalancers": "there are none",
		},
	})
}

var (
	ref  = cloud.Ref{Identity: cloud.Identity{Installation: "here", Key: "key"}, Name: "node", Config: config}
	boot = cloud.Boot{Format: cloud.Shell, UserData: []byte("# it's \"$HOME\"\n")}
)

func (r *rack) connect(t *testing.T) cloud.Cloud {
	t.Helper()
	c, err := New().Connect(t.Context(), r.account)
	must(t, err)
	return c
}

func TestAHostThatCannotBeTrustedOrUsedIsNotClaimed(t *testing.T) {
	for want, spoil := range map[string]func(*rack){
		"is not the one in spec.ssh.hostKey": func(r *rack) {
			other, _ := fake.NewKey(t)
			r.Edit(func(host *v1beta1.Host) {
				host.Spec.SSH.HostKey = fake.StartHost(t, other.PublicKey(), hostScript).HostKey
			})
		},
		"rejects the account's privateKey": func(r *rack) { _, r.account.Secret["privateKey"] = fake.NewKey(t) },
		"Secret has no privateKey":         func(r *rack) { r.account.Secret = nil },
		"is a Kubernetes node already":     func(r *rack) { r.hosts["host-0"].Write(t, "etc/kubernetes/kubelet.conf", "x") },
		"node of another Machine":          func(r *rack) { r.hosts["host-0"].Write(t, "etc/remuda/owner", "other") },
	} {
		r := newRack(t, 1)
		spoil(r)
		if _, err := r.connect(t).Ensure(t.Context(), ref, boot); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Ensure returned %v, want %q", err, want)
		}
		if len(r.instances()) > 0 || r.hosts["host-0"].Read("etc/remuda/ran") != nil {
			t.Errorf("%s: the Host was used", want)
		}
	}
}

func TestUserDataRunsOnceIfTheRecordOfItIsLost(t *testing.T) {
	r := newRack(t, 1)
	for range 2 {
		_, err := r.connect(t).Ensure(t.Context(), ref, boot)
		must(t, err)
		r.Edit(func(host *v1beta1.Host) { host.Status.Claim.Started = false })
	}
	if got := r.hosts["host-0"].Read("etc/remuda/ran"); string(got) != string(boot.UserData) {
		t.Errorf("the host ran %q", got)
	}
}

func TestAHostIsFreedOnlyAfterItsResetOrWithoutSSH(t *testing.T) {
	r := newRack(t, 1)
	c := r.connect(t)
	_, err := c.Ensure(t.Context(), ref, boot)
	must(t, err)
	lock, err := os.Open(r.hosts["host-0"].Root + "/etc/remuda/lock")
	must(t, err)
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)) // as a join does while the user data runs
	if _, err := c.Delete(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "still running") || len(r.instances()) != 1 {
		t.Fatalf("while the user data runs: %v, and the claims %v", err, r.instances())
	}
	must(t, lock.Close())
	r.hosts["host-0"].Write(t, "opt/remuda/reset", "exit 1")
	if _, err := c.Delete(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "the reset failed") || len(r.instances()) != 1 {
		t.Fatalf("after a failed reset: %v, and the claims %v", err, r.instances())
	}
	r.Edit(func(host *v1beta1.Host) { host.Spec.SSH = nil })
	if progress, err := c.Delete(t.Context(), ref); !progress.Done || len(r.instances()) != 0 {
		t.Fatalf("without SSH: %v, and the claims %v", err, r.instances())
	}
}

func TestJoinCommandIsOneLineThatRunsTheUserData(t *testing.T) {
	r := newRack(t, 1)
	r.Edit(func(host *v1beta1.Host) { host.Spec.SSH = nil })
	c, host := r.connect(t), r.hosts["host-0"]
	_, err := c.Ensure(t.Context(), ref, boot)
	must(t, err)
	line := r.JoinCommand("host-0")
	if strings.Count(line, "\n") != 1 {
		t.Fatalf("the command is %q", line)
	}
	host.Write(t, "bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
	if output, err := host.Command(line).CombinedOutput(); err != nil || string(host.Read("etc/remuda/ran")) != string(boot.UserData) {
		t.Fatalf("the command gave %v, %s, and ran %q", err, output, host.Read("etc/remuda/ran"))
	}
	if _, err := c.Delete(t.Context(), ref); err != nil || r.JoinCommand("host-0") != "" {
		t.Fatalf("after Delete: %v, and the command is %.20q", err, r.JoinCommand("host-0"))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheEndOfAHostsOutputIsKept(t *testing.T) {
	const flood = "head -c 200000 /dev/zero; echo"
	for script, kept := range map[string]bool{flood + "; echo remuda: why": true, "echo remuda: why; " + flood: false} {
		r := newRack(t, 1)
		r.hosts["host-0"].Write(t, "bin/bash", "#!/bin/sh\n"+script+"; exit 1\n")
		conn, err := New().Connect(t.Context(), r.account)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Ensure(t.Context(), ref, boot); err == nil || strings.HasSuffix(err.Error(), "why") != kept {
			t.Errorf("after %q: %v", script, err)
		}
	}
}
