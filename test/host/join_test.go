package host

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// containerProfile contains all that a container needs beyond what a real host does.
const containerProfile = `
apiVersion: machine.remuda.io/v1beta1
kind: OperatingSystemProfile
metadata: {name: container}
spec:
  extends: debian
  versions: {containerd: 1.7.0, runc: 1.1.0, cniPlugins: 1.1.0}
  kubeletConfig:
    cgroupDriver: cgroupfs
    cgroupsPerQOS: false
    enforceNodeAllocatable: []
    failSwapOn: false
    evictionHard: {nodefs.available: 1Mi, imagefs.available: 1Mi}
  files:
    - path: /etc/cni/net.d/10-test.conflist
      content: '{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}'
  units:
    - name: greet.service
      content: |
        [Service]
        ExecStart=/bin/cp /etc/hostname /var/tmp/unit-ran
        [Install]
        WantedBy=multi-user.target
  preJoinCommands:
    - echo "it's $((6 * 7))" >>/var/tmp/command-ran
`

// TestHosts boots all its hosts at once, into one cluster without simulated guests.
func TestHosts(t *testing.T) {
	f := harness.Private(t, sandbox.Options{NoGuests: true})
	m := startMirror(f)
	join := m.JoinSettings()
	join.APIServerURL = exposeAPIServer(f)
	// Nothing listens there, so the hosts join only if they go straight to the API server and the mirror.
	join.Proxy = v1beta1.ProxySettings{HTTPSProxy: "http://" + gateway + ":1", NoProxy: []string{gateway}, SecretRef: &v1beta1.SecretReference{Name: "proxy"}}
	f.Kubectl("create", "secret", "generic", "proxy", "-n", v1beta1.SystemNamespace, "--from-literal=username=me", "--from-literal=password=p$w")
	join.NodeAddressRanges = []string{"0.0.0.0/0"}
	f.SetJoinSettings(join)
	f.Apply(containerProfile)
	f.Apply(strings.NewReplacer("name: container", "name: unlucky", "containerd: 1.7.0", "containerd: "+faultyVersion).Replace(containerProfile))

	for name, test := range map[string]func(*harness.Fixture){
		"AHostJoinsFromItsUserData":                     joinFromUserData,
		"ABrokenMirrorShowsOnTheMachineUntilItIsMended": m.breakAndFix,
		"AUserProvisionedHostJoinsIsResetAndJoinsAgain": joinUserProvisioned,
	} {
		namespace := f.NewNamespace()
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(f.In(t, namespace))
		})
	}
}

// bootInstance creates a Machine in the simulated cloud, and boots a computer in its instance's place.
func bootInstance(f *harness.Fixture, spec v1beta1.MachineSpec) *computer {
	f.CreateMachine("real", spec)
	m := f.WaitMachine("real", "to have an instance", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseProvisioned })
	cloud := f.Sandbox.Simulated(sandbox.Simulated)
	instances, err := cloud.Instances(f.Ctx)
	f.Must(err)
	instance := instances[slices.IndexFunc(instances, func(i simulated.Instance) bool { return i.Name == m.Spec.InstanceName })]
	userData, err := cloud.UserData(f.Ctx, instance.ID)
	f.Must(err)
	c := newComputer(f, instance.Addresses[0].Address)
	c.seed(userData)
	// An image that was created for kubeadm starts a kubelet of its own, which must make way.
	c.write("/usr/lib/systemd/system/kubelet.service", "[Service]\nExecStart=/bin/sleep infinity\nRestart=always\n[Install]\nWantedBy=multi-user.target\n")
	run(f, "systemctl", "--root", c.root, "enable", "kubelet")
	c.powerOn()
	return c
}

// waitServing waits until the kubelet shows a certificate that the cluster's CA has signed for its address.
func (c *computer) waitServing() {
	config := rest.CopyConfig(c.f.Config)
	c.f.Must(rest.LoadTLSFiles(config))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CAData)
	c.f.Eventually("the kubelet's serving certificate", func() error {
		conn, err := tls.Dial("tcp", net.JoinHostPort(c.address, "10250"), &tls.Config{RootCAs: roots})
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func newSSHKey(f *harness.Fixture, path string) (public string) {
	run(f, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "it's: a #comment", "-f", path)
	return strings.TrimSpace(string(contentOf(f, path+".pub")))
}

func joinFromUserData(f *harness.Fixture) {
	t, spec := f.T, f.SimulatedSpec()
	key := newSSHKey(f, t.TempDir()+"/key")
	spec.OS = v1beta1.OSSpec{Profile: "container", SSHPublicKeys: []string{key}}
	spec.OS.KubeletConfig.Raw = []byte(`{"maxPods": 42}`)
	spec.Node.Labels = map[string]string{"pool": "real", "node-role.kubernetes.io/worker": ""}
	spec.Node.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}}
	c := bootInstance(f, spec)
	m := f.WaitRunning(1)[0]
	c.waitServing()

	node := f.Kubectl("get", "node", m.Spec.InstanceName, "-o",
		`jsonpath={.status.capacity.pods} {.metadata.labels.pool} {.spec.taints[?(@.key=="example.com/starting")].effect} {.status.nodeInfo.containerRuntimeVersion}`)
	if !strings.HasPrefix(node, "42 real NoSchedule containerd://") {
		t.Errorf("the Node has %q", node)
	}
	for path, want := range map[string]string{
		"/home/debian/.ssh/authorized_keys": key, "/var/tmp/unit-ran": m.Spec.InstanceName, "/var/tmp/command-ran": "it's 42",
	} {
		if got := strings.TrimSpace(c.read(path)); got != want {
			t.Errorf("%s contains %q, want %q", path, got, want)
		}
	}
	if _, fetched := m.Latest(v1beta1.HistoryFetch); !fetched {
		t.Errorf("the proxy's password was not fetched: %+v", m.Status.History)
	}
	if got := c.read("/etc/remuda/masked"); !strings.Contains(got, "apt-daily-upgrade.timer") {
		t.Errorf("the masked units are %q", got)
	}
	c.run("grep -aq -- --node-ip=" + c.address + " /proc/$(systemctl show -P MainPID kubelet)/cmdline")
	if boot := m.Status.Boot; boot == nil || boot.Step != "join" || boot.Failed {
		t.Errorf("the last report is %+v", boot)
	}
	f.Eventually("the boot script to finish, and remove its token", func() error {
		if c.read("/etc/remuda/token") != "" {
			return errors.New("it is still there")
		}
		return nil
	})
}

func (m *faultyMirror) breakAndFix(f *harness.Fixture) {
	m.fault.Store("missing")
	spec := f.SimulatedSpec()
	spec.OS.Profile = "unlucky"
	bootInstance(f, spec)
	waitForCause := func(cause string) {
		failed := f.WaitMachine("real", cause, func(m *v1beta1.Machine) bool {
			joined := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionJoined)
			return joined != nil && strings.HasPrefix(joined.Message, "failed at install-containerd: ") && strings.Contains(joined.Message, cause)
		})
		f.T.Log(meta.FindStatusCondition(failed.Status.Conditions, v1beta1.ConditionJoined).Message)
	}
	waitForCause("404; could not download " + m.URL + "/containerd/")
	m.fault.Store("corrupt")
	waitForCause("does not match its checksum")
	m.fault.Store("")
	f.WaitRunning(1)
}
