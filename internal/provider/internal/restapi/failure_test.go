package restapi

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestABuildFailureKeepsItsCauseAndNoUserData(t *testing.T) {
	rules := []Rule{{cloud.Quota, []string{"credit"}}}
	for _, c := range []struct {
		reason, shown string
		kind          cloud.Kind
	}{
		{`"remuda-userdata-1" exceeds a quota`, `"remuda-userdata-1" exceeds a quota`, cloud.Quota},
		{"Insufficient memory", "Insufficient memory", cloud.NoCapacity},
		{"Insufficient credit", "Insufficient credit", cloud.Quota},
		{"bad USER_DATA=c2Vj\ncmV0", "bad USER_DATA was not accepted", cloud.Gone},
		{"bad userData: c2VjcmV0", "bad userData was not accepted", cloud.Gone},
	} {
		if err := BuildFailure(c.reason, rules); cloud.KindOf(err) != c.kind || err.Error() != "the cloud could not build the instance: "+c.shown {
			t.Errorf("%q became %s: %v", c.reason, cloud.KindOf(err), err)
		}
	}
}
