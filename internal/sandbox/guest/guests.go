// Package guest plays the operating system and kubelet of simulated instances. A simulated kubelet knows only
// what a real one would: its hardware and its user data.
package guest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
)

const (
	pollInterval = 250 * time.Millisecond
	byNode       = "node"
)

// Instance is a powered-on instance, as its simulated kubelet sees it.
type Instance struct {
	// ID is never reused.
	ID   string
	Name string
	// BootID changes when the instance restarts.
	BootID       string
	Address      string
	Architecture string
	Capacity     corev1.ResourceList
}

// Cloud is a simulator whose instances get simulated kubelets.
type Cloud interface {
	PoweredOn(context.Context) ([]Instance, error)
	UserData(ctx context.Context, instance Instance) ([]byte, error)
}

// BootHook runs when a simulated kubelet has read its user data. It joins only after the hook has returned
// nil, and the context ends when the instance is powered off.
type BootHook func(ctx context.Context, instance Instance, files map[string][]byte) error

// Guests runs one simulated kubelet for each instance that is powered on.
type Guests struct {
	// Alias is a further URL of the cluster's API server. Set it before Run.
	Alias string

	// disks is the folder in which simulated kubelets keep their certificates, and the files that they fetch.
	disks  string
	server *rest.Config
	log    *slog.Logger

	// One cache serves all simulated kubelets. Their writes go out under their own certificates.
	informers informers.SharedInformerFactory

	mu       sync.Mutex
	running  map[string]*guest // by Node name
	silent   map[string]bool
	notReady map[string]bool
	hooks    map[*BootHook]bool
}

// New returns simulated kubelets for the cluster that admin reaches.
func New(admin *rest.Config, disks string, log *slog.Logger) (*Guests, error) {
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	g := &Guests{
		disks: disks, server: rest.AnonymousClientConfig(admin), log: log,
		informers: informers.NewSharedInformerFactory(client, 0),
		running:   map[string]*guest{}, silent: map[string]bool{}, notReady: map[string]bool{}, hooks: map[*BootHook]bool{},
	}
	pods := g.informers.Core().V1().Pods().Informer()
	if err := pods.AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}}); err != nil {
		return nil, err
	}
	framework.Watch(pods, func(_, pod *corev1.Pod) {
		if pod != nil {
			g.wake(pod.Spec.NodeName)
		}
	})
	framework.Watch(g.informers.Core().V1().Nodes().Informer(), func(_, node *corev1.Node) {
		if node != nil {
			g.wake(node.Name)
		}
	})
	return g, os.MkdirAll(disks, 0o700)
}

// Run boots and stops simulated kubelets until the context ends.
func (g *Guests) Run(ctx context.Context, clouds ...Cloud) {
	g.informers.Start(ctx.Done())
	defer g.informers.Shutdown()
	g.informers.WaitForCacheSync(ctx.Done())

	var all sync.WaitGroup
	for _, cloud := range clouds {
		all.Go(func() { g.follow(ctx, cloud, &all) })
	}
	all.Wait()
}

// Follow gives simulated kubelets to one more cloud until the context ends. Run must be running.
func (g *Guests) Follow(ctx context.Context, cloud Cloud) {
	var all sync.WaitGroup
	g.follow(ctx, cloud, &all)
	all.Wait()
}

func (g *Guests) follow(ctx context.Context, cloud Cloud, all *sync.WaitGroup) {
	type boot struct{ instance, id string }
	booted := map[boot]context.CancelFunc{}
	for ctx.Err() == nil {
		began := time.Now()
		// A simulator that is restarting has powered nothing off.
		if instances, err := cloud.PoweredOn(ctx); err == nil {
			off := maps.Clone(booted)
			for _, instance := range instances {
				key := boot{instance.ID, instance.BootID}
				delete(off, key)
				if booted[key] == nil {
					power, powerOff := context.WithCancel(ctx)
					booted[key] = powerOff
					all.Go(func() { g.boot(power, cloud, instance) })
				}
			}
			for key, powerOff := range off {
				powerOff()
				delete(booted, key)
			}
		}
		// With a large fleet, polling still takes only a small share of the time.
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pollInterval, 10*time.Since(began)), 8*pollInterval)):
		}
	}
}

// OnBoot adds a hook for every simulated kubelet that boots from now on, until remove is called.
func (g *Guests) OnBoot(hook BootHook) (remove func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hooks[&hook] = true
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.hooks, &hook)
	}
}

func (g *Guests) runHooks(ctx context.Context, instance Instance, files map[string][]byte) error {
	g.mu.Lock()
	hooks := slices.Collect(maps.Keys(g.hooks))
	g.mu.Unlock()
	for _, hook := range hooks {
		if err := (*hook)(ctx, instance, files); err != nil {
			return fmt.Errorf("boot hook: %w", err)
		}
	}
	return nil
}

// SetSilent makes a Node's simulated kubelet stop talking to the cluster, as in a network partition, or talk again.
func (g *Guests) SetSilent(node string, silent bool) {
	g.mu.Lock()
	g.silent[node] = silent
	g.mu.Unlock()
	g.wake(node)
}

// SetReady makes a Node's simulated kubelet report that it is, or is not, Ready.
func (g *Guests) SetReady(node string, ready bool) {
	g.mu.Lock()
	g.notReady[node] = !ready
	g.mu.Unlock()
	g.wake(node)
}

func (g *Guests) health(node string) (silent, ready bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.silent[node], !g.notReady[node]
}

func (g *Guests) wake(node string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if guest := g.running[node]; guest != nil {
		select {
		case guest.woken <- struct{}{}:
		default:
		}
	}
}

// attach routes a Node's events to a simulated kubelet, until detach is called.
func (g *Guests) attach(guest *guest) (detach func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	name := guest.args.NodeName
	g.running[name] = guest
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		// After a reboot, the next simulated kubelet may have attached already.
		if g.running[name] == guest {
			delete(g.running, name)
		}
	}
}
