package registry

import (
	"context"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestACreateSeesOneVersionOfEachOtherResource(t *testing.T) {
	c := newClient(t)
	ofMachine, ofAccount := withLookups(t.Context(), "machines"), withLookups(t.Context(), "cloudaccounts")
	for _, ctx := range []context.Context{ofMachine, ofAccount} {
		first, err := Get[*v1beta1.CloudAccount](ctx, c.registry, "", "lab")
		c.must(err)
		first.Spec.Region = "changed by a caller"
	}
	c.patch("cloudaccounts", "lab", "spec: {paused: true}")
	for ctx, paused := range map[context.Context]bool{ofMachine: false, ofAccount: true, t.Context(): true} {
		account, err := Get[*v1beta1.CloudAccount](ctx, c.registry, "", "lab")
		if c.must(err); account.Spec.Paused != paused || account.Spec.Region != "" {
			t.Errorf("it reads %+v, and paused should be %v", account.Spec, paused)
		}
	}
}
