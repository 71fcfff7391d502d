package registry

import (
	"context"

	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func controlPlaneMachineSetKind() anyKind {
	type set = *v1beta1.ControlPlaneMachineSet
	fill := func(spec *v1beta1.ControlPlaneMachineSetSpec, state v1beta1.ControlPlaneState, replicas int32) {
		restore(&spec.State, state)
		restore(&spec.Replicas, &replicas)
		restore(&spec.Template.Spec.Role, v1beta1.RoleControlPlane)
	}
	return &kind[set]{
		resource:   "controlplanemachinesets",
		namespaced: true,
		shortNames: []string{"rcpms", "cpms"},
		columns: []column[set]{
			numberColumn("Desired", "The number of Machines wanted.", func(s set) int32 { return ptr.Deref(s.Spec.Replicas, 0) }),
			numberColumn("Current", "The control-plane Machines that exist.", func(s set) int32 { return s.Status.Replicas }),
			numberColumn("Ready", "Machines with a Ready Node and a healthy etcd member.", func(s set) int32 { return s.Status.ReadyReplicas }),
			numberColumn("Updated", "Ready Machines that match the template.", func(s set) int32 { return s.Status.UpdatedReplicas }),
			textColumn("State", "Whether the set acts.", func(s set) string { return string(s.Spec.State) }),
			textColumn("Status", "What it is doing, or why it has halted.", func(s set) string {
				return conditionOf(s.Status.Conditions, v1beta1.ConditionProgressing).Reason
			}),
		},
		template: func(s set) *Template {
			return &Template{Spec: &s.Spec.Template.Spec, Path: templatePath, Variants: v1beta1.Variants{Zones: s.Spec.Zones}}
		},
		// Every field has a hand in what runs with the cluster's keys.
		privileges: func(s set) []Privilege {
			spec := s.Spec.DeepCopy()
			fill(spec, v1beta1.ControlPlaneInactive, 3)
			return []Privilege{{Path: "spec", Value: meaning.Hash(spec)}}
		},
		prepareCreate: func(_ context.Context, _ *Registry, s set) error {
			fill(&s.Spec, v1beta1.ControlPlaneInactive, 3)
			return nil
		},
		prepareUpdate:  func(s, old set) { fill(&s.Spec, old.Spec.State, ptr.Deref(old.Spec.Replicas, 3)) },
		validate:       validation.ValidateControlPlaneMachineSet,
		validateUpdate: validation.ValidateControlPlaneMachineSetUpdate,
		warnOnUpdate:   forecastControlPlane,
	}
}
