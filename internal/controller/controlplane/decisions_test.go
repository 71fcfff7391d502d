package controlplane

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// parse builds a set of three from a text such as "a0 old, b1 dead": a name that ends in the index, and
// what is not as it should be. The name ? stands for a member without a Machine.
func parse(text string) *state {
	s := &state{replicas: 3, managed: true}
	for i, entry := range strings.Split(text, ", ") {
		name, traits, _ := strings.Cut(entry, " ")
		is := func(trait string) bool { return strings.Contains(" "+traits+" ", " "+trait+" ") }
		member := &member{id: uint64(i + 1), name: name, hosts: []string{"address-" + name}, learner: is("learner"), leader: is("leader"), dead: is("dead")}
		member.healthy = !member.learner && !member.dead && !is("silent")
		if member.learner || is("renamed") {
			member.name = ""
		}
		if is("external") {
			s.managed = false
		} else if !is("outside") {
			s.members = append(s.members, member)
		}
		if name == "?" {
			continue
		}
		m := &machine{
			name: name, index: int(name[1] - '0'), aliases: []string{name, "address-" + name}, built: true, joining: is("joining"),
			nodeReady: !is("notready") && !is("dead"), deleting: is("deleted"), unwanted: is("replace"),
		}
		if m.index > 2 {
			m.index = noIndex
		}
		if is("old") {
			m.outdated = "provider"
		}
		for trait, left := range map[string]time.Duration{"drifted": 90 * time.Hour, "overdue": time.Hour} {
			if now := time.Unix(1e9, 0); is(trait) {
				drift := &v1beta1.Drift{Since: metav1.NewTime(now.Add(left - 100*time.Hour)), ReplaceBy: new(metav1.NewTime(now.Add(left)))}
				m.meetDeadline(drift, is("windows"), now)
			}
		}
		if is("unusable") {
			m.unusable = "it has a startup taint"
		}
		if is("failed") {
			m.failure = "no such image"
		}
		if !m.nodeReady || m.joining || is("left") {
			m.unwell = "it does not serve"
		}
		s.machines = append(s.machines, m)
	}
	s.match()
	return s
}

