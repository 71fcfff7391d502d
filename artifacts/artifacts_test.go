package artifacts

import (
	"os"
	"slices"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func TestManifestCreatesTheNamespaceFirstAndTheAPIServiceAfterItsServer(t *testing.T) {
	for onClaim, server := range map[bool]string{false: "DaemonSet", true: "Deployment"} {
		objects, err := Manifest(onClaim)
		if err != nil {
			t.Fatal(err)
		}
		position := func(kind string) int {
			return slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == kind })
		}
		if namespace, pods, service := position("Namespace"), position(server), position("APIService"); namespace != 0 || pods < position("ServiceAccount") || service < pods {
			t.Errorf("the Namespace is at %d, a %s at %d and the APIService at %d", namespace, server, pods, service)
		}
		for _, object := range objects {
			if kept := object.GetAnnotations(); containsData(object) && (kept["helm.sh/resource-policy"] != "keep" ||
				kept["kustomize.toolkit.fluxcd.io/prune"] != "disabled" || kept["argocd.argoproj.io/sync-options"] != "Prune=false,Delete=false") {
				t.Errorf("a prune would delete the %s %s", object.GetKind(), object.GetName())
			}
		}
	}
}

func containsData(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "PersistentVolume", "Secret", "ConfigMap"}, object.GetKind())
}

func TestDeletingThePlainManifestDeletesNoData(t *testing.T) {
	if objects, err := read("remuda.yaml"); err != nil || len(objects) == 0 || slices.ContainsFunc(objects, containsData) {
		t.Errorf("it has %d objects, of which some contain data: %v", len(objects), err)
	}
}

// Flux prunes only after it has applied everything, and the API server rejects another selector.
func TestThePlainManifestCannotBeAppliedOverAnInstallationOnAClaim(t *testing.T) {
	selectorOf := func(onClaim bool) labels.Set {
		objects, err := Manifest(onClaim)
		if err != nil {
			t.Fatal(err)
		}
		deployment := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "Deployment" && o.GetName() == "remuda-controller-manager"
		})].Object
		selector, _, _ := unstructured.NestedStringMap(deployment, "spec", "selector", "matchLabels")
		if pods, _, _ := unstructured.NestedStringMap(deployment, "spec", "template", "metadata", "labels"); !labels.Equals(selector, pods) {
			t.Errorf("the selector is %v, and the pods have the labels %v", selector, pods)
		}
		return selector
	}
	const released = "app.kubernetes.io/name=remuda-controller-manager,app.kubernetes.io/part-of=remuda"
	if plain, onClaim := selectorOf(false).String(), selectorOf(true).String(); plain == released || onClaim != released {
		t.Errorf("the selector is %s, and on a claim %s", plain, onClaim)
	}
}

// argoHealth runs the script as Argo CD does: in the same interpreter, without the standard libraries but the base.
func argoHealth(t *testing.T, script, object string) (status, message string) {
	t.Helper()
	var content any
	if err := yaml.Unmarshal([]byte(object), &content); err != nil {
		t.Fatal(err)
	}
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, content))
	if err := state.DoString(script); err != nil {
		t.Fatal(err)
	}
	result := state.Get(-1)
	return state.GetField(result, "status").String(), state.GetField(result, "message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}

func TestArgoCDHealth(t *testing.T) {
	content, err := os.ReadFile("argocd/health.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var patch struct{ Data map[string]string }
	var customizations map[string]map[string]string
	if err := yaml.Unmarshal(content, &patch); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(patch.Data["resource.customizations"]), &customizations); err != nil {
		t.Fatal(err)
	}
	const ready = `{type: Ready, status: "True"}`
	for _, test := range []struct{ kind, rest, status, message string }{
		{"MachineSet", ``, "Progressing", ""},
		{"MachineSet", `status: {observedGeneration: 2, conditions: [` + ready + `]}`, "Healthy", ""},
		{"MachineSet", `status: {observedGeneration: 1, conditions: [` + ready + `]}`, "Progressing", "Remuda has not seen the latest change yet"},
		{"MachineSet", `status: {conditions: [{type: Ready, status: "False"}, {type: Blocked, status: "True", message: quota}]}`, "Degraded", "quota"},
		{"MachineDeployment", `status: {conditions: [` + ready + `, {type: Progressing, status: "False", message: stalled}]}`, "Degraded", "stalled"},
		{"MachineDeployment", `status: {conditions: [` + ready + `, {type: Progressing, status: "True", reason: Rolling, message: half}]}`, "Progressing", "half"},
		{"MachineDeployment", `status: {conditions: [` + ready + `, {type: Progressing, status: "True", reason: Complete}]}`, "Healthy", ""},
		{"MachineDeployment", `status: {conditions: [` + ready + `, {type: Progressing, status: "True", reason: OutsideWindow, message: soon}]}`, "Suspended", "soon"},
		{"MachineDeployment", `status: {conditions: [{type: Ready, status: "False"}, {type: Progressing, status: "True", reason: OutsideWindow}]}`, "Progressing", ""},
		{"ControlPlaneMachineSet", `status: {conditions: [` + ready + `, {type: Progressing, status: "True", reason: OutsideWindow}]}`, "Suspended", ""},
		{"MachineHealthCheck", `status: {observedGeneration: -1}`, "Progressing", "Remuda has not seen the latest change yet"},
		{"MachineDeployment", `spec: {paused: true}`, "Suspended", "spec.paused is set"},
		{"ControlPlaneMachineSet", `status: {conditions: [{type: Degraded, status: "True", message: quorum}]}`, "Degraded", "quorum"},
		{"Machine", `status: {phase: Provisioning, conditions: [{type: InstanceReady, status: "False", message: cloning}]}`, "Progressing", "cloning"},
		{"Machine", `status: {phase: Running, conditions: [{type: Ready, status: Unknown, message: silent}]}`, "Degraded", "silent"},
		{"Machine", `status: {phase: Failed, failureReason: InvalidConfig, failureMessage: image}`, "Degraded", "image"},
		{"CloudAccount", ``, "Progressing", "Remuda has not connected yet"},
		{"CloudAccount", `status: {conditions: [{type: Ready, status: "False", message: password}]}`, "Degraded", "password"},
		{"FleetConfig", `status: {conditions: [{type: Hold, status: "True", message: restored}]}`, "Degraded", "restored"},
		{"BootImage", ``, "Healthy", ""},
	} {
		object := "kind: " + test.kind + "\nmetadata: {generation: 2}\n" + test.rest
		if status, message := argoHealth(t, customizations["machine.remuda.io/*"]["health.lua"], object); status != test.status || message != test.message {
			t.Errorf("%s\nis %s %q, want %s %q", object, status, message, test.status, test.message)
		}
	}
}
