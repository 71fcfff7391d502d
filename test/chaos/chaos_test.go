// Package chaos drives Remuda's real processes with a random workload while it injects faults, and checks
// the clouds' own records against Remuda's promises.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/harness"
)

var (
	faults = flag.Int("faults", 40, "how many faults to inject")
	seed   = flag.Uint64("seed", 1, "seed of the workload and the faults; 0 picks one")
)

// beat is the time between two draws. A fault outlasts several, so faults overlap.
const beat = 300 * time.Millisecond

func TestMain(m *testing.M) { harness.Main(m, nil) }

func TestPromisesHoldThroughRandomFaults(t *testing.T) {
	t.Parallel()
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat this run with: make chaos SEED=%d FAULTS=%d", *seed, *faults)
		}
	})
	r := newRig(harness.Private(t, sandbox.Options{HighAvailability: true, CloneDelay: time.Second}))
	w := newWorkload(r)
	w.settle()
	audit := startAudit(r, w.pools)
	causes := watchCauses(w)
	stopApp := w.runApp()

	// Each has a source of its own, so that what one draws does not depend on the other's timing.
	stopWork := w.start(rand.New(rand.NewPCG(*seed, 2)))
	injected := inject(r, append(catalogue(r), mistakes(w)...), rand.New(rand.NewPCG(*seed, 1)), *faults)
	stopWork()
	w.mendGuarded()
	w.settle()
	pods := stopApp()
	audit.compare(w.machines())
	w.deleteEverything()
	audit.compare(nil)
	r.wantNoNodesOrTokens()

	created := audit.finish()
	t.Logf("causes: %s", tally(causes.check(audit.instancesEver())))
	t.Logf("pods of the app: %d", pods)
	t.Logf("seed %d, faults: %s", *seed, tally(injected))
	t.Logf("workload: %s", tally(w.done))
	t.Logf("instances created: %s", tally(created))
}

// inject draws faults until count of them have started, and returns when all have ended.
func inject(r *rig, kinds []fault, random *rand.Rand, count int) map[string]int {
	const patience = 10 * time.Second
	var deck []fault
	var waited time.Duration
	injected := map[string]int{}
	var running sync.WaitGroup
	var busy sync.Map
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for started := 0; started < count && !r.T.Failed(); {
		<-ticker.C
		// A part that is slow to mend, as from an orphaning delete, forgoes the turns that it has left.
		if len(deck) == 0 || waited > patience {
			deck = shuffled(kinds, random)
		}
		// Dealing from a deck gives every kind its turn. One whose part is still broken waits for the next beat.
		i := slices.IndexFunc(deck, func(f fault) bool { _, taken := busy.Load(f.part); return !taken })
		if waited += beat; i < 0 {
			continue
		}
		waited = 0
		f, lasts, pick := deck[i], time.Duration(random.Int64N(int64(deck[i].longest)+1)), random.IntN(6)
		deck = slices.Delete(deck, i, i+1)
		busy.Store(f.part, true)
		injected[f.name]++
		if started++; started%100 == 0 {
			r.T.Logf("%d faults have started", started)
		}
		running.Go(func() {
			defer busy.Delete(f.part)
			if err := f.inject(pick, func() { time.Sleep(f.shortest + lasts) }); err != nil {
				r.T.Errorf("injecting %q: %v", f.name, err)
			}
			time.Sleep(f.rest)
		})
	}
	running.Wait()
	return injected
}

func shuffled(catalogue []fault, random *rand.Rand) (deck []fault) {
	for _, f := range catalogue {
		deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func tally(counts map[string]int) string {
	var parts []string
	total := 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
		total += counts[name]
	}
	return fmt.Sprintf("%d (%s)", total, strings.Join(parts, ", "))
}
