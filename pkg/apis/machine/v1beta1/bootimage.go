package v1beta1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BootImage gives one name to an image that exists in several clouds, regions and architectures. New
// Machines get its current image, and those created from an earlier one show drift.
type BootImage struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec lists the images.
	Spec BootImageSpec `json:"spec"`
	// status says whether they work.
	// +optional
	Status BootImageStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BootImageList is a list of BootImages.
type BootImageList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the BootImages.
	Items []BootImage `json:"items"`
}

// BootImageSpec lists the images of a BootImage.
type BootImageSpec struct {
	// images contains at most one entry for each provider, region and architecture.
	// +listType=atomic
	// +k8s:validation:maxItems=1000
	Images []BootImageEntry `json:"images"`
	// replaceWithin is how long a Machine may stay after an edit has made it drift. Sets and deployments replace it
	// whatever their own settings. That long after the edit, no Machine is created from the last good version any more.
	// +optional
	ReplaceWithin *Duration `json:"replaceWithin,omitempty"`
}

// BootImageEntry is the image for one provider, region and architecture.
type BootImageEntry struct {
	// provider is the name of a member of a Machine's spec.provider, such as vsphere.
	Provider string `json:"provider"`
	// region is the region of the account or of the machine. An entry without one serves every region
	// that has no entry of its own.
	// +optional
	Region string `json:"region,omitempty"`
	// architecture is amd64 (the default), arm64 or ppc64le.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// image is the provider's name or ID for the image.
	Image string `json:"image"`
}

// ImageFor returns the image for a provider, region and architecture, or "" if there is none. An
// empty architecture is amd64.
func (b *BootImage) ImageFor(provider, region, architecture string) string {
	var anyRegion string
	for _, entry := range b.Spec.Images {
		if entry.Provider != provider || cmp.Or(entry.Architecture, DefaultArchitecture) != cmp.Or(architecture, DefaultArchitecture) {
			continue
		}
		switch entry.Region {
		case region:
			return entry.Image
		case "":
			anyRegion = entry.Image
		}
	}
	return anyRegion
}
