package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const workersIn = `{apiVersion: machine.remuda.io/v1beta1, kind: MachineDeployment, metadata: {name: workers}, spec: {%s, template: {spec: {account: %s, provider: {simulated: {%s}}, os: {%s}}}}}`

func mustPlugin(f *harness.Fixture, args ...string) string {
	f.T.Helper()
	output, err := f.TryPlugin(args...)
	f.Must(err)
	return output
}

func TestAPreservedMachineIsReplacedBlocksNoRolloutAndGoesInTime(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: machines}, spec: {hard: {count/machines.machine.remuda.io: 9}}}`)
	f.Apply(fmt.Sprintf(workersIn, "replicas: 1", account.Name, "", ""))
	kept := f.WaitRunning(1)[0]
	if _, err := f.TryPlugin("preserve", kept.Name, "--for", "721h"); err == nil || !strings.Contains(err.Error(), "720h") {
		t.Errorf("preserving it for too long returned %v", err)
	}
	mustPlugin(f, "preserve", kept.Name)
	f.WaitMachine(kept.Name, "to be kept", conditionSays(v1beta1.ConditionDeleting, v1beta1.ReasonPreserved))

	f.Apply(fmt.Sprintf(workersIn, "replicas: 1", account.Name, "image: next", ""))
	mustPlugin(f, "rollout", "status", "workers", "--timeout=2m")
	f.Eventually("the quota to count both", func() error {
		if used := f.Kubectl("get", "resourcequota", "machines", "-o", "jsonpath={.status.used}"); !strings.Contains(used, `"2"`) {
			return fmt.Errorf("it has %s", used)
		}
		return nil
	})
	instances, err := account.Cloud.Instances(f.Ctx)
	if cordoned := f.Kubectl("get", "node", kept.Spec.InstanceName, "-o", "jsonpath={.spec.unschedulable}"); err != nil || len(instances) != 2 || cordoned != "true" {
		t.Errorf("the instances are %+v, %v; the Node is cordoned: %s", instances, err, cordoned)
	}

	mustPlugin(f, "preserve", kept.Name, "--for", "2s")
	f.WaitGone(kept.Name)
	if history := mustPlugin(f, "history", kept.Name); !strings.Contains(history, "Preserve") || !strings.Contains(history, "Destroy") {
		t.Errorf("its history is:\n%s", history)
	}
}

func TestAHealthCheckKeepsOnlyAsManyAsItsCap(t *testing.T) {
	f := harness.New(t)
	f.Apply(fmt.Sprintf(workersIn, "replicas: 2", f.NewAccount("simulated").Name, "", ""))
	machines := f.WaitRunning(2)
	f.Apply(`{apiVersion: machine.remuda.io/v1beta1, kind: MachineHealthCheck, metadata: {name: all},
	  spec: {selector: {}, maxUnhealthy: 1, unhealthyConditions: [{type: Ready, status: "False", timeout: 1s}], preserve: {for: 1h}}}`)
	f.Guests.SetReady(machines[0].Spec.InstanceName, false)
	f.WaitMachine(machines[0].Name, "to be kept", conditionSays(v1beta1.ConditionDeleting, v1beta1.ReasonPreserved))
	f.Kubectl("wait", "rmhc/all", "--for=jsonpath={.status.currentHealthy}=2", "--timeout=2m")
	f.Guests.SetReady(machines[1].Spec.InstanceName, false)
	f.WaitGone(machines[1].Name)
	f.WaitMachine(machines[0].Name, "to be kept still", (*v1beta1.Machine).Preserved)
	mustPlugin(f, "preserve", machines[0].Name, "--for", "0s")
	f.WaitGone(machines[0].Name)
}

func TestARotatedSecretReplacesMachinesOnlyIfThePoolAsks(t *testing.T) {
	f := harness.New(t)
	name := f.Namespace
	f.Kubectl("create", "secret", "generic", name, "-n", v1beta1.SystemNamespace, "--from-literal=auth=first-registry-login")
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: OperatingSystemProfile, metadata: {name: %s},
	  spec: {extends: ubuntu, files: [{path: /etc/login, contentFrom: {name: %[1]s, key: auth}}]}}`, name))
	f.Apply(fmt.Sprintf(workersIn, "replicas: 1, strategy: {replaceOn: [Profile]}", f.NewAccount("simulated").Name, "", "profile: "+name))
	old := f.WaitRunning(1)[0]
	f.Kubectl("patch", "secret", name, "-n", v1beta1.SystemNamespace, "-p", `{"stringData":{"auth":"second-registry-login"}}`)
	f.WaitMachine(old.Name, "to drift", conditionSays(v1beta1.ConditionDrifted, "Join", "the Secret "+name))
	f.Kubectl("wait", "rmd/workers", "--for=jsonpath={.status.driftedReplicas}=1", "--timeout=1m")
	if machines := f.ListMachines(); len(machines) != 1 || machines[0].DeletionTimestamp != nil {
		t.Fatalf("the pool has %+v", machines)
	}
	f.Kubectl("patch", "rmd", "workers", "--type=merge", "-p", `{"spec":{"strategy":{"replaceOn":["Join"]}}}`)
	f.WaitGone(old.Name)
	if fresh := f.WaitRunning(1)[0]; meta.FindStatusCondition(fresh.Status.Conditions, v1beta1.ConditionDrifted) != nil {
		t.Errorf("its replacement has %+v", fresh.Status.Conditions)
	}
}

