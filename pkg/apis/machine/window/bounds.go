package window

import (
	"slices"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Bounds returns the fewest and the most machines that an autoscaler allows now, and when that may change next. The
// time is zero if it has no schedules.
func Bounds(spec *v1beta1.MachineAutoscalerSpec, now time.Time) (least, most int32, until time.Time) {
	var minimums, maximums []int32
	for _, schedule := range spec.Schedules {
		open, change, _ := Open([]v1beta1.MaintenanceWindow{schedule.MaintenanceWindow}, now) // one that cannot be read is never open
		if until.IsZero() || (!change.IsZero() && change.Before(until)) {
			until = change
		}
		if open && schedule.MinReplicas != nil {
			minimums = append(minimums, *schedule.MinReplicas)
		}
		if open && schedule.MaxReplicas != nil {
			maximums = append(maximums, *schedule.MaxReplicas)
		}
	}
	least, most = spec.MinReplicas, spec.MaxReplicas
	if len(minimums) > 0 {
		least = slices.Max(minimums)
	}
	if len(maximums) > 0 {
		most = slices.Min(maximums)
	}
	return min(least, most), most, until
}
