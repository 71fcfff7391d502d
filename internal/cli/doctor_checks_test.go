package cli

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestDoctorFailsWhileTokensAreWithheld(t *testing.T) {
	const approved = "status: {conditions: [{type: BootstrapAutoApproved, status: 'True', message: a binding}]}"
	for fields, want := range map[string]string{"": "ok", approved: "failed", approved + ", spec: {join: {bootstrapAutoApproval: Accept}}": "warning"} {
		r := newRig(t, fc.Make[v1beta1.FleetConfig]("default", "%s", fields))
		if findings, _ := runChecks(t.Context(), []check{{run: r.plugin.checkAutoApproval}}); findings[0].Result != want {
			t.Errorf("with {%s}, got %+v, want %s", fields, findings[0], want)
		}
	}
}
