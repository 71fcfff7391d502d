package pool

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestOnlyAMachineThatCouldHaveWorkedFailsItsRevision(t *testing.T) {
	built := fmt.Sprintf("provisionedAt: %q, ", epoch.Format(time.RFC3339))
	node := func(ready, usable, reason string) string {
		return built + fmt.Sprintf("nodeRef: {name: m}, conditions: [{type: Ready, status: %q}, {type: Usable, status: %q, reason: %s}]", ready, usable, reason)
	}
	waits := func(reason string) string {
		return `conditions: [{type: InstanceReady, status: "False", reason: ` + reason + `}]`
	}
	const never, atOnce, atDeadline = "never", "at once", "at the deadline"
	for status, want := range map[string]string{
		"failureReason: InvalidConfig":                              atOnce,
		built + "failureReason: NeverJoined":                        atOnce,
		node("True", "False", "NeverUsable"):                        atOnce,
		built:                                                       atDeadline,
		node("True", "False", "StartupTaint"):                       atDeadline,
		node("False", "False", "NodeNotReady"):                      atDeadline,
		node("True", "Unknown", "ReadinessGate"):                    atDeadline,
		node("True", "True", "NodeUsable"):                          never,
		node("Unknown", "Unknown", "NodeNotReady"):                  never,
		node("Unknown", "Unknown", "NeverUsable"):                   never,
		node("True", "Unknown", "NodeUpdateFailed"):                 never,
		node("True", "Unknown", "JoiningLoadBalancers"):             never,
		waits("NoCapacity"):                                         never,
		waits("Quota"):                                              never,
		waits("CloudError"):                                         never,
		built + waits("NotListed"):                                  never,
		built + "instanceState: Stopped":                            never,
		built + "failureReason: InstanceVanished":                   never,
		built + `conditions: [{type: Interrupted, status: "True"}]`: never,
		built + `conditions: [{type: Usable, status: "False", reason: AwaitingJoinCommand}]`: never,
	} {
		m := fc.Make[v1beta1.Machine]("a/m", "status: {%s}", status)
		m.CreationTimestamp.Time = epoch
		fails := func(after time.Duration, calmSince time.Time) bool {
			state := poolState{now: epoch.Add(after), outdated: func(*v1beta1.Machine) bool { return false }}
			state.add(m)
			return (&judge{now: state.now, deadline: time.Hour, calmSince: calmSince}).fault(state.members) != ""
		}
		if early, late := fails(59*time.Minute, epoch), fails(time.Hour, epoch); early != (want == atOnce) || late != (want != never) {
			t.Errorf("%s: before the deadline %v and at it %v, want %s", status, early, late, want)
		}
		if fails(9*time.Hour, time.Time{}) {
			t.Errorf("%s: it fails during an outage", status)
		}
		if m.Status.FailureReason != v1beta1.ReasonInvalidConfig && fails(9*time.Hour, epoch.Add(8*time.Hour+time.Minute)) {
			t.Errorf("%s: the time of an outage counts", status)
		}
	}
}

// The tenant takes every turn that it may, in a new pool each time, and fails or dawdles as it likes.
func TestATenantCannotKeepAVersionFromOtherNamespaces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		status, now := &v1beta1.VersionStatus{State: v1beta1.VersionOnTrial}, epoch
		namespaces := rapid.IntRange(1, 3).Draw(t, "namespaces")
		other := candidate{uid: "other", namespace: "other"}
		for pool := 0; ; pool++ {
			for i := range namespaces {
				if tenant := (candidate{uid: types.UID(fmt.Sprint(pool, i)), namespace: fmt.Sprint(i)}); !now.Before(tenant.turnAt(status)) {
					tenant.take(status, now)
					if !tenant.holds(status) || other.holds(status) || !other.turnAt(status).After(now) {
						t.Fatalf("two pools may try at once: %+v", status.Trial)
					}
				}
			}
			if status.State == v1beta1.VersionOnTrial && rapid.IntRange(0, 5).Draw(t, "luck") == 0 {
				giveUp(status, now)
			}
			if !now.Before(other.turnAt(status)) {
				return
			}
			if now = now.Add(time.Duration(rapid.IntRange(1, 20).Draw(t, "minutes")) * time.Minute); now.Sub(epoch) > time.Duration(namespaces)*3*turnLength {
				t.Fatalf("the other namespace still waits: %+v", status.Trial)
			}
		}
	})
}

func TestOnlyARestartAfterTheFailureInsists(t *testing.T) {
	status := &v1beta1.VersionStatus{}
	candidate{uid: "first"}.take(status, epoch)
	giveUp(status, epoch.Add(time.Minute))
	for after, want := range map[time.Duration]bool{0: false, 2 * time.Minute: true, time.Hour: false} {
		if got := (candidate{restartAt: epoch.Add(after)}).insists(status, epoch.Add(3*time.Minute)); got != want {
			t.Errorf("a restart after %s: got %v", after, got)
		}
	}
}
