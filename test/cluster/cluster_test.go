// Package cluster installs Remuda as docs/install.md says, in a cluster that kubeadm has made of a virtual machine.
package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/lab"
	"github.com/remuda-io/remuda/test/mirror"
)

const checkout = "../.."

const accountManifest = `---
{apiVersion: v1, kind: Secret, metadata: {name: lab, namespace: remuda-system}, stringData: {tls.crt: %q, tls.key: %q}}
---
apiVersion: machine.remuda.io/v1beta1
kind: CloudAccount
metadata: {name: lab}
spec: {provider: libvirt, endpoint: %q, caBundle: %q, secretRef: {name: lab}, allowedNamespaces: {}}
`

func TestMain(m *testing.M) { lab.Main(m, oldRelease) }

func TestRemudaInPodsAddsAWorkerThatRunsAPod(t *testing.T) {
	l := lab.Start(t)
	c := l.StartCluster(kubebin.DefaultVersion)
	install(l, c)
	logLeadership(c)

	l.Step("Remuda adds a worker")
	c.SetJoinSettings(l.Mirror.JoinSettings())
	worker := addWorker(l, c)
	t.Log(c.Kubectl("get", "machines,nodes", "-o", "wide"))

	l.Step("a pod runs on the worker")
	l.RunWorkload(c.Fixture, "pool: real", "web")
	l.WaitWorkload(c.Fixture, worker.Spec.InstanceName)
	c.Kubectl("rollout", "status", "daemonset/kube-proxy", "-n", metav1.NamespaceSystem, "--timeout=10m")

	l.Step("all of Remuda's pods are deleted at once")
	survives(c, worker, func() {
		c.Kubectl("delete", "pods", "--all", "-n", v1beta1.SystemNamespace, "--timeout=10m")
	})
	l.Step("the control-plane Node reboots")
	survives(c, worker, c.ControlPlane.Reboot)
	t.Log(c.Shell(checkout, "bin/kubectl-remuda store"))
	if owner := strings.TrimSpace(c.ControlPlane.Run("stat -c %u /var/lib/remuda-store/etcd/member/snap/db")); owner != "65532" {
		t.Errorf("the server writes as the user %s", owner)
	}

	l.Step("Remuda removes the worker")
	c.Eventually("the pool to be scaled", func() error {
		_, err := c.TryKubectl("", "scale", "machineset/workers", "--replicas=0")
		return err
	})
	c.WaitGone(worker.Name)
	if left := fmt.Sprint(l.Domains(), l.Volumes()) + c.Kubectl("get", "nodes", "-o", "name"); strings.Contains(left, worker.Spec.InstanceName) || strings.Contains(left, worker.Spec.Key) {
		t.Errorf("something of the worker is left: %s", left)
	}
	t.Log(c.Kubectl("get", "pods", "--all-namespaces"))
	l.Step("done")
}

func install(l *lab.Lab, c *lab.Cluster, helmFlags ...string) {
	t := c.T
	l.Step("the commands of the manual install Remuda")
	account := filepath.Join(t.TempDir(), "account.yaml")
	secret := l.Secret()
	c.Must(os.WriteFile(account, fmt.Appendf(nil, accountManifest, secret["tls.crt"], secret["tls.key"], l.TLSURI(), l.CA), 0o600))
	commands := strings.NewReplacer("account.yaml", account, "helm install ", "helm install "+strings.Join(helmFlags, " ")+" ")
	t.Log(c.Shell(checkout, commands.Replace(documentedInstall(t))))
}

// survives fails unless Remuda comes back from an outage with the same etcd, the last write before it, and no hold.
func survives(c *lab.Cluster, worker *v1beta1.Machine, outage func()) {
	c.T.Helper()
	before, err := installation.Load(c.Ctx, c.Kube.CoreV1())
	c.Must(err)
	stamp := time.Now().Format(time.RFC3339Nano)
	c.Kubectl("annotate", "--overwrite", "machineset/workers", "example.com/written="+stamp)
	outage()

	var set *v1beta1.MachineSet
	var m *v1beta1.Machine
	c.Eventually("Remuda's API", func() (err error) {
		if set, err = c.Sets().Get(c.Ctx, "workers", metav1.GetOptions{}); err == nil {
			m, err = c.Machines().Get(c.Ctx, worker.Name, metav1.GetOptions{})
		}
		return err
	})
	after, err := installation.Load(c.Ctx, c.Kube.CoreV1())
	if c.Must(err); after.State != before.State || after.Hold != "" || set.Annotations["example.com/written"] != stamp || m.UID != worker.UID {
		c.T.Fatalf("the installation %+v is now %+v, the set has the annotations %v, and the Machine the UID %s", before.State, after.State, set.Annotations, m.UID)
	}
}

// documentedInstall returns the commands under the manual's heading for kubeadm.
func documentedInstall(t *testing.T) string {
	page, err := os.ReadFile(checkout + "/docs/install.md")
	match := regexp.MustCompile("(?s)\n## Install on a kubeadm cluster\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatalf("docs/install.md has no commands for a kubeadm cluster: %v", err)
	}
	return string(match[1])
}

// logLeadership reports a speed, so it fails no test.
func logLeadership(c *lab.Cluster) {
	c.T.Logf("The APIService was Available at %s, and the controller-manager led from %s",
		c.Kubectl("get", "apiservice", sandbox.APIServiceName, "-o", "jsonpath={.status.conditions[0].lastTransitionTime}"),
		c.Kubectl("get", "leases", "-n", v1beta1.SystemNamespace, "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.acquireTime} {end}"))
}

func addWorker(l *lab.Lab, c *lab.Cluster) *v1beta1.Machine {
	named := metav1.ObjectMeta{Name: "lab"}
	_, err := c.Remuda.MachineV1beta1().OperatingSystemProfiles().Create(c.Ctx, &v1beta1.OperatingSystemProfile{ObjectMeta: named, Spec: v1beta1.OperatingSystemProfileSpec{
		Extends: v1beta1.ProfileDebian, Versions: mirror.Versions, Files: []v1beta1.ProfileFile{sandbox.BridgeNetwork("10.244.1.0/24")},
	}}, metav1.CreateOptions{})
	c.Must(err)

	spec := v1beta1.MachineSpec{Account: named.Name, Provider: v1beta1.ProviderSpec{Libvirt: l.VM("2Gi")}, OS: v1beta1.OSSpec{Profile: named.Name}}
	spec.Node.Labels = map[string]string{"pool": "real"}
	c.CreateSet("workers", 1, spec)
	return &c.WaitRunning(1)[0]
}
