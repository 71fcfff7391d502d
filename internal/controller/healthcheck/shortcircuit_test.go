package healthcheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

func TestWhereTooManyAreUnreachable(t *testing.T) {
	type counts = map[place]tally
	a, b, c, everywhere := place{namespace: "a"}, place{namespace: "b"}, place{namespace: "c"}, []place{{}}
	north, south := place{zone: "north"}, place{zone: "south"}
	for name, test := range map[string]struct {
		counts counts
		limit  *intstr.IntOrString
		want   []place
	}{
		"at the limit":           {counts: counts{{}: {32, 80}}},
		"above it":               {counts: counts{{}: {33, 80}}, want: everywhere},
		"two of a small cluster": {counts: counts{north: {2, 3}}},
		"one zone":               {counts: counts{north: {9, 10}, south: {1, 20}}, want: []place{north}},
		"a number":               {counts: counts{north: {2, 3}, south: {0, 50}}, limit: new(intstr.FromInt32(1)), want: everywhere},
		"never":                  {counts: counts{north: {80, 80}}, limit: new(intstr.FromString("100%"))},

		"one tenant":                       {counts: counts{a: {60, 60}, b: {0, 20}}, want: []place{a}},
		"one tenant, and a failure beside": {counts: counts{a: {4, 4}, b: {1, 4}}, want: []place{a}},
		"one tenant, and a number":         {counts: counts{a: {6, 6}, b: {1, 90}}, limit: new(intstr.FromInt32(5)), want: []place{a}},
		"one tenant in a zone":             {counts: counts{{"north", "a"}: {9, 9}, {"north", "b"}: {0, 5}, south: {0, 30}}, want: []place{{"north", "a"}}},
		"the only tenant":                  {counts: counts{a: {60, 80}}, want: everywhere},
		"Remuda's own namespace":           {counts: counts{{namespace: v1beta1.SystemNamespace}: {6, 6}, b: {0, 4}}, want: everywhere},
		"an uneven partition":              {counts: counts{a: {30, 50}, b: {11, 50}}, want: everywhere},
		"a partition, and a number":        {counts: counts{a: {3, 50}, b: {3, 50}}, limit: new(intstr.FromInt32(5)), want: everywhere},
		"a partition with a small tenant":  {counts: counts{a: {60, 60}, b: {2, 2}, c: {0, 30}}, want: []place{a, b}},
		"the control plane":                {counts: counts{a: {80, 80}, b: {1, 1}}, want: everywhere},
		"a zone of two tenants":            {counts: counts{{"north", "a"}: {9, 9}, {"north", "b"}: {1, 1}, south: {0, 30}}, want: []place{north}},
	} {
		if got := sets.KeySet(tooManyUnreachable(test.counts, test.limit)); !got.Equal(sets.New(test.want...)) {
			t.Errorf("%s: the outages are in %+v, want %+v", name, got, test.want)
		}
	}
}

func TestOneTenantsSilenceStopsOnlyThatTenant(t *testing.T) {
	b, clock := newShortCircuit(t, func(w http.ResponseWriter, _ *http.Request) { answer(w, corev1.NodeList{}) })
	var confined disruption.Confinement
	b.confine = func(c disruption.Confinement) { confined = c }
	informers := b.env.Informers.Machine().V1beta1()
	report := func(status corev1.ConditionStatus) shortCircuitState {
		for i := range 6 {
			name := fmt.Sprint(i)
			m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name}, Status: v1beta1.MachineStatus{NodeRef: &v1beta1.NodeReference{Name: name}}}
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}}}
			if err := errors.Join(informers.Machines().Informer().GetStore().Add(m), b.env.KubeInformers.Core().V1().Nodes().Informer().GetStore().Add(node)); err != nil {
				t.Fatal(err)
			}
		}
		clock.Step(time.Minute)
		return b.test(t.Context(), false)
	}
	started := b.current().clearedAt
	if state := report(corev1.ConditionUnknown); state.stopped("a") == nil || state.stopped("b") != nil || state.outages.inCluster() == nil || !confined[""].Equal(sets.New("a")) {
		t.Errorf("the state is %+v, and the gate was told %v", state, confined)
	}
	state := report(corev1.ConditionTrue)
	if own, other := state.clockStart(place{"north", "a"}), state.clockStart(place{"north", "b"}); !own.Equal(clock.Now()) || !other.Equal(started) || len(confined) > 0 {
		t.Errorf("its clocks run from %v and the others' from %v, and the gate was told %v", own, other, confined)
	}
	paused := &v1beta1.FleetConfig{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.FleetConfigName}}
	paused.Spec.Remediation.Paused = true
	if err := informers.FleetConfigs().Informer().GetStore().Add(paused); err != nil {
		t.Fatal(err)
	}
	if state := report(corev1.ConditionUnknown); state.stopped("b") == nil {
		t.Error("the silence lifts the pause")
	}
}

