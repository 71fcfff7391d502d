package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/lab"
	"github.com/remuda-io/remuda/test/mirror"
)

const (
	oldRelease = "1.33.4"
	// newAddress is the only one in its IPPool, so the set never has more guests than two processors can emulate.
	newAddress = "192.0.2.21"
	ipPool     = `{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: control-plane},
  spec: {account: lab, subnet: 192.0.2.0/24, ranges: [` + newAddress + `], gateway: 192.0.2.1}}`
)

// emulated gives a new machine the allowances that the first one has.
const emulated = `
mkdir -p /etc/systemd/system/{kubelet,containerd}.service.d /etc/kubeadm-patches
printf '[Service]\nStandardOutput=append:/var/log/%%N.log\n' | tee /etc/systemd/system/{kubelet,containerd}.service.d/log.conf
for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  echo "spec: {containers: [{name: $component, env: [{name: GOGC, value: '400'}], livenessProbe: null, readinessProbe: null, startupProbe: null}]}" \
    >/etc/kubeadm-patches/$component.yaml
done
timeouts='{"controlPlaneComponentHealthCheck": "10m", "kubernetesAPICall": "5m", "etcdAPICall": "5m"}'
grep -q NumCPU /etc/remuda/kubeadm.json ||
  sed -i 's|"Swap"|&, "NumCPU"|; s|^{|{"patches": {"directory": "/etc/kubeadm-patches"}, "timeouts": '"$timeouts"', |' /etc/remuda/kubeadm.json
`

// patient keeps the controller-manager from losing its lease, and the API server its readiness, while two guests share
// the processors. A second API server of Remuda's would be too much for them.
var patient = []string{
	`'--set=nodeSelector.kubernetes\.io/hostname=control-plane'`,
	"--set=controllerManager.replicas=1",
	"'--set=controllerManager.extraArgs={--leader-elect-lease-duration=5m,--leader-elect-renew-deadline=4m,--leader-elect-retry-period=20s}'",
	"'--set=apiserver.extraArgs={--etcd-readycheck-timeout=9s}'",
}

