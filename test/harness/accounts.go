package harness

import (
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Account is a CloudAccount of one test's own. Its Secret has the same name.
type Account struct {
	Name string
	// Spec describes a machine in the account.
	Spec v1beta1.MachineSpec
	// Cloud sets the faults of a simulated account, and shows its instances.
	Cloud *simulated.Control
}

// NewAccount creates an account for the provider "simulated" or "vsphere". A simulated account has
// instances and faults of its own, while all vSphere accounts see one vCenter.
func (f *Fixture) NewAccount(provider string, edits ...func(*v1beta1.CloudAccount, *corev1.Secret)) Account {
	f.T.Helper()
	created := Account{Name: f.Namespace + "-" + rand.String(3), Spec: f.VSphereSpec()}
	if provider == "simulated" {
		created.Spec, created.Cloud = f.SimulatedSpec(), f.Sandbox.Simulated(created.Name)
	}
	created.Spec.Account = created.Name

	account, secret, err := f.Sandbox.Account(f.Ctx, created.Name, provider)
	f.Must(err)
	for _, edit := range edits {
		edit(account, secret)
	}
	f.Must(f.Sandbox.Apply(f.Ctx, secret, account))
	f.T.Cleanup(func() {
		if created.Cloud != nil {
			_ = created.Cloud.Set(f.Ctx, simulated.Settings{})
		}
		f.DeletePools()
		// Its finalizer keeps it until the test's Machines have gone.
		_ = f.Remuda.MachineV1beta1().CloudAccounts().Delete(f.Ctx, created.Name, metav1.DeleteOptions{})
	})
	return created
}

// DeletePools frees what the pools of the test's namespace use. After a failure they stay, to be logged.
func (f *Fixture) DeletePools() {
	if f.T.Failed() {
		return
	}
	// A test may have protected a pool, or stopped the server.
	_ = f.Remuda.MachineV1beta1().MachineDeployments(f.Namespace).DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = f.Sets().DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}

// VMs returns the vCenter simulator's VMs, those of other tests included, by name.
func (f *Fixture) VMs() map[string]vcsim.VM {
	f.T.Helper()
	vms, err := f.Sandbox.VCenter().VMs(f.Ctx)
	f.Must(err)
	byName := map[string]vcsim.VM{}
	for _, vm := range vms {
		if _, taken := byName[vm.Name]; taken {
			f.T.Fatalf("two VMs are named %s", vm.Name)
		}
		byName[vm.Name] = vm
	}
	return byName
}

// WaitVMs waits until the VMs that were created for the test's namespace, and the Nodes with their names,
// are exactly those of these Machines.
func (f *Fixture) WaitVMs(machines []v1beta1.Machine) {
	f.T.Helper()
	want := sets.New[string]()
	for _, machine := range machines {
		want.Insert(machine.Spec.InstanceName)
	}
	f.Eventually("a VM and a Node for each Machine, and no other", func() error {
		vms, nodes := sets.New[string](), sets.New[string]()
		for name, vm := range f.VMs() {
			if IdentityOf(vm).Namespace == f.Namespace {
				vms.Insert(name)
			}
		}
		list, err := f.Kube.CoreV1().Nodes().List(f.Ctx, metav1.ListOptions{LabelSelector: v1beta1.NamespaceLabel + "=" + f.Namespace})
		if err != nil {
			return err
		}
		for _, node := range list.Items {
			nodes.Insert(node.Name)
		}
		if !vms.Equal(want) || !nodes.Equal(want) {
			return fmt.Errorf("the VMs are %v and the Nodes %v, but the Machines have %v", sets.List(vms), sets.List(nodes), sets.List(want))
		}
		return nil
	})
}

// IdentityOf reads whose a VM is from the VM itself.
func IdentityOf(vm vcsim.VM) cloud.Identity {
	mark, _ := url.ParseQuery(vm.ExtraConfig["remuda.instance"]) // a VM without one is nobody's
	tags := map[string]string{}
	for key := range mark {
		tags[key] = mark.Get(key)
	}
	return cloud.IdentityOf(tags)
}

// PauseAccount sets an account's spec.paused, and waits until the controller-manager has seen that.
func (f *Fixture) PauseAccount(name string, paused bool) {
	f.T.Helper()
	accounts := f.Remuda.MachineV1beta1().CloudAccounts()
	_, err := accounts.Patch(f.Ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%v}}`, paused), metav1.PatchOptions{})
	f.Must(err)
	f.Eventually("the account's pause to be seen", func() error {
		account, err := accounts.Get(f.Ctx, name, metav1.GetOptions{})
		if err == nil && account.Status.ObservedGeneration != account.Generation {
			return fmt.Errorf("its status is %+v", account.Status)
		}
		return err
	})
}