func TestMachinesAreSelectedByZoneAndACordonReachesAPoolWithoutZones(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Apply(fmt.Sprintf(workersIn, "replicas: 2", account.Name, "zone: a", ""))
	f.WaitRunning(2)
	const inZone = v1beta1.ZoneLabel + "=a"
	if _, err := f.TryPlugin("reboot", "-l", inZone); err == nil || !strings.Contains(err.Error(), "reboots 2 machines at once") {
		t.Errorf("rebooting two Machines unasked returned %v", err)
	}
	if output := mustPlugin(f, "replace", "-l", inZone, "--dry-run"); strings.Count(output, "replacement requested") != 2 {
		t.Errorf("replace printed %s", output)
	}
	if _, err := f.TryPlugin("replace", "-l", v1beta1.ZoneLabel+"=b"); err == nil {
		t.Error("a selector that picks nothing is no error")
	}

	var warnings strings.Builder
	cordon := f.KubectlCommand(f.Ctx, "patch", "raccount", account.Name, "--type=merge", "-p", `{"spec":{"cordonedZones":["A"]}}`)
	cordon.Stderr = &warnings
	if f.Must(cordon.Run()); !strings.Contains(warnings.String(), `is in ["A"]; they are in [a]`) {
		t.Errorf("a mistyped zone drew %q", &warnings)
	}
	if _, err := f.TryPlugin("evacuate", account.Name, "--zone", "a"); err == nil || !strings.Contains(err.Error(), "2 Machines are still in the zone") {
		t.Errorf("evacuating the only zone returned %v", err)
	}
	f.PauseAccount(account.Name, false)
	f.Kubectl("scale", "rmd", "workers", "--replicas=3")
	f.Kubectl("wait", "rmd/workers", `--for=jsonpath={.status.conditions[?(@.type=="Blocked")].reason}=ZonesCordoned`, "--timeout=1m")
	f.WaitMachines(2, "as they were", func(m *v1beta1.Machine) bool { return m.Status.ReplaceRequestedAt == nil })
}

func TestAZonesAccountNeedsTheSameGrantsAsTheTemplates(t *testing.T) {
	f := harness.New(t)
	first, second := f.NewAccount("simulated"), f.NewAccount("simulated")
	f.Kubectl("create", "rolebinding", "tenant", "--clusterrole=remuda-tenant", "--user="+f.Namespace)
	f.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: use},
	  rules: [{apiGroups: [machine.remuda.io], resources: [cloudaccounts], resourceNames: [%s], verbs: [use]}]}`, first.Name))
	f.Kubectl("create", "rolebinding", "use", "--role=use", "--user="+f.Namespace)
	_, tenant := f.As(f.Namespace)
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
	set.Spec.Replicas, set.Spec.Template.Spec, set.Spec.Zones = new(int32(0)), first.Spec, []v1beta1.Zone{{Name: "a"}, {Name: "b", Account: first.Name}}
	sets := tenant.MachineV1beta1().MachineSets(f.Namespace)
	f.Eventually("the tenant's grants", func() error {
		_, err := sets.Create(f.Ctx, set, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	set.Spec.Zones[1].Account = second.Name
	if _, err := sets.Create(f.Ctx, set, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), second.Name) {
		t.Errorf("a zone in an account that it may not use returned %v", err)
	}
	set.Spec.Zones[1].Account = f.NewAccount("vsphere").Name
	if _, err := f.Sets().Create(f.Ctx, set, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "must be vsphere") {
		t.Errorf("a zone of another provider returned %v", err)
	}
}
