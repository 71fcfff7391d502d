package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// maxRemovals bounds the API calls that one decision causes, so that a pending pod never waits long for the next.
const maxRemovals = 10

// candidate is a machine that may be unneeded.
type candidate struct {
	*member
	// pods are those that really are on its node, without the ones that the plan moves there.
	pods        []*fit.Pod
	empty       bool
	utilization float64
	since       time.Time
}

// shrinking is the state of the search for unneeded machines. Each one found is taken out of the
// cluster, so that two never count on the same capacity.
type shrinking struct {
	*plan
	budgets budgets
	// unneeded and removed count machines by pool.
	unneeded, removed map[*poolPlan]int
	draining          map[*poolPlan]bool
}

func (p *plan) scaleDown() {
	before := p.engine.unneededSince
	p.engine.unneededSince = map[string]time.Time{}
	if !p.Policy.ScaleDown {
		return
	}
	s := &shrinking{plan: p, budgets: budgetsOf(p.Budgets), unneeded: map[*poolPlan]int{}, removed: map[*poolPlan]int{}, draining: map[*poolPlan]bool{}}
	for _, m := range p.members {
		if m.coming {
			m.node.Close()
		}
	}
	var candidates []candidate
	settled := map[*poolPlan][]candidate{}
	for _, pool := range p.pools {
		s.cutToMaximum(pool)
		s.removeNodeless(pool)
		settled[pool] = s.candidatesOf(pool, before)
		candidates = append(candidates, slices.DeleteFunc(slices.Clone(settled[pool]), func(c candidate) bool { return !s.mayBeUnneeded(c) })...)
	}
	s.rescheduleLeaving()
	for _, pool := range p.pools {
		s.continueConsolidation(pool, settled[pool])
	}
	s.setSpareAside()

	// Those that have been unneeded longest keep their turn, or the clock would never run out.
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(compareBool(b.empty, a.empty), compareBool(b.Cordoned, a.Cordoned), a.since.Compare(b.since), cmp.Compare(a.utilization, b.utilization), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range candidates {
		s.consider(c)
	}
	s.consolidate(settled)
}

// mayBeUnneeded leaves to consolidation, where that may act, the machines that have pods.
func (s *shrinking) mayBeUnneeded(c candidate) bool {
	pool := c.pool
	underused := c.utilization < s.Policy.UtilizationThreshold && (!s.consolidates(pool) || pool.Unsettled != "")
	return len(pool.Consolidating) == 0 && (pool.Replicas > pool.Max || (!c.awaited && !c.spare && (c.empty || underused)))
}

// setSpareAside keeps other machines' pods from counting on the room that makes a machine spare.
func (s *shrinking) setSpareAside() {
	for _, pool := range s.pools {
		for _, m := range pool.members {
			if m.spare && m.node.Open() {
				s.reschedule(s.cluster.Drain(m.node))
			}
		}
	}
}

// removeNodeless frees the places of machines whose Nodes were deleted, and have not come back.
func (s *shrinking) removeNodeless(pool *poolPlan) {
	for _, m := range pool.members {
		if !pool.Autoscaled || s.resizes(pool) || m.node != nil || m.NodeGone.IsZero() || m.Leaving || m.Outlives ||
			pool.Replicas-s.unneeded[pool] <= 0 || (pool.Replicas-s.unneeded[pool] <= pool.Min && !s.Policy.EnforceMin) {
			continue
		}
		if !s.before(m.NodeGone.Add(s.Policy.ProvisionTime)) && !s.before(pool.history.removalFailed.Add(s.Policy.DelayAfterFailure)) {
			s.unneeded[pool]++
			s.remove(candidate{member: m, empty: true}, v1beta1.DisruptionScaleDown, fmt.Sprintf("its Node was deleted, and has not come back within %s", s.Policy.ProvisionTime))
		}
	}
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// cutToMaximum lowers the replicas of a pool above its maximum, as far as that costs no machine that has joined.
func (s *shrinking) cutToMaximum(pool *poolPlan) {
	if !pool.Autoscaled || s.resizes(pool) {
		return
	}
	joined := 0
	for _, m := range pool.members {
		if !m.Leaving && m.NodeName != "" {
			joined++
		}
	}
	if target := max(pool.Max, joined); target < pool.size {
		pool.size = target
		s.decision.Resizes = append(s.decision.Resizes, Resize{Pool: pool.Pool, Replicas: target, Why: fmt.Sprintf("its maximum is %d", pool.Max)})
	}
}

// candidatesOf returns the machines that the autoscaler may judge at all.
func (s *shrinking) candidatesOf(pool *poolPlan, unneededSince map[string]time.Time) []candidate {
	staying := slices.DeleteFunc(slices.Clone(pool.members), func(m *member) bool { return m.Leaving || m.LacksCapacity || slices.Contains(pool.failing, m) })
	slices.SortFunc(staying, func(a, b *member) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name)) })

	var candidates []candidate
	for i, m := range staying {
		if m.node == nil || m.coming {
			continue
		}
		// A rollout's surge is spoken for: it takes the pods of the machines that it replaces.
		if i < len(staying)-pool.Replicas {
			m.node.Close()
			continue
		}
		if !pool.Autoscaled || s.resizes(pool) {
			continue
		}
		candidates = append(candidates, candidate{
			member: m, pods: slices.Clone(m.node.Pods), empty: !slices.ContainsFunc(m.node.Pods, s.needsANode),
			utilization: s.utilization(m.node), since: cmp.Or(unneededSince[m.NodeName], s.Now),
		})
	}
	return candidates
}

