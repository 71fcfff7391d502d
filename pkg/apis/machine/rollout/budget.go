package rollout

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Budgets returns a deployment's maxSurge and maxUnavailable in Machines: 25% of 10 is 3 and 2. If
// both come to nothing, as with no surge and 10% of 3, one Machine may be unavailable.
func Budgets(spec *v1beta1.MachineDeploymentSpec) (surge, unavailable int) {
	replicas := int(ptr.Deref(spec.Replicas, 1))
	// A strategy of the type OnDelete has no budgets of its own, and replaces on request within the default ones.
	budgets := v1beta1.WithDefaults(&v1beta1.DeploymentStrategy{RollingUpdate: spec.Strategy.RollingUpdate}).RollingUpdate
	surge, unavailable = Scaled(budgets.MaxSurge, replicas, true, 0), Scaled(budgets.MaxUnavailable, replicas, false, 0)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, min(unavailable, replicas)
}

// Scaled returns a number, or a percentage of total, or fallback if the value is absent or unreadable.
func Scaled(value *intstr.IntOrString, total int, roundUp bool, fallback int) int {
	scaled, err := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	if err != nil {
		return fallback
	}
	return scaled
}

// Restarted reports whether restartAt makes a Machine out of date.
func Restarted(spec *v1beta1.MachineDeploymentSpec, m *v1beta1.Machine, now time.Time) bool {
	return spec.RestartAt != nil && !now.Before(RestartBegins(spec.RestartAt)) && !m.CreationTimestamp.After(spec.RestartAt.Time)
}

// RestartBegins is the end of the second that restartAt names. Timestamps are whole seconds, so a
// replacement created any sooner would be out of date itself.
func RestartBegins(restartAt *metav1.Time) time.Time { return restartAt.Add(time.Second) }

// RestartImminent reports whether a restart has just been asked for, and has not begun. The asker's clock may be ahead.
func RestartImminent(spec *v1beta1.MachineDeploymentSpec, now time.Time) bool {
	return spec.RestartAt != nil && now.Before(RestartBegins(spec.RestartAt)) && RestartBegins(spec.RestartAt).Sub(now) < time.Minute
}

// DriftedFor reports whether a Machine shows drift for one of the reasons.
func DriftedFor(reasons []v1beta1.DriftReason, m *v1beta1.Machine) bool {
	drifted := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted)
	if drifted == nil || drifted.Status != metav1.ConditionTrue {
		return false
	}
	return slices.ContainsFunc(strings.Split(drifted.Reason, ","), func(reason string) bool {
		return slices.Contains(reasons, v1beta1.DriftReason(reason))
	})
}