func TestPlan(t *testing.T) {
	rolling, closed, onDelete := policy{true, true}, policy{true, false}, policy{false, true}
	for _, test := range []struct {
		name, state string
		policy      policy
		want        string
	}{
		{"at rest", "a0, b1, c2", rolling, "Complete"},
		{"the lowest index first", "c2 old, b1 old, a0", rolling, "create 1"},
		{"an unready index before that", "a0 old, b1, c2 old notready", rolling, "create 2"},
		{"no rollout beside an unready Machine", "a0 old, b1, c2 notready", rolling, "Unhealthy"},
		{"new before old", "a0 old, b1 old, c2 old, d0 joining outside", rolling, "Replacing"},
		{"a learner is not ready", "a0 old, b1 old, c2 old, d0 joining learner", rolling, "Replacing"},
		{"an unusable Machine replaces none", "a0 old, b1 old, c2 old, d0 unusable", rolling, "Unhealthy"},
		{"but is replaced first", "a0 old, b1 old unusable, c2 old", rolling, "create 1"},
		{"and halts nothing", "a0 old unusable, b1 old unusable, c2 old unusable, d0", rolling, "delete a0"},
		{"then the old one is deleted", "a0 old, b1 old, c2 old, d0", rolling, "delete a0"},
		{"and the next waits for that", "a0 old deleted outside, b1 old, c2 old, d0", rolling, "Replacing"},
		{"no start outside a window", "a0 old, b1, c2", closed, "OutsideWindow"},
		{"but an end", "a0 old, b1, c2, d0", closed, "delete a0"},
		{"and a remediation", "a0 deleted, b1, c2", closed, "create 0"},
		{"drift waits for its deadline", "a0 drifted, b1, c2", rolling, "Complete"},
		{"or for a window", "a0 drifted windows, b1, c2", closed, "OutsideWindow"},
		{"and uses that", "a0 drifted windows, b1, c2", rolling, "create 0"},
		{"the deadline overrules windows", "a0, b1 overdue windows, c2", closed, "create 1"},
		{"but not OnDelete", "a0, b1 overdue, c2", onDelete, "AwaitingDeletion"},
		{"OnDelete waits", "a0 old, b1 old dead, c2", onDelete, "Unhealthy"},
		{"OnDelete says what for", "a0 old, b1, c2", onDelete, "AwaitingDeletion"},
		{"OnDelete replaces one at a time", "a0 deleted, b1 deleted, c2 deleted, d0 joining outside", onDelete, "Replacing"},
		{"a request overrides the strategy", "a0, b1 replace, c2", onDelete, "create 1"},
		{"a gap before a deleted Machine that works", "a0 deleted, c2", rolling, "create 1"},
		{"a dead member is deleted first", "a0 old, b1 old dead, c2 old", rolling, "delete b1"},
		{"nothing is added until it has", "a0 old, b1 old dead deleted, c2 old", rolling, "Unhealthy"},
		{"a slow member is not dead", "a0 old, b1 old silent, c2 old", rolling, "Unhealthy"},
		{"a current Machine is left to a health check", "a0, b1 dead, c2", rolling, "Unhealthy"},
		{"unless it leaves four voters no slack", "a0 deleted, b1 dead, c2, d0", rolling, "delete b1"},
		{"a vanished instance", "a0, b1 dead failed, c2", closed, "delete b1"},
		{"a replacement that dies loses only its member", "a0 old, b1, c2, d0 joining dead", rolling, "remove d0"},
		{"a rollback drops the attempt", "a0, b1, c2, d0 old joining outside failed", rolling, "delete d0"},
		{"a ghost learner", "a0 old, b1, c2, ? learner", rolling, "remove 4"},
		{"a ghost voter", "a0, b1, c2, ? dead", rolling, "remove ?"},
		{"which may be a joining Machine's", "a0 old, b1, c2, d0 joining outside, ? learner", rolling, "Replacing"},
		{"a Machine that never joined etcd", "a0, b1 deleted outside, c2", rolling, "create 1"},
		{"external etcd", "a0 old external, b1 external, c2 external", rolling, "create 0"},

		{"two dead", "a0 old, b1 old dead, c2 old dead", rolling, "halt NoQuorum"},
		{"none ready", "a0 notready, b1 notready, c2 notready", rolling, "halt NoReadyMachines"},
		{"a stranger", "a0 old, b1, c2, ?", rolling, "halt UnmanagedMembers"},
		{"a fourth index", "a0 old, b1, c2, d3", rolling, "halt ExcessIndexes"},
		{"twins", "a0, b1, c2, d0", rolling, "halt ExcessUpdatedReplicas"},
		{"a failed replacement", "a0 old, b1, c2, d0 joining outside failed", rolling, "halt FailedReplacement"},
	} {
		s, got := parse(test.state), ""
		switch halt, next := s.degraded(), s.plan(test.policy); {
		case halt != nil:
			got = "halt " + halt.Reason
		case next.create != nil:
			got = fmt.Sprint("create ", *next.create)
		case next.delete != nil:
			got = "delete " + next.delete.name
		case next.remove != nil:
			got = "remove " + next.remove.String()
		default:
			got = next.progress.Reason
		}
		if got != test.want {
			t.Errorf("%s: %s gives %q, want %q", test.name, test.state, got, test.want)
		}
	}
}

