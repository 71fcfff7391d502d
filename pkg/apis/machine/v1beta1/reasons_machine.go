package v1beta1

// Reasons that come from an account or its cloud. Pools, health checks and autoscalers pass them on.
const (
	// ReasonAccountUnavailable, on any condition that waits for a cloud, means that the account is missing, closed to the
	// namespace, or not connected.
	ReasonAccountUnavailable = "AccountUnavailable"
	// ReasonPaused, on any condition of something that is paused, means that the account, the deployment, the health check
	// or all remediation is paused.
	ReasonPaused = "Paused"
	// ReasonHold, on any condition that waits for a hold to end, means that the whole installation is on hold.
	ReasonHold = "Hold"
	// ReasonNoCapacity, on any condition that waits for a cloud, means that the cloud has insufficient capacity for this
	// size in this location.
	ReasonNoCapacity = "NoCapacity"
	// ReasonQuota, on any condition that waits for a cloud, means that the account's quota in the cloud is used up.
	ReasonQuota = "Quota"
	// ReasonThrottled, on any condition that waits for a cloud, means that the cloud asked for fewer calls.
	ReasonThrottled = "Throttled"
	// ReasonUnauthorized, on any condition that waits for a cloud, means that the cloud rejected the credential.
	ReasonUnauthorized = "Unauthorized"
	// ReasonCloudError, on any condition that waits for a cloud, means that the cloud returned some other error. The call
	// is retried.
	ReasonCloudError = "CloudError"
	// ReasonInvalidConfig, on any condition that waits for a cloud and as a Machine's failureReason, means that the spec
	// can never work.
	ReasonInvalidConfig = "InvalidConfig"
)

// Reasons about a Machine's instance. Once the instance exists, the reason of InstanceReady is its state, such as
// Running or Stopped.
const (
	// ReasonCreating, on a Machine's InstanceReady, means that the cloud is building the instance.
	ReasonCreating = "Creating"
	// ReasonQueued, on a Machine's InstanceReady, means that the account has as many creates in flight as it allows.
	ReasonQueued = "Queued"
	// ReasonJoinSettingsMissing, on a Machine's InstanceReady, means that Remuda cannot find the cluster's endpoint or CA.
	// Give them in the FleetConfig.
	ReasonJoinSettingsMissing = "JoinSettingsMissing"
	// ReasonProfileMissing, on a Machine's InstanceReady or an event, means that the Machine's OperatingSystemProfile does
	// not exist.
	ReasonProfileMissing = "ProfileMissing"
	// ReasonSecretMissing, on a Machine's InstanceReady, means that a Secret that the user data needs, or a key of it,
	// does not exist.
	ReasonSecretMissing = "SecretMissing"
	// ReasonNoAddress, on a Machine's InstanceReady, means that an IPPool that the Machine names is missing, is being
	// deleted, or has no free address.
	ReasonNoAddress = "NoAddress"
	// ReasonTokenTaken, on a Machine's InstanceReady, means that another machine has to join before this one can get a
	// bootstrap token.
	ReasonTokenTaken = "TokenTaken"
	// ReasonTokenWithheld, on a Machine's InstanceReady, means that the cluster would accept the Machine's token for any
	// Node name, and no administrator has accepted that.
	ReasonTokenWithheld = "TokenWithheld"
	// ReasonControlPlaneUnusable, on a Machine's InstanceReady, means that the ControlPlaneMachineSet's kubeadm settings
	// do not let a control-plane machine join.
	ReasonControlPlaneUnusable = "ControlPlaneUnusable"
	// ReasonUserDataFailed, on a Machine's InstanceReady, means that the user data could not be prepared. It is tried
	// again.
	ReasonUserDataFailed = "UserDataFailed"
	// ReasonNotListed, on a Machine's InstanceReady or Deleting, means that the instance is missing from the account's
	// inventory, and is not yet known to be gone.
	ReasonNotListed = "NotListed"
	// ReasonInstanceVanished, on a Machine's InstanceReady and as its failureReason, means that something else destroyed
	// the instance.
	ReasonInstanceVanished = "InstanceVanished"
)

