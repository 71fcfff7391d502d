package machine

import (
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAControlPlaneMachineThatIsNeededAgainReturnsToItsLoadBalancers(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one", func(m *v1beta1.Machine) { m.Spec.Role = v1beta1.RoleControlPlane })
		r.guard.noQuorum.Store(true)
		r.startDeleting("one")
		r.Pass(time.Minute)
		r.wantCondition("one", v1beta1.ConditionLoadBalanced, v1beta1.ReasonLeftLoadBalancers, "")

		r.guard.needed.Store(true)
		r.Pass(time.Minute)
		r.wantCondition("one", v1beta1.ConditionLoadBalanced, v1beta1.ReasonJoinedLoadBalancers, "")
		r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonControlPlaneGuard, "the others have failed")

		r.guard.needed.Store(false)
		r.Pass(time.Minute)
		r.wantCondition("one", v1beta1.ConditionLoadBalanced, v1beta1.ReasonLeftLoadBalancers, "")
		r.wantInstances(1)
	})
}
