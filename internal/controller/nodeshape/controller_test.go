package nodeshape

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

type countingCloud struct {
	fc.Cloud
	asked atomic.Int32
	// slow, if set, holds back each answer until it is closed.
	slow chan struct{}
}

func (c *countingCloud) Connect(context.Context, cloud.Account) (cloud.Cloud, error) { return c, nil }

func (c *countingCloud) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	if c.asked.Add(1); c.slow != nil {
		<-c.slow
	}
	return c.Cloud.Shape(ctx, config)
}

func TestACloudIsAskedOnlyForANamespaceThatIsAdmitted(t *testing.T) {
	const granted, all, none = "{matchLabels: {granted: 'yes'}}", "{}", "null"
	for name, tc := range map[string]struct{ account, class, pool string }{
		"by the account":    {granted, all, "template: {spec: {account: lab, provider: {simulated: {}}}}"},
		"by a zone's":       {granted, all, "zones: [{name: a, account: lab}], template: {spec: {account: other, provider: {simulated: {}}}}"},
		"by the class":      {all, granted, "template: {spec: {className: small}}"},
		"by the class only": {none, granted, "template: {spec: {className: small}}"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			lab := fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated, allowedNamespaces: %s}, status: {conditions: [{type: Ready, status: 'True'}]}", tc.account)
			c.Put(lab, fc.Make[corev1.Namespace]("team", ""), fc.Make[v1beta1.MachineSet]("team/pool", "spec: {%s}", tc.pool),
				fc.Make[v1beta1.MachineClass]("small", "spec: {account: lab, provider: {simulated: {}}, allowedNamespaces: %s}", tc.class))
			counting := &countingCloud{}
			connections := account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": counting}, Clock: c.Env.Clock, Leading: c.Env.Leading})
			controller, err := New(c.Env, connections)
			connections.Configure(t.Context(), account.Settings{Name: "lab", Installation: "ours", Spec: lab.Spec})
			c.Run(controller, err)
			c.Pass(time.Minute)
			if shape := fc.Get[v1beta1.MachineSet](c, "team/pool").Status.Shape; shape != nil || counting.asked.Load() > 0 {
				t.Errorf("the cloud was asked %d times, and the pool has the shape %v", counting.asked.Load(), shape)
			}

			c.Put(fc.Make[corev1.Namespace]("team", "metadata: {labels: {granted: 'yes'}}"))
			if c.Settle(); fc.Get[v1beta1.MachineSet](c, "team/pool").Status.Shape == nil {
				t.Error("the pool has no shape once its namespace is admitted")
			}
		})
	}
}

func TestSlowAccountsKeepNoOtherPoolFromItsShape(t *testing.T) {
	fc.Test(t, "with more of them than workers", func(t *testing.T, c *fc.Cluster) {
		const accounts, pools = 6, 18
		slow := &countingCloud{slow: make(chan struct{})}
		connections := account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": slow, "vsphere": &countingCloud{}}, Clock: c.Env.Clock, Leading: c.Env.Leading})
		controller, err := New(c.Env, connections)
		providers := map[string]string{"vsphere": "vsphere"}
		for i := range accounts {
			providers[fmt.Sprint("slow-", i)] = "simulated"
		}
		for name, provider := range providers {
			owner := fc.Make[v1beta1.CloudAccount](name, "spec: {provider: %s, allowedNamespaces: {}}, status: {conditions: [{type: Ready, status: 'True'}]}", provider)
			c.Put(owner)
			connections.Configure(t.Context(), account.Settings{Name: name, Installation: "ours", Spec: owner.Spec})
		}
		c.Put(fc.Make[corev1.Namespace]("team", ""))
		for i := range pools {
			c.Put(fc.Make[v1beta1.MachineSet](fmt.Sprint("team/slow-", i), "spec: {template: {spec: {account: slow-%d, provider: {simulated: {size: %dx8}}}}}", i%accounts, i+1))
		}
		c.Run(controller, err)
		c.Pass(time.Second)
		c.Put(fc.Make[v1beta1.MachineSet]("team/other", "spec: {template: {spec: {account: vsphere, provider: {vsphere: {}}}}}"))
		if c.Pass(time.Second); fc.Get[v1beta1.MachineSet](c, "team/other").Status.Shape == nil {
			t.Error("the other account's pool has no shape")
		}

		close(slow.slow)
		c.Pass(time.Second)
		for i := range pools {
			if fc.Get[v1beta1.MachineSet](c, fmt.Sprint("team/slow-", i)).Status.Shape == nil {
				t.Errorf("the pool %d has no shape once its cloud answers", i)
			}
		}
	})
}
