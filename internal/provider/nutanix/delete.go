package nutanix

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Destroy implements lifecycle.Client. Volume groups, which contain persistent volumes, are detached first.
func (p *prism) Destroy(ctx context.Context, s server) error {
	// A VM takes one change at a time.
	if ptr.Deref(ptr.Deref(s.Native.Status, v3.VMDefStatus{}).State, "") == "PENDING" {
		return nil
	}
	disks := ptr.Deref(ptr.Deref(s.Native.Spec, v3.VM{}).Resources, v3.VMResources{}).DiskList
	if slices.ContainsFunc(disks, func(disk *v3.VMDisk) bool { return disk.VolumeGroupReference != nil }) {
		return p.update(ctx, s, "detaching volume groups from", func(_, resources object) {
			disks, _ := resources["disk_list"].([]any)
			resources["disk_list"] = slices.DeleteFunc(disks, func(disk any) bool { return asObject(disk)["volume_group_reference"] != nil })
		})
	}
	if err := restapi.IgnoreNotFound(p.api.JSON(ctx, http.MethodDelete, vmPath(s.ID), nil, nil)); err != nil {
		return fmt.Errorf("deleting VM %s: %w", s.Name, err)
	}
	return nil
}

// DeleteDependents implements lifecycle.Client. Disks and adapters are deleted with the VM.
func (p *prism) DeleteDependents(ctx context.Context, ref cloud.Ref, survivors []server) (bool, error) {
	if len(survivors) > 0 {
		return true, nil
	}
	err := p.release(ctx, ref.Identity)
	return err == nil, err
}
