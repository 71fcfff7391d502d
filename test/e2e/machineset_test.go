package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const zonedSet = `
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: pool}
spec:
  replicas: 4
  zones:
    - {name: a, provider: {simulated: {zone: %[1]s-a}}}
    - {name: b, provider: {simulated: {zone: %[1]s-b}}}
    - {name: c, provider: {simulated: {zone: %[1]s-c}}}
  fallbacks: [{name: smaller, provider: {simulated: {size: small}}}]
  template: {spec: {account: %[1]s, provider: {simulated: {size: large}}}}
`

func TestASetSkipsCordonedAndFullZonesAndThenFallsBack(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Kubectl("patch", "cloudaccount", account.Name, "--type=merge", "-p", `{"spec":{"cordonedZones":["c"]}}`)
	f.PauseAccount(account.Name, false) // returns once the controller-manager has seen the cordon
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Capacity: []simulated.Capacity{
		{Zone: account.Name + "-a", Size: "large", Instances: 0},
		{Zone: account.Name + "-b", Size: "large", Instances: 3},
	}}))
	f.Apply(fmt.Sprintf(zonedSet, account.Name))
	f.WaitRunning(4)
	got := countMachinesBy(f, func(m *v1beta1.Machine) string {
		return m.Spec.Zone + "/" + m.Spec.Fallback + "/" + m.Status.InstanceType
	})
	if want := map[string]int{"b//large": 3, "a/smaller/small": 1}; !maps.Equal(got, want) {
		t.Errorf("the Machines are %v, want %v", got, want)
	}
}

func TestASetFallsBackWhenTheCloudsQuotaIsUsedUp(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Quota: new(0)}))
	f.Apply(fmt.Sprintf(zonedSet, account.Name))
	f.Eventually("a Machine from the fallback", func() error {
		if got := countMachinesBy(f, func(m *v1beta1.Machine) string { return m.Spec.Fallback }); got["smaller"] == 0 {
			return fmt.Errorf("the Machines are %v", got)
		}
		return nil
	})
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{}))
	f.WaitRunning(4)
}

func TestASetSkipsAZoneThatItsClassLacks(t *testing.T) {
	f := harness.New(t)
	f.Apply(tenantManifest("MachineClass", "name: "+f.Namespace, "account: simulated, provider: {simulated: {}}, allowedNamespaces: {}, "+simulatedZones("b")))
	set := func(zones string) {
		f.Apply(tenantManifest("MachineSet", "name: pool", fmt.Sprintf("replicas: 2, zones: [%s], template: {spec: {className: %s}}", zones, f.Namespace)))
	}
	set("{name: a}")
	f.Eventually("the cause", pluginMatches(f, "has none of the pool's zones", "why", "pool"))
	set("{name: a}, {name: b}")
	for _, m := range f.WaitRunning(2) {
		if m.Spec.Zone != "b" {
			t.Errorf("%s is in the zone %q", m.Name, m.Spec.Zone)
		}
	}
}

