package restriction

import (
	"testing"

	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAPoolIsCheckedOnlyWithWhatAdmitsItsNamespace(t *testing.T) {
	closed := given(fc.Make[v1beta1.CloudAccount]("closed", ""), fc.Make[v1beta1.MachineClass]("closed", "spec: {account: lab}"))
	for name, tc := range map[string]struct {
		subresource string
		object      fc.Object
		rejection   string
	}{
		"an account that admits it": {"check", set("", inline), ""},
		"a class that admits it":    {"check", set("", classed), ""},
		"a missing account":         {"check", set("", "account: missing"), ""},
		"an account that does not":  {"check", set("", "account: closed"), `CloudAccount "closed" does not admit`},
		"a zone's account":          {"check", set("zones: [{name: z, account: closed}]", inline), `CloudAccount "closed" does not admit`},
		"a class that does not":     {"check", set("", "className: closed"), `MachineClass "closed" does not admit`},
		"its own Machine's console": {"log", machine("", "account: closed"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "get", Resource: "machinesets", Subresource: tc.subresource})
			visible, err := write{by: administrator, given: closed}.plugin(t).Visible(ctx)(tc.object)
			if fc.WantError(t, err, tc.rejection); visible != (tc.rejection == "") {
				t.Errorf("visible is %v", visible)
			}
		})
	}
}
