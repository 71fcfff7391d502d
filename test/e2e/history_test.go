package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func userOf(f *harness.Fixture) string {
	review, err := f.Kube.AuthenticationV1().SelfSubjectReviews().Create(f.Ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	f.Must(err)
	return review.Status.UserInfo.Username
}

// historyOf returns what kubectl remuda history has, one entry a line, as "MACHINE ACTION CAUSE BY".
func historyOf(f *harness.Fixture, args ...string) (lines string, records []v1beta1.MachineRecord) {
	f.T.Helper()
	output, err := f.TryPlugin(append([]string{"history", "-o", "json"}, args...)...)
	f.Must(err)
	f.Must(json.Unmarshal([]byte(output), &records))
	for _, record := range records {
		for _, entry := range record.Spec.History {
			lines += fmt.Sprintln(record.Spec.Machine, entry.Action, entry.Cause, entry.RequestedBy)
		}
	}
	return lines, records
}

func TestHistoryNamesTheCauseAndTheAskerOfEveryRemoval(t *testing.T) {
	s := newScaling(t)
	f, account, me := s.Fixture, s.NewAccount("simulated"), userOf(s.Fixture)
	applyDriftSources(f)
	leaver := f.In(t, f.NewNamespace())
	as := func(user string, args ...string) {
		f.Kubectl(append(args, "--as="+user, "--as-group=system:masters")...)
	}
	pluginAs := func(user string, args ...string) {
		pluginSays(f, "", append(args, "--as="+user, "--as-group=system:masters")...)
	}
	patch := func(user, object, patch string) { as(user, "patch", object, "--type=merge", "-p", patch) }
	const sets, rolled, class = "set", "deployment", "class"

	// Each way has a pool of one Machine, which is named after it. The last entry of that Machine is to be want.
	ways := []struct {
		name, pool, want string
		remove           func(m v1beta1.Machine)
	}{
		{"scale", rolled, "Destroy Resize ann", func(v1beta1.Machine) { as("ann", "scale", "rmd/scale", "--replicas=0") }},
		{"remove", sets, "Destroy Resize bob", func(m v1beta1.Machine) { pluginAs("bob", "remove", m.Name) }},
		{"replace", sets, "Destroy Replace cat", func(m v1beta1.Machine) { pluginAs("cat", "replace", m.Name) }},
		{"delete", sets, "Destroy Delete dan", func(m v1beta1.Machine) { as("dan", "delete", "rma", m.Name, "--wait=false") }},
		{"cascade", rolled, "Destroy Delete eve", func(v1beta1.Machine) { as("eve", "delete", "rmd/cascade", "--wait=false") }},
		{"edit", rolled, "Destroy Rollout fay", func(v1beta1.Machine) {
			patch("fay", "rmd/edit", `{"spec":{"template":{"spec":{"provider":{"simulated":{"image":"next"}}}}}}`)
		}},
		{"restart", rolled, "Destroy Rollout gil", func(v1beta1.Machine) { pluginAs("gil", "rollout", "restart", "restart") }},
		{"deadline", class, "Destroy OverduePatch hal", func(v1beta1.Machine) {
			patch("hal", "rimage/"+f.Namespace, `{"spec":{"replaceWithin":"1s","images":[{"provider":"simulated","image":"new"}]}}`)
		}},
		{"release", sets, "Release Delete ida", func(m v1beta1.Machine) { pluginAs("ida", "release", m.Name) }},
		{"interrupt", sets, "Destroy Interruption MachineSet/interrupt", func(m v1beta1.Machine) { f.Must(account.Cloud.Interrupt(f.Ctx, m.Spec.ProviderID)) }},
		{"vanish", sets, "Destroy Failure MachineSet/vanish", func(m v1beta1.Machine) { f.Must(account.Cloud.Destroy(f.Ctx, m.Spec.ProviderID)) }},
		{"unhealthy", sets, "Destroy Remediation MachineHealthCheck/check", func(m v1beta1.Machine) {
			s.apply("MachineHealthCheck", "check", `selector: {matchLabels: {`+v1beta1.SetLabel+`: unhealthy}}, maxUnhealthy: 100%, reboot: {timeout: 1s},
				unhealthyConditions: [{type: Ready, status: "False", timeout: 1s}, {type: Ready, status: Unknown, timeout: 1s}]`)
			f.Guests.Silence(m.Spec.InstanceName)
		}},
		{"autoscale", sets, "Destroy ScaleDown ClusterAutoscaler/" + v1beta1.ClusterAutoscalerName, func(v1beta1.Machine) {
			s.apply("MachineAutoscaler", "autoscale", "scaleTargetRef: {kind: MachineSet, name: autoscale}, minReplicas: 0, maxReplicas: 1")
			s.configure(quickScaleDown)
		}},
		{"force", sets, "Forget Delete joe", func(m v1beta1.Machine) {
			patch(me, "rma/"+m.Name, `{"spec":{"lifecycleHooks":{"preDrain":[{"name":"stuck","owner":"test"}]}}}`)
			as("joe", "delete", "rma", m.Name, "--wait=false")
			patch("joe", "rma/"+m.Name, `{"metadata":{"finalizers":null}}`)
		}},
	}
	for _, way := range ways {
		switch way.pool {
		case sets:
			f.CreateSet(way.name, 1, account.Spec)
		case rolled:
			createDeployment(f, way.name, 1, account.Spec)
		case class:
			f.CreateSet(way.name, 1, v1beta1.MachineSpec{ClassName: f.Namespace})
		}
	}
	leaver.CreateMachine("evicted", account.Spec)
	machines := f.WaitRunning(len(ways))
	leaver.WaitRunning(1)
	of := func(way string) v1beta1.Machine {
		return machines[slices.IndexFunc(machines, func(m v1beta1.Machine) bool { return strings.HasPrefix(m.Name, way+"-") })]
	}
	pluginAs("kim", "reboot", of("scale").Name)
	f.WaitMachine(of("scale").Name, "rebooted", func(m *v1beta1.Machine) bool { return m.Status.Reboot.HandledAt != nil })
	f.Must(f.Kube.CoreV1().Namespaces().Delete(f.Ctx, leaver.Namespace, metav1.DeleteOptions{}))
	for _, way := range ways {
		way.remove(of(way.name))
	}
	// A Machine that finds no capacity is withdrawn before it has an instance.
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Capacity: []simulated.Capacity{{Zone: "full"}}}))
	s.apply("MachineSet", "withdraw", "replicas: 2, zones: [{name: full, provider: {simulated: {zone: full}}}, {name: free, provider: {simulated: {zone: free}}}], "+simulatedTemplate(account.Name, "", ""))
	for _, way := range ways {
		f.WaitGone(of(way.name).Name)
	}
	leaver.WaitGone("evicted")
	f.Eventually("the orphan to be removable", pluginMatches(f, "will be destroyed", "orphans", "remove", of("force").Spec.ProviderID, "--even-if-node", "--as=lou", "--as-group=system:masters"))
	f.Must(account.Cloud.Destroy(f.Ctx, of("release").Spec.ProviderID))
	f.Kubectl("delete", "node", of("release").Spec.InstanceName, of("force").Spec.InstanceName, "--ignore-not-found")
	f.Eventually("the orphans to go", func() error {
		instances, err := account.Cloud.Instances(f.Ctx)
		if slices.ContainsFunc(instances, func(i simulated.Instance) bool {
			return i.Name == of("release").Spec.InstanceName || i.Name == of("force").Spec.InstanceName
		}) {
			return fmt.Errorf("the cloud has %v", instances)
		}
		return err
	})
	f.Eventually("the withdrawal", pluginMatches(f, `Withdrawal +MachineSet/withdraw`, "history", "withdraw"))

	scaled := of("scale").Name
	waitEventSaying(f, v1beta1.ReasonPoolMachineDestroyed, "Machine "+scaled+" was destroyed (Resize, for ann)")
	if line := regexp.MustCompile(`action="Destroy".*` + scaled + `.*cause="Resize" requestedBy="ann".*pool="scale" revision=1`); !line.MatchString(f.Log(sandbox.ControllerManager)) {
		t.Errorf("no line of the log matches %s", line)
	}
	f.Must(f.Kube.CoreV1().Events(f.Namespace).DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	f.Kill(sandbox.APIServer)
	saved := filepath.Join(t.TempDir(), "fleet.json")
	f.Eventually("a backup", pluginMatches(f, `\d+ MachineRecord`, "backup", saved))
	pluginSays(f, `MachineRecord.*dry run`, "restore", saved, "--dry-run")

	for _, way := range ways {
		m := of(way.name)
		if lines, _ := historyOf(f, m.Name); !strings.Contains(lines, m.Name+" "+way.want+"\n") {
			t.Errorf("%s: want %q in:\n%s", way.name, way.want, lines)
		}
	}
	lines, records := historyOf(f, scaled)
	if want := strings.ReplaceAll("@ Create Resize "+me+"\n@ Join Resize "+me+"\n@ Reboot Reboot kim\n@ Delete Resize ann\n@ Drain Resize ann\n@ Destroy Resize ann\n", "@", scaled); lines != want {
		t.Errorf("the whole life is:\n%swant:\n%s", lines, want)
	}
	if got := records[0].Spec; got.Pool != "MachineDeployment/scale" || got.Revision != 1 || got.Size == "" || got.ProviderID != of("scale").Spec.ProviderID || got.EndedAt == nil {
		t.Errorf("the record is %+v", got)
	}
	lines, _ = historyOf(f, "-A")
	for _, want := range []string{
		"evicted Destroy Delete Namespace/" + leaver.Namespace, of("force").Name + " Delete Orphan lou", of("unhealthy").Name + " Reboot Remediation MachineHealthCheck/check",
		" Create Rollout fay", " Create Replace cat", " Create Replacement MachineSet/delete",
	} {
		if !strings.Contains(lines, want+"\n") {
			t.Errorf("want %q in:\n%s", want, lines)
		}
	}
	pluginRejects(f, "no record", "history", "nobody")
}

