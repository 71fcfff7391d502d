package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestTenantsManageTheirOwnPoolsAndReachNothingElse(t *testing.T) {
	f := harness.New(t)
	class, closedClass := f.Namespace, f.Namespace+"-closed"
	a := newTenant(f, "remuda-tenant", tenantMayUse("machineclasses", class))
	b := newTenant(f, "remuda-tenant", tenantMayUse("machineclasses", class))
	wildcard := newTenant(f, "", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}})
	account := f.NewAccount("vsphere", func(account *v1beta1.CloudAccount, _ *corev1.Secret) { account.Spec.AllowedNamespaces = nil })
	spec := v1beta1.MachineClassSpec{Account: account.Name, Provider: account.Spec.Provider, Dedicated: true}
	tenantClass(f, closedClass, spec)
	spec.AllowedNamespaces = tenantSelector(a.Namespace, b.Namespace, wildcard.Namespace)
	tenantClass(f, class, spec)

	if listed := f.Kubectl("get", "machineclass", class, "--no-headers", "--as", "a-stranger"); !strings.Contains(listed, "16Gi") {
		t.Errorf("a signed-in user sees no size in %q", listed)
	}

	// Both tenants use the same names.
	ownFiles := tenantSet("workers", 1, "className: "+class) + "---\n" + tenantManifest("Machine", "name: solo", "className: "+class)
	for _, team := range []tenant{a, b, wildcard} {
		team.do(ownFiles, "apply", "-f", "-")
	}
	a.do("", "scale", "machineset", "workers", "--replicas=2")
	b.do("", "scale", "machineset", "workers", "--replicas=2")
	ofA, ofB := a.WaitRunning(3), b.WaitRunning(3)
	wildcard.WaitRunning(2)
	a.WaitVMs(ofA)
	b.WaitVMs(ofB)
	if ofA[0].Name != ofB[0].Name || ofA[0].Spec.InstanceName == ofB[0].Spec.InstanceName {
		t.Errorf("the Machines %s and %s have the instances %s and %s", ofA[0].Name, ofB[0].Name, ofA[0].Spec.InstanceName, ofB[0].Spec.InstanceName)
	}
	f.Eventually("kubectl replace, which can lose a race with a status write", func() error { return a.try(ownFiles, "replace", "-f", "-", "--dry-run=server") })
	a.do("", "patch", "machine", "solo", "--type=merge", "-p", `{"spec":{"node":{"labels":{"team":"a"},"taints":[]}}}`)
	f.Eventually("the tenant's label, and still its taint", func() error {
		node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, ofA[0].Spec.InstanceName, metav1.GetOptions{})
		dedicated := corev1.Taint{Key: v1beta1.DedicatedTaint, Value: a.Namespace, Effect: corev1.TaintEffectNoSchedule}
		if err == nil && (node.Labels["team"] != "a" || !slices.Contains(node.Spec.Taints, dedicated)) {
			return fmt.Errorf("the Node has %v and %v", node.Labels, node.Spec.Taints)
		}
		return err
	})

	state := func() (text string) {
		for _, team := range []tenant{a, b, wildcard} {
			text += team.Kubectl("get", "machinesets,machines", "-o",
				`jsonpath={range .items[*]}{.metadata.name} {.metadata.generation} {.metadata.deletionTimestamp} {.metadata.ownerReferences} {.status.nodeRef}{"\n"}{end}`)
		}
		return text
	}
	before := state()
	const notAdmitted = "spec.allowedNamespaces"
	tenantRejections(a, ofB[1], class, closedClass, account.Name, `the verb "use" on machineclasses "`+closedClass,
		`the verb "use" on cloudaccounts "`+account.Name, `cannot update resource "machines/status"`)
	tenantRejections(wildcard, ofB[1], class, closedClass, account.Name, notAdmitted, notAdmitted, "machines/status in the API group machine.remuda.io, at cluster scope")
	if after := state(); after != before {
		t.Errorf("rejected requests changed\n%s\ninto\n%s", before, after)
	}

	// The tenant's role covers the three actions.
	a.do("{}", "create", "--raw", tenantActionURL(a.Fixture, "machines", "solo", "reboot"), "-f", "-")
	a.do(fmt.Sprintf(`{"machine":%q}`, ofA[1].Name), "create", "--raw", tenantActionURL(a.Fixture, "machinesets", "workers", "remove"), "-f", "-")
	b.do("{}", "create", "--raw", tenantActionURL(b.Fixture, "machines", ofB[1].Name, "replace"), "-f", "-")
	a.WaitGone(ofA[1].Name)
	b.WaitGone(ofB[1].Name)

	// Withdrawing access stops new machines, and blocks no deletion.
	f.Kubectl("patch", "machineclass", class, "--type=merge", "-p", `{"spec":{"allowedNamespaces":null}}`)
	a.do("", "scale", "machineset", "workers", "--replicas=2")
	tenantWaitBlocked(a.Fixture, "workers", notAdmitted)
	for _, team := range []tenant{a, b} {
		team.do(ownFiles, "delete", "-f", "-", "--wait=false")
	}
	a.WaitVMs(nil)
	b.WaitVMs(nil)
}

