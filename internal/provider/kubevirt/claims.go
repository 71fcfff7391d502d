package kubevirt

import (
	"context"
	"encoding/json"
	"slices"

	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// sidecarsAnnotation adds containers to a VM's pod, each of which can mount a claim.
const sidecarsAnnotation = "hooks.kubevirt.io/hookSidecars"

// checkClaims rejects a spec that would read a Machine's disk. Within a namespace, neither a clone nor a mount needs any
// permission. It goes by the VMs, since the credential need not be allowed to read claims.
func (i *infra) checkClaims(ctx context.Context, spec *v1beta1.KubeVirtSpec) error {
	wanted, err := i.claimsNamedBy(spec)
	if err != nil || len(wanted) == 0 {
		return err
	}
	vms, err := listAll[virt.VirtualMachine](ctx, i, "virtualmachines", cloud.TagKey)
	if err != nil {
		return err
	}
	for index := range vms {
		for _, claim := range disksOf(&vms[index]) {
			if slices.Contains(wanted, claim) {
				return cloud.Errorf(cloud.InvalidConfig, "provider.kubeVirt: the claim %s is the disk of a Machine", claim)
			}
		}
	}
	return nil
}

// claimsNamedBy returns those in the account's namespace.
func (i *infra) claimsNamedBy(spec *v1beta1.KubeVirtSpec) (claims []string, _ error) {
	if scheme, namespace, name := splitImage(spec.Image); scheme == "pvc" && namespace == i.namespace {
		claims = append(claims, name)
	}
	var sidecars []struct{ PVC *struct{ Name string } }
	if text := spec.Annotations[sidecarsAnnotation]; text != "" && json.Unmarshal([]byte(text), &sidecars) != nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.kubeVirt.annotations: %s is not a JSON list of sidecars", sidecarsAnnotation)
	}
	for _, sidecar := range sidecars {
		if sidecar.PVC != nil {
			claims = append(claims, sidecar.PVC.Name)
		}
	}
	return claims, nil
}

// disksOf returns the names of a VM's claims. That of a DataVolume has the DataVolume's name.
func disksOf(vm *virt.VirtualMachine) (claims []string) {
	if vm.Spec.Template == nil {
		return nil
	}
	for _, volume := range vm.Spec.Template.Spec.Volumes {
		switch {
		case volume.DataVolume != nil:
			claims = append(claims, volume.DataVolume.Name)
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}
