package v1beta1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=ApplyScale,verb=apply,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=Remove,verb=create,subresource=remove,input=RemoveRequest,result=MachineSet
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineSet keeps a number of like Machines, spread over zones. A change to its template
// reaches only future Machines, apart from the settings that change in place.
type MachineSet struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how many Machines there should be, and of what sort.
	Spec MachineSetSpec `json:"spec"`
	// status counts the Machines, and says what blocks the set.
	// +optional
	Status MachineSetStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineSetList is a list of MachineSets.
type MachineSetList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineSets.
	Items []MachineSet `json:"items"`
}

// MachineSetSpec describes a MachineSet.
type MachineSetSpec struct {
	PoolSpec `json:",inline"`
}

// MachineSetStatus is the state of a MachineSet.
type MachineSetStatus struct {
	PoolStatus `json:",inline"`
}

// PoolSpec is what sets and deployments have in common.
type PoolSpec struct {
	// replicas is the number of Machines. If absent, it keeps its value on update, and on create is the number
	// that the pool adopts or its autoscaler's minimum, whichever is more, or else 1.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	Replicas *int32 `json:"replicas,omitempty"`
	// selector picks the pool's Machines, and must match the template's labels. By default both are
	// derived from the pool's name. It cannot change.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// template describes the Machines.
	Template MachineTemplate `json:"template"`
	// zones are failure domains over which the Machines are kept balanced. With a class, they are names
	// of the class's zones, and default to all of them.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=32
	Zones []Zone `json:"zones,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// sizes are those in which Machines are created. The autoscaler chooses among them by price. Otherwise a new Machine
	// gets the first, and a replacement keeps its size. With a class, they are names of the class's sizes, and
	// default to all of them.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=100
	Sizes []Size `json:"sizes,omitempty"`
	// fallbacks are tried in order when the cloud has no capacity for the template in any zone. With a
	// class, they are names of the class's fallbacks.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=16
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
	// minReadySeconds is how long a Node must have been Ready for its Machine to count as available.
	// +optional
	// +k8s:validation:minimum=0
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// deletePolicy picks the Machines to delete when the pool shrinks: Random (the default), Oldest or
	// Newest. Under every policy, annotated, failed, unready and drained Machines are deleted first, and
	// those that ask not to be disrupted last. Random takes idle Machines before busy ones.
	// +optional
	DeletePolicy DeletePolicy `json:"deletePolicy,omitempty"`
	// deletionProtection prevents deletion of the pool, and of a deployment's sets that have Machines, until it is unset.
	// No deployment adopts a set that has it. The pool still scales and replaces Machines.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`
	// hostnameTemplate gives the start of the names of new Machines, their instances and their Nodes, such as
	// "k8s-{zone}-{pool}". It may contain {namespace}, {pool}, {zone} and {size}. A hyphen and eight characters that
	// make the name unique follow. The default is the name of the MachineSet.
	// +optional
	HostnameTemplate string `json:"hostnameTemplate,omitempty"`
}

// ExpandHostname fills in a pool's hostnameTemplate.
func ExpandHostname(template, namespace, pool string, at Placement) string {
	expanded := strings.NewReplacer("{namespace}", namespace, "{pool}", pool, "{zone}", at.Zone, "{size}", at.Size).Replace(template)
	// A zone or a size may be empty, or have any label value as its name.
	return strings.Join(strings.FieldsFunc(strings.ToLower(expanded), func(r rune) bool { return strings.ContainsRune("-_.", r) }), "-")
}

// DeletePolicy picks the Machines to delete when a pool shrinks.
// +enum
type DeletePolicy string

const (
	// DeleteRandom has no preference.
	DeleteRandom DeletePolicy = "Random"
	// DeleteOldest removes the oldest first.
	DeleteOldest DeletePolicy = "Oldest"
	// DeleteNewest removes the newest first.
	DeleteNewest DeletePolicy = "Newest"
)

