package backup

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestPreview(t *testing.T) {
	one, two := machine("one", inSet, provisioned), machine("two", inSet, provisioned)
	const changed = "replicas: 2, template: {metadata: {labels: {pool: p}}, spec: {kubernetesVersion: 1.34.0}}"
	const since = `lastTransitionTime: "2000-01-01T00:00:00Z"`
	lab := fc.Make[v1beta1.CloudAccount]("lab", "")
	nodeless := machine("lost", inSet, provisioned+`, nodeRef: {name: gone}, conditions: [{type: Joined, status: "False", reason: NodeGone, `+since+`}]`)
	check := fc.Make[v1beta1.MachineHealthCheck]("a/h", "spec: {selector: {}}")
	renamed := set("", 1)
	renamed.Labels[v1beta1.DeploymentLabel] = "earlier"
	for name, tc := range map[string]struct {
		objects []fc.Object
		want    string
	}{
		"a whole pool":                      {[]fc.Object{set("", 2), one, two}, ""},
		"a short pool":                      {[]fc.Object{set("", 3), one}, "+2 MachineSet a/set"},
		"a pool with too many":              {[]fc.Object{set("", 1), one, two}, "-1 MachineSet a/set"},
		"no instance yet":                   {[]fc.Object{set("", 1), machine("new", inSet, "")}, "+1 Machine a/new"},
		"a failed Machine":                  {[]fc.Object{set("", 1), machine("failed", inSet, "failureReason: InstanceVanished")}, "+1 MachineSet a/set, -1 MachineSet a/set, !1 CloudAccount "},
		"a pending deletion":                {[]fc.Object{set("", 1), machine("m", deleting+", "+inSet, provisioned)}, "+1 MachineSet a/set, -1 Machine a/m"},
		"a copy":                            {[]fc.Object{set("", 0), machine("copy", "", conflict)}, ""},
		"a Machine without owner":           {[]fc.Object{machine("solo", "", provisioned)}, ""},
		"an owner that is gone":             {[]fc.Object{one}, "-1 Machine a/one"},
		"a deployment that is":              {[]fc.Object{set(inDeployment, 5), one}, "-1 Machine a/one"},
		"a Machine to adopt":                {[]fc.Object{set("", 1), machine("m", "", provisioned)}, ""},
		"an owner with a new UID":           {[]fc.Object{set("uid: new", 1), one}, "+1 MachineSet a/set, -1 Machine a/one"},
		"a set to adopt":                    {[]fc.Object{deployment("replicas: 1"), set("", 1), one}, ""},
		"another deployment's set":          {[]fc.Object{deployment("replicas: 1"), renamed, one}, "+1 MachineDeployment a/d"},
		"a deployment's count":              {[]fc.Object{deployment("replicas: 3"), set(inDeployment, 1), one}, "+2 MachineDeployment a/d"},
		"a rollout that no status shows":    {[]fc.Object{deployment(changed), set(inDeployment, 2), one, two}, "+2 MachineDeployment a/d, -2 MachineDeployment a/d"},
		"a paused rollout":                  {[]fc.Object{deployment(changed + ", paused: true"), set(inDeployment, 2), one, two}, ""},
		"a pending replace":                 {[]fc.Object{set("", 1), machine("m", inSet, provisioned+`, replaceRequestedAt: "2000-01-01T00:00:00Z"`)}, "+1 MachineSet a/set, -1 MachineSet a/set"},
		"a remediation":                     {[]fc.Object{lab, set("", 1), nodeless, check}, "+1 Machine a/lost, -1 Machine a/lost"},
		"an autoscaler":                     {[]fc.Object{fc.Make[v1beta1.ClusterAutoscaler]("default", "")}, "?0 ClusterAutoscaler default"},
		"a namespace that is being deleted": {[]fc.Object{fc.Make[corev1.Namespace]("a", "metadata: {%s}", deleting), set("", 2), one}, "-1 Machine a/one"},
		"an inactive control plane": {
			[]fc.Object{fc.Make[v1beta1.ControlPlaneMachineSet]("remuda-system/cluster", "spec: {state: Inactive, replicas: 3}")}, "",
		},
		"orphans": {
			[]fc.Object{fc.Make[v1beta1.CloudAccount]("lab", "spec: {removeOrphans: [a, gone]}, status: {orphanCount: 3, orphans: [{providerID: a}, {providerID: b}]}")},
			"-1 CloudAccount lab, =2 CloudAccount lab",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tc.objects...)
			r.Must(r.client.Hold(t.Context(), v1beta1.HoldManual, "looking"))
			preview, err := r.client.Preview(t.Context())
			r.Must(err)
			var got []string
			for i, changes := range [][]Change{preview.Creates, preview.Deletes, preview.Orphans, preview.Vanished, preview.Undecided} {
				for _, change := range changes {
					got = append(got, fmt.Sprintf("%c%d %s", "+-=!?"[i], change.Count, change.Ref))
				}
			}
			if strings.Join(got, ", ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}

			if writes := fc.Writes(&r.Remuda.Fake); len(writes) > 0 {
				t.Errorf("the preview has written %q", writes)
			}
			if r.Must(r.client.Release(t.Context(), preview.Hold)); r.hold() != "" {
				t.Errorf("the hold is still %q", r.hold())
			}
		})
	}
}

