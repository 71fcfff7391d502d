package kubevirt

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// List implements cloud.Cloud.
func (i *infra) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	vms, err := listAll[virt.VirtualMachine](ctx, i, "virtualmachines", cloud.TagInstallation+"="+filter.Installation)
	if err != nil || len(vms) == 0 {
		return nil, err
	}
	// The running instance of an adopted VM has no label of ours.
	vmis, err := listAll[virt.VirtualMachineInstance](ctx, i, "virtualmachineinstances", "")
	if err != nil {
		return nil, err
	}
	running := map[string]*virt.VirtualMachineInstance{}
	for index := range vmis {
		running[vmis[index].Name] = &vmis[index]
	}
	var instances []cloud.Instance
	for index := range vms {
		instances = append(instances, *instanceOf(&vms[index], running[vms[index].Name]))
	}
	return instances, nil
}

func listAll[T any](ctx context.Context, i *infra, resource, selector string) ([]T, error) {
	var all []T
	for query := (url.Values{"labelSelector": {selector}, "limit": {"500"}}); ; {
		var page struct {
			metav1.ListMeta `json:"metadata"`
			Items           []T `json:"items"`
		}
		if err := i.api.JSON(ctx, http.MethodGet, i.path(virtAPI, resource, "")+"?"+query.Encode(), nil, &page); err != nil {
			return nil, fmt.Errorf("listing KubeVirt's %s: %w", resource, err)
		}
		if all = append(all, page.Items...); page.Continue == "" {
			return all, nil
		}
		query.Set("continue", page.Continue)
	}
}

// getVM returns the VM that ref names, whoever owns it, or nil.
func (i *infra) getVM(ctx context.Context, ref cloud.Ref) (*virt.VirtualMachine, error) {
	name := ref.Name
	if ref.ProviderID != "" {
		var ok bool
		if name, ok = strings.CutPrefix(ref.ProviderID, providerIDPrefix); !ok || name == "" {
			return nil, nil
		}
	}
	vm, err := restapi.Get[virt.VirtualMachine](ctx, i.api, i.path(virtAPI, "virtualmachines", name))
	if err != nil {
		return nil, fmt.Errorf("reading VirtualMachine %s: %w", name, err)
	}
	return vm, nil
}

func (i *infra) describe(ctx context.Context, vm *virt.VirtualMachine) (*cloud.Instance, error) {
	vmi, err := restapi.Get[virt.VirtualMachineInstance](ctx, i.api, i.path(virtAPI, "virtualmachineinstances", vm.Name))
	if err != nil {
		return nil, fmt.Errorf("reading VirtualMachineInstance %s: %w", vm.Name, err)
	}
	return instanceOf(vm, vmi), nil
}

func instanceOf(vm *virt.VirtualMachine, vmi *virt.VirtualMachineInstance) *cloud.Instance {
	instance := &cloud.Instance{
		Identity: cloud.IdentityOf(vm.Annotations), ID: string(vm.UID), ProviderID: providerIDPrefix + vm.Name, Name: vm.Name, State: stateOf(vm, vmi),
	}
	instance.Installation, instance.Key = vm.Labels[cloud.TagInstallation], vm.Labels[cloud.TagKey]
	if vm.Spec.Instancetype != nil {
		instance.Type = vm.Spec.Instancetype.Name
	}
	if vmi == nil {
		return instance
	}
	for _, adapter := range vmi.Status.Interfaces {
		// The guest agent also reports the guest's own interfaces, which have no name here.
		if adapter.Name == "" {
			continue
		}
		for _, text := range adapter.IPs {
			if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() {
				instance.Addresses = append(instance.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()})
			}
		}
	}
	return instance
}

func stateOf(vm *virt.VirtualMachine, vmi *virt.VirtualMachineInstance) v1beta1.InstanceState {
	switch {
	case vm.DeletionTimestamp != nil:
		return v1beta1.InstanceTerminating
	case vmi != nil && vmi.Status.Phase == virt.Running:
		return v1beta1.InstanceRunning
	case vmi != nil && vmi.Status.Phase == virt.Unknown, vm.Status.PrintableStatus == virt.VirtualMachineStatusUnknown:
		return v1beta1.InstanceUnknown
	case vm.Status.PrintableStatus == virt.VirtualMachineStatusStopped && (vmi == nil || vmi.IsFinal()):
		return v1beta1.InstanceStopped
	}
	return v1beta1.InstanceStarting
}
