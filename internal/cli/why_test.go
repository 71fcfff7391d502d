package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const healthy = `status: {nodeRef: {name: its-node}, conditions: [{type: Joined, status: "True"}, {type: Ready, status: "True"}]}`

func TestWhatAMachineWaitsFor(t *testing.T) {
	const deleting = `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z", finalizers: [%s]}, status: {conditions: [
		{type: Ready, status: "False", reason: NodeNotReady, message: a}, {type: Deleting, status: "True", reason: Draining, message: b}]}`
	for name, tc := range map[string]struct{ fields, want string }{
		"nothing":             {healthy, ""},
		"a first look":        {"", "NotSeen"},
		"one cause, once":     {`status: {conditions: [{type: Ready, status: "False", reason: Other, message: a}, {type: InstanceReady, status: "False", reason: Quota, message: a}]}`, "Quota"},
		"its boot script":     {`status: {boot: {step: packages, failed: true}, conditions: [{type: Joined, status: "False", reason: WaitingForNode, message: a}]}`, "BootFailed"},
		"its drain":           {fmt.Sprintf(deleting, v1beta1.MachineFinalizer), "Draining"},
		"another's finalizer": {fmt.Sprintf(deleting, "example.com/x"), "Finalizers"},
	} {
		var reasons []string
		for _, w := range machineBranch(machine("m", "%s", tc.fields)).Waits {
			reasons = append(reasons, w.Reason)
		}
		if got := strings.Join(reasons, ","); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func stuckPool(t *testing.T) (rig, *branch) {
	const seen, stuck = "status: {observedGeneration: 1, replicas: 3, readyReplicas: 1, %s}",
		`status: {conditions: [{type: InstanceReady, status: "False", reason: Quota, message: "no cores\e[2J left"}]}`
	inSet := ownedBy("MachineSet", "web-2")
	r := newRig(t, fc.Make[v1beta1.MachineDeployment]("a/web", "spec: {replicas: 3}, "+seen, "updatedReplicas: 3"),
		fc.Make[v1beta1.MachineSet]("a/web-1", ownedBy("MachineDeployment", "web")+"spec: {replicas: 0}"),
		fc.Make[v1beta1.MachineSet]("a/web-2", ownedBy("MachineDeployment", "web")+"spec: {replicas: 3}, "+seen, ""),
		machine("up", inSet+healthy), machine("x", inSet+stuck), machine("y", inSet+stuck), machine("solo", healthy))
	found, err := r.plugin.findBranch(t.Context(), "web")
	r.Must(err)
	return r, found
}

func TestStatusShowsWhatIsInUseAsATree(t *testing.T) {
	r, found := stuckPool(t)
	r.plugin.printTree([]*branch{found}, view{})
	want := regexp.MustCompile(`^NAME .*
MachineDeployment/web +1/3 ready .*
└─MachineSet/web-2 +1/3 ready .*
  ├─Machine/up +Running .*
  │ └─Node/its-node +Ready .*
  ├─Machine/x +Provisioning .*no cores\^\[\[2J left
  └─Machine/y +Provisioning .*
$`)
	if !want.MatchString(r.out.String()) {
		t.Errorf("got:\n%s", r.out)
	}
}

func TestWhyGivesASharedCauseOnceWithAdvice(t *testing.T) {
	r, found := stuckPool(t)
	answer := explain(found)
	answer.advise(func(permission) bool { return true })
	r.plugin.printExplanation(answer)
	if got := r.out.String(); strings.Count(got, "no cores") != 1 || !strings.Contains(got, "Quota, Machine x and 1 more") || !strings.Contains(got, "Raise the quota") || strings.Contains(got, "\x1b") {
		t.Errorf("got:\n%s", got)
	}
}

func TestWhyPutsTheCauseBeforeItsSymptomsAndAdvisesOnlyWhatItsCallerMayDo(t *testing.T) {
	const stalled = `status: {observedGeneration: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, message: late}]}`
	draining := fmt.Sprintf(`metadata: {%s, deletionTimestamp: "2000-01-01T00:00:00Z", finalizers: [%s]}, status: {conditions: [
		{type: Deleting, status: "True", reason: EvictionBlocked, message: "Change the budget, or set spec.deletion.drainTimeout"}]}`, fc.OwnedBy("MachineSet", "web-1"), v1beta1.MachineFinalizer)
	booting := ownedBy("MachineSet", "web-1") + `status: {conditions: [{type: Joined, status: "False", reason: WaitingForNode, message: silent}]}`
	for name, tc := range map[string]struct {
		machine, want, unwanted string
		allowed                 bool
	}{
		"a budget":              {draining, `(?s)EvictionBlocked.*drainTimeout.*ProgressDeadlineExceeded`, "undo", true},
		"a budget, to a tenant": {draining, `Change the budget\n`, "drainTimeout", false},
		"a bad image":           {booting, `(?s)WaitingForNode.*remuda logs.*ProgressDeadlineExceeded.*undo`, "administrator", true},
		"that, to a viewer":     {booting, `(?s)WaitingForNode.*ProgressDeadlineExceeded`, "undo", false},
	} {
		r := newRig(t, fc.Make[v1beta1.MachineDeployment]("a/web", stalled), fc.Make[v1beta1.MachineSet]("a/web-1", "metadata: {%s}", fc.OwnedBy("MachineDeployment", "web")),
			machine("m", "%s", tc.machine))
		found, err := r.plugin.findBranch(t.Context(), "web")
		r.Must(err)
		answer := explain(found)
		answer.advise(func(permission) bool { return tc.allowed })
		r.plugin.printExplanation(answer)
		if got := r.out.String(); !regexp.MustCompile(tc.want).MatchString(got) || strings.Contains(got, tc.unwanted) {
			t.Errorf("%s: got:\n%s", name, got)
		}
	}
}

func TestStatusStaysShortAndFilters(t *testing.T) {
	objects := []fc.Object{
		fc.Make[v1beta1.MachineSet]("a/big", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`),
		machine("lone", "metadata: {labels: {team: blue}}, "+healthy),
		machine("stopped", ownedBy("MachineSet", "big")+`status: {instanceState: Stopped, nodeRef: {name: its-node}, conditions: [
			{type: Joined, status: "True"}, {type: Ready, status: "True"}, {type: InstanceReady, status: "False", reason: Stopped, message: "it is off"}]}`),
	}
	for i := range 300 {
		objects = append(objects, machine(fmt.Sprint("big-", i), ownedBy("MachineSet", "big")+healthy))
	}
	r := newRig(t, objects...)
	for want, v := range map[string]view{
		`^(.*\n){1,20}$`:                        {selector: labels.Everything()},
		`… 295 more`:                            {selector: labels.Everything()},
		`^NAME.*\nMachine/lone .*\n.*Node.*\n$`: {selector: labels.SelectorFromSet(labels.Set{"team": "blue"})},
		`^NAME.*\nMachineSet/big .*\n└─Machine/stopped +Stopped .*it is off\n.*Node.*\n$`: {selector: labels.Everything(), problems: true},
	} {
		r.out.Reset()
		r.Must(r.plugin.showStatus(t.Context(), nil, v, false))
		if !regexp.MustCompile(want).MatchString(r.out.String()) {
			t.Errorf("want %s, got:\n%s", want, r.out)
		}
	}
}
