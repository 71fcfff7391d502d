package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ControlPlaneMachineSetName is the name of the only ControlPlaneMachineSet, in remuda-system.
const ControlPlaneMachineSetName = "cluster"

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ControlPlaneMachineSet replaces and upgrades the control-plane Machines of a kubeadm cluster, one at
// a time. There is one, named cluster, in remuda-system. Deleting it leaves its Machines.
type ControlPlaneMachineSet struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the control plane's Machines.
	Spec ControlPlaneMachineSetSpec `json:"spec"`
	// status counts them, and says what blocks the set.
	// +optional
	Status ControlPlaneMachineSetStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ControlPlaneMachineSetList is a list of ControlPlaneMachineSets.
type ControlPlaneMachineSetList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the ControlPlaneMachineSets.
	Items []ControlPlaneMachineSet `json:"items"`
}

// ControlPlaneMachineSetSpec describes the control plane's Machines.
type ControlPlaneMachineSetSpec struct {
	// state is Inactive (the default), in which the set only reports, or Active. Active cannot be undone.
	// +optional
	State ControlPlaneState `json:"state,omitempty"`
	// replicas is 3 (the default) or 5. It cannot change.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// machineNamePrefix starts the names of new Machines. The default is control-plane.
	// +optional
	MachineNamePrefix string `json:"machineNamePrefix,omitempty"`
	// template describes the Machines. Its role is ControlPlane, and it gives account, provider and os,
	// not a class. Its kubernetesVersion can be raised by one minor version at a time.
	Template MachineTemplate `json:"template"`
	// zones are failure domains over which the indexes are spread. Their order has no meaning.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=32
	Zones []Zone `json:"zones,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// strategy says when outdated Machines are replaced.
	// +optional
	Strategy ControlPlaneStrategy `json:"strategy,omitzero"`
	// kubeadm says how a new machine joins the control plane.
	// +optional
	Kubeadm KubeadmSettings `json:"kubeadm,omitzero"`
	// etcd says who looks after etcd's membership.
	// +optional
	Etcd EtcdSettings `json:"etcd,omitzero"`
}

// ControlPlaneState says whether a ControlPlaneMachineSet acts.
// +enum
type ControlPlaneState string

const (
	// ControlPlaneInactive reports, and touches nothing.
	ControlPlaneInactive ControlPlaneState = "Inactive"
	// ControlPlaneActive replaces Machines that are outdated, failed or deleted.
	ControlPlaneActive ControlPlaneState = "Active"
)

// ControlPlaneStrategy says when outdated control-plane Machines are replaced.
type ControlPlaneStrategy struct {
	// type is RollingUpdate (the default) or OnDelete.
	// +optional
	Type ControlPlaneStrategyType `json:"type,omitempty"`
	// maintenanceWindows are the times at which the replacement of an outdated Machine may start. If
	// there are none, it may at any time. A deleted Machine is always replaced at once.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=32
	MaintenanceWindows []MaintenanceWindow `json:"maintenanceWindows,omitempty"`
}

// ControlPlaneStrategyType is a way to replace outdated control-plane Machines.
// +enum
type ControlPlaneStrategyType string

const (
	// ControlPlaneRollingUpdate replaces one index at a time, new before old.
	ControlPlaneRollingUpdate ControlPlaneStrategyType = "RollingUpdate"
	// ControlPlaneOnDelete replaces only the Machines that someone deletes.
	ControlPlaneOnDelete ControlPlaneStrategyType = "OnDelete"
)

// KubeadmSettings say how a new machine joins the control plane.
type KubeadmSettings struct {
	// pkiSecretRef names a Secret in remuda-system that contains the cluster's shared certificates and keys:
	// ca.crt, ca.key, sa.pub, sa.key, front-proxy-ca.crt, front-proxy-ca.key, etcd-ca.crt and
	// etcd-ca.key. An Active set needs it.
	// +optional
	PKISecretRef *SecretReference `json:"pkiSecretRef,omitempty"`
	// extraFiles are written on each new machine before it joins.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +patchStrategy=merge
	// +patchMergeKey=path
	// +k8s:validation:maxItems=32
	ExtraFiles []ControlPlaneFile `json:"extraFiles,omitempty" patchStrategy:"merge" patchMergeKey:"path"`
	// addons is Managed (the default), with which the set upgrades kubeadm's kube-proxy and CoreDNS after the control
	// plane, or Unmanaged.
	// +optional
	Addons AddonPolicy `json:"addons,omitempty"`
}

// AddonPolicy says whether Remuda upgrades kube-proxy and CoreDNS.
// +enum
type AddonPolicy string

const (
	// AddonsManaged upgrades those that kubeadm installed, unless another tool has taken them over.
	AddonsManaged AddonPolicy = "Managed"
	// AddonsUnmanaged leaves them as they are.
	AddonsUnmanaged AddonPolicy = "Unmanaged"
)

// ControlPlaneFile is a file for control-plane machines. Only root can read it.
type ControlPlaneFile struct {
	// path is the absolute path of the file.
	Path string `json:"path"`
	// secretRef names the Secret, in remuda-system, that contains the content.
	SecretRef SecretReference `json:"secretRef"`
	// key is the content's key in that Secret.
	Key string `json:"key"`
}

// EtcdSettings say who looks after etcd's membership.
type EtcdSettings struct {
	// membership is Managed (the default), for etcd on the control-plane machines, or Unmanaged, for
	// external etcd or an operator that uses lifecycle hooks. Unmanaged switches the quorum guard off.
	// +optional
	Membership EtcdMembership `json:"membership,omitempty"`
}

// EtcdMembership says whether Remuda removes etcd members.
// +enum
type EtcdMembership string

const (
	// EtcdManaged has Remuda guard the quorum, and remove the members of deleted Machines.
	EtcdManaged EtcdMembership = "Managed"
	// EtcdUnmanaged has Remuda never contact etcd.
	EtcdUnmanaged EtcdMembership = "Unmanaged"
)

// ControlPlaneMachineSetStatus is the state of the control plane's Machines.
type ControlPlaneMachineSetStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// replicas counts the control-plane Machines, including those that are being deleted.
	// +optional
	Replicas int32 `json:"replicas"`
	// readyReplicas counts those whose Nodes are Ready and whose etcd members are healthy voters.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// updatedReplicas counts the ready Machines that match the template.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// unavailableReplicas counts the indexes that have no ready Machine.
	// +optional
	UnavailableReplicas int32 `json:"unavailableReplicas"`
	// addonsVersion is the Kubernetes version for which the set has last upgraded kube-proxy and CoreDNS.
	// +optional
	AddonsVersion string `json:"addonsVersion,omitempty"`
	// lastEdit says who made the latest change that replaces Machines, and to which fields.
	// +optional
	LastEdit *Origin `json:"lastEdit,omitempty"`
	// conditions include Ready, Progressing, CertificatesExpiring and Degraded. While Degraded is true, the set changes nothing.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}
