package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// sample is an object of some kind. Its spec, and an edit of that, are in YAML's flow style.
type sample struct {
	spec, edit string
	// name is set for a kind that has only one object.
	name, namespace string
	// lacks lists, from the needs of the requests, what the kind does not have.
	lacks string
}

const (
	simulatedMachine = "account: simulated, provider: {simulated: {}}"
	poolSample       = "replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {%s}}"
)

var samples = map[string]sample{
	"BootImage":              {spec: "images: [{provider: aws, image: a}]", edit: "replaceWithin: 1h", lacks: "scale replicas conditions"},
	"CloudAccount":           {spec: "provider: simulated, endpoint: 'http://127.0.0.1:1'", edit: "paused: true", lacks: "scale replicas"},
	"ClusterAutoscaler":      {edit: "logVerbosity: 2", name: "default", lacks: "scale replicas siblings"},
	"ControlPlaneMachineSet": {spec: "template: {spec: {" + simulatedMachine + "}}", edit: "machineNamePrefix: cp", name: "cluster", namespace: v1beta1.SystemNamespace, lacks: "scale siblings"},
	"FleetConfig":            {edit: "remediation: {paused: true}", name: "default", lacks: "scale replicas siblings"},
	"Host":                   {spec: "account: lab, addresses: [192.0.2.1]", edit: "unclaimable: true", lacks: "scale replicas conditions"},
	"IPClaim":                {spec: "ipPool: lab, address: 192.0.2.1, key: k, machine: a/m", edit: "interface: 1", lacks: "scale replicas conditions status"},
	"IPPool":                 {spec: "account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.20]", edit: "gateway: 192.0.2.1", lacks: "scale replicas"},
	"Machine":                {spec: simulatedMachine, edit: "node: {labels: {a: b}}", lacks: "scale replicas"},
	"MachineAutoscaler":      {spec: "scaleTargetRef: {kind: MachineSet, name: a}, maxReplicas: 1", edit: "minReplicas: 1", lacks: "scale replicas"},
	"MachineClass":           {spec: simulatedMachine, edit: "dedicated: true", lacks: "scale replicas"},
	"MachineDeployment":      {spec: fmt.Sprintf(poolSample, simulatedMachine), edit: "minReadySeconds: 1"},
	"MachineHealthCheck":     {spec: "selector: {}, nodeStartupTimeout: 15m", edit: "paused: true", lacks: "scale replicas"},
	"MachineSet":             {spec: fmt.Sprintf(poolSample, simulatedMachine), edit: "minReadySeconds: 1"},
	"OperatingSystemProfile": {spec: "extends: ubuntu", edit: "packages: [jq]", lacks: "scale replicas conditions"},
}

func TestEveryKindAnswersAsADeploymentDoes(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{NoGuests: true})
	// With no controller, every change is a request's.
	f.Stop(sandbox.ControllerManager)
	f.Stop(sandbox.KubeControllerManager)
	f.Kubectl("delete", "--ignore-not-found", "rfleet", "default")

	served, err := f.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	f.Must(err)
	want := converse(f, "apps/v1", metav1.APIResource{Name: "deployments", Kind: "Deployment", Namespaced: true},
		sample{spec: fmt.Sprintf(poolSample, "containers: [{name: c, image: i}]"), edit: "minReadySeconds: 1"})
	for _, r := range requests {
		if r.name != "" && !strings.HasPrefix(want[r.name], fmt.Sprint(r.code)) {
			t.Errorf("%s: the request is not as intended, for a Deployment answers %s", r.name, want[r.name])
		}
	}
	t.Run("kinds", func(t *testing.T) {
		for _, resource := range slices.DeleteFunc(served.APIResources, func(r metav1.APIResource) bool { return !forManifests(r) }) {
			t.Run(resource.Kind, func(t *testing.T) {
				t.Parallel()
				s, known := samples[resource.Kind]
				if !known {
					t.Fatal("add it to samples")
				}
				own := f.In(t, f.Namespace)
				got := converse(own.In(t, own.NewNamespace()), served.GroupVersion, resource, s)
				for _, r := range requests {
					answer, asked := got[r.name]
					listed := cmp.Or(differences[r.name], differences[resource.Kind+": "+r.name])
					if asked && (answer != cmp.Or(listed.answer, want[r.name]) || listed.answer == want[r.name]) {
						t.Errorf("%s\n   it answers: %s\na Deployment: %s\n      listed: %v", r.name, answer, want[r.name], listed)
					}
				}
			})
		}
	})
}

