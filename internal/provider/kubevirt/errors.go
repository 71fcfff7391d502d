package kubevirt

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// overQuota is all that tells ResourceQuota's rejection from a missing permission: kubernetes/apiserver,
	// pkg/admission/plugin/resourcequota/controller.go. A VM's condition quotes it: kubevirt/kubevirt#13736.
	overQuota = "exceeded quota"
	// schedulingTimeout gives an autoscaler of the infrastructure time to add a node.
	schedulingTimeout = 5 * time.Minute
)

var rules = []restapi.Rule{{Kind: cloud.Quota, Phrases: []string{overQuota}}}

func explain(body []byte) string {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return ""
	}
	// A 404 that names no object is for the resource, as when KubeVirt is not installed.
	if status.Code == http.StatusNotFound && (status.Details == nil || status.Details.Name == "") {
		return ""
	}
	return status.Message
}

// capacityError returns an error if the VM cannot start for want of capacity or quota.
func capacityError(vm *virt.VirtualMachine, now time.Time) error {
	for _, condition := range vm.Status.Conditions {
		switch {
		case condition.Reason == corev1.PodReasonUnschedulable && now.Sub(condition.LastTransitionTime.Time) > schedulingTimeout:
			return cloud.Errorf(cloud.NoCapacity, "no node of the infrastructure can take the VM: %s", condition.Message)
		case strings.Contains(condition.Message, overQuota):
			return cloud.Errorf(cloud.Quota, "%s", condition.Message)
		}
	}
	return nil
}

// startFailure returns why a VM does not start, if it says. KubeVirt keeps trying, so none of these is final.
func startFailure(vm *virt.VirtualMachine) error {
	switch status := vm.Status.PrintableStatus; status {
	case virt.VirtualMachineStatusDataVolumeError, virt.VirtualMachineStatusPvcNotFound, virt.VirtualMachineStatusErrImagePull,
		virt.VirtualMachineStatusImagePullBackOff, virt.VirtualMachineStatusCrashLoopBackOff, virt.VirtualMachineStatusUnschedulable:
		return fmt.Errorf("VirtualMachine %s/%s is %s: see its events in the infrastructure cluster", vm.Namespace, vm.Name, status)
	}
	for _, condition := range vm.Status.Conditions {
		if condition.Type == virt.VirtualMachineFailure && condition.Status == corev1.ConditionTrue {
			return fmt.Errorf("VirtualMachine %s/%s does not start: %s", vm.Namespace, vm.Name, condition.Message)
		}
	}
	return nil
}
