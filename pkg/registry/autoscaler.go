package registry

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func clusterAutoscalerKind() anyKind {
	type autoscaler = *v1beta1.ClusterAutoscaler
	return &kind[autoscaler]{
		resource:   "clusterautoscalers",
		shortNames: []string{"rcas"},
		columns: []column[autoscaler]{
			textColumn("Engine", "What decides on the sizes of pools.", func(a autoscaler) string { return string(v1beta1.WithDefaults(&a.Spec).Engine) }),
			readyColumn(func(a autoscaler) []metav1.Condition { return a.Status.Conditions }),
		},
		validate: validation.ValidateClusterAutoscaler,
	}
}

func machineAutoscalerKind() anyKind {
	type autoscaler = *v1beta1.MachineAutoscaler
	return &kind[autoscaler]{
		resource:   "machineautoscalers",
		namespaced: true,
		shortNames: []string{"rmas", "mas"},
		columns: []column[autoscaler]{
			textColumn("Target", "The pool that is scaled.", func(a autoscaler) string { return a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name }),
			numberColumn("Min", "The fewest machines.", func(a autoscaler) int32 { return a.Spec.MinReplicas }),
			numberColumn("Max", "The most machines.", func(a autoscaler) int32 { return a.Spec.MaxReplicas }),
			readyColumn(func(a autoscaler) []metav1.Condition { return a.Status.Conditions }),
			textColumn("Reason", "Why it is or is not Ready.", func(a autoscaler) string { return conditionOf(a.Status.Conditions, v1beta1.ConditionReady).Reason }),
		},
		// With it, a tenant's pool would take other namespaces' scale-ups, and then their pods.
		privileges: func(a autoscaler) []Privilege {
			if a.Spec.PodNamespaces == nil {
				return nil
			}
			// The bounds stay the tenant's. The rest decides whose pods come to which machines.
			spec := a.Spec
			spec.MinReplicas, spec.MaxReplicas, spec.Schedules, spec.Paused = 0, 0, nil, false
			encoded, _ := json.Marshal(meaning.Normal(spec)) // API types always marshal
			return []Privilege{{Path: "spec.podNamespaces", Value: string(encoded)}}
		},
		validate:    validation.ValidateMachineAutoscaler,
		warnOnWrite: forecastMaximum,
	}
}
