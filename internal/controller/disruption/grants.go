package disruption

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// grant counts whatever a cache shows. Nothing in it expires by time alone.
type grant struct {
	name   cache.ObjectName
	action v1beta1.DisruptionAction
	state  grantState
	// holder is the filing whose asker is carrying it out, or nil.
	holder *disruption.Filing
}

type grantState int

const (
	// reserved grants have been decided, and nothing of them is written.
	reserved grantState = iota
	// writing grants may be on their Machines.
	writing
	// doubtful grants were cut short, or are an earlier leader's. Only a live read settles them.
	doubtful
	// deleted grants stay until their Machines have left the cache.
	deleted
)

// reserve records a filing's grants, after which it goes to the back of the line. The caller holds the lock.
func (g *Gate) reserve(f *file, answers []disruption.Answer) {
	for i, r := range f.Requests {
		switch answers[i].Verdict {
		case disruption.Granted:
			g.grants[r.Machine.UID] = &grant{name: cache.MetaObjectToName(r.Machine), action: r.Action, holder: f.Filing}
		case disruption.SurgeFirst:
			r.Started = true
		default:
			continue
		}
		f.Since = g.env.Clock.Now()
	}
}

// releaseGrants settles what an asker has not carried out. The caller holds the lock.
func (g *Gate) releaseGrants(f *file) {
	for _, r := range f.Requests {
		granted := g.grants[r.Machine.UID]
		if granted == nil || granted.holder != f.Filing {
			continue
		}
		granted.holder = nil
		switch {
		case granted.state == reserved, granted.action != v1beta1.ActionDelete:
			delete(g.grants, r.Machine.UID)
			g.decideSoon()
		case granted.state == writing:
			granted.state = doubtful
			g.tidier.Add(granted.name)
		}
	}
}

func (g *Gate) setState(m *v1beta1.Machine, state grantState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if granted := g.grants[m.UID]; granted != nil {
		granted.state = state
	}
}

// listGrants reads every Machine live before the first decision, since the cache may lack the last leader's writes.
func (g *Gate) listGrants(ctx context.Context) error {
	g.mu.Lock()
	needed := !g.listed && len(g.files) > 0
	g.mu.Unlock()
	if !needed {
		return nil
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.env.Remuda.MachineV1beta1().Machines(metav1.NamespaceAll).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if m := object.(*v1beta1.Machine); m.DeletionTimestamp != nil || m.DeletionGranted() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.doubt(m)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing Machines: %w", err)
	}
	g.listed = true
	return nil
}

// doubt enters a grant that this leader has not made. The caller holds the lock.
func (g *Gate) doubt(m *v1beta1.Machine) {
	if g.grants[m.UID] == nil {
		g.grants[m.UID] = &grant{name: cache.MetaObjectToName(m), action: v1beta1.ActionDelete, state: doubtful}
		g.tidier.Enqueue(m)
	}
}

func (g *Gate) machineChanged(before, after *v1beta1.Machine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		delete(g.grants, before.UID)
		delete(g.notices, before.UID)
	}
	if after == nil || after.DeletionTimestamp != nil {
		return
	}
	if after.DeletionGranted() {
		g.doubt(after)
	} else if _, noticed := g.notices[after.UID]; noticed || showsWait(after) {
		g.tidier.Enqueue(after)
	}
}
