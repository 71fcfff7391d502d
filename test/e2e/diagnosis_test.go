package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestThePluginFindsCausesForAnAdministratorAndForATenant(t *testing.T) {
	const password, token = "the-accounts-password", "abcdef.0123456789abcdef"
	f := harness.New(t)
	account := f.NewAccount("simulated", func(a *v1beta1.CloudAccount, secret *corev1.Secret) {
		a.Spec.SecretRef, secret.StringData, secret.Data = &v1beta1.SecretReference{Name: secret.Name}, nil, map[string][]byte{"password": []byte(password)}
	})
	team := newTenant(f, "remuda-tenant")
	f, asTenant := team.Fixture, "--as="+team.Namespace
	t.Cleanup(f.DeletePools)
	account.Spec.Provider.Simulated.Image = "first"
	createDeployment(f, "pool", 1, account.Spec, func(d *v1beta1.MachineDeploymentSpec) { d.Zones = []v1beta1.Zone{{Name: "only-a-name"}} })
	m := waitRolledOut(f, "pool")[0]
	if labels := f.Kubectl("get", "node", m.Spec.InstanceName, "--show-labels"); !strings.Contains(labels, v1beta1.PoolLabel+"=pool") || strings.Contains(labels, "only-a-name") {
		t.Errorf("the Node is %s", labels)
	}

	f.Must(account.Cloud.WriteConsole(f.Ctx, m.Spec.ProviderID, "\x1b[31mlogin "+password+" with "+token+"\r\nKernel panic\n"))
	pluginSays(f, `^login \[redacted\] with \[redacted\]\nKernel panic\n$`, "logs", m.Name, "--tail=2", asTenant)
	pluginRejects(f, "forbidden", "logs", "machine/"+m.Name, "--as=stranger")

	pluginSays(f, `ok +Pool \S+/pool +checked with the cloud: login, size, image\n\nYou lack`, "doctor", asTenant)
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{MissingImages: []string{"first"}}))
	if output, err := f.TryPlugin("doctor", "--dry-run", "--account", account.Name); err == nil || !regexp.MustCompile(`failed +Pool \S+/pool .*no image "first"`).MatchString(output) {
		t.Errorf("got %v, and:\n%s", err, output)
	}
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{}))

	before := getDeployment(f, "pool").Generation
	for _, verb := range []string{"pause", "restart"} {
		pluginSays(f, `\(dry run\)`, "rollout", verb, "pool", "--dry-run")
	}
	pluginSays(f, `\(dry run\)`, "hold", "set", "a trial", "--dry-run")
	pluginSays(f, "not on hold", "hold")
	if after := getDeployment(f, "pool").Generation; after != before {
		t.Errorf("dry runs took the generation from %d to %d", before, after)
	}

	f.Apply(fmt.Sprintf(guardedApp, 1, f.Namespace, 1))
	f.Kubectl("rollout", "status", "deployment/app")
	t.Cleanup(func() { f.Kubectl("delete", "pdb", "app") })
	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"image":"second"}}}}}`)
	f.Eventually("the budget to come first", pluginMatches(f, `^Machine.*\n\nEvictionBlocked.*\n.*budget.*drainTimeout`, "why"))
	if output, err := f.TryPlugin("why", "pool", asTenant); err != nil || !strings.Contains(output, "budget") || strings.Contains(output, "drainTimeout") {
		t.Errorf("the tenant gets %v, and:\n%s", err, output)
	}

	archive, err := f.TryPlugin("support-bundle", "-")
	f.Must(err)
	files := unpack(f, archive)
	for _, want := range []string{"machines.yaml", "machinerecords.yaml", "nodes.yaml", "events.yaml", "why.yaml"} {
		if !strings.Contains(files["remuda-support/"+want], m.Name) {
			t.Errorf("the bundle's %s does not name the Machine; missing is %q", want, files["remuda-support/missing.txt"])
		}
	}
	if text := fmt.Sprint(files); strings.Contains(text, password) || strings.Contains(text, "kind: Secret") {
		t.Error("the bundle has a secret")
	}
	pluginSays(f, `Plugin: .*\nController-manager: .*\nKubernetes: +v1`, "version", asTenant)
	pluginSays(f, `complete .* kubectl-remuda\n`, "completion", "bash")
}

func TestAStoppedInstanceShowsInTheTable(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.CreateMachine("one", account.Spec)
	f.Must(account.Cloud.SetState(f.Ctx, f.WaitRunning(1)[0].Spec.ProviderID, v1beta1.InstanceStopped))
	f.WaitMachine("one", "stopped", func(m *v1beta1.Machine) bool { return m.Status.InstanceState == v1beta1.InstanceStopped })
	if table := f.Kubectl("get", "rma"); !regexp.MustCompile(`AGE +READY +REASON\none .* False +Stopped`).MatchString(table) {
		t.Errorf("got:\n%s", table)
	}
	pluginSays(f, `Machine/one +Stopped`, "status", "--problems")
}

func unpack(f *harness.Fixture, archive string) map[string]string {
	decompressed, err := gzip.NewReader(strings.NewReader(archive))
	f.Must(err)
	files := map[string]string{}
	for reader := tar.NewReader(decompressed); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		f.Must(err)
		content, err := io.ReadAll(reader)
		f.Must(err)
		files[header.Name] = string(content)
	}
}
