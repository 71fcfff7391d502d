package upgrade

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

const newChart = "../../artifacts/chart"

// charted is a cluster in which Helm installs Remuda, and the test plays the kubelet for its API server.
type charted struct {
	*harness.Fixture
	port int
}

func TestHelmUpgradeKeepsTheDataOfEachStorageMode(t *testing.T) {
	old := buildOldRelease(t)
	f := harness.Private(t, sandbox.Options{NoRemuda: true, NoGuests: true, HighAvailability: true}).In(t, v1beta1.SystemNamespace)
	f.Kubectl("create", "namespace", f.Namespace)
	// With this Node, the new default would start.
	f.Apply(`{apiVersion: v1, kind: Node, metadata: {name: cp-1, labels: {kubernetes.io/hostname: cp-1, node-role.kubernetes.io/control-plane: ""}}}`)
	f.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: mine}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	external, err := f.Sandbox.StartStore(f.Ctx)
	f.Must(err)
	port := testenv.FreePort(t)

	for _, mode := range []struct{ name, values string }{
		{"GitOps", "image.tag="}, {"Default", "image.tag="}, {"StorageClass", "storage.embedded.storageClass=fast"}, {"ExistingClaim", "storage.embedded.existingClaim=mine"},
		{"Node", "storage.embedded.node=cp-1"}, {"External", "storage.mode=external,storage.external.endpoints={" + strings.Join(external, ",") + "}"},
	} {
		if !t.Run(mode.name, func(t *testing.T) {
			c := charted{f.In(t, f.Namespace), port}
			c.helm("install", "remuda", filepath.Join(string(old), "artifacts", "chart"), "--set", mode.values)
			c.runServer(mode.name, c.serverPod(), filepath.Join(old.bin(), "remuda-apiserver"))
			c.Eventually("the old release to store an account", func() error {
				_, err := c.direct("create", "--validate=false", "-f", "-")
				return err
			})
			uid, before := c.accountUID(), c.record()
			c.Must(c.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGTERM))
			if mode.name == "GitOps" {
				c.waitsUnderGitOps()
			} else {
				c.helm("upgrade", "remuda", newChart, "--reset-then-reuse-values")
				c.runServer(mode.name, c.serverPod(), "")
				if now, after := c.accountUID(), c.record(); now != uid || after.State != before.State || after.Hold != "" {
					t.Errorf("the account %s is now %s, and the installation %+v is %+v", uid, now, before.State, after.State)
				}
				c.Must(c.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGKILL))
			}

			c.helm("uninstall", "remuda")
			c.Kubectl("delete", "configmaps", installation.ConfigMapName, installation.BackupName, "--ignore-not-found")
			// No controller runs that would remove a claim's finalizer.
			if _, err := c.TryKubectl("", "patch", "pvc/remuda-store", "-p", `{"metadata":{"finalizers":null}}`); err == nil {
				c.Kubectl("delete", "pvc/remuda-store")
			}
		}) {
			return
		}
	}
}

// waitsUnderGitOps runs what a tool renders that cannot look at the cluster.
func (c charted) waitsUnderGitOps() {
	rendered := c.helm("template", "remuda", newChart, "--kube-version=1.34.0", "--show-only=templates/rbac.yaml", "--show-only=templates/apiserver.yaml")
	// The objects are in several namespaces.
	c.Apply(rendered, "--namespace=")
	set, err := c.Kube.AppsV1().DaemonSets(c.Namespace).Get(c.Ctx, sandbox.ServiceName, metav1.GetOptions{})
	c.Must(err)
	before := c.record()
	c.runServer("GitOps", set.Spec.Template.Spec, "")
	c.Eventually("the pod to name the value", func() error {
		if log := c.Sandbox.Processes.LogTail(sandbox.APIServer, 5); !strings.Contains(log, "storage.embedded.placement=claims") {
			return fmt.Errorf("its log ends with %s", log)
		}
		return nil
	})
	if after := c.record(); after.State != before.State || after.Store.Generation != "" {
		c.T.Fatalf("the installation %+v has become %+v", before, after)
	}
	if shown, err := c.TryPlugin("doctor"); err == nil || !strings.Contains(shown, "storage.embedded.placement=claims") {
		c.T.Errorf("the doctor says %s", shown)
	}
	c.Must(c.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGTERM))
	_, err = c.TryKubectl(rendered, "delete", "-f", "-", "--namespace=", "--wait=false")
	c.Must(err)
}

func (c charted) helm(args ...string) string {
	c.T.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(c.Ctx, testenv.Installed(c.T, kubebin.Helm), append(args, "--kubeconfig", c.Sandbox.Kubeconfig(), "--namespace", c.Namespace)...)
	command.Env, command.Stderr = append(command.Environ(), "HELM_CACHE_HOME="+c.T.TempDir()), &stderr
	output, err := command.Output()
	if err != nil {
		c.T.Fatalf("helm %s: %v: %s", args, err, stderr.String())
	}
	return string(output)
}

func (c charted) serverPod() corev1.PodSpec {
	c.T.Helper()
	d, err := c.Kube.AppsV1().Deployments(c.Namespace).Get(c.Ctx, sandbox.ServiceName, metav1.GetOptions{})
	c.Must(err)
	return d.Spec.Template.Spec
}

// runServer runs a pod's arguments under the chart's roles, with a folder for each claim. Without a program it runs this build.
func (c charted) runServer(mode string, pod corev1.PodSpec, program string) {
	c.T.Helper()
	kubeconfig, err := c.Sandbox.ServiceAccountKubeconfig(pod.ServiceAccountName)
	c.Must(err)
	volume := "node"
	if i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }); i >= 0 {
		volume = pod.Volumes[i].PersistentVolumeClaim.ClaimName
		if deleted := c.Kubectl("get", "pvc", volume, "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
			c.T.Fatalf("the claim %s is being deleted", volume)
		}
	}
	var args []string
	kubelet := strings.NewReplacer("=/var/lib/remuda", "="+c.Sandbox.Path("volumes", mode, volume), "$(NODE_NAME)", "cp-1", "$(NODE_ADDRESS)", "127.0.0.1")
	for _, arg := range pod.Containers[0].Args {
		args = append(args, kubelet.Replace(arg))
	}
	args = append(args, "--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", c.port), "--shutdown-delay-duration=0s")
	if program == "" {
		c.Must(c.Sandbox.RunComponent(sandbox.APIServer, sandbox.APIServer, args...))
	} else {
		c.Must(c.Sandbox.Processes.Run(process.Spec{Name: sandbox.APIServer, Command: append([]string{program}, args...), Grace: c.Timeout}))
	}
}

// direct runs kubectl against the API server itself, which the aggregator cannot reach here.
func (c charted) direct(args ...string) (string, error) {
	const account = `{"apiVersion": "machine.remuda.io/v1beta1", "kind": "CloudAccount", "metadata": {"name": "kept"}, "spec": {"provider": "simulated", "endpoint": "http://127.0.0.1:1"}}`
	return c.TryKubectl(account, append(args, fmt.Sprint("--server=https://127.0.0.1:", c.port), "--tls-server-name=remuda-apiserver.remuda-system.svc", "--insecure-skip-tls-verify")...)
}

func (c charted) accountUID() (uid string) {
	c.T.Helper()
	c.Eventually("the account", func() (err error) {
		uid, err = c.direct("get", "cloudaccount", "kept", "-o", "jsonpath={.metadata.uid}")
		return err
	})
	return uid
}

func (c charted) record() *installation.Record {
	record, err := installation.Load(c.Ctx, c.Kube.CoreV1())
	c.Must(err)
	return record
}
