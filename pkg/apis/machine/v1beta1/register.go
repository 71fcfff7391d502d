package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of every Remuda kind.
const GroupName = "machine.remuda.io"

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1beta1"}

// Resource qualifies a resource name with the API group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers this package's kinds. It registers no defaults, since a scheme applies those on every
// read as well, which would make stored objects differ from the copies that running controllers hold.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&BootImage{}, &BootImageList{},
		&CloudAccount{}, &CloudAccountList{},
		&CloudQuery{}, &CloudQueryList{},
		&ClusterAutoscaler{}, &ClusterAutoscalerList{},
		&ControlPlaneMachineSet{}, &ControlPlaneMachineSetList{},
		&FleetConfig{}, &FleetConfigList{},
		&Host{}, &HostList{},
		&IPClaim{}, &IPClaimList{},
		&IPPool{}, &IPPoolList{},
		&Machine{}, &MachineList{},
		&MachineAutoscaler{}, &MachineAutoscalerList{},
		&MachineClass{}, &MachineClassList{},
		&MachineDeployment{}, &MachineDeploymentList{},
		&MachineHealthCheck{}, &MachineHealthCheckList{},
		&MachineRecord{}, &MachineRecordList{},
		&MachineSet{}, &MachineSetList{},
		&OperatingSystemProfile{}, &OperatingSystemProfileList{},
		&BootReportRequest{}, &PreserveRequest{}, &RebootRequest{}, &RemoveRequest{}, &ReplaceRequest{},
		&ConsoleLog{}, &PoolCheck{}, &SizeCatalogue{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
