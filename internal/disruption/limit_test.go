package disruption

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// rolling files for a pool of six, of whose Machines some are being drained.
func rolling(namespace string, draining int) *Filing {
	return outdatedPool(namespace, 6, v1beta1.DisruptionRollout, func(p *Pool) {
		for i := range draining {
			p.Members[i].Machine.DeletionTimestamp = &metav1.Time{}
		}
	})
}

func TestNoNamespaceKeepsTheFleetsLimit(t *testing.T) {
	type step struct {
		after   time.Duration
		filings []*Filing
		want    string
	}
	stalled := []*Filing{rolling("a", 4), rolling("b", 0)}
	const waits, half = "MMMM-- ------", "MMMM-- SS----"
	unavailable := outdatedPool("a", 4, v1beta1.DisruptionRollout, nil)
	for _, r := range unavailable.Requests {
		r.Covered = true
	}
	neverAvailable := []*Filing{unavailable, rolling("b", 0)}
	pair := []*Filing{rolling("a", 2), rolling("b", 2), rolling("c", 0)}
	consolidating := outdatedPool("b", 1, v1beta1.DisruptionConsolidation, nil)
	for name, steps := range map[string][]step{
		"with drains that never end":                   {{0, stalled, waits}, {overstay - 1, stalled, waits}, {1, stalled, half}, {1, stalled, half}},
		"with replacements that never come":            {{0, neverAvailable, "---- ------"}, {overstay, neverAvailable, "---- SS----"}},
		"by having asked first":                        {{0, []*Filing{rolling("a", 3), rolling("b", 0)}, "MMM--- S-----"}},
		"the clock runs only while others wait":        {{0, stalled, waits}, {1, stalled[:1], "MMMM--"}, {overstay, stalled, waits}},
		"its time stays up while nobody does":          {{0, stalled, waits}, {overstay, stalled[:1], "MMMM--"}, {1, stalled, half}},
		"it counts in full again once it has moved on": {{0, stalled, waits}, {overstay, []*Filing{rolling("a", 3)}, "MMMS--"}, {1, stalled, waits}},
		"work that progresses counts in full": {
			{0, []*Filing{rolling("a", 4), consolidating}, "MMMM-- -"},
			{overstay / 2, []*Filing{rolling("a", 3), consolidating}, "MMMS-- -"},
			{overstay / 2, []*Filing{rolling("a", 4), consolidating}, "MMMM-- -"},
		},
		"so does what stalls in several namespaces": {{0, pair, "MM---- MM---- ------"}, {overstay, pair, "MM---- MM---- ------"}},
	} {
		s := &Snapshot{Now: time.Unix(1e9, 0), Limit: 4}
		for i, step := range steps {
			var outcomes []Outcome
			s.Now = s.Now.Add(step.after)
			if outcomes, s.Occupier = Decide(s, step.filings); verdicts(outcomes) != step.want {
				t.Errorf("%s: at step %d the verdicts are %q, want %q", name, i, verdicts(outcomes), step.want)
			}
		}
	}
}

func TestALimitOfZeroOutlastsAnOccupier(t *testing.T) {
	s := &Snapshot{Now: time.Unix(1e9, 0), Occupier: Occupier{Namespace: "a"}}
	if outcomes, _ := Decide(s, []*Filing{rolling("a", 1), rolling("b", 0)}); verdicts(outcomes) != "M----- ------" {
		t.Errorf("the verdicts are %q", verdicts(outcomes))
	}
}
