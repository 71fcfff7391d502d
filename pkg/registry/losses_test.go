package registry

import (
	"context"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	etcdtest "k8s.io/apiserver/pkg/storage/etcd3/testing"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// client calls the stores as the server's handlers do, and collects the warnings.
type client struct {
	*testing.T
	registry *Registry
	dryRun   []string
	warnings []string
}

func (c *client) AddWarning(_, text string) { c.warnings = append(c.warnings, text) }

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *client) context(path string) context.Context {
	resource, _, _ := strings.Cut(path, "/")
	namespace := ""
	if c.registry.storage[resource].(rest.Scoper).NamespaceScoped() {
		namespace = v1beta1.SystemNamespace
	}
	return warning.WithWarningRecorder(request.WithNamespace(c.Context(), namespace), c)
}

func (c *client) decode(fields string, into runtime.Object) runtime.Object {
	c.Helper()
	c.must(yaml.UnmarshalStrict([]byte("{"+fields+"}"), into))
	return into
}

func (c *client) create(resource, fields string) Object {
	c.Helper()
	s := c.registry.storage[resource].(rest.StandardStorage)
	created, err := s.Create(c.context(resource), c.decode(fields, s.New()), rest.ValidateAllObjectFunc, &metav1.CreateOptions{DryRun: c.dryRun})
	c.must(err)
	return created.(Object)
}

func (c *client) patch(path, name, fields string) runtime.Object {
	c.Helper()
	merge := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		return c.decode(fields, old.DeepCopyObject()), nil
	})
	updated, _, err := c.registry.storage[path].(rest.Updater).Update(c.context(path), name, merge, rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{DryRun: c.dryRun})
	c.must(err)
	return updated
}

func (c *client) post(path, name, fields string) {
	c.Helper()
	s := c.registry.storage[path].(rest.NamedCreater)
	_, err := s.Create(c.context(path), name, c.decode(fields, s.New()), rest.ValidateAllObjectFunc, &metav1.CreateOptions{DryRun: c.dryRun})
	c.must(err)
}

func (c *client) delete(resource, name string, policy metav1.DeletionPropagation) error {
	_, _, err := c.registry.storage[resource].(rest.GracefulDeleter).Delete(c.context(resource), name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{DryRun: c.dryRun, PropagationPolicy: &policy})
	return err
}

// running creates Machines that have joined.
func (c *client) running(metadata, spec string, names ...string) {
	for _, name := range names {
		c.create("machines", "metadata: {name: "+name+", "+metadata+"}, spec: {"+spec+"}")
		c.patch("machines/status", name, `status: {provisionedAt: "2000-01-01T00:00:00Z", providerID: "simulated://lab/i-`+name+`", nodeRef: {name: `+name+`, uid: u}}`)
	}
}

func controlledBy(kind string, owner Object) string {
	return "ownerReferences: [{apiVersion: " + groupVersion.String() + ", kind: " + kind + ", name: " + owner.GetName() + ", uid: '" + string(owner.GetUID()) + "', controller: true}]"
}

func newClient(t *testing.T) *client {
	_, etcd := etcdtest.NewUnsecuredEtcd3TestClientServer(t)
	c := &client{T: t, registry: openRegistry(t, *etcd)}
	c.create("cloudaccounts", "metadata: {name: lab}, spec: {provider: simulated}")
	return c
}

const inlineTemplate = "template: {spec: {" + inline + "}}"

