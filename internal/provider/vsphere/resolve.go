package vsphere

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"sync"
	"time"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// placement is where a spec's VMs run.
type placement struct {
	datacenter    *object.Datacenter
	folder        *object.Folder
	pool, cluster moref
}

// resolvedSpec is a spec with all its names looked up. Clones share it, and do not change it.
type resolvedSpec struct {
	*placement
	template                        moref
	snapshot, datastore, pod        *moref
	devices                         object.VirtualDeviceList
	networks                        []types.BaseVirtualDeviceBackingInfo
	storagePolicy                   []types.BaseVirtualMachineProfileSpec
	networkRefs                     []moref
	cpus, coresPerSocket, memoryMiB int32
}

func (v *vCenter) finder(datacenter *object.Datacenter) *find.Finder {
	return find.NewFinder(v.client).SetDatacenter(datacenter)
}

func (v *vCenter) placementOf(ctx context.Context, spec *v1beta1.VSphereSpec) (*placement, error) {
	return v.placements.get(fmt.Sprintf("%q", []string{spec.Datacenter, spec.Folder, spec.Cluster, spec.ResourcePool}), func() (*placement, error) {
		datacenter, err := findOne(ctx, "datacenter", "", spec.Datacenter, find.NewFinder(v.client).DatacenterList)
		if err != nil {
			return nil, err
		}
		finder, found := v.finder(datacenter), &placement{datacenter: datacenter}
		// Among the VM folders only, as folders of hosts and networks may have the same name.
		if found.folder, err = findOne(ctx, "folder", path.Join(datacenter.InventoryPath, "vm"), spec.Folder, finder.FolderList); err != nil {
			return nil, err
		}
		cluster, pool, err := findPool(ctx, finder, spec)
		if err != nil {
			return nil, err
		}
		owner, err := pool.Owner(ctx)
		if err != nil {
			return nil, lookupError("resourcePool", err)
		}
		found.pool, found.cluster = pool.Reference(), owner.Reference()
		return found, found.checkNesting(spec, cluster, pool)
	})
}

// findPool also returns the cluster, unless the spec names a resource pool alone.
func findPool(ctx context.Context, finder *find.Finder, spec *v1beta1.VSphereSpec) (cluster *object.ComputeResource, pool *object.ResourcePool, err error) {
	var root string
	if spec.Cluster != "" {
		cluster, err = findOne(ctx, "cluster", "", spec.Cluster, finder.ComputeResourceList)
	} else if spec.ResourcePool == "" {
		var all []*object.ComputeResource
		if all, err = finder.ComputeResourceList(ctx, "*"); err != nil {
			return nil, nil, lookupError("cluster", err)
		}
		cluster, err = only("cluster", "leaving it out", all)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case spec.ResourcePool == "":
		if pool, err = cluster.ResourcePool(ctx); err != nil {
			return nil, nil, lookupError("cluster", err)
		}
		return cluster, pool, nil
	case cluster != nil:
		root = path.Join(cluster.InventoryPath, "Resources")
	}
	pool, err = findOne(ctx, "resourcePool", root, spec.ResourcePool, finder.ResourcePoolList)
	return cluster, pool, err
}

func (v *vCenter) resolveSpec(ctx context.Context, spec *v1beta1.VSphereSpec) (*resolvedSpec, error) {
	key, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return v.blueprints.get(string(key), func() (*resolvedSpec, error) {
		placement, err := v.placementOf(ctx, spec)
		if err != nil {
			return nil, err
		}
		plan := &resolvedSpec{placement: placement}
		for _, step := range []func(context.Context, *v1beta1.VSphereSpec, *resolvedSpec) error{v.findTemplate, v.findStorage, v.findStoragePolicy, v.findNetworks, v.checkReach, v.checkPlacement, v.checkTags} {
			if err := step(ctx, spec, plan); err != nil {
				return nil, err
			}
		}
		return plan, nil
	})
}

func (v *vCenter) findTemplate(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	template, err := findOne(ctx, "template", "", spec.Template, v.finder(plan.datacenter).VirtualMachineList)
	if err != nil {
		return err
	}
	hardware, snapshots, err := v.readSource(ctx, template.Reference(), spec.Template)
	if err != nil {
		return err
	}
	if spec.CloneMode == v1beta1.VSphereLinkedClone {
		if plan.snapshot, err = findSnapshot(snapshots, spec); err != nil {
			return err
		}
		var snapshot mo.VirtualMachineSnapshot
		if err := template.Properties(ctx, *plan.snapshot, []string{"config.hardware"}, &snapshot); err != nil {
			return lookupError("snapshot", err)
		}
		hardware = snapshot.Config.Hardware
	}
	plan.template, plan.devices, plan.cpus, plan.memoryMiB = template.Reference(), hardware.Device, hardware.NumCPU, hardware.MemoryMB
	if hardware.NumCoresPerSocket != nil {
		plan.coresPerSocket = *hardware.NumCoresPerSocket
	}
	return nil
}

