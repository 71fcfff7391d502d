package v1beta1

// Reasons of remediation. A health check also passes on the reason why a pool could not replace a Machine.
const (
	// ReasonWithinBudget, on a MachineHealthCheck's RemediationAllowed, means that no remediation has to wait.
	ReasonWithinBudget = "WithinBudget"
	// ReasonTooManyUnhealthy, on a MachineHealthCheck's RemediationAllowed, means that maxUnhealthy is exceeded, in this
	// check or another that selects the Machine.
	ReasonTooManyUnhealthy = "TooManyUnhealthy"
	// ReasonNoPool, on a MachineHealthCheck's RemediationAllowed, means that nothing would replace the unhealthy Machine.
	ReasonNoPool = "NoPool"
	// ReasonControlPlaneBusy, on a MachineHealthCheck's RemediationAllowed, means that another control-plane Machine is
	// being remediated or deleted.
	ReasonControlPlaneBusy = "ControlPlaneBusy"
	// ReasonNodeNotLinked, on a MachineHealthCheck's RemediationAllowed, means that a Node with the Machine's name exists,
	// and is not linked to it.
	ReasonNodeNotLinked = "NodeNotLinked"
	// ReasonCacheBehind, on a MachineHealthCheck's RemediationAllowed, means that a live read did not confirm that the
	// Node is unhealthy.
	ReasonCacheBehind = "CacheBehind"
	// ReasonTemplateUnusable, on a MachineHealthCheck's RemediationAllowed, means that the remediationTemplate cannot be
	// used.
	ReasonTemplateUnusable = "TemplateUnusable"
	// ReasonNodesUnreadable, on a MachineHealthCheck's RemediationAllowed or the FleetConfig's RemediationStopped, means
	// that Remuda cannot read Nodes.
	ReasonNodesUnreadable = "NodesUnreadable"
	// ReasonTooManyQuietNodes, on a MachineHealthCheck's RemediationAllowed or the FleetConfig's RemediationStopped, means
	// that more Nodes are unreachable than maxQuietNodes allows.
	ReasonTooManyQuietNodes = "TooManyQuietNodes"
	// ReasonNodesReporting, on the FleetConfig's RemediationStopped, means that remediation is not short-circuited.
	ReasonNodesReporting = "NodesReporting"
	// ReasonRemediation, on an event of a MachineHealthCheck, means that it started to remediate a Machine.
	ReasonRemediation = "Remediation"
)

// Reasons of the ClusterAutoscaler and of MachineAutoscalers.
const (
	// ReasonAutoscaling, on an autoscaler's Ready, means that the built-in engine is at work.
	ReasonAutoscaling = "Autoscaling"
	// ReasonExternalEngine, on an autoscaler's Ready, means that bounds and node templates are published for the upstream
	// cluster-autoscaler.
	ReasonExternalEngine = "ExternalEngine"
	// ReasonAutoscalerStarting, on an autoscaler's Ready, means that it is still reading the cluster's pods and volumes.
	ReasonAutoscalerStarting = "Starting"
	// ReasonTooManyUnreadyNodes, on an autoscaler's Ready, means that scaling has stopped, because too many Nodes are not
	// Ready.
	ReasonTooManyUnreadyNodes = "TooManyUnreadyNodes"
	// ReasonNoClusterAutoscaler, on a MachineAutoscaler's Ready, means that the ClusterAutoscaler does not exist.
	ReasonNoClusterAutoscaler = "NoClusterAutoscaler"
	// ReasonTargetNotFound, on a MachineAutoscaler's Ready, means that the pool that it names does not exist.
	ReasonTargetNotFound = "TargetNotFound"
	// ReasonTargetOwned, on a MachineAutoscaler's Ready, means that it names a MachineSet that belongs to a
	// MachineDeployment.
	ReasonTargetOwned = "TargetOwned"
	// ReasonConflictWithHPA, on a MachineAutoscaler's Ready and Conflict, means that a HorizontalPodAutoscaler scales the
	// same pool.
	ReasonConflictWithHPA = "ConflictWithHPA"
	// ReasonConflictWithMachineAutoscaler, on a MachineAutoscaler's Ready and Conflict, means that an older
	// MachineAutoscaler names the same pool.
	ReasonConflictWithMachineAutoscaler = "ConflictWithMachineAutoscaler"
	// ReasonCannotGrow, on a MachineAutoscaler's Blocked, means that the pool is skipped for scale-up, because it gets no
	// new machines.
	ReasonCannotGrow = "CannotGrow"
	// ReasonAtMaximum, on a MachineAutoscaler's ScalingLimited, means that the pool has reached maxReplicas, or the maximum
	// of a schedule.
	ReasonAtMaximum = "AtMaximum"
	// ReasonAutoscalerPaused, on a MachineAutoscaler's Ready, means that its spec.paused is set.
	ReasonAutoscalerPaused = "AutoscalerPaused"
)