// PoolStatus is what the statuses of sets and deployments have in common.
type PoolStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// replicas counts the Machines that are not being deleted.
	// +optional
	Replicas int32 `json:"replicas"`
	// readyReplicas counts the Machines whose Nodes are Ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// availableReplicas counts the Machines that have been ready for minReadySeconds.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// deletingReplicas counts the Machines that are being deleted.
	// +optional
	DeletingReplicas int32 `json:"deletingReplicas,omitempty"`
	// driftedReplicas counts the Machines that are not being deleted, and have the condition Drifted.
	// +optional
	DriftedReplicas int32 `json:"driftedReplicas,omitempty"`
	// overdueReplicas counts the Machines that are past an administrator's deadline, also those that are being deleted.
	// +optional
	OverdueReplicas int32 `json:"overdueReplicas,omitempty"`
	// zones say how many of the replicas belong in each zone. A replacement goes to the zone that
	// lacks a Machine, since that is where its pods' volumes are.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	Zones []ZoneReplicas `json:"zones,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// sizes say how many of the replicas have each size, so that a replacement keeps its size.
	// +optional
	// +listType=atomic
	Sizes []SizeReplicas `json:"sizes,omitempty"`
	// fallbackReplicas counts the Machines that are not being deleted, and were created with a fallback.
	// +optional
	FallbackReplicas int32 `json:"fallbackReplicas,omitempty"`
	// replicasDefaulted is true while replicas is 1 only because the new pool left it out. A MachineAutoscaler that
	// follows at once replaces that with its minimum.
	// +optional
	ReplicasDefaulted bool `json:"replicasDefaulted,omitempty"`
	// pendingRemovals are the Machines named to the remove subresource that have not gone yet.
	// +optional
	// +listType=map
	// +listMapKey=machine
	// +patchStrategy=merge
	// +patchMergeKey=machine
	PendingRemovals []PendingRemoval `json:"pendingRemovals,omitempty" patchStrategy:"merge" patchMergeKey:"machine"`
	// pendingResizes say who has changed replicas, until the pool has that many Machines.
	// +optional
	// +listType=atomic
	PendingResizes []PendingResize `json:"pendingResizes,omitempty"`
	// backoff is present while new Machines keep failing.
	// +optional
	Backoff *PoolBackoff `json:"backoff,omitempty"`
	// lastGood is what the pool has had available Machines of.
	// +optional
	LastGood *PoolLastGood `json:"lastGood,omitempty"`
	// failure is present while the pool has gone back to its last good revision or versions.
	// +optional
	Failure *PoolFailure `json:"failure,omitempty"`
	// exhausted lists where the cloud lately had no capacity. New Machines are placed elsewhere if they can.
	// +optional
	// +listType=atomic
	Exhausted []ExhaustedPlacement `json:"exhausted,omitempty"`
	// shape is the node template: what a new Node of this pool will look like. Autoscalers use it to scale from zero.
	// +optional
	Shape *NodeShape `json:"shape,omitempty"`
	// conditions say whether the pool is Ready, Reconciling or Stalled, and whether it is Blocked from creating Machines.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// PoolBackoff records that a pool's new Machines keep failing.
type PoolBackoff struct {
	// failures counts the attempts that failed in a row.
	Failures int32 `json:"failures"`
	// lastFailureAt is when the latest was noticed.
	LastFailureAt metav1.Time `json:"lastFailureAt"`
	// retryAt is when one more Machine is tried. It is absent while the pool is not backing off.
	// +optional
	RetryAt *metav1.Time `json:"retryAt,omitempty"`
	// reason is InvalidConfig, InstanceVanished, NeverJoined or NeverUsable.
	Reason string `json:"reason"`
	// message names the Machine, and says what went wrong.
	// +optional
	Message string `json:"message,omitempty"`
	// zone is the zone of that Machine. The next attempt prefers another.
	// +optional
	Zone string `json:"zone,omitempty"`
	// specHash identifies the template, zones and fallbacks that failed. A change to them ends the back-off.
	SpecHash string `json:"specHash"`
}

// PendingRemoval is a Machine for which a pool's replicas have already been lowered.
type PendingRemoval struct {
	// machine is the name of the Machine.
	Machine string `json:"machine"`
	// uid is the UID of the Machine.
	UID types.UID `json:"uid"`

	Origin `json:",inline"`
}
