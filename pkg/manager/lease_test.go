package manager

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// countingLock accepts every update.
type countingLock struct {
	resourcelock.Interface
	updates int
	last    resourcelock.LeaderElectionRecord
}

func (*countingLock) Identity() string { return "leader" }

func (c *countingLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	c.updates, c.last = c.updates+1, record
	return nil
}

func TestTheLeaderRenewsOnceASecondAndResignsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &countingLock{}
		l := &lease{Interface: lock, options: Options{}.withDefaults(), eligible: make(chan struct{})}
		close(l.eligible)
		for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(l.options.RetryPeriod) {
			if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: lock.Identity()}); err != nil || !l.held() {
				t.Fatalf("the lease is not held after %v: %v", time.Since(began), err)
			}
		}
		if lock.updates != 60 {
			t.Errorf("%d renewals in a minute, want 60", lock.updates)
		}
		if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{}); err != nil || l.held() || lock.updates != 61 {
			t.Errorf("after resigning, the lease is held: %t, with %d writes: %v", l.held(), lock.updates, err)
		}
	})
}

func TestALeaseThatWaitedForTheCachesIsNotWrittenAsExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &countingLock{}
		l := &lease{Interface: lock, options: Options{}.withDefaults(), eligible: make(chan struct{})}
		time.AfterFunc(time.Minute, func() { close(l.eligible) })
		err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: lock.Identity(), RenewTime: metav1.Now()})
		if age := time.Since(lock.last.RenewTime.Time); err != nil || age != 0 {
			t.Errorf("its renewTime is %s old: %v", age, err)
		}
	})
}
