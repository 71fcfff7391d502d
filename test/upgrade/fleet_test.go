package upgrade

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// fleetSize is the number of Machines in testdata/fleet.yaml.
const fleetSize = 14

// apply is a GitOps tool that keeps a manifest applied. Objects that name no namespace go to the test's.
func (c cluster) apply(manifest string) {
	c.T.Helper()
	for namespace, documents := range byNamespace(manifest, c.Namespace) {
		c.Apply(strings.Join(documents, "---\n"), "--server-side", "--force-conflicts", "--field-manager=gitops", "--namespace="+namespace)
	}
}

// byNamespace is needed because kubectl rejects an object of another namespace than the one that it was given.
func byNamespace(manifest, fallback string) map[string][]string {
	documents := map[string][]string{}
	for document := range strings.SplitSeq(manifest, "---\n") {
		namespace := fallback
		if strings.Contains(document, "namespace: "+v1beta1.SystemNamespace) {
			namespace = v1beta1.SystemNamespace
		}
		documents[namespace] = append(documents[namespace], document)
	}
	return documents
}

// makeFleet gives the fleet a past, and returns the manifest that describes it at the end.
func (c cluster) makeFleet() string {
	content, err := os.ReadFile("testdata/fleet.yaml")
	c.Must(err)
	manifest := string(content)
	edit := func(from, to string) {
		c.T.Helper()
		if !strings.Contains(manifest, from) {
			c.T.Fatalf("the manifest has no %q", from)
		}
		manifest = strings.ReplaceAll(manifest, from, to)
		c.apply(manifest)
	}
	c.Must(c.Sandbox.Simulated(sandbox.Simulated).Set(c.Ctx, simulated.Settings{
		Capacity: []simulated.Capacity{{Zone: "a", Size: "large"}, {Zone: "b", Size: "large", Instances: 1}},
	}))
	c.apply(manifest)
	c.parkProviderExamples()
	c.waitSteady(fleetSize)
	edit("image: first", "image: second")
	c.waitSteady(fleetSize)
	edit("image: second", "image: third")
	edit("  provider: {simulated: {}}\n  allowedNamespaces", "  provider: {simulated: {size: small}}\n  allowedNamespaces")
	c.oldPlugin("remove", c.machinesOf("hooked")[0].Name)

	c.Eventually("a Machine that has drifted, one from a fallback and one that is being deleted", func() error {
		machines := c.ListMachines()
		for _, is := range []func(v1beta1.Machine) bool{
			func(m v1beta1.Machine) bool {
				return meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionDrifted)
			},
			func(m v1beta1.Machine) bool { return m.Spec.Fallback != "" },
			func(m v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseDeleting },
		} {
			if !slices.ContainsFunc(machines, is) {
				return errors.New(c.Kubectl("get", "machines"))
			}
		}
		return nil
	})
	c.waitSteady(fleetSize)
	return manifest
}

// parkProviderExamples makes a deployment without replicas from the old release's example for each provider, so
// that every provider's template has a stored hash. Their accounts are left out, and so no cloud is called.
func (c cluster) parkProviderExamples() {
	files, err := filepath.Glob(filepath.Join(string(c.old), "artifacts", "examples", "providers", "*.yaml"))
	c.Must(err)
	parked := 0
	for _, file := range files {
		content, err := os.ReadFile(file)
		c.Must(err)
		for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(content))); ; {
			var pool unstructured.Unstructured
			if err := decoder.Decode(&pool.Object); errors.Is(err, io.EOF) {
				break
			} else {
				c.Must(err)
			}
			if pool.GetKind() != "MachineSet" && pool.GetKind() != "MachineDeployment" {
				continue
			}
			parked++
			pool.SetKind("MachineDeployment")
			pool.SetNamespace(v1beta1.SystemNamespace)
			pool.SetName(fmt.Sprintf("%s-%d", strings.ToLower(strings.TrimSuffix(filepath.Base(file), ".yaml")), parked))
			c.Must(unstructured.SetNestedField(pool.Object, int64(0), "spec", "replicas"))
			_, err := c.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource("machinedeployments")).Namespace(pool.GetNamespace()).Create(c.Ctx, &pool, metav1.CreateOptions{})
			c.Must(err)
		}
	}
	if parked < 20 {
		c.T.Fatalf("%d examples have only %d pools", len(files), parked)
	}
}

// machinesOf returns the Machines of a set, or of a deployment's sets.
func (c cluster) machinesOf(pool string) []v1beta1.Machine {
	c.T.Helper()
	return slices.DeleteFunc(c.ListMachines(), func(m v1beta1.Machine) bool {
		owner := metav1.GetControllerOf(&m)
		return owner == nil || (owner.Name != pool && m.Labels[v1beta1.DeploymentLabel] != pool)
	})
}

// editDeployment applies a merge patch to a deployment's spec.
func (c cluster) editDeployment(name, spec string) {
	c.T.Helper()
	_, err := c.Remuda.MachineV1beta1().MachineDeployments(c.Namespace).Patch(c.Ctx, name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	c.Must(err)
}

// waitSteady waits until every deployment has rolled out its latest generation, and so many Machines have come as
// far as they can.
func (c cluster) waitSteady(machines int) {
	c.T.Helper()
	c.Eventually("every deployment to be rolled out", func() error {
		list, err := c.Remuda.MachineV1beta1().MachineDeployments("").List(c.Ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, d := range list.Items {
			want, s := *d.Spec.Replicas, d.Status
			if s.ObservedGeneration != d.Generation || s.Revision == 0 || s.Replicas != want || s.UpdatedReplicas+s.DriftedReplicas < want || s.AvailableReplicas != want || s.DeletingReplicas > 0 {
				return fmt.Errorf("%s, at generation %d, has the status %+v", d.Name, d.Generation, s)
			}
		}
		return nil
	})
	c.WaitMachines(machines, "ready, or waiting for a join command or a hook", func(m *v1beta1.Machine) bool {
		return meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionReady) ||
			(m.Spec.Provider.UserProvisioned != nil && m.Status.ProvisionedAt != nil) ||
			(m.DeletionTimestamp != nil && len(m.Spec.LifecycleHooks.PreDrain) > 0)
	})
}
