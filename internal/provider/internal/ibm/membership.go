package ibm

import (
	"context"
	"fmt"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Balanced are the steps of a cloud whose instances join load balancers by their first address.
type Balanced[T any] struct {
	*lifecycle.Driver[T]
	// Balancers returns the client of the VPC API that has them.
	Balancers func() (*Client, error)
	// Pools returns those that a config names.
	Pools func(*v1beta1.ProviderSpec) []Pool
}

// JoinLoadBalancers implements cloud.LoadBalancer.
func (b Balanced[T]) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return b.setMembership(ctx, ref, true)
}

// LeaveLoadBalancers implements cloud.LoadBalancer.
func (b Balanced[T]) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return b.setMembership(ctx, ref, false)
}

// Delete leaves the load balancers first. Their members are addresses, which get new owners.
func (b Balanced[T]) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	if progress, err := b.LeaveLoadBalancers(ctx, ref); err != nil || !progress.Done {
		return progress, err
	}
	return b.Driver.Delete(ctx, ref)
}

func (b Balanced[T]) setMembership(ctx context.Context, ref cloud.Ref, member bool) (cloud.Progress, error) {
	if ref.Config == nil || len(b.Pools(ref.Config)) == 0 || (ref.ProviderID == "" && !member) {
		return cloud.Progress{Done: true}, nil
	}
	s, err := b.Current(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case s != nil && s.Blind != nil:
		return cloud.Progress{}, s.Blind
	case (s == nil || len(s.Addresses) == 0) && member:
		return cloud.Progress{}, fmt.Errorf("there is no instance %s with an address", ref.ProviderID)
	case s == nil || len(s.Addresses) == 0:
		return cloud.Progress{Done: true}, nil
	}
	vpc, err := b.Balancers()
	if err != nil && !member {
		// Where there is no VPC to call, nothing has joined.
		return cloud.Progress{Done: true}, nil
	}
	if err != nil {
		return cloud.Progress{}, err
	}
	return SetMembership(ctx, vpc, b.Pools(ref.Config), s.Addresses[0].Address, member)
}
