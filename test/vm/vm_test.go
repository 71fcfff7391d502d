// Package vm runs real pods on virtual machines that Remuda creates for the sandbox's control plane.
package vm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/lab"
	"github.com/remuda-io/remuda/test/mirror"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	staticAddress = "192.0.2.20"
	ipPool        = `{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: static},
  spec: {account: libvirt, subnet: 192.0.2.0/24, ranges: [` + staticAddress + `], routes: [{to: 203.0.113.0/24, via: 192.0.2.1}], mtu: 1400}}`
	// secondRevision differs from the first in all that a guest must cope with.
	secondRevision = `{"spec": {"template": {"spec": {"os": {"mounts": [{"path": "/var/lib/kubelet", "disk": "scratch"}]}, "provider": {"libvirt": {
  "firmware": "UEFI", "networks": [{"network": "default", "ipPools": ["static"]}], "dataDisks": [{"name": "scratch", "size": "4Gi"}]}}}}}}`
)

func TestAPodRunsThroughARebootABrokenImageAndARollout(t *testing.T) {
	l := lab.Start(t)
	f := harness.Private(t, sandbox.Options{VMs: &sandbox.VMOptions{Options: l.Hypervisor, Profile: v1beta1.ProfileDebian}})
	f.Timeout = lab.Timeout
	t.Cleanup(f.DescribeIfFailed)
	f.SetJoinSettings(l.Mirror.JoinSettings())
	useSecretsAndAFirewall(f)
	addBlankImage(t, l)
	baseVolumes := l.Volumes()

	l.Step("a MachineDeployment creates a VM")
	d := &v1beta1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "vms", Namespace: f.Namespace}}
	d.Spec.Replicas, d.Spec.Template.Spec = new(int32(1)), f.Sandbox.VMSpec()
	spec := &d.Spec.Template.Spec
	spec.Provider.Libvirt.DiskSize = new(resource.MustParse("6Gi"))
	spec.Node.Labels = map[string]string{"pool": "real"}
	spec.OS.KubeletConfig = runtime.RawExtension{Raw: []byte(`{"maxPods": 42, "kubeReserved": {"cpu": "150m"}}`)}
	f.Must(f.Sandbox.Apply(f.Ctx, d))
	l.RunWorkload(f, "pool: real", mirror.Private)
	finishStray := startStray(f)
	first := f.WaitRunning(1)[0]

	l.Step("logs shows why a VM on the wrong network has not joined")
	finishStray()

	l.Step("a pod runs on it")
	pod, firstBoot := l.WaitWorkload(f, first.Spec.InstanceName)
	wantInstalledPackages(t, l, &first)
	wantProfileApplied(f, &first, pod)
	wantSimulationToAgree(f, nodeOf(f, &first), spec, pod)

	l.Step("the VM is rebooted")
	// Without a guest agent that is a reset, and the pod's image was written moments ago.
	f.Kubectl("exec", pod.Name, "--", "sync")
	f.Must(f.Remuda.MachineV1beta1().RESTClient().Post().Namespace(f.Namespace).Resource("machines").Name(first.Name).
		SubResource("reboot").Body(&v1beta1.RebootRequest{}).Do(f.Ctx).Error())
	f.Eventually("the Node to report a new boot", func() error {
		if nodeOf(f, &first).Status.NodeInfo.BootID == firstBoot {
			return errors.New("it has the boot ID from before")
		}
		return nil
	})
	if again, boot := l.WaitWorkload(f, first.Spec.InstanceName); boot == firstBoot || again.UID != pod.UID || f.WaitRunning(1)[0].UID != first.UID {
		t.Errorf("after the reboot, pod %s runs in boot %s; before, %s ran in %s", again.Name, boot, pod.Name, firstBoot)
	}

	l.Step("a rollout to a broken image stops itself")
	wantBrokenImageToHarmNothing(f, l, &first)

	l.Step("a rollout moves the pod to a second VM")
	f.Apply(ipPool)
	proxy := useProxy(f, l)
	// The second VM does without the firewall, to save time, and has the mirror's login in place of the credential provider.
	f.Kubectl("patch", "rosp", sandbox.Libvirt, "--type=merge", "-p", `{"spec": {"preInstallCommands": null, "imageCredentialProviders": null}}`)
	f.Kubectl("patch", "machinedeployment", "vms", "--type=merge", "-p", secondRevision)
	f.WaitGone(first.Name)
	second := f.WaitRunning(1)[0]
	moved, _ := l.WaitWorkload(f, second.Spec.InstanceName)
	hardware := f.Kubectl("exec", moved.Name, "--", "sh", "-c", "cat /sys/block/*/serial /sys/class/dmi/id/bios_vendor")
	if moved.Status.HostIP != staticAddress || !strings.Contains(hardware, "scratch") || strings.Contains(hardware, "SeaBIOS") {
		t.Errorf("the second VM has the address %s, and the disks and firmware %q", moved.Status.HostIP, hardware)
	}
	wantSiteSettings(f, moved, proxy)
	if !slices.ContainsFunc(f.Writes(), func(w sandbox.Write) bool { return w.Resource == "pods/eviction" && w.Name == pod.Name }) {
		t.Error("the pod was not evicted from the first VM")
	}
	wantNothingLeftOf(f, l, &first)

	l.Step("the pool is deleted")
	f.Kubectl("delete", "machinedeployment", "vms")
	f.WaitGone(second.Name)
	wantNothingLeftOf(f, l, &second)
	if !slices.Equal(l.Volumes(), baseVolumes) || len(l.Domains())+len(l.NVRAMs()) > 0 {
		t.Errorf("libvirt still has %v, %v and %v", l.Domains(), l.Volumes(), l.NVRAMs())
	}
	l.Step("done")
}

func nodeOf(f *harness.Fixture, m *v1beta1.Machine) *corev1.Node {
	node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, m.Spec.InstanceName, metav1.GetOptions{})
	f.Must(err)
	return node
}

// wantInstalledPackages shows that the image lacked what the boot script installs.
func wantInstalledPackages(t *testing.T, l *lab.Lab, m *v1beta1.Machine) {
	if console, err := os.ReadFile(l.ConsolePath(m.Spec.InstanceName)); !strings.Contains(string(console), "Setting up conntrack") || !strings.Contains(string(console), "Setting up nfs-common") {
		t.Errorf("the console does not show that packages were installed: %v", err)
	}
}

func wantNothingLeftOf(f *harness.Fixture, l *lab.Lab, m *v1beta1.Machine) {
	f.T.Helper()
	left := fmt.Sprint(l.Domains(), l.Volumes(), l.NVRAMs()) +
		f.Kubectl("get", "nodes", "-o", "name") + f.Kubectl("get", "ripclaim", "-o", `go-template={{range .items}}{{if not .spec.freedAt}}{{.spec}}{{end}}{{end}}`) +
		f.Kubectl("get", "secrets", "--all-namespaces", "--show-labels")
	if strings.Contains(left, m.Spec.InstanceName) || strings.Contains(left, m.Spec.Key) {
		f.T.Errorf("something of %s, with the key %s, is left: %s", m.Name, m.Spec.Key, left)
	}
}
