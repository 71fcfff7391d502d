package clouddirector

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete implements cloud.Cloud.
func (o *organization) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	vm, unsettled, err := o.find(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case unsettled, vm != nil && vm.busy():
		return cloud.Wait(pollInterval, ""), nil
	case vm == nil:
		return cloud.Progress{Done: true}, nil
	}
	if err := o.dismantle(ctx, vm); err != nil {
		return cloud.Progress{}, err
	}
	return cloud.Wait(pollInterval, ""), vm.setback("deleting")
}

// setback says why a change is being tried again, if the VM shows a task that failed.
func (v *vm) setback(doing string) error {
	for _, earlier := range slices.Backward(v.Tasks) {
		if failure := earlier.failure(); failure != "" {
			return fmt.Errorf("still %s VM %s, whose task failed: %s", doing, v.Name, restapi.Redact(failure))
		}
	}
	return nil
}

// dismantle starts the next task that removes a VM. Named disks, which contain persistent volumes, are detached.
func (o *organization) dismantle(ctx context.Context, vm *vm) error {
	next := change{doing: "deleting the VM", method: http.MethodDelete, path: vm.path()}
	disks := vm.Hardware.disks()
	switch named := slices.IndexFunc(disks, func(d disk) bool { return d.Named != nil }); {
	case vm.Deployed:
		next = change{"powering the VM off", http.MethodPost, vm.path() + "/action/undeploy", "undeployVAppParams", struct {
			XMLName xml.Name `xml:"UndeployVAppParams"`
			namespaces
			Action string `xml:"UndeployPowerAction"`
		}{namespaces: declared, Action: "powerOff"}}
	case named >= 0:
		next = change{"detaching a named disk", http.MethodPost, vm.path() + "/disk/action/detach", "diskAttachOrDetachParams", struct {
			XMLName xml.Name `xml:"DiskAttachOrDetachParams"`
			namespaces
			Disk *reference `xml:"Disk"`
		}{namespaces: declared, Disk: disks[named].Named}}
	}
	_, err := o.start(ctx, next)
	if kind := cloud.KindOf(err); kind == cloud.NoCapacity || kind == cloud.Quota {
		// The VM exists, which those kinds would deny.
		return errors.New(err.Error())
	}
	return err
}
