package cloudquery

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/controller/cloudaccount"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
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

// silentCloud never answers about the size "silent".
type silentCloud struct {
	fc.Cloud
	waiting atomic.Int32
}

func (s *silentCloud) Connect(context.Context, cloud.Account) (cloud.Cloud, error) { return s, nil }

func (s *silentCloud) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	if config.Simulated.Size == "silent" {
		s.waiting.Add(1)
		defer s.waiting.Add(-1)
		<-ctx.Done()
	}
	return cloud.Shape{}, ctx.Err()
}

func TestAQueryWaitsOnlyForThoseOfItsNamespaceToItsAccount(t *testing.T) {
	fc.Test(t, "a silent cloud", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated}"), fc.Make[v1beta1.CloudAccount]("other", "spec: {provider: simulated}"))
		silent := &silentCloud{}
		connections := account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": silent}, Clock: c.Env.Clock, Leading: c.Env.Leading})
		accounts, err := cloudaccount.New(c.Env, connections)
		c.Must(err)
		queries, err := New(c.Env, connections)
		c.Must(err)
		c.Start(accounts, queries)
		ask := func(name, namespace, account, size string) *v1beta1.CloudQuery {
			c.Put(fc.Make[v1beta1.CloudQuery](name, "metadata: {labels: {%s: %s}}, spec: {account: %s, checks: [{simulated: {size: %s}}]}", v1beta1.NamespaceLabel, namespace, account, size))
			return fc.Get[v1beta1.CloudQuery](c, name)
		}

		const backlog = 40
		for i := range backlog {
			ask(fmt.Sprint("silent-", i), "a", "lab", "silent")
		}
		c.Settle()
		ask("namespace", "b", "lab", "small")
		ask("account", "a", "other", "small")
		c.Settle()
		for _, name := range []string{"namespace", "account"} {
			if status := fc.Get[v1beta1.CloudQuery](c, name).Status; len(status.Results) != 1 || status.Results[0].Error != "" {
				t.Errorf("the query of another %s has the status %+v", name, status)
			}
		}
		if waiting := silent.waiting.Load(); waiting != callsPerLine {
			t.Errorf("the cloud has %d of the namespace's calls", waiting)
		}

		c.Pass(timeout)
		for i := range backlog {
			if status := fc.Get[v1beta1.CloudQuery](c, fmt.Sprint("silent-", i)).Status; status.AnsweredAt == nil {
				t.Fatalf("query %d has not been told of the silence", i)
			}
		}

		abandoned := ask("abandoned", "a", "lab", "silent")
		c.Settle()
		c.Remove(abandoned)
		if c.Settle(); silent.waiting.Load() != 0 {
			t.Error("a call outlasts its query")
		}
	})
}