// tenantRejections tries what no tenant may do. The last three arguments are the rejections that depend on its Role.
func tenantRejections(t tenant, others v1beta1.Machine, class, closedClass, account, noClass, noAccount, noStatus string) {
	const adopt, privileged = `the verb "adopt" on machines`, `the verb "privileged" on machines`
	create := func(words, manifest string) { t.rejected(words, manifest, "create", "-f", "-") }
	patch := func(words, object, patch string) { t.rejected(words, "", "patch", object, "--type=merge", "-p", patch) }
	machine := func(spec string) string { return tenantManifest("Machine", "name: new", "className: "+class+", "+spec) }

	t.rejected("cannot create", tenantSet("new", 1, "className: "+class), "create", "-f", "-", "-n", others.Namespace)
	t.rejected("cannot delete", "", "delete", "machine", others.Name, "-n", others.Namespace)
	create(noClass, tenantSet("new", 1, "className: "+closedClass))
	patch(noClass, "machineset/workers", fmt.Sprintf(`{"spec":{"template":{"spec":{"className":%q}}}}`, closedClass))
	t.rejected(noAccount, tenantSet("new", 1, "account: "+account+", provider: {vsphere: {template: mine}}"), "apply", "--server-side", "-f", "-")
	create(noAccount, machine("os: {sshPublicKeys: [ssh-ed25519 AAAA]}"))
	create(noAccount, tenantSet("new", 1, "className: "+class+", os: {userDataSecretRef: {name: mine}}"))
	create(noAccount, tenantManifest("MachineDeployment", "name: new",
		"zones: [{name: z, provider: {vsphere: {datastore: other}}}], template: {spec: {className: "+class+"}}"))

	create(privileged, machine(`node: {labels: {node-role.kubernetes.io/control-plane: ""}}`))
	patch(privileged, "machineset/workers", `{"spec":{"template":{"spec":{"node":{"labels":{"node-restriction.kubernetes.io/pci":"yes"}}}}}}`)
	patch(privileged, "machine/solo", `{"spec":{"node":{"taints":[{"key":"`+v1beta1.DedicatedTaint+`","value":"`+others.Namespace+`","effect":"NoSchedule"}]}}}`)
	patch(privileged, "machine/solo", `{"spec":{"deletion":{"instance":"Release"}}}`)

	create(adopt, machine("providerID: '"+others.Spec.ProviderID+"'"))
	t.rejected(adopt, machine("instanceName: "+others.Spec.InstanceName), "apply", "--server-side", "-f", "-")
	create("cannot be in a template", tenantSet("new", 1, "className: "+class+", key: "+others.Spec.Key))
	owner := metav1.GetControllerOf(&others)
	patch("has no MachineSet", "machine/solo", fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"controller":true}]}}`,
		owner.APIVersion, owner.Kind, owner.Name, owner.UID))
	t.rejected(noStatus, fmt.Sprintf(`{"apiVersion":%q,"kind":"Machine","metadata":{"name":"solo"},"status":{"nodeRef":{"name":%q}}}`, owner.APIVersion, others.Spec.InstanceName),
		"replace", "--raw", tenantActionURL(t.Fixture, "machines", "solo", "status"), "-f", "-")
}

func tenantWaitBlocked(f *harness.Fixture, set, words string) {
	f.T.Helper()
	f.Eventually("the set to say what blocks it", func() error {
		live, err := f.Sets().Get(f.Ctx, set, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if blocked := meta.FindStatusCondition(live.Status.Conditions, v1beta1.ConditionBlocked); blocked == nil ||
			blocked.Status != metav1.ConditionTrue || !strings.Contains(blocked.Message, words) {
			return fmt.Errorf("its conditions are %+v", live.Status.Conditions)
		}
		return nil
	})
}

func TestATenantWithAnAccountStillNeedsItsSecretsAndPrivileges(t *testing.T) {
	f := harness.New(t)
	readable := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"readable"}, Verbs: []string{"get"}}
	team := newTenant(f, "remuda-tenant", tenantMayUse("cloudaccounts", sandbox.Simulated), readable)
	const inline, privileged = "account: simulated, provider: {simulated: {}}", `the verb "privileged"`

	team.do(tenantSet("own", 0, inline+", os: {userDataSecretRef: {name: readable}}"), "create", "-f", "-")
	team.rejected(`the verb "get" on secrets "hidden"`, "", "patch", "machineset/own", "--type=merge", "-p",
		`{"spec":{"template":{"spec":{"os":{"userDataSecretRef":{"name":"hidden"}}}}}}`)

	// The tenant may scale a pool with an administrator's label, but not put that label on machines that it created.
	team.Apply(tenantSet("labelled", 0, inline+", node: {labels: {node-role.kubernetes.io/infra: ''}}"))
	team.do("", "patch", "machineset/labelled", "--type=merge", "-p", `{"spec":{"minReadySeconds":1,"template":{"spec":{"node":{"labels":{"own":"x"}}}}}}`)
	team.rejected(privileged, "", "patch", "machineset/labelled", "--type=merge", "-p", `{"spec":{"template":{"spec":{"provider":{"simulated":{"image":"mine"}}}}}}`)

	// Nor may it have that pool adopt one, which would then get the label.
	const inherits = `joining the pool "labelled"`
	team.rejected(inherits, tenantManifest("Machine", "name: mine, labels: {"+v1beta1.SetLabel+": labelled}", inline), "create", "-f", "-")
	team.rejected(inherits, "", "patch", "machineset/own", "--type=merge", "-p", `{"metadata":{"labels":{"`+v1beta1.SetLabel+`":"labelled"}}}`)

	// Nor may a pool of its own adopt an administrator's, which would then lose its settings.
	team.Apply(tenantManifest("Machine", "name: careful, labels: {kept: carefully}", inline+", deletion: {drainTimeout: 1h}"))
	team.rejected(`joining the pool "own", which would take away spec.deletion.drainTimeout`, "", "label", "machine/careful", v1beta1.SetLabel+"=own")
	team.rejected(`selecting "careful", which would lose its spec.deletion.drainTimeout`, tenantManifest("MachineSet", "name: grasping",
		"selector: {matchLabels: {kept: carefully}}, template: {metadata: {labels: {kept: carefully}}, spec: {"+inline+"}}"), "create", "-f", "-")
	team.do("", "delete", "machine/careful")

	// A hook keeps the Machine in deletion, where only the privileged may cut it short.
	team.do(tenantManifest("Machine", "name: held", inline+", lifecycleHooks: {preTerminate: [{name: wait, owner: me}]}"), "create", "-f", "-")
	team.WaitRunning(1)
	team.do("", "delete", "machine/held", "--wait=false")
	team.rejected(privileged, "", "patch", "machine/held", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	team.do("", "patch", "machine/held", "--type=merge", "-p", `{"spec":{"lifecycleHooks":null}}`)
	team.WaitGone("held")

	team.bind("scaler", "remuda-scaler")
	team.bind("viewer", "remuda-viewer")
	team.Kubectl("scale", "machineset/own", "--replicas=0", "--as", "scaler")
	team.Kubectl("get", "machinesets", "--as", "viewer")
	for _, args := range [][]string{{"label", "machineset/own", "a=b", "--as", "scaler"}, {"scale", "machineset/own", "--replicas=1", "--as", "viewer"}} {
		if _, err := team.TryKubectl("", args...); err == nil || !strings.Contains(err.Error(), "forbidden") {
			t.Errorf("kubectl %v: %v", args, err)
		}
	}
}

func TestFleetConfigAllowsProtectedKeysToTenants(t *testing.T) {
	f := harness.Serial(t)
	team := newTenant(f, "remuda-tenant", tenantMayUse("cloudaccounts", sandbox.Simulated))
	labelled := func(key string) string {
		return tenantSet("pool", 0, "account: simulated, provider: {simulated: {}}, node: {labels: {"+key+": ''}}")
	}
	team.rejected("privileged", labelled("node-role.kubernetes.io/team-a"), "create", "-f", "-")
	f.Kubectl("patch", "fleetconfig/default", "--type=merge", "-p", `{"spec":{"tenancy":{"allowedNodeKeys":["node-role.kubernetes.io/team-*"]}}}`)
	t.Cleanup(func() { f.Kubectl("patch", "fleetconfig/default", "--type=merge", "-p", `{"spec":{"tenancy":null}}`) })
	team.rejected("privileged", labelled("node-role.kubernetes.io/control-plane"), "create", "-f", "-")
	team.do(labelled("node-role.kubernetes.io/team-a"), "create", "-f", "-")
}

func TestAnEmptySecretFailsThoughTheEnvironmentHasACredential(t *testing.T) {
	f := harness.Serial(t)
	account, secret, err := f.Sandbox.Account(f.Ctx, f.Namespace, "vsphere")
	f.Must(err)
	original, err := f.Sandbox.Processes.Spec(sandbox.ControllerManager)
	f.Must(err)
	restartWith := func(env []string) {
		spec := original
		spec.Env = env
		f.Must(f.Sandbox.Processes.Stop(spec.Name, syscall.SIGKILL))
		f.Must(f.Sandbox.ReleaseLeadership(f.Ctx))
		f.Must(f.Sandbox.Processes.Run(spec))
		f.Must(f.Sandbox.WaitReady(f.Ctx, spec.Name))
	}
	env := slices.Clone(original.Env)
	for _, prefix := range []string{"GOVC_", "GOVMOMI_", "VSPHERE_"} {
		env = append(env, prefix+"URL="+account.Spec.Endpoint, prefix+"USERNAME="+string(secret.Data["username"]), prefix+"PASSWORD="+string(secret.Data["password"]))
	}
	restartWith(env)
	t.Cleanup(func() { restartWith(original.Env) })

	empty := f.NewAccount("vsphere", func(_ *v1beta1.CloudAccount, secret *corev1.Secret) { secret.Data = nil })
	f.CreateMachine("one", empty.Spec)
	f.Eventually("the account to be rejected", func() error {
		live, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, empty.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready := meta.FindStatusCondition(live.Status.Conditions, v1beta1.ConditionReady); ready == nil || ready.Reason != v1beta1.ReasonUnauthorized {
			return fmt.Errorf("its conditions are %+v", live.Status.Conditions)
		}
		return nil
	})
	f.WaitMachine("one", "waiting for its account", func(m *v1beta1.Machine) bool {
		return meta.IsStatusConditionFalse(m.Status.Conditions, v1beta1.ConditionInstanceReady)
	})
	f.WaitVMs(nil)
}

func TestObjectsThatOutliveTheirNamespaceAreQuarantined(t *testing.T) {
	f := harness.Serial(t)
	team := tenant{f}
	f.CreateSet("left", 1, f.SimulatedSpec())
	left := f.WaitRunning(1)[0]

	// Clearing its finalizer removes a namespace at once, as it goes when the APIService is missing.
	namespaces := f.Kube.CoreV1().Namespaces()
	namespace, err := namespaces.Get(f.Ctx, f.Namespace, metav1.GetOptions{})
	f.Must(err)
	namespace.Spec.Finalizers = nil
	_, err = namespaces.Finalize(f.Ctx, namespace, metav1.UpdateOptions{})
	f.Must(err)
	f.Eventually("the name to be free", func() (err error) {
		_ = namespaces.Delete(f.Ctx, f.Namespace, metav1.DeleteOptions{}) // the first only marks it
		namespace, err = namespaces.Create(f.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}, metav1.CreateOptions{})
		return err
	})
	f.Eventually("the cluster to take objects for the new namespace", func() error {
		_, err := f.Kube.CoreV1().ConfigMaps(f.Namespace).Create(f.Ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "first"}}, metav1.CreateOptions{})
		return err
	})
	team.bind(f.Namespace, "remuda-tenant")

	const quarantined = "an earlier namespace of this name"
	team.rejected(quarantined, "", "scale", "machineset/left", "--replicas=0")
	team.rejected(quarantined, "", "delete", "machine", left.Name)
	team.rejected(quarantined, "", "label", "machineset/left", "mine=yes")
	// Nor can a health check or an autoscaler do it for the tenant.
	if _, err := f.TryKubectl("", "delete", "machine", left.Name, "--as", controllerManagerUser); err == nil || !strings.Contains(err.Error(), quarantined) {
		t.Errorf("the controller-manager's delete returned %v", err)
	}
	handOver := []string{"annotate", "machinesets,machines", "--all", "--overwrite", v1beta1.NamespaceUIDAnnotation + "=" + string(namespace.UID)}
	team.rejected(`the verb "adopt"`, "", handOver...)
	if kept := f.WaitRunning(1)[0]; kept.UID != left.UID {
		t.Errorf("the Machine %s was replaced by %s", left.Name, kept.Name)
	}

	// Nor would a restore, which ties what it brings back to the namespace as it is now.
	t.Cleanup(func() { _, _ = tryPlugin(f, "hold", "release", "--yes") })
	file := filepath.Join(t.TempDir(), "fleet.json")
	pluginSays(f, "of them are quarantined", "backup", file)
	pluginSays(f, "were quarantined, and still are", "restore", file)
	pluginSays(f, "released", "hold", "release", "--yes")
	team.rejected(quarantined, "", "scale", "machineset/left", "--replicas=0")

	f.Kubectl(handOver...)
	team.do("", "scale", "machineset/left", "--replicas=0")
	f.WaitGone(left.Name)
}
