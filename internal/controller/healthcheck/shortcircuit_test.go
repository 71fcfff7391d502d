package healthcheck

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

func TestWhereTooManyAreUnreachable(t *testing.T) {
	for name, test := range map[string]struct {
		counts map[string]tally
		limit  *intstr.IntOrString
		fleet  bool
		zones  []string
	}{
		"at the limit":           {counts: map[string]tally{"": {32, 80}}},
		"above it":               {counts: map[string]tally{"": {33, 80}}, fleet: true},
		"two of a small cluster": {counts: map[string]tally{"a": {2, 3}}},
		"one zone":               {counts: map[string]tally{"a": {9, 10}, "b": {1, 10}, "c": {0, 10}}, zones: []string{"a"}},
		"a number":               {counts: map[string]tally{"a": {2, 3}, "b": {0, 50}}, limit: new(intstr.FromInt32(1)), fleet: true},
		"never":                  {counts: map[string]tally{"a": {80, 80}}, limit: new(intstr.FromString("100%"))},
	} {
		fleet, zones := tooManyUnreachable(test.counts, test.limit)
		if (fleet != nil) != test.fleet || !slices.Equal(slices.Sorted(maps.Keys(zones)), test.zones) {
			t.Errorf("%s: the fleet has %v, and the zones %v", name, fleet, zones)
		}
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
	return &shortCircuit{env: env, changed: func() {}}, clock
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
	if state := b.test(t.Context(), false); state.fleet != nil || !state.clockStart("a").Equal(clock.Now()) {
		t.Errorf("the short-circuit is %+v, and the clocks run from %v", state.fleet, state.clockStart("a"))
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
	if state := b.test(t.Context(), true); state.fleet != nil {
		t.Fatalf("with fresh leases, the short-circuit is %+v", state.fleet)
	}
	clock.Step(15 * time.Second)
	// The routine test reads no leases, but must not clear a short-circuit that they have activated.
	for _, readLeases := range []bool{true, false} {
		if state := b.test(t.Context(), readLeases); state.fleet == nil || !strings.HasPrefix(state.fleet.Message, "6 of 10 Nodes") {
			t.Errorf("the short-circuit is %+v", state.fleet)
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
	if got, want := b.countNodes(map[string]bool{"0": true, "1": true, "2": true})[""], (tally{unreachable: 2, all: 9}); got != want {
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
		if got := b.countNodes(map[string]bool{"0": true})[""].unreachable; got != tc.counted {
			t.Errorf("%s: %d Nodes count, want %d", name, got, tc.counted)
		}
	}
}
