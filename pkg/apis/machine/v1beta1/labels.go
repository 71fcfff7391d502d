package v1beta1

// Labels that Remuda sets.
const (
	// SetLabel, on a Machine, names its MachineSet. It is the default selector of a set.
	SetLabel = GroupName + "/set"
	// DeploymentLabel, on a MachineSet or a Machine, names its MachineDeployment. It is the default selector of a
	// deployment.
	DeploymentLabel = GroupName + "/deployment"
	// TemplateHashLabel, on a deployment's MachineSets and their Machines, tells the revisions apart.
	TemplateHashLabel = GroupName + "/template-hash"
	// ControlPlaneSetLabel, on a Machine, marks it as managed by an Active ControlPlaneMachineSet. It stands in for an
	// owner reference, so that no way of deleting the set deletes the Machine.
	ControlPlaneSetLabel = GroupName + "/control-plane-set"
	// ControlPlaneIndexLabel, on a Machine, is the index that it fills in its ControlPlaneMachineSet.
	ControlPlaneIndexLabel = GroupName + "/control-plane-index"
	// NamespaceLabel, on a Node, is the namespace of its Machine. A kubelet cannot set it.
	NamespaceLabel = "node-restriction.kubernetes.io/remuda-namespace"
	// PoolLabel, on a Node, names the MachineDeployment, or else the MachineSet, of its Machine.
	PoolLabel = GroupName + "/pool"
	// ClassLabel, on a Node, names the MachineClass of its Machine.
	ClassLabel = GroupName + "/class"
	// SizeLabel, on a Machine and its Node, names the size in which it was created.
	SizeLabel = GroupName + "/size"
	// ZoneLabel, on a Machine, names its zone: that of its pool or class, or else the cloud's.
	ZoneLabel = GroupName + "/zone"
	// InterruptibleLabel, on a Node, marks an instance that the cloud may reclaim.
	InterruptibleLabel = GroupName + "/interruptible-instance"
	// MigrationLabel, on a ConfigMap, marks the progress of a pool that kubectl remuda migrate is moving.
	MigrationLabel = GroupName + "/migration-record"
	// NoPodsLabel, on no object, is both required and forbidden by the selector of a pool's scale subresource, which
	// therefore matches no pod.
	NoPodsLabel = GroupName + "/no-pods"
)

// Annotations that you can set.
const (
	// DeleteMachineAnnotation, on a Machine, makes it the first to be deleted when its pool shrinks. Any value that is not
	// empty will do.
	DeleteMachineAnnotation = GroupName + "/delete-machine"
	// SkipRemediationAnnotation, on a Machine, keeps health checks from remediating it. Any value will do.
	SkipRemediationAnnotation = GroupName + "/skip-remediation"
	// ConfirmMoveAnnotation, on a CloudAccount, confirms that it has moved to a cloud that lacks its instances. The
	// account's Ready condition gives the value, which holds only for the present endpoints and credential.
	ConfirmMoveAnnotation = GroupName + "/confirm-move"
	// MovingAnnotation, on a pool, keeps it from creating and deleting Machines while kubectl remuda adopt, release or
	// migrate moves some in or out. It needs the privileged verb. On a Machine, it names the move that brought it.
	MovingAnnotation = GroupName + "/moving"
	// ReleaseAnnotation, on a Machine that is released, has Remuda remove its tags from the instance, and its labels,
	// annotations and taints from the Node. The value "HandBack" also restores what adoption took off the instance.
	ReleaseAnnotation = GroupName + "/release"
	// LeaveStoreAnnotation, on a Node, has its member of Remuda's etcd leave, unless that is the last one. Any value that
	// is not empty will do. Remuda sets it before it drains the Node of a deleted Machine.
	LeaveStoreAnnotation = GroupName + "/leave-store"
)

// Annotations that Remuda sets, and that you can read.
const (
	// MachineAnnotation, on a Node, is "<namespace>/<name>" of its Machine.
	MachineAnnotation = GroupName + "/machine"
	// RevisionAnnotation, on a deployment's MachineSet, is its revision.
	RevisionAnnotation = GroupName + "/revision"
	// RevisionHistoryAnnotation, on a deployment's MachineSet, lists its earlier revisions, if it was used again.
	RevisionHistoryAnnotation = GroupName + "/revision-history"
	// RemediatedAnnotation, on a Machine, says why a health check deleted it.
	RemediatedAnnotation = GroupName + "/remediated"
	// WantedZonesAnnotation, on a pool, is a list such as "a=2,b/8x32=5", of a zone, with any size and fallback after
	// slashes, and a number. A new Machine is placed first where there are fewer than that. The autoscaler sets it during
	// a scale-up.
	WantedZonesAnnotation = GroupName + "/wanted-zones"
	// ConsolidatingAnnotation, on a pool, lists the Machines that the autoscaler removes once their cheaper replacements
	// are available.
	ConsolidatingAnnotation = GroupName + "/consolidating"
	// MaxPodGraceAnnotation, on a Node, is the most seconds that its drain gives a pod. The autoscaler sets it on the
	// Nodes that it removes.
	MaxPodGraceAnnotation = GroupName + "/max-pod-grace-period"
)

