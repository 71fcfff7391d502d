package v1beta1

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The names of the built-in profiles.
const (
	ProfileUbuntu          = "ubuntu"
	ProfileDebian          = "debian"
	ProfileFlatcar         = "flatcar"
	ProfileRHEL            = "rhel"
	ProfileRockyLinux      = "rockylinux"
	ProfileAlmaLinux       = "almalinux"
	ProfileAmazonLinux2    = "amzn2"
	ProfileAmazonLinux2023 = "al2023"
)

// BuiltInProfiles returns the names of the built-in profiles.
func BuiltInProfiles() []string {
	return []string{ProfileUbuntu, ProfileDebian, ProfileFlatcar, ProfileRHEL, ProfileRockyLinux, ProfileAlmaLinux, ProfileAmazonLinux2, ProfileAmazonLinux2023}
}

// BuiltInProfile returns the built-in profile of this name, or nil. Its steps are part of Remuda's
// release, so the object only names them.
func BuiltInProfile(name string) *OperatingSystemProfile {
	if !slices.Contains(BuiltInProfiles(), name) {
		return nil
	}
	return &OperatingSystemProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: OperatingSystemProfileSpec{Extends: name}}
}

// ReservedProfile reports whether a name always means a built-in profile. The other built-in ones came when
// administrators may have had their own by those names, so a profile of theirs takes the place of one.
func ReservedProfile(name string) bool {
	return slices.Contains([]string{ProfileUbuntu, ProfileFlatcar, ProfileRHEL, ProfileRockyLinux, ProfileAmazonLinux2}, name)
}

// IsBuiltIn reports whether the profile is one of the release's, with nothing added.
func (p *OperatingSystemProfile) IsBuiltIn() bool {
	builtIn := BuiltInProfile(p.Name)
	return builtIn != nil && equality.Semantic.DeepEqual(p.Spec, builtIn.Spec)
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// OperatingSystemProfile says how an operating system becomes a node. The profiles ubuntu, debian, flatcar,
// rhel, rockylinux, almalinux, amzn2 and al2023 are built in. They cannot be changed, but a profile of your own can
// be named debian, almalinux or al2023.
type OperatingSystemProfile struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains what the profile does beyond installing containerd and the kubelet.
	Spec OperatingSystemProfileSpec `json:"spec"`
	// status says whether that works.
	// +optional
	Status OperatingSystemProfileStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// OperatingSystemProfileList is a list of OperatingSystemProfiles.
type OperatingSystemProfileList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the OperatingSystemProfiles.
	Items []OperatingSystemProfile `json:"items"`
}

