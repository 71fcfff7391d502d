package machine

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestExposedUserDataIsWithdrawnAfterTheJoinUntilThatWorks(t *testing.T) {
	inRig(t, func(r *rig) {
		r.connect("rack", "bareMetal")
		r.Cloud.Set(fc.Faults{WithdrawUserData: errors.New("the controller is busy")})
		r.running("one", func(m *v1beta1.Machine) {
			m.Spec.Account, m.Spec.Provider = "rack", v1beta1.ProviderSpec{BareMetal: &v1beta1.BareMetalSpec{}}
		})
		r.wantCondition("one", v1beta1.ConditionUserDataExposed, string(cloud.Transient), "the controller is busy")
		r.wantCondition("one", v1beta1.ConditionJoined, v1beta1.ReasonLinked, "")
		r.Cloud.Set(fc.Faults{})
		r.Pass(5 * time.Minute)
		if exposed := meta.FindStatusCondition(r.get("one").Status.Conditions, v1beta1.ConditionUserDataExposed); exposed != nil {
			t.Errorf("it still has %+v", exposed)
		}
		r.WantIdle()
	})
}
