package v1beta1

// The events of a pool about its Machines. Each gives the cause, and who asked.
const (
	// ReasonPoolMachineCreated, on an event of a pool, means that the instance of a new Machine is complete.
	ReasonPoolMachineCreated = "MachineCreated"
	// ReasonPoolMachineJoined, on an event of a pool, means that a Machine's Node has joined.
	ReasonPoolMachineJoined = "MachineJoined"
	// ReasonPoolMachineRebooted, on an event of a pool, means that the cloud accepted the reboot of a Machine.
	ReasonPoolMachineRebooted = "MachineRebooted"
	// ReasonPoolMachineHandedOver, on an event of a pool, means that an external remediation of a Machine has begun.
	ReasonPoolMachineHandedOver = "MachineHandedOver"
	// ReasonPoolMachineDraining, on an event of a pool, means that the drain of a Machine's Node has begun.
	ReasonPoolMachineDraining = "MachineDraining"
	// ReasonPoolMachineDestroyed, on an event of a pool, means that a Machine's instance and Node are gone.
	ReasonPoolMachineDestroyed = "MachineDestroyed"
	// ReasonPoolMachineReleased, on an event of a pool, means that a Machine has gone, and its instance was kept.
	ReasonPoolMachineReleased = "MachineReleased"
	// ReasonPoolMachineForgotten, on an event of a pool, means that a Machine has gone that never had an instance.
	ReasonPoolMachineForgotten = "MachineForgotten"
)
