package autoscale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// sized adds a pool with the 18 sizes from 2 to 64 CPUs that have 2, 4 or 8 GiB for each.
func (w *world) sized(name string, zones ...string) *Pool {
	pool := w.pool(name, "2", "4Gi", zones...)
	pool.Max = 500
	for cpus := 2; cpus <= 64; cpus *= 2 {
		for gib := 2 * cpus; gib <= 8*cpus; gib *= 2 {
			name, allocatable := fmt.Sprint(cpus, "x", gib), size(fmt.Sprint(cpus*1000-100, "m"), fmt.Sprint(gib*1024-11, "Mi"))
			allocatable["pods"] = resource.MustParse("250")
			pool.Shape.Variants = append(pool.Shape.Variants, v1beta1.VariantShape{
				Size: name, Capacity: size(fmt.Sprint(cpus), fmt.Sprint(gib, "Gi")), Allocatable: allocatable,
				Labels: map[string]string{v1beta1.SizeLabel: name}, Price: fmt.Sprintf("%.4f", listPrice(float64(cpus), float64(gib))),
			})
		}
	}
	return pool
}

func listPrice(cpus, gib float64) float64 { return 0.025*cpus + 0.001074*gib }

// app is a Deployment.
type app struct{ replicas, milliCPU, mebibytes int }

func mixedApps(seed uint64, kinds int) (apps []app) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range kinds {
		cpu := []int{250, 500, 750, 1000, 1500, 2500, 3500}[random.IntN(7)]
		apps = append(apps, app{5 + random.IntN(41), cpu, cpu * []int{1, 2, 3, 4, 6, 8}[random.IntN(6)]})
	}
	return apps
}

// fleet carries out an engine's decisions on one pool, a second at a time. Its scheduler is one of the engine's own
// guesses, with other seeds, so it tests the search and not the guess. The end-to-end tests have the real one.
type fleet struct {
	*world
	pool            *Pool
	apps            []app
	moved, stranded int
}

func (f *fleet) podOf(i int) *corev1.Pod {
	pod := f.pending(1, fmt.Sprint(f.apps[i].milliCPU, "m"))[0]
	pod.Spec.Containers[0].Resources.Requests["memory"] = *resource.NewQuantity(int64(f.apps[i].mebibytes)<<20, resource.BinarySI)
	pod.Labels["app"], pod.OwnerReferences[0].UID = fmt.Sprint(i), types.UID(fmt.Sprint("app", i))
	return pod
}

// scale gives each app a share of its replicas. As a ReplicaSet does, it takes pods from the Nodes that have most.
func (f *fleet) scale(i int, share float64) {
	for {
		own := slices.DeleteFunc(slices.Clone(f.Pods), func(pod *corev1.Pod) bool { return pod.Labels["app"] != fmt.Sprint(i) })
		switch wanted := int(math.Round(share * float64(f.apps[i].replicas))); {
		case len(own) == wanted:
			return
		case len(own) < wanted:
			f.podOf(i)
		default:
			crowd := map[string]int{}
			for _, pod := range own {
				crowd[pod.Spec.NodeName]++
			}
			victim := slices.MaxFunc(own, func(a, b *corev1.Pod) int { return crowd[a.Spec.NodeName] - crowd[b.Spec.NodeName] })
			f.Pods = slices.DeleteFunc(f.Pods, func(pod *corev1.Pod) bool { return pod == victim })
		}
	}
}

// schedule returns how many pods stay pending.
func (f *fleet) schedule(inWaves bool) (left int) {
	cluster, nodes := fit.NewCluster(f.Objects), map[string]*fit.Node{}
	for _, node := range f.Nodes {
		nodes[node.Name] = cluster.AddNode(node)
		nodes[node.Name].Avoided = slices.Contains(f.last.Avoided, node.Name)
	}
	var pending []*fit.Pod
	for _, pod := range f.Pods {
		if node := nodes[pod.Spec.NodeName]; node != nil {
			cluster.Bind(cluster.NewPod(pod), node)
		} else {
			pending = append(pending, cluster.NewPod(pod))
		}
	}
	scheduler := cluster.NewScheduler(uint64(1000 + 4*f.created))
	if inWaves {
		scheduler.InWaves(pending)
	}
	for _, pod := range pending {
		if node := scheduler.Place(pod); node != nil {
			pod.Spec.NodeName, pod.Status = node.Name, corev1.PodStatus{Phase: corev1.PodRunning}
		} else {
			left++
		}
	}
	return left
}

func (f *fleet) resize(resize Resize) {
	for _, at := range placementsOf(f.pool.Shape) {
		has := len(slices.DeleteFunc(slices.Clone(f.pool.Machines), func(m *Machine) bool { return m.Placement != at }))
		for range resize.Wanted[at] - has {
			f.created++
			m := f.machine(f.pool)
			m.Name, m.Placement = fmt.Sprint("m", f.created, "-", at.Size), at
		}
	}
	if f.pool.Replicas != resize.Replicas {
		f.Fatalf("%v are wanted for %d replicas, and that makes %d", resize.Wanted, resize.Replicas, f.pool.Replicas)
	}
}

