package backup

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestPreview(t *testing.T) {
	one, two := machine("one", inSet, provisioned), machine("two", inSet, provisioned)
	const rolling = "replicas: 2, updatedReplicas: 1, outdatedReplicas: 1"
	for name, tc := range map[string]struct {
		objects []fc.Object
		want    string
	}{
		"a whole pool":            {[]fc.Object{set("", 2), one, two}, ""},
		"a short pool":            {[]fc.Object{set("", 3), one}, "+2 MachineSet a/set"},
		"a pool with too many":    {[]fc.Object{set("", 1), one, two}, "-1 MachineSet a/set"},
		"no instance yet":         {[]fc.Object{set("", 1), machine("new", inSet, "")}, "+1 Machine a/new"},
		"a failed Machine":        {[]fc.Object{set("", 1), machine("failed", inSet, "failureReason: InstanceVanished")}, "+1 MachineSet a/set"},
		"a pending deletion":      {[]fc.Object{set("", 1), machine("m", deleting+", "+inSet, provisioned)}, "+1 MachineSet a/set, -1 Machine a/m"},
		"a copy":                  {[]fc.Object{set("", 0), machine("copy", "", conflict)}, ""},
		"a Machine without owner": {[]fc.Object{machine("solo", "", provisioned)}, ""},
		"an owner that is gone":   {[]fc.Object{one}, "-1 Machine a/one"},
		"a deployment that is":    {[]fc.Object{set(inDeployment, 5), one}, "-1 Machine a/one"},
		"a restored Machine":      {[]fc.Object{set("", 1), machine("m", "", provisioned)}, "?Machine a/m"},
		"an owner with a new UID": {[]fc.Object{set("uid: new", 1), one}, "?Machine a/one"},
		"a restored set":          {[]fc.Object{deployment("replicas: 1", ""), set("", 1), one}, "?MachineSet a/set"},
		"a deployment's count":    {[]fc.Object{deployment("replicas: 3", ""), set(inDeployment, 1), one}, "+2 MachineDeployment a/d"},
		"a rollout":               {[]fc.Object{deployment("replicas: 2", rolling), set(inDeployment, 2), one, two}, "+1 MachineDeployment a/d, -1 MachineDeployment a/d"},
		"a paused rollout":        {[]fc.Object{deployment("replicas: 2, paused: true", rolling), set(inDeployment, 2), one, two}, ""},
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
			for i, changes := range [][]Change{preview.Creates, preview.Deletes, preview.Orphans} {
				for _, change := range changes {
					got = append(got, fmt.Sprintf("%c%d %s", "+-="[i], change.Count, change.Ref))
				}
			}
			for _, ref := range preview.Unadopted {
				got = append(got, "?"+ref.String())
			}
			if strings.Join(got, ", ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}

			waits, err := strings.Contains(tc.want, "?"), r.client.Release(t.Context())
			if _, hold := r.state(); errors.Is(err, ErrNotReady) != waits || (hold != "") != waits {
				t.Errorf("a release returned %v, and left the hold %q", err, hold)
			}
		})
	}
}

func TestAHoldIsNeverLiftedByAccident(t *testing.T) {
	r := newRig(t)
	r.Put(fc.Installation("first"))
	fc.WantError(t, r.client.Hold(t.Context(), v1beta1.HoldManual, " "), "needs a reason")
	r.Remuda.PrependReactor("list", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
		r.Put(fc.Installation("set during the preview"))
		return false, nil, nil
	})
	fc.WantError(t, r.client.Release(t.Context()), "has just changed")
	r.WantWrites()
}