func TestAHoldIsNeverLiftedByAccident(t *testing.T) {
	r := newRig(t)
	r.Put(fc.Installation("first"))
	fc.WantError(t, r.client.Hold(t.Context(), v1beta1.HoldManual, " "), "needs a reason")
	fc.WantError(t, r.client.Release(t.Context(), "the one that was previewed"), "has just changed")
	r.Put(fc.Installation(installation.MessageRestoring))
	fc.WantError(t, r.client.Release(t.Context(), installation.MessageRestoring), "did not finish")
	r.WantWrites()
}

func TestARecoveryStartsFromTheMostAdvancedLog(t *testing.T) {
	type answers = map[string]installation.Answer
	log := func(generation string, term, index uint64) installation.Answer {
		return installation.Answer{Survey: "now", Generation: generation, Term: term, Index: index}
	}
	empty, whole := installation.Answer{Survey: "now"}, installation.Answer{Survey: "now", Generation: "2", Index: 1, Quorum: true}
	for name, tc := range map[string]struct {
		answers       answers
		options       RecoveryOptions
		want, wantErr string
	}{
		"the longer log":            {answers: answers{"a": log("2", 3, 10), "b": log("2", 3, 11)}, want: "b true []"},
		"the later term":            {answers: answers{"a": log("2", 4, 10), "b": log("2", 3, 99)}, want: "a true []"},
		"this generation":           {answers: answers{"a": log("1", 9, 99), "b": log("2", 1, 1), "c": log("3", 9, 99)}, want: "b true []"},
		"an earlier survey":         {answers: answers{"a": {Survey: "then", Generation: "2", Index: 99}, "b": log("2", 1, 1)}, want: "b true [a]"},
		"no data":                   {answers: answers{"a": empty, "b": {}}, want: "a false [b]"},
		"nobody":                    {answers: answers{"a": {}}, wantErr: "no API server has answered"},
		"a quorum":                  {answers: answers{"a": whole}, wantErr: "has its quorum"},
		"the backup despite it":     {answers: answers{"a": whole}, options: RecoveryOptions{FromBackup: true}, want: "a false []"},
		"a named disk":              {answers: answers{"a": whole, "b": log("0", 1, 1)}, options: RecoveryOptions{From: "b"}, want: "b true []"},
		"a named disk that is bare": {answers: answers{"a": whole, "b": empty}, options: RecoveryOptions{From: "b"}, wantErr: "that it has data"},
	} {
		t.Run(name, func(t *testing.T) {
			record := &installation.Record{Store: installation.Store{Generation: "2", Survey: "now", Reports: map[string]installation.Report{}}}
			for member, answer := range tc.answers {
				record.Store.Reports[member] = installation.Report{Answer: answer}
			}
			r, err := chooseRecovery(record, tc.options)
			if fc.WantError(t, err, tc.wantErr); err == nil && fmt.Sprintf("%s %t %v", r.Founder, r.FromDisk, r.Silent) != tc.want {
				t.Errorf("got %+v, want %s", r, tc.want)
			}
		})
	}
}