func TestANewerMachineJoinsAnAdoptedControlPlane(t *testing.T) {
	l := lab.Start(t)
	c := l.StartCluster(oldRelease)
	install(l, c, patient...)
	c.Timeout = 2 * lab.Timeout
	etcd := connectToEtcd(c)
	c.Fixture = c.In(t, v1beta1.SystemNamespace)
	t.Cleanup(func() { describeJoinIfFailed(l, c) })
	c.SetJoinSettings(l.Mirror.JoinSettings())

	l.Step("the control plane is adopted")
	spec := v1beta1.MachineSpec{Account: "lab", Provider: v1beta1.ProviderSpec{Libvirt: l.VM("4Gi")}, OS: v1beta1.OSSpec{Profile: "control-plane"}}
	adopt(c, spec)
	finishWriting := keepWriting(c)

	l.Step("a machine whose etcd does not start becomes a learner")
	l.ServeImages(kubebin.DefaultVersion)
	l.Images.Add("etcd", nil)
	activate(c, spec)
	waitMembers(c, etcd, 1, 1)

	l.Step("deleting its Machine removes its member")
	l.ServeImages(kubebin.DefaultVersion)
	broken := waitNewcomer(c, "a Machine with an instance", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	// Its crashing components would starve the first guest, until that could not reach Remuda's API to delete anything.
	l.Demote(broken.Spec.InstanceName)
	c.Eventually("the deletion", func() error { return c.Machines().Delete(c.Ctx, broken.Name, metav1.DeleteOptions{}) })
	c.WaitGone(broken.Name)
	waitMembers(c, etcd, 1, 0)

	l.Step("the next machine joins")
	waitMembers(c, etcd, 2, 0)
	l.Step("its etcd member votes")
	joined := waitNewcomer(c, "a Machine that serves", func(m *v1beta1.Machine) bool { return m.Status.FirstUsableAt != nil })

	l.Step("kubectl logs works through its API server")
	c.Eventually("a log", func() error {
		log, err := c.TryKubectl("", "--server=https://"+newAddress+":6443", "logs", "-n", metav1.NamespaceSystem, "--limit-bytes=4000", "kube-apiserver-"+joined.Spec.InstanceName)
		if err == nil && !strings.Contains(log, "v"+kubebin.DefaultVersion) {
			return fmt.Errorf("it does not name the release: %s", log)
		}
		return err
	})

	l.Step("no write has been lost")
	finishWriting()

	l.Step("the set counts it as ready")
	c.Eventually("the set to have read both certificates", func() error {
		_, err := c.TryKubectl("", "wait", "rcpms/cluster", "--for=jsonpath={.status.readyReplicas}=2", "--for=condition=CertificatesExpiring=False", "--timeout=1m")
		return err
	})
	// With two guests on two cores, any one request may time out.
	c.Eventually("the installation", func() error {
		after, err := installation.Load(c.Ctx, c.Kube.CoreV1())
		if err == nil && after.Hold != "" {
			t.Errorf("Remuda is on hold: %s", after.Hold)
		}
		return err
	})
	l.Step("done")
}

// adopt takes the manual's first two steps.
func adopt(c *lab.Cluster, spec v1beta1.MachineSpec) {
	_, err := c.Remuda.MachineV1beta1().OperatingSystemProfiles().Create(c.Ctx, &v1beta1.OperatingSystemProfile{
		ObjectMeta: metav1.ObjectMeta{Name: spec.OS.Profile},
		Spec: v1beta1.OperatingSystemProfileSpec{
			Extends: v1beta1.ProfileDebian, Versions: mirror.Versions,
			Files: []v1beta1.ProfileFile{sandbox.BridgeNetwork("10.244.1.0/24")}, PreInstallCommands: []string{emulated},
			// With the default reservations, one processor has no room for the static pods.
			KubeletConfig: runtime.RawExtension{Raw: []byte(`{"kubeReserved": {"cpu": "10m"}, "systemReserved": {"cpu": "10m"}}`)},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	manifest, err := yaml.Marshal(v1beta1.Machine{TypeMeta: typeOf("Machine"), Spec: spec})
	file := filepath.Join(c.T.TempDir(), "control-plane-machine.yaml")
	c.Must(errors.Join(err, os.WriteFile(file, manifest, 0o600)))
	c.Shell(checkout, fmt.Sprintf("bin/kubectl-remuda adopt %s --control-plane -n remuda-system -f '%s' --provider-id %s", c.ControlPlane.Name, file, c.ControlPlane.ProviderID))

	pki := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "cluster-pki"}, StringData: map[string]string{}}
	names := []string{"ca.crt", "ca.key", "sa.pub", "sa.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key"}
	contents := strings.Split(c.ControlPlane.Run("cd /etc/kubernetes/pki; for name in "+strings.Join(names, " ")+`; do cat $name; printf '\0'; done`), "\x00")
	for i, name := range names {
		pki.StringData[strings.ReplaceAll(name, "/", "-")] = contents[i]
	}
	_, err = c.Kube.CoreV1().Secrets(c.Namespace).Create(c.Ctx, pki, metav1.CreateOptions{})
	c.Must(err)
	c.WaitRunning(1)
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: kind}
}

func activate(c *lab.Cluster, spec v1beta1.MachineSpec) {
	applySlowly(c, ipPool)
	spec.Role, spec.KubernetesVersion = v1beta1.RoleControlPlane, kubebin.DefaultVersion
	spec.Provider.Libvirt.Networks[0].IPPools = []string{"control-plane"}
	set := v1beta1.ControlPlaneMachineSet{TypeMeta: typeOf("ControlPlaneMachineSet"), ObjectMeta: metav1.ObjectMeta{Name: v1beta1.ControlPlaneMachineSetName}}
	set.Spec.State, set.Spec.Template.Spec, set.Spec.Kubeadm.PKISecretRef = v1beta1.ControlPlaneActive, spec, &v1beta1.SecretReference{Name: "cluster-pki"}
	manifest, err := yaml.Marshal(set)
	c.Must(err)
	applySlowly(c, string(manifest))
}

// applySlowly leaves validation to the server: an emulated one takes longer to build its OpenAPI document than kubectl waits.
func applySlowly(c *lab.Cluster, manifest string) {
	c.Eventually("kubectl apply", func() error {
		_, err := c.TryApply(manifest, "--validate=false")
		return err
	})
}

// slowly spares the emulated API server.
const slowly = 10 * time.Second

func waitNewcomer(c *lab.Cluster, what string, is func(*v1beta1.Machine) bool) (found v1beta1.Machine) {
	c.T.Helper()
	c.Eventually(what, func() error {
		list, err := c.Machines().List(c.Ctx, metav1.ListOptions{})
		if err == nil {
			if i := slices.IndexFunc(list.Items, func(m v1beta1.Machine) bool { return m.Name != c.ControlPlane.Name && is(&m) }); i >= 0 {
				found = list.Items[i]
				return nil
			}
		}
		time.Sleep(slowly)
		return errors.Join(errors.New("there is none"), err)
	})
	return found
}

// connectToEtcd returns a client of the first machine's etcd member. A login for each question would take a good part
// of that machine's processor time.
func connectToEtcd(c *lab.Cluster) *clientv3.Client {
	read := func(name string) []byte { return []byte(c.ControlPlane.Run("cat /etc/kubernetes/pki/etcd/" + name)) }
	config, err := transport.TLSConfigFor(&transport.Config{
		TLS: transport.TLSConfig{CAData: read("ca.crt"), CertData: read("healthcheck-client.crt"), KeyData: read("healthcheck-client.key")},
	})
	c.Must(err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"https://" + c.ControlPlane.Address + ":2379"}, TLS: config, Logger: zap.NewNop()})
	c.Must(err)
	c.T.Cleanup(func() { _ = client.Close() })
	return client
}

