package gcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var done = cloud.Progress{Done: true}

func (p *project) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return p.setMembership(ctx, ref, true)
}

func (p *project) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return p.setMembership(ctx, ref, false)
}

// setMembership starts the first change that is needed, and is done when none is.
func (p *project) setMembership(ctx context.Context, ref cloud.Ref, member bool) (cloud.Progress, error) {
	m, err := p.locate(ref)
	if err != nil && member {
		return cloud.Progress{}, err
	}
	// What could not be located has joined nothing, and must not block its Machine's deletion.
	if err != nil || len(m.spec.TargetPools)+len(m.spec.InstanceGroups) == 0 || (ref.ProviderID == "" && !member) {
		return done, nil
	}
	return m.after(ctx, func(ctx context.Context) (cloud.Progress, error) {
		found, err := m.read(ctx)
		switch foreign := found != nil && !ref.Owns(found.Labels); {
		case err != nil:
			return cloud.Progress{}, err
		case member && (foreign || found == nil):
			return cloud.Progress{}, fmt.Errorf("there is no instance with the key %s", ref.Key)
		case foreign:
			return done, nil
		}
		progress, err := m.setInPools(ctx, member)
		for _, group := range m.spec.InstanceGroups {
			if err == nil && progress.Done {
				progress, err = m.setInGroup(ctx, group, member)
			}
			if err == nil && progress.Done && member && group.BackendService != "" {
				progress, err = m.addBackend(ctx, group)
			}
		}
		return progress, err
	})
}

func (m *machine) references() []*compute.InstanceReference {
	return []*compute.InstanceReference{{Instance: m.zonal("instances", m.name)}}
}

func (m *machine) isThis(url string) bool {
	return strings.HasSuffix(url, m.zonal("instances", m.name))
}

func (m *machine) setInPools(ctx context.Context, member bool) (cloud.Progress, error) {
	pools, region := m.api.TargetPools, regionOf(m.zone)
	for _, name := range m.spec.TargetPools {
		pool, err := do(pools.Get(m.id, region, name).Context(ctx))
		switch {
		case isAbsent(err) && !member:
		case err != nil:
			return cloud.Progress{}, fmt.Errorf("reading the target pool: %w", err)
		case slices.ContainsFunc(pool.Instances, m.isThis) == member:
		case member:
			return started(do(pools.AddInstance(m.id, region, name, &compute.TargetPoolsAddInstanceRequest{Instances: m.references()}).Context(ctx)))
		default:
			return started(do(pools.RemoveInstance(m.id, region, name, &compute.TargetPoolsRemoveInstanceRequest{Instances: m.references()}).Context(ctx)))
		}
	}
	return done, nil
}

func (m *machine) setInGroup(ctx context.Context, group v1beta1.GCPInstanceGroup, member bool) (cloud.Progress, error) {
	groups, present := m.api.InstanceGroups, false
	err := typed(groups.ListInstances(m.id, m.zone, group.Name, &compute.InstanceGroupsListInstancesRequest{InstanceState: "ALL"}).
		Pages(ctx, func(page *compute.InstanceGroupsListInstances) error {
			present = present || slices.ContainsFunc(page.Items, func(item *compute.InstanceWithNamedPorts) bool { return m.isThis(item.Instance) })
			return nil
		}))
	switch {
	case isAbsent(err) && member:
		return started(do(groups.Insert(m.id, m.zone, &compute.InstanceGroup{Name: group.Name}).Context(ctx)))
	case err != nil && !isAbsent(err):
		return cloud.Progress{}, fmt.Errorf("reading the instance group: %w", err)
	case present == member:
		return done, nil
	case member:
		return started(do(groups.AddInstances(m.id, m.zone, group.Name, &compute.InstanceGroupsAddInstancesRequest{Instances: m.references()}).Context(ctx)))
	}
	return started(do(groups.RemoveInstances(m.id, m.zone, group.Name, &compute.InstanceGroupsRemoveInstancesRequest{Instances: m.references()}).Context(ctx)))
}

// addBackend comes after the group's first member, which gives the group the network that a backend needs.
func (m *machine) addBackend(ctx context.Context, group v1beta1.GCPInstanceGroup) (cloud.Progress, error) {
	services, region, url := m.api.RegionBackendServices, regionOf(m.zone), m.zonal("instanceGroups", group.Name)
	service, err := do(services.Get(m.id, region, group.BackendService).Context(ctx))
	if err != nil {
		return cloud.Progress{}, fmt.Errorf("reading the backend service: %w", err)
	}
	if slices.ContainsFunc(service.Backends, func(backend *compute.Backend) bool { return strings.HasSuffix(backend.Group, url) }) {
		return done, nil
	}
	patch := &compute.BackendService{Fingerprint: service.Fingerprint, Backends: append(service.Backends, &compute.Backend{Group: url, BalancingMode: "CONNECTION"})}
	return started(do(services.Patch(m.id, region, group.BackendService, patch).Context(ctx)))
}
