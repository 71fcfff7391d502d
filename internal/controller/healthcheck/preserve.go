package healthcheck

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// preservations chooses the Machines to keep for inspection among those that are about to be replaced. None is kept
// that has something which its replacement needs: a Host, the last address, or the last of a quota.
//
// machines are all of the namespace, and creations are by set.
func preservations(granted []remediation, machines []v1beta1.Machine, creations map[types.UID]*disruption.Creation, now time.Time) map[types.UID]*v1beta1.Preservation {
	kept := map[string]int32{}
	for _, m := range machines {
		if p := m.Status.Preservation; p != nil && now.Before(p.Until.Time) {
			kept[p.HealthCheck]++
		}
	}
	chosen := map[types.UID]*v1beta1.Preservation{}
	var free disruption.Amounts
	for _, o := range granted {
		m, wanted := o.target, o.check.Spec.Preserve
		if wanted == nil || o.record.Action != v1beta1.RemediationReplace || m.set == nil || m.Status.Preservation != nil ||
			m.Spec.ProviderID == "" || m.Spec.Provider.ClaimsHost() || kept[o.check.Name] >= *v1beta1.WithDefaults(wanted).MaxMachines {
			continue
		}
		creation := creations[m.set.UID]
		if creation == nil || creation.Crowded != nil {
			continue
		}
		if free == nil {
			free = maps.Clone(creation.Free)
		}
		if need := creation.NeedFor(m.Machine); free.Fits(need, nil) {
			for name := range free {
				free[name] -= need[name]
			}
			kept[o.check.Name]++
			chosen[m.UID] = &v1beta1.Preservation{Until: metav1.NewTime(now.Add(wanted.For.Duration)), HealthCheck: o.check.Name}
		}
	}
	return chosen
}
