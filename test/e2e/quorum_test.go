package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda-io/remuda/internal/provider/simulated"
)

// quorumChecker writes to a stacked etcd without pause, and watches its membership.
type quorumChecker struct {
	*stacked

	lock         sync.Mutex
	acknowledged []string
	checked      int
	// crashed are the members that the test has powered off. Remuda answers for all others.
	crashed []string
	// lastVoted and goneAt bracket each member's removal.
	lastVoted, goneAt map[string]time.Time
}

func newQuorumChecker(s *stacked) *quorumChecker {
	w := &quorumChecker{stacked: s, lastVoted: map[string]time.Time{}, goneAt: map[string]time.Time{}}
	ctx, stop := context.WithCancel(s.Ctx)
	var working sync.WaitGroup
	working.Go(func() { w.write(ctx) })
	working.Go(func() { w.watch(ctx) })
	s.T.Cleanup(func() {
		stop()
		working.Wait()
	})
	return w
}

func (w *quorumChecker) write(ctx context.Context) {
	for serial := 0; ctx.Err() == nil; serial++ {
		key := fmt.Sprint("write/", serial)
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		if w.withVoter(func(client *clientv3.Client) error {
			_, err := client.Put(attempt, key, key)
			return err
		}) == nil {
			w.lock.Lock()
			w.acknowledged = append(w.acknowledged, key)
			w.lock.Unlock()
		}
		cancel()
		time.Sleep(30 * time.Millisecond)
	}
}

func (w *quorumChecker) watch(ctx context.Context) {
	for before := w.view(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		began, now := time.Now(), w.view()
		if fault := w.judge(before, now, began); fault != "" {
			w.T.Errorf("%s: etcd went from %+v to %+v", fault, before, now)
			return
		}
		before = now
	}
}

func (w *quorumChecker) judge(before, now etcdView, began time.Time) string {
	w.lock.Lock()
	defer w.lock.Unlock()
	down := 0
	for _, name := range now.voters {
		if w.lastVoted[name] = began; slices.Contains(now.up, name) {
			continue
		}
		if down++; !slices.Contains(w.crashed, name) {
			return "the voter " + name + " was destroyed"
		}
	}
	for _, name := range before.voters {
		if slices.Contains(now.voters, name) {
			continue
		}
		if w.goneAt[name] = time.Now(); slices.Contains(before.up, name) && (len(now.up) < 3 || name == before.leader) {
			return "the healthy " + name + " was removed too early"
		}
	}
	switch members := len(now.voters) + now.learners; {
	case len(now.up) <= len(now.voters)/2 && (down < 2 || len(now.voters) != 3):
		return "the healthy voters are no quorum"
	case members > 4:
		return "there is more than one member to spare"
	case down > 0 && members > len(before.voters)+before.learners:
		return "a member was added beside a dead one"
	}
	return ""
}

// verify checks that writes have gone on since the last call, that none is lost, and the order of each member's end.
func (w *quorumChecker) verify() {
	w.T.Helper()
	w.lock.Lock()
	acknowledged := slices.Clone(w.acknowledged)
	w.lock.Unlock()
	if len(acknowledged) == w.checked {
		w.T.Error("no write was acknowledged")
	}
	w.checked = len(acknowledged)
	stored := map[string]string{}
	w.Eventually("a read of all writes", func() error {
		ctx, cancel := context.WithTimeout(w.Ctx, 5*time.Second)
		defer cancel()
		return w.withVoter(func(client *clientv3.Client) error {
			all, err := client.Get(ctx, "write/", clientv3.WithPrefix())
			if err == nil {
				for _, pair := range all.Kvs {
					stored[string(pair.Key)] = string(pair.Value)
				}
			}
			return err
		})
	})
	if lost := slices.DeleteFunc(acknowledged, func(key string) bool { return stored[key] == key }); len(lost) > 0 {
		w.T.Fatalf("acknowledged writes are lost: %v", lost)
	}

	events := w.events()
	w.lock.Lock()
	defer w.lock.Unlock()
	left := map[string]time.Time{}
	for _, event := range events {
		_, voted := w.lastVoted[event.Name]
		switch {
		case event.Live > 4:
			w.T.Errorf("%s created %d instances", event.Name, event.Live)
		case event.Action == simulated.Left:
			left[event.Name] = event.Time
		case event.Action != simulated.Deleting || !voted:
		case w.lastVoted[event.Name].After(event.Time):
			w.T.Errorf("%s was deleted while it voted", event.Name)
		case !slices.Contains(w.crashed, event.Name) && (left[event.Name].IsZero() || left[event.Name].After(w.goneAt[event.Name])):
			w.T.Errorf("%s lost its member while it was in the load balancer", event.Name)
		}
	}
}

func (w *quorumChecker) events() []simulated.Event {
	w.T.Helper()
	if w.account.Cloud == nil {
		return nil
	}
	events, err := w.account.Cloud.Events(w.Ctx)
	w.Must(err)
	return events
}
