package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Drift records that a Machine is not what a BootImage, MachineClass or OperatingSystemProfile would make now.
type Drift struct {
	// reason is BootImage, Class or Profile.
	Reason DriftReason `json:"reason"`
	// name is that of the object.
	Name string `json:"name"`
	// since is when the object was edited. Further edits do not move it.
	Since metav1.Time `json:"since"`
	// replaceBy is the object's replaceWithin after since. It is absent if the object has none.
	// +optional
	ReplaceBy *metav1.Time `json:"replaceBy,omitempty"`
}

// AdoptedInstance is what the Node of an adopted instance reports.
type AdoptedInstance struct {
	// kubernetesVersion is the kubelet's version, without a vendor's suffix.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// capacity is the Node's cpu and memory.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
}

// JoinDigests identify the settings that a machine was given as it joined, and that can be rotated. A setting that
// it did not have has none.
type JoinDigests struct {
	// caBundle is the digest of the cluster's CA certificates.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// trustedCABundle is the digest of the further CA certificates.
	// +optional
	TrustedCABundle string `json:"trustedCABundle,omitempty"`
	// proxy is the digest of the proxy settings.
	// +optional
	Proxy string `json:"proxy,omitempty"`
	// registryMirrors is the digest of the mirrors.
	// +optional
	RegistryMirrors string `json:"registryMirrors,omitempty"`
	// secrets are the values that came from Secrets in remuda-system.
	// +optional
	// +listType=atomic
	Secrets []SecretDigest `json:"secrets,omitempty"`
	// keyID identifies the key in the Secret remuda-digest-key, without which those digests cannot be compared or guessed.
	// +optional
	KeyID string `json:"keyID,omitempty"`
}

// SecretDigest identifies one value of a Secret.
type SecretDigest struct {
	// name of the Secret.
	Name string `json:"name"`
	// key of the value.
	Key string `json:"key"`
	// digest is a keyed hash of the value.
	Digest string `json:"digest"`
}
