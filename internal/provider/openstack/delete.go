package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Destroy(ctx context.Context, s server) error {
	// A cloud that keeps deleted servers for a while keeps their ports and volumes attached too.
	if s.Native.Status == "SOFT_DELETED" {
		return restapi.IgnoreNotFound(explain("deleting the server", servers.ForceDelete(ctx, c.compute, s.ID).ExtractErr()))
	}
	return restapi.IgnoreNotFound(explain("deleting the server", servers.Delete(ctx, c.compute, s.ID).ExtractErr()))
}

func (c *connection) DeleteDependents(ctx context.Context, ref cloud.Ref, survivors []server) (bool, error) {
	survives := func(serverID string) bool {
		return slices.ContainsFunc(survivors, func(s server) bool { return s.ID == serverID })
	}
	// Members are removed before their addresses, which the next port may get.
	if ref.Config != nil {
		if progress, err := c.LeaveLoadBalancers(ctx, ref); err != nil || !progress.Done {
			return false, err
		}
	}
	if done, err := c.deleteNetworking(ctx, ref, survives); err != nil || !done {
		return false, err
	}
	if err := c.deleteServerGroups(ctx, ref); err != nil {
		return false, err
	}
	return c.deleteVolumes(ctx, ref, survives)
}

func (c *connection) deleteNetworking(ctx context.Context, ref cloud.Ref, survives func(serverID string) bool) (bool, error) {
	own, err := c.ownPorts(ctx, ref.Identity)
	if err != nil {
		return false, err
	}
	var doomed []ports.Port
	kept := map[string]bool{}
	for _, port := range own {
		if survives(port.DeviceID) {
			kept[port.ID] = true
			continue
		}
		if free, err := c.releasePort(ctx, ref, port); err != nil || !free {
			return false, err
		}
		doomed = append(doomed, port)
	}

	ips, err := c.ownFloatingIPs(ctx, ref.Identity)
	if err != nil && !lacksExtension(err) {
		return false, err
	}
	for _, ip := range ips {
		if kept[ip.PortID] {
			continue
		}
		if err := explain("releasing the floating IP", floatingips.Delete(ctx, c.network, ip.ID).ExtractErr()); restapi.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	for _, port := range doomed {
		if err := c.deletePort(ctx, port.ID); err != nil {
			return false, err
		}
	}
	return true, nil
}

// releasePort reports whether no server has the port. Neutron would delete it from under one. Ours can
// still have it where List calls do not show it: when it is new, or only soft-deleted.
func (c *connection) releasePort(ctx context.Context, ref cloud.Ref, port ports.Port) (bool, error) {
	if port.DeviceID == "" {
		return true, nil
	}
	holder, err := c.Get(ctx, port.DeviceID)
	switch {
	case err != nil || holder == nil:
		return err == nil, err
	case ref.Owns(holder.Tags()) && (ref.ProviderID == "" || holder.ID == c.ID(ref)):
		return false, c.Destroy(ctx, *holder)
	}
	return false, fmt.Errorf("the port %s is attached to the server %s; detach it, or change its description to keep it", port.ID, holder.ID)
}

func (c *connection) deletePort(ctx context.Context, id string) error {
	parents, err := c.trunksOf(ctx, id)
	if err != nil && !lacksExtension(err) {
		return err
	}
	for _, trunk := range parents {
		if err := explain("deleting the trunk", trunks.Delete(ctx, c.network, trunk.ID).ExtractErr()); restapi.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return restapi.IgnoreNotFound(explain("deleting the port "+id, ports.Delete(ctx, c.network, id).ExtractErr()))
}

// lacksExtension reports whether a List call failed because this Neutron has no such sort of resource.
func lacksExtension(err error) bool { return restapi.NotFound(err) }
