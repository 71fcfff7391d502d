package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// Each part changes the whole cluster, so they share one of their own.
func TestRemudaFitsInWithTheRestOfTheCluster(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{NoGuests: true})
	for _, part := range []struct {
		name string
		test func(*harness.Fixture)
	}{
		{"the default roles can include its kinds", defaultRolesIncludeRemuda},
		{"it takes no name from others", othersKeepTheirNames},
		{"discovery and OpenAPI differ only by its kinds", documentsDifferOnlyByRemuda},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(f.In(t, f.Namespace)) })
	}
}

func defaultRolesIncludeRemuda(f *harness.Fixture) {
	users := map[string]tenant{}
	for _, role := range []string{"view", "edit", "admin"} {
		users[role] = newTenant(f, role)
	}
	// Each check is a verb and a resource. The result lists the roles that have it.
	allowed := func(check string) (roles []string) {
		verb, path, _ := strings.Cut(check, " ")
		resource, subresource, _ := strings.Cut(path, "/")
		for _, role := range slices.Sorted(maps.Keys(users)) {
			review, err := f.Kube.AuthorizationV1().SubjectAccessReviews().Create(f.Ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               users[role].Namespace,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: users[role].Namespace, Verb: verb, Group: v1beta1.GroupName, Resource: resource, Subresource: subresource},
			}}, metav1.CreateOptions{})
			if f.Must(err); review.Status.Allowed {
				roles = append(roles, role)
			}
		}
		return roles
	}
	if roles := allowed("list machines"); len(roles) > 0 {
		f.T.Errorf("by default, %v may list Machines", roles)
	}
	roles, err := runHelm(f.T, "template", "remuda", chartDir, "--kube-version=1.31.0", "--set=rbac.aggregateToDefaultRoles=true", "--show-only=templates/aggregated-roles.yaml")
	f.Must(err)
	f.Apply(roles, "--server-side")
	for _, check := range [][2]string{
		{"list machines", "admin edit view"}, {"get machinesets/scale", "admin edit view"}, {"create machinedeployments", "admin edit"},
		{"create machinedeployments/remove", "admin edit"}, {"patch machines/status", ""}, {"use machineclasses", ""}, {"use cloudaccounts", ""},
	} {
		f.Eventually("the roles that may "+check[0], func() error { return scalingWant(strings.Join(allowed(check[0]), " "), check[1]) })
	}
	users["admin"].rejected(`the verb "use" on machineclasses`, tenantSet("pool", 0, "className: small"), "create", "-f", "-")
}

func customResource(group, kind, short string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]ss, shortNames: [%[4]s]}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, kind, strings.ToLower(kind), short)
}

func othersKeepTheirNames(f *harness.Fixture) {
	served, err := f.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	f.Must(err)
	for _, r := range served.APIResources {
		if forManifests(r) && (len(r.ShortNames) == 0 || r.ShortNames[0][0] != 'r') {
			f.T.Errorf("%s has the short names %v", r.Name, r.ShortNames)
		}
	}
	// The second group comes after Remuda's in the alphabet, which decides between groups of the same priority.
	others := customResource("cluster.x-k8s.io", "MachineDeployment", "md") + customResource("whereabouts.cni.cncf.io", "IPPool", "")
	f.Apply(others, "--server-side")
	for name, group := range map[string]string{"md": "cluster.x-k8s.io", "ippools": "whereabouts.cni.cncf.io", "rmd": v1beta1.GroupName, "rippool": v1beta1.GroupName} {
		f.Eventually(name+" to reach "+group, func() error {
			_, err := f.TryKubectl("", "get", name, "none", "--cache-dir="+f.T.TempDir())
			return scalingWant(strings.Contains(fmt.Sprint(err), "."+group+` "none" not found`), true)
		})
	}
	// Other checks may fail in a cluster that has just started.
	report, _ := f.TryPlugin("doctor")
	for _, advice := range []string{"machinedeployments also means machinedeployments.cluster.x-k8s.io, so write rmd", "so write rippool"} {
		if !strings.Contains(report, advice) {
			f.T.Errorf("doctor does not say %q:\n%s", advice, report)
		}
	}
	_, err = f.TryKubectl(others, "delete", "-f", "-")
	f.Must(err)
}

// documents returns the entries of the cluster's discovery and OpenAPI documents, each as JSON.
func documents(f *harness.Fixture) map[string]string {
	read := func(path, accept string, into any) {
		raw, err := f.Kube.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", accept).DoRaw(f.Ctx)
		f.Must(err)
		f.Must(json.Unmarshal(raw, into))
	}
	entries := map[string]string{}
	// The URLs in the index of version 3 contain the hashes of their documents.
	for _, path := range []string{"/openapi/v2", "/openapi/v3"} {
		var document struct{ Paths, Definitions map[string]json.RawMessage }
		read(path, asJSON, &document)
		maps.Copy(document.Paths, document.Definitions)
		for name, entry := range document.Paths {
			entries[path+" "+name] = string(entry)
		}
	}
	for _, path := range []string{"/api", "/apis"} {
		var discovery struct{ Items []json.RawMessage }
		read(path, asJSON+";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList", &discovery)
		for _, item := range discovery.Items {
			var group metav1.PartialObjectMetadata
			f.Must(json.Unmarshal(item, &group))
			entries[path+" "+group.Name] = string(item)
		}
	}
	return entries
}

func documentsDifferOnlyByRemuda(f *harness.Fixture) {
	ours := func(name string) bool {
		return strings.Contains(name, v1beta1.GroupName) || strings.Contains(name, " io.remuda.machine.")
	}
	settled := func(installed bool) (entries map[string]string) {
		f.Eventually("the documents to be current", func() error {
			entries = documents(f)
			names := strings.Join(slices.Collect(maps.Keys(entries)), "\n")
			for text, want := range map[string]bool{
				"v2 io.remuda.": installed, "v3 apis/machine.remuda.io/v1beta1": installed, "/apis machine.remuda.io": installed, "x-k8s": false, "whereabouts": false,
			} {
				if strings.Contains(names, text) != want {
					return fmt.Errorf("they have %q: %t", text, !want)
				}
			}
			return nil
		})
		return entries
	}
	with := settled(true)
	if _, err := applymeta.NewUnstructuredExtractor(f.Kube.Discovery()); err != nil {
		f.T.Errorf("client-go cannot use the cluster's OpenAPI document: %v", err)
	}
	f.Must(f.Sandbox.Processes.Stop(sandbox.ControllerManager, syscall.SIGKILL))
	f.Kubectl("delete", "apiservice", "v1beta1."+v1beta1.GroupName)
	maps.DeleteFunc(with, func(name, _ string) bool { return ours(name) })
	without := settled(false)
	if diff := cmp.Diff(without, with); diff != "" {
		f.T.Errorf("Remuda also changes:\n%.5000s", diff)
	}
}
