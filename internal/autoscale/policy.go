package autoscale

import (
	"cmp"
	"strconv"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Policy is a ClusterAutoscaler's spec with its defaults applied.
type Policy struct {
	Limits            v1beta1.ResourceLimits
	PriorityThreshold int32
	NewPodDelay       time.Duration
	ProvisionTime     time.Duration
	Expanders         []v1beta1.Expander
	Balance           bool
	IgnoredLabels     []string
	EnforceMin        bool
	StartupTaints     []string

	ScaleDown                                          bool
	DelayAfterAdd, DelayAfterDelete, DelayAfterFailure time.Duration
	UnneededTime                                       time.Duration
	UtilizationThreshold                               float64
	IgnoreDaemonSets, KeepLocalStorage, Cordon         bool
	MaxPodGraceSeconds                                 int32
	// Consolidation is empty if each pool's sizes decide.
	Consolidation v1beta1.AutoscalerSwitch
}

// PolicyOf applies the defaults to a valid spec.
func PolicyOf(spec *v1beta1.ClusterAutoscalerSpec) Policy {
	spec = v1beta1.WithDefaults(spec)
	threshold, _ := strconv.ParseFloat(spec.ScaleDown.UtilizationThreshold, 64) // the spec is valid
	return Policy{
		Limits:            spec.ResourceLimits,
		PriorityThreshold: *spec.PodPriorityThreshold,
		NewPodDelay:       spec.ScaleUp.NewPodScaleUpDelay.Duration,
		ProvisionTime:     spec.MaxNodeProvisionTime.Duration,
		Expanders:         spec.Expanders,
		Balance:           spec.BalanceSimilarNodeGroups,
		IgnoredLabels:     spec.BalancingIgnoredLabels,
		EnforceMin:        spec.EnforceNodeGroupMinSize != v1beta1.AutoscalerDisabled,
		StartupTaints:     spec.StartupTaints,

		ScaleDown:            *spec.ScaleDown.Enabled,
		DelayAfterAdd:        spec.ScaleDown.DelayAfterAdd.Duration,
		DelayAfterDelete:     spec.ScaleDown.DelayAfterDelete.Duration,
		DelayAfterFailure:    spec.ScaleDown.DelayAfterFailure.Duration,
		UnneededTime:         spec.ScaleDown.UnneededTime.Duration,
		UtilizationThreshold: threshold,
		IgnoreDaemonSets:     spec.IgnoreDaemonsetsUtilization,
		KeepLocalStorage:     *spec.SkipNodesWithLocalStorage,
		Cordon:               spec.ScaleDown.CordonNodeBeforeTerminating != v1beta1.AutoscalerDisabled,
		MaxPodGraceSeconds:   *spec.MaxPodGracePeriod,
		Consolidation:        spec.ScaleDown.Consolidation,
	}
}

// with returns the policy of a pool that has delays of its own.
func (p Policy) with(own v1beta1.PoolScaleDown) Policy {
	p.DelayAfterAdd = cmp.Or(own.DelayAfterAdd, &v1beta1.Duration{Duration: p.DelayAfterAdd}).Duration
	p.DelayAfterDelete = cmp.Or(own.DelayAfterDelete, &v1beta1.Duration{Duration: p.DelayAfterDelete}).Duration
	p.UnneededTime = cmp.Or(own.UnneededTime, &v1beta1.Duration{Duration: p.UnneededTime}).Duration
	return p
}

// Limited reports whether the cluster has any resource limit.
func (p Policy) Limited() bool { return len(limitsOf(p.Limits)) > 0 }