func TestWritesThatCostMachinesOrPodsWarnInADryRun(t *testing.T) {
	c := newClient(t)
	d := c.create("machinedeployments", "metadata: {name: d}, spec: {replicas: 3, "+inlineTemplate+"}")
	set := c.create("machinesets", "metadata: {name: s, "+controlledBy("MachineDeployment", d)+"}, spec: {replicas: 3, "+inlineTemplate+"}")
	c.running(controlledBy("MachineSet", set), inline, "a", "b", "c")
	c.running("labels: {machine.remuda.io/set: gone}", inline, "x", "w")
	c.running("labels: {machine.remuda.io/deployment: former, machine.remuda.io/template-hash: h}", inline, "z")
	c.running("", inline+", deletion: {instance: Release}", "released")
	c.running("", inline+", role: ControlPlane", "cp")
	c.create("controlplanemachinesets", "metadata: {name: cluster}, spec: {state: Active, kubeadm: {pkiSecretRef: {name: pki}}, "+inlineTemplate+"}")
	c.patch("machines/status", "w", `status: {firstUsableAt: "2000-01-01T00:00:00Z"}`)
	c.create("machineclasses", "metadata: {name: small}, spec: {allowedNamespaces: {}, "+inline+"}")
	c.running("", "className: small", "classed")
	c.dryRun = []string{metav1.DryRunAll}
	autoscaler := func(maximum string) func() {
		return func() {
			c.create("machineautoscalers", "metadata: {name: a}, spec: {scaleTargetRef: {kind: MachineDeployment, name: d}, maxReplicas: "+maximum+"}")
		}
	}
	check := func(spec string) func() {
		return func() { c.create("machinehealthchecks", "metadata: {name: c}, spec: {"+spec+"}") }
	}

	const (
		background = metav1.DeletePropagationBackground
		noExecute  = "node: {taints: [{key: k, effect: NoExecute}]}"
		large      = "template: {spec: {account: lab, provider: {simulated: {size: large}}}}"
	)
	for _, tc := range []struct {
		write func()
		want  string
	}{
		{func() { c.patch("machinedeployments", "d", "spec: {replicas: 1}") }, "lowering spec.replicas to 1 deletes 2 of 3 Machines, evicts their pods and destroys their instances"},
		{func() { _ = c.patch("machinedeployments/scale", "d", "spec: {replicas: 0}").(*autoscalingv1.Scale) }, "deletes 3 of 3 Machines"},
		{func() {
			c.patch("machinedeployments", "d", "spec: {replicas: 2, template: {spec: {deletion: {instance: Release}}}}")
		}, "leaves their instances running"},
		{func() { c.patch("machinedeployments", "d", "spec: {replicas: 4}") }, ""},
		{func() { c.patch("machinesets", "s", "spec: {replicas: 0}") }, ""},
		{func() { c.post("machinedeployments/remove", "d", "machine: a") }, "removing the Machine a evicts its pods and destroys its instance"},
		{func() { c.post("machines/replace", "a", "") }, "replacing the Machine a evicts"},
		{func() { c.post("machines/reboot", "a", "") }, "stops its pods without a drain"},
		{func() { c.must(c.delete("machines", "a", background)) }, "deleting the Machine a evicts"},
		{func() { c.must(c.delete("machines", "released", background)) }, ""},
		{func() { c.must(c.delete("machinesets", "s", background)) }, "deleting the MachineSet s deletes 3 of 3"},
		{func() { c.must(c.delete("machinedeployments", "d", metav1.DeletePropagationForeground)) }, "deleting the MachineDeployment d deletes 3 of 3"},
		{func() { c.must(c.delete("machinedeployments", "d", metav1.DeletePropagationOrphan)) }, ""},
		{func() { c.patch("machinedeployments", "d", "spec: {template: {spec: {"+noExecute+"}}}") }, "k:NoExecute evicts the pods that do not tolerate it from 3 Nodes"},
		{func() { c.patch("controlplanemachinesets", "cluster", "spec: {template: {spec: {"+noExecute+"}}}") }, "from 1 Nodes"},
		{func() { c.patch("machines", "x", "spec: {"+noExecute+"}") }, "spec.node.taints: k:NoExecute evicts"},
		{func() { c.patch("machines", "x", "spec: {node: {taints: [{key: k, effect: NoSchedule}]}}") }, ""},
		{func() { c.patch("controlplanemachinesets", "cluster", "spec: {"+large+"}") }, "simulated.size replaces each of the 1 control-plane Machines"},
		{func() { c.patch("machineclasses", "small", "spec: {"+noExecute+"}") }, "k:NoExecute evicts the pods that do not tolerate it from 1 Nodes"},
		{autoscaler("1"), "spec.maxReplicas of 1 deletes 2 of 3 Machines"},
		{autoscaler("3"), ""},
		{check("selector: {}"), "selects 1 Machines that are not usable"},
		{check("selector: {}, paused: true"), ""},
		{check("selector: {matchLabels: {other: pool}}"), ""},
		{func() { c.patch("cloudaccounts", "lab", "spec: {removeOrphans: [a, b]}") }, "destroys 2 instances"},
		{func() { c.create("machinesets", "metadata: {name: gone}, spec: {replicas: 1, "+inlineTemplate+"}") }, "adopts 2 Machines, and spec.replicas of 1 deletes 1 of 2"},
		{func() { c.create("machinesets", "metadata: {name: gone}, spec: {"+inlineTemplate+"}") }, ""},
		{func() { c.create("machinedeployments", "metadata: {name: former}, spec: {"+large+"}") }, "replaces the 1 that differ"},
		{func() { c.create("machinedeployments", "metadata: {name: former}, spec: {"+inlineTemplate+"}") }, ""},
	} {
		c.warnings = nil
		tc.write()
		if got := strings.Join(c.warnings, "\n"); !strings.Contains(got, tc.want) || (tc.want == "" && got != "") {
			t.Errorf("the warnings are %q, want %q", got, tc.want)
		}
	}
}

func TestTheFleetConfigCanBeDeletedOnlyWithoutSettings(t *testing.T) {
	c := newClient(t)
	c.create("fleetconfigs", "metadata: {name: default}, spec: {remediation: {paused: true}}")
	if err := c.delete("fleetconfigs", "default", metav1.DeletePropagationBackground); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "reset spec.remediation.paused for") {
		t.Errorf("deleting it returned %v", err)
	}
	c.patch("fleetconfigs", "default", "spec: {remediation: {paused: false}}")
	c.must(c.delete("fleetconfigs", "default", metav1.DeletePropagationBackground))
}

func TestASetRemembersTheHooksThatItHadFirst(t *testing.T) {
	c := newClient(t)
	hooks := func(name string) string { return "lifecycleHooks: {preDrain: [{name: " + name + ", owner: o}]}" }
	for resource, name := range map[string]string{"machinesets": "s", "controlplanemachinesets": "cluster"} {
		c.create(resource, "metadata: {name: "+name+"}, spec: {template: {spec: {"+inline+", "+hooks("first")+"}}}")
		c.patch(resource, name, "spec: {template: {spec: {"+hooks("second")+"}}}")
		edited := c.patch(resource, name, "metadata: {annotations: null}, spec: {template: {spec: {"+hooks("third")+"}}}").(Object)
		if got := edited.GetAnnotations()[v1beta1.InitialHooksAnnotation]; !strings.HasPrefix(got, "preDrain:first:") {
			t.Errorf("%s: the record is %q", resource, got)
		}
	}
}
