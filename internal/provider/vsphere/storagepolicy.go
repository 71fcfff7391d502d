package vsphere

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/pbm"
	pbmmethods "github.com/vmware/govmomi/pbm/methods"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// findStoragePolicy comes after other look-ups, which have renewed the session that the policy service shares.
func (v *vCenter) findStoragePolicy(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	if spec.StoragePolicy == "" {
		return nil
	}
	policies, err := v.readStoragePolicies(ctx)
	if err != nil {
		return fmt.Errorf("reading the storage policies: %w", err)
	}
	i := slices.IndexFunc(policies, func(p pbmtypes.BasePbmProfile) bool { return p.GetPbmProfile().Name == spec.StoragePolicy })
	if i < 0 {
		return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.storagePolicy: vCenter has no policy named %q", spec.StoragePolicy)
	}
	plan.storagePolicy = []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: policies[i].GetPbmProfile().ProfileId.UniqueId}}
	return nil
}

func (v *vCenter) readStoragePolicies(ctx context.Context) ([]pbmtypes.BasePbmProfile, error) {
	// pbm.NewClient would make its first call past the account's transport.
	transport := v.client.NewServiceClient(pbm.Path, pbm.Namespace)
	transport.Cookie = v.client.SessionCookie
	transport.Transport, transport.Timeout, transport.CheckRedirect = v.client.Transport, v.client.Timeout, v.client.CheckRedirect
	content, err := pbmmethods.PbmRetrieveServiceContent(ctx, transport, &pbmtypes.PbmRetrieveServiceContent{This: pbm.ServiceInstance})
	if err != nil {
		return nil, err
	}
	service := &pbm.Client{Client: transport, ServiceContent: content.Returnval, RoundTripper: transport}
	storage := pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)}
	ids, err := service.QueryProfile(ctx, storage, string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return service.RetrieveContent(ctx, ids)
}

// applyStoragePolicy names each disk, since a disk would otherwise get its datastore's default policy.
func applyStoragePolicy(clone *types.VirtualMachineCloneSpec, plan *resolvedSpec) {
	if plan.storagePolicy == nil || plan.datastore == nil {
		return
	}
	clone.Location.Profile, clone.Config.VmProfile = plan.storagePolicy, plan.storagePolicy
	for _, change := range clone.Config.DeviceChange {
		if _, isDisk := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); isDisk {
			change.GetVirtualDeviceConfigSpec().Profile = plan.storagePolicy
		}
	}
	for _, disk := range disksOf(plan.devices) {
		clone.Location.Disk = append(clone.Location.Disk, types.VirtualMachineRelocateSpecDiskLocator{
			DiskId: disk.Key, Datastore: *plan.datastore, DiskMoveType: clone.Location.DiskMoveType, Profile: plan.storagePolicy,
		})
	}
}
