//go:build linux

package store

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to inject; the default is one of each kind")
	seed       = flag.Uint64("seed", 1, "the seed of their order and their victims")
)

// run is a rig with clients and a fleet.
type run struct {
	*rig
	random  *rand.Rand
	clients *clients
	writes  int64
	// expected is the installation since the last disaster. No other fault may change it.
	expected *installation.Record
	// growing never loses a machine, and churning loses them all the time.
	growing, churning harness.Account
}

type fault struct {
	name   string
	weight int
	inject func(r *run, victim *server)
}

// The faults that lose a disk wait until the others are whole. The rest strike while the last one is still healing.
var faults = []fault{
	{"kill", 24, func(r *run, s *server) {
		r.kill(s)
		r.pause()
		r.start(s)
	}},
	{"freeze", 20, func(r *run, s *server) { r.freeze(s.name) }},
	{"partition", 22, func(r *run, s *server) {
		r.network.isolate(s)
		r.pause()
		r.network.heal()
	}},
	{"a full disk", 8, (*run).fillDisk},
	{"the host's API down", 10, func(r *run, _ *server) { r.freeze(sandbox.KubeAPIServer) }},
	{"erase one", 7, func(r *run, s *server) {
		r.waitWhole()
		r.erase(s)
		r.start(s)
	}},
	{"a Node replaced", 5, (*run).replaceNode},
	{"erase all", 3, func(r *run, _ *server) { r.disaster(r.servers) }},
	{"erase two, and recover", 1, func(r *run, s *server) {
		r.disaster(slices.DeleteFunc(slices.Clone(r.servers), func(other *server) bool { return other == s }))
	}},
}

// pause outlasts an election about half of the time.
func (r *run) pause() { time.Sleep(time.Duration(200+r.random.IntN(2400)) * time.Millisecond) }

// freeze does nothing to a process that is being started again.
func (r *run) freeze(name string) {
	_ = r.Sandbox.Processes.Signal(name, syscall.SIGSTOP)
	r.pause()
	_ = r.Sandbox.Processes.Signal(name, syscall.SIGCONT)
}

// fillDisk has every write to a file fail, also for the processes that take the place of one that dies of it.
func (r *run) fillDisk(s *server) {
	limit := func(bytes uint64) {
		if pid, err := r.Sandbox.Processes.PID(s.name); err == nil {
			_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil) // it may just have died
		}
	}
	for range 50 {
		limit(0)
		time.Sleep(20 * time.Millisecond)
	}
	limit(unix.RLIM_INFINITY)
}

func (r *run) replaceNode(s *server) {
	r.waitWhole()
	r.erase(s)
	r.Must(r.Kube.CoreV1().Nodes().Delete(r.Ctx, s.node, metav1.DeleteOptions{}))
	s.node = fmt.Sprint(s.name, "-", r.random.Uint32())
	r.Must(r.Sandbox.Apply(r.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.node}}))
	r.start(s, "--node-name="+s.node)
}

// disaster loses a majority of the disks, so the history ends and another begins.
func (r *run) disaster(lost []*server) {
	r.waitWhole()
	r.endHistory()
	r.Eventually("a backup with the fleet's settings", func() error {
		manifest, _, err := installation.LoadManifest(r.Ctx, r.Kube.CoreV1())
		if err == nil && (len(manifest.Backups) == 0 || manifest.Backups[0].Objects["MachineSet"] != 2 || manifest.Backups[0].Objects["MachineHealthCheck"] != 1) {
			return fmt.Errorf("the backups are %+v", manifest.Backups)
		}
		return err
	})
	for _, s := range lost {
		r.erase(s)
	}
	for _, s := range lost {
		r.start(s)
	}
	want := "from the backup of"
	if len(lost) < len(r.servers) {
		r.Eventually("the empty members to ask to join", func() error {
			if store := r.record().Store; !store.Reports[lost[0].node].Joining || !store.Reports[lost[1].node].Joining {
				return fmt.Errorf("the record is %+v", store)
			}
			return nil
		})
		if now := r.record(); now.Store.Generation != r.expected.Store.Generation {
			r.T.Fatalf("a lost quorum was forced: %+v", now.Store)
		}
		output, err := r.TryPlugin("store", "recover", "--yes", "--timeout=2m")
		if r.Must(err); !strings.Contains(output, "from the disk of") {
			r.T.Fatalf("the recovery says: %s", output)
		}
		// The survivor may have been the one that lagged.
		want = "release the hold"
	}
	r.waitWhole()
	before := r.expected
	r.expected = r.record()
	if now := r.expected; now.ID != before.ID || now.StoreID == before.StoreID || !strings.Contains(now.Hold, want) || now.Mark.Revision < before.Mark.Revision+1e9 ||
		len(now.Store.Supersedes) != min(32, len(before.Store.Supersedes)+1) {
		r.T.Fatalf("the installation %+v has become %+v", before, now)
	}
	r.expected.Hold, r.expected.HoldReason = "", ""
	r.Eventually("the release of the hold", func() error {
		_, err := r.TryPlugin("hold", "release", "--yes")
		return err
	})
	r.clients = r.startClients()
}

