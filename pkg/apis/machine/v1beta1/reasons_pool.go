package v1beta1

// Reasons of MachineSets and MachineDeployments.
const (
	// ReasonMachinesAvailable, on a pool's Ready, means that it has as many available Machines as replicas.
	ReasonMachinesAvailable = "MachinesAvailable"
	// ReasonMachinesUnavailable, on a pool's Ready, means that it has fewer available Machines than replicas.
	ReasonMachinesUnavailable = "MachinesUnavailable"
	// ReasonSurplusMachines, on a pool's Ready, means that it has more Machines than replicas.
	ReasonSurplusMachines = "SurplusMachines"
	// ReasonPoolDeleting, on a pool's Ready and Available, means that the pool is being deleted.
	ReasonPoolDeleting = "Deleting"
	// ReasonSettled, on Reconciling, means that Remuda has nothing to do for now.
	ReasonSettled = "Settled"
	// ReasonNotStalled, on Stalled, means that nothing keeps Remuda from reaching the spec.
	ReasonNotStalled = "NotStalled"
	// ReasonNotBlocked, on a pool's Blocked, means that nothing keeps it from creating Machines.
	ReasonNotBlocked = "NotBlocked"
	// ReasonResourceQuota, on a pool's Blocked, means that a ResourceQuota of the namespace allows no further Machine.
	ReasonResourceQuota = "ResourceQuota"
	// ReasonSetOrphaning, on a MachineDeployment's Blocked, means that one of its sets is being deleted without its
	// Machines, which the deployment adopts again afterwards.
	ReasonSetOrphaning = "SetOrphaning"
	// ReasonMoving, on a pool's Blocked, means that Machines are being moved into or out of it. If the command that did
	// that has ended, run it again.
	ReasonMoving = "Moving"
	// ReasonCreateRefused, on a pool's Blocked or a ControlPlaneMachineSet's Progressing, means that its Machines cannot
	// be created as specified, or the API server rejects them.
	ReasonCreateRefused = "CreateRefused"
	// ReasonBackoff, on a pool's Blocked, means that new Machines keep failing, and the pool tries one at a time.
	ReasonBackoff = "Backoff"
	// ReasonZonesCordoned, on a pool's Blocked or a ControlPlaneMachineSet's Progressing, means that the account has
	// cordoned every zone that a new Machine could use.
	ReasonZonesCordoned = "ZonesCordoned"
	// ReasonSurgeLimit, on a pool's Blocked, means that Machines which are still being deleted use up a deployment's
	// maxSurge.
	ReasonSurgeLimit = "SurgeLimit"
	// ReasonNeverJoined, on a pool's status.backoff and its event and as a Machine's failureReason, means that a new
	// Machine was remediated before its Node joined, or can no longer join.
	ReasonNeverJoined = "NeverJoined"
)

// Reasons of a pool that a HorizontalPodAutoscaler targets.
const (
	// ReasonHPANeedsPods, on a pool's HPAMisconfigured, means that a metric or its target is calculated from pods, of
	// which a pool has none.
	ReasonHPANeedsPods = "NeedsPods"
	// ReasonHPAMetricUnavailable, on a pool's HPAMisconfigured, means that the HorizontalPodAutoscaler cannot read its
	// metric.
	ReasonHPAMetricUnavailable = "MetricUnavailable"
	// ReasonHPATargetsRevision, on a MachineSet's HPAMisconfigured, means that a MachineDeployment decides the set's
	// replicas.
	ReasonHPATargetsRevision = "TargetsRevision"
	// ReasonSeveralHPAs, on a pool's HPAMisconfigured, means that more than one HorizontalPodAutoscaler targets it.
	ReasonSeveralHPAs = "SeveralHPAs"
)

// Reasons of a rollout.
const (
	// ReasonMinimumAvailable, on a MachineDeployment's Available, means that maxUnavailable is not exceeded.
	ReasonMinimumAvailable = "MinimumAvailable"
	// ReasonBelowMinimum, on a MachineDeployment's Available, means that maxUnavailable is exceeded.
	ReasonBelowMinimum = "BelowMinimum"
	// ReasonRolling, on a MachineDeployment's Progressing, means that a rollout is under way.
	ReasonRolling = "Rolling"
	// ReasonScaling, on a MachineDeployment's Progressing, means that no Machine is outdated, and the pool does not have
	// as many available Machines as replicas yet.
	ReasonScaling = "Scaling"
	// ReasonRolloutComplete, on Progressing, means that all Machines are up to date and available, and no other is left.
	ReasonRolloutComplete = "Complete"
	// ReasonProgressDeadlineExceeded, on a MachineDeployment's Progressing and its event, means that the rollout has
	// stalled.
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	// ReasonSetEdited, on a MachineDeployment's TemplateAltered, means that a mutating webhook or a user has edited the
	// template of its current set.
	ReasonSetEdited = "SetEdited"
	// ReasonWaitingForCanary, on a MachineDeployment's Progressing, means that the first Machines of the rollout have not
	// soaked yet.
	ReasonWaitingForCanary = "WaitingForCanary"
	// ReasonRevisionFailed, on a MachineDeployment's Progressing, UsingLastGood and event, means that the Machines of
	// its template did not become available, and that it has gone back to the last good revision.
	ReasonRevisionFailed = "RevisionFailed"
	// ReasonVersionFailed, on a pool's UsingLastGood and Progressing and on events, means that the Machines of a changed
	// class, BootImage or profile did not become available in this pool.
	ReasonVersionFailed = "VersionFailed"
	// ReasonVersionOnTrial, on a pool's UsingLastGood and Progressing and on events, means that a changed class,
	// BootImage or profile has not worked in any pool yet.
	ReasonVersionOnTrial = "VersionOnTrial"
	// ReasonWaitingForDeletion, on a MachineDeployment's Progressing, means that the strategy is OnDelete, and outdated
	// Machines remain.
	ReasonWaitingForDeletion = "WaitingForDeletion"
	// ReasonOutsideWindow, on Progressing, means that the rollout waits for a maintenance window.
	ReasonOutsideWindow = "OutsideWindow"
	// ReasonRemediationStopped, on a MachineDeployment's Progressing, means that the rollout waits for the remediation
	// short-circuit to end.
	ReasonRemediationStopped = "RemediationStopped"
	// ReasonCannotCreate, on a MachineDeployment's Progressing, means that no Machine is replaced, because no replacement
	// could be created.
	ReasonCannotCreate = "CannotCreate"
	// ReasonDisruptionLimit, on a MachineDeployment's Progressing, means that other rollouts use up the FleetConfig's
	// spec.disruption.maxConcurrent.
	ReasonDisruptionLimit = "DisruptionLimit"
)

