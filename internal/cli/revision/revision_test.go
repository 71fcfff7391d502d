package revision

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestStatus(t *testing.T) {
	for name, tc := range map[string]struct {
		observed, available int
		reason, line        string
		done, stalled       bool
	}{
		"complete":               {2, 3, "Complete", "the message", true, false},
		"of an older generation": {1, 3, "Complete", "Waiting for the controller to see the latest spec", false, false},
		"stalled before an edit": {1, 3, "ProgressDeadlineExceeded", "Waiting for the controller to see the latest spec", false, false},
		"not all available":      {2, 2, "Complete", "2 of 3 Machines are available", false, false},
		"rolling":                {2, 3, "Rolling", "the message", false, false},
		"paused":                 {2, 3, "Paused", "the message", false, false},
		"stalled":                {2, 3, "ProgressDeadlineExceeded", "the message", false, true},
		"failed":                 {2, 3, "RevisionFailed", "the message", false, true},
	} {
		line, done, err := Status(fc.Make[v1beta1.MachineDeployment]("a/web", `metadata: {generation: 2}, spec: {replicas: 3},
			status: {observedGeneration: %d, availableReplicas: %d, conditions: [{type: Progressing, reason: %s, message: the message}]}`, tc.observed, tc.available, tc.reason))
		if line != tc.line || done != tc.done || (err != nil) != tc.stalled {
			t.Errorf("%s: got %q, %v, %v", name, line, done, err)
		}
	}
}

func poolSpec(image, zone, label string) string {
	return fmt.Sprintf(`spec: {selector: {matchLabels: {pool: web}}, zones: [{name: %s}],
		template: {spec: {account: lab, provider: {simulated: {image: %s}}, node: {labels: {tier: %s}}}}}`, zone, image, label)
}

func revisionOf(owner string, revision int, image string) fc.Object {
	return fc.Make[v1beta1.MachineSet]("a/"+image, `metadata: {annotations: {machine.remuda.io/revision: "%d"}, %s}, %s`,
		revision, fc.OwnedBy("MachineDeployment", owner), poolSpec(image, "of-"+image, "then"))
}

// rolledOut has the revisions 2, 9 and 10, whose order is not that of their names or of their numbers as text.
func rolledOut(t *testing.T) *fc.Cluster {
	return fc.New(t, fc.Make[v1beta1.MachineDeployment]("a/web", poolSpec("current", "of-current", "now")),
		revisionOf("web", 10, "current"), revisionOf("web", 2, "oldest"), revisionOf("web", 9, "last"), revisionOf("other", 11, "foreign"))
}

func TestHistoryListsWhatChangedOldestFirst(t *testing.T) {
	c := rolledOut(t)
	history, err := History(t.Context(), c.Remuda.MachineV1beta1(), fc.Get[v1beta1.MachineDeployment](c, "a/web"))
	c.Must(err)
	var got []string
	for _, entry := range history {
		got = append(got, fmt.Sprint(entry.Revision, entry.Changed))
	}
	if want := []string{"2 []", "9 [provider.simulated.image]", "10 [provider.simulated.image]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUndoRestoresTemplateAndZonesButNoSettingThatChangesInPlace(t *testing.T) {
	inOldZone := fc.Make[v1beta1.Machine]("a/m", `metadata: {labels: {pool: web}, %s}, spec: {zone: dropped}`, fc.OwnedBy("MachineSet", "current"))
	unseenEdit := fc.Make[v1beta1.MachineDeployment]("a/web", poolSpec("unseen", "of-current", "now"))
	for name, tc := range map[string]struct {
		also           []fc.Object
		to, restored   int64
		image, wantErr string
	}{
		"the one before":                      {restored: 9, image: "last"},
		"a named one":                         {to: 2, restored: 2, image: "oldest"},
		"an edit that has no set yet":         {also: []fc.Object{unseenEdit}, restored: 10, image: "current"},
		"another deployment's":                {to: 11, wantErr: "has no revision 11"},
		"during an edit of zones":             {also: []fc.Object{inOldZone}, wantErr: "name a revision"},
		"a named one during an edit of zones": {also: []fc.Object{inOldZone}, to: 9, restored: 9, image: "last"},
		"without an earlier one":              {also: []fc.Object{revisionOf("other", 1, "oldest"), revisionOf("other", 2, "last")}, wantErr: "no earlier revision"},
	} {
		t.Run(name, func(t *testing.T) {
			c := rolledOut(t)
			c.Put(tc.also...)
			restored, err := Undo(t.Context(), c.Remuda.MachineV1beta1(), "a", "web", tc.to)
			if fc.WantError(t, err, tc.wantErr); err != nil {
				c.WantWrites()
				return
			}
			spec := fc.Get[v1beta1.MachineDeployment](c, "a/web").Spec
			if template := spec.Template.Spec; restored != tc.restored || template.Provider.Simulated.Image != tc.image || spec.Zones[0].Name != "of-"+tc.image || template.Node.Labels["tier"] != "now" {
				t.Errorf("revision %d has left %+v", restored, spec)
			}
		})
	}
}

func TestAnEditKeepsWhatWasWrittenMeanwhile(t *testing.T) {
	c, now, raced := rolledOut(t), time.Unix(1_800_000_000, 0), false
	c.Remuda.PrependReactor("patch", "machinedeployments", func(clienttesting.Action) (bool, runtime.Object, error) {
		if !raced {
			raced = true
			c.Put(fc.Make[v1beta1.MachineDeployment]("a/web", "spec: {replicas: 7}"))
		}
		return false, nil, nil
	})
	c.Must(Restart(t.Context(), c.Remuda.MachineV1beta1(), "a", "web", now))
	c.Must(SetPaused(t.Context(), c.Remuda.MachineV1beta1(), "a", "web", true))
	if spec := fc.Get[v1beta1.MachineDeployment](c, "a/web").Spec; *spec.Replicas != 7 || !spec.Paused || !spec.RestartAt.Time.Equal(now) {
		t.Errorf("the spec is %+v", spec)
	}
}
