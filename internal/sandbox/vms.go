package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/sandbox/hypervisor"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Libvirt names the CloudAccount of real VMs, and their OperatingSystemProfile.
const Libvirt = "libvirt"

// VMOptions give a sandbox real VMs.
type VMOptions struct {
	hypervisor.Options
	// Profile is the built-in profile that suits the image.
	Profile string
}

// BridgeNetwork is the configuration of a pod network that ends at the Node: pods reach what it reaches, but not other Nodes' pods.
func BridgeNetwork(subnet string) v1beta1.ProfileFile {
	return v1beta1.ProfileFile{Path: "/etc/cni/net.d/10-bridge.conflist", Content: `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "ipMasq": true, "ipam": {"type": "host-local", "subnet": "` + subnet + `"}}]}
`}
}

func (s *Sandbox) prepareHypervisor(context.Context) (err error) {
	if s.options.VMs == nil {
		return nil
	}
	if v1beta1.BuiltInProfile(s.options.VMs.Profile) == nil {
		return fmt.Errorf("--profile must be one of %v", v1beta1.BuiltInProfiles())
	}
	if s.hypervisor, err = hypervisor.Prepare(s.options.VMs.Options); err != nil {
		return fmt.Errorf("cannot run real VMs:\n%w", err)
	}
	if s.hypervisor.Spec.DomainType != v1beta1.LibvirtKVM {
		s.options.Log.Warn("this machine has no usable KVM, so QEMU emulates the VMs, and each takes minutes to join")
	}
	return nil
}

// joinAddress is where machines reach kube-apiserver.
func (s *Sandbox) joinAddress() string {
	if s.hypervisor == nil {
		return s.Address(KubeAPIServer)
	}
	return net.JoinHostPort(s.hypervisor.Gateway.String(), strconv.Itoa(s.ports[KubeAPIServer]))
}

// admitVMs opens kube-apiserver, and nothing else, to the VMs' network.
func (s *Sandbox) admitVMs(ctx context.Context) error {
	if s.hypervisor == nil {
		return nil
	}
	if err := s.forward(s.joinAddress(), KubeAPIServer); err != nil {
		return err
	}
	named := metav1.ObjectMeta{Name: Libvirt}
	return s.Apply(ctx,
		&v1beta1.CloudAccount{ObjectMeta: named, Spec: v1beta1.CloudAccountSpec{
			Provider: Libvirt, Endpoint: s.hypervisor.Endpoint, AllowedNamespaces: &metav1.LabelSelector{},
		}},
		&v1beta1.OperatingSystemProfile{ObjectMeta: named, Spec: v1beta1.OperatingSystemProfileSpec{
			Extends: s.options.VMs.Profile, Files: []v1beta1.ProfileFile{BridgeNetwork("10.244.0.0/24")},
		}})
}

// VMSpec describes a real VM. The sandbox must have Options.VMs.
func (s *Sandbox) VMSpec() v1beta1.MachineSpec {
	vm := s.hypervisor.Spec.DeepCopy()
	vm.Memory, vm.DiskSize = new(resource.MustParse("2Gi")), new(resource.MustParse("20Gi"))
	return v1beta1.MachineSpec{Account: Libvirt, Provider: v1beta1.ProviderSpec{Libvirt: vm}, OS: v1beta1.OSSpec{Profile: Libvirt}}
}

func (s *Sandbox) vmExample() (example, error) {
	d := v1beta1.MachineDeployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "MachineDeployment"},
		ObjectMeta: metav1.ObjectMeta{Name: "vms"},
	}
	d.Spec.Replicas, d.Spec.Template.Spec = new(int32(1)), s.VMSpec()
	manifest, err := yaml.Marshal(d)
	return example{kind: "machinedeployment", name: d.Name, manifest: string(manifest), replicas: 1, scaleTo: 2, patience: 15 * time.Minute}, err
}

// warnOfVMs says what outlives the sandbox, since only its folder knows how to delete them.
func (s *Sandbox) warnOfVMs(out io.Writer) {
	if s.hypervisor != nil {
		say(out, "VMs keep running while the sandbox is stopped. To remove them, delete their pools before you delete %s.", s.options.Dir)
	}
}
