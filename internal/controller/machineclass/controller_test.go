package machineclass

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// catalogue is a cloud that knows two sizes, and has no instances.
type catalogue struct {
	cloud.Cloud
	down atomic.Bool
}

func (c *catalogue) Connect(context.Context, cloud.Account) (cloud.Cloud, error) { return c, nil }
func (*catalogue) Traits() cloud.Traits                                          { return cloud.Traits{} }
func (*catalogue) List(context.Context, cloud.Filter) ([]cloud.Instance, error)  { return nil, nil }

func (c *catalogue) Shape(_ context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	switch {
	case c.down.Load():
		return cloud.Shape{}, errors.New("the catalogue is down")
	case config.Simulated.Size == "gpu":
		return cloud.Shape{CPUs: 8, MemoryBytes: 32 << 30, GPUs: 1, Architecture: "amd64"}, nil
	}
	return cloud.Shape{CPUs: 2, MemoryBytes: 4 << 30, Architecture: "arm64"}, nil
}

func start(c *fc.Cluster, provider *catalogue) {
	accounts := account.NewManager(account.Options{
		Providers: map[string]cloud.Provider{"simulated": provider}, Clock: c.Env.Clock, Leading: c.Env.Leading, Hosts: func(string) cloud.Hosts { return nil },
	})
	c.T.Cleanup(accounts.Wait)
	c.Run(New(c.Env, accounts))
	accounts.Configure(c.T.Context(), account.Settings{Name: "lab", Installation: "ours", Spec: v1beta1.CloudAccountSpec{Provider: "simulated"}})
	c.Settle()
}

func class(spec string) *v1beta1.MachineClass {
	return fc.Make[v1beta1.MachineClass]("class", `spec: {account: lab, %s}`, spec)
}

func wantSize(c *fc.Cluster, want string) {
	c.T.Helper()
	status := fc.Get[v1beta1.MachineClass](c, "class").Status
	gpus := status.Capacity["machine.remuda.io/gpu"]
	if got := fmt.Sprint(fc.Condition(status.Conditions, "Ready"), " ", status.Capacity.Cpu(), status.Capacity.Memory(), &gpus, " ", status.Architecture); got != want {
		c.T.Errorf("the class shows %q, want %q", got, want)
	}
}

func TestAClassShowsItsSize(t *testing.T) {
	const small, gpu = "True/Measured 2 4Gi 0 arm64", "True/Measured 8 32Gi 1 amd64"
	fc.Test(t, "in its first zone, and after an edit", func(_ *testing.T, c *fc.Cluster) {
		c.Put(class(`provider: {simulated: {size: small}}`))
		start(c, &catalogue{})
		wantSize(c, small)
		c.Put(class(`provider: {simulated: {size: small}}, zones: [{name: a, provider: {simulated: {size: gpu}}}, {name: b}]`))
		c.Settle()
		wantSize(c, gpu)
		c.WantIdle()
	})
	fc.Test(t, "once the cloud answers, and through an outage", func(_ *testing.T, c *fc.Cluster) {
		provider := &catalogue{}
		provider.down.Store(true)
		c.Put(class(`provider: {simulated: {size: gpu}}`))
		start(c, provider)
		wantSize(c, "False/CloudError 0 0 0 ")
		provider.down.Store(false)
		c.Pass(2 * time.Minute)
		wantSize(c, gpu)

		provider.down.Store(true)
		c.Pass(24 * time.Hour)
		c.Put(fc.Get[v1beta1.MachineClass](c, "class"))
		c.Settle()
		wantSize(c, gpu)
	})
	fc.Test(t, "for quota, in each size and fallback", func(t *testing.T, c *fc.Cluster) {
		c.Put(class(`provider: {simulated: {}}, sizes: [{name: s, provider: {simulated: {size: small}}}], fallbacks: [{name: f, provider: {simulated: {size: gpu}}}]`))
		start(c, &catalogue{})
		measured := fc.Get[v1beta1.MachineClass](c, "class")
		for fallback, want := range map[string]int64{"": 2, "f": 8} {
			spec, err := resolve.Class(&v1beta1.MachineSpec{Size: "s", Fallback: fallback}, measured, "a")
			if c.Must(err); new(resolve.Capacity(spec, measured)).Cpu().Value() != want {
				t.Errorf("with the fallback %q, the capacity is %v", fallback, resolve.Capacity(spec, measured))
			}
		}
	})
	fc.Test(t, "unless another controller-manager has its provider", func(_ *testing.T, c *fc.Cluster) {
		c.Put(class(`provider: {external: {name: pasture.example.com}}`))
		start(c, &catalogue{})
		c.WantWrites()
	})
}
