package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

// The CRD has the schema of a Machine's spec, and webhooks that give it an identity and validate it. They look up no
// class, account or profile, and it has no status, all of which still favours the CRD.
const (
	crdGroup   = "bench.remuda.io"
	schemaFile = "artifacts/schemas/machine_v1beta1.json"
	definition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.` + crdGroup + `}
spec:
  group: ` + crdGroup + `
  scope: Namespaced
  names: {kind: Machine, plural: machines}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, properties: {spec: %s, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	webhook = `---
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sWebhookConfiguration
metadata: {name: bench}
webhooks:
  - name: machines.` + crdGroup + `
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "%[2]s/%[1]s", caBundle: %[3]s}
    rules: [{apiGroups: [` + crdGroup + `], apiVersions: [v1beta1], resources: [machines], operations: [CREATE]}]
`
)

func (c *cluster) installCRD(ctx context.Context, webhooks *httptest.Server) error {
	content, err := os.ReadFile(schemaFile)
	if err != nil {
		return err
	}
	var machine spec.Schema
	if err := json.Unmarshal(content, &machine); err != nil {
		return err
	}
	schema, err := json.Marshal(structural(machine.Properties["spec"], machine.Definitions))
	if err != nil {
		return err
	}
	ca, _ := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhooks.Certificate().Raw})) // bytes always marshal
	objects, err := artifacts.Decode(strings.NewReader(
		fmt.Sprintf(definition, schema) + fmt.Sprintf(webhook, "Mutating", webhooks.URL, ca) + fmt.Sprintf(webhook, "Validating", webhooks.URL, ca)))
	for _, object := range objects {
		if err == nil {
			err = c.Apply(ctx, object)
		}
	}
	return err
}

// structural turns a JSON schema into one for a CRD, which has no references and one type for each value.
func structural(s spec.Schema, definitions spec.Definitions) *spec.Schema {
	if ref := s.Ref.String(); ref != "" {
		s = definitions[path.Base(ref)]
	}
	out := &spec.Schema{SchemaProps: spec.SchemaProps{
		Type: s.Type[:min(1, len(s.Type))], Required: s.Required, Enum: s.Enum, Pattern: s.Pattern,
		Minimum: s.Minimum, Maximum: s.Maximum, MaxItems: s.MaxItems, MaxProperties: s.MaxProperties,
	}}
	for name, property := range s.Properties {
		out.SetProperty(name, *structural(property, definitions))
	}
	switch {
	case s.Items != nil:
		out.Items = &spec.SchemaOrArray{Schema: structural(*s.Items.Schema, definitions)}
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		out.AdditionalProperties = &spec.SchemaOrBool{Schema: structural(*s.AdditionalProperties.Schema, definitions)}
	case s.Type.Contains("string") && (s.Type.Contains("number") || s.Type.Contains("integer")):
		out.Type = nil
		out.AddExtension("x-kubernetes-int-or-string", true)
	case len(s.Type) == 0 || (s.Type.Contains("object") && len(s.Properties) == 0):
		out.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	}
	return out
}

func serveWebhooks() *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var m v1beta1.Machine
		err := json.NewDecoder(r.Body).Decode(&review)
		if err == nil {
			err = json.Unmarshal(review.Request.Object.Raw, &m)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if r.URL.Path == "/Mutating" {
			key := strings.ToLower(rand.Text()[:20])
			answer.PatchType, answer.Patch = new(admissionv1.PatchTypeJSONPatch), fmt.Appendf(nil, `[
				{"op": "add", "path": "/spec/key", "value": %q}, {"op": "add", "path": "/spec/instanceName", "value": %q},
				{"op": "add", "path": "/spec/kubernetesVersion", "value": %q}, {"op": "add", "path": "/metadata/finalizers", "value": [%q]}]`,
				key, m.GenerateName+key[:8], kubebin.DefaultVersion, v1beta1.MachineFinalizer)
		} else if errs := validation.ValidateMachine(&m); len(errs) > 0 {
			answer.Allowed, answer.Result = false, &metav1.Status{Message: errs.ToAggregate().Error()}
		}
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer}) // kube-apiserver reports a broken answer
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	return server
}
