package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// growAndWantKept adds a Machine to a deployment, which shows that its controller has seen every earlier edit, and
// fails unless the deployment still has its Machines and so many sets.
func growAndWantKept(f *harness.Fixture, name string, kept []v1beta1.Machine, sets int) []v1beta1.Machine {
	f.T.Helper()
	editDeployment(f, name, `{"replicas":%d}`, len(kept)+1)
	now := waitRolledOut(f, name)
	if names := machineNames(now); slices.ContainsFunc(kept, func(m v1beta1.Machine) bool { return !slices.Contains(names, m.Name) }) {
		f.T.Errorf("the Machines %v became %v", machineNames(kept), names)
	}
	if have := strings.Fields(f.Kubectl("get", "machinesets", "-o", "name")); len(have) != sets {
		f.T.Errorf("the sets are %v", have)
	}
	return now
}

func TestAWriteThatMeansTheSameReplacesNothing(t *testing.T) {
	f := harness.New(t)
	manifest := func(memory, zoneMemory, more, os string) string {
		return tenantManifest("MachineDeployment", "name: pool", fmt.Sprintf(`zones: [{name: a, provider: {vsphere: {memory: %q}}}], template: {spec: {account: vcsim, %s
  provider: {vsphere: {datacenter: DC0, cluster: DC0_C0, datastore: LocalDS_0, template: ubuntu-template, cpus: 4, memory: %q, %s}}}}`, zoneMemory, os, memory, more))
	}
	original := manifest("16Gi", "8Gi", "", "")
	f.Apply(original)
	machines := waitRolledOut(f, "pool")
	if spec := machines[0].Spec; spec.OS.Profile != v1beta1.ProfileUbuntu || spec.Provider.VSphere.CloneMode != v1beta1.VSphereFullClone {
		t.Errorf("the Machine shows no defaults: %+v", spec)
	}
	for _, again := range []string{
		manifest("17179869184", "8192Mi", "cloneMode: Full", "os: {profile: ubuntu, architecture: amd64, updates: None},"), original,
	} {
		if warnings := kubectlWarnings(f, again, "apply", "-f", "-"); warnings != "" {
			t.Errorf("applying it warns: %s", warnings)
		}
		if d := getDeployment(f, "pool"); d.Generation != 1 {
			t.Errorf("the generation is %d", d.Generation)
		}
	}
	growAndWantKept(f, "pool", machines, 1)
}

func TestApplyingTheOriginalFileWritesNothing(t *testing.T) {
	for name, apply := range map[string][]string{"client-side": {"apply"}, "server-side": {"apply", "--server-side"}, "replace": {"replace"}} {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			write := func(verb []string, spec string) *v1beta1.MachineDeployment {
				t.Helper()
				manifest := tenantManifest("MachineDeployment", "name: pool", "replicas: 0, "+spec)
				// A replace is rejected if a status is written between its read and its write.
				f.Eventually("the write", func() error {
					_, err := f.TryKubectl(manifest, append(verb, "-f", "-")...)
					return err
				})
				return getDeployment(f, "pool")
			}
			const windows = `strategy: {maintenanceWindows: [{schedule: "0 2 * * SAT", duration: 4h0m0s}]}, `
			original, first := windows+simulatedTemplate("simulated", "", ""), apply
			if name == "replace" {
				first = []string{"create"}
			}
			created := write(first, original)
			if again := write(apply, original); again.Generation != 1 || !slices.EqualFunc(own(created), own(again), func(a, b metav1.ManagedFieldsEntry) bool { return a.String() == b.String() }) {
				t.Errorf("the generation is %d, and the owners went from %v to %v", again.Generation, own(created), own(again))
			}

			// Stored defaults stand in the way of no later manifest.
			for _, later := range []string{
				"strategy: {type: OnDelete}, " + simulatedTemplate("simulated", "", "os: {userDataSecretRef: {name: own}}"),
				"template: {spec: {account: vcsim, provider: {vsphere: {datacenter: DC0, template: ubuntu-template}}}}",
				"template: {spec: {className: any}}",
			} {
				write(apply, later)
			}
		})
	}
}

// own returns the entries of the managers of a deployment's spec.
func own(d *v1beta1.MachineDeployment) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(d.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "" })
}

