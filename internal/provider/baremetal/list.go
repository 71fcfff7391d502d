package baremetal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stmcginnis/gofish/redfish"
	"golang.org/x/sync/errgroup"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	listWorkers  = 32
	powerTimeout = 15 * time.Second
)

var states = map[redfish.PowerState]v1beta1.InstanceState{
	redfish.OnPowerState:          v1beta1.InstanceRunning,
	redfish.PoweringOffPowerState: v1beta1.InstanceRunning,
	redfish.PoweringOnPowerState:  v1beta1.InstanceStarting,
	redfish.OffPowerState:         v1beta1.InstanceStopped,
}

// List shows a host whose controller does not answer as Unknown, so that it hides no other.
func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	hosts, err := c.claims.Claimed(ctx, filter)
	if err != nil || len(hosts) == 0 {
		return nil, err
	}
	instances, failures := make([]cloud.Instance, len(hosts)), make([]error, len(hosts))
	var group errgroup.Group
	group.SetLimit(listWorkers)
	for i := range hosts {
		look := func() error {
			ctx, cancel := context.WithTimeout(ctx, powerTimeout)
			defer cancel()
			state := v1beta1.InstanceUnknown
			system, err := c.system(ctx, &hosts[i])
			if err == nil {
				state = cmp.Or(states[system.PowerState], state)
			}
			instances[i], failures[i] = c.claims.Instance(&hosts[i], state), hostError(&hosts[i], err)
			if cloud.KindOf(failures[i]) == cloud.Throttled {
				return failures[i]
			}
			return nil
		}
		group.Go(func() error { return cloud.Guard(look) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(failures, func(err error) bool { return cloud.KindOf(err) != cloud.Unauthorized }) {
		return nil, failures[0]
	}
	return instances, nil
}
