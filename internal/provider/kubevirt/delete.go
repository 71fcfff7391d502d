package kubevirt

import (
	"context"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete implements cloud.Cloud. The VM owns its instance, disks and Secret, and is deleted in the
// foreground, so it is the last to be deleted. Volumes that a CSI driver plugged in are not its own.
func (i *infra) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	vm, err := i.getVM(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	if vm == nil || !ref.Owns(vm.Labels) {
		return cloud.Progress{Done: true}, nil
	}
	return cloud.Wait(pollInterval, ""), i.deleteVM(ctx, vm)
}

func (i *infra) deleteVM(ctx context.Context, vm *virt.VirtualMachine) error {
	if vm.DeletionTimestamp != nil {
		return nil
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground), Preconditions: &metav1.Preconditions{UID: &vm.UID}}
	if err := restapi.IgnoreNotFound(i.api.JSON(ctx, http.MethodDelete, i.path(virtAPI, "virtualmachines", vm.Name), options, nil)); err != nil {
		return fmt.Errorf("deleting VirtualMachine %s: %w", vm.Name, err)
	}
	return nil
}

// Reboot implements cloud.Rebooter.
func (i *infra) Reboot(ctx context.Context, ref cloud.Ref) error {
	vm, err := i.getVM(ctx, ref)
	if err != nil {
		return err
	}
	if vm == nil || !ref.Owns(vm.Labels) {
		return fmt.Errorf("there is no VirtualMachine %s of this Machine", ref.Name)
	}
	action := "restart"
	if vm.Status.PrintableStatus == virt.VirtualMachineStatusStopped {
		action = "start"
	}
	// These routes declare no type of reply, so virt-api answers 406 unless any is accepted.
	header := http.Header{"Accept": {"application/json, */*"}, "Content-Type": {"application/json"}}
	if _, _, err := i.api.Do(ctx, http.MethodPut, i.path(actionsAPI, "virtualmachines", vm.Name)+"/"+action, header, []byte("{}")); err != nil {
		return fmt.Errorf("asking VirtualMachine %s to %s: %w", vm.Name, action, err)
	}
	return nil
}

// Adopt implements cloud.Adopter. It leaves the VM's template alone, as a change to that asks for a restart.
func (i *infra) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	vm, err := i.getVM(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case vm == nil:
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "there is no VirtualMachine %s in the namespace %s", ref.ProviderID, i.namespace)
	case ref.Owns(vm.Labels):
	case vm.Labels[cloud.TagKey] != "":
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "VirtualMachine %s already carries the key %s", vm.Name, vm.Labels[cloud.TagKey])
	default:
		patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: vm.ResourceVersion, Labels: ownership(ref.Identity), Annotations: ref.Tags()}}
		if err := i.api.JSON(ctx, http.MethodPatch, i.path(virtAPI, "virtualmachines", vm.Name), patch, vm); err != nil {
			return cloud.Progress{}, fmt.Errorf("labelling VirtualMachine %s: %w", vm.Name, err)
		}
	}
	instance, err := i.describe(ctx, vm)
	return cloud.Progress{Done: err == nil, Instance: instance}, err
}

// Release implements cloud.Releaser.
func (i *infra) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	vm, err := i.getVM(ctx, ref)
	if err != nil || vm == nil || !ref.Owns(vm.Labels) {
		return cloud.Progress{Done: err == nil}, err
	}
	// In a merge patch, null removes a key.
	type keys map[string]*string
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
			Labels          keys   `json:"labels"`
			Annotations     keys   `json:"annotations"`
		} `json:"metadata"`
	}
	removed := keys{}
	for _, key := range cloud.TagKeys() {
		removed[key] = nil
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Labels, patch.Metadata.Annotations = vm.ResourceVersion, removed, removed
	if err := i.api.JSON(ctx, http.MethodPatch, i.path(virtAPI, "virtualmachines", vm.Name), patch, vm); err != nil {
		return cloud.Progress{}, fmt.Errorf("removing the labels of VirtualMachine %s: %w", vm.Name, err)
	}
	return cloud.Progress{Done: true}, nil
}
