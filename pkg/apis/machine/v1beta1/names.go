package v1beta1

const (
	// SystemNamespace is where Remuda runs, and where the Secrets of cluster-scoped kinds live.
	SystemNamespace = "remuda-system"

	// ResourceCPU counts machines' CPUs in a ResourceQuota.
	ResourceCPU = GroupName + "/cpu"
	// ResourceMemory counts machines' memory in a ResourceQuota.
	ResourceMemory = GroupName + "/memory"
	// ResourceGPU counts a machine's GPUs, of any make, in a capacity and in a ResourceQuota.
	ResourceGPU = GroupName + "/gpu"
)

// CauseResourceQuota is the cause, in the details of a Forbidden error, by which the API server says that a
// ResourceQuota rejected a request. Its message does not contain the object's name.
const CauseResourceQuota = "ResourceQuota"
