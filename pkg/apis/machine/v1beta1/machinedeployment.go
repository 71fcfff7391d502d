package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=ApplyScale,verb=apply,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=Remove,verb=create,subresource=remove,input=RemoveRequest,result=MachineDeployment
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineDeployment keeps a number of like Machines, and replaces them, within budgets, when its
// template changes. It has one MachineSet for each revision of the template.
type MachineDeployment struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how many Machines there should be, of what sort, and how they are replaced.
	Spec MachineDeploymentSpec `json:"spec"`
	// status counts the Machines, and says how far a rollout has come.
	// +optional
	Status MachineDeploymentStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineDeploymentList is a list of MachineDeployments.
type MachineDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineDeployments.
	Items []MachineDeployment `json:"items"`
}

// MachineDeploymentSpec describes a MachineDeployment.
type MachineDeploymentSpec struct {
	PoolSpec `json:",inline"`

	// strategy says how, when and why Machines are replaced.
	// +optional
	Strategy DeploymentStrategy `json:"strategy,omitzero"`
	// paused stops new revisions and new replacements. Scaling and remediation continue.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// maxAge is the age by which a Machine has drifted. Each drifts up to a tenth earlier, so that
	// Machines created together do not expire together. They are replaced if strategy.replaceOn lists MaxAge.
	// +optional
	MaxAge *Duration `json:"maxAge,omitempty"`
	// restartAt, once it has passed, makes every Machine that was created until then out of date.
	// +optional
	RestartAt *metav1.Time `json:"restartAt,omitempty"`
	// rebalanceAt asks, once for each new value, for the Machines to be spread evenly over the zones. It replaces
	// only Machines that were created until then.
	// +optional
	RebalanceAt *metav1.Time `json:"rebalanceAt,omitempty"`
	// revisionHistoryLimit is how many empty sets of earlier revisions are kept. The default is 5.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=100
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// progressDeadlineSeconds is how long a rollout may run without progress before Progressing turns
	// false. Time spent paused, or waiting for a window or for other pools, counts only while a replacement is
	// under way. It is also how long the instances of a new revision have to become usable before that is marked
	// failed. The default is 1800.
	// +optional
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
}

// DeploymentStrategy says how, when and why a deployment replaces Machines.
type DeploymentStrategy struct {
	// type is RollingUpdate (the default), or OnDelete, which leaves out-of-date Machines until they are deleted.
	// +optional
	Type DeploymentStrategyType `json:"type,omitempty"`
	// rollingUpdate contains the budgets of the RollingUpdate type.
	// +optional
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
	// canary holds the rest of a rollout back until its first Machines have soaked.
	// +optional
	Canary *Canary `json:"canary,omitempty"`
	// replaceOn lists the kinds of drift for which Machines are replaced: BootImage, Class, Profile, Join,
	// MaxAge and Adopted. By default drift only shows in a Machine's Drifted condition.
	// +optional
	// +listType=set
	ReplaceOn []DriftReason `json:"replaceOn,omitempty"`
	// maintenanceWindows, if there are any, are the only times at which a voluntary replacement starts.
	// Scaling, remediation and the replace subresource do not wait for them.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=32
	MaintenanceWindows []MaintenanceWindow `json:"maintenanceWindows,omitempty"`
}

// DeploymentStrategyType says whether a deployment replaces Machines by itself.
// +enum
type DeploymentStrategyType string

const (
	// DeploymentRollingUpdate replaces out-of-date Machines a few at a time.
	DeploymentRollingUpdate DeploymentStrategyType = "RollingUpdate"
	// DeploymentOnDelete replaces a Machine only when someone deletes it, or asks for its replacement.
	DeploymentOnDelete DeploymentStrategyType = "OnDelete"
)

// RollingUpdate contains the budgets of a rollout. They cannot both be zero.
type RollingUpdate struct {
	// maxSurge is how many instances there may be beyond replicas, counting those still being deleted.
	// A percentage of replicas is rounded up. The default is 1.
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// maxUnavailable is how far below replicas a rollout may take the available Machines. A percentage
	// of replicas is rounded down. The default is 0.
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// DriftReason is a way in which a Machine can differ from one created now from the same template. The
// reason of a Drifted condition is those that apply, joined by commas.
// +enum
type DriftReason string

const (
	// DriftBootImage means that the Machine's BootImage has another image now.
	DriftBootImage DriftReason = "BootImage"
	// DriftClass means that the Machine's MachineClass has changed.
	DriftClass DriftReason = "Class"
	// DriftProfile means that an administrator has changed the Machine's OperatingSystemProfile.
	DriftProfile DriftReason = "Profile"
	// DriftJoin means that the cluster's CA, the trusted CAs, the proxy, a mirror, or a Secret that the machine got has changed.
	DriftJoin DriftReason = "Join"
	// DriftMaxAge means that the Machine has reached its deployment's maxAge.
	DriftMaxAge DriftReason = "MaxAge"
	// DriftAdopted means that the Machine was adopted with another size, zone or Kubernetes version than it should have.
	DriftAdopted DriftReason = "Adopted"
)

// MaintenanceWindow is a recurring stretch of time.
type MaintenanceWindow struct {
	// schedule is when the window opens, in the five fields of cron, such as "0 2 * * SAT".
	Schedule string `json:"schedule"`
	// duration is how long the window stays open, such as 4h.
	Duration Duration `json:"duration"`
	// timeZone is the IANA name of the schedule's time zone, such as Europe/Berlin. The default is UTC.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// MachineDeploymentStatus is the state of a MachineDeployment. Beside Ready and Blocked, its
// conditions include Available and Progressing.
type MachineDeploymentStatus struct {
	PoolStatus `json:",inline"`

	// updatedReplicas counts the Machines that are as the template describes them, and have not drifted.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// outdatedReplicas counts the Machines that the deployment is to replace. One that has drifted may be neither updated nor outdated.
	// +optional
	OutdatedReplicas int32 `json:"outdatedReplicas,omitempty"`
	// replacingReplicas counts the voluntary replacements under way, which FleetConfig caps across all pools.
	// +optional
	ReplacingReplicas int32 `json:"replacingReplicas,omitempty"`
	// revision is the revision from which new Machines are created.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// lastProgressAt is when the current rollout last advanced. The progress deadline runs from it.
	// +optional
	LastProgressAt *metav1.Time `json:"lastProgressAt,omitempty"`
	// rebalancedAt is the latest spec.rebalanceAt that has been carried out.
	// +optional
	RebalancedAt *metav1.Time `json:"rebalancedAt,omitempty"`
	// lastEdit says who made the latest change that replaces Machines, and to which fields.
	// +optional
	LastEdit *Origin `json:"lastEdit,omitempty"`
}