func (r *run) endHistory() {
	r.T.Helper()
	r.writes += r.clients.finish()
	if now := r.record(); now.State != r.expected.State || now.Store.Generation != r.expected.Store.Generation {
		r.T.Fatalf("with a majority of the disks alive, the installation %+v has become %+v", r.expected, now)
	}
}

// scale runs until it is stopped. Each write is conditional, so the one pool grows whatever a recovery has taken back.
func (r *run) scale() (stop func()) {
	ctx, cancel := context.WithCancel(r.Ctx)
	resize := func(name string, next func(int32) int32) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if set, err := r.Sets().Get(ctx, name, metav1.GetOptions{}); err == nil {
			set.Spec.Replicas = new(next(*set.Spec.Replicas))
			_, _ = r.Sets().Update(ctx, set, metav1.UpdateOptions{})
		}
	}
	var scaling sync.WaitGroup
	scaling.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			if round%4 == 0 {
				resize("growing", func(n int32) int32 { return min(n+1, 60) })
			}
			resize("churning", func(int32) int32 { return rand.Int32N(4) })
			time.Sleep(3 * time.Second)
		}
	})
	stop = func() {
		cancel()
		scaling.Wait()
	}
	r.T.Cleanup(stop)
	return stop
}

// audit reads the clouds' own logs.
func (r *run) audit() (created int) {
	for _, account := range []harness.Account{r.growing, r.churning} {
		events, err := account.Cloud.Events(r.Ctx)
		r.Must(err)
		live := map[string]string{}
		for _, event := range events {
			switch event.Action {
			case simulated.Created:
				if created++; live[event.Key] != "" {
					r.T.Errorf("the Machine with the key %s has had the instances %s and %s at once", event.Key, live[event.Key], event.ID)
				}
				live[event.Key] = event.ID
			case simulated.Deleted:
				if delete(live, event.Key); account.Name == r.growing.Name {
					r.T.Errorf("the instance %s was destroyed, although its pool only grew", event.Name)
				}
			}
		}
	}
	return created
}

func TestRandomFaults(t *testing.T) {
	r := &run{rig: newRig(t), random: rand.New(rand.NewPCG(*seed, 0))}
	r.growing, r.churning = r.NewAccount("simulated"), r.NewAccount("simulated")
	for name, account := range map[string]harness.Account{"growing": r.growing, "churning": r.churning} {
		// This cloud would create a second instance if it were asked twice.
		r.Must(account.Cloud.Set(r.Ctx, simulated.Settings{NonIdempotent: true, CreateDelay: 500 * time.Millisecond}))
		r.CreateSet(name, 1, account.Spec)
	}
	r.Apply(`{apiVersion: machine.remuda.io/v1beta1, kind: MachineHealthCheck, metadata: {name: ` + registerName + `, annotations: {value: "0"}}, spec: {selector: {matchLabels: {a: b}}}}`)
	r.WaitRunning(2)
	r.expected, r.clients = r.record(), r.startClients()
	stopScaling := r.scale()

	schedule := slices.Clone(faults)
	var weighted []fault
	for _, f := range faults {
		weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
	}
	for len(schedule) < *faultCount {
		schedule = append(schedule, weighted[r.random.IntN(len(weighted))])
	}
	began, counts := time.Now(), map[string]int{}
	for i, f := range schedule {
		victim := r.servers[r.random.IntN(len(r.servers))]
		t.Logf("%4.0f s  %d: %s (%s)", time.Since(began).Seconds(), i+1, f.name, victim.name)
		f.inject(r, victim)
		counts[f.name]++
		r.clients.waitForAWrite()
	}

	stopScaling()
	r.waitWhole()
	r.endHistory()
	r.Eventually("both pools to have their machines", func() error {
		sets, err := r.Sets().List(r.Ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(sets.Items, func(set v1beta1.MachineSet) bool {
			return set.Status.ObservedGeneration != set.Generation || set.Status.ReadyReplicas != *set.Spec.Replicas
		}); i >= 0 {
			return fmt.Errorf("%s has %+v", sets.Items[i].Name, sets.Items[i].Status)
		}
		return nil
	})
	t.Logf("Seed %d: %d faults, %d acknowledged writes, %d instances; %v", *seed, len(schedule), r.writes, r.audit(), counts)
}