// Annotations in which Remuda keeps its own records. Do not edit them.
const (
	// NamespaceUIDAnnotation, on a namespaced object, is the UID of its namespace. A namespace that is deleted while the
	// APIService is missing leaves its objects in Remuda's etcd, and whoever gets that name next must not get the machines
	// too.
	NamespaceUIDAnnotation = GroupName + "/namespace-uid"
	// PlacementAnnotation, on a Machine, is the hash of the zone's and the fallback's overrides with which its pool
	// created it, as they were spelled. It counts only on a Machine without OverridesAnnotation.
	PlacementAnnotation = GroupName + "/placement-hash"
	// OverridesAnnotation, on a Machine, is the hash, with its version, of what the overrides of its zone, size and
	// fallback changed in its pool's template.
	OverridesAnnotation = GroupName + "/overrides-hash"
	// CreatedForAnnotation, on a control-plane Machine, is the hash, with its version, of the spec that its set asked for.
	// A Machine that a mutating webhook has edited is up to date for as long as the set would ask for the same.
	CreatedForAnnotation = GroupName + "/created-for"
	// LastGoodAnnotation, on a new Machine, lists those of BootImage, Class and Profile of which it gets the last good
	// version. It has no effect once that version's replaceWithin has passed.
	LastGoodAnnotation = GroupName + "/last-good"
	// FailureAnnotation, on a deployment's MachineSet, says why its revision was marked failed.
	FailureAnnotation = GroupName + "/failure"
	// SettingsAnnotation, on a Machine, records which of its template's in-place settings it was last given. A setting is
	// copied only when it changes in the template, so an edit to one Machine is not undone.
	SettingsAnnotation = GroupName + "/settings-hash"
	// HooksAnnotation, on a Machine, lists the lifecycle hooks that its template has given it. None is given twice, and
	// no other is taken away.
	HooksAnnotation = GroupName + "/template-hooks"
	// InitialHooksAnnotation, on a MachineSet or a ControlPlaneMachineSet, lists the lifecycle hooks that its template had before
	// they first changed. It stands in for HooksAnnotation on the Machines that v0.1.0 created.
	InitialHooksAnnotation = GroupName + "/initial-hooks"
	// ManagedAnnotation, on a Node, is where v0.1.0 listed what came from the Machine. A kubelet can write it, so the
	// Machine's status.nodeKeys has taken its place. Remuda removes it when it next changes the Node.
	ManagedAnnotation = GroupName + "/managed"
	// PublishedAnnotation, on a pool, names the MachineAutoscaler for which Remuda maintains the upstream
	// cluster-autoscaler's annotations. Without it they are the user's own, and are left alone.
	PublishedAnnotation = GroupName + "/autoscaler"
	// MigrationAnnotation, on another system's object, names the migration that keeps that system from changing it. It
	// is also on the objects that the migration has created.
	MigrationAnnotation = GroupName + "/migration"
	// OriginAnnotation, on a write by the controller-manager, gives its cause and who asked. The API server moves that
	// into the status, and never stores the annotation.
	OriginAnnotation = GroupName + "/origin"
	// TokenHolderAnnotation, on a bootstrap token's Secret, identifies its Machine. That tells it from the token of a copy
	// with the same key, and from another key's token with the same ID.
	TokenHolderAnnotation = GroupName + "/holder"
	// TokenSpentAnnotation, on a bootstrap token's Secret, is the UID of the one certificate request for which the token
	// is valid.
	TokenSpentAnnotation = GroupName + "/spent-on"
)

// Taints and finalizers.
const (
	// DedicatedTaint, on a Node, keeps other tenants' pods away. Its value is the Machine's namespace.
	DedicatedTaint = GroupName + "/dedicated"
	// RemovalTaint, on a Node, keeps pods away once it has been chosen for removal, and during its drain. Kubernetes also
	// takes such a Node out of load balancers.
	RemovalTaint = "ToBeDeletedByClusterAutoscaler"
	// ConsolidatingTaint, on a Node, has the scheduler prefer other Nodes, because the autoscaler is about to drain it.
	ConsolidatingTaint = GroupName + "/consolidating"
	// VerifyTaint, on a Node, keeps pods off the machine that kubectl remuda verify is about to reboot and destroy.
	VerifyTaint = GroupName + "/verify"
	// MachineFinalizer, on a Machine, keeps it until its instance and Node are gone.
	MachineFinalizer = GroupName + "/instance"
	// InUseFinalizer, on a CloudAccount and its Secret, keeps them while Machines need them. Pools keep the Secret too.
	InUseFinalizer = GroupName + "/in-use"
)