// utilization is the requested share of a node's GPUs if it has any, and otherwise of its CPU or its
// memory, whichever is greater.
func (s *shrinking) utilization(node *fit.Node) float64 {
	var used fit.Resources
	all := fit.ResourcesOf(node.Status.Allocatable)
	for _, pod := range node.Pods {
		switch {
		case fit.BelongsToNode(pod.Pod) && s.Policy.IgnoreDaemonSets:
			all.Add(&pod.Requests, -1)
		case fit.BelongsToNode(pod.Pod) || s.needsANode(pod):
			used.Add(&pod.Requests, 1)
		}
	}
	if gpus(all) > 0 {
		return share(gpus(used), gpus(all))
	}
	return max(share(used.MilliCPU, all.MilliCPU), share(used.Memory, all.Memory))
}

// rescheduleLeaving reserves capacity and disruptions for the pods of nodes that are already being drained,
// and capacity for the pods that the scheduler has yet to try.
func (s *shrinking) rescheduleLeaving() {
	var homeless []*fit.Pod
	for _, pool := range s.pools {
		for _, m := range pool.members {
			if m.Leaving && m.node != nil {
				pods := s.cluster.Drain(m.node)
				s.budgets.spend(pods)
				// On a Node that is down, pods never finish terminating.
				ending := isReady(m.node.Node) && slices.ContainsFunc(pods, s.terminating)
				s.draining[pool] = s.draining[pool] || ending || slices.ContainsFunc(pods, s.needsANode)
				homeless = append(append(homeless, pods...), s.successorsOf(pods)...)
			}
		}
	}
	for _, pod := range s.Pods {
		if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" && len(pod.Status.Conditions) == 0 {
			homeless = append(homeless, s.cluster.NewPod(pod))
		}
	}
	s.reschedule(homeless)
}

func (s *shrinking) terminating(pod *fit.Pod) bool {
	return pod.DeletionTimestamp != nil && !fit.BelongsToNode(pod.Pod) && !s.expendable(pod.Pod)
}

// successorsOf returns the pods that StatefulSets will create once these have gone. Other controllers do not wait.
func (s *shrinking) successorsOf(pods []*fit.Pod) (successors []*fit.Pod) {
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); s.terminating(pod) && owner != nil && owner.Kind == "StatefulSet" {
			successor := *pod.Pod
			successor.DeletionTimestamp = nil
			successors = append(successors, s.cluster.NewPod(&successor))
		}
	}
	return successors
}

func (s *shrinking) consider(c candidate) {
	pool := c.pool
	excess := pool.Replicas-s.unneeded[pool] > pool.Max
	if !excess && (c.awaited || (!c.empty && c.utilization >= s.Policy.UtilizationThreshold)) {
		return
	}
	if pool.Replicas-s.unneeded[pool] <= pool.Min {
		s.poolEvent(pool, v1beta1.ReasonNotScaledDown, "Underused nodes stay, as the pool keeps its minimum of %d", pool.Min)
		return
	}
	var wait string
	blocker := s.againstRemoving(c)
	if blocker == "" {
		wait = s.againstRemovingYet(c, excess)
		blocker = s.takeOut(c, excess, wait == "" && len(s.decision.Removals) < maxRemovals)
	}
	if blocker != "" {
		s.poolEvent(pool, v1beta1.ReasonNotScaledDown, "Node %s stays, as %s", c.NodeName, blocker)
		return
	}
	s.unneeded[pool]++
	s.limits.stay(c.node.Node, -1)
	s.engine.unneededSince[c.NodeName] = c.since

	why := "its pods fit elsewhere"
	if c.empty {
		why = "it is empty"
	}
	if excess {
		why = fmt.Sprintf("the pool is above its maximum of %d", pool.Max)
	}
	if wait != "" {
		s.poolEvent(pool, v1beta1.ReasonUnneeded, "Node %s is unneeded, as %s; it will be removed %s", c.NodeName, why, wait)
		return
	}
	s.remove(c, v1beta1.DisruptionScaleDown, why)
}