func TestAnExportCanBeAppliedTwiceInAnotherNamespace(t *testing.T) {
	f := harness.New(t)
	createDeployment(f, "pool", 0, f.SimulatedSpec())
	d := getDeployment(f, "pool")
	d.TypeMeta = metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "MachineDeployment"}
	d.ObjectMeta = metav1.ObjectMeta{Name: d.Name, Annotations: d.Annotations}
	export, err := json.Marshal(d)
	f.Must(err)

	other := f.In(t, f.NewNamespace())
	other.Apply(string(export))
	stamped := getDeployment(other, "pool").Annotations[v1beta1.NamespaceUIDAnnotation]
	other.Apply(string(export))
	other.Apply(string(export), "--server-side", "--force-conflicts")
	if now := getDeployment(other, "pool"); now.Annotations[v1beta1.NamespaceUIDAnnotation] != stamped || stamped == d.Annotations[v1beta1.NamespaceUIDAnnotation] || now.Generation != 1 {
		t.Errorf("it was stamped %s, and has the annotations %v at generation %d", stamped, now.Annotations, now.Generation)
	}
	growAndWantKept(other, "pool", nil, 1)
}

// mutate has a webhook patch each object of a resource that is created in the test's namespace.
func mutate(f *harness.Fixture, resource, patch string) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	f.T.Cleanup(webhook.Close)
	configuration := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s-%[2]s}
webhooks:
  - name: edit.example.com
    clientConfig: {url: %[3]q, caBundle: %[4]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{apiGroups: [machine.remuda.io], apiVersions: ["*"], operations: [CREATE], resources: [%[2]s]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`, f.Namespace, resource, webhook.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})))
	f.Apply(configuration)
	f.T.Cleanup(func() { _, _ = f.TryKubectl(configuration, "delete", "-f", "-") })
}

func TestWebhooksThatEditSetsAndMachinesCauseNoReplacement(t *testing.T) {
	f := harness.New(t)
	mutate(f, "machines", `[{"op":"add","path":"/spec/provider/simulated/size","value":"small"}]`)
	mutate(f, "machinesets", `[{"op":"add","path":"/spec/template/spec/provider/simulated/image","value":"approved"}]`)
	f.Eventually("the webhooks to be called", func() error {
		answer, err := f.TryKubectl(tenantSet("probe", 0, "account: simulated, provider: {simulated: {}}"), "create", "--dry-run=server", "-o", "json", "-f", "-")
		if err == nil && !strings.Contains(answer, "approved") {
			return fmt.Errorf("the answer is %s", answer)
		}
		return err
	})

	f.Apply(tenantManifest("MachineDeployment", "name: pool", "zones: [{name: a, provider: {simulated: {zone: a}}}], "+simulatedTemplate("simulated", "", "")))
	machines := growAndWantKept(f, "pool", waitRolledOut(f, "pool"), 1)
	if got := machines[0].Spec.Provider.Simulated; got.Image != "approved" || got.Size != "small" {
		t.Errorf("a Machine has %+v", got)
	}
	altered := meta.FindStatusCondition(getDeployment(f, "pool").Status.Conditions, v1beta1.ConditionTemplateAltered)
	if altered == nil || !strings.Contains(altered.Message, "provider.simulated.image") {
		t.Errorf("the condition is %+v", altered)
	}

	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"image":"approved"}}}}}`)
	growAndWantKept(f, "pool", machines, 1)
	if reason := reasonOf(getDeployment(f, "pool").Status.Conditions, v1beta1.ConditionTemplateAltered); reason != "" {
		t.Errorf("the templates agree, and the condition is %s", reason)
	}
}

// v0.1.0 made a set for each spelling, and may have been stopped halfway from one to the other.
func TestTwoSetsThatMeanTheSameKeepTheirMachines(t *testing.T) {
	f := harness.New(t)
	for name, os := range map[string]string{"bare": "", "written": "os: {profile: ubuntu}"} {
		f.Apply(tenantManifest("MachineSet", fmt.Sprintf("name: %s, labels: {%s: pool}", name, v1beta1.DeploymentLabel), fmt.Sprintf(
			"template: {metadata: {labels: {%s: pool}}, spec: {account: simulated, provider: {simulated: {}}, %s}}", v1beta1.DeploymentLabel, os)))
	}
	machines := f.WaitRunning(2)
	f.Apply(tenantManifest("MachineDeployment", "name: pool", "replicas: 2, "+simulatedTemplate("simulated", "", "")))
	waitRolledOut(f, "pool")
	growAndWantKept(f, "pool", machines, 2)
}