// Reasons about a Machine's Node.
const (
	// ReasonLinked, on a Machine's Joined, means that the Machine is linked to its Node.
	ReasonLinked = "Linked"
	// ReasonWaitingForNode, on a Machine's Joined, means that the instance exists, and its Node has not registered yet.
	ReasonWaitingForNode = "WaitingForNode"
	// ReasonBootFailed, on a Machine's Joined, means that the boot script reported a failure. Its output is in
	// status.boot.
	ReasonBootFailed = "BootFailed"
	// ReasonTokenLost, on a Machine's Joined, means that the bootstrap token disappeared before the instance joined.
	ReasonTokenLost = "TokenLost"
	// ReasonTokenExpired, on a Machine's Joined, means that the instance did not join within the FleetConfig's
	// spec.join.tokenLimit.
	ReasonTokenExpired = "TokenExpired"
	// ReasonAmbiguousNode, on a Machine's Joined, means that two Nodes match the instance.
	ReasonAmbiguousNode = "AmbiguousNode"
	// ReasonProviderIDMismatch, on a Machine's Joined, means that the matching Node has another instance's providerID.
	ReasonProviderIDMismatch = "ProviderIDMismatch"
	// ReasonNodeTaken, on a Machine's Joined, means that the matching Node belongs to another Machine.
	ReasonNodeTaken = "NodeTaken"
	// ReasonNodeGone, on a Machine's Joined, means that a live read found the linked Node deleted.
	ReasonNodeGone = "NodeGone"
	// ReasonNodeStarting, on a Machine's Ready, means that its Node has joined, and has not been Ready yet.
	ReasonNodeStarting = "NodeStarting"
	// ReasonNodeReady, on a Machine's Ready, means that its Node is Ready.
	ReasonNodeReady = "NodeReady"
	// ReasonNodeNotReady, on a Machine's Ready, means that its Node was Ready, and no longer is.
	ReasonNodeNotReady = "NodeNotReady"
)

// Reasons about whether a Machine is usable. While its Node is not Ready, Usable has the reason of Ready.
const (
	// ReasonNodeUsable, on a Machine's Usable, means that its Node can run ordinary pods.
	ReasonNodeUsable = "NodeUsable"
	// ReasonReadyBeforeUpgrade, on a Machine's Usable, means that its Node still has a startup taint, which does not count
	// because the Machine was available under v0.1.0.
	ReasonReadyBeforeUpgrade = "ReadyBeforeUpgrade"
	// ReasonStartupTaint, on a Machine's Usable, means that its Node has a startup taint, or has not been initialised by
	// the cloud-controller-manager.
	ReasonStartupTaint = "StartupTaint"
	// ReasonNodeCordoned, on a Machine's Usable, means that its Node was cordoned before it was ever usable.
	ReasonNodeCordoned = "NodeCordoned"
	// ReasonNetworkUnavailable, on a Machine's Usable, means that its Node's NetworkUnavailable condition is true.
	ReasonNetworkUnavailable = "NetworkUnavailable"
	// ReasonReadinessGate, on a Machine's Usable, means that a condition in spec.node.readinessGates is not true.
	ReasonReadinessGate = "ReadinessGate"
	// ReasonNodeUnhealthy, on a Machine's Usable, means that its Node has one of a health check's unhealthyConditions.
	ReasonNodeUnhealthy = "NodeUnhealthy"
	// ReasonNodeUpdateFailed, on a Machine's Usable, means that Remuda could not write its Node. It tries again.
	ReasonNodeUpdateFailed = "NodeUpdateFailed"
	// ReasonAwaitingJoinCommand, on a Machine's Usable, means that someone has to run the join command on its Host. No
	// startup timeout runs until then.
	ReasonAwaitingJoinCommand = "AwaitingJoinCommand"
	// ReasonNeverUsable, on a Machine's Usable and a pool's status.backoff, means that a new Machine did not become usable
	// within its spec.node.startupTimeout.
	ReasonNeverUsable = "NeverUsable"
)

