package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	openapiproto "k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// exampleWith returns the example set with pairs of old and new text replaced.
func exampleWith(t *testing.T, pairs ...string) string {
	t.Helper()
	manifest := artifacts.ExampleMachineSet
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(manifest, pairs[i]) {
			t.Fatalf("the example has no %q", pairs[i])
		}
		manifest = strings.Replace(manifest, pairs[i], pairs[i+1], 1)
	}
	return manifest
}

func TestKubectlExplainsProviderFields(t *testing.T) {
	f := harness.New(t)
	for _, format := range []string{"plaintext", "plaintext-openapiv2"} {
		f.Eventually("kubectl explain as "+format, func() error {
			text, err := f.TryKubectl("", "explain", "machineset.spec.template.spec.provider.vsphere", "--output", format)
			if err == nil && !regexp.MustCompile(`datacenter\s+<string> -required-\s+datacenter `).MatchString(text) {
				return fmt.Errorf("datacenter is not explained in:\n%s", text)
			}
			return err
		})
	}
}

func TestMergedOpenAPIParsesAndHasNoDanglingReference(t *testing.T) {
	f := harness.New(t)
	model := v1beta1.Machine{}.OpenAPIModelName()
	var raw []byte
	f.Eventually("the merged document to contain Remuda's kinds", func() (err error) {
		if raw, err = f.Kube.Discovery().RESTClient().Get().AbsPath("/openapi/v2").DoRaw(f.Ctx); err == nil && !strings.Contains(string(raw), model) {
			return fmt.Errorf("it has no %s", model)
		}
		return err
	})
	var swagger spec.Swagger
	f.Must(json.Unmarshal(raw, &swagger))
	for _, reference := range regexp.MustCompile(`"#/definitions/([^"]+)"`).FindAllSubmatch(raw, -1) {
		if _, found := swagger.Definitions[string(reference[1])]; !found {
			t.Fatalf("%s is not defined", reference[1])
		}
	}

	document, err := f.Kube.Discovery().OpenAPISchema()
	f.Must(err)
	models, err := openapiproto.NewOpenAPIData(document)
	f.Must(err)
	if models.LookupModel(model) == nil {
		t.Errorf("the protobuf form has no %s", model)
	}
}

func TestKubectlApplyAndReplaceOfTheOriginalFileChangeNothing(t *testing.T) {
	t.Parallel()
	const machineFile = `
apiVersion: machine.remuda.io/v1beta1
kind: Machine
metadata: {name: lone}
spec: {account: simulated, provider: {simulated: {}}, os: {profile: ubuntu}}
`
	for name, apply := range map[string][]string{"client side": nil, "server side": {"--server-side"}} {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			files := exampleWith(t, "  replicas: 3\n", "") + "---" + machineFile
			f.Apply(files, apply...)
			f.Kubectl("scale", "machineset", "workers", "--replicas=2")
			specs := func() map[string]any {
				set, err := f.Sets().Get(f.Ctx, "workers", metav1.GetOptions{})
				f.Must(err)
				all := map[string]any{"set": set.Spec, "generation": set.Generation}
				for _, machine := range f.WaitRunning(3) {
					all[machine.Name] = []any{machine.UID, machine.Spec, machine.Finalizers}
				}
				return all
			}
			before := specs()

			f.Apply(files, apply...)
			// Both can lose a race with a status write.
			f.Eventually("kubectl diff to find nothing", func() error {
				if output, err := f.TryKubectl(files, append([]string{"diff", "-f", "-"}, apply...)...); err != nil {
					return fmt.Errorf("%w\n%s", err, output)
				}
				return nil
			})
			f.Eventually("kubectl replace", func() error {
				_, err := f.TryKubectl(files, "replace", "-f", "-")
				return err
			})
			if diff := cmp.Diff(before, specs()); diff != "" {
				t.Errorf("the objects changed:\n%s", diff)
			}
		})
	}
}

func TestKubectlDiffAndPatchesReachTheNodeInPlace(t *testing.T) {
	f := harness.New(t)
	f.Apply(exampleWith(t, "replicas: 3", "replicas: 1"))
	machine := f.WaitRunning(1)[0]
	expectPool := func(want string) {
		t.Helper()
		f.Eventually("the Node's label to be "+want, func() error {
			node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, machine.Spec.InstanceName, metav1.GetOptions{})
			if err == nil && node.Labels["pool"] != want {
				return fmt.Errorf("it is %q", node.Labels["pool"])
			}
			return err
		})
	}

	diff, err := f.TryKubectl(exampleWith(t, "replicas: 3", "replicas: 1", "pool: general", "pool: diffed"), "diff", "-f", "-")
	if err == nil || !regexp.MustCompile(`(?m)^\+ +pool: diffed$`).MatchString(diff) {
		t.Errorf("kubectl diff returned %v and:\n%s", err, diff)
	}
	expectPool("general")

	for _, kind := range []string{"strategic", "merge"} {
		f.Kubectl("patch", "machineset", "workers", "--type", kind, "-p", `{"spec":{"template":{"spec":{"node":{"labels":{"pool":"`+kind+`"}}}}}}`)
		expectPool(kind)
	}
	edit := f.KubectlCommand(f.Ctx, "edit", "machineset", "workers")
	edit.Env = append(edit.Environ(), "KUBE_EDITOR=sed -i.orig s/merge$/edited/", "TMPDIR="+t.TempDir())
	if output, err := edit.CombinedOutput(); err != nil {
		t.Fatalf("kubectl edit: %v: %s", err, output)
	}
	expectPool("edited")
	f.Kubectl("patch", "machineset", "workers", "--type", "json", "-p", `[{"op":"remove","path":"/spec/template/spec/node/labels"}]`)
	expectPool("")

	if after := f.WaitRunning(1)[0]; after.UID != machine.UID {
		t.Errorf("%s was replaced by %s", machine.Name, after.Name)
	}
}

func TestBadManifestsAreRefusedWithTheFieldsPath(t *testing.T) {
	f := harness.New(t)
	for _, bad := range []struct{ name, old, new, path string }{
		{"misspelt field", "cpus: 4", "cpsu: 4", "spec.template.spec.provider.vsphere.cpsu"},
		{"two providers", "        vsphere:", "        simulated: {}\n        vsphere:", "spec.template.spec.provider"},
		{"negative memory", "memory: 16Gi", "memory: -16Gi", "spec.template.spec.provider.vsphere.memory"},
		{"negative CPUs", "cpus: 4", "cpus: -4", "spec.template.spec.provider.vsphere.cpus"},
		{"negative replicas", "replicas: 3", "replicas: -3", "spec.replicas"},
		{"selector mismatch", "  template:\n", "  selector: {matchLabels: {a: b}}\n  template:\n    metadata: {labels: {a: c}}\n", "spec.template.metadata.labels"},
	} {
		if _, err := f.TryApply(exampleWith(t, bad.old, bad.new)); err == nil || !strings.Contains(err.Error(), bad.path) {
			t.Errorf("%s: got %v, want an error that names %s", bad.name, err, bad.path)
		}
	}
	if stored := f.Kubectl("get", "machinesets", "-o", "name"); stored != "" {
		t.Errorf("stored: %s", stored)
	}
}
