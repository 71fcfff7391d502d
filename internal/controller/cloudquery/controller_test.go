package cloudquery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/controller/cloudaccount"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestEveryQueryGetsAnAnswerOrItsReason(t *testing.T) {
	const console = "account: lab, console: {namespace: a, name: m, uid: %s}"
	for name, tc := range map[string]struct{ spec, want string }{
		"a check":                 {"account: lab, checks: [{simulated: {}}]", "login size"},
		"another provider's":      {"account: lab, checks: [{userProvisioned: {}}]", "is for simulated"},
		"an unknown account":      {"account: other, checks: [{simulated: {}}]", "does not exist"},
		"a cloud with no console": {fmt.Sprintf(console, "uid-m"), "cannot read an instance's console"},
		"an earlier Machine":      {fmt.Sprintf(console, "earlier"), "has been replaced"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated}"), fc.Make[v1beta1.Machine]("a/m", "spec: {account: lab, provider: {simulated: {}}}"))
			connections := (&fc.Cloud{}).Accounts(c.Env)
			accounts, err := cloudaccount.New(c.Env, connections)
			c.Must(err)
			queries, err := New(c.Env, connections)
			c.Must(err)
			c.Start(accounts, queries)
			c.Put(fc.Make[v1beta1.CloudQuery]("query", "spec: {%s}", tc.spec))
			c.Settle()
			if status := fc.Get[v1beta1.CloudQuery](c, "query").Status; status.AnsweredAt == nil || !strings.Contains(fmt.Sprint(status.Error, status.Results), tc.want) {
				t.Errorf("the status is %+v, want %q in it", status, tc.want)
			}
		})
	}
}
