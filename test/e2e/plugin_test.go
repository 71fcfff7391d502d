package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
)

var tryPlugin = (*harness.Fixture).TryPlugin

// pluginSays runs kubectl remuda, and requires output that matches.
func pluginSays(f *harness.Fixture, pattern string, args ...string) {
	f.T.Helper()
	f.Must(pluginMatches(f, pattern, args...)())
}

func pluginMatches(f *harness.Fixture, pattern string, args ...string) func() error {
	return func() error {
		output, err := tryPlugin(f, args...)
		if err == nil && (!regexp.MustCompile(pattern).MatchString(output) || strings.Contains(output, "\x1b")) {
			return fmt.Errorf("kubectl remuda %s should print %s, without colour:\n%s", strings.Join(args, " "), pattern, output)
		}
		return err
	}
}

func pluginRejects(f *harness.Fixture, because string, args ...string) {
	f.T.Helper()
	if _, err := tryPlugin(f, args...); err == nil || !strings.Contains(err.Error(), because) {
		f.T.Fatalf("kubectl remuda %s: got %v, want a rejection with %q", strings.Join(args, " "), err, because)
	}
}

func TestPluginShowsAndSteersARollout(t *testing.T) {
	f := harness.New(t)
	f.Apply(`{"apiVersion": "machine.remuda.io/v1beta1", "kind": "MachineDeployment", "metadata": {"name": "web"},
		"spec": {"replicas": 2, "template": {"spec": {"account": "simulated", "provider": {"simulated": {}}}}}}`)
	rolledOut := func() { pluginSays(f, `"complete": true`, "rollout", "status", "web", "--timeout=100s", "-o", "json") }
	rolledOut()
	first := f.WaitRunning(2)
	f.Eventually("the tree", pluginMatches(f, `MachineDeployment/web +2/2 ready.*\n└─MachineSet/web-.*\n  ├─Machine/web-\S+ +Running.*\n  │ └─Node/web-\S+ +Ready`, "status"))
	pluginSays(f, "waits for nothing", "why", "node/"+first[0].Spec.InstanceName)
	pluginSays(f, "(?m)^web$", "__complete", "rollout", "status", "w")

	pluginSays(f, "paused", "rollout", "pause", "md/web")
	f.Kubectl("patch", "md", "web", "--type=merge", "-p", `{"spec":{"template":{"spec":{"provider":{"simulated":{"size":"no-such-size"}}}}}}`)
	pluginRejects(f, "not complete after", "rollout", "status", "web", "--timeout=1s")
	pluginSays(f, "resumed", "rollout", "resume", "web")
	f.Eventually("the cause", pluginMatches(f, `(?s)RevisionFailed.*no-such-size.*→ Correct the template`, "why", "web"))
	pluginSays(f, `(?m)^2 .*provider.simulated.size`, "rollout", "history", "web")
	pluginSays(f, "rolled back to revision 1", "rollout", "undo", "web")
	rolledOut()
	if now := f.WaitRunning(2); now[0].UID != first[0].UID || now[1].UID != first[1].UID {
		t.Error("undoing a rollout that never began replaced Machines")
	}

	pluginSays(f, "restarted", "rollout", "restart", "web")
	rolledOut()
	if now := machineNames(f.ListMachines()); slices.Contains(now, first[0].Name) || slices.Contains(now, first[1].Name) {
		t.Errorf("the restart counts as rolled out, with the Machines %v", now)
	}
}

func TestPluginActsOnMachines(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.CreateSet("pool", 3, account.Spec)
	m := f.WaitRunning(3)

	pluginRejects(f, `no machine or node is named "misspelt"`, "remove", m[0].Name, "misspelt")
	pluginSays(f, "dry run", "remove", m[0].Name, "--dry-run")
	if replicas := f.Kubectl("get", "ms", "pool", "-o", "jsonpath={.spec.replicas}"); replicas != "3" {
		t.Fatalf("a rejection or a dry run changed the replicas to %s", replicas)
	}
	pluginSays(f, "removed from machineset/pool", "remove", m[0].Name)
	pluginSays(f, "replacement requested", "replace", m[1].Name)
	pluginSays(f, "reboot requested", "reboot", "node/"+m[2].Spec.InstanceName)
	f.WaitGone(m[0].Name)
	f.WaitGone(m[1].Name)
	f.WaitMachine(m[2].Name, "rebooted", func(m *v1beta1.Machine) bool { return m.Status.Reboot != nil && m.Status.Reboot.HandledAt != nil })
	f.WaitRunning(2)

	f.Kubectl("patch", "machine", m[2].Name, "--type=merge", "-p", `{"spec":{"deletion":{"instance":"Release"}}}`)
	f.Kubectl("delete", "machine", m[2].Name)
	f.WaitGone(m[2].Name)
	f.WaitRunning(2)
	wantInstanceCount(f, account, 3)
	f.Eventually("an orphan", pluginMatches(f, m[2].Spec.ProviderID+` +`+f.Namespace+"/"+m[2].Name, "orphans"))
	pluginRejects(f, "is still the Node", "orphans", "remove", m[2].Spec.ProviderID)
	pluginRejects(f, "no settings for the zone b", "adopt", m[2].Spec.InstanceName, "--like", f.ListMachines()[0].Name, "--zone", "b")
	pluginSays(f, "adopts "+m[2].Spec.ProviderID, "adopt", m[2].Spec.InstanceName, "--like", "ms/pool", "--name", "back")
	if back := f.WaitRunning(3)[0]; back.Name != "back" || back.Spec.Key != m[2].Spec.Key || back.Status.NodeRef.UID != m[2].Status.NodeRef.UID {
		t.Errorf("the adopted Machine is %+v", back)
	}
	wantInstanceCount(f, account, 3)
}

