package harness

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Machines is the client for the test's Machines.
func (f *Fixture) Machines() typed.MachineInterface {
	return f.Remuda.MachineV1beta1().Machines(f.Namespace)
}

// Sets is the client for the test's MachineSets.
func (f *Fixture) Sets() typed.MachineSetInterface {
	return f.Remuda.MachineV1beta1().MachineSets(f.Namespace)
}

// SimulatedSpec describes a machine in the shared account of the simulated cloud, which is the cheaper of the two.
func (f *Fixture) SimulatedSpec() v1beta1.MachineSpec { return sandbox.SimulatedSpec() }

// VSphereSpec describes a machine in the shared account of the vCenter simulator.
func (f *Fixture) VSphereSpec() v1beta1.MachineSpec { return sandbox.VSphereSpec() }

// CreateMachine creates a Machine that belongs to no set.
func (f *Fixture) CreateMachine(name string, spec v1beta1.MachineSpec) *v1beta1.Machine {
	f.T.Helper()
	machine, err := f.Machines().Create(f.Ctx, &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	f.Must(err)
	return machine
}

// CreateSet creates a MachineSet.
func (f *Fixture) CreateSet(name string, replicas int32, spec v1beta1.MachineSpec) *v1beta1.MachineSet {
	f.T.Helper()
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	set.Spec.Replicas, set.Spec.Template.Spec = &replicas, spec
	set, err := f.Sets().Create(f.Ctx, set, metav1.CreateOptions{})
	f.Must(err)
	return set
}

// Scale sets a MachineSet's replicas.
func (f *Fixture) Scale(set string, replicas int) {
	f.T.Helper()
	_, err := f.Sets().Patch(f.Ctx, set, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
	f.Must(err)
}

// ListMachines returns the test's Machines, by name.
func (f *Fixture) ListMachines() []v1beta1.Machine {
	f.T.Helper()
	list, err := f.Machines().List(f.Ctx, metav1.ListOptions{})
	f.Must(err)
	return list.Items
}

// WaitRunning waits until the namespace has exactly count Machines, all Running and Ready.
func (f *Fixture) WaitRunning(count int) []v1beta1.Machine {
	f.T.Helper()
	return f.WaitMachines(count, "running and ready", func(m *v1beta1.Machine) bool {
		return m.Status.Phase == v1beta1.PhaseRunning && meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionReady)
	})
}

// WaitMachines waits until the namespace has exactly count Machines, and something is true for each.
func (f *Fixture) WaitMachines(count int, what string, isTrue func(*v1beta1.Machine) bool) (machines []v1beta1.Machine) {
	f.T.Helper()
	f.Eventually(fmt.Sprintf("%d Machines, %s", count, what), func() error {
		list, err := f.Machines().List(f.Ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if machines = list.Items; len(machines) != count {
			return fmt.Errorf("there are %d", len(machines))
		}
		for i := range machines {
			if !isTrue(&machines[i]) {
				return fmt.Errorf("%s", describe(&machines[i]))
			}
		}
		return nil
	})
	return machines
}

// WaitMachine waits until something is true for one Machine.
func (f *Fixture) WaitMachine(name, what string, isTrue func(*v1beta1.Machine) bool) (machine *v1beta1.Machine) {
	f.T.Helper()
	f.Eventually(name+": "+what, func() (err error) {
		if machine, err = f.Machines().Get(f.Ctx, name, metav1.GetOptions{}); err == nil && !isTrue(machine) {
			return fmt.Errorf("%s", describe(machine))
		}
		return err
	})
	return machine
}

// WaitGone waits until a Machine no longer exists.
func (f *Fixture) WaitGone(name string) {
	f.T.Helper()
	f.Eventually(name+" to be deleted", func() error {
		machine, err := f.Machines().Get(f.Ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err == nil:
			return fmt.Errorf("%s", describe(machine))
		}
		return err
	})
}

func describe(machine *v1beta1.Machine) string {
	text := fmt.Sprintf("%s is %s %s", machine.Name, machine.Status.Phase, machine.Status.FailureMessage)
	for _, condition := range machine.Status.Conditions {
		text += fmt.Sprintf("; %s=%s %s %q", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	return text
}

func (f *Fixture) describeMachines(namespace string) string {
	list, err := f.Remuda.MachineV1beta1().Machines(namespace).List(f.Ctx, metav1.ListOptions{Limit: 20})
	if err != nil {
		return err.Error()
	}
	var lines []string
	for i := range list.Items {
		lines = append(lines, describe(&list.Items[i]))
	}
	return strings.Join(lines, "\n")
}