func waitMembers(c *lab.Cluster, etcd *clientv3.Client, voters, learners int) {
	c.T.Helper()
	c.Eventually(fmt.Sprintf("%d voters and %d learners", voters, learners), func() error {
		ctx, cancel := context.WithTimeout(c.Ctx, time.Minute)
		defer cancel()
		listed, err := etcd.MemberList(ctx)
		if err == nil {
			voting := slices.DeleteFunc(slices.Clone(listed.Members), (*etcdserverpb.Member).GetIsLearner)
			if len(voting) == voters && len(listed.Members) == voters+learners {
				return nil
			}
			err = fmt.Errorf("etcd has %v", listed.Members)
		}
		time.Sleep(slowly)
		return err
	})
}

// keepWriting counts up in both the cluster's etcd and Remuda's. The function that it returns fails the test if an
// acknowledged write was lost.
func keepWriting(c *lab.Cluster) (finish func()) {
	const key = "example.com/count"
	writes := []func(context.Context, []byte) (metav1.Object, error){
		func(ctx context.Context, patch []byte) (metav1.Object, error) {
			return c.Kube.CoreV1().Namespaces().Patch(ctx, metav1.NamespaceDefault, types.MergePatchType, patch, metav1.PatchOptions{})
		},
		func(ctx context.Context, patch []byte) (metav1.Object, error) {
			return c.Remuda.MachineV1beta1().OperatingSystemProfiles().Patch(ctx, "control-plane", types.MergePatchType, patch, metav1.PatchOptions{})
		},
	}
	acknowledged, failed, count := make([][]string, len(writes)), 0, 0
	ctx, stop := context.WithCancel(c.Ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			count++
			for i, write := range writes {
				if _, err := write(ctx, fmt.Appendf(nil, `{"metadata": {"annotations": {"%s%d": ""}}}`, key, count)); err == nil {
					acknowledged[i] = append(acknowledged[i], key+strconv.Itoa(count))
				} else if ctx.Err() == nil {
					failed++
				}
			}
		}, slowly)
	}()
	c.T.Cleanup(stop)
	return func() {
		stop()
		<-stopped
		c.T.Logf("%d and %d writes were acknowledged, and %d failed", len(acknowledged[0]), len(acknowledged[1]), failed)
		for i, write := range writes {
			var object metav1.Object
			c.Eventually("a last write", func() (err error) {
				object, err = write(c.Ctx, []byte("{}"))
				return err
			})
			lost := slices.DeleteFunc(slices.Clone(acknowledged[i]), func(key string) bool {
				_, kept := object.GetAnnotations()[key]
				return kept
			})
			if len(lost) > 0 || len(acknowledged[i]) == 0 {
				c.T.Errorf("of %d writes to %s, these are lost: %v", len(acknowledged[i]), object.GetName(), lost)
			}
		}
	}
}

func describeJoinIfFailed(l *lab.Lab, c *lab.Cluster) {
	if !c.T.Failed() {
		return
	}
	for _, domain := range l.Domains() {
		console, err := os.ReadFile(l.ConsolePath(domain.Name))
		said := bytes.Join(regexp.MustCompile(`.* bootstrap\[.*\n`).FindAll(console, -1), nil)
		c.T.Logf("the boot script of %s last said: %v\n%s", domain.Name, err, said[max(0, len(said)-12000):])
	}
}
