package fleetconfig

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func accountThatIs(name, ready string) fc.Object {
	return fc.Make[v1beta1.CloudAccount](name, `status: {conditions: [{type: Ready, status: %q}]}`, ready)
}

func TestTheFleetConfigReportsTheHoldBeforeTheAccounts(t *testing.T) {
	for name, tc := range map[string]struct {
		objects           []fc.Object
		ready, hold, says string
	}{
		"all is well":           {[]fc.Object{accountThatIs("a", "True")}, "True/Working", "False/Released", ""},
		"an account is unknown": {[]fc.Object{accountThatIs("a", "Unknown")}, "True/Working", "False/Released", ""},
		"accounts are down": {
			[]fc.Object{accountThatIs("c", "False"), accountThatIs("b", "True"), accountThatIs("a", "False")}, "False/AccountUnavailable", "False/Released", ": a, c",
		},
		"a hold": {[]fc.Object{accountThatIs("a", "False"), fc.Installation("moving")}, "False/Hold", "True/Hold", "kubectl remuda hold"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Run(New(c.Env))
			c.Put(tc.objects...)
			c.Settle()
			status := fc.Get[v1beta1.FleetConfig](c, "default").Status
			if fc.Condition(status.Conditions, "Ready") != tc.ready || fc.Condition(status.Conditions, "Hold") != tc.hold ||
				!strings.HasSuffix(meta.FindStatusCondition(status.Conditions, "Ready").Message, tc.says) {
				t.Errorf("the conditions are %+v", status.Conditions)
			}
			if status.InstallationID != "ours" || status.StoreID != "our-store" || status.Version != version.String() || status.ObservedGeneration != 1 {
				t.Errorf("the status is %+v", status)
			}
			c.WantIdle()
		})
	}
}

func TestTheFleetConfigIsKept(t *testing.T) {
	fc.Test(t, "its spec stays, and it is created again", func(t *testing.T, c *fc.Cluster) {
		config := fc.Make[v1beta1.FleetConfig]("default", `spec: {remediation: {paused: true}}`)
		c.Put(config)
		c.Run(New(c.Env))
		c.WantWrites("patch fleetconfigs/status default")
		c.Remove(config)
		c.Settle()
		c.WantWrites("create fleetconfigs default", "patch fleetconfigs/status default")
	})
	fc.Test(t, "a lost ConfigMap is a hold", func(t *testing.T, c *fc.Cluster) {
		c.Run(New(c.Env))
		c.Remove(fc.Installation(""))
		c.Settle()
		if got := fc.Condition(fc.Get[v1beta1.FleetConfig](c, "default").Status.Conditions, "Hold"); got != "True/Hold" {
			t.Errorf("Hold is %q", got)
		}
	})
}