// newShortCircuit returns a short-circuit for ten Ready Nodes, whose reads go to a handler.
func newShortCircuit(t *testing.T, api http.HandlerFunc) (*shortCircuit, *clocktesting.FakeClock) {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	kube, clock := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), clocktesting.NewFakeClock(epoch)
	env := &framework.Env{
		Kube: kube, Clock: clock, Informers: informers.NewSharedInformerFactory(nil, 0),
		KubeInformers: kubeinformers.NewSharedInformerFactory(kube, 0), SystemInformers: kubeinformers.NewSharedInformerFactory(kube, 0),
	}
	if err := env.Register(); err != nil {
		t.Fatal(err)
	}
	for i := range 10 {
		if err := env.KubeInformers.Core().V1().Nodes().Informer().GetStore().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}); err != nil {
			t.Fatal(err)
		}
	}
	return &shortCircuit{env: env, changed: func() {}, confine: func(disruption.Confinement) {}}, clock
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func TestTheShortCircuitIsActiveWhileNodesCannotBeReadAndThenRestartsTheClocks(t *testing.T) {
	var readable atomic.Bool
	b, clock := newShortCircuit(t, func(w http.ResponseWriter, _ *http.Request) {
		if readable.Load() {
			answer(w, corev1.NodeList{})
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if state := b.test(t.Context(), false); state.fleet == nil || state.fleet.Reason != "NodesUnreadable" {
		t.Fatalf("the short-circuit is %+v", state.fleet)
	}
	clock.Step(time.Hour)
	readable.Store(true)
	if state := b.test(t.Context(), false); state.fleet != nil || !state.clockStart(place{}).Equal(clock.Now()) {
		t.Errorf("the short-circuit is %+v, and the clocks run from %v", state.fleet, state.clockStart(place{}))
	}
}

func TestTheShortCircuitSeesStaleLeasesBeforeTheNodesShowIt(t *testing.T) {
	b, clock := newShortCircuit(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/leases") {
			answer(w, corev1.NodeList{})
			return
		}
		var leases coordinationv1.LeaseList
		for i := range 6 {
			leases.Items = append(leases.Items, coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)},
				Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: epoch}, LeaseDurationSeconds: new(int32(40))},
			})
		}
		answer(w, leases)
	})
	clock.Step(15 * time.Second)
	if state := b.test(t.Context(), true); state.stopped("a") != nil {
		t.Fatalf("with fresh leases, the short-circuit is %+v", state.stopped("a"))
	}
	clock.Step(15 * time.Second)
	// The routine test reads no leases, but must not clear a short-circuit that they have activated.
	for _, readLeases := range []bool{true, false} {
		state := b.test(t.Context(), readLeases)
		if stopped := state.stopped("a"); stopped == nil || !strings.HasPrefix(stopped.Message, "6 of 10 Nodes") {
			t.Errorf("the short-circuit is %+v", stopped)
		}
	}
}

func TestOnlyASilenceThatNothingExplainsIsCounted(t *testing.T) {
	b, _ := newShortCircuit(t, nil)
	for i, state := range []v1beta1.InstanceState{v1beta1.InstanceStopped, v1beta1.InstanceUnknown, v1beta1.InstanceRunning} {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Status: v1beta1.MachineStatus{InstanceState: state, NodeRef: &v1beta1.NodeReference{Name: fmt.Sprint(i)}}}
		if err := b.env.Informers.Machine().V1beta1().Machines().Informer().GetStore().Add(m); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := b.countNodes(map[string]bool{"0": true, "1": true, "2": true})[place{}], (tally{unreachable: 2, all: 9}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAUsersRebootExplainsASilenceForAWhile(t *testing.T) {
	for name, tc := range map[string]struct {
		cause, failure string
		ago            time.Duration
		counted        int
	}{
		"a moment ago":        {cause: v1beta1.CauseReboot, ago: time.Minute},
		"long ago":            {cause: v1beta1.CauseReboot, ago: time.Hour, counted: 1},
		"one that failed":     {cause: v1beta1.CauseReboot, failure: "no", ago: time.Minute, counted: 1},
		"one for the silence": {cause: string(v1beta1.DisruptionRemediation), ago: time.Minute, counted: 1},
	} {
		b, _ := newShortCircuit(t, nil)
		m := &v1beta1.Machine{Status: v1beta1.MachineStatus{NodeRef: &v1beta1.NodeReference{Name: "0"}, Reboot: &v1beta1.RebootStatus{
			HandledAt: new(metav1.NewTime(b.env.Clock.Now().Add(-tc.ago))), Error: tc.failure, Origin: v1beta1.Origin{Cause: tc.cause},
		}}}
		if err := b.env.Informers.Machine().V1beta1().Machines().Informer().GetStore().Add(m); err != nil {
			t.Fatal(err)
		}
		if got := b.countNodes(map[string]bool{"0": true})[place{}].unreachable; got != tc.counted {
			t.Errorf("%s: %d Nodes count, want %d", name, got, tc.counted)
		}
	}
}
