package store

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestANamespaceEarnsItsAllowanceBack(t *testing.T) {
	const share = 1 << 20
	u := newUsage(share * shares)
	for range 1000 {
		u.enter("machines/small/m", ObjectFloor, noon)
		u.enter("machinerecords/records/m", share, noon)
		u.enter("machines/large/m", share, noon)
	}
	u.enter("machines/once/m", share, noon)
	for namespace, want := range map[string]bool{"small": false, "records": false, "once": false, "large": true} {
		if got := u.standing(namespace, noon).Overdrawn; got != want {
			t.Errorf("%s is overdrawn: %v", namespace, got)
		}
	}
	if !u.standing("large", noon.Add(longestWait-time.Second)).Overdrawn || u.standing("large", noon.Add(longestWait)).Overdrawn {
		t.Errorf("it has paid at %s", u.paidAt["large"])
	}
}

func (r rig) eventually(what string, met func() bool) {
	r.t.Helper()
	if wait.PollUntilContextTimeout(r.t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return met(), nil }) != nil {
		r.t.Fatalf("there is no sign of %s", what)
	}
}

func TestUsageFollowsWritesAndDeletes(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	must(t, r.put("machine.remuda.io/machines/a/early", "x"))
	go func() { _ = r.followUsage(t.Context()) }()
	stored := func(want int64) {
		t.Helper()
		r.eventually(fmt.Sprint(want, " bytes"), func() bool { return r.Standing("a").Stored == want })
	}
	stored(ObjectFloor)
	must(t, r.put("machine.remuda.io/machines/b/other", "x"))
	must(t, r.put("machine.remuda.io/machinesets/a/late", strings.Repeat("x", 20_000)))
	stored(ObjectFloor + 20_000)
	must(t, r.put("machine.remuda.io/machinesets/a/late", strings.Repeat("x", 10_000)))
	_, err := r.client.Delete(t.Context(), r.key("machine.remuda.io/machines/a/early"))
	must(t, err)
	stored(10_000)
}

func TestHistoryDoesNotFillTheStore(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	// Ten times the quota.
	for range 400 {
		must(t, r.put("churn", strings.Repeat("x", 100<<10)))
		r.member.etcd.Server.Backend().ForceCommit()
		if must(t, r.measure(t.Context())); r.Standing("").Full {
			t.Fatal("it is full")
		}
	}
}

func TestAFullStoreTakesWritesAndEmptiesAgain(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	full := func() bool {
		r.member.etcd.Server.Backend().ForceCommit()
		must(t, r.measure(t.Context()))
		return r.Standing("").Full
	}
	count := 0
	for ; !full(); count++ {
		must(t, r.put(fmt.Sprint("object", count), strings.Repeat("x", 50<<10)))
	}
	for i := range count {
		must(t, r.put(fmt.Sprint("object", i), "deleting"))
	}
	r.eventually("room", func() bool {
		must(t, r.measure(t.Context()))
		return !r.Standing("").Full
	})
}

func TestAReservationIsOfOneNamespace(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	reserved := func(namespace string) bool {
		found, err := r.Reserved(t.Context(), namespace)
		must(t, err)
		return found
	}
	first, err := r.Reserve(t.Context(), "team-a")
	must(t, err)
	second, err := r.Reserve(t.Context(), "team-a")
	must(t, err)
	if must(t, first(t.Context())); !reserved("team-a") || reserved("team") {
		t.Error("the second reservation does not stand for its namespace alone")
	}
	if must(t, second(t.Context())); reserved("team-a") {
		t.Error("a reservation is left")
	}
}

func TestWritesSinceTheLastMeasurementCountTowardsTheReserve(t *testing.T) {
	u, now := newUsage(800), time.Now()
	u.measured(799, 800, now)
	for _, step := range []struct {
		size           int64
		full, strained bool
	}{{0, false, false}, {1, true, false}, {99, true, false}, {1, true, true}} {
		u.enter("machineclasses/c", step.size, now)
		if got := u.standing("", now); got.Full != step.full || got.Strained != step.strained {
			t.Errorf("after %d more bytes: %+v", step.size, got)
		}
	}
}