// The autoscaler's events. Where the upstream cluster-autoscaler has a reason for the same thing, it is the same.
const (
	// ReasonTriggeredScaleUp, on an event of a pod, means that a pool grows for it.
	ReasonTriggeredScaleUp = "TriggeredScaleUp"
	// ReasonNotTriggerScaleUp, on an event of a pod, means that no pool grows for it.
	ReasonNotTriggerScaleUp = "NotTriggerScaleUp"
	// ReasonWaitingForMachine, on an event of a pod, means that a machine on which it fits has already been requested.
	ReasonWaitingForMachine = "WaitingForMachine"
	// ReasonNotModelled, on an event of a pod, means that the autoscaler cannot tell whether a new machine would help it.
	ReasonNotModelled = "NotModelled"
	// ReasonScaledUp, on an event of a pool, means that the autoscaler raised its replicas.
	ReasonScaledUp = "ScaledUp"
	// ReasonConsolidating, on an event of a pool, means that the autoscaler begins to move pods to fewer or cheaper machines.
	ReasonConsolidating = "Consolidating"
	// ReasonNotConsolidated, on an event of a pool, means that a consolidation waits, or was given up.
	ReasonNotConsolidated = "NotConsolidated"
	// ReasonScaledDown, on an event of a pool or a pod, means that the autoscaler removes a Node.
	ReasonScaledDown = "ScaledDown"
	// ReasonUnneeded, on an event of a pool, means that one of its Nodes is unneeded, and will be removed.
	ReasonUnneeded = "Unneeded"
	// ReasonNotScaledDown, on an event of a pool, means that an underused Node is kept.
	ReasonNotScaledDown = "NotScaledDown"
	// ReasonWithdrawn, on an event of a pool, means that the autoscaler took back machines that had not arrived.
	ReasonWithdrawn = "Withdrawn"
	// ReasonScalingFailed, on an event of a pool, means that a write of the autoscaler failed.
	ReasonScalingFailed = "ScalingFailed"
)

// Reasons of accounts, classes, IPPools and the fleet.
const (
	// ReasonConnected, on a CloudAccount's Ready, means that its instances can be listed.
	ReasonConnected = "Connected"
	// ReasonInUse, on a CloudAccount's Ready or SecretDeleted, means that it or its Secret is being deleted, and is still
	// needed.
	ReasonInUse = "InUse"
	// ReasonOtherCloud, on a CloudAccount's Ready, means that its endpoint or credential leads to a cloud that lacks its
	// Machines' instances.
	ReasonOtherCloud = "OtherCloud"
	// ReasonOrphanNotRemoved, on an event of a CloudAccount, means that an instance in spec.removeOrphans could not be
	// deleted.
	ReasonOrphanNotRemoved = "OrphanNotRemoved"
	// ReasonMeasured, on a MachineClass's Ready, means that the size of its machines is known.
	ReasonMeasured = "Measured"
	// ReasonAddressesFree, on an IPPool's Ready, means that it has an unclaimed address.
	ReasonAddressesFree = "AddressesFree"
	// ReasonExhausted, on an IPPool's Ready, means that every address is claimed.
	ReasonExhausted = "Exhausted"
	// ReasonAddressShared, on an IPPool's Ready, means that v0.1.0 gave one of its addresses to two machines.
	ReasonAddressShared = "AddressShared"
	// ReasonWorking, on the FleetConfig's Ready, means that there is no hold, and every account is ready.
	ReasonWorking = "Working"
	// ReasonHoldReleased, on the FleetConfig's Hold, means that there is no hold.
	ReasonHoldReleased = "Released"
	// ReasonApprovedByRemuda, on the FleetConfig's BootstrapAutoApproved, means that only Remuda approves the certificate
	// requests of its tokens.
	ReasonApprovedByRemuda = "ApprovedByRemuda"
	// ReasonApprovedByCluster, on the FleetConfig's BootstrapAutoApproved, means that the cluster approves them without
	// Remuda's checks.
	ReasonApprovedByCluster = "ApprovedByCluster"
	// ReasonCertificateApproved, on a CertificateSigningRequest's Approved, means that Remuda matched the request to a
	// Machine.
	ReasonCertificateApproved = "RemudaApproved"
	// ReasonCertificateDenied, on a CertificateSigningRequest's Denied, means that the request failed Remuda's checks.
	ReasonCertificateDenied = "RemudaDenied"
)

// The reasons of a hold, in the key holdReason of the ConfigMap remuda-installation.
const (
	// HoldManual, on a hold, means that an administrator set it.
	HoldManual = "Manual"
	// HoldRestoring, on a hold, means that a restore has started and has not finished. Backups are rejected.
	HoldRestoring = "Restoring"
	// HoldRestored, on a hold, means that a restore has finished.
	HoldRestored = "Restored"
	// HoldStoreReplaced, on a hold, means that Remuda's etcd was erased or replaced. Backups are rejected.
	HoldStoreReplaced = "StoreReplaced"
	// HoldStoreRewound, on a hold, means that Remuda's etcd went back to an earlier state. Backups are rejected.
	HoldStoreRewound = "StoreRewound"
	// HoldRecovered, on a hold, means that Remuda's etcd was rebuilt from one member's disk, or from the backup in the
	// cluster.
	HoldRecovered = "Recovered"
	// HoldConfigMapMissing, on a hold, means that the ConfigMap is or was missing, although this is no first install.
	HoldConfigMapMissing = "ConfigMapMissing"
	// HoldUninstalled, on a hold, means that Remuda was uninstalled, and its instances were kept.
	HoldUninstalled = "Uninstalled"
)
