package v1beta1

import "k8s.io/apimachinery/pkg/runtime"

// OSSpec says how an instance becomes a node.
type OSSpec struct {
	// profile names an OperatingSystemProfile, such as ubuntu, debian, flatcar, rhel, rockylinux or al2023.
	// The default is ubuntu.
	// +optional
	Profile string `json:"profile,omitempty"`
	// bootImage names a BootImage, which supplies the provider's image.
	// +optional
	BootImage string `json:"bootImage,omitempty"`
	// architecture is amd64 (the default), arm64 or ppc64le. It picks the entry of the BootImage.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// userDataSecretRef names a Secret whose userData key is passed to the instance untouched, in place
	// of a profile. It is in the Machine's namespace, or in remuda-system when a class names it.
	// +optional
	UserDataSecretRef *SecretReference `json:"userDataSecretRef,omitempty"`

	// sshPublicKeys, each a line of an authorized_keys file, may log in as the image's default user.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	SSHPublicKeys []string `json:"sshPublicKeys,omitempty"`
	// kubeletConfig contains fields of a KubeletConfiguration, such as maxPods. It is merged over the
	// profile's as a JSON merge patch.
	// +optional
	KubeletConfig runtime.RawExtension `json:"kubeletConfig,omitzero"`
	// software is Download (the default), or Preinstalled for an image that has the kubelet, containerd
	// and all packages, in which case nothing is fetched.
	// +optional
	Software SoftwareSource `json:"software,omitempty"`
	// updates is None (the default), OnFirstBoot, which upgrades all packages before the machine joins,
	// or Automatic, which lets the system update itself as its image is set up to. Flatcar then reboots without a drain.
	// +optional
	Updates UpdatePolicy `json:"updates,omitempty"`
	// mounts put data disks to use, before containerd and the kubelet start.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +patchStrategy=merge
	// +patchMergeKey=path
	// +k8s:validation:maxItems=32
	Mounts []Mount `json:"mounts,omitempty" patchStrategy:"merge" patchMergeKey:"path"`
}

// UserDataKey is the key of the Secret that OSSpec.UserDataSecretRef names.
const UserDataKey = "userData"

// ProfileName returns the name of the profile that applies, or "" if the user data is the user's own.
func (os *OSSpec) ProfileName() string {
	complete := *os
	complete.inlineDefaults(completing)
	return complete.Profile
}

// SoftwareSource says where a machine gets the kubelet, containerd and its packages.
// +enum
type SoftwareSource string

const (
	// SoftwareDownload fetches them on first boot.
	SoftwareDownload SoftwareSource = "Download"
	// SoftwarePreinstalled expects them in the image.
	SoftwarePreinstalled SoftwareSource = "Preinstalled"
)

// UpdatePolicy says when an operating system is updated.
// +enum
type UpdatePolicy string

const (
	// UpdatesNone starts no update, and turns off the system's own.
	UpdatesNone UpdatePolicy = "None"
	// UpdatesOnFirstBoot upgrades all packages before the machine joins, and none afterwards.
	UpdatesOnFirstBoot UpdatePolicy = "OnFirstBoot"
	// UpdatesAutomatic leaves the system's own updates on.
	UpdatesAutomatic UpdatePolicy = "Automatic"
)
