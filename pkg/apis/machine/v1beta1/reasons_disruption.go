package v1beta1

// The reasons of the disruption gate.
const (
	// ReasonWaitingForReplacement, on DisruptionBlocked, means that the pool cannot spare the Machine until a new one is
	// available.
	ReasonWaitingForReplacement = "WaitingForReplacement"
	// ReasonDoNotDisrupt, on DisruptionBlocked or Progressing, means that a pod or the Node asks not to be disrupted.
	ReasonDoNotDisrupt = "DoNotDisrupt"
	// ReasonPodsUnreadable, on DisruptionBlocked or Progressing, means that the Node's pods could not be read.
	ReasonPodsUnreadable = "PodsUnreadable"
	// ReasonNoRoomForPods, on DisruptionBlocked, means that the Node's pods are not known to fit on the Nodes that stay.
	ReasonNoRoomForPods = "NoRoomForPods"
	// ReasonQuorumAtRisk, on DisruptionBlocked, means that the cluster's etcd would lose its quorum without the Machine.
	ReasonQuorumAtRisk = "QuorumAtRisk"
	// ReasonDeadlinePassed, on Overdue, means that the Machine should have been replaced by now.
	ReasonDeadlinePassed = "DeadlinePassed"
)