// OperatingSystemProfileSpec contains what a profile does beyond installing containerd and the kubelet.
// A change reaches new Machines, and shows as drift on existing ones.
type OperatingSystemProfileSpec struct {
	// extends names the built-in profile to which this one adds. Give either it or format.
	// +optional
	Extends string `json:"extends,omitempty"`
	// format is CloudInit or Ignition, for a system with systemd, bash and curl that no built-in profile
	// fits. Its preInstallCommands install whatever else it needs.
	// +optional
	Format UserDataFormat `json:"format,omitempty"`

	// packages are installed beside those of the built-in profile. Flatcar has no packages.
	// +optional
	// +listType=set
	Packages []string `json:"packages,omitempty"`
	// files are written before any command runs. One with the path of a file of Remuda's replaces that file.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +patchStrategy=merge
	// +patchMergeKey=path
	Files []ProfileFile `json:"files,omitempty" patchStrategy:"merge" patchMergeKey:"path"`
	// units are systemd units. Those with an [Install] section are enabled and started before the kubelet.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	Units []ProfileUnit `json:"units,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// preInstallCommands run in bash, as root, before anything is installed. A failed one is retried.
	// +optional
	// +listType=atomic
	PreInstallCommands []string `json:"preInstallCommands,omitempty"`
	// preJoinCommands run in bash, as root, just before the kubelet starts. A failed one is retried.
	// +optional
	// +listType=atomic
	PreJoinCommands []string `json:"preJoinCommands,omitempty"`
	// kubeletConfig contains fields of a KubeletConfiguration. It is merged over Remuda's as a JSON merge patch.
	// +optional
	KubeletConfig runtime.RawExtension `json:"kubeletConfig,omitzero"`
	// kubeletFlags are further arguments of the kubelet, each in the form --name=value.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	KubeletFlags []string `json:"kubeletFlags,omitempty"`
	// imageCredentialProviders are the programs that the kubelet asks for a registry's password.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=16
	ImageCredentialProviders []ImageCredentialProvider `json:"imageCredentialProviders,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// selinux is Unchanged (the default), which keeps the image's mode, or Permissive.
	// +optional
	SELinux SELinuxPolicy `json:"selinux,omitempty"`
	// firewall says what becomes of an active firewalld or ufw: OpenPorts (the default), Unchanged or Disabled.
	// +optional
	Firewall FirewallPolicy `json:"firewall,omitempty"`
	// versions replace those that this release of Remuda installs.
	// +optional
	Versions SoftwareVersions `json:"versions,omitzero"`
	// subscription registers machines with Red Hat or a Satellite. The profile must extend rhel.
	// +optional
	Subscription *RHELSubscription `json:"subscription,omitempty"`
	// replaceWithin is how long a Machine may stay after an edit has made it drift. Sets and deployments replace it
	// whatever their own settings. That long after the edit, no Machine is created from the last good version any more.
	// +optional
	ReplaceWithin *Duration `json:"replaceWithin,omitempty"`
}

// Hash identifies what an administrator wrote in the profile, as it is spelled. It is empty for a built-in
// one, so that a new release is never drift.
func (p *OperatingSystemProfile) Hash() string {
	if p.IsBuiltIn() {
		return ""
	}
	spec := p.Spec
	spec.ReplaceWithin = nil         // it is no part of a machine
	encoded, _ := json.Marshal(spec) // it was decoded from JSON
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// UserDataFormat is the language in which an image takes its user data.
// +enum
type UserDataFormat string

const (
	// FormatCloudInit is a cloud-config document.
	FormatCloudInit UserDataFormat = "CloudInit"
	// FormatIgnition is an Ignition config of version 3.3.
	FormatIgnition UserDataFormat = "Ignition"
)

// SELinuxPolicy says what becomes of SELinux.
// +enum
type SELinuxPolicy string

const (
	// SELinuxUnchanged keeps the mode that the image has.
	SELinuxUnchanged SELinuxPolicy = "Unchanged"
	// SELinuxPermissive has SELinux log what it would deny.
	SELinuxPermissive SELinuxPolicy = "Permissive"
)

// FirewallPolicy says what becomes of a machine's own firewall.
// +enum
type FirewallPolicy string

const (
	// FirewallOpenPorts lets in the traffic of Kubernetes and of the usual network plugins.
	FirewallOpenPorts FirewallPolicy = "OpenPorts"
	// FirewallUnchanged leaves the firewall to the image or to the profile's commands.
	FirewallUnchanged FirewallPolicy = "Unchanged"
	// FirewallDisabled stops and masks it.
	FirewallDisabled FirewallPolicy = "Disabled"
)

// The image credential providers that Remuda installs.
const (
	CredentialProviderECR              = "ecr-credential-provider"
	CredentialProviderACR              = "acr-credential-provider"
	CredentialProviderArtifactRegistry = "auth-provider-gcp"
)

// ImageCredentialProvider is a program that the kubelet asks for a registry's password.
type ImageCredentialProvider struct {
	// name is that of the program, in /opt/credential-providers. Remuda downloads ecr-credential-provider,
	// acr-credential-provider and auth-provider-gcp if they are missing. The image or the profile supplies any other.
	Name string `json:"name"`
	// matchImages are the patterns of the images for which it is asked, such as *.registry.example.com. The three
	// that Remuda installs have their cloud's registries as the default.
	// +optional
	// +listType=atomic
	MatchImages []string `json:"matchImages,omitempty"`
	// args are its arguments. The three that Remuda installs use the instance's identity by default.
	// +optional
	// +listType=atomic
	Args []string `json:"args,omitempty"`
}

// BuiltIn reports whether Remuda installs the program.
func (p *ImageCredentialProvider) BuiltIn() bool {
	return p.Name == CredentialProviderECR || p.Name == CredentialProviderACR || p.Name == CredentialProviderArtifactRegistry
}

// ProfileFile is a file on a machine, owned by root.
type ProfileFile struct {
	// path is absolute.
	Path string `json:"path"`
	// content is the file's text.
	// +optional
	Content string `json:"content,omitempty"`
	// contentFrom takes the content from a Secret in remuda-system. The machine fetches it as it boots.
	// +optional
	ContentFrom *SecretKeyReference `json:"contentFrom,omitempty"`
	// permissions are in octal. The default is "0644", or "0600" with contentFrom.
	// +optional
	Permissions string `json:"permissions,omitempty"`
}

// SecretKeyReference names one key of a Secret. The field that contains it says in which namespace.
type SecretKeyReference struct {
	// name of the Secret.
	Name string `json:"name"`
	// key in the Secret.
	Key string `json:"key"`
}

// ProfileUnit is a systemd unit.
type ProfileUnit struct {
	// name of the unit, such as backup.timer.
	Name string `json:"name"`
	// content is the text of the unit file.
	Content string `json:"content"`
}

// SoftwareVersions are versions such as 2.3.4, without a leading v.
type SoftwareVersions struct {
	// containerd is the version of containerd. Flatcar uses the one in its image.
	// +optional
	Containerd string `json:"containerd,omitempty"`
	// runc is the version of runc. Flatcar uses the one in its image.
	// +optional
	Runc string `json:"runc,omitempty"`
	// cniPlugins is the version of the reference CNI plugins.
	// +optional
	CNIPlugins string `json:"cniPlugins,omitempty"`
}

// RHELSubscription registers a machine by activation key, and unregisters it when its Machine is deleted.
type RHELSubscription struct {
	// organization is the ID of the Red Hat organisation, or the label of the Satellite's.
	Organization string `json:"organization"`
	// secretRef names a Secret in remuda-system. The machine fetches its activationKey as it boots. For
	// unregistering it contains offlineToken, or a Satellite's username and password, which stay with Remuda.
	SecretRef SecretReference `json:"secretRef"`
	// satelliteURL is the HTTPS URL of a Satellite, to register with in place of Red Hat.
	// +optional
	SatelliteURL string `json:"satelliteURL,omitempty"`
	// caBundle contains the PEM certificates of the Satellite's CA.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
}

// UsesIgnition reports whether the profile's user data is an Ignition config.
func (s *OperatingSystemProfileSpec) UsesIgnition() bool {
	return s.Extends == ProfileFlatcar || s.Format == FormatIgnition
}