// readSource rejects a Machine's instance, whose disks and user data the clone would have.
func (v *vCenter) readSource(ctx context.Context, source moref, name string) (hardware types.VirtualHardware, snapshots types.VirtualMachineSnapshotInfo, _ error) {
	objects, err := v.retrieve(ctx, these([]moref{source}, "config.hardware", "config.template", "snapshot", ownerTagPath))
	if err != nil {
		return hardware, snapshots, lookupError("template", err)
	}
	vms, err := vmsOf(objects)
	if err != nil {
		return hardware, snapshots, err
	}
	if vm := vms[source]; vm != nil && vm.Key != "" && !vm.template {
		return hardware, snapshots, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.template: %s has a Machine's ownership marker; to clone it, convert it to a template", name)
	}
	for _, content := range objects {
		if err := cmp.Or(withheld(content, "config.hardware"), withheld(content, "snapshot")); err != nil {
			return hardware, snapshots, lookupError("template", err)
		}
		hardware, snapshots = propertyOf[types.VirtualHardware](content, "config.hardware"), propertyOf[types.VirtualMachineSnapshotInfo](content, "snapshot")
	}
	if hardware.NumCPU == 0 {
		return hardware, snapshots, fmt.Errorf("vCenter cannot read the template %s", name)
	}
	return hardware, snapshots, nil
}

func findSnapshot(info types.VirtualMachineSnapshotInfo, spec *v1beta1.VSphereSpec) (*moref, error) {
	if info.CurrentSnapshot == nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.cloneMode: a linked clone needs a snapshot, and %s has none", spec.Template)
	}
	if spec.Snapshot == "" {
		return info.CurrentSnapshot, nil
	}
	named := snapshotsNamed(info.RootSnapshotList, spec.Snapshot)
	if len(named) != 1 {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.snapshot: %s has %d snapshots named %q", spec.Template, len(named), spec.Snapshot)
	}
	return &named[0], nil
}

func snapshotsNamed(trees []types.VirtualMachineSnapshotTree, name string) (named []moref) {
	for _, tree := range trees {
		if tree.Name == name {
			named = append(named, tree.Snapshot)
		}
		named = append(named, snapshotsNamed(tree.ChildSnapshotList, name)...)
	}
	return named
}

func (v *vCenter) findStorage(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	if spec.Datastore != "" {
		datastore, err := findOne(ctx, "datastore", "", spec.Datastore, v.finder(plan.datacenter).DatastoreList)
		if err != nil {
			return err
		}
		plan.datastore = new(datastore.Reference())
	}
	if spec.DatastoreCluster != "" {
		pod, err := findOne(ctx, "datastoreCluster", "", spec.DatastoreCluster, v.finder(plan.datacenter).DatastoreClusterList)
		if err != nil {
			return err
		}
		plan.pod = new(pod.Reference())
	}
	return nil
}

func (v *vCenter) findNetworks(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	for i, wanted := range spec.Networks {
		field := fmt.Sprintf("networks[%d].name", i)
		network, err := findOne(ctx, field, "", wanted.Name, v.finder(plan.datacenter).NetworkList)
		if err != nil {
			return err
		}
		if _, isSwitch := network.(*object.DistributedVirtualSwitch); isSwitch {
			return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.%s: %s is a switch; name one of its port groups", field, wanted.Name)
		}
		backing, err := network.EthernetCardBackingInfo(ctx)
		if err != nil {
			return lookupError(field, err)
		}
		plan.networks, plan.networkRefs = append(plan.networks, backing), append(plan.networkRefs, network.Reference())
	}
	return nil
}

// lookupsLast is how long a template that was replaced under its name may still be cloned.
const lookupsLast = time.Minute

// cache keeps successful lookups. It makes one at a time, so that the Machines of a set share the first.
type cache[T any] struct {
	mu      sync.Mutex
	entries map[string]cached[T]
}

type cached[T any] struct {
	value T
	at    time.Time
}

func (c *cache[T]) get(key string, look func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, entry cached[T]) bool { return time.Since(entry.at) > lookupsLast })
	if entry, ok := c.entries[key]; ok {
		return entry.value, nil
	}
	value, err := look()
	if err == nil {
		if c.entries == nil {
			c.entries = map[string]cached[T]{}
		}
		c.entries[key] = cached[T]{value, time.Now()}
	}
	return value, err
}

func (c *cache[T]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
}