const machineQuota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: machines}, spec: {hard: {count/machines.machine.remuda.io: "%d"}}}`

// limitMachines gives an empty namespace a quota, which is in force once its status has both the limit and a usage.
func limitMachines(f *harness.Fixture, limit int) {
	f.T.Helper()
	f.Apply(fmt.Sprintf(machineQuota, limit))
	f.Eventually("the quota to be in force", func() error {
		quota, err := f.Kube.CoreV1().ResourceQuotas(f.Namespace).Get(f.Ctx, "machines", metav1.GetOptions{})
		if err == nil && (len(quota.Status.Hard) == 0 || len(quota.Status.Used) == 0) {
			return fmt.Errorf("its status is %v", quota.Status)
		}
		return err
	})
}

func TestASetThatAQuotaBlocksSaysSoAndContinues(t *testing.T) {
	f := harness.New(t)
	limitMachines(f, 1)
	f.CreateSet("pool", 2, f.SimulatedSpec())
	f.WaitRunning(1)
	if message := waitBlocked(f, "pool", v1beta1.ReasonResourceQuota); !strings.Contains(message, "exceeded quota: machines") {
		t.Errorf("the message is %q", message)
	}
	f.Apply(fmt.Sprintf(machineQuota, 2))
	f.WaitRunning(2)
	waitBlocked(f, "pool", "NotBlocked")
}

func TestASetKeepsItsLastFailedMachineAndBacksOff(t *testing.T) {
	f := harness.New(t)
	spec := f.SimulatedSpec()
	spec.Provider.Simulated.Size = "colossal"
	f.CreateSet("pool", 3, spec)
	if message := waitBlocked(f, "pool", v1beta1.ReasonBackoff); !strings.Contains(message, "colossal") {
		t.Errorf("the message is %q", message)
	}
	f.WaitMachines(1, "failed", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseFailed })
	f.Kubectl("patch", "ms/pool", "--type=merge", "-p", `{"spec":{"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}}`)
	f.WaitRunning(3)
}

func TestASetAdoptsKeepsWhatIsRelabelledAndDeletesTheAnnotatedFirst(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	_, err := f.Machines().Create(f.Ctx, &v1beta1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: "stray", Labels: map[string]string{v1beta1.SetLabel: "pool"}}, Spec: account.Spec,
	}, metav1.CreateOptions{})
	f.Must(err)
	f.WaitRunning(1)
	f.CreateSet("pool", 3, account.Spec)
	names := machineNames(f.WaitRunning(3))

	f.Kubectl("label", "machine", names[0], v1beta1.SetLabel+"-")
	f.Kubectl("annotate", "machine", "stray", v1beta1.DeleteMachineAnnotation+"=yes")
	f.Guests.SetReady(f.ListMachines()[1].Spec.InstanceName, false)
	f.Kubectl("wait", "ms/pool", "--for=jsonpath={.status.readyReplicas}=2", "--timeout=100s")
	f.Scale("pool", 2)
	f.WaitGone("stray")
	if left := machineNames(f.ListMachines()); !slices.Equal(left, names[:2]) || peakInstances(f, account.Cloud) != 3 {
		t.Errorf("%v became %v", names, left)
	}
}

func TestReplaceBringsUpTheNewMachineFirst(t *testing.T) {
	f := harness.New(t)
	f.CreateSet("pool", 1, f.SimulatedSpec())
	old := f.WaitRunning(1)[0]
	release := f.Guests.KeepOut(nil)
	_, err := f.Machines().Replace(f.Ctx, old.Name, &v1beta1.ReplaceRequest{}, metav1.CreateOptions{})
	f.Must(err)
	f.WaitMachines(2, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	wantUntouched(f, time.Second, old.Name)
	release()
	f.WaitGone(old.Name)
	f.WaitRunning(1)
}

func TestASpotNoticeReplacesItsMachineWhateverAHealthCheckAllows(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	account.Spec.Provider.Simulated.Spot = true
	f.Apply(fmt.Sprintf(healthCheck, "check", "maxUnhealthy: 0"))
	f.CreateSet("pool", 2, account.Spec)
	old := f.WaitRunning(2)
	f.Must(account.Cloud.Interrupt(f.Ctx, old[0].Spec.ProviderID))
	f.Must(account.Cloud.SetState(f.Ctx, old[1].Spec.ProviderID, v1beta1.InstanceStopped))
	f.WaitGone(old[0].Name)
	f.WaitGone(old[1].Name)
	f.WaitRunning(2)
}

// wantUntouched checks that Machines exist and are not being deleted, once the controllers have looked and for a while after.
func wantUntouched(f *harness.Fixture, period time.Duration, names ...string) {
	f.T.Helper()
	f.WaitObserved()
	f.Consistently(period, "the Machines staying", func() error {
		living := machineNames(slices.DeleteFunc(f.ListMachines(), func(m v1beta1.Machine) bool { return m.DeletionTimestamp != nil }))
		if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(living, name) }); i >= 0 {
			return fmt.Errorf("%s was deleted", names[i])
		}
		return nil
	})
}
