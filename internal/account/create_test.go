package account

import (
	"slices"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestUnansweredCreateIsNotRepeated(t *testing.T) {
	for name, restart := range map[string]bool{"in one process": false, "through a restart": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fake.loseReply = true
			r.ensure("a", false)()
			if restart {
				r.restart()
			}
			if !r.advance(2*testLag, r.ensure("a", true)) {
				t.Fatal("the create never finished")
			}
			if called := len(r.fake.listedAt); called != 1 {
				t.Errorf("%d instances were created", called)
			}
		})
	}
}

func TestCreateThatNeverArrivedIsSentAfterTheLag(t *testing.T) {
	r := newRig(t)
	if r.advance(testLag-time.Second, r.ensure("a", true)) || r.fake.calls["ensure"] > 0 {
		t.Fatal("the cloud was asked before List calls could show an earlier request")
	}
	if !r.advance(3*testLag, r.ensure("a", true)) {
		t.Fatal("the create never finished")
	}
	r.wantInstances(1)
}

func TestAListCallThatLacksEverythingDoesNotSettleACreate(t *testing.T) {
	r := settled(t, "old")
	r.fake.loseReply, r.fake.emptyLists = true, true
	r.ensure("a", false)()
	r.advance(3*time.Minute, func() bool {
		r.anyGone("old")() // as its Machine does
		return r.ensure("a", true)()
	})
	r.wantInstances(2)
}

func TestSecondInstanceOfARepeatedCreateIsRemoved(t *testing.T) {
	r := newRig(t)
	r.fake.loseReply, r.fake.emptyLists = true, true
	r.ensure("a", false)()
	r.advance(testLag+5*time.Second, r.ensure("a", true))
	r.wantInstances(2)

	r.fake.emptyLists = false
	if !r.advance(2*testLag, r.ensure("a", true)) {
		t.Fatal("the create never finished")
	}
	r.wantInstances(1)
	if kept := r.Find("a", ""); kept.ID != r.fake.instances[0].ID {
		t.Errorf("the Machine got %s, which was removed", kept.ID)
	}
}

func TestCopyThatNoCreateExplainsIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.fake.add("a")
	r.fake.add("a")
	r.advance(2*time.Minute, nil)
	if !r.advance(time.Minute, r.ensure("a", false)) {
		t.Fatal("the instance was not taken back")
	}
	r.wantInstances(2)
}

func TestDeletionWaitsForAnInstanceThatIsNotListedYet(t *testing.T) {
	r := newRig(t)
	r.fake.loseReply = true
	r.ensure("a", false)()
	r.restart()
	finished := r.advance(2*testLag, func() bool {
		progress, _ := r.Delete(t.Context(), testRef("a"), true)
		return progress.Done
	})
	if !finished {
		t.Fatal("the deletion never finished")
	}
	r.wantInstances(0)
}

func TestAnInstanceThatWasRemovedForLackOfRoomIsNotTakenBack(t *testing.T) {
	r := newRig(t)
	doomed := r.fake.add("a")
	r.advance(2*time.Minute, nil)
	r.fake.instances, r.fake.ensureErr = nil, cloud.Errorf(cloud.NoCapacity, "no host has capacity")
	for range 2 {
		r.ensure("a", false)()
	}
	r.fake.ensureErr = nil
	if !r.advance(time.Minute, r.ensure("a", true)) || r.Find("a", "").ID == doomed.ID {
		t.Errorf("the Machine has %+v", r.Find("a", ""))
	}
	r.wantInstances(1)
}

func TestDeletionIsNotSettledByAnInstanceThatWasRemovedForLackOfRoom(t *testing.T) {
	r := newRig(t)
	r.fake.add("a")
	r.advance(2*time.Minute, nil)
	r.fake.instances, r.fake.ensureErr = nil, cloud.Errorf(cloud.NoCapacity, "no host has capacity")
	r.ensure("a", false)()
	r.fake.ensureErr, r.fake.loseReply = nil, true
	r.fake.clock.Step(2 * time.Second)
	r.ensure("a", true)()
	r.wantInstances(1)
	deleted := func() bool {
		progress, _ := r.Delete(t.Context(), testRef("a"), true)
		return progress.Done
	}
	if !deleted() && !r.advance(2*testLag, deleted) {
		t.Fatal("the deletion never finished")
	}
	r.wantInstances(0)
}

func TestRejectedCreateBacksOffAndRecovers(t *testing.T) {
	r := newRig(t)
	r.fake.ensureErr = cloud.Errorf(cloud.Quota, "no cores left")
	r.advance(10*time.Minute, r.ensure("a", false))
	if calls := r.fake.calls["ensure"]; calls < 5 || calls > 12 {
		t.Errorf("%d attempts in ten minutes", calls)
	}
	if _, err := r.Ensure(t.Context(), testRef("a"), cloud.Boot{}, true); err == nil || cloud.KindOf(err) != cloud.Quota {
		t.Errorf("between attempts the error is %v, want the last one", err)
	}
	r.fake.ensureErr = nil
	if !r.advance(3*time.Minute, r.ensure("a", true)) {
		t.Error("it did not recover")
	}
}

func TestNamespacesTakeTurnsAtCreating(t *testing.T) {
	r := newRig(t)
	for _, key := range []string{"a1", "a2", "a3", "a4", "a5"} {
		if admitted, want := r.Admit("greedy", key), key <= "a2"; admitted != want {
			t.Fatalf("Admit(%s) = %t", key, admitted)
		}
	}
	r.Admit("modest", "b1")
	r.notified = nil
	r.Yield("a1")
	r.Yield("a2")
	if !slices.Equal(r.notified, []string{"a3", "b1"}) || !r.Admit("modest", "b1") || r.Admit("greedy", "a4") {
		t.Errorf("the admitted keys are %v", r.notified)
	}
}

func TestDeposedLeaderCallsNoCloud(t *testing.T) {
	r := newRig(t)
	r.leading = false
	r.advance(time.Minute, r.ensure("a", false))
	r.wantInstances(0)
}