// step reports whether anything has happened, or will.
func (f *fleet) step() bool {
	f.wait(time.Second)
	for _, m := range f.pool.Machines {
		if m.NodeName == "" && f.Now.Sub(m.Created) >= 3*time.Second {
			f.join(f.pool, m)
		}
	}
	f.schedule(false)
	f.last = f.engine.Decide(&f.Snapshot)
	for _, resize := range f.last.Resizes {
		f.resize(resize)
		f.engine.Resized(resize, f.Now)
	}
	if len(f.last.Consolidated) > 0 {
		f.pool.Consolidating = nil
	}
	if c := f.last.Consolidation; c != nil {
		f.resize(c.Resize)
		f.engine.Consolidating(f.pool, f.Now)
		for _, m := range c.Machines {
			f.pool.Consolidating = append(f.pool.Consolidating, m.Name)
		}
	}
	for _, removal := range f.last.Removals {
		f.engine.Removed(removal, f.Now)
		f.pool.Replicas--
		f.pool.Machines = slices.DeleteFunc(f.pool.Machines, func(m *Machine) bool { return m == removal.Machine })
		f.Nodes = slices.DeleteFunc(f.Nodes, func(node *corev1.Node) bool { return node.Name == removal.Machine.NodeName })
		f.Pods = slices.DeleteFunc(f.Pods, func(pod *corev1.Pod) bool { return slices.Contains(removal.Pods, pod) })
		for _, pod := range removal.Pods {
			i, _ := strconv.Atoi(pod.Labels["app"])
			f.podOf(i)
			f.moved++
		}
	}
	if len(f.last.Removals) > 0 {
		f.stranded += f.schedule(true)
	}
	acted := len(f.last.Resizes)+len(f.last.Removals)+len(f.last.Consolidated) > 0 || f.last.Consolidation != nil
	if wait := f.last.RequeueAfter; !acted && wait > 0 && wait < time.Minute && !slices.ContainsFunc(f.pool.Machines, func(m *Machine) bool { return m.NodeName == "" }) {
		f.wait(wait - time.Second)
		return true
	}
	return acted || len(f.Nodes) < f.pool.Replicas
}

// settle returns the fleet's price as a multiple of a bound that no choice of the sizes can beat.
func (f *fleet) settle(share float64) float64 {
	// The pods come over some seconds.
	for i := range f.apps {
		if f.scale(i, share); i%5 == 4 {
			f.step()
		}
	}
	for steps := 0; f.step(); steps++ {
		if steps == 300 {
			f.Fatalf("the fleet does not settle: %q", f.events())
		}
	}
	var cpus, gib, paid float64
	for _, pod := range f.Pods {
		requests := pod.Spec.Containers[0].Resources.Requests
		if cpus, gib = cpus+requests.Cpu().AsApproximateFloat64(), gib+requests.Memory().AsApproximateFloat64()/(1<<30); pod.Spec.NodeName == "" {
			f.Fatalf("a pod stays pending: %q", f.events())
		}
	}
	for _, m := range f.pool.Machines {
		paid += parsePrice(f.pool.Shape.Variant(m.Placement).Price)
	}
	return paid / listPrice(max(cpus, gib/8), max(gib, 2*cpus))
}

func newFleet(t testing.TB, apps []app) *fleet {
	w := newWorld(t)
	w.Policy.UnneededTime, w.Policy.DelayAfterAdd = 10*time.Second, 10*time.Second
	return &fleet{world: w, pool: w.sized("p"), apps: apps}
}

func TestAFleetSettlesNearTheLowestPrice(t *testing.T) {
	workloads := [][]app{{{150, 900, 3100}, {150, 3500, 28 << 10}}}
	for seed := range uint64(4) {
		workloads = append(workloads, mixedApps(seed, 14))
	}
	mean := 0.0
	for i, apps := range workloads {
		f := newFleet(t, apps)
		for _, share := range []float64{1, 0.6} {
			ratio := f.settle(share)
			if mean += ratio / float64(2*len(workloads)); ratio > 1.09 || f.stranded > 0 {
				t.Errorf("workload %d at %v: it costs %.3f times the bound, and drains have stranded %d pods", i, share, ratio, f.stranded)
			}
			moved := f.moved
			if f.wait(24 * time.Hour); f.step() || f.moved != moved {
				t.Errorf("workload %d at %v: it moves again at constant load", i, share)
			}
		}
	}
	if mean > 1.055 {
		t.Errorf("on average a fleet costs %.3f times the bound", mean)
	}
}
