package healthcheck

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestHowManyOfThreeRemediatedMachinesAreKept(t *testing.T) {
	keptUntil := func(until time.Time, check string) []v1beta1.Machine {
		return []v1beta1.Machine{{Status: v1beta1.MachineStatus{Preservation: &v1beta1.Preservation{Until: metav1.NewTime(until), HealthCheck: check}}}}
	}
	one := disruption.Amounts{disruption.QuotaCount: 1000}
	for name, tc := range map[string]struct {
		preserve, provider string
		others             []v1beta1.Machine
		creation           disruption.Creation
		want               int
	}{
		"without the option":         {preserve: "null"},
		"by default":                 {preserve: "{for: 1h}", want: 1},
		"with a cap":                 {preserve: "{for: 1h, maxMachines: 2}", want: 2},
		"beside an earlier one":      {preserve: "{for: 1h, maxMachines: 2}", others: keptUntil(epoch.Add(time.Minute), "all"), want: 1},
		"beside one that is over":    {preserve: "{for: 1h}", others: keptUntil(epoch, "all"), want: 1},
		"beside a user's":            {preserve: "{for: 1h}", others: keptUntil(epoch.Add(time.Minute), ""), want: 1},
		"with quota for one more":    {preserve: "{for: 1h, maxMachines: 3}", creation: disruption.Creation{Free: one, Need: one}, want: 1},
		"without a further address":  {preserve: "{for: 1h}", creation: disruption.Creation{Crowded: &disruption.Wait{}}},
		"on Hosts that others await": {preserve: "{for: 1h}", provider: "bareMetal: {}"},
	} {
		check := &checkState{MachineHealthCheck: fc.Make[v1beta1.MachineHealthCheck]("a/all", "spec: {preserve: %s}", tc.preserve)}
		var granted []remediation
		for _, uid := range []string{"a", "b", "c"} {
			m := fc.Make[v1beta1.Machine]("a/"+uid, "metadata: {uid: %s}, spec: {providerID: 'x://y', provider: {%s}}", uid, tc.provider)
			granted = append(granted, remediation{check, &target{Machine: m, set: &v1beta1.MachineSet{}}, v1beta1.Remediation{Action: v1beta1.RemediationReplace}})
		}
		if got := preservations(granted, tc.others, map[types.UID]*disruption.Creation{"": &tc.creation}, epoch); len(got) != tc.want {
			t.Errorf("%s: %d are kept, want %d", name, len(got), tc.want)
		}
	}
}