// Reasons of a ControlPlaneMachineSet.
const (
	// ReasonAvailable, on a ControlPlaneMachineSet's Ready, means that every index has a ready Machine.
	ReasonAvailable = "Available"
	// ReasonUnavailable, on a ControlPlaneMachineSet's Ready, means that some index has no ready Machine.
	ReasonUnavailable = "Unavailable"
	// ReasonInactive, on a ControlPlaneMachineSet's Progressing, means that the set is Inactive or being deleted, and
	// changes nothing.
	ReasonInactive = "Inactive"
	// ReasonReplacing, on a ControlPlaneMachineSet's Progressing, means that a Machine is being created or replaced.
	ReasonReplacing = "Replacing"
	// ReasonUnhealthy, on a ControlPlaneMachineSet's Progressing, means that it waits for a Machine or an etcd member to
	// become healthy.
	ReasonUnhealthy = "Unhealthy"
	// ReasonAwaitingDeletion, on a ControlPlaneMachineSet's Progressing, means that the strategy is OnDelete, and outdated
	// Machines remain.
	ReasonAwaitingDeletion = "AwaitingDeletion"
	// ReasonAsExpected, on a ControlPlaneMachineSet's Degraded, means that the set has not halted.
	ReasonAsExpected = "AsExpected"
	// ReasonKubeadmUnusable, on a ControlPlaneMachineSet's Degraded, means that the cluster's PKI or kubeadm configuration
	// cannot be used.
	ReasonKubeadmUnusable = "KubeadmUnusable"
	// ReasonUnmanagedNodes, on a ControlPlaneMachineSet's Degraded, means that a control-plane Node has no Machine.
	ReasonUnmanagedNodes = "UnmanagedNodes"
	// ReasonUnmanagedMembers, on a ControlPlaneMachineSet's Degraded, means that an etcd member has no Machine.
	ReasonUnmanagedMembers = "UnmanagedMembers"
	// ReasonNoQuorum, on a ControlPlaneMachineSet's Degraded, means that the cluster's etcd has no quorum, or Remuda
	// cannot reach it.
	ReasonNoQuorum = "NoQuorum"
	// ReasonEtcdFault, on a ControlPlaneMachineSet's Degraded, means that the cluster's etcd reports an alarm, or its
	// members belong to two clusters.
	ReasonEtcdFault = "EtcdFault"
	// ReasonNoReadyMachines, on a ControlPlaneMachineSet's Degraded, means that no control-plane Machine is ready.
	ReasonNoReadyMachines = "NoReadyMachines"
	// ReasonExcessIndexes, on a ControlPlaneMachineSet's Degraded, means that every index is taken, and a Machine is left
	// without one.
	ReasonExcessIndexes = "ExcessIndexes"
	// ReasonExcessUpdatedReplicas, on a ControlPlaneMachineSet's Degraded, means that one index has two Machines that are
	// ready and up to date.
	ReasonExcessUpdatedReplicas = "ExcessUpdatedReplicas"
	// ReasonVersionSkew, on a ControlPlaneMachineSet's Degraded, means that the template's Kubernetes version breaks the
	// version skew policy.
	ReasonVersionSkew = "VersionSkew"
	// ReasonFailedReplacement, on a ControlPlaneMachineSet's Degraded, means that a new Machine will never join.
	ReasonFailedReplacement = "FailedReplacement"
	// ReasonMachineCreated, on an event of a ControlPlaneMachineSet, means that it created a Machine.
	ReasonMachineCreated = "Created"
	// ReasonMachineDeleted, on an event of a ControlPlaneMachineSet, means that it deleted a Machine.
	ReasonMachineDeleted = "Deleted"
	// ReasonMemberRemoved, on an event of a ControlPlaneMachineSet or its Machine, means that a member was removed from
	// the cluster's etcd.
	ReasonMemberRemoved = "MemberRemoved"
	// ReasonAddonUpgraded, on an event of a ControlPlaneMachineSet, means that it changed the image of kube-proxy or CoreDNS.
	ReasonAddonUpgraded = "AddonUpgraded"
	// ReasonAddonSkipped, on an event of a ControlPlaneMachineSet, means that an administrator has to upgrade kube-proxy
	// or CoreDNS.
	ReasonAddonSkipped = "AddonSkipped"
	// ReasonRenewalDue, on a ControlPlaneMachineSet's CertificatesExpiring, means that a Machine has to be replaced, or
	// its certificates renewed.
	ReasonRenewalDue = "RenewalDue"
	// ReasonCertificatesValid, on a ControlPlaneMachineSet's CertificatesExpiring, means that no renewal is due yet.
	ReasonCertificatesValid = "CertificatesValid"
)
