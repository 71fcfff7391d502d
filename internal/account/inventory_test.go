package account

import (
	"testing"
	"time"
)

// settled returns a rig whose instances have been listed.
func settled(t *testing.T, keys ...string) *rig {
	r := newRig(t)
	for _, key := range keys {
		r.ensure(key, false)()
	}
	r.advance(2*time.Minute, nil)
	return r
}

func (r *rig) anyGone(keys ...string) func() bool {
	return func() (gone bool) {
		for _, key := range keys {
			seen, err := r.Observe(key, "")
			gone = gone || (err == nil && seen.Gone)
		}
		return gone
	}
}

func TestNewInstanceIsInSightBeforeItIsListed(t *testing.T) {
	r := newRig(t)
	r.ensure("a", false)()
	lost := r.advance(3*testLag, func() bool {
		r.Refresh()
		return r.Find("a", "") == nil
	})
	if lost {
		t.Error("the instance dropped out of sight")
	}
}

func TestOneListingThatLacksAnInstanceProvesNothing(t *testing.T) {
	r := settled(t, "a")
	for range 10 {
		r.fake.emptyLists = true
		r.Refresh()
		gone := r.advance(2*time.Second, r.anyGone("a"))
		r.fake.emptyLists = false
		if gone || r.advance(time.Minute, r.anyGone("a")) {
			t.Fatal("the instance was declared gone")
		}
	}
}

func TestDestroyedInstanceIsDeclaredGone(t *testing.T) {
	r := settled(t, "a", "b")
	r.fake.instances = r.fake.instances[1:]
	if !r.advance(time.Minute+2*testLag, r.anyGone("a")) || r.anyGone("b")() {
		t.Error("want only the destroyed instance gone")
	}
}

func TestEmptyListsAreDistrustedForMinutes(t *testing.T) {
	r := settled(t, "a", "b")
	r.fake.emptyLists = true
	if r.advance(allGoneAfter, r.anyGone("a", "b")) {
		t.Fatal("the fleet was declared gone")
	}
	if !r.advance(3*time.Minute, r.anyGone("a", "b")) {
		t.Error("the loss was never believed")
	}
}

func TestAnAccountAtRestIsListedOnceAnInterval(t *testing.T) {
	r := settled(t, "a", "b")
	clear(r.fake.calls)
	r.advance(10*time.Minute, r.anyGone("a", "b"))
	if calls := r.fake.calls; calls["list"] != 10 || len(calls) != 1 {
		t.Errorf("calls in ten minutes: %v", calls)
	}
}
