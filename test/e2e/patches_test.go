package e2e

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applyautoscaling "k8s.io/client-go/applyconfigurations/autoscaling/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAStrategicPatchChangesOnlyWhatItNames(t *testing.T) {
	s := scaling{harness.New(t)}
	pool := func(zones, kubelet string) string {
		return fmt.Sprintf(`replicas: 0, zones: [%s], template: {spec: {account: %s, kubernetesVersion: 1.31.0,
			provider: {external: {name: cloud.example.com}}, os: {kubeletConfig: {maxPods: 50, evictionHard: {%s}}}}}`, zones, s.Namespace, kubelet)
	}
	zone := func(name, disk string) string {
		return fmt.Sprintf("{name: %s, provider: {external: {config: {rack: 1, disk: {%s}}}}}", name, disk)
	}
	s.apply("MachineSet", "pool", pool(zone("a", "size: 1")+","+zone("b", "size: 1, type: ssd")+",{name: c}", "memory.available: 1Gi, nodefs.available: 5%, pid.available: 5%"))
	patch, err := yaml.YAMLToJSON([]byte(`spec: {zones: [{name: b, provider: {external: {config: {disk: {size: 2}}}}}, {name: c, $patch: delete}],
		template: {spec: {os: {kubeletConfig: {evictionHard: {memory.available: 2Gi, pid.available: null}}}}}}`))
	s.Must(err)
	got, err := s.Sets().Patch(s.Ctx, "pool", types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	s.Must(err)

	var want v1beta1.PoolSpec
	s.Must(yaml.UnmarshalStrict([]byte("{"+pool(zone("a", "size: 1")+","+zone("b", "size: 2, type: ssd"), "memory.available: 2Gi, nodefs.available: 5%")+"}"), &want))
	want.Selector, want.Template.Metadata = got.Spec.Selector, got.Spec.Template.Metadata
	if changes := meaning.Changes(want, got.Spec.PoolSpec); len(changes) > 0 {
		t.Errorf("the pool differs from what was meant in %v", changes)
	}
}

func TestRespellingADurationIsStoredAndChangesNothingElse(t *testing.T) {
	s := scaling{harness.New(t)}
	deployments := s.Remuda.MachineV1beta1().MachineDeployments(s.Namespace)
	var first v1beta1.Machine
	for i, timeout := range []string{"15m", "900s"} {
		s.apply("MachineDeployment", "pool", "replicas: 1, "+simulatedTemplate("simulated", "", "deletion: {drainTimeout: "+timeout+"}"))
		d, err := deployments.Get(s.Ctx, "pool", metav1.GetOptions{})
		if s.Must(err); d.Generation != 1 || d.Spec.Template.Spec.Deletion.DrainTimeout.Text != timeout {
			t.Errorf("with %s, generation %d has the timeout %+v", timeout, d.Generation, d.Spec.Template.Spec.Deletion.DrainTimeout.Text)
		}
		if i == 0 {
			first = s.WaitRunning(1)[0]
		}
	}
	s.WaitObserved()
	if now := s.WaitRunning(1)[0]; now.UID != first.UID {
		t.Errorf("%s has replaced %s", now.Name, first.Name)
	}
}

func TestAPolicyOnTheScaleOfPoolsCoversRemove(t *testing.T) {
	f := harness.New(t)
	f.CreateSet("pool", 3, f.SimulatedSpec())
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [machine.remuda.io], apiVersions: ["*"], operations: [UPDATE], resources: [machinesets, machinesets/scale]}]
  validations: [{expression: "object.spec.replicas >= 2", message: keep two}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, f.Namespace)
	f.Apply(policy, "--validate=false", "--server-side")
	t.Cleanup(func() { _, _ = f.TryKubectl(policy, "delete", "-f", "-") })
	f.Eventually("the policy to be in force", func() error {
		_, err := f.Sets().ApplyScale(f.Ctx, "pool", applyautoscaling.Scale().WithName("pool").WithSpec(applyautoscaling.ScaleSpec().WithReplicas(1)),
			metav1.ApplyOptions{FieldManager: "test", Force: true, DryRun: []string{metav1.DryRunAll}})
		return scalingWant(apierrors.IsInvalid(err), true)
	})

	machines := f.WaitRunning(3)
	_, err := f.Sets().Remove(f.Ctx, "pool", &v1beta1.RemoveRequest{Machine: machines[0].Name}, metav1.CreateOptions{})
	f.Must(err)
	if _, err := f.Sets().Remove(f.Ctx, "pool", &v1beta1.RemoveRequest{Machine: machines[1].Name}, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "keep two") {
		t.Errorf("removing a second Machine returned %v", err)
	}
	if scale, err := f.Sets().GetScale(f.Ctx, "pool", metav1.GetOptions{}); err != nil || scale.Spec.Replicas != 2 {
		t.Errorf("the scale is %+v: %v", scale, err)
	}
}