// Reasons of a Machine's other conditions.
const (
	// ReasonCopy, on a Machine's Conflict, means that an older Machine has the same key or providerID.
	ReasonCopy = "Copy"
	// ReasonCloudNotice, on a Machine's Interrupted, means that the cloud's API announced the interruption.
	ReasonCloudNotice = "CloudNotice"
	// ReasonNodeNotice, on a Machine's Interrupted, means that the instance announced the interruption on its Node.
	ReasonNodeNotice = "NodeNotice"
	// ReasonJoiningLoadBalancers, on a Machine's LoadBalanced, means that the cloud is adding the instance to its load
	// balancers.
	ReasonJoiningLoadBalancers = "Joining"
	// ReasonJoinedLoadBalancers, on a Machine's LoadBalanced, means that the instance is in its load balancers.
	ReasonJoinedLoadBalancers = "Joined"
	// ReasonLeftLoadBalancers, on a Machine's LoadBalanced, means that the instance has been taken out of its load
	// balancers.
	ReasonLeftLoadBalancers = "Left"
	// ReasonWithdrawing, on a Machine's UserDataExposed, means that Remuda is withdrawing the user data.
	ReasonWithdrawing = "Withdrawing"
	// ReasonControlPlaneGuard, on a Machine's LoadBalanced or Deleting, means that the step waits until it is safe for the
	// control plane and for etcd's quorum.
	ReasonControlPlaneGuard = "ControlPlaneGuard"
	// ReasonStoreGuard, on a Machine's Deleting, means that Remuda's own etcd would lose its quorum or its only disk with
	// the Machine.
	ReasonStoreGuard = "StoreGuard"
)

// The steps at which a Machine's deletion waits.
const (
	// ReasonPreDrainHook, on a Machine's Deleting, means that a preDrain hook has not been removed yet.
	ReasonPreDrainHook = "PreDrainHook"
	// ReasonDraining, on a Machine's Deleting, means that evicted pods are still stopping.
	ReasonDraining = "Draining"
	// ReasonEvictionBlocked, on a Machine's Deleting, means that an eviction was rejected, usually for a
	// PodDisruptionBudget.
	ReasonEvictionBlocked = "EvictionBlocked"
	// ReasonStoppingDaemons, on a Machine's Deleting, means that the pods of DaemonSets are stopping.
	ReasonStoppingDaemons = "StoppingDaemons"
	// ReasonWaitingForVolumes, on a Machine's Deleting, means that volumes are still attached to the Node.
	ReasonWaitingForVolumes = "WaitingForVolumes"
	// ReasonLeavingLoadBalancers, on a Machine's Deleting, means that the cloud is taking the instance out of its load
	// balancers.
	ReasonLeavingLoadBalancers = "LeavingLoadBalancers"
	// ReasonPreserved, on a Machine's Deleting, means that the drained machine is kept for inspection.
	ReasonPreserved = "Preserved"
	// ReasonNotPreserved, on a Machine's event, means that it is destroyed although its health check would keep it,
	// because pods cannot start elsewhere while it runs.
	ReasonNotPreserved = "NotPreserved"
	// ReasonPreTerminateHook, on a Machine's Deleting, means that a preTerminate hook has not been removed yet.
	ReasonPreTerminateHook = "PreTerminateHook"
	// ReasonDestroyingInstance, on a Machine's Deleting, means that the cloud is deleting the instance.
	ReasonDestroyingInstance = "DestroyingInstance"
	// ReasonReleasing, on a Machine's Deleting, means that the machine's addresses, tokens or subscription could not be
	// released yet, or that a released instance still has Remuda's tags.
	ReasonReleasing = "Releasing"
	// ReasonDeletionError, on a Machine's Deleting, means that a step failed, and is retried.
	ReasonDeletionError = "Error"
)

