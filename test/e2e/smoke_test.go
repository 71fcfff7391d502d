package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestSmokeASetBecomesVMsAndNodesAndScales(t *testing.T) {
	f := harness.New(t)
	f.Apply(artifacts.ExampleMachineSet)
	f.Kubectl("wait", "machineset/workers", "--for=condition=Ready", "--timeout=100s")
	f.Kubectl("wait", "machines", "--all", "--for=jsonpath={.status.phase}=Running", "--timeout=100s")
	machines := f.WaitRunning(3)
	expectConfiguredAndJoined(f, machines)

	first := machines[0]
	expectTable(t, f.Kubectl("get", "machines"), "NAME PHASE TYPE REGION ZONE AGE READY REASON", first.Name, "Running")
	expectTable(t, f.Kubectl("get", "ma", "-o", "wide"), "NAME PHASE TYPE REGION ZONE AGE NODE PROVIDERID STATE SIZE FALLBACK PRICE READY REASON", first.Spec.ProviderID)
	for _, selector := range []string{"status.phase=Running", "spec.account=vcsim"} {
		if names := strings.Fields(f.Kubectl("get", "machines", "-o", "name", "--field-selector", selector)); len(names) != 3 {
			t.Errorf("%s selects %v, want all three", selector, names)
		}
	}
	f.Eventually("a signed serving certificate", func() error {
		list, err := f.Kube.CertificatesV1().CertificateSigningRequests().List(f.Ctx,
			metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName})
		if err == nil && !slices.ContainsFunc(list.Items, func(request certificatesv1.CertificateSigningRequest) bool {
			return request.Spec.Username == "system:node:"+first.Spec.InstanceName && len(request.Status.Certificate) > 0
		}) {
			return fmt.Errorf("%s has none", first.Name)
		}
		return err
	})

	ctx, stopWatching := context.WithCancel(f.Ctx)
	var watched harness.Output
	watch := f.KubectlCommand(ctx, "get", "machines", "-w", "--output-watch-events")
	watch.Stdout = &watched
	f.Must(watch.Start())
	defer func() {
		stopWatching()
		_ = watch.Wait()
	}()
	f.Eventually("kubectl to watch", watched.Matches(first.Name))

	f.Kubectl("scale", "machineset", "workers", "--replicas=5")
	expectConfiguredAndJoined(f, f.WaitRunning(5))
	f.Kubectl("scale", "ms", "workers", "--current-replicas=5", "--replicas=0")
	f.WaitVMs(f.WaitRunning(0))
	f.Eventually("the watch to show a whole life", watched.Matches(`(?s)ADDED +\S+ +Provisioning.*MODIFIED +\S+ +Running.*Deleting.*DELETED`))
}

func expectTable(t *testing.T, table, columns string, cells ...string) {
	t.Helper()
	header, rows, _ := strings.Cut(table, "\n")
	if got := strings.Join(strings.Fields(header), " "); got != columns {
		t.Errorf("the columns are %q, want %q", got, columns)
	}
	for _, cell := range cells {
		if !slices.Contains(strings.Fields(rows), cell) {
			t.Errorf("no cell is %q in:\n%s", cell, table)
		}
	}
}

// expectConfiguredAndJoined checks Machines of 4 CPUs and 16 GiB against the simulator's records and the Nodes.
func expectConfiguredAndJoined(f *harness.Fixture, machines []v1beta1.Machine) {
	f.T.Helper()
	f.WaitVMs(machines)
	vms := f.VMs()
	for _, machine := range machines {
		vm := vms[machine.Spec.InstanceName]
		if !vm.PoweredOn() || vm.CPUs != 4 || vm.MemoryMiB != 16<<10 || vm.ProviderID() != machine.Spec.ProviderID {
			f.T.Errorf("%s, with providerID %s, has the VM %s: %s, %d CPUs, %d MiB", machine.Name, machine.Spec.ProviderID, vm.ProviderID(), vm.PowerState, vm.CPUs, vm.MemoryMiB)
		}
		node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, machine.Status.NodeRef.Name, metav1.GetOptions{})
		f.Must(err)
		if node.Spec.ProviderID != vm.ProviderID() {
			f.T.Errorf("the Node of %s has providerID %q, want %q", machine.Name, node.Spec.ProviderID, vm.ProviderID())
		}
		for key, value := range machine.Spec.Node.Labels {
			if node.Labels[key] != value {
				f.T.Errorf("the Node of %s lacks the label %s=%s: %v", machine.Name, key, value, node.Labels)
			}
		}
	}
}
