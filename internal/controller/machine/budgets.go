package machine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// doomedFor is longer than a pod looks ready after its machine has gone.
const doomedFor = 10 * time.Minute

// rebootedFor is the same for a reboot, after which the same pods are ready again.
const rebootedFor = 2 * time.Minute

// budgetUse is a PodDisruptionBudget with the pods that it counts as healthy.
type budgetUse struct {
	budget  *policyv1.PodDisruptionBudget
	healthy []*corev1.Pod
	// asked are the pods for whose sake it was read.
	asked []*corev1.Pod
}

func (u budgetUse) name() string { return u.budget.Namespace + "/" + u.budget.Name }

// spare is how many pods may go, by the budget's status and by the pods that there are.
func (u budgetUse) spare() int {
	return min(int(u.budget.Status.DisruptionsAllowed), max(0, len(u.healthy)-int(u.budget.Status.DesiredHealthy)))
}

// doomedPods are those that drains leave to end with their machines. No eviction debits their budgets, so without
// this record two drains could each spend the one pod that can be spared.
type doomedPods struct {
	mu    sync.Mutex
	until map[types.UID]time.Time
}

// claim returns the budgets that cannot spare all their pods on a Node. If there are none, those pods are doomed.
func (p *doomedPods) claim(node string, uses []budgetUse, now time.Time, lasts time.Duration) (short []budgetUse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil {
		p.until = map[types.UID]time.Time{}
	}
	maps.DeleteFunc(p.until, func(_ types.UID, until time.Time) bool { return now.After(until) })
	var own []types.UID
	for _, use := range uses {
		var here []*corev1.Pod
		spare := use.spare()
		for _, pod := range use.healthy {
			if pod.Spec.NodeName == node {
				here, own = append(here, pod), append(own, pod.UID)
			} else if _, doomed := p.until[pod.UID]; doomed {
				spare--
			}
		}
		if len(here) > 0 && (len(here) > spare || use.budget.Status.ObservedGeneration < use.budget.Generation) {
			short = append(short, budgetUse{budget: use.budget, healthy: here})
		}
	}
	for _, uid := range own {
		if len(short) > 0 {
			delete(p.until, uid)
		} else {
			p.until[uid] = now.Add(lasts)
		}
	}
	return short
}

// shortBudgets returns the budgets that the end of the Node would break, each with its pods there. A pod that comes
// back after every eviction can only end with the machine, so its budget has to spare all such pods at once.
func (d *deletion) shortBudgets(ctx context.Context) ([]budgetUse, error) {
	uses, err := d.budgetsOf(ctx, d.plan.returned, anyBudget)
	if err != nil {
		return nil, err
	}
	return d.doomed.claim(d.node.Name, uses, d.now, doomedFor), nil
}

// budgetsAgainstReboot names the budgets of other namespaces that a reboot would break. Whoever may reboot a Machine
// has no say over their pods, unless it is one of the administrators' own Machines.
func (sc *scope) budgetsAgainstReboot(ctx context.Context) (names []string, err error) {
	m, node := sc.machine, sc.env.NodeOf(sc.machine)
	if m.Namespace == v1beta1.SystemNamespace || !framework.NodeReady(node) || m.Status.InstanceState == v1beta1.InstanceStopped {
		return nil, nil
	}
	pods, err := sc.podsOf(ctx, node)
	if err != nil {
		return nil, err
	}
	var foreign []*corev1.Pod
	for i := range pods {
		if pod := &pods[i]; pod.Namespace != m.Namespace && autoscale.Evicted(pod) {
			foreign = append(foreign, pod)
		}
	}
	uses, err := sc.budgetsOf(ctx, foreign, anyBudget)
	if err != nil {
		return nil, err
	}
	for _, use := range sc.doomed.claim(node.Name, uses, sc.now, rebootedFor) {
		names = append(names, use.name())
	}
	return names, nil
}

// staleBudgets returns the budgets whose status would let the API server evict more of some pods than can be spared.
// kube-controller-manager writes that status from its cache, which lags when it is overloaded or was cut off.
func (d *deletion) staleBudgets(ctx context.Context, pods []*corev1.Pod) ([]budgetUse, error) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending || !d.state.evictions.due(pod, d.now)
	})
	uses, err := d.budgetsOf(ctx, pods, func(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
		if healthy(pod) {
			return budget.Status.DisruptionsAllowed > 0
		}
		return !ptr.Equal(budget.Spec.UnhealthyPodEvictionPolicy, new(policyv1.AlwaysAllow))
	})
	return slices.DeleteFunc(uses, func(use budgetUse) bool {
		// The API server evicts a pod that is not ready without a debit, while the count is high enough. After an outage
		// of the control plane, in which all pods were marked as not ready, a count from before would let all go at once.
		overcounted := int(use.budget.Status.CurrentHealthy) > len(use.healthy) && slices.ContainsFunc(use.asked, func(pod *corev1.Pod) bool { return !healthy(pod) })
		return !overcounted && use.spare() == int(use.budget.Status.DisruptionsAllowed)
	}), err
}

func anyBudget(*policyv1.PodDisruptionBudget, *corev1.Pod) bool { return true }

// budgetsOf reads the budgets that cover any of some pods, and matter for it. Each costs a list of its pods.
func (sc *scope) budgetsOf(ctx context.Context, covered []*corev1.Pod, matters func(*policyv1.PodDisruptionBudget, *corev1.Pod) bool) ([]budgetUse, error) {
	namespaces := sets.New[string]()
	for _, pod := range covered {
		namespaces.Insert(pod.Namespace)
	}
	var uses []budgetUse
	for _, namespace := range sets.List(namespaces) {
		budgets, err := sc.env.Kube.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing the PodDisruptionBudgets of %s: %w", namespace, err)
		}
		for i := range budgets.Items {
			budget := &budgets.Items[i]
			selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
			if err != nil {
				continue
			}
			use := budgetUse{budget: budget, asked: slices.DeleteFunc(slices.Clone(covered), func(pod *corev1.Pod) bool {
				return pod.Namespace != namespace || !selector.Matches(labels.Set(pod.Labels)) || !matters(budget, pod)
			})}
			if len(use.asked) == 0 {
				continue
			}
			pods, err := sc.env.Kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
			if err != nil {
				return nil, fmt.Errorf("listing the pods of PodDisruptionBudget %s/%s: %w", namespace, budget.Name, err)
			}
			for j := range pods.Items {
				if healthy(&pods.Items[j]) {
					use.healthy = append(use.healthy, &pods.Items[j])
				}
			}
			uses = append(uses, use)
		}
	}
	return uses, nil
}

func healthy(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
