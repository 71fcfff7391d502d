package azure

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// tagAdopted marks a dependent resource that is deleted with a VM although its name does not say so.
const tagAdopted = "remuda-adopted"

// adoptionMark contains the resource's own name, so that it is void on a copy.
func adoptionMark(vm, resource string) string { return strings.ToLower(vm + "/" + resource) }

func (s *subscription) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	m, err := s.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	vm, err := m.readVM(ctx)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case vm == nil || provisioningState(vm) == "Deleting" || !s.isHere(vm.Location):
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "there is no VM %s in the resource group %s and the location %s", m.name, m.group, s.location)
	case m.owns(vm.Tags):
		return m.complete(ctx, vm)
	case get(vm.Tags[cloud.TagKey]) != "":
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the VM %s carries the key of another Machine", m.name)
	}
	return m.tagAll(ctx, vm, ref.Identity)
}

// Release implements cloud.Releaser.
func (s *subscription) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	m, err := s.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	vm, err := m.readVM(ctx)
	if err != nil || vm == nil || !m.owns(vm.Tags) {
		return cloud.Progress{Done: err == nil}, err
	}
	return m.tagAll(ctx, vm, cloud.Identity{})
}

// tagAll gives a VM and its dependent resources an identity, or with an empty one takes the Machine's away.
func (m *machine) tagAll(ctx context.Context, vm *armcompute.VirtualMachine, id cloud.Identity) (cloud.Progress, error) {
	attached, err := m.readNetwork(ctx, vm)
	if err != nil {
		return cloud.Progress{}, err
	}
	// The VM comes last, because its tags say that the change is complete.
	for _, resource := range slices.Concat(interfaceIDs(vm), attached.publicIPIDs(vm), m.ownDiskIDs(vm), []*string{vm.ID}) {
		if err := m.tag(ctx, get(resource), id); isBusy(err) {
			break
		} else if err != nil {
			return cloud.Progress{}, fmt.Errorf("tagging %s: %w", path.Base(get(resource)), err)
		}
	}
	return cloud.Wait(networkPoll, ""), nil
}

// ownDiskIDs leaves out the disks that were attached to the VM and not created with it, such as persistent volumes.
func (m *machine) ownDiskIDs(vm *armcompute.VirtualMachine) (ids []*string) {
	storage := get(get(vm.Properties).StorageProfile)
	if system := get(storage.OSDisk); system.DiffDiskSettings == nil && get(system.ManagedDisk).ID != nil {
		ids = append(ids, system.ManagedDisk.ID)
	}
	for _, disk := range storage.DataDisks {
		configured := slices.ContainsFunc(m.spec.DataDisks, func(d v1beta1.AzureDataDisk) bool { return d.LUN == get(disk.Lun) && !d.Retain })
		if configured && get(disk.CreateOption) == armcompute.DiskCreateOptionTypesEmpty && get(disk.ManagedDisk).ID != nil {
			ids = append(ids, disk.ManagedDisk.ID)
		}
	}
	return ids
}

// tag reads first, because a PATCH replaces all tags.
func (m *machine) tag(ctx context.Context, id string, identity cloud.Identity) error {
	var found sideResource
	if err := m.manager.call(ctx, http.MethodGet, m.urlOf(id), nil, &found); err != nil || m.ref.Owns(found.Tags) == (identity.Key != "") {
		return err
	}
	tags := map[string]string{}
	maps.Copy(tags, found.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return key == tagAdopted || slices.Contains(cloud.TagKeys(), key) })
	maps.Copy(tags, identity.Tags())
	if identity.Key != "" && !hasType(id, typeVM) {
		tags[tagAdopted] = adoptionMark(m.name, found.Name)
	}
	return m.manager.call(ctx, http.MethodPatch, m.urlOf(id), map[string]map[string]string{"tags": tags}, nil)
}
