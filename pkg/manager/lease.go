package manager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var errLeaseLost = errors.New("the leader's lease was lost")

func leaseName(accounts *account.Manager, providers map[string]cloud.Provider) string {
	if accounts.OutOfTree() {
		return component + "." + slices.Min(slices.Collect(maps.Keys(providers)))
	}
	return component
}

// lease is the lock of the leader election. It notes each renewal, so that held can answer from the
// clock rather than wait for the election's next attempt.
type lease struct {
	resourcelock.Interface
	options Options
	// eligible is closed once the caches have synced. The election starts before that, because the
	// lease of a dead leader lapses only when it has been seen unchanged for its whole duration.
	eligible  chan struct{}
	renewedAt atomic.Pointer[time.Time]
}

func (l *lease) held() bool {
	renewedAt := l.renewedAt.Load()
	return renewedAt != nil && time.Since(*renewedAt) < l.options.LeaseDuration
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	select {
	case <-l.eligible:
	case <-ctx.Done():
		return ctx.Err()
	}
	start := time.Now()
	if record.HolderIdentity != l.Identity() {
		l.renewedAt.Store(nil)
		return write(ctx, record)
	}
	// The election has one period for standbys and the leader. Standbys must look often, but each renewal is a write.
	if last := l.renewedAt.Load(); last != nil && start.Sub(*last) < l.options.LeaseDuration-l.options.RenewDeadline {
		return nil
	}
	// The election made the record before the wait for the caches.
	record.RenewTime = metav1.NewTime(start)
	err := write(ctx, record)
	if err == nil {
		l.renewedAt.Store(&start)
	}
	return err
}

// lead calls work once the lease is won. On shutdown it hands the lease over, but only after work has returned.
func (l *lease) lead(ctx context.Context, config *rest.Config, name string, work func(context.Context)) error {
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("reading the host name: %w", err)
	}
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	l.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, v1beta1.SystemNamespace, name, identity, config, l.options.RenewDeadline)
	if err != nil {
		return err
	}

	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, Name: name, ReleaseOnCancel: true,
		LeaseDuration: l.options.LeaseDuration, RenewDeadline: l.options.RenewDeadline, RetryPeriod: l.options.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { won <- term }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	over := make(chan struct{})
	go func() {
		defer close(over)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-over
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		working, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		work(working)
	}
	if ctx.Err() == nil {
		return errLeaseLost
	}
	return nil
}
