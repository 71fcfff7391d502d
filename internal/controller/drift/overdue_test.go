package drift

import (
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestOverdueSaysWhoReplacesTheMachine(t *testing.T) {
	for role, want := range map[string]string{"Worker": "someone must replace it", "ControlPlane": "an Active ControlPlaneMachineSet replaces it"} {
		m := fc.Make[v1beta1.Machine]("a/m", `spec: {role: %s}, status: {drift: [{reason: BootImage, name: base, replaceBy: "2000-01-01T00:00:00Z"}]}`, role)
		showOverdue(m, m.Status.Drift[0].ReplaceBy.Add(time.Hour))
		if got := m.Status.Conditions; len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("%s: got %+v", role, got)
		}
	}
}
