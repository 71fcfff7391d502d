// Package hpa reports on a pool that a HorizontalPodAutoscaler which targets it cannot work.
package hpa

import (
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// New returns the controller. Its key stands for the set and the deployment of that name.
func New(env *framework.Env) (framework.Controller, error) {
	targets, err := scale.NewStore(env)
	if err != nil {
		return nil, err
	}
	hpas := env.KubeInformers.Autoscaling().V2().HorizontalPodAutoscalers()
	worker := framework.NewWorker("hpa", 1, func(ctx context.Context, name cache.ObjectName) (_ time.Duration, err error) {
		for _, kind := range []string{scale.KindDeployment, scale.KindSet} {
			if t := targets.Get(kind, name.Namespace, name.Name); t != nil {
				err = errors.Join(err, report(ctx, targets, t, fault(t, scale.HPAsOf(hpas.Lister(), kind, name.Namespace, name.Name))))
			}
		}
		return 0, err
	})
	framework.Watch(hpas.Informer(), func(before, after *autoscalingv2.HorizontalPodAutoscaler) {
		for _, hpa := range []*autoscalingv2.HorizontalPodAutoscaler{before, after} {
			if hpa != nil && scale.TargetsRemuda(hpa) {
				worker.Add(cache.ObjectName{Namespace: hpa.Namespace, Name: hpa.Spec.ScaleTargetRef.Name})
			}
		}
	})
	targets.Watch(func(before, after *scale.Target) {
		if after != nil && (before == nil || before.GetUID() != after.GetUID() || before.Deployment() != after.Deployment() || reported(before) || reported(after)) {
			worker.Enqueue(after)
		}
	})
	return worker, nil
}

func reported(t *scale.Target) bool {
	return meta.FindStatusCondition(t.Status.Conditions, v1beta1.ConditionHPAMisconfigured) != nil
}

func report(ctx context.Context, targets *scale.Store, t *scale.Target, why *framework.Blocker) error {
	if why == nil && !reported(t) {
		return nil
	}
	updated := t.Copy()
	if why == nil {
		meta.RemoveStatusCondition(&updated.Status.Conditions, v1beta1.ConditionHPAMisconfigured)
	} else if !meta.SetStatusCondition(&updated.Status.Conditions, metav1.Condition{
		Type: v1beta1.ConditionHPAMisconfigured, Status: metav1.ConditionTrue, Reason: why.Reason, Message: why.Message,
	}) {
		return nil
	}
	return targets.UpdateStatus(ctx, t, updated)
}

// fault returns why the HPAs that target a pool cannot work, or nil.
func fault(t *scale.Target, hpas []*autoscalingv2.HorizontalPodAutoscaler) *framework.Blocker {
	switch {
	case len(hpas) == 0:
		return nil
	case t.Deployment() != "":
		return framework.Blockerf(v1beta1.ReasonHPATargetsRevision,
			"The HorizontalPodAutoscaler %s targets this set, whose replicas the MachineDeployment %s decides; target that instead", hpas[0].Name, t.Deployment())
	case len(hpas) > 1:
		return framework.Blockerf(v1beta1.ReasonSeveralHPAs, "The HorizontalPodAutoscalers %s and %s undo each other's work; keep one, with the metrics of both", hpas[0].Name, hpas[1].Name)
	}
	hpa := hpas[0]
	// Without metrics it goes by its pods' CPU. One metric that fails is enough to stop every scale-down.
	if len(hpa.Spec.Metrics) == 0 || slices.ContainsFunc(hpa.Spec.Metrics, needsPods) {
		return framework.Blockerf(v1beta1.ReasonHPANeedsPods, "The HorizontalPodAutoscaler %s has a metric that is calculated from pods, and a pool has none. "+
			"Give it only External or Object metrics with an AverageValue target, such as remuda_pool_requested_machines, or use a MachineAutoscaler instead", hpa.Name)
	}
	for _, condition := range hpa.Status.Conditions {
		// At zero replicas it is inactive by design, which is how KEDA keeps a pool there.
		if condition.Type == autoscalingv2.ScalingActive && condition.Status == corev1.ConditionFalse && slices.Contains(metricFailures, condition.Reason) {
			// Its own message may differ at each attempt, and would cause as many writes.
			return framework.Blockerf(v1beta1.ReasonHPAMetricUnavailable,
				"The HorizontalPodAutoscaler %s cannot read its metric; check the metrics adapter, and see kubectl describe hpa %[1]s", hpa.Name)
		}
	}
	return nil
}

// metricFailures are reasons of Kubernetes' own controller.
var metricFailures = []string{"FailedGetExternalMetric", "FailedGetObjectMetric"}

// needsPods is also true for a Value target, whose ratio is multiplied by the number of ready pods.
func needsPods(metric autoscalingv2.MetricSpec) bool {
	switch {
	case metric.External != nil:
		return metric.External.Target.AverageValue == nil
	case metric.Object != nil:
		return metric.Object.Target.Type != autoscalingv2.AverageValueMetricType
	}
	return true
}
