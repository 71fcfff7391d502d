package vsphere

import (
	"context"
	"slices"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const replicaName = "w-1_replica"

// replicated is a Machine's VM, w-1, and what may happen to it.
type replicated struct {
	*lab
	v   *vCenter
	ref *cloud.Ref
}

func newReplicated(t *testing.T, adopt bool) replicated {
	l := newLab(t, vcsim.Options{})
	r := replicated{l, l.connect(), newRef("w-1", nil)}
	if !adopt {
		l.create(r.v, r.ref)
		return r
	}
	check(t, l.Create(t.Context(), vcsim.VM{Name: "w-1", PowerState: types.VirtualMachinePowerStatePoweredOn}))
	r.ref.ProviderID = l.vm("w-1").ProviderID()
	check(t, l.drive(r.v.Adopt, r.ref))
	return r
}

func eachOrigin(t *testing.T, test func(*testing.T, replicated)) {
	t.Run("created", func(t *testing.T) { test(t, newReplicated(t, false)) })
	t.Run("adopted", func(t *testing.T) { test(t, newReplicated(t, true)) })
}

// replicate adds a VM that is off, with the settings and the BIOS UUID of w-1, and an instance UUID of its own.
func (r replicated) replicate() {
	original := r.vm("w-1")
	check(r.t, r.Create(r.t.Context(), vcsim.VM{Name: replicaName, ExtraConfig: original.ExtraConfig}))
	check(r.t, r.Edit(replicaName, func(vm *simulator.VirtualMachine) { vm.Config.Uuid = original.UUID }))
}

// tagAsBefore gives w-1 the owner tag that v0.1.0 wrote.
func (r replicated) tagAsBefore() {
	const tag = "disk=scsi0.0&remuda-installation=lab&remuda-key=keyw1&remuda-machine=w-1&remuda-namespace=team-a"
	check(r.t, r.Await(must(r.Object("w-1")).Reconfigure(r.t.Context(), types.VirtualMachineConfigSpec{
		ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: ownerTagKey, Value: tag}},
	})))
}

func (r replicated) rename(from, to string) {
	check(r.t, r.Await(must(r.Object(from)).Rename(r.t.Context(), to)))
}

func (r replicated) powerOn(name string) {
	check(r.t, r.Await(must(r.Object(name)).PowerOn(r.t.Context())))
}

// wantListed also observes the instance, as the controllers do.
func (r replicated) wantListed(v *vCenter, want ...v1beta1.InstanceState) {
	r.t.Helper()
	var got []v1beta1.InstanceState
	r.ref.Observed = nil
	for _, instance := range must(v.List(r.t.Context(), cloud.Filter{Installation: "lab"})) {
		got, r.ref.Observed = append(got, instance.State), &instance
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the listed instances are %q, want %q", got, want)
	}
}

func (r replicated) wantLeftOff(name string) {
	r.t.Helper()
	if r.finishTasks(); len(r.VMs()) != 1 || r.vm(name).PoweredOn() {
		r.t.Fatalf("the VMs are %+v, want only %s, and that off", r.VMs(), name)
	}
}

func TestAReplicaBesideItsOriginalIsNotTakenForIt(t *testing.T) {
	eachOrigin(t, func(t *testing.T, r replicated) {
		r.replicate()
		// Neither the name nor the power tells them apart.
		r.rename("w-1", "renamed")
		r.rename(replicaName, "w-1")
		check(t, r.PowerOff(t.Context(), "renamed"))
		r.powerOn("w-1")
		replica := r.vm("w-1")

		r.wantListed(r.v, v1beta1.InstanceStopped)
		check(t, r.v.Reboot(t.Context(), *r.ref))
		r.finishTasks()
		r.wantListed(r.v, v1beta1.InstanceRunning)
		r.ref.Observed = nil
		check(t, r.drive(r.connect().Delete, r.ref))
		if left := r.VMs(); len(left) != 1 || left[0].Ref != replica.Ref || left[0].BootTime != replica.BootTime || !left[0].PoweredOn() {
			t.Errorf("after the deletion, the VMs are %+v", left)
		}
	})
}