func TestRecordsAreReadOnlyAndStayWithTheirTenant(t *testing.T) {
	f := harness.New(t)
	team := newTenant(f, "remuda-tenant")
	for _, name := range []string{"first", "second", "third"} {
		team.CreateMachine(name, f.SimulatedSpec())
	}
	team.WaitRunning(3)
	f.Must(team.Machines().Delete(f.Ctx, "first", metav1.DeleteOptions{}))
	team.WaitGone("first")

	listed := strings.Fields(team.Kubectl("get", "machinerecords", "--chunk-size=1", "-o", "jsonpath={.items[*].spec.machine}", "--as", team.Namespace))
	if !slices.Equal(listed, []string{"second", "third", "first"}) {
		t.Errorf("page by page, the tenant gets %q", listed)
	}
	_, records := historyOf(team.Fixture, "first")
	client := f.Remuda.MachineV1beta1().RESTClient()
	for _, err := range []error{
		client.Delete().Namespace(team.Namespace).Resource("machinerecords").Name(records[0].Name).Do(f.Ctx).Error(),
		client.Patch(types.MergePatchType).Namespace(team.Namespace).Resource("machinerecords").Name(records[0].Name).Body([]byte("{}")).Do(f.Ctx).Error(),
	} {
		if !apierrors.IsMethodNotSupported(err) {
			t.Errorf("a write gives %v", err)
		}
	}
	pluginRejects(f, "forbidden", "history", "--as", team.Namespace)

	f.Must(f.Kube.CoreV1().Namespaces().Delete(f.Ctx, team.Namespace, metav1.DeleteOptions{}))
	f.Eventually("a new namespace of that name", func() error {
		_, err := f.Kube.CoreV1().Namespaces().Create(f.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team.Namespace}}, metav1.CreateOptions{})
		return err
	})
	team.bind("successor", "remuda-tenant")
	f.Eventually("its tenant to see nothing", pluginMatches(team.Fixture, `^\[\]\n$`, "history", "-o", "json", "--as", "successor"))
	if _, records := historyOf(team.Fixture); len(records) != 3 {
		t.Errorf("an administrator gets %d records", len(records))
	}
}