// againstRemoving says why a machine must stay, even if its pods fit elsewhere, or returns "".
func (s *shrinking) againstRemoving(c candidate) string {
	if c.node.Annotations[v1beta1.ScaleDownDisabledAnnotation] == "true" {
		return "it is annotated " + v1beta1.ScaleDownDisabledAnnotation + "=true"
	}
	if key := v1beta1.DoNotDisruptKey(c.node.Annotations); key != "" {
		return "it is annotated " + key
	}
	if c.Outlives {
		return "its Machine has spec.deletion.instance: Release, so removing it would leave the instance running"
	}
	if !isReady(c.node.Node) && !c.empty {
		return "it is not ready, and its pods may still be running; a MachineHealthCheck can replace it"
	}
	for _, pod := range c.pods {
		if blocker := s.evictionBlocker(pod, s.budgets); blocker != "" {
			return fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, blocker)
		}
	}
	return s.limits.againstRemoving(c.node.Node)
}

// takeOut moves a node's pods to other nodes, or says why they cannot move. If it is drained now, they must also find
// their way there by the scheduler's choices.
func (s *shrinking) takeOut(c candidate, excess, now bool) (blocker string) {
	if now && !c.empty {
		blocker = s.explainStranded(s.rehearse([][]*member{{c.member}}, nil, plannedGuesses))
	}
	if blocker != "" {
		return blocker
	}
	s.cluster.Try(func() bool {
		if blocker = s.explainStranded(s.reschedule(s.cluster.Drain(c.node))); blocker == "" && !excess && s.lacksSpare(c.pool, nil) {
			blocker = "the pool keeps spare capacity"
		}
		return blocker == ""
	})
	return blocker
}

func (s *shrinking) explainStranded(stranded []*fit.Pod) string {
	if len(stranded) == 0 {
		return ""
	}
	pod := stranded[0]
	if unmodelled := s.cluster.ClassOf(pod).Unmodelled; unmodelled != "" {
		return fmt.Sprintf("it cannot be told where else pod %s/%s fits: %s", pod.Namespace, pod.Name, unmodelled)
	}
	return fmt.Sprintf("pod %s/%s fits on no other node", pod.Namespace, pod.Name)
}

// againstRemovingYet says what an unneeded machine waits for, or returns "".
func (s *shrinking) againstRemovingYet(c candidate, excess bool) string {
	var wait string
	if !excess {
		wait = s.againstShrinkingYet(c.pool, c.since)
	}
	return cmp.Or(wait, s.againstDrainingYet(c.pool, c.empty))
}

// againstShrinkingYet gives a pool's load the time to come back.
func (s *shrinking) againstShrinkingYet(pool *poolPlan, since time.Time) string {
	switch {
	case s.before(since.Add(pool.policy.UnneededTime)):
		return fmt.Sprintf("once it has been so for %s", pool.policy.UnneededTime)
	case s.before(pool.lastGrowth().Add(pool.policy.DelayAfterAdd)):
		return fmt.Sprintf("%s after the pool last grew", pool.policy.DelayAfterAdd)
	}
	return ""
}

// lastGrowth also goes by the age of the machines, which survives a restart. Those that consolidation adds are no growth.
func (pool *poolPlan) lastGrowth() time.Time {
	h, grew := pool.history, pool.history.grew
	own := h.firstBegan.Truncate(time.Second)
	for _, m := range pool.members {
		if m.Created.After(grew) && (own.IsZero() || m.Created.Before(own)) {
			grew = m.Created
		}
	}
	return grew
}

func (s *shrinking) againstDrainingYet(pool *poolPlan, empty bool) string {
	history, policy := pool.history, &pool.policy
	switch {
	case s.before(history.removalFailed.Add(policy.DelayAfterFailure)):
		return fmt.Sprintf("%s after the last failed removal", policy.DelayAfterFailure)
	case s.before(history.shrank.Add(policy.DelayAfterDelete)), policy.DelayAfterDelete > 0 && s.removed[pool] > 0:
		return fmt.Sprintf("%s after the pool last shrank", policy.DelayAfterDelete)
	case !empty && s.before(history.drains.until):
		return fmt.Sprintf("after a pause of %s, as %s", history.drains.pause, history.drains.cause)
	case !empty && s.draining[pool]:
		return "when the pool's other drain has finished"
	}
	return ""
}

func (s *shrinking) remove(c candidate, cause v1beta1.DisruptionCause, why string) {
	if len(s.decision.Removals) == maxRemovals {
		return // the removals bring about the next decision
	}
	s.removed[c.pool]++
	s.draining[c.pool] = s.draining[c.pool] || !c.empty
	s.budgets.spend(c.pods)
	pods := make([]*corev1.Pod, len(c.pods))
	for i, pod := range c.pods {
		pods[i] = pod.Pod
	}
	s.decision.Removals = append(s.decision.Removals, Removal{Pool: c.pool.Pool, Machine: c.Machine, Pods: pods, Cause: cause, Why: why})
}
