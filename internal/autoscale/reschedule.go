package autoscale

import (
	"cmp"
	"slices"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// The pods of a drain must find Nodes in each of so many guesses at the scheduler. A plan must pass more than the
// steps that carry it out, or chance alone would end it half done.
const plannedGuesses, finalGuesses uint64 = 24, 8

func (p *plan) moving(pods []*fit.Pod) []*fit.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *fit.Pod) bool { return !p.needsANode(pod) })
}

// reschedule places the pods that need a node as tightly as it can, and returns those that found none.
func (p *plan) reschedule(pods []*fit.Pod) []*fit.Pod {
	moving := p.moving(pods)
	slices.SortFunc(moving, func(a, b *fit.Pod) int {
		return cmp.Or(cmp.Compare(b.Requests.Weight(), a.Requests.Weight()), cmp.Compare(a.Name, b.Name))
	})
	return p.placeAll(moving, func(pod *fit.Pod) bool { return p.cluster.ClassOf(pod).Unmodelled == "" && p.cluster.Place(pod) != nil })
}

// rehearse drains groups of machines in turn, beside some new nodes, and has the scheduler place their pods as it might.
// It returns the pods that one of the guesses leaves without a node, and changes nothing.
func (p *plan) rehearse(turns [][]*member, added []*template, guesses uint64) (stranded []*fit.Pod) {
	for seed := range guesses {
		scheduler := p.cluster.NewScheduler(seed)
		p.cluster.Try(func() bool {
			for _, t := range added {
				p.addTemplateNode(t)
			}
			for _, turn := range turns {
				var pods []*fit.Pod
				for _, m := range turn {
					pods = append(pods, p.moving(p.cluster.Drain(m.node))...)
				}
				scheduler.InWaves(pods)
				stranded = append(stranded, p.placeAll(pods, func(pod *fit.Pod) bool {
					return p.cluster.ClassOf(pod).Unmodelled == "" && scheduler.Place(pod) != nil
				})...)
			}
			return false
		})
		if len(stranded) > 0 {
			break
		}
	}
	return stranded
}
