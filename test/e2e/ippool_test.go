package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/node/ipam"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// createIPPool creates an IPPool for the shared vCenter account, and returns its name.
func createIPPool(f *harness.Fixture, suffix, spec string) string {
	f.T.Helper()
	name := f.Namespace + "-" + suffix
	f.Apply(fmt.Sprintf("{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: %s}, spec: {account: %s, %s}}", name, sandbox.VCSim, spec))
	return name
}

func networkWithPools(pools ...string) []v1beta1.VSphereNetwork {
	return []v1beta1.VSphereNetwork{{Name: "VM Network", IPPools: pools}}
}

// claimsOf returns the claims on an IPPool that are in use.
func claimsOf(f *harness.Fixture, ipPool string) (claims []v1beta1.AddressClaim) {
	list, err := f.Remuda.MachineV1beta1().IPClaims().List(f.Ctx, metav1.ListOptions{FieldSelector: "spec.ipPool=" + ipPool})
	f.Must(err)
	for _, claim := range list.Items {
		if claim.InUse() {
			claims = append(claims, claim.Spec.AddressClaim)
		}
	}
	return claims
}

// waitClaims waits until an IPPool's claims are exactly these addresses, each for the Machine whose VM has it.
func waitClaims(f *harness.Fixture, name string, want ...string) (pool *v1beta1.IPPool) {
	f.T.Helper()
	f.Eventually("the claims of "+name, func() (err error) {
		if pool, err = f.Remuda.MachineV1beta1().IPPools().Get(f.Ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		inUse := map[string][]string{}
		for _, vm := range f.VMs() {
			inUse[harness.IdentityOf(vm).Key] = vm.Addresses
		}
		var got []string
		for _, claim := range claimsOf(f, name) {
			if got = append(got, claim.Address); !slices.Contains(inUse[claim.Key], claim.Address) {
				return fmt.Errorf("%s has claimed %s, and its VM has %v", claim.Machine, claim.Address, inUse[claim.Key])
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) || int(pool.Status.Claimed) != len(want) {
			return fmt.Errorf("they are %v, and %d are counted", got, pool.Status.Claimed)
		}
		return nil
	})
	return pool
}

func TestAnIPPoolGivesBothFamiliesRunsOutAndTakesAddressesBack(t *testing.T) {
	f := harness.New(t)
	four := createIPPool(f, "4", "subnet: 192.0.2.0/28, ranges: [192.0.2.0-192.0.2.3], gateway: 192.0.2.1")
	six := createIPPool(f, "6", `subnet: "2001:db8:1::/64", ranges: ["2001:db8:1::10/124"]`)
	spec := f.VSphereSpec()
	spec.Provider.VSphere.Networks = networkWithPools(four, six)
	f.CreateMachine("a", spec)
	f.CreateMachine("b", spec)
	f.WaitRunning(2)
	waitClaims(f, six, "2001:db8:1::10", "2001:db8:1::11")
	if status := waitClaims(f, four, "192.0.2.2", "192.0.2.3").Status; status.Free != 0 || status.Conditions[0].Reason != "Exhausted" {
		t.Errorf("the IPPool's status is %+v", status)
	}

	f.CreateMachine("c", spec)
	if m := f.WaitMachine("c", "the empty IPPool", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonNoAddress, four)); m.Status.CreateRequestedAt != nil {
		t.Error("a VM was asked for without an address")
	}
	if _, err := f.TryKubectl("", "delete", "ippool", four); err == nil || !strings.Contains(err.Error(), "2 of its addresses are in use") {
		t.Errorf("deleting an IPPool in use returned %v", err)
	}

	if _, err := f.TryKubectl("", "delete", "ripclaim", "192.0.2.2"); err == nil || !strings.Contains(err.Error(), "has this address") {
		t.Errorf("deleting an IPClaim in use returned %v", err)
	}

	f.Kubectl("patch", "machine", "a", "--type=merge", "-p", `{"spec":{"lifecycleHooks":{"preTerminate":[{"name":"hold","owner":"test"}]}}}`)
	f.Must(f.Machines().Delete(f.Ctx, "a", metav1.DeleteOptions{}))
	f.WaitMachine("a", "its hook", conditionSays(v1beta1.ConditionDeleting, "PreTerminateHook"))
	waitClaims(f, four, "192.0.2.2", "192.0.2.3")
	f.Kubectl("patch", "machine", "a", "--type=merge", "-p", `{"spec":{"lifecycleHooks":null}}`)
	f.WaitGone("a")
	f.WaitRunning(2)
	waitClaims(f, four, "192.0.2.2", "192.0.2.3")

	f.Must(f.Machines().DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	f.WaitRunning(0)
	f.Kubectl("delete", "ippool", four, six)
}

func TestEachZoneTakesAddressesFromItsOwnIPPool(t *testing.T) {
	f := harness.New(t)
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}
	set.Spec.Replicas, set.Spec.Template.Spec = new(int32(2)), f.VSphereSpec()
	pools := map[string]string{
		"192.0.2.66":  createIPPool(f, "a", "subnet: 192.0.2.64/28, ranges: [192.0.2.66-192.0.2.70]"),
		"192.0.2.130": createIPPool(f, "b", "subnet: 192.0.2.128/28, ranges: [192.0.2.130-192.0.2.140]"),
	}
	for _, pool := range pools {
		set.Spec.Zones = append(set.Spec.Zones, v1beta1.Zone{Name: pool, Provider: v1beta1.ProviderOverrides{VSphere: &v1beta1.VSphereOverrides{Networks: networkWithPools(pool)}}})
	}
	_, err := f.Sets().Create(f.Ctx, set, metav1.CreateOptions{})
	f.Must(err)
	f.WaitRunning(2)
	for address, pool := range pools {
		waitClaims(f, pool, address)
	}
}

func TestNoAddressIsGivenTwiceThroughACrashOrTheLossOfTheClaims(t *testing.T) {
	f := harness.Serial(t)
	pool := createIPPool(f, "pool", "subnet: 198.51.100.0/24, ranges: [198.51.100.1-198.51.100.9]")
	spec := f.VSphereSpec()
	spec.Provider.VSphere.Networks = networkWithPools(pool)
	// The first one never gets a Node, so that only its VM shows its address.
	f.Guests.KeepOut(func(m *v1beta1.Machine) bool { return m.Name == "orphan" })
	orphan := f.CreateMachine("orphan", spec)
	t.Cleanup(func() { f.Must(f.Sandbox.VCenter().Destroy(f.Ctx, orphan.Spec.InstanceName)) })
	waitClaims(f, pool, "198.51.100.1")

	for _, name := range []string{"a", "b", "c"} {
		f.CreateMachine(name, spec)
	}
	f.WaitMachine("a", "its clone to start", func(m *v1beta1.Machine) bool { return m.Status.CreateRequestedAt != nil })
	f.Kill(sandbox.ControllerManager)
	waitClaims(f, pool, "198.51.100.1", "198.51.100.2", "198.51.100.3", "198.51.100.4")
	f.Kubectl("patch", "machine", "orphan", "--type=merge", "-p", `{"spec":{"deletion":{"instance":"Release"}}}`)
	f.Kubectl("delete", "machine", "orphan")
	f.WaitMachines(3, "with their addresses", func(m *v1beta1.Machine) bool { return len(ipam.IPs(m.Status.Addresses)) > 0 })

	// This is what restoring an older backup does: claims are missing, and a VM has no Machine.
	f.Stop(sandbox.ControllerManager)
	for _, claim := range claimsOf(f, pool) {
		f.Kubectl("patch", "ripclaim", claim.Address, "--type=merge", "-p", `{"spec":{"freedAt":"2000-01-01T00:00:00Z"}}`)
		f.Kubectl("delete", "ripclaim", claim.Address)
	}
	f.CreateMachine("d", spec)
	f.Start(sandbox.ControllerManager)
	waitClaims(f, pool, "198.51.100.2", "198.51.100.3", "198.51.100.4", "198.51.100.5")
}