// Keys with which you steer the autoscaler. They are the upstream cluster-autoscaler's.
const (
	// SafeToEvictAnnotation, on a pod, allows ("true") or forbids ("false") evicting it for a scale-down.
	SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// SafeToEvictVolumesAnnotation, on a pod, lists the local volumes that a scale-down may discard.
	SafeToEvictVolumesAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	// ScaleDownDisabledAnnotation, on a Node, keeps the autoscaler from removing it, if it is "true".
	ScaleDownDisabledAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// StartupTaintPrefix, on a Node, starts the keys of taints that are removed once it has started, and that the
	// autoscaler therefore ignores.
	StartupTaintPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	// AcceleratorLabel, on a Node, names the type of its GPUs, for the ClusterAutoscaler's limits.
	AcceleratorLabel = "cluster-api/accelerator"
)

// Keys for the upstream cluster-autoscaler, when it is the engine.
const (
	// MinSizeAnnotation, on a pool, is its fewest replicas.
	MinSizeAnnotation = GroupName + "/cluster-api-autoscaler-node-group-min-size"
	// MaxSizeAnnotation, on a pool, is its most replicas.
	MaxSizeAnnotation = GroupName + "/cluster-api-autoscaler-node-group-max-size"
	// AutoscalingOptionAnnotationPrefix, on a pool, starts the annotations that override the autoscaler's options for it.
	AutoscalingOptionAnnotationPrefix = GroupName + "/autoscaling-options-"
	// CapacityAnnotationPrefix, on a pool, starts the annotations that describe its Nodes, for scaling from zero.
	CapacityAnnotationPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	// ClusterAPIDeploymentLabel, on a deployment's MachineSet, names the deployment, so that the autoscaler sees a rollout
	// and does not scale down during it.
	ClusterAPIDeploymentLabel = "cluster.x-k8s.io/deployment-name"
	// ClusterAPIRevisionAnnotation, on a MachineDeployment and its MachineSets, is the revision, from which the autoscaler
	// tells that a rollout is under way.
	ClusterAPIRevisionAnnotation = "machinedeployment.clusters.x-k8s.io/revision"
)

// Keys of Kubernetes and its tools that Remuda relies on.
const (
	// AzureResourceGroupLabel, on a Node, tells Azure's cloud-controller-manager which resource group has its VM.
	AzureResourceGroupLabel = "kubernetes.azure.com/resource-group"
	// VultrBareMetalLabel, on a Node, has Vultr's cloud-controller-manager look for it among the bare-metal servers.
	VultrBareMetalLabel = "vultr.com/baremetal"
	// ControlPlaneRoleLabel, on a Node, marks it as part of the control plane.
	ControlPlaneRoleLabel = "node-role.kubernetes.io/control-plane"
	// UninitializedTaint, on a Node, stays until a cloud-controller-manager has initialised it.
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	// ComponentLabel, on a static pod of kubeadm, tells etcd and kube-apiserver apart.
	ComponentLabel = "component"
	// EtcdClientURLsAnnotation, on kubeadm's etcd pod, says where Remuda reaches that member.
	EtcdClientURLsAnnotation = "kubeadm.kubernetes.io/etcd.advertise-client-urls"
	// APIServerEndpointAnnotation, on kubeadm's kube-apiserver pod, says where Remuda reads that server's certificate.
	APIServerEndpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
	// ArgoCDTrackingAnnotation, on kube-proxy or CoreDNS, shows that Argo CD upgrades it.
	ArgoCDTrackingAnnotation = "argocd.argoproj.io/tracking-id"
	// AppNameLabel, on Remuda's own pods, names the program that they run.
	AppNameLabel = "app.kubernetes.io/name"
	// HelmReleaseAnnotation, on Remuda's own objects, shows that Helm installed them.
	HelmReleaseAnnotation = "meta.helm.sh/release-name"
)

// Keys of the disruption gate.
const (
	// DoNotDisruptAnnotation, on a pod or a Node, keeps the autoscaler from removing the Node, and holds a rollout back
	// until the FleetConfig's doNotDisruptTimeout. Any value but "false" will do.
	DoNotDisruptAnnotation = GroupName + "/do-not-disrupt"
	// KarpenterDoNotDisruptAnnotation, on a pod or a Node, means the same as Remuda's own do-not-disrupt.
	KarpenterDoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
	// DisruptedTaint, on a Node, keeps new pods away from the moment at which its voluntary deletion is granted. It is
	// removed if the grant lapses.
	DisruptedTaint = GroupName + "/disrupted"
)
