package v1beta1

// The conditions of every kind.
const (
	// ConditionReady, on an object of any kind, sums up whether it is as it should be. On a Machine it follows the Node's.
	ConditionReady = "Ready"
	// ConditionReconciling, on a pool or a ControlPlaneMachineSet or a Machine, is true while Remuda is working towards
	// the spec. It has the reason of the condition that gives the cause. On a Machine it is absent unless it is true.
	ConditionReconciling = "Reconciling"
	// ConditionStalled, on a pool or a ControlPlaneMachineSet or a Machine, is true while Remuda cannot reach the spec. It
	// has the reason of the condition that gives the cause. On a Machine it is absent unless it is true.
	ConditionStalled = "Stalled"
)

// The conditions of a Machine.
const (
	// ConditionInstanceReady, on a Machine, is true while the instance is complete and running.
	ConditionInstanceReady = "InstanceReady"
	// ConditionJoined, on a Machine, is true while it is linked to a Node that exists.
	ConditionJoined = "Joined"
	// ConditionUsable, on a Machine, is true while its Node is Ready, healthy and open to ordinary pods. It is unknown if
	// Remuda cannot tell. A Machine is available once it has been usable for its pool's minReadySeconds.
	ConditionUsable = "Usable"
	// ConditionConflict, on a Machine or a MachineAutoscaler, is true while another object has the better claim: an older
	// Machine with the same key or providerID, or another scaler of the same pool.
	ConditionConflict = "Conflict"
	// ConditionScalingLimited, on a MachineAutoscaler, is true while its pool has as many machines as it may have.
	ConditionScalingLimited = "ScalingLimited"
	// ConditionInterrupted, on a Machine, is true once the cloud has announced that it will reclaim the instance.
	ConditionInterrupted = "Interrupted"
	// ConditionDrifted, on a Machine, is true when something that it names has changed, or it has passed maxAge. The
	// reason lists the causes, with the values of strategy.replaceOn, joined by commas.
	ConditionDrifted = "Drifted"
	// ConditionLoadBalanced, on a Machine, is true once the instance is in the load balancers that it names. A worker
	// that names none lacks it.
	ConditionLoadBalanced = "LoadBalanced"
	// ConditionUserDataExposed, on a Machine that has joined, is present until its provider has stopped serving its user
	// data to whoever asks.
	ConditionUserDataExposed = "UserDataExposed"
	// ConditionDeleting, on a Machine, names the step at which its deletion waits.
	ConditionDeleting = "Deleting"
)

// The conditions of pools and of the control plane.
const (
	// ConditionBlocked, on a pool or a MachineAutoscaler, is true while the pool cannot get the machines that it lacks.
	ConditionBlocked = "Blocked"
	// ConditionAvailable, on a MachineDeployment, is true while at least replicas less maxUnavailable Machines are
	// available.
	ConditionAvailable = "Available"
	// ConditionProgressing, on a MachineDeployment or a ControlPlaneMachineSet, says where a rollout stands. It is false
	// once the progress deadline has passed or the revision has failed, or while the control-plane set is inactive or has halted.
	ConditionProgressing = "Progressing"
	// ConditionTemplateAltered, on a MachineDeployment, is present and true while the template of its current set differs
	// from its own. Machines are created from the set's.
	ConditionTemplateAltered = "TemplateAltered"
	// ConditionUsingLastGood, on a pool, is true while it creates Machines from its last good revision, or from the
	// last good version of its class, BootImage or profile. Otherwise it is absent.
	ConditionUsingLastGood = "UsingLastGood"
	// ConditionDegraded, on a ControlPlaneMachineSet, is true while it has halted. The message says what to do.
	ConditionDegraded = "Degraded"
	// ConditionCertificatesExpiring, on a ControlPlaneMachineSet, is true while a Machine's certificates are due for
	// renewal. It is absent while Remuda can read none of them.
	ConditionCertificatesExpiring = "CertificatesExpiring"
	// ConditionHPAMisconfigured, on a pool, is present and true while a HorizontalPodAutoscaler that targets it cannot
	// work. The message says what to do instead.
	ConditionHPAMisconfigured = "HPAMisconfigured"
)

// The conditions of health checks and of the fleet.
const (
	// ConditionRemediationAllowed, on a MachineHealthCheck, is false while a remediation that is due has to wait.
	ConditionRemediationAllowed = "RemediationAllowed"
	// ConditionRemediationStopped, on the FleetConfig, is true while all remediation is paused, or short-circuited. A
	// short-circuit also stops rollouts.
	ConditionRemediationStopped = "RemediationStopped"
	// ConditionSecretDeleted, on a CloudAccount, is present while its Secret has been deleted, and stays only because it
	// is in use.
	ConditionSecretDeleted = "SecretDeleted"
	// ConditionHold, on the FleetConfig, is true during a hold: an installation-wide pause in which nothing is created or
	// destroyed.
	ConditionHold = "Hold"
	// ConditionBootstrapAutoApproved, on the FleetConfig, is true if the cluster itself approves the certificate requests
	// of Remuda's tokens, so that a token is valid for any Node name.
	ConditionBootstrapAutoApproved = "BootstrapAutoApproved"
	// ConditionMachinesRemaining, on a Namespace, is present while its deletion waits for Machines. It has the reason
	// of one Machine's Deleting condition.
	ConditionMachinesRemaining = "RemudaMachinesRemaining"
)

// Conditions of Machines that wait to be replaced, and of their pools.
const (
	// ConditionDisruptionBlocked, on a Machine and its pool, is present while a request to delete or remediate the Machine
	// waits. The message says who asked, and what ends the wait.
	ConditionDisruptionBlocked = "DisruptionBlocked"
	// ConditionOverdue, on a Machine and its pool, is present while the Machine has drifted for longer than the
	// replaceWithin of its BootImage, class or profile.
	ConditionOverdue = "Overdue"
)
