package meaning

import (
	"reflect"
	"slices"
)

// sets names, by type, the lists whose order means nothing: those that are marked as a set or a map, and those
// that are atomic only because their items have no key. In any other list, another order is a change.
var sets = map[string][]string{
	"BootImageSpec":              {"Images"},
	"CloudAccountSpec":           {"ServiceEndpoints", "CordonedZones", "RemoveOrphans"},
	"ClusterAutoscalerSpec":      {"BalancingIgnoredLabels", "StartupTaints"},
	"ControlPlaneMachineSetSpec": {"Zones"},
	"ControlPlaneStrategy":       {"MaintenanceWindows"},
	"DeploymentStrategy":         {"ReplaceOn", "MaintenanceWindows"},
	"JoinSettings":               {"RegistryMirrors", "NodeAddressRanges", "NTPServers"},
	"IPPoolSpec":                 {"OtherAccounts", "Routes"},
	"KubeadmSettings":            {"ExtraFiles"},
	"LifecycleHooks":             {"PreDrain", "PreTerminate"},
	"MachineAutoscalerSpec":      {"Schedules"},
	"MachineClassSpec":           {"Zones"},
	"MachineHealthCheckSpec":     {"UnhealthyConditions"},
	"NodeSettings":               {"Taints", "StartupTaints", "ReadinessGates"},
	"OperatingSystemProfileSpec": {"Packages", "Files", "Units", "ImageCredentialProviders"},
	"OSSpec":                     {"SSHPublicKeys", "Mounts"},
	"PoolSpec":                   {"Zones"},
	"ProxySettings":              {"NoProxy"},
	"ResourceLimits":             {"GPUs"},
	"ShapeOverrides":             {"Taints"},
	"TenancySettings":            {"AllowedNodeKeys"},

	"AlibabaSpec":         {"SecurityGroups", "LoadBalancers"},
	"AWSFilter":           {"Values"},
	"AWSImage":            {"Filters", "Owners"},
	"AWSResource":         {"Filters"},
	"AWSSpec":             {"SecurityGroups", "LoadBalancers", "DataVolumes"},
	"AzureNetwork":        {"LoadBalancers"},
	"AzureSpec":           {"DataDisks", "ApplicationSecurityGroups", "ManagedIdentities"},
	"AzureStackHubSpec":   {"DataDisks"},
	"DigitalOceanSpec":    {"SSHKeys", "VolumeIDs", "LoadBalancerIDs", "Tags"},
	"ExternalNetwork":     {"IPPools"},
	"GCPOverrides":        {"InstanceGroups"},
	"GCPServiceAccount":   {"Scopes"},
	"GCPSpec":             {"GuestOSFeatures", "NetworkTags", "TargetPools", "InstanceGroups"},
	"HetznerOverrides":    {"Networks"},
	"HetznerSpec":         {"Networks", "Firewalls", "SSHKeys", "LoadBalancers"},
	"IBMCloudSpec":        {"SecurityGroups", "LoadBalancers", "SSHKeys", "Tags"},
	"KubeVirtImageImport": {"HeaderSecretNames"},
	"KubeVirtSpec":        {"Tolerations", "TopologySpread"},
	"LibvirtNetwork":      {"IPPools"},
	"LibvirtSpec":         {"DataDisks"},
	"LinodeSpec":          {"AuthorizedKeys", "NodeBalancers", "Tags"},
	"NutanixSpec":         {"Categories"},
	"OpenStackFilter":     {"Tags"},
	"OpenStackOverrides":  {"AdditionalBlockDevices"},
	"OpenStackPort":       {"SecurityGroups", "AllowedAddressPairs"},
	"OpenStackSpec":       {"SecurityGroups", "LoadBalancerPools", "AdditionalBlockDevices", "Tags"},
	"PowerVSSpec":         {"Tags", "LoadBalancers"},
	"SimulatedSpec":       {"LoadBalancers"},
	"VSphereNetwork":      {"IPPools"},
	"VSphereOverrides":    {"TagIDs"},
	"VSphereSpec":         {"DataDisks", "TagIDs"},
	"VultrOverrides":      {"VPCIDs"},
	"VultrSpec":           {"SSHKeyIDs", "VPCIDs", "LoadBalancerIDs", "Tags"},

	// Kubernetes' own.
	"LabelSelector":            {"MatchExpressions"},
	"LabelSelectorRequirement": {"Values"},
	"NodeAffinity":             {"PreferredDuringSchedulingIgnoredDuringExecution"},
	"NodeSelector":             {"NodeSelectorTerms"},
	"NodeSelectorRequirement":  {"Values"},
	"NodeSelectorTerm":         {"MatchExpressions", "MatchFields"},
}

func isSet(owner reflect.Type, field string) bool { return slices.Contains(sets[owner.Name()], field) }
