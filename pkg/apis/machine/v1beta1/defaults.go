package v1beta1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file and defaults_provider.go say what an absent field means. Stored objects leave fields out, so no
// value here may ever change. A release that prefers another has the registry write it into new objects.

const (
	// DefaultArchitecture is that of a machine, an image or a host that states none.
	DefaultArchitecture = "amd64"
	// DefaultClusterDomain is the DNS domain of a cluster that states none, in its FleetConfig or in kubeadm's settings.
	DefaultClusterDomain = "cluster.local"
	// DefaultProgressDeadlineSeconds is the progress deadline of a deployment that states none.
	DefaultProgressDeadlineSeconds = 1800
)

func lasting(duration time.Duration) *Duration { return &Duration{Duration: duration} }

func emptyObject() runtime.RawExtension { return runtime.RawExtension{Raw: []byte("{}")} }

func (s *MachineSpec) defaults(d defaulter) {
	fixed(d, &s.Role, RoleWorker)
	// Until the class is resolved, os is the class's to give.
	if s.ClassName == "" || s.Account != "" || d == clearing {
		s.OS.inlineDefaults(d)
	}
}

func (s *MachineClassSpec) defaults(d defaulter) { s.OS.inlineDefaults(d) }

func (os *OSSpec) inlineDefaults(d defaulter) {
	fixed(d, &os.Architecture, DefaultArchitecture)
	if os.UserDataSecretRef == nil || d == clearing {
		fixed(d, &os.Profile, ProfileUbuntu)
		fixed(d, &os.Software, SoftwareDownload)
		fixed(d, &os.Updates, UpdatesNone)
	}
	redundant(d, &os.KubeletConfig, emptyObject())
}

// A change to a template's deletion settings overwrites those of each Machine, so storing these must not look like one.
func (s *DeletionSettings) defaults(d defaulter) {
	implied(d, &s.Drain, DrainEvict)
	implied(d, &s.Instance, InstanceDelete)
}

func (s *PoolSpec) defaults(d defaulter) { fixed(d, &s.DeletePolicy, DeleteRandom) }

func (s *MachineDeploymentSpec) defaults(d defaulter) {
	fixed(d, &s.RevisionHistoryLimit, new(int32(5)))
	fixed(d, &s.ProgressDeadlineSeconds, new(int32(DefaultProgressDeadlineSeconds)))
}

func (s *DeploymentStrategy) defaults(d defaulter) {
	fixed(d, &s.Type, DeploymentRollingUpdate)
	if s.Type != DeploymentOnDelete || d == clearing {
		fixed(d, &s.RollingUpdate, &RollingUpdate{})
	}
}

func (s *RollingUpdate) defaults(d defaulter) {
	fixed(d, &s.MaxSurge, new(intstr.FromInt32(1)))
	fixed(d, &s.MaxUnavailable, new(intstr.FromInt32(0)))
}

func (s *Canary) defaults(d defaulter) {
	fixed(d, &s.Replicas, new(int32(1)))
	fixed(d, &s.Soak, lasting(0))
}

func (s *MaintenanceWindow) defaults(d defaulter) { fixed(d, &s.TimeZone, "UTC") }

func (s *ControlPlaneMachineSetSpec) defaults(d defaulter) {
	fixed(d, &s.MachineNamePrefix, "control-plane")
}

func (s *ControlPlaneStrategy) defaults(d defaulter) { fixed(d, &s.Type, ControlPlaneRollingUpdate) }

func (s *KubeadmSettings) defaults(d defaulter) { implied(d, &s.Addons, AddonsManaged) }

func (s *EtcdSettings) defaults(d defaulter) { fixed(d, &s.Membership, EtcdManaged) }

func (s *MachineHealthCheckSpec) defaults(d defaulter) {
	fixed(d, &s.NodeStartupTimeout, lasting(10*time.Minute))
	fixed(d, &s.UnhealthyConditions, []UnhealthyCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Timeout: *lasting(5 * time.Minute)},
		{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Timeout: *lasting(5 * time.Minute)},
	})
}

func (s *RebootRemediation) defaults(d defaulter) { fixed(d, &s.Timeout, lasting(5*time.Minute)) }

func (s *PreserveRemediation) defaults(d defaulter) { fixed(d, &s.MaxMachines, new(int32(1))) }

func (s *Mount) defaults(d defaulter) { fixed(d, &s.Filesystem, "ext4") }

func (s *RemediationSettings) defaults(d defaulter) {
	fixed(d, &s.MaxQuietNodes, new(intstr.FromString("40%")))
}

func (s *DisruptionSettings) defaults(d defaulter) {
	fixed(d, &s.DoNotDisruptTimeout, lasting(72*time.Hour))
}

func (s *JoinSettings) defaults(d defaulter) {
	fixed(d, &s.CloudProvider, CloudProviderNone)
	implied(d, &s.BootstrapAutoApproval, AutoApprovalReject)
	fixed(d, &s.TokenTTL, lasting(30*time.Minute))
	fixed(d, &s.TokenLimit, lasting(2*time.Hour))
}

func (s *ClusterAutoscalerSpec) defaults(d defaulter) {
	fixed(d, &s.Engine, EngineBuiltIn)
	fixed(d, &s.PodPriorityThreshold, new(int32(-10)))
	fixed(d, &s.MaxPodGracePeriod, new(int32(600)))
	fixed(d, &s.MaxNodeProvisionTime, lasting(15*time.Minute))
	fixed(d, &s.Expanders, []Expander{ExpanderLeastWaste})
	fixed(d, &s.SkipNodesWithLocalStorage, new(true))
	fixed(d, &s.EnforceNodeGroupMinSize, AutoscalerEnabled)
	fixed(d, &s.ScaleUp.NewPodScaleUpDelay, lasting(0))
}

func (s *ScaleDownConfig) defaults(d defaulter) {
	fixed(d, &s.Enabled, new(true))
	fixed(d, &s.DelayAfterAdd, lasting(10*time.Minute))
	fixed(d, &s.DelayAfterDelete, lasting(0))
	fixed(d, &s.DelayAfterFailure, lasting(3*time.Minute))
	fixed(d, &s.UnneededTime, lasting(10*time.Minute))
	fixed(d, &s.UtilizationThreshold, "0.5")
	fixed(d, &s.CordonNodeBeforeTerminating, AutoscalerEnabled)
}

func (s *BootImageEntry) defaults(d defaulter) { fixed(d, &s.Architecture, DefaultArchitecture) }

func (s *HostSpec) defaults(d defaulter) { fixed(d, &s.Architecture, DefaultArchitecture) }

func (s *HostSSH) defaults(d defaulter) { fixed(d, &s.User, "root") }

func (s *OperatingSystemProfileSpec) defaults(d defaulter) {
	redundant(d, &s.KubeletConfig, emptyObject())
	implied(d, &s.SELinux, SELinuxUnchanged)
	implied(d, &s.Firewall, FirewallOpenPorts)
}

func (s *ProfileFile) defaults(d defaulter) {
	if s.ContentFrom == nil {
		implied(d, &s.Permissions, "0644")
	} else {
		implied(d, &s.Permissions, "0600")
	}
}
