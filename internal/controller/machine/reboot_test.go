package machine

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestARebootKeepsTheBudgetsOfOtherNamespaces(t *testing.T) {
	// The fake cloud cannot reboot, and says so once it is asked.
	const asked, refused = "cannot reboot", "PodDisruptionBudget other/db cannot spare"
	for name, tc := range map[string]struct {
		foreign, down bool
		allowed       int
		want          string
	}{
		"a budget with nothing to spare": {foreign: true, want: refused},
		"one that can spare the pod":     {foreign: true, allowed: 1, want: asked},
		"a Node that is down":            {foreign: true, down: true, want: asked},
		"the Machine's own namespace":    {want: asked},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.running("one")
				namespace := r.get("one").Namespace
				if tc.foreign {
					namespace = "other"
				}
				r.Put(fc.Make[policyv1.PodDisruptionBudget](namespace+"/db", "spec: {selector: {}}, status: {observedGeneration: 1, disruptionsAllowed: %d}", tc.allowed))
				r.pod(namespace+"/db-0", "", "")
				if tc.down {
					r.editNode("one", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
				}
				m := r.get("one")
				m.Status.Reboot = &v1beta1.RebootStatus{RequestedAt: metav1.Now()}
				r.Put(m)
				r.Pass(time.Second)
				if got := r.get("one").Status.Reboot; got.HandledAt == nil || !strings.Contains(got.Error, tc.want) {
					r.T.Errorf("status.reboot is %+v, and should say %q", got, tc.want)
				}
			})
		})
	}
}
