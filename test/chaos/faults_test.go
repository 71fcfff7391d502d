package chaos

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
)

// fault is one way in which to break something for a while.
type fault struct {
	name string
	// part names what it breaks. A part has one fault at a time, and then rests, so that work still gets done.
	part string
	// weight is how many of it are in a deck.
	weight int
	// It lasts for shortest, plus up to longest.
	shortest, longest, rest time.Duration
	// inject breaks the part, calls last, and restores it. pick chooses between replicas.
	inject func(pick int, last func()) error
}

const second = time.Second

func catalogue(r *rig) []fault {
	apiServer := func(pick int) []string { return []string{r.Sandbox.Replicas(sandbox.APIServer)[pick%2]} }
	leader := func(pick int) []string {
		ctx, cancel := context.WithTimeout(r.Ctx, second)
		defer cancel()
		if name, err := r.Sandbox.Leader(ctx); err == nil {
			return []string{name}
		}
		return []string{r.Sandbox.Replicas(sandbox.ControllerManager)[pick%2]}
	}
	members := func(count int) func(int) []string {
		return func(pick int) []string {
			return append(sandbox.StoreMembers[pick%3:3:3], sandbox.StoreMembers[:pick%3]...)[:count]
		}
	}
	only := func(name string) func(int) []string { return func(int) []string { return []string{name} } }

	return []fault{
		{"leader killed", "controllers", 2, 0, second, 5 * second, r.kill(leader)},
		{"leader paused", "controllers", 1, second / 2, second, second, r.freeze(leader)},
		{"leader frozen past its lease", "controllers", 1, leaseDuration + 2*second, second, 3 * second, r.freeze(leader)},
		{"API server killed", "storage", 1, 0, second, 4 * second, r.kill(apiServer)},
		{"API server paused", "storage", 1, second / 2, second, second, r.freeze(apiServer)},
		{"etcd member killed", "storage", 1, 0, second, 2 * second, r.kill(members(1))},
		{"etcd lost", "storage", 1, 0, second, 4 * second, r.kill(members(3))},
		{"etcd quota full", "storage", 1, second, second, second, r.fillStore},
		{"host API server lost", "storage", 1, 0, second, 10 * second, r.kill(only(sandbox.KubeAPIServer))},
		{"watches delayed", "watches", 6, second, 3 * second, 2 * second, toggle(&r.cluster.holdWatches)},
		{"API replies lost", "replies", 8, second / 2, second, 2 * second, toggle(&r.cluster.loseReplies)},

		{"cloud replies lost", "lost", 8, second, 2 * second, second, r.simulate(func(s *simulated.Settings, on bool) { s.LoseEvery = when(on, 2) })},
		{"List calls lag", "lag", 6, 2 * second, 3 * second, 0, r.simulate(func(s *simulated.Settings, on bool) { s.ListLag = when(on, simulated.MaxListLag) })},
		{"List calls empty", "empty", 3, 2 * second, 6 * second, 5 * second, r.simulate(func(s *simulated.Settings, on bool) { s.EmptyListings = on })},
		{"cloud throttles", "refusal", 4, 0, second, 4 * second, r.simulate(func(s *simulated.Settings, on bool) { s.Throttle = when(on, second) })},
		{"cloud down", "refusal", 3, 0, second, 4 * second, r.simulate(func(s *simulated.Settings, on bool) { s.Unavailable = on })},
		{"cloud logins expired", "logins", 8, 0, 0, 3 * second, func(int, func()) error { return r.simulated.Cloud.ExpireLogins(r.Ctx) }},

		{"vCenter replies lost", "vCenter lost", 8, second / 2, second, 2 * second, toggle(&r.vCenter.loseReplies)},
		{"vCenter throttles", "vCenter rejection", 5, 0, second, 4 * second, toggle(&r.vCenter.throttle)},
		{"vCenter logins expired", "vCenter logins", 8, 0, 0, 3 * second, func(int, func()) error { r.vCenter.expireSessions(); return nil }},
	}
}

func when[T any](on bool, value T) (zero T) {
	if on {
		return value
	}
	return zero
}

func toggle(flag *atomic.Bool) func(int, func()) error {
	return func(_ int, last func()) error {
		flag.Store(true)
		defer flag.Store(false)
		last()
		return nil
	}
}

func (r *rig) simulate(set func(*simulated.Settings, bool)) func(int, func()) error {
	change := func(on bool) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		set(&r.settings, on)
		return r.simulated.Cloud.Set(r.Ctx, r.settings)
	}
	return func(_ int, last func()) error {
		err := change(true)
		last()
		return errors.Join(err, change(false))
	}
}

func (r *rig) kill(victims func(int) []string) func(int, func()) error {
	return func(pick int, last func()) (err error) {
		names := victims(pick)
		for _, name := range names {
			err = errors.Join(err, r.Sandbox.Processes.Stop(name, syscall.SIGKILL))
		}
		last()
		for _, name := range names {
			spec, specErr := r.Sandbox.Processes.Spec(name)
			err = errors.Join(err, specErr, r.Sandbox.Processes.Run(spec))
		}
		return err
	}
}

func (r *rig) freeze(victims func(int) []string) func(int, func()) error {
	return func(pick int, last func()) error {
		name := victims(pick)[0]
		// A signal fails only if the process is between two lives, and then there is nothing to freeze.
		_ = r.Sandbox.Processes.Signal(name, syscall.SIGSTOP)
		last()
		_ = r.Sandbox.Processes.Signal(name, syscall.SIGCONT)
		return nil
	}
}

// fillStore raises the alarm that etcd raises when it reaches its quota, which creates it reject all puts.
func (r *rig) fillStore(_ int, last func()) error {
	connection, err := grpc.NewClient("passthrough:///"+r.Sandbox.Address(sandbox.StoreMembers[0]), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	alarm := func(action etcdserverpb.AlarmRequest_AlarmAction) error {
		return wait.PollUntilContextTimeout(r.Ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, err := etcdserverpb.NewMaintenanceClient(connection).Alarm(ctx, &etcdserverpb.AlarmRequest{Action: action, Alarm: etcdserverpb.AlarmType_NOSPACE, MemberID: 1})
			return err == nil, nil
		})
	}
	err = alarm(etcdserverpb.AlarmRequest_ACTIVATE)
	last()
	return errors.Join(err, alarm(etcdserverpb.AlarmRequest_DEACTIVATE))
}