func TestWhatIsCostlyToParseIsRejectedOnEveryPath(t *testing.T) {
	f := harness.New(t)
	set := func(provider string) string {
		return `{"apiVersion":"machine.remuda.io/v1beta1","kind":"MachineSet","metadata":{"name":"pool","annotations":{"a":"1e-999999999"}},` +
			`"spec":{"replicas":0,"template":{"spec":{"account":"any","provider":` + provider + `}}}}`
	}
	memory := func(amount string) string {
		return `{"vsphere":{"datacenter":"d","template":"t","memory":"` + amount + `"}}`
	}
	deep := func(depth int) string {
		return `{"vsphere":null,"external":{"name":"cloud.example.com","config":{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}}}`
	}
	client := f.Remuda.MachineV1beta1().RESTClient()
	send := func(verb, contentType, body string) error {
		request := client.Verb(verb).Namespace(f.Namespace).Resource("machinesets").SetHeader("Content-Type", contentType).Param("fieldManager", "test")
		if verb != http.MethodPost {
			request = request.Name("pool")
		}
		return request.Body([]byte(body)).Do(f.Ctx).Error()
	}
	f.Must(send(http.MethodPost, "application/json", set(memory("1Gi"))))
	want := func(words string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %.300v", words, err)
		}
	}

	const quantity = "provider.vsphere.memory: a quantity may have at most 40 digits"
	for provider, words := range map[string]string{memory("1e999999999"): quantity, memory("1e-999999999"): quantity, deep(9000): "may nest at most 128 levels"} {
		for _, verb := range []string{http.MethodPost, http.MethodPut} {
			want(words, send(verb, "application/json", set(provider)))
			want(words, send(verb, "application/yaml", set(provider)))
		}
		for _, patchType := range []types.PatchType{types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType} {
			want(words, send(http.MethodPatch, string(patchType), set(provider)))
		}
		want(words, send(http.MethodPatch, string(types.JSONPatchType), `[{"op":"add","path":"/spec/template/spec/provider","value":`+provider+`}]`))
	}
	want(quantity, send(http.MethodPatch, string(types.JSONPatchType), `[{"op":"copy","from":"/metadata/annotations/a","path":"/spec/template/spec/provider/vsphere/memory"}]`))
	want("config: Invalid value: may nest at most 32 levels", send(http.MethodPut, "application/json", set(deep(32))))
	want("must be a quantity", send(http.MethodPatch, string(types.MergePatchType), `{"metadata":{"annotations":{"`+v1beta1.CapacityAnnotationPrefix+`cpu":"1e-999999999"}}}`))
	f.Must(send(http.MethodPut, "application/json", set(deep(31))))
}

func TestWhatWasStoredPastTheLimitsCanBeListedAndDeleted(t *testing.T) {
	f := harness.New(t)
	etcd := openEtcd(f)
	for name, provider := range map[string]string{
		"deep": `{"external":{"name":"cloud.example.com","config":{"a":` + strings.Repeat("[", 9995) + strings.Repeat("]", 9995) + `}}}`,
		"huge": `{"openNebula":{"vcpus":1,"memory":"1Gi","cpu":"1e999999999","image":"i","networks":["n"]}}`,
	} {
		_, err := etcd.Put(f.Ctx, "/remuda/machine.remuda.io/machines/"+f.Namespace+"/"+name, fmt.Sprintf(
			`{"kind":"Machine","apiVersion":"machine.remuda.io/v1beta1","metadata":{"name":%q,"namespace":%q,"uid":"%[2]s-%[1]s","generation":1,"finalizers":[%[3]q]},`+
				`"spec":{"account":%[2]q,"key":"%[1]s0123456789abcdef","instanceName":%[1]q,"provider":%[4]s}}`, name, f.Namespace, v1beta1.MachineFinalizer, provider))
		f.Must(err)
	}
	// No controller-manager here serves the out-of-tree provider.
	f.WaitMachines(2, "seen by a controller", func(m *v1beta1.Machine) bool { return m.Name == "deep" || len(m.Status.Conditions) > 0 })
	f.Kubectl("get", "machines", "--all-namespaces", "-o", "json")
	f.Kubectl("label", "machines", "--all", "edited=yes")
	f.Kubectl("delete", "machines", "--all", "--wait=false")
	f.Kubectl("patch", "machine/deep", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	f.WaitGone("deep")
	f.WaitGone("huge")
}
