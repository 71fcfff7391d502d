package kubevirt

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// hasUserData is the resume token once the Secret exists. While a VM that found no capacity is being removed,
// the token is "<kind>: <message>".
const hasUserData = "user data"

// Ensure implements cloud.Cloud. The VM comes before its Secret, so that it owns that from the first moment.
func (i *infra) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	spec, err := specOf(ref.Config)
	if err != nil {
		return cloud.Progress{}, err
	}
	vm, err := i.getVM(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	kind, message, short := strings.Cut(ref.Resume, ": ")
	switch {
	case vm == nil && short:
		return cloud.Progress{}, cloud.Errorf(cloud.Kind(kind), "%s", message)
	case vm == nil && (ref.Observed != nil || ref.Resume != ""):
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "VirtualMachine %s was deleted", ref.Name)
	case vm == nil:
		if vm, err = i.createVM(ctx, ref, spec, boot); err != nil {
			return cloud.Progress{}, err
		}
	case !ref.Owns(vm.Labels):
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "a VirtualMachine named %s exists, and is not this Machine's", vm.Name)
	}

	if capacityErr := capacityError(vm, time.Now()); capacityErr != nil || vm.DeletionTimestamp != nil || short {
		return i.giveUp(ctx, ref, vm, capacityErr)
	}
	if ref.Resume != hasUserData {
		if err := i.createUserData(ctx, ref, vm, boot); err != nil {
			return cloud.Progress{}, err
		}
	}
	if vm.Status.PrintableStatus != virt.VirtualMachineStatusRunning {
		if err := startFailure(vm); err != nil {
			return cloud.Progress{}, err
		}
		return cloud.Wait(pollInterval, hasUserData), nil
	}
	instance, err := i.describe(ctx, vm)
	return cloud.Progress{Done: err == nil, Instance: instance}, err
}

// giveUp removes a VM that cannot start. The lack of capacity or quota is reported once nothing is left.
func (i *infra) giveUp(ctx context.Context, ref cloud.Ref, vm *virt.VirtualMachine, capacityErr error) (cloud.Progress, error) {
	resume := ref.Resume
	if capacityErr != nil {
		resume = fmt.Sprintf("%s: %v", cloud.KindOf(capacityErr), capacityErr)
	}
	return cloud.Wait(pollInterval, resume), i.deleteVM(ctx, vm)
}

func (i *infra) createVM(ctx context.Context, ref cloud.Ref, spec *v1beta1.KubeVirtSpec, boot cloud.Boot) (*virt.VirtualMachine, error) {
	if err := i.checkSource(ctx, spec.Image); err != nil {
		return nil, err
	}
	if err := i.checkClaims(ctx, spec); err != nil {
		return nil, err
	}
	var created virt.VirtualMachine
	err := i.api.JSON(ctx, http.MethodPost, i.path(virtAPI, "virtualmachines", ""), manifest(ref, spec, boot.Format), &created)
	if restapi.IsStatus(err, http.StatusUnprocessableEntity) || restapi.IsStatus(err, http.StatusBadRequest) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "KubeVirt rejects the VirtualMachine: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("creating the VirtualMachine: %w", err)
	}
	return &created, nil
}

// checkSource finds a misspelt image, for which a DataVolume would wait for ever.
func (i *infra) checkSource(ctx context.Context, image string) error {
	scheme, namespace, name := splitImage(image)
	var path string
	switch scheme {
	case "pvc":
		path = pathIn(coreAPI, namespace, "persistentvolumeclaims", name)
	case "datasource":
		path = pathIn("/apis/cdi.kubevirt.io/v1beta1", namespace, "datasources", name)
	default:
		return nil
	}
	source, err := restapi.Get[metav1.PartialObjectMetadata](ctx, i.api, path)
	switch {
	case restapi.IsStatus(err, http.StatusForbidden):
		// Cloning needs no right to read the source.
		return nil
	case err != nil:
		return fmt.Errorf("looking up the image: %w", err)
	case source == nil:
		return cloud.Errorf(cloud.InvalidConfig, "provider.kubeVirt.image: there is no %s", image)
	}
	return nil
}

func userDataName(key string) string { return "remuda-userdata-" + key }

func (i *infra) createUserData(ctx context.Context, ref cloud.Ref, vm *virt.VirtualMachine, boot cloud.Boot) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: userDataName(ref.Key), Labels: ownership(ref.Identity),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: virt.GroupVersion.String(), Kind: "VirtualMachine", Name: vm.Name, UID: vm.UID, BlockOwnerDeletion: new(true)}},
		},
		Data: map[string][]byte{"userdata": boot.UserData},
	}
	err := i.api.JSON(ctx, http.MethodPost, i.path(coreAPI, "secrets", ""), secret, nil)
	if restapi.IsStatus(err, http.StatusConflict) {
		var existing metav1.PartialObjectMetadata
		if err = i.api.JSON(ctx, http.MethodGet, i.path(coreAPI, "secrets", secret.Name), nil, &existing); err == nil && !ownedBy(&existing, vm) {
			return fmt.Errorf("the Secret %s of an earlier attempt is still being removed", secret.Name)
		}
	}
	if err != nil && cloud.KindOf(err) == cloud.Quota {
		// The VM exists, which that kind would deny.
		return fmt.Errorf("creating the Secret for user data: %s", err.Error())
	} else if err != nil {
		return fmt.Errorf("creating the Secret for user data: %w", err)
	}
	return nil
}

func ownedBy(object *metav1.PartialObjectMetadata, vm *virt.VirtualMachine) bool {
	return len(object.OwnerReferences) > 0 && object.OwnerReferences[0].UID == vm.UID
}