// converse sends every request that suits a kind, and describes each answer and what it did to the object.
func converse(f *harness.Fixture, apiVersion string, resource metav1.APIResource, s sample) map[string]string {
	client, err := rest.HTTPClientFor(f.Config)
	f.Must(err)
	name, collection := cmp.Or(s.name, "subject"), "/apis/"+apiVersion
	if resource.Namespaced {
		collection += "/namespaces/" + cmp.Or(s.namespace, f.Namespace)
	}
	collection = f.Config.Host + collection + "/" + resource.Name
	send := func(method, path, contentType, accept, body string) (*http.Response, unstructured.Unstructured) {
		request, err := http.NewRequestWithContext(f.Ctx, method, collection+path, strings.NewReader(body))
		f.Must(err)
		request.Header.Set("Content-Type", contentType)
		request.Header.Set("Accept", accept)
		response, err := client.Do(request)
		f.Must(err)
		defer func() { _ = response.Body.Close() }()
		var content unstructured.Unstructured
		switch answered := response.Header.Get("Content-Type"); {
		case strings.HasPrefix(answered, asJSON):
			// Of a watch, this reads the first event, if there is one.
			if err := json.NewDecoder(response.Body).Decode(&content.Object); !errors.Is(err, io.EOF) {
				f.Must(err)
			}
		case answered == asYAML:
			text, err := io.ReadAll(response.Body)
			f.Must(err)
			f.Must(yaml.Unmarshal(text, &content.Object))
		}
		return response, content
	}

	answers := map[string]string{}
	var stored unstructured.Unstructured
	var first, next string
	for _, r := range requests {
		if r.needs != "" && strings.Contains(s.lacks, r.needs) {
			continue
		}
		fill := strings.NewReplacer("$NAME", name, "$TYPE", "apiVersion: "+apiVersion+", kind: "+resource.Kind, "$SPEC", s.spec, "$EDIT", s.edit,
			"$VERSION", stored.GetResourceVersion(), "$UID", string(stored.GetUID()), "$FIRST", first, "$NEXT", url.QueryEscape(next)).Replace
		method, path, _ := strings.Cut(fill(r.line), " ")
		contentType, body := cmp.Or(r.as, asJSON), []byte(fill(r.body))
		if len(body) > 0 && contentType != asYAML && !r.verbatim {
			body, err = yaml.YAMLToJSON(body)
			f.Must(err)
		}
		response, content := send(method, path, contentType, cmp.Or(r.accept, asJSON), string(body))
		next, _, _ = unstructured.NestedString(content.Object, "metadata", "continue")

		before := stored
		if _, stored = send(http.MethodGet, "/"+name, "", asJSON, ""); stored.GetKind() != resource.Kind {
			stored = unstructured.Unstructured{}
		}
		first = cmp.Or(first, stored.GetResourceVersion())
		if r.name != "" {
			answers[r.name] = strings.ReplaceAll(describeAnswer(response, content, r.show), resource.Kind, "Self") + "; " + describeEffect(before, stored)
		}
	}
	return answers
}

// describeAnswer shows the values at some paths. After a path, # stands for its length and ? for its presence.
func describeAnswer(response *http.Response, content unstructured.Unstructured, paths string) string {
	words := []string{fmt.Sprint(response.StatusCode), response.Header.Get("Content-Type"), content.GetKind()}
	if reason, failed := content.Object["reason"]; failed {
		words = append(words, fmt.Sprint(reason))
	} else {
		for path := range strings.FieldsSeq(paths) {
			value, found, _ := unstructured.NestedFieldNoCopy(content.Object, strings.Split(strings.TrimRight(path, "#?"), ".")...)
			if list, _ := value.([]any); strings.HasSuffix(path, "#") {
				value = len(list)
			} else if strings.HasSuffix(path, "?") {
				value = found
			}
			words = append(words, fmt.Sprint(path, "=", value))
		}
	}
	if strings.Contains(strings.Join(response.Header.Values("Warning"), " "), "unknown field") {
		words = append(words, "warned")
	}
	return strings.Join(words, " ")
}

func describeEffect(before, after unstructured.Unstructured) string {
	generation := func(object unstructured.Unstructured) float64 {
		number, _, _ := unstructured.NestedFloat64(object.Object, "metadata", "generation")
		return number
	}
	switch {
	case before.GetResourceVersion() == after.GetResourceVersion():
		return "no write"
	case after.Object == nil:
		return "gone"
	}
	finalizers := slices.DeleteFunc(after.GetFinalizers(), func(name string) bool { return name == v1beta1.MachineFinalizer })
	return fmt.Sprintf("generation %+g, labels %v, finalizers %v, deleting %t", generation(after)-generation(before), after.GetLabels(), finalizers, after.GetDeletionTimestamp() != nil)
}
