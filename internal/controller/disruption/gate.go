// Package disruption is the gate: the one worker that decides which Machines may go, and the only code in the
// controller-manager that deletes one.
package disruption

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const (
	machineWorkers = 8
	// patience is how long budgets are kept for an asker that has been woken, and has not come back.
	patience = 30 * time.Second
)

// Gate implements disruption.Gate. Its worker only decides. Reads and writes happen in the askers' own goroutines,
// so a slow namespace holds up no other.
type Gate struct {
	env      *framework.Env
	machines listers.MachineLister
	pods     podReader
	// decider has one name and one worker, and tidier the names of Machines.
	decider, tidier *framework.Worker
	// listed belongs to the decider. It is true once the grants of earlier leaders are known.
	listed bool

	mu       sync.Mutex
	started  time.Time
	occupier disruption.Occupier
	confined disruption.Confinement
	files    map[disruption.Key]*file
	grants   map[types.UID]*grant
	// notices and posted hold the same waits, by Machine and by filing.
	notices map[types.UID]notice
	posted  map[disruption.Key]map[types.UID]shownWait
}

// file is a standing filing.
type file struct {
	*disruption.Filing
	wake func()
	// reply is set while the asker waits for a decision, and busy until it has acted on one.
	reply chan disruption.Outcome
	busy  bool
	// told are the answers that the asker has, and woken is when it was told that they have changed.
	told  []disruption.Answer
	woken time.Time
}

// New returns the Gate. Call it before the informers start.
func New(env *framework.Env) *Gate {
	informers := env.Informers.Machine().V1beta1()
	g := &Gate{
		env: env, machines: informers.Machines().Lister(), pods: podReader{env: env, readings: map[string]reading{}},
		files: map[disruption.Key]*file{}, grants: map[types.UID]*grant{}, notices: map[types.UID]notice{},
		posted: map[disruption.Key]map[types.UID]shownWait{},
	}
	g.decider = framework.NewWorker("disruption", 1, g.decide)
	g.tidier = framework.NewWorker("disruption/machine", machineWorkers, g.tidy)
	framework.Watch(informers.Machines().Informer(), g.machineChanged)
	framework.Watch(informers.FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { g.decideSoon() })
	framework.Watch(informers.MachineDeployments().Informer(), func(before, after *v1beta1.MachineDeployment) {
		if before != nil && (after == nil || after.Status.ReplacingReplicas < before.Status.ReplacingReplicas) {
			g.decideSoon()
		}
	})
	return g
}

// Run implements framework.Controller.
func (g *Gate) Run(ctx context.Context) {
	g.mu.Lock()
	g.started = g.env.Clock.Now()
	g.mu.Unlock()
	var workers sync.WaitGroup
	workers.Go(func() { g.tidier.Run(ctx) })
	g.decider.Run(ctx)
	workers.Wait()
}

func (g *Gate) decideSoon() { g.decider.AddAfter(cache.ObjectName{}, 100*time.Millisecond) }

// Ask implements disruption.Gate.
func (g *Gate) Ask(ctx context.Context, filing *disruption.Filing, asker disruption.Asker) (*disruption.Outcome, error) {
	f := &file{Filing: filing, wake: asker.Wake, busy: true}
	g.pods.recall(filing.Requests)
	var outcome disruption.Outcome
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		f.busy, f.reply, f.told = false, nil, slices.Clone(outcome.Answers)
		g.releaseGrants(f)
	}()

	for round := 0; ; round++ {
		select {
		case outcome = <-g.submit(f):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !needsPods(outcome) {
			break
		}
		// Only the Nodes whose turn has come are read, with those that objected before, unless so many object that
		// reading all is quicker.
		var unread []*disruption.Request
		var machines []*v1beta1.Machine
		for i, r := range filing.Requests {
			if outcome.Answers[i].Verdict == disruption.NeedsPods || ((round > 2 || r.Machine.Status.DoNotDisruptSince != nil) && r.PodsMatter() && r.Occupancy == nil) {
				unread, machines = append(unread, r), append(machines, r.Machine)
			}
		}
		occupancies := g.Occupancies(ctx, machines)
		g.mu.Lock()
		for _, r := range unread {
			r.Occupancy = occupancies[r.Machine.UID]
		}
		g.mu.Unlock()
	}
	err := g.carryOut(ctx, filing, asker, &outcome)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.post(filing, outcome.Answers)
	return &outcome, err
}

func needsPods(outcome disruption.Outcome) bool {
	return slices.ContainsFunc(outcome.Answers, func(a disruption.Answer) bool { return a.Verdict == disruption.NeedsPods })
}

func (g *Gate) submit(f *file) <-chan disruption.Outcome {
	g.mu.Lock()
	defer g.mu.Unlock()
	since := g.env.Clock.Now()
	// Once pods have been read, the last one is this very file.
	if last := g.files[f.Key]; last != nil && len(last.Requests) > 0 {
		since = last.Since
	}
	f.Since, f.reply = since, make(chan disruption.Outcome, 1)
	g.files[f.Key] = f
	g.decider.Add(cache.ObjectName{})
	return f.reply
}

// Withdraw implements disruption.Gate.
func (g *Gate) Withdraw(key disruption.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.files[key] != nil {
		delete(g.files, key)
		g.post(&disruption.Filing{Key: key}, nil)
		g.decideSoon()
	}
}

// Confine implements disruption.Gate.
func (g *Gate) Confine(confined disruption.Confinement) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.confined = confined
	g.decideSoon()
}

// Spares implements disruption.Gate.
func (g *Gate) Spares(namespace string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.confined.Spares("", namespace)
}

// decide answers the askers that wait. The other filings take part, so that a later cause cannot take what an
// earlier one is due, but are granted nothing: their askers look at the world again first.
func (g *Gate) decide(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	if err := g.listGrants(ctx); err != nil {
		return 0, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.files) == 0 || !g.listed {
		g.occupier = disruption.Occupier{}
		return 0, nil
	}
	var files []*file
	for _, f := range g.files {
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.Kind, b.Key.Kind))
	})
	snapshot := g.snapshot(files)
	filings := make([]*disruption.Filing, len(files))
	for i, f := range files {
		if filings[i] = f.Filing; !f.woken.IsZero() && snapshot.Now.Sub(f.woken) >= patience {
			filings[i] = &disruption.Filing{Key: f.Key, Pool: f.Pool, Checks: f.Checks}
		}
	}

	outcomes, occupier := disruption.Decide(snapshot, filings)
	g.occupier = occupier
	again := max(0, occupier.Until.Sub(snapshot.Now))
	for i, outcome := range outcomes {
		switch f := files[i]; {
		case f.reply != nil:
			if !needsPods(outcome) {
				g.reserve(f, outcome.Answers)
			}
			f.reply <- outcome
			f.reply = nil
		case f.busy:
			again = framework.MinRequeue(again, time.Second)
		case f.woken.IsZero() && changed(f.told, outcome.Answers):
			f.woken, again = snapshot.Now, framework.MinRequeue(again, patience)
			f.wake()
		}
	}
	return again, nil
}

// changed reports whether a request that waited would now go on, or wait for something else.
func changed(told, now []disruption.Answer) bool {
	if len(told) != len(now) {
		return true
	}
	for i, was := range told {
		switch is := now[i]; {
		case is.Verdict == disruption.Moot:
		case was.Verdict == disruption.Waits && (is.Verdict != disruption.Waits || is.Wait.Reason != was.Wait.Reason),
			was.Verdict == disruption.Moot && is.Verdict != disruption.Waits:
			return true
		}
	}
	return false
}
