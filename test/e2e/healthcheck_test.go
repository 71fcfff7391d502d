package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const healthCheck = `
apiVersion: machine.remuda.io/v1beta1
kind: MachineHealthCheck
metadata: {name: %s}
spec:
  selector: {}
  unhealthyConditions:
    - {type: Ready, status: "False", timeout: 4s}
    - {type: Ready, status: Unknown, timeout: 4s}
  %s
`

func waitCheck(f *harness.Fixture, what string, isTrue func(*v1beta1.MachineHealthCheckStatus) bool) (status *v1beta1.MachineHealthCheckStatus) {
	f.T.Helper()
	f.Eventually("the check: "+what, func() error {
		check, err := f.Remuda.MachineV1beta1().MachineHealthChecks(f.Namespace).Get(f.Ctx, "check", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if status = &check.Status; !isTrue(status) {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	return status
}

func allHealthy(count int32) func(*v1beta1.MachineHealthCheckStatus) bool {
	return func(status *v1beta1.MachineHealthCheckStatus) bool {
		return status.ExpectedMachines == count && status.CurrentHealthy == count && len(status.Remediations) == 0
	}
}

func TestOneDeadNodeIsRebootedAndThenReplaced(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	createDeployment(f, "pool", 3, account.Spec)
	machines := waitRolledOut(f, "pool")
	f.Apply(fmt.Sprintf(healthCheck, "check", "reboot: {timeout: 3s}"))
	waitCheck(f, "three healthy", allHealthy(3))

	dead := machines[0]
	f.Guests.Silence(dead.Spec.InstanceName)
	f.WaitGone(dead.Name)
	waitEventSaying(f, "Rebooted", "restarting the instance")
	waitCheck(f, "three healthy again", allHealthy(3))
	wantUntouched(f, 0, machines[1].Name, machines[2].Name)
}

func TestSixtyOfEightyGoingQuietReplacesNone(t *testing.T) {
	f := harness.Serial(t)
	f.CreateSet("pool", 80, f.SimulatedSpec())
	machines := f.WaitRunning(80)
	// The check's own maxUnhealthy would be enough, so it is lifted.
	f.Apply(fmt.Sprintf(healthCheck, "check", "maxUnhealthy: 100%"))
	waitCheck(f, "eighty healthy", allHealthy(80))

	for _, m := range machines[:60] {
		f.Guests.Silence(m.Spec.InstanceName)
	}
	waitCheck(f, "twenty healthy, and the short-circuit", func(status *v1beta1.MachineHealthCheckStatus) bool {
		return status.CurrentHealthy == 20 && reasonOf(status.Conditions, v1beta1.ConditionRemediationAllowed) == "TooManyQuietNodes"
	})
	wantUntouched(f, 6*time.Second, machineNames(machines)...)
	// By now each Node has been quiet for longer than the check allows.
	wantUntouched(f, 0, machineNames(machines)...)
	config, err := f.Remuda.MachineV1beta1().FleetConfigs().Get(f.Ctx, v1beta1.FleetConfigName, metav1.GetOptions{})
	f.Must(err)
	shortCircuit := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionRemediationStopped)
	if shortCircuit == nil || shortCircuit.Status != metav1.ConditionTrue || !strings.HasPrefix(shortCircuit.Message, "60 of ") {
		t.Errorf("the short-circuit says %+v", shortCircuit)
	}

	f.Kubectl("delete", "mhc/check")
	for _, m := range machines[:60] {
		f.Guests.Resume(m.Spec.InstanceName)
	}
	f.Kubectl("wait", "fleetconfig/default", "--for=condition="+v1beta1.ConditionRemediationStopped+"=False", "--timeout=100s")
}

const remediationOperator = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[2]ss}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: %[2]ss.%[1]s
  labels: {machine.remuda.io/aggregate-to-remediation: "true"}
rules: [{apiGroups: [%[1]s], resources: [%[2]ss], verbs: [get, create, delete]}]
`

func TestAnExternalRemediationLastsUntilTheMachineIsHealthy(t *testing.T) {
	f := harness.New(t)
	group := f.Namespace + ".example.com"
	for _, kind := range []string{"Fence", "FenceTemplate"} {
		f.Apply(fmt.Sprintf(remediationOperator, group, strings.ToLower(kind), kind))
		f.Kubectl("wait", "--for=condition=Established", "crd/"+strings.ToLower(kind)+"s."+group)
	}
	f.CreateMachine("lone", f.SimulatedSpec())
	node := f.WaitRunning(1)[0].Spec.InstanceName
	f.Apply(fmt.Sprintf(healthCheck, "check", "remediationTemplate: {apiVersion: "+group+"/v1, kind: FenceTemplate, name: fence}"))
	f.Guests.SetReady(node, false)
	waitCheck(f, "the missing template", func(status *v1beta1.MachineHealthCheckStatus) bool {
		return reasonOf(status.Conditions, v1beta1.ConditionRemediationAllowed) == "TemplateUnusable"
	})

	f.Apply("{apiVersion: " + group + "/v1, kind: FenceTemplate, metadata: {name: fence}, spec: {template: {spec: {method: power}}}}")
	requests := func(want string) func() error {
		return func() error {
			got, err := f.TryKubectl("", "get", "fences."+group, "-o", "jsonpath={range .items[*]}{.metadata.name} {.spec.method}{end}")
			if err == nil && got != want {
				return fmt.Errorf("there is %q", got)
			}
			return err
		}
	}
	f.Eventually("a request", requests("lone power"))
	f.Guests.SetReady(node, true)
	f.Eventually("the request to be deleted", requests(""))
	waitCheck(f, "one healthy", allHealthy(1))
}