func TestRemovalSteps(t *testing.T) {
	// Each is about the first Machine, before its drain and after it.
	for _, test := range []struct{ name, state, before, after string }{
		{"no replacement", "a0 deleted, b1, c2", "stays until 3", "stays until 3"},
		{"a learner is none", "a0 deleted, b1, c2, d0 joining learner", "stays until 3", "stays until 3"},
		{"nor a voter that does not serve", "a0 deleted, b1, c2, d0 joining", "stays until 3", "stays until 3"},
		{"nor one that is not usable", "a0 deleted, b1, c2, d0 unusable", "stays until 3", "stays until 3"},
		{"one that is not usable is still needed", "a0 deleted external unusable, b1 external, c2 external", "stays until 3", "stays until 3"},
		{"replaced", "a0 deleted, b1, c2, d0", "go", "remove a0"},
		{"the leader", "a0 deleted leader, b1, c2, d0", "go", "lead d0"},
		{"a member under another name", "a0 deleted renamed, b1, c2, d0", "go", "remove 1"},
		{"its member is removed already", "a0 deleted outside, b1, c2", "go", "go"},
		{"or is one that matches nothing", "a0 deleted outside, b1, c2, ?", "may be this one's", "may be this one's"},
		{"all deleted", "a0 deleted, b1 deleted, c2 deleted, d1", "turn of b1", "turn of b1"},
		{"one that has left keeps its turn", "a0 deleted left, b1 deleted, c2, d1", "go", "remove a0"},
		{"a third is unready", "a0 deleted, b1 notready, c2, d0", "go", "remove a0"},
		{"a third is dead", "a0 deleted, b1 dead, c2, d0", "member of b1", "member of b1"},
		{"dead", "a0 deleted dead, b1, c2", "remove a0", "remove a0"},
		{"slow", "a0 deleted silent, b1, c2", "does not answer", "does not answer"},
		{"only its kubelet is dead", "a0 deleted notready, b1, c2", "stays until 3", "stays until 3"},
		{"two dead", "a0 deleted dead, b1 dead, c2", "only 1 of", "only 1 of"},
		{"a failed join", "d0 deleted joining learner, a0, b1, c2", "remove 1", "remove 1"},
		{"two voters that never served", "c2 deleted joining, a0, b1, d2 deleted joining", "go", "remove c2"},
		{"unready, and its successor too", "a0 deleted notready, b1, c2, d0 joining", "stays until 3", "stays until 3"},
		{"external etcd keeps its API servers", "a0 deleted external, b1 external, c2 external", "stays until 3", "stays until 3"},
		{"external etcd, replaced", "a0 deleted external, b1 external, c2 external, d0 external", "go", "go"},
		{"external etcd, down", "a0 deleted notready external, b1 external", "go", "go"},
		{"external etcd, all down", "a0 deleted notready external, b1 notready external", "stays until 3", "stays until 3"},
	} {
		for drained, want := range map[bool]string{false: test.before, true: test.after} {
			s, got := parse(test.state), "go"
			switch next := s.planRemoval(s.machines[0], drained); {
			case next.newLeader != nil:
				got = "lead " + next.newLeader.String()
			case next.remove != nil:
				got = "remove " + next.remove.String()
			case next.wait != "":
				got = next.wait
			}
			if got != want && (want == "go" || !strings.Contains(got, want)) {
				t.Errorf("%s, drained %t: %s gives %q, want %q", test.name, drained, test.state, got, want)
			}
		}
	}
}

func TestAnAddressThatTwoMachinesClaimMatchesNeither(t *testing.T) {
	s := &state{
		machines: []*machine{{aliases: []string{"a", "10.0.0.1"}}, {aliases: []string{"b", "10.0.0.1"}}},
		members:  []*member{{hosts: []string{"10.0.0.1"}}},
	}
	if s.match(); s.members[0].machine != nil {
		t.Error("it matched")
	}
	s.members = append(s.members, &member{name: "a"})
	if s.match(); s.members[0].machine != s.machines[1] {
		t.Error("it did not go to the Machine that has no member by name")
	}
}

func TestDeathTakesTimeWithAQuorum(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	g := &Guard{env: &framework.Env{Clock: clock}}
	for i, probe := range []struct {
		after time.Duration
		state string
		dead  bool
	}{
		{0, "a0 silent, b1, c2", false},
		{deadAfter - time.Second, "a0 silent, b1, c2", false},
		{time.Second, "a0 silent, b1, c2", true},
		{time.Second, "a0, b1, c2", false},
		{time.Hour, "a0 silent notready, b1 silent, c2", false},
		{time.Hour, "a0 silent notready, b1, c2", false},
		{deadWithNodeAfter, "a0 silent notready, b1, c2", true},
		{time.Second, "a0, b1, c2", false},
		{0, "a0 silent notready joining, b1, c2", false},
		{deadAfter - time.Second, "a0 silent notready joining, b1, c2", false},
		{time.Second, "a0 silent notready joining, b1, c2", true},
	} {
		clock.Step(probe.after)
		s := parse(probe.state)
		if g.markFailedMembers(s); s.members[0].dead != probe.dead {
			t.Errorf("probe %d: dead is %t", i, !probe.dead)
		}
	}
}

