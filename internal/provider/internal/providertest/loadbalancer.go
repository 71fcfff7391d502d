package providertest

import (
	"context"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Join drives JoinLoadBalancers, and ends the test on an error.
func (m *Machine) Join() {
	m.t.Helper()
	m.balance(cloud.LoadBalancer.JoinLoadBalancers)
}

// Leave drives LeaveLoadBalancers, and ends the test on an error.
func (m *Machine) Leave() {
	m.t.Helper()
	m.balance(cloud.LoadBalancer.LeaveLoadBalancers)
}

func (m *Machine) balance(step func(cloud.LoadBalancer, context.Context, cloud.Ref) (cloud.Progress, error)) {
	m.t.Helper()
	balancer := m.Cloud.(cloud.LoadBalancer)
	if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return step(balancer, m.t.Context(), ref) }); err != nil {
		m.t.Fatalf("changing the load balancers: %v", err)
	}
}
