package e2e

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/remuda-io/remuda/test/harness"
)

func TestAWildcardRoleGetsNoFurtherThroughTheOtherKinds(t *testing.T) {
	f := harness.New(t)
	team := newTenant(f, "", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}})
	const inline, privileged = "account: simulated, provider: {simulated: {}}", ` needs the verb "privileged"`
	for _, kind := range []struct{ name, plain, patch, rejection string }{
		{"MachineDeployment", "replicas: 0, template: {spec: {" + inline + "}}", `{"template":{"spec":{"deletion":{"drain":"Skip"}}}}`, "deletion.drain"},
		{"MachineHealthCheck", "selector: {}", `{"remediationTemplate":{"apiVersion":"example.com/v1","kind":"FenceTemplate","name":"x"}}`, "spec.remediationTemplate"},
		{"MachineAutoscaler", "scaleTargetRef: {kind: MachineSet, name: none}, maxReplicas: 1", `{"podNamespaces":{}}`, "spec.podNamespaces"},
	} {
		team.do(tenantManifest(kind.name, "name: own", kind.plain), "create", "-f", "-")
		team.rejected(kind.rejection+privileged, "", "patch", kind.name, "own", "--type=merge", "-p", `{"spec":`+kind.patch+`}`)
		team.rejected("at cluster scope", "", "patch", kind.name, "own", "--subresource=status", "--type=merge", "-p", `{"status":{"observedGeneration":9}}`)
	}
	team.rejected(privileged, tenantManifest("ControlPlaneMachineSet", "name: cluster", "template: {spec: {"+inline+"}}"), "create", "-f", "-")
	team.rejected("at the cluster scope", tenantManifest("MachineClass", "name: own", inline), "create", "-f", "-")
}

func TestWritingAClusterKindGivesNoAccountAndNoSecret(t *testing.T) {
	f := harness.New(t)
	clerk := tenant{f}
	f.Kubectl("create", "clusterrole", f.Namespace, "--verb=get,create,patch",
		"--resource=cloudaccounts.machine.remuda.io,machineclasses.machine.remuda.io,hosts.machine.remuda.io,ippools.machine.remuda.io")
	f.Kubectl("create", "clusterrolebinding", f.Namespace, "--clusterrole", f.Namespace, "--user", f.Namespace)
	t.Cleanup(func() { f.Kubectl("delete", "clusterrole,clusterrolebinding", f.Namespace) })
	account := f.NewAccount("simulated").Name

	for kind, spec := range map[string]string{
		"MachineClass": "provider: {simulated: {}}", "Host": "addresses: [192.0.2.1]", "IPPool": "subnet: 192.0.2.0/24",
	} {
		clerk.rejected(fmt.Sprintf(`"use" on cloudaccounts %q`, account), tenantManifest(kind, "name: "+f.Namespace, "account: "+account+", "+spec), "create", "--dry-run=server", "-f", "-")
	}
	patch := []string{"patch", "cloudaccount", account, "--dry-run=server", "--type=merge", "-p"}
	clerk.do("", append(patch, `{"spec":{"paused":true}}`)...)
	clerk.rejected(fmt.Sprintf(`"get" on secrets %q`, account), "", append(patch, `{"spec":{"endpoint":"https://elsewhere.example.com"}}`)...)
}

func TestTheManualsStepsOnboardATeam(t *testing.T) {
	f := harness.New(t)
	var manifests []string
	for _, block := range codeBlocks(f, "docs/tenancy.md") {
		if block.language == "yaml" {
			manifests = append(manifests, strings.NewReplacer("team-a", f.Namespace, "small", f.Namespace).Replace(block.text))
		}
	}
	f.Apply(manifests[0])
	t.Cleanup(func() { f.Kubectl("delete", "machineclass", f.Namespace) })
	t.Cleanup(f.DeletePools)
	f.Eventually("the quota to admit the team's pool", func() error {
		_, err := f.TryApply(manifests[1], "--as", "member", "--as-group", f.Namespace)
		return err
	})
	f.WaitVMs(f.WaitRunning(3))
	f.Apply(manifests[2])
	f.Kubectl("wait", "deployment/hello", "--for=condition=Available", "--timeout=100s")
}
