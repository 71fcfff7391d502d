package host

import (
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const (
	ownConfig = "# the host's own\n"
	rack      = `---
{apiVersion: machine.remuda.io/v1beta1, kind: CloudAccount, metadata: {name: rack}, spec: {provider: userProvisioned, secretRef: {name: rack}, allowedNamespaces: {}}}
---
{apiVersion: machine.remuda.io/v1beta1, kind: Host, metadata: {name: one}, spec: {account: rack, addresses: [%s], ssh: {user: remuda, hostKey: %q}}}
`
)

// joinUserProvisioned joins a host over SSH, and then by its join command, with the programs that the first join has left.
func joinUserProvisioned(f *harness.Fixture) {
	c, keyFile := newComputer(f, "192.0.2.50"), f.T.TempDir()+"/key"
	c.write("/etc/cloud/cloud-init.disabled", "")
	c.write("/etc/containerd/config.toml", ownConfig)
	run(f, "chroot", c.root, "useradd", "--create-home", "--password", "*", "remuda")
	c.write("/etc/sudoers.d/remuda", "remuda ALL=(ALL) NOPASSWD: ALL\n")
	c.write("/home/remuda/.ssh/authorized_keys", newSSHKey(f, keyFile)+"\n")
	c.powerOn()
	f.Kubectl("create", "secret", "generic", "rack", "-n", v1beta1.SystemNamespace, "--from-file=privateKey="+keyFile)
	f.Apply(fmt.Sprintf(rack, c.address, c.read("/etc/ssh/ssh_host_rsa_key.pub")))

	spec := v1beta1.MachineSpec{Account: "rack", Provider: v1beta1.ProviderSpec{UserProvisioned: &v1beta1.UserProvisionedSpec{}}, OS: v1beta1.OSSpec{Profile: "container"}}
	m := f.CreateMachine("over-ssh", spec)
	f.WaitRunning(1)
	c.testTheJudge(keyFile)
	c.joinAndLeave(m)
	c.wantReset()

	f.Kubectl("patch", "host", "one", "--type=merge", "-p", `{"spec":{"ssh":null}}`)
	spec.OS.Software = v1beta1.SoftwarePreinstalled
	m = f.CreateMachine("by-hand", spec)
	f.WaitMachine(m.Name, "its Host", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseProvisioned })
	c.run(f.Kubectl("get", "secret", "-n", v1beta1.SystemNamespace, "join-"+m.Spec.InstanceName, "-o", "go-template={{.data.command | base64decode}}"))
	c.joinAndLeave(m)
	c.run("/opt/remuda/reset")
	c.wantReset()
}

func (c *computer) joinAndLeave(m *v1beta1.Machine) {
	f := c.f
	f.WaitRunning(1)
	c.waitServing()
	f.Must(f.Machines().Delete(f.Ctx, m.Name, metav1.DeleteOptions{}))
	f.WaitGone(m.Name)
	if left := f.Kubectl("get", "node", m.Spec.InstanceName, "--ignore-not-found", "-o", "name") + f.Kubectl("get", "host", "one", "-o", "jsonpath={.status.claim}"); left != "" {
		f.T.Errorf("the Node or the claim is left: %s", left)
	}
}

func (c *computer) wantReset() {
	t := c.f.T
	for _, path := range []string{"/etc/remuda", "/opt/remuda", "/var/lib/kubelet/pki", "/etc/kubernetes/kubelet.conf", "/etc/systemd/system/kubelet.service", "/etc/systemd/system/apt-daily.timer"} {
		if _, err := os.Lstat(c.root + path); err == nil {
			t.Errorf("the reset left %s", path)
		}
	}
	if got := c.read("/etc/containerd/config.toml"); got != ownConfig {
		t.Errorf("the host's own file is now %q", got)
	}
	if c.dial("10250") == nil {
		t.Error("the kubelet still runs")
	}
}
