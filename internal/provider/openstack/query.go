package openstack

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// consoleLines is more than MaxConsoleBytes has of a console's usual lines.
const consoleLines = 4000

// ConsoleOutput implements cloud.ConsoleReader.
func (c *connection) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	s, err := c.Existing(ctx, ref)
	if err != nil {
		return nil, err
	}
	output, err := servers.ShowConsoleOutput(ctx, c.compute, s.ID, servers.ShowConsoleOutputOpts{Length: consoleLines}).Extract()
	return []byte(output), explain("reading the console", err)
}

// Check implements cloud.Checker.
func (c *connection) Check(ctx context.Context, ref cloud.Ref) (checked []string, _ error) {
	spec := ref.Config.OpenStack
	if spec.Image != "" {
		if _, err := c.findImage(ctx, spec.Image); err != nil {
			return nil, err
		}
		checked = append(checked, "image")
	}
	wanted, groups := spec.Ports, slices.Clone(spec.SecurityGroups)
	if len(wanted) == 0 {
		wanted = []v1beta1.OpenStackPort{{}}
	}
	for _, port := range wanted {
		if err := c.placePort(ctx, &ports.CreateOpts{}, port); err != nil {
			return checked, err
		}
		groups = append(groups, port.SecurityGroups...)
	}
	if _, err := c.securityGroupIDs(ctx, groups); err != nil {
		return checked, err
	}
	return append(checked, "network"), nil
}
