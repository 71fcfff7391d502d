package rollout

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestADeadlineCountsFromTheEditThatAMachineMissed(t *testing.T) {
	hour := func(n int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(n) * time.Hour) }
	class := &v1beta1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: "c"}}
	class.Spec.KubernetesVersion, class.Spec.ReplaceWithin = "1.33.0", &v1beta1.Duration{Duration: 100 * time.Hour}
	class.Status.Version.State = v1beta1.VersionGood
	for i, version := range []string{"1.33.1", "1.33.2"} {
		old := class.DeepCopy()
		class.Spec.KubernetesVersion = version
		resolve.Supersede(class, old, hour(10*(i+1)))
	}
	for name, tc := range map[string]struct {
		version      string
		role         v1beta1.MachineRole
		created      int
		known, since int
	}{
		"up to date":                        {version: "1.33.2", created: 21},
		"of the control plane":              {version: "1.33.0", role: v1beta1.RoleControlPlane},
		"drifted before the latest edit":    {version: "1.33.0", known: 10, since: 10},
		"created between the edits":         {version: "1.33.1", created: 15, since: 20},
		"created from the last good one":    {version: "1.33.0", created: 90, since: 10},
		"created from a version unseen yet": {version: "1.33.3", created: 90, since: 90},
	} {
		m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{ClassName: "c", KubernetesVersion: tc.version, Role: tc.role}}
		if m.CreationTimestamp = metav1.NewTime(hour(tc.created)); tc.known > 0 {
			m.Status.Drift = []v1beta1.Drift{{Reason: v1beta1.DriftClass, Since: metav1.NewTime(hour(tc.known))}}
		}
		switch drift, _ := DriftFrom(m, class, "", hour(95)); {
		case (drift == nil) != (tc.since == 0):
			t.Errorf("%s: got %+v", name, drift)
		case drift != nil && (!drift.ReplaceBy.Time.Equal(hour(tc.since+100)) || !EnforcedAt(drift).Equal(hour(tc.since+90))):
			t.Errorf("%s: got %+v, enforced at %s", name, drift, EnforcedAt(drift))
		}
	}
}

func TestADeadlineIsNoPartOfAProfile(t *testing.T) {
	profile := &v1beta1.OperatingSystemProfile{Spec: v1beta1.OperatingSystemProfileSpec{Extends: "ubuntu", Packages: []string{"curl"}}}
	spelt, meant := profile.Hash(), ProfileHash(profile)
	profile.Spec.ReplaceWithin = &v1beta1.Duration{Duration: time.Hour}
	if profile.Hash() != spelt || ProfileHash(profile) != meant {
		t.Error("replaceWithin changes a profile's hash")
	}
}
