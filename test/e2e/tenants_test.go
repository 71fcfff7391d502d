package e2e

import (
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const controllerManagerUser = "system:serviceaccount:remuda-system:remuda-controller-manager"

// tenant is a user whose rights are all in one namespace, after which it is named.
type tenant struct{ *harness.Fixture }

// newTenant binds a shipped role, if one is given, and a Role with further rules.
func newTenant(f *harness.Fixture, clusterRole string, rules ...rbacv1.PolicyRule) tenant {
	f.T.Helper()
	t := tenant{f.In(f.T, f.NewNamespace())}
	t.bind(t.Namespace, clusterRole, rules...)
	return t
}

func (t tenant) bind(user, clusterRole string, rules ...rbacv1.PolicyRule) {
	t.T.Helper()
	role, err := t.Kube.RbacV1().Roles(t.Namespace).Create(t.Ctx, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{GenerateName: "grants-"}, Rules: rules}, metav1.CreateOptions{})
	t.Must(err)
	for kind, name := range map[string]string{"Role": role.Name, "ClusterRole": clusterRole} {
		if name == "" {
			continue
		}
		_, err = t.Kube.RbacV1().RoleBindings(t.Namespace).Create(t.Ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
		}, metav1.CreateOptions{})
		t.Must(err)
	}
	t.waitGranted(user, rules)
	if clusterRole != "" {
		shipped, err := t.Kube.RbacV1().ClusterRoles().Get(t.Ctx, clusterRole, metav1.GetOptions{})
		t.Must(err)
		t.waitGranted(user, shipped.Rules)
	}
}

// waitGranted waits until kube-apiserver's caches have a role and its binding, for which the first rule stands. It does
// not ask Remuda's server, which would remember a denial.
func (t tenant) waitGranted(user string, rules []rbacv1.PolicyRule) {
	t.T.Helper()
	if len(rules) == 0 {
		return
	}
	rule := rules[0]
	asked := &authorizationv1.ResourceAttributes{Namespace: t.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		asked.Name = rule.ResourceNames[0]
	}
	t.Eventually("the grants of "+user, func() error {
		review, err := t.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Ctx,
			&authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: asked}}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("it may not %s %s", asked.Verb, asked.Resource)
		}
		return err
	})
}

func tenantMayUse(resource string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{v1beta1.GroupName}, Resources: []string{resource}, ResourceNames: names, Verbs: []string{"use"}}
}

func (t tenant) try(stdin string, args ...string) error {
	_, err := t.TryKubectl(stdin, append(args, "--as", t.Namespace)...)
	return err
}

func (t tenant) do(stdin string, args ...string) {
	t.T.Helper()
	t.Must(t.try(stdin, args...))
}

// rejected runs kubectl, and expects a rejection that contains the given words.
func (t tenant) rejected(words, stdin string, args ...string) {
	t.T.Helper()
	// kubectl would first parse the OpenAPI document, which is most of its work.
	if stdin != "" && !slices.Contains(args, "--raw") {
		args = append(args, "--validate=false")
	}
	if err := t.try(stdin, args...); err == nil || !strings.Contains(err.Error(), words) {
		t.T.Errorf("kubectl %s %s\ngot:  %v\nwant: %s", strings.Join(args, " "), stdin, err, words)
	}
}

// tenantManifest writes an object with its metadata and spec in YAML's flow style.
func tenantManifest(kind, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", v1beta1.SchemeGroupVersion, kind, metadata, spec)
}

func tenantSet(name string, replicas int, machine string) string {
	return tenantManifest("MachineSet", "name: "+name, fmt.Sprintf("replicas: %d, template: {spec: {%s}}", replicas, machine))
}

// tenantSelector admits exactly these namespaces.
func tenantSelector(namespaces ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
	}}
}

// tenantClass creates a class, and waits until it shows its size.
func tenantClass(f *harness.Fixture, name string, spec v1beta1.MachineClassSpec) {
	f.T.Helper()
	classes := f.Remuda.MachineV1beta1().MachineClasses()
	_, err := classes.Create(f.Ctx, &v1beta1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	f.Must(err)
	f.T.Cleanup(func() { _ = classes.Delete(f.Ctx, name, metav1.DeleteOptions{}) })
	f.Eventually("the class's size", func() error {
		class, err := classes.Get(f.Ctx, name, metav1.GetOptions{})
		if err == nil && !meta.IsStatusConditionTrue(class.Status.Conditions, v1beta1.ConditionReady) {
			return fmt.Errorf("its status is %+v", class.Status)
		}
		return err
	})
}

func tenantActionURL(f *harness.Fixture, resource, name, action string) string {
	return fmt.Sprintf("/apis/%s/namespaces/%s/%s/%s/%s", v1beta1.SchemeGroupVersion, f.Namespace, resource, name, action)
}
