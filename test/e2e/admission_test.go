package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestTheHostsWebhooksAndPoliciesApplyAndAreJudgedInTurn(t *testing.T) {
	f := harness.New(t)
	team := newTenant(f, "remuda-tenant", tenantMayUse("cloudaccounts", sandbox.Simulated))
	// The webhook adds a Node label whose key it takes from an annotation.
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var set v1beta1.MachineSet
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &set) != nil || set.Kind != "MachineSet" {
			http.Error(w, "not a review of a MachineSet", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"add","path":"/spec/template/spec/node","value":{"labels":{%q:"added"}}}]`, set.Annotations["add"])}
		_ = json.NewEncoder(w).Encode(review)
	}))
	// It is named by a Service, which no DNS here knows.
	certificate, key, err := certutil.GenerateSelfSignedCertKey("webhook."+team.Namespace+".svc", nil, nil)
	f.Must(err)
	pair, err := tls.X509KeyPair(certificate, key)
	f.Must(err)
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	webhook.StartTLS()
	t.Cleanup(webhook.Close)
	team.Kubectl("create", "service", "externalname", "webhook", "--external-name=localhost")
	configuration := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: labels.example.com
    clientConfig: {service: {namespace: %[1]s, name: webhook, port: %[2]d}, caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{apiGroups: [machine.remuda.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [machinesets]}]
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [machine.remuda.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [machinesets, machinesets/scale]}]
  validations: [{expression: "!has(object.spec.replicas) || object.spec.replicas < 5", message: five is too many}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, team.Namespace, webhook.Listener.Addr().(*net.TCPAddr).Port, base64.StdEncoding.EncodeToString(certificate))
	f.Apply(configuration)
	t.Cleanup(func() { _, _ = f.TryKubectl(configuration, "delete", "-f", "-") })

	set := func(key string, replicas int) string {
		return tenantManifest("MachineSet", "name: pool, annotations: {add: "+key+"}",
			fmt.Sprintf("replicas: %d, template: {spec: {account: simulated, provider: {simulated: {}}}}", replicas))
	}
	for words, manifest := range map[string]string{"five is too many": set("plain", 5), `the verb "privileged"`: set("node-role.kubernetes.io/x", 0)} {
		f.Eventually("the rejection "+words, func() error {
			if err := team.try(manifest, "create", "--dry-run=server", "-f", "-"); err == nil || !strings.Contains(err.Error(), words) {
				return fmt.Errorf("the answer is: %w", err)
			}
			return nil
		})
	}
	team.do(set("plain", 0), "create", "-f", "-")
	if labels := team.Kubectl("get", "machineset/pool", "-o", "jsonpath={.spec.template.spec.node.labels}"); labels != `{"plain":"added"}` {
		t.Errorf("after the webhook, the Node labels are %s", labels)
	}
	team.rejected(`the verb "privileged"`, set("node-role.kubernetes.io/x", 0), "replace", "-f", "-")
	team.rejected("five is too many", "", "scale", "machineset/pool", "--replicas=5")
}

func TestDeletionProtectionAppliesToCollectionsAndYieldsToTheNamespace(t *testing.T) {
	f := harness.New(t)
	f.Apply(tenantManifest("MachineSet", "name: precious", "replicas: 1, deletionProtection: true, template: {spec: {account: simulated, provider: {simulated: {}}}}"))
	f.WaitRunning(1)
	for _, err := range []error{
		f.Sets().Delete(f.Ctx, "precious", metav1.DeleteOptions{}),
		f.Sets().DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
	} {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `"precious" is forbidden: it has spec.deletionProtection`) {
			t.Errorf("deleting it returned %v", err)
		}
	}
	f.Apply(tenantManifest("MachineDeployment", "name: dear", "replicas: 1, deletionProtection: true, "+simulatedTemplate("simulated", "", "")))
	set := metav1.GetControllerOf(&f.WaitRunning(2)[0]).Name
	if err := f.Sets().Delete(f.Ctx, set, metav1.DeleteOptions{}); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "its MachineDeployment dear has") {
		t.Errorf("deleting the set %s returned %v", set, err)
	}
	f.Kubectl("delete", "namespace", f.Namespace)
	if left := f.Kubectl("get", "machinedeployments,machinesets,machines", "-o", "name"); left != "" {
		t.Errorf("the namespace left %s", left)
	}
}

func TestLimitsAreRejectedByName(t *testing.T) {
	team := tenant{harness.New(t)}
	team.bind(team.Namespace, "remuda-tenant", tenantMayUse("cloudaccounts", sandbox.Simulated))
	const inline = "account: simulated, provider: {simulated: {}}"
	team.do(tenantSet("pool", 0, inline), "create", "-f", "-")
	team.rejected("between 0 and 10000", "", "scale", "machineset/pool", "--replicas=10001")
	team.rejected("the limit is 262144", tenantSet("big", 0, inline+", node: {annotations: {a: "+strings.Repeat("x", 300_000)+"}}"), "create", "-f", "-")
	var zones []string
	for i := range 33 {
		zones = append(zones, fmt.Sprintf(`{"name":"z%d"}`, i))
	}
	team.rejected("at most 32", "", "patch", "machineset/pool", "--type=merge", "-p", `{"spec":{"zones":[`+strings.Join(zones, ",")+`]}}`)
}
