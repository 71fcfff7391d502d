package disruption

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// manyNodes is the number from which one list of all pods is cheaper than one for each Node.
	manyNodes = 64
	// A reading is kept for keptAtLeast, and keptFactor times as long as it took, which bounds the load that it causes.
	keptAtLeast = time.Second
	keptFactor  = 10
)

// podReader reads pods when a decision depends on them. Watching them all would cost more memory than everything else.
type podReader struct {
	env      *framework.Env
	mu       sync.Mutex
	readings map[string]reading
}

type reading struct {
	*disruption.Occupancy
	expires time.Time
}

// Occupancies implements disruption.Gate.
func (g *Gate) Occupancies(ctx context.Context, machines []*v1beta1.Machine) map[types.UID]*disruption.Occupancy {
	found, unread := map[types.UID]*disruption.Occupancy{}, map[string]*disruption.Occupancy{}
	for _, m := range machines {
		if ref := m.Status.NodeRef; ref != nil {
			if found[m.UID] = g.pods.recent(ref.Name); found[m.UID] == nil {
				if unread[ref.Name] == nil {
					unread[ref.Name] = disruption.NewOccupancy(g.env.NodeOf(m))
				}
				found[m.UID] = unread[ref.Name]
			}
		}
	}
	started := g.env.Clock.Now()
	if len(unread) >= manyNodes {
		g.pods.fillAll(ctx, unread)
	} else {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for name, occupancy := range unread {
			group.Go(func() error {
				g.pods.fill(ctx, name, occupancy)
				return nil
			})
		}
		_ = group.Wait() // each occupancy holds its own error
	}
	g.pods.keep(unread, started)
	return found
}

func (p *podReader) recent(node string) *disruption.Occupancy {
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept := p.readings[node]; kept.expires.After(p.env.Clock.Now()) {
		return kept.Occupancy
	}
	return nil
}

// recall gives requests the readings that are still good.
func (p *podReader) recall(requests []*disruption.Request) {
	for _, r := range requests {
		if r.PodsMatter() {
			r.Occupancy = p.recent(r.Machine.Status.NodeRef.Name)
		}
	}
}

func (p *podReader) keep(occupancies map[string]*disruption.Occupancy, started time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.env.Clock.Now()
	maps.DeleteFunc(p.readings, func(_ string, kept reading) bool { return !kept.expires.After(now) })
	for node, occupancy := range occupancies {
		p.readings[node] = reading{occupancy, now.Add(keptAtLeast + keptFactor*now.Sub(started))}
	}
}

// readNode reads a Node's pods live. The Node itself may be nil.
func (p *podReader) readNode(ctx context.Context, name string, node *corev1.Node) ([]corev1.Pod, *disruption.Occupancy) {
	started, occupancy := p.env.Clock.Now(), disruption.NewOccupancy(node)
	pods := p.fill(ctx, name, occupancy)
	p.keep(map[string]*disruption.Occupancy{name: occupancy}, started)
	return pods, occupancy
}

func (p *podReader) fill(ctx context.Context, node string, occupancy *disruption.Occupancy) (pods []corev1.Pod) {
	occupancy.Err = p.each(ctx, "spec.nodeName="+node, func(pod *corev1.Pod) {
		if pod.Spec.NodeName == node {
			occupancy.Add(pod)
			pods = append(pods, *pod)
		}
	})
	return pods
}

func (p *podReader) fillAll(ctx context.Context, occupancies map[string]*disruption.Occupancy) {
	err := p.each(ctx, "", func(pod *corev1.Pod) {
		if occupancy := occupancies[pod.Spec.NodeName]; occupancy != nil {
			occupancy.Add(pod)
		}
	})
	for _, occupancy := range occupancies {
		occupancy.Err = err
	}
}

func (p *podReader) each(ctx context.Context, fields string, visit func(*corev1.Pod)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.env.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(object runtime.Object) error {
		visit(object.(*corev1.Pod))
		return nil
	})
}