func TestAReplicaOutlivesItsOriginalAndItsMachine(t *testing.T) {
	eachOrigin(t, func(t *testing.T, r replicated) {
		r.replicate()
		r.wantListed(r.v, v1beta1.InstanceRunning)
		check(t, r.Destroy(t.Context(), "w-1"))
		r.wantListed(r.v)
		r.wantListed(r.v)

		// A List call alone cannot tell it from a copy with a BIOS UUID of its own, which is to be reported.
		restarted := r.connect()
		r.wantListed(restarted, v1beta1.InstanceStopped)
		wantKind(t, restarted.Reboot(t.Context(), *r.ref), cloud.Transient, "is not in vCenter")
		check(t, r.drive(restarted.Delete, r.ref))
		r.wantLeftOff(replicaName)
	})
}

func TestACopyThatTakesOverDoesNotLookGone(t *testing.T) {
	r := newReplicated(t, false)
	r.replicate()
	r.wantListed(r.v, v1beta1.InstanceRunning)
	check(t, r.Destroy(t.Context(), "w-1"))
	r.powerOn(replicaName)
	r.wantListed(r.v, v1beta1.InstanceRunning)
	check(t, r.PowerOff(t.Context(), replicaName))
	r.wantListed(r.v, v1beta1.InstanceStopped)

	check(t, r.drive(r.v.Adopt, r.ref))
	check(t, r.drive(r.v.Delete, r.ref))
	r.wantNoVMs()
}

func TestAVMThatIsRegisteredAgainIsStillTheInstance(t *testing.T) {
	eachOrigin(t, func(t *testing.T, r replicated) {
		r.wantListed(r.v, v1beta1.InstanceRunning)
		again := r.vm("w-1")
		check(t, r.Destroy(t.Context(), "w-1"))
		again.Name, again.PowerState = "moved", types.VirtualMachinePowerStatePoweredOff
		check(t, r.Create(t.Context(), again))
		r.wantListed(r.v, v1beta1.InstanceStopped)
		check(t, r.drive(r.v.Delete, r.ref))
		r.wantNoVMs()
	})
}

func TestANamesakeWithAnotherInstanceUUIDIsNeitherGoneNorTouched(t *testing.T) {
	eachOrigin(t, func(t *testing.T, r replicated) {
		r.replicate()
		check(t, r.Edit("w-1", func(vm *simulator.VirtualMachine) {
			vm.Runtime.ConnectionState = types.VirtualMachineConnectionStateOrphaned
		}))
		r.wantListed(r.v, v1beta1.InstanceUnknown)
		check(t, r.Destroy(t.Context(), "w-1"))
		r.rename(replicaName, "w-1")

		r.wantListed(r.v, v1beta1.InstanceStopped)
		wantKind(t, r.v.Reboot(t.Context(), *r.ref), cloud.Transient, "may be a replica")
		wantKind(t, r.drive(r.v.Delete, r.ref), cloud.Transient, "start or delete it yourself")
		r.wantLeftOff("w-1")

		check(t, r.Destroy(t.Context(), "w-1"))
		check(t, r.drive(r.v.Delete, r.ref))
	})
}

func TestTheOwnerTagsOfTheFirstReleaseProtectReplicasToo(t *testing.T) {
	eachOrigin(t, func(t *testing.T, r replicated) {
		r.tagAsBefore()
		r.replicate()
		r.wantListed(r.v, v1beta1.InstanceRunning)
		check(t, r.drive(r.v.Delete, r.ref))
		r.wantLeftOff(replicaName)

		// It might as well be an adopted VM that was renamed.
		restarted := r.connect()
		r.wantListed(restarted, v1beta1.InstanceStopped)
		wantKind(t, r.drive(restarted.Delete, r.ref), cloud.Transient, "rename it to w-1")
		r.wantLeftOff(replicaName)
		r.rename(replicaName, "w-1")
		check(t, r.drive(restarted.Delete, r.ref))
		r.wantNoVMs()
	})
}

func TestAVMWithAReplicaIsReleased(t *testing.T) {
	r := newReplicated(t, false)
	r.replicate()
	release := func(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) { return r.v.Release(ctx, ref, false) }
	check(t, r.drive(release, r.ref))
	if r.vm("w-1").ExtraConfig[ownerTagKey] != "" || r.vm(replicaName).ExtraConfig[ownerTagKey] == "" {
		t.Errorf("the VMs are %+v", r.VMs())
	}
}
