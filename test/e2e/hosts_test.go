package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestMachinesClaimMatchingHostsWithoutARaceAndWaitForAFreeOne(t *testing.T) {
	f := harness.New(t)
	manifest := fmt.Sprintf("{apiVersion: machine.remuda.io/v1beta1, kind: CloudAccount, metadata: {name: %s}, spec: {provider: userProvisioned, allowedNamespaces: {}}}", f.Namespace)
	for i, rack := range []string{"a", "a", "a", "b"} {
		manifest += fmt.Sprintf("\n---\n{apiVersion: machine.remuda.io/v1beta1, kind: Host, metadata: {name: %[1]s-%[2]d, labels: {rack: %[3]s}}, spec: {account: %[1]s, addresses: [203.0.113.10%[2]d]}}", f.Namespace, i, rack)
	}
	f.Apply("---\n" + manifest)
	for i := range 4 {
		f.CreateMachine(fmt.Sprint("m", i), v1beta1.MachineSpec{Account: f.Namespace, Provider: v1beta1.ProviderSpec{
			UserProvisioned: &v1beta1.UserProvisionedSpec{HostSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": "a"}}},
		}})
	}
	awaitsCommand := conditionSays(v1beta1.ConditionJoined, v1beta1.ReasonWaitingForNode, "kubectl -n remuda-system get secret join-")
	awaitsHost := conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonNoCapacity, "no Host is free: 3 of the account's match")
	// claimants waits until the Hosts of rack a are each claimed by another Machine, and returns those by Host.
	claimants := func(count int) map[string]v1beta1.Machine {
		byHost := map[string]v1beta1.Machine{}
		for _, m := range f.WaitMachines(count, "with a Host, or waiting for one", func(m *v1beta1.Machine) bool { return awaitsCommand(m) || (count > 3 && awaitsHost(m)) }) {
			if m.Spec.ProviderID == "" {
				continue
			}
			host, err := f.Remuda.MachineV1beta1().Hosts().Get(f.Ctx, strings.Split(m.Spec.ProviderID, "/")[2], metav1.GetOptions{})
			if f.Must(err); host.Labels["rack"] != "a" || host.Status.Claim == nil || host.Status.Claim.Key != m.Spec.Key {
				t.Fatalf("%s has the Host %+v", m.Name, host)
			}
			byHost[host.Name] = m
		}
		if len(byHost) != 3 {
			t.Fatalf("%d Hosts are claimed", len(byHost))
		}
		return byHost
	}

	host := f.Namespace + "-0"
	first := claimants(4)[host]
	if _, err := f.TryKubectl("", "delete", "host", host); err == nil || !strings.Contains(err.Error(), first.Name+" has claimed it") {
		t.Errorf("deleting a claimed Host returned %v", err)
	}
	command := func() string {
		return f.Kubectl("get", "secret", "-n", v1beta1.SystemNamespace, "join-"+first.Spec.InstanceName, "--ignore-not-found", "-o", "name")
	}
	if command() == "" {
		t.Error("there is no join command")
	}
	f.Kubectl("delete", "machine", first.Name)
	waitEventSaying(f, "ResetByHand", host)
	if next := claimants(3)[host]; next.Spec.ProviderID == first.Spec.ProviderID || command() != "" {
		t.Errorf("the Host's next Machine has the providerID %s, and the first one's command is %q", next.Spec.ProviderID, command())
	}
	f.DeletePools()
	f.Must(f.Remuda.MachineV1beta1().CloudAccounts().Delete(f.Ctx, f.Namespace, metav1.DeleteOptions{}))
}

func TestAHostStaysWithTheNamespaceThatUsedIt(t *testing.T) {
	f := harness.New(t)
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: Host, metadata: {name: %[1]s}, spec: {account: %[1]s, addresses: [192.0.2.77]}}`, f.Namespace))
	const claim = `{"claim": {"installation": "i", "key": "k", "machine": "team-a/one", "instanceName": "one", "started": %t}}`
	var seen []string
	for _, status := range []string{fmt.Sprintf(claim, false), `{"claim": null}`, fmt.Sprintf(claim, true), `{"usedBy": null}`, `{"claim": null}`, `{"usedBy": null}`} {
		seen = append(seen, f.Kubectl("patch", "rhost", f.Namespace, "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`, "-o", "jsonpath={.status.usedBy}"))
	}
	if want := []string{"", "", "team-a", "team-a", "team-a", ""}; !slices.Equal(seen, want) {
		t.Errorf("status.usedBy was %q, want %q", seen, want)
	}
	f.Kubectl("delete", "rhost", f.Namespace)
}

func TestARunningHostIsAdoptedAndReleased(t *testing.T) {
	f := harness.New(t)
	name := f.Namespace
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: CloudAccount, metadata: {name: %[1]s}, spec: {provider: userProvisioned, allowedNamespaces: {}}}
---
{apiVersion: machine.remuda.io/v1beta1, kind: MachineSet, metadata: {name: edge}, spec: {replicas: 0, template: {spec: {account: %[1]s, provider: {userProvisioned: {}}}}}}
---
{apiVersion: v1, kind: Node, metadata: {name: %[1]s}, spec: {providerID: "kubermatic://edge/1"}, status: {addresses: [{type: InternalIP, address: 203.0.113.77}]}}`, name))
	t.Cleanup(func() {
		_, _ = f.TryKubectl("", "delete", "node/"+name, "host/"+name, "cloudaccount/"+name, "--wait=false")
	})
	const host = `{apiVersion: machine.remuda.io/v1beta1, kind: Host, metadata: {name: %[1]s}, spec: {account: %[1]s, addresses: [%s]}}`
	f.Apply(fmt.Sprintf(host, name, "203.0.113.78"))
	pluginRejects(f, "0 Hosts of the account", "adopt", name, "--into", "edge")
	f.Apply(fmt.Sprintf(host, name, "203.0.113.77"))

	pluginSays(f, "adopts userprovisioned://"+name, "adopt", name, "--into", "edge", "--timeout=1m")
	if claimant := f.Kubectl("get", "host", name, "-o", "jsonpath={.status.claim.machine}"); claimant != name+"/"+name {
		t.Errorf("the Host is claimed by %q", claimant)
	}
	pluginSays(f, "1 Machines released", "release", "edge")
	if claim := f.Kubectl("get", "host", name, "-o", "jsonpath={.status.claim}"); claim != "" {
		t.Errorf("the Host has the claim %s", claim)
	}
}