func TestOrphansAreDestroyedOnlyWhenAsked(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	installation := f.Kubectl("get", "fleetconfig", "default", "-o", "jsonpath={.status.installationID}")
	plant := func(name, installation string) string {
		planted, err := account.Cloud.Plant(f.Ctx, simulated.Instance{Name: f.Namespace + name, Size: "small", Tags: cloud.Identity{Installation: installation, Key: "key" + name}.Tags()}, nil)
		f.Must(err)
		return planted.ProviderID()
	}
	doomed, spared, foreign := plant("a", installation), plant("b", installation), plant("c", "another")
	f.Kubectl("wait", "cloudaccount/"+account.Name, "--for=jsonpath={.status.orphanCount}=2", "--timeout=100s")

	pluginRejects(f, "names 0 orphans", "orphans", "remove", foreign)
	// This Node spells the providerID in a way of its own.
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {node-role.kubernetes.io/control-plane: ""}}, spec: {providerID: "other:///%s"}}`,
		f.Namespace, strings.ToUpper(path.Base(doomed))))
	pluginRejects(f, "is still the Node", "orphans", "remove", doomed)
	f.CreateSet("pool", 0, account.Spec)
	pluginRejects(f, "is a control-plane Node", "adopt", doomed, "--like", "ms/pool")
	f.Kubectl("delete", "node", f.Namespace)
	pluginSays(f, "will be destroyed", "orphans", "remove", doomed)
	f.Kubectl("patch", "cloudaccount", account.Name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"removeOrphans":[%q,%q]}}`, doomed, foreign))
	f.Eventually("the requests to be settled", func() error {
		stored, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, account.Name, metav1.GetOptions{})
		if err == nil && (len(stored.Spec.RemoveOrphans) > 0 || stored.Status.OrphanCount != 1) {
			return fmt.Errorf("%v are requested, and %v are orphans", stored.Spec.RemoveOrphans, stored.Status.Orphans)
		}
		return err
	})
	for _, instance := range wantInstanceCount(f, account, 2) {
		if id := instance.ProviderID(); id != spared && id != foreign {
			t.Errorf("%s is left", id)
		}
	}
}

func TestPluginBacksUpRestoresAndPreviewsARelease(t *testing.T) {
	f := harness.Serial(t)
	t.Cleanup(func() { _, _ = tryPlugin(f, "hold", "release", "--yes") })
	f.CreateSet("pool", 1, f.SimulatedSpec())
	f.WaitRunning(1)
	file := filepath.Join(t.TempDir(), "fleet.json")
	pluginSays(f, `\d+ Machine, `, "backup", file)
	f.Must(os.WriteFile(file+".cut", []byte(`{"format": "backup.`), 0o600))
	pluginRejects(f, "not a whole Remuda backup", "restore", file+".cut")
	pluginSays(f, "not on hold", "hold")

	pluginSays(f, "on hold", "restore", file)
	f.Eventually("the doctor to see the hold", func() error {
		if output, err := tryPlugin(f, "doctor"); err == nil || !regexp.MustCompile(`failed +Hold`).MatchString(output) {
			return errors.New(output)
		}
		return nil
	})
	f.Scale("pool", 2)
	pluginSays(f, `creates:\n(.*\n)*  1 of MachineSet `+f.Namespace+"/pool", "hold")
	pluginRejects(f, "give --yes", "hold", "release")
	pluginRejects(f, "on hold", "release", f.WaitRunning(1)[0].Name)
	if policy := f.WaitRunning(1)[0].Spec.Deletion.Instance; policy == v1beta1.InstanceRelease {
		t.Errorf("a release that was rejected left the policy at %s", policy)
	}
	pluginSays(f, "released", "hold", "release", "--yes")
	f.WaitRunning(2)
}

