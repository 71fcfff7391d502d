// Command bench measures Remuda's speed and scale in the sandbox, with the defaults that it ships.
// Each row gets a fresh cluster. A missed goal is printed, and is not an error: times depend on the machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/component"
)

type row struct {
	name, about string
	options     sandbox.Options
	measure     func(context.Context, *cluster) error
}

var (
	slow       = sandbox.Options{CloneDelay: 10 * time.Second, CallDelay: 10 * time.Millisecond}
	slowNoBoot = sandbox.Options{CloneDelay: slow.CloneDelay, CallDelay: slow.CallDelay, NoGuests: true}
	noBoot     = sandbox.Options{NoGuests: true}
	synced     = sandbox.Options{NoGuests: true, SyncEtcd: true}

	rows = []row{
		{"cycle", "100 VMs with simulated kubelets, up, at rest and down; 10 s clones, 10 ms calls", slow, cycle},
		{"on-100-slow", "100 VMs against a bare loop of clones; 10 s clones, 10 ms calls", slowNoBoot, againstLoop(100, 1.25)},
		{"on-100", "100 VMs against a bare loop of clones", noBoot, againstLoop(100, 2.5)},
		{"on-300", "300 VMs against a bare loop of clones", noBoot, againstLoop(300, 2)},
		{"on-1000", "1,000 VMs against a bare loop of clones", noBoot, againstLoop(1000, 2)},
		{"failover", "kill -9 of the leader, and its orderly stop", sandbox.Options{NoGuests: true, HighAvailability: true}, failover},
		{"fleet", "1,000 and 10,000 simulated machines", noBoot, fleet},
		{"crd", "creating Machines, against the same objects as a CRD", synced, withCRD(compareCreates)},
		{"crd-3", "the same, with three members of Remuda's etcd", sandbox.Options{NoGuests: true, SyncEtcd: true, Members: 3}, withCRD(compareCreates)},
		{"crd-list", "listing 10,000 Machines, against the same objects as a CRD", synced, withCRD(compareLists)},
		{"neighbour", "one tenant's creates, while another sends the costliest requests", noBoot, neighbour},
		{"largest", "5,000 machines with Nodes and 50,000 pods, health checks and the autoscaler", noBoot, largest},
		{"scale-up", "the autoscaler's answer to an unschedulable pod", noBoot, scaleUp},
		{"decision", "the autoscaler on 5,000 pending pods, 20 pools, and 1,000 nodes with 20,000 pods", noBoot, decision},
		{"consolidate", "the autoscaler on 1,000 half-full nodes of 100 sizes, with 20,000 pods", noBoot, consolidation},
		{"bill-1", "the price of a random workload on 18 sizes", sandbox.Options{}, bill(101, noRule)},
		{"bill-2", "the price of another", sandbox.Options{}, bill(102, noRule)},
		{"bill-spread", "the price of one in which a third is spread over three zones", sandbox.Options{}, bill(103, spreadOverZones, "a", "b", "c")},
		{"bill-apart", "the price of one in which a third has one pod for each Node", sandbox.Options{}, bill(104, oneForEachNode)},
		{"bill-budget", "the price of one in which a third has PodDisruptionBudgets", sandbox.Options{}, bill(105, withBudget)},
	}

	list     = flag.Bool("list", false, "name the rows")
	shrink   = flag.Int("shrink", 1, "divide every count of machines by this, for a quick look; the goals then mean little")
	rest     = flag.Duration("rest", time.Minute, "how long to watch a fleet at rest")
	keepDirs = flag.Bool("keep", false, "keep each sandbox's folder, with its logs")
)

func main() {
	component.RunIfAsked(component.Providers())
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	if *shrink < 1 || *rest <= 0 {
		return errors.New("-shrink and -rest must be positive")
	}
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			return fmt.Errorf("there is no row %q; -list names them", name)
		}
	}
	if !*list {
		fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	}
	var failures error
	for _, r := range rows {
		switch {
		case *list:
			fmt.Printf("%-12s %s\n", r.name, r.about)
		case ctx.Err() == nil && (len(names) == 0 || slices.Contains(names, r.name)):
			fmt.Printf("\n%s: %s\n", r.name, r.about)
			if err := r.run(ctx); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", r.name, err))
			}
		}
	}
	return failures
}

func (r row) run(ctx context.Context) (err error) {
	if r.options.Dir, err = os.MkdirTemp("", "remuda-bench-"); err != nil {
		return err
	}
	defer func() {
		if *keepDirs || (err != nil && ctx.Err() == nil) {
			fmt.Printf("  logs are in %s/logs\n", r.options.Dir)
		} else {
			_ = os.RemoveAll(r.options.Dir)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute+*rest)
	defer cancel()
	r.options.Log, r.options.Profiling = slog.Default(), true
	box, err := sandbox.Start(ctx, r.options)
	if err != nil {
		return err
	}
	defer box.Stop()
	return r.measure(ctx, &cluster{box})
}

func sized(count int) int { return max(1, count / *shrink) }

func report(what string, value float64, unit string) {
	fmt.Printf("  %-58s %9.2f %s\n", what, value, unit)
}

func reportGoal(what string, value float64, unit string, atMost float64) {
	verdict := "met"
	if value > atMost {
		verdict = "MISSED"
	}
	fmt.Printf("  %-58s %9.2f %-5s at most %g: %s\n", what, value, unit, atMost, verdict)
}
