package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func kstatusIs(object *unstructured.Unstructured, want status.Status) error {
	result, err := status.Compute(object)
	if err == nil && result.Status != want {
		return fmt.Errorf("%s %s is %s: %s", object.GetKind(), object.GetName(), result.Status, result.Message)
	}
	return err
}

func TestKstatusFollowsAPoolFromItsCreationToAStall(t *testing.T) {
	s := scaling{harness.New(t)}
	for kind, resource := range map[string]string{"MachineDeployment": "machinedeployments", "Machine": "machines", "MachineHealthCheck": "machinehealthchecks"} {
		objects, err := artifacts.Decode(strings.NewReader(tenantManifest(kind, "name: new", samples[kind].spec)))
		s.Must(err)
		created, err := s.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource)).Namespace(s.Namespace).
			Create(s.Ctx, objects[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		s.Must(err)
		s.Must(kstatusIs(created, status.InProgressStatus))
	}

	expect := func(resource string, want status.Status) {
		t.Helper()
		s.Eventually(fmt.Sprint("the ", resource, " to be ", want), func() error {
			list, err := s.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource)).Namespace(s.Namespace).List(s.Ctx, metav1.ListOptions{})
			if s.Must(err); len(list.Items) != 1 {
				return fmt.Errorf("there are %d", len(list.Items))
			}
			return kstatusIs(&list.Items[0], want)
		})
	}
	release := s.Guests.KeepOut(nil)
	const hook = "lifecycleHooks: {preDrain: [{name: Stuck, owner: test}]}"
	s.apply("MachineDeployment", "pool", "replicas: 1, "+simulatedTemplate("simulated", "", hook))
	s.WaitMachines(1, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseProvisioned })
	for _, want := range []status.Status{status.InProgressStatus, status.CurrentStatus} {
		for _, resource := range []string{"machines", "machinesets", "machinedeployments"} {
			expect(resource, want)
		}
		release()
	}

	// The old Machine cannot leave, while the pool is Ready all along.
	s.apply("MachineDeployment", "pool", "replicas: 1, "+simulatedTemplate("simulated", "image: v2", hook))
	s.Kubectl("wait", "rmd/pool", "--for=jsonpath={.status.deletingReplicas}=1", "--timeout=100s")
	expect("machinedeployments", status.InProgressStatus)
	s.apply("MachineDeployment", "pool", "replicas: 1, progressDeadlineSeconds: 1, "+simulatedTemplate("simulated", "image: v2", hook))
	expect("machinedeployments", status.FailedStatus)
	s.apply("MachineDeployment", "pool", "replicas: 1, "+simulatedTemplate("simulated", "image: v2", ""))
	expect("machinedeployments", status.CurrentStatus)
	s.WaitRunning(1)
}

func TestKustomizeKnowsReferencesScopesAndKeyedLists(t *testing.T) {
	f, dir := harness.New(t), t.TempDir()
	f.Must(os.CopyFS(filepath.Join(dir, "remuda"), os.DirFS("../../artifacts/kustomize")))
	const workload = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {template: {spec: {containers: [%s]}}}}\n"
	for name, content := range map[string]string{
		"kustomization.yaml": `{namespace: team, namePrefix: x-, resources: [all.yaml], components: [remuda], patches: [{path: patch.yaml}, {path: workload.yaml}],
  secretGenerator: [{name: login, literals: [a=b]}]}`,
		"all.yaml": strings.Join([]string{
			tenantManifest("CloudAccount", "name: lab", "secretRef: {name: login}"),
			tenantManifest("MachineClass", "name: small", "account: lab, os: {bootImage: lts}"),
			tenantManifest("BootImage", "name: lts", ""),
			tenantManifest("MachineDeployment", "name: web", "zones: [{name: a}, {name: b}], template: {spec: {className: small}}"),
			tenantManifest("MachineAutoscaler", "name: bounds", "scaleTargetRef: {kind: MachineDeployment, name: web}"),
			tenantManifest("MachineHealthCheck", "name: check", "selector: {matchLabels: {machine.remuda.io/deployment: web}}"),
			fmt.Sprintf(workload, "{name: kept, image: a}, {name: main, image: a, env: [{name: KEPT}]}"),
		}, "---\n"),
		"workload.yaml": fmt.Sprintf(workload, "{name: main, env: [{name: ADDED}]}"),
		"patch.yaml":    tenantManifest("MachineDeployment", "name: web", "zones: [{name: b, provider: {simulated: {zone: two}}}]"),
	} {
		f.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	built, err := artifacts.Decode(strings.NewReader(f.Kubectl("kustomize", dir)))
	f.Must(err)
	var got strings.Builder
	for _, object := range built {
		fmt.Fprintf(&got, "%s %s/%s %v\n", object.GetKind(), object.GetNamespace(), object.GetName(), object.Object["spec"])
	}
	for _, want := range []string{
		"CloudAccount /x-lab map[secretRef:map[name:x-login-", "MachineClass /x-small map[account:x-lab os:map[bootImage:x-lts]]",
		"MachineDeployment team/x-web map[template:map[spec:map[className:x-small]]", "map[name:a]", "map[name:b provider:map[simulated:map[zone:two]]]",
		"kind:MachineDeployment name:x-web]", "machine.remuda.io/deployment:x-web]",
		// What Kustomize knows of Kubernetes' own kinds must survive.
		"name:kept", "name:KEPT", "name:ADDED",
	} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("the result lacks %q:\n%s", want, &got)
		}
	}
}