func TestAlarmsAndSplitsHaltEverything(t *testing.T) {
	says := func(cluster, id uint64, alarms ...string) answer {
		return answer{
			status: &pb.StatusResponse{Header: &pb.ResponseHeader{ClusterId: cluster, MemberId: id}, Errors: alarms},
			list:   &pb.MemberListResponse{Members: []*pb.Member{{ID: 1}, {ID: 2}}},
		}
	}
	for want, second := range map[string]answer{"two etcd clusters": says(8, 2), "NOSPACE": says(7, 2, "alarm:NOSPACE")} {
		if _, halt := summarise(says(7, 1), map[string]answer{"a": says(7, 1), "b": second}); halt == nil || !strings.Contains(halt.Message, want) {
			t.Errorf("got %v, want %s", halt, want)
		}
	}
	// A proxy, or a reused address, answers for another member than the one that was asked.
	if members, _ := summarise(says(7, 1), map[string]answer{"a": says(7, 1), "b": says(7, 1)}); !members[0].healthy || members[1].healthy {
		t.Error("one member's answers counted for two")
	}
}

func TestSkew(t *testing.T) {
	nodes := func(versions string) (nodes []*corev1.Node) {
		for version := range strings.FieldsSeq(versions) {
			nodes = append(nodes, &corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: version}}})
		}
		return nodes
	}
	for _, test := range []struct{ wanted, controlPlane, workers, want string }{
		{"1.34.3", "v1.33.4 v1.34.3", "v1.31.0", ""},
		{"1.34.1", "v1.34.3", "", ""},
		{"1.35.0", "v1.34.3 v1.33.4", "", "more than one minor"},
		{"1.33.4", "v1.33.4 v1.34.3", "", "cannot be downgraded"},
		{"1.34.3", "v1.33.4", "v1.30.9-vendor.1", "upgrade it first"},
		{"1.34.3", "v1.34.3 v1.34.3", "v1.1.0", ""},
		{"1.34.3", "v1.33.4 v1.34.1", "v1.1.0", ""},
	} {
		if got := checkSkew(test.wanted, nodes(test.controlPlane), nodes(test.workers)); (got == nil) != (test.want == "") || (got != nil && !strings.Contains(got.Message, test.want)) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func TestAGeneratedSetMatchesItsMachines(t *testing.T) {
	var machines []*v1beta1.Machine
	for _, zone := range []string{"c", "a", "b"} {
		machines = append(machines, &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: zone}, Status: v1beta1.MachineStatus{Zone: zone},
			Spec: *decode[v1beta1.MachineSpec](t, `{role: ControlPlane, account: a, providerID: "x://y", provider: {simulated: {size: large, zone: `+zone+`}}}`)})
	}
	set := generated(machines)
	want := decode[[]v1beta1.Zone](t, `[{name: a, provider: {simulated: {zone: a}}}, {name: b, provider: {simulated: {zone: b}}}, {name: c, provider: {simulated: {zone: c}}}]`)
	if !meaning.Equal(set.Spec.Zones, *want) || set.Spec.Template.Spec.ProviderID != "" {
		t.Errorf("generated %+v", set.Spec)
	}
	for _, m := range machines {
		if got := differences(m, &set.Spec, m.Name); got != "" {
			t.Errorf("%s differs in %s", m.Name, got)
		}
	}
	if got := differences(machines[0], &set.Spec, "a"); got != "provider.simulated.zone, zone" {
		t.Errorf("a Machine in the wrong zone differs in %q", got)
	}

	edited := &v1beta1.Machine{Spec: specFor(&set.Spec, "a")}
	edited.Annotations = map[string]string{v1beta1.CreatedForAnnotation: stampOf(&edited.Spec)}
	edited.Spec.Provider.Simulated.Image = "from-a-webhook"
	if got := differences(edited, &set.Spec, "a"); got != "" {
		t.Errorf("a Machine that a webhook edited differs in %s", got)
	}
	set.Spec.Template.Spec.Provider.Simulated.Size = "small"
	if got := differences(edited, &set.Spec, "a"); got == "" {
		t.Error("a Machine that a webhook edited is up to date with any template")
	}
}

func TestALearnerThatIsNewerThanTheListOfMachinesIsNoGhost(t *testing.T) {
	for failure, wantRemoval := range map[string]bool{"": false, v1beta1.ReasonInvalidConfig: true} {
		unrequested := &v1beta1.Machine{Status: v1beta1.MachineStatus{FailureReason: failure}}
		s := &state{managed: true, machines: []*machine{describe(unrequested, nil, nil)}, members: []*member{{learner: true}}}
		if removed := s.dropDead(policy{}).remove != nil; removed != wantRemoval {
			t.Errorf("beside a Machine with the failure %q, the learner's removal is %v", failure, removed)
		}
	}
}
