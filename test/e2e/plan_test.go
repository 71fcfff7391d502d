package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/remuda-io/remuda/internal/cli"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAPlanFollowsAnEditAcrossPoolsAndChangesNothing(t *testing.T) {
	f := harness.New(t)
	team := newTenant(f, "remuda-tenant", tenantMayUse("machineclasses", f.Namespace))
	class := func(image string) string {
		return tenantManifest("MachineClass", "name: "+f.Namespace, "account: simulated, allowedNamespaces: {}, provider: {simulated: {image: "+image+"}}")
	}
	pool := func(name, spec string) string {
		return tenantManifest("MachineDeployment", "name: "+name, "template: {spec: {className: "+f.Namespace+"}}, strategy: {replaceOn: [Class]}, "+spec)
	}
	wantPlan := func(f *harness.Fixture, code int, pattern string, manifests []string, args ...string) {
		t.Helper()
		dir := t.TempDir()
		for i, manifest := range manifests {
			f.Must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte("\ufeff"+strings.ReplaceAll(manifest, "\n", "\r\n")), 0o600))
		}
		streams, _, out, stderr := genericiooptions.NewTestIOStreams()
		got := cli.Main(f.Ctx, slices.Concat([]string{"kubectl-remuda"}, f.PluginArgs("plan", "-f", dir), args), streams)
		if got != code || !regexp.MustCompile(pattern).MatchString(out.String()+stderr.String()) {
			t.Errorf("want the status %d and %s; got %d and:\n%s%s", code, pattern, got, out, stderr)
		}
	}
	f.Apply(class("first") + "---\n" + pool("web", "replicas: 2"))
	t.Cleanup(func() { _, _ = f.TryKubectl("", "delete", "rclass", f.Namespace, "--wait=false") })
	t.Cleanup(f.DeletePools)
	t.Cleanup(team.DeletePools)
	team.Apply(pool("batch", "replicas: 1, paused: true"))
	before := slices.Concat(waitRolledOut(f, "web"), team.WaitRunning(1))

	wantPlan(f, 0, "No machine would be", []string{class("first"), pool("web", "replicas: 2")})
	wantPlan(f, 1, `unknown field "spec.replcas"`, []string{pool("web", "replcas: 3")})
	wantPlan(f, 2, `web +0 +0 +1 +0`, []string{pool("web", "replicas: 1")}, "--server-side")
	wantPlan(f, 2, `/fresh +3 `, []string{"apiVersion: v1\nkind: Namespace\nmetadata: {name: not-yet}\n", pool("fresh, namespace: not-yet", "replicas: 3")})
	wantPlan(team.Fixture, 2, `(?s)batch +2 +0 +0.*may not list`, []string{pool("batch", "replicas: 3")}, "--as", team.Namespace)
	wantPlan(f, 3, `1 short of count/machines`, []string{pool("more", "replicas: 2"),
		"apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: small}\nspec: {hard: {count/machines.machine.remuda.io: 3}}\n"})
	// The manifest no longer says paused, so applying it resumes the pool.
	resumed := pool("batch, namespace: "+team.Namespace, "replicas: 1")
	wantPlan(f, 2, `Total +0 +3 +0`, []string{class("second"), resumed})
	for i, m := range slices.Concat(f.ListMachines(), team.ListMachines()) {
		if m.UID != before[i].UID || m.DeletionTimestamp != nil || len(m.Status.Drift) > 0 {
			t.Fatalf("planning has touched %s", m.Name)
		}
	}

	f.Apply(class("second"))
	team.Apply(resumed)
	replaced := func(m *v1beta1.Machine) bool { return m.Spec.Provider.Simulated.Image == "second" }
	f.WaitMachines(2, "replaced", replaced)
	team.WaitMachines(1, "replaced", replaced)
}