func TestDoctorPassesAWorkingClusterAndLeavesNoToken(t *testing.T) {
	f := harness.Serial(t)
	f.Eventually("a clean bill of health", pluginMatches(f, `ok +Bootstrap tokens +accepted`, "doctor"))
	tokens, err := f.Kube.CoreV1().Secrets(metav1.NamespaceSystem).List(f.Ctx, metav1.ListOptions{})
	f.Must(err)
	for _, token := range tokens.Items {
		if len(token.Annotations) == 0 {
			t.Errorf("the Secret %s is left", token.Name)
		}
	}
	pluginRejects(f, "must be json or yaml", "doctor", "-o", "xml")

	f.CreateMachine("one", f.SimulatedSpec())
	pluginRejects(f, "Machines exist", "uninstall")
}

func TestPluginInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{NoRemuda: true, NoGuests: true})
	if output, err := tryPlugin(f, "doctor"); err == nil || !strings.Contains(output, "run kubectl remuda install") {
		t.Fatalf("got %v:\n%s", err, output)
	}
	f.Apply(`{apiVersion: v1, kind: Node, metadata: {name: cp-1.example, labels: {kubernetes.io/hostname: cp-1}}}`)
	pluginRejects(f, "give --storage-class", "install", "--image=example.com/remuda:1", "--timeout=0")
	f.Kubectl("label", "node/cp-1.example", v1beta1.ControlPlaneRoleLabel+"=")
	pluginRejects(f, "remuda-apiserver has no new pod that is ready", "install", "--image=example.com/remuda:0", "--timeout=1s")
	if got := f.Kubectl("get", "-n", v1beta1.SystemNamespace, "daemonsets,pvc", "-o", "jsonpath={..image}{..accessModes}"); got != "example.com/remuda:0 example.com/remuda:0" {
		t.Errorf("by default it installs %s", got)
	}
	pluginRejects(f, "install does not move it", "install", "--image=example.com/remuda:1", "--node=cp-1", "--timeout=0")
	f.Kubectl("delete", "-n", v1beta1.SystemNamespace, "daemonset/remuda-apiserver")

	pluginRejects(f, "no Node has the label", "install", "--image=example.com/remuda:1", "--node=cp-1.example", "--timeout=0")
	for range 2 {
		pluginSays(f, "Applied", "install", "--image=example.com/remuda:1", "--node=cp-1", "--timeout=0")
	}
	for _, elsewhere := range []string{"--node=cp-2", "--storage-class=fast"} {
		pluginRejects(f, "install does not move it", "install", "--image=example.com/remuda:1", elsewhere, "--timeout=0")
	}
	wantUndrainable := func() {
		if got := f.Kubectl("get", "-n", v1beta1.SystemNamespace, "pdb/remuda-apiserver", "-o", "jsonpath={.spec.maxUnavailable}"); got != "0" {
			t.Errorf("with Remuda's etcd on a Node's disk, maxUnavailable is %s", got)
		}
	}
	wantUndrainable()
	// Nothing runs pods here, so the wait must fail, and say why.
	pluginRejects(f, "remuda-apiserver has no new pod that is ready", "install", "--image=example.com/remuda:2", "--timeout=1s")
	get := func(args ...string) string {
		return f.Kubectl(append([]string{"get", "-n", v1beta1.SystemNamespace, "--ignore-not-found"}, args...)...)
	}
	if got := get("deployments,pvc", "-o", "jsonpath={..image} {..volumeName}"); got != "example.com/remuda:2 example.com/remuda:2 remuda-store" {
		t.Errorf("after the upgrade: %s", got)
	}
	wantUndrainable()

	pluginRejects(f, "cannot tell whether Machines exist", "uninstall")
	pluginSays(f, "uninstalled", "uninstall", "--keep-instances")
	var left []string
	for _, name := range strings.Fields(get("deployments,services,pvc,pv,apiservices,clusterroles,clusterrolebindings,flowschemas", "-o", "name")) {
		if strings.Contains(name, "remuda") {
			left = append(left, name)
		}
	}
	if got, _ := json.Marshal(left); string(got) != `["persistentvolumeclaim/remuda-store","persistentvolume/remuda-store",`+
		`"clusterrolebinding.rbac.authorization.k8s.io/remuda:apiserver-kubelet-client","clusterrolebinding.rbac.authorization.k8s.io/remuda:node-client-renewal"]` {
		t.Errorf("these are left: %s", got)
	}
}
