package vsphere

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Check implements cloud.Checker.
func (v *vCenter) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	spec, err := specOf(ref.Config)
	if err == nil {
		_, err = v.resolveSpec(ctx, spec)
	}
	if err != nil {
		return nil, classify(err)
	}
	return []string{"placement", "template", "storage", "network"}, nil
}

// checkNesting rejects a full path or an ID that leads out of the datacenter or the cluster. The VM would run in one
// place, and its Node be labelled with another.
func (p *placement) checkNesting(spec *v1beta1.VSphereSpec, cluster *object.ComputeResource, pool *object.ResourcePool) error {
	if cluster != nil && cluster.Reference() != p.cluster {
		return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.resourcePool: %s is not in the cluster %s; give its name below the cluster, or override it in each zone", spec.ResourcePool, spec.Cluster)
	}
	paths := [][2]string{{"folder", p.folder.InventoryPath}, {"resourcePool", pool.InventoryPath}}
	if cluster != nil {
		paths[1] = [2]string{"cluster", cluster.InventoryPath}
	}
	for _, given := range paths {
		if !strings.HasPrefix(given[1], p.datacenter.InventoryPath+"/") {
			return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.%s: %s is not in the datacenter %s", given[0], given[1], spec.Datacenter)
		}
	}
	return nil
}

// checkReach rejects a datastore or a network that no host of the cluster has. vCenter would clone the VM all the
// same, with an adapter that cannot connect.
func (v *vCenter) checkReach(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	if plan.datastore == nil && len(plan.networkRefs) == 0 {
		return nil
	}
	var cluster mo.ComputeResource
	if err := object.NewComputeResource(v.client, plan.cluster).Properties(ctx, plan.cluster, []string{"name", "datastore", "network"}, &cluster); err != nil {
		return lookupError("cluster", err)
	}
	// A cluster that shows none has no connected host, which is a lack of capacity and no mistake.
	lacks := func(has []moref, wanted moref) bool { return len(has) > 0 && !slices.Contains(has, wanted) }
	if plan.datastore != nil && lacks(cluster.Datastore, *plan.datastore) {
		return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.datastore: no host of the cluster %s has %s", cluster.Name, spec.Datastore)
	}
	for i, network := range plan.networkRefs {
		if lacks(cluster.Network, network) {
			return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.networks[%d].name: no host of the cluster %s has %s", i, cluster.Name, spec.Networks[i].Name)
		}
	}
	return nil
}
