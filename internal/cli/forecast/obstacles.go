package forecast

import (
	"context"
	"fmt"
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (p *planning) obstacle(about Ref, format string, args ...any) {
	if found := (Remark{about, fmt.Sprintf(format, args...)}); !slices.Contains(p.Obstacles, found) {
		p.Obstacles = append(p.Obstacles, found)
	}
}

func (p *planning) findObstacles(ctx context.Context, kube kubernetes.Interface) error {
	if len(p.Changes) == 0 {
		return nil
	}
	config, err := p.fleet.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName)
	if err != nil {
		config = &v1beta1.FleetConfig{}
	}
	p.checkFleet(config)
	p.checkQuotas()
	var evicted []evictee
	timeout := v1beta1.WithDefaults(&config.Spec.Disruption).DoNotDisruptTimeout.Duration
	for _, planned := range p.acting {
		for _, leaving := range planned.leaving() {
			evicted = append(evicted, p.podsOf(leaving.Machine).evictees...)
			if request := (&disruption.Request{Machine: leaving.Machine, Cause: leaving.Cause}); request.PodsMatter() {
				if objection := disruption.Objection(request, p.occupancy(p.fleet, leaving.Machine), timeout, p.fleet.Clock.Now()); objection != nil {
					p.obstacle(RefTo(leaving.Machine), "%s", objection.Message)
				}
			}
		}
	}
	if len(evicted) == 0 {
		return nil
	}
	return p.readIfAllowed(ctx, from("poddisruptionbudgets", kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List), func(object pool.Object) {
		p.checkBudget(object.(*policyv1.PodDisruptionBudget), evicted)
	})
}

func (p *planning) checkFleet(config *v1beta1.FleetConfig) {
	if hold := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionHold); hold != nil && hold.Status == metav1.ConditionTrue {
		p.obstacle(RefTo(config), "Remuda is on hold: %s", hold.Message)
	}
	if !slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Replace > 0 }) {
		return
	}
	if rollout.Scaled(config.Spec.Disruption.MaxConcurrent, 100, true, 1) == 0 {
		p.obstacle(RefTo(config), "spec.disruption.maxConcurrent allows no replacement")
	}
	if stopped := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionRemediationStopped); stopped != nil && stopped.Status == metav1.ConditionTrue && stopped.Reason != v1beta1.ReasonPaused {
		p.obstacle(RefTo(config), "no rollout starts while remediation has stopped: %s", stopped.Message)
	}
}

// checkQuotas looks at each namespace once all its pools have their sizes. What is left then must take a rollout's
// one more Machine.
func (p *planning) checkQuotas() {
	left := map[string]disruption.Amounts{}
	for _, planned := range p.acting {
		if left[planned.Namespace] == nil {
			left[planned.Namespace] = maps.Clone(planned.Free)
		}
		for name := range left[planned.Namespace] {
			left[planned.Namespace][name] -= planned.Need[name] * int64(planned.Missing)
			for _, leaving := range planned.leaving() {
				if left[planned.Namespace][name] += disruption.AmountsOf(leaving.Machine.Status.Capacity)[name]; leaving.Replaced {
					left[planned.Namespace][name] -= planned.Need[name]
				}
			}
		}
	}
	for _, planned := range p.acting {
		rolls := slices.ContainsFunc(planned.leaving(), func(leaving pool.Leaving) bool { return leaving.Replaced })
		for _, name := range slices.Sorted(maps.Keys(left[planned.Namespace])) {
			switch free := left[planned.Namespace][name]; {
			case planned.Need[name] == 0 || (planned.Missing == 0 && !rolls):
			case free < 0:
				p.obstacle(Ref{Kind: "Namespace", Name: planned.Namespace}, "its ResourceQuota is %s short of %s", resource.NewMilliQuantity(-free, resource.BinarySI), name)
			case rolls && !planned.DeletesFirst && free < planned.Need[name]:
				p.obstacle(planned.Ref, "the namespace's ResourceQuota has too little %s for the one more Machine that a rollout needs; raise it, or set maxUnavailable", name)
			}
		}
	}
}

// checkBudget passes one that allows any disruption, since each drain waits until the pods before have moved.
func (p *planning) checkBudget(budget *policyv1.PodDisruptionBudget, evicted []evictee) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil || budget.Status.DisruptionsAllowed > 0 {
		return
	}
	covered := slices.DeleteFunc(slices.Clone(evicted), func(pod evictee) bool {
		return pod.Namespace != budget.Namespace || !selector.Matches(pod.labels)
	})
	if len(covered) > 0 {
		p.obstacle(RefTo(budget), "it allows no disruption now, and covers %d of the pods to evict, such as %s", len(covered), covered[0].Name)
	}
}
