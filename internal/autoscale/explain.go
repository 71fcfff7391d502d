package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxExplained is how many pools an event on a pod lists.
const maxExplained = 5

// explain tells each pod why no pool grows for it. It does not name the pools of other tenants.
func (p *plan) explain(waiting []*fit.Pod) {
	blockers := map[*fit.Class]map[*poolPlan]string{}
	for _, pod := range waiting {
		class := p.cluster.ClassOf(pod)
		if blockers[class] == nil {
			blockers[class] = map[*poolPlan]string{}
		}
		var reasons []string
		for _, pool := range p.pools {
			if !pool.Autoscaled || !p.serves(pool, pod) {
				continue
			}
			if len(reasons) == maxExplained {
				reasons = append(reasons, "and further pools")
				break
			}
			if blockers[class][pool] == "" {
				blockers[class][pool] = p.blockerIn(pool, pod)
			}
			if blockers[class][pool] == atMaximum(pool) {
				p.decision.AtMaximum[pool.Pool]++
			}
			reasons = append(reasons, pool.Name+": "+cmp.Or(p.againstGrowingFor(pool, pod), blockers[class][pool]))
		}
		if len(reasons) == 0 {
			reasons = []string{"no active MachineAutoscaler serves its namespace"}
		}
		p.podEvent(pod, v1beta1.ReasonNotTriggerScaleUp, "No pool can grow for the pod: %s", strings.Join(reasons, "; "))
	}
}

func atMaximum(pool *poolPlan) string { return fmt.Sprintf("it is at its maximum of %d", pool.Max) }

// blockerIn speaks of the cheapest size that the pod fits, or else of the dearest.
func (p *plan) blockerIn(pool *poolPlan, pod *fit.Pod) string {
	var blocker fit.FilterFailure
	for _, t := range slices.Concat(pool.byCost...) {
		if blocker = p.checkOn(t, pod); blocker.Rule == "" {
			return cmp.Or(p.decision.Blocked[pool.Pool], p.againstAdding(t), atMaximum(pool))
		}
	}
	var closed []string
	for _, at := range pool.all {
		isOpen := func(t *template) bool { return t.Zone == at.Zone && t.Size == at.Size }
		if name := strings.Trim(at.Zone+"/"+at.Size, "/"); at.Fallback == "" && !slices.ContainsFunc(pool.open, func(size []*template) bool { return slices.ContainsFunc(size, isOpen) }) {
			closed = append(closed, name)
		}
	}
	if len(pool.open) > 0 && len(closed) > 0 {
		return fmt.Sprintf("%s (cordoned or out of capacity: %s)", blocker, strings.Join(closed[:min(len(closed), maxExplained)], ", "))
	}
	return cmp.Or(blocker.String(), pool.whyNoTemplate())
}