// The events of a Machine. One that fails also gets an event with its failureReason.
const (
	// ReasonNodeJoined, on an event of a Machine, means that its Node has joined.
	ReasonNodeJoined = "Joined"
	// ReasonRebooted, on an event of a Machine, means that the cloud accepted a reboot.
	ReasonRebooted = "Rebooted"
	// ReasonRebootFailed, on an event of a Machine, means that the cloud, or another namespace's PodDisruptionBudget, did not allow a reboot.
	ReasonRebootFailed = "RebootFailed"
	// ReasonDrainTimedOut, on an event of a Machine, means that the deletion continued with pods left on the Node.
	ReasonDrainTimedOut = "DrainTimedOut"
	// ReasonDetachTimedOut, on an event of a Machine, means that the deletion continued with volumes attached.
	ReasonDetachTimedOut = "DetachTimedOut"
	// ReasonDrainingAgain, on an event of a Machine, means that its Node was uncordoned after its drain.
	ReasonDrainingAgain = "DrainingAgain"
	// ReasonNodeKeysKept, on an event of a Machine, means that a mark of v0.1.0 on its Node names keys that the Machine
	// does not have. They stay on the Node.
	ReasonNodeKeysKept = "NodeKeysKept"
	// ReasonInstanceReleased, on an event of a Machine, means that the Machine was deleted, and its instance and Node were
	// kept.
	ReasonInstanceReleased = "Released"
	// ReasonTagsKept, on an event of a Machine, means that Remuda could not remove its tags from the released instance,
	// which therefore shows as an orphan.
	ReasonTagsKept = "TagsKept"
	// ReasonClientCertificatePending, on an event of a Machine with its own user data, means that a request for a client
	// certificate in its name lacks the evidence for an approval.
	ReasonClientCertificatePending = "ClientCertificatePending"
	// ReasonClientCertificateDenied, on an event of a Machine, means that its kubelet's request for a client certificate
	// was denied.
	ReasonClientCertificateDenied = "ClientCertificateDenied"
	// ReasonServingCertificatePending, on an event of a Machine, means that its kubelet's request for a serving
	// certificate was left unapproved.
	ReasonServingCertificatePending = "ServingCertificatePending"
	// ReasonStillSubscribed, on an event of a Machine, means that the system could not be unregistered from its Red Hat
	// subscription.
	ReasonStillSubscribed = "StillSubscribed"
	// ReasonJoinCommandReady, on an event of a Machine, means that its Host has no SSH access, and someone has to run the
	// join command there.
	ReasonJoinCommandReady = "JoinCommandReady"
	// ReasonResetByHand, on an event of a Machine, means that its Host has no SSH access, and someone has to reset it.
	ReasonResetByHand = "ResetByHand"
	// ReasonNoControlPlaneMachineSet, on an event of a Machine, means that no ControlPlaneMachineSet could be generated
	// from the control-plane Machines.
	ReasonNoControlPlaneMachineSet = "NoControlPlaneMachineSet"
)

// What kubectl remuda why and status report, beside the reasons of conditions.
const (
	// ReasonNotSeen, on the plugin's report of any object, means that the controller-manager has not acted on the latest
	// spec.
	ReasonNotSeen = "NotSeen"
	// ReasonFinalizers, on the plugin's report of a Machine, means that its deletion waits for finalizers.
	ReasonFinalizers = "Finalizers"
	// ReasonBooting, on the plugin's report of a Machine, means that the boot script is running.
	ReasonBooting = "Booting"
	// ReasonReplaceRequested, on the plugin's report of a Machine, means that it is deleted when its replacement is
	// available.
	ReasonReplaceRequested = "Replacing"
)
