package autoscale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// addComing adds a pool's machines that have no Node yet, including those that it has yet to create.
// Those that are not coming up are marked as failing.
func (p *plan) addComing(pool *poolPlan) {
	var expected []*member
	vacant, working := pool.Replicas, 0
	for _, m := range pool.members {
		if m.Leaving {
			continue
		}
		// Another takes its place, somewhere else.
		if m.LacksCapacity && len(pool.open) > 0 && pool.Blocker == "" {
			p.quotas[pool.Namespace].charge(p.templateAt(pool, m.Placement).node, -1)
			continue
		}
		vacant--
		pool.counts[m.Placement]++
		if blocker := p.blockerOf(m); blocker != "" {
			p.markFailing(m, blocker)
			continue
		}
		working++
		pool.zoneSizes[m.Zone]++
		if m.NodeName == "" && pool.Shape != nil {
			expected = append(expected, m)
		} else if m.node == nil && !m.NodeGone.IsZero() {
			p.nodeless++
		}
	}
	for range pool.keepChoices(vacant) {
		t := pool.nextTemplate()
		if pool.Blocker != "" || t == nil {
			p.markFailing(&member{Machine: &Machine{}, pool: pool}, cmp.Or(pool.Blocker, pool.whyNoTemplate()))
			continue
		}
		working++
		expected = append(expected, p.count(t))
	}
	// Plans fill their largest machines first, and only in that order do the pods fit again.
	slices.SortStableFunc(expected, func(a, b *member) int {
		return cmp.Compare(p.templateAt(pool, b.Placement).cost, p.templateAt(pool, a.Placement).cost)
	})
	for _, m := range expected {
		p.expect(m)
	}

	pool.history.failing = nil
	for _, m := range pool.failing {
		pool.history.failing = append(pool.history.failing, m.Name)
	}
	// In a rollout a failing machine may be the surge, and withdrawing that would cost a working one.
	if pool.Autoscaled {
		pool.withdrawable = max(0, min(len(pool.failing), pool.size-max(working, pool.Min)))
	}
	staying := pool.failing[pool.withdrawable:]
	if pool.history.withdrawalFailed = pool.history.withdrawalFailed && pool.withdrawable > 0; pool.history.withdrawalFailed {
		staying = pool.failing
	}
	for _, m := range staying {
		// A replica for which no Machine can be created costs nothing.
		if m.Name != "" && pool.Shape != nil {
			p.limits.pay(p.templateAt(pool, m.Placement).node)
		}
	}
}

// keepChoices returns how many of the vacant replicas the pool will fill. Those that were meant for a placement which has
// closed are given up, so that the plan chooses again.
func (pool *poolPlan) keepChoices(vacant int) int {
	if !pool.Autoscaled || len(pool.open) == 0 {
		return vacant
	}
	for at, wanted := range pool.Wanted {
		if t := pool.templates[at]; t != nil && t.open {
			pool.wanted[at] = true
		} else if pool.Blocker == "" {
			freed := max(0, min(vacant, wanted-pool.counts[at]))
			pool.size, vacant, pool.rechosen = pool.size-freed, vacant-freed, true
		}
	}
	return vacant
}

// count enters a machine that does not exist yet in its pool's counts and its namespace's quota.
func (p *plan) count(t *template) *member {
	t.pool.zoneSizes[t.Zone]++
	t.pool.counts[t.Placement]++
	p.quotas[t.pool.Namespace].charge(t.node, 1)
	return &member{Machine: &Machine{Placement: t.Placement}, pool: t.pool, coming: true}
}

// expect adds the node that a machine is to become.
func (p *plan) expect(m *member) {
	t := p.templateAt(m.pool, m.Placement)
	m.node, m.coming = p.addTemplateNode(t), true
	p.members[m.node] = m
	p.limits.pay(t.node)
}

// grow raises a pool's replicas by a machine of a template.
func (p *plan) grow(t *template) *member {
	t.pool.size++
	t.pool.wanted[t.Placement] = true
	return p.count(t)
}

// wantedCounts returns a Resize's Wanted.
func (pool *poolPlan) wantedCounts() map[v1beta1.Placement]int {
	if len(pool.all) <= 1 && len(pool.Wanted) == 0 {
		return nil
	}
	wanted := map[v1beta1.Placement]int{}
	for at := range pool.wanted {
		if pool.counts[at] > 0 {
			wanted[at] = pool.counts[at]
		}
	}
	return wanted
}

func (p *plan) blockerOf(m *member) string {
	switch {
	case m.NodeName != "":
		return ""
	case m.Blocker != "":
		return m.Blocker
	case !p.before(m.Created.Add(p.Policy.ProvisionTime)):
		return fmt.Sprintf("a machine has not joined within %s", p.Policy.ProvisionTime)
	}
	return ""
}

func (p *plan) markFailing(m *member, blocker string) {
	m.pool.failing = append(m.pool.failing, m)
	// A machine counts against its pool once, or one that is stuck would keep the pool from ever growing.
	if m.pool.Shape != nil && (m.Name == "" || !slices.Contains(m.pool.history.failing, m.Name)) {
		m.pool.history.backOff(blocker, p.Now)
	}
}
