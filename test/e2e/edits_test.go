package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestOrphaningDeletesKeepTheMachinesAndTheirNumber(t *testing.T) {
	for name, tc := range map[string]struct{ kind, deleted string }{
		"set":              {"MachineSet", "machinesets"},
		"deployment":       {"MachineDeployment", "machinedeployments"},
		"deployment's set": {"MachineDeployment", "machinesets"},
		"both":             {"MachineDeployment", "machinedeployments,machinesets"},
	} {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			account := f.NewAccount("simulated")
			manifest := func(spec, template string) string {
				return tenantManifest(tc.kind, "name: pool", fmt.Sprintf("%s template: {spec: {%s account: %s, provider: {simulated: {}}}}", spec, template, account.Name))
			}
			// The cluster has been upgraded since the pool took its version.
			f.Apply(manifest("replicas: 3,", "kubernetesVersion: 1.31.0,"))
			before := f.WaitRunning(3)
			f.Kubectl("delete", tc.deleted, "--all", "--cascade=orphan")
			f.Apply(manifest("", ""))
			f.Kubectl("wait", tc.kind+"/pool", "--for=jsonpath={.status.readyReplicas}=3", "--timeout=100s")
			after := f.WaitMachines(3, "adopted", func(m *v1beta1.Machine) bool { return len(m.OwnerReferences) == 1 })
			if got := f.Kubectl("get", tc.kind+"/pool", "-o=jsonpath={.spec.replicas} {.spec.template.spec.kubernetesVersion}"); got != "3 1.31.0" {
				t.Errorf("the pool's replicas and version are %s", got)
			}
			if peak := peakInstances(f, account.Cloud); peak != 3 || !slices.Equal(machineNames(before), machineNames(after)) {
				t.Errorf("the Machines were %v and are %v, and there have been %d instances", machineNames(before), machineNames(after), peak)
			}
		})
	}
}

func TestATemplatesHookReachesAMachineBeforeItIsDeleted(t *testing.T) {
	f := harness.New(t)
	createDeployment(f, "pool", 2, f.SimulatedSpec())
	waitRolledOut(f, "pool")
	f.Kubectl("patch", "md/pool", "--type=merge", "-p", `{"spec":{"replicas":1,"template":{"spec":{"lifecycleHooks":{"preDrain":[{"name":"storage","owner":"test"}]}}}}}`)
	f.WaitMachines(2, "hooked", func(m *v1beta1.Machine) bool { return len(m.Spec.LifecycleHooks.PreDrain) == 1 })
	f.Eventually("a Machine to wait for the hook", func() error {
		if !slices.ContainsFunc(f.ListMachines(), func(m v1beta1.Machine) bool {
			return reasonOf(m.Status.Conditions, v1beta1.ConditionDeleting) == v1beta1.ReasonPreDrainHook
		}) {
			return fmt.Errorf("none of %v does", machineNames(f.ListMachines()))
		}
		return nil
	})
	f.Kubectl("patch", "md/pool", "--type=merge", "-p", `{"spec":{"template":{"spec":{"lifecycleHooks":null}}}}`)
	f.WaitMachines(1, "free of the hook", func(m *v1beta1.Machine) bool { return len(m.Spec.LifecycleHooks.PreDrain) == 0 })
}
