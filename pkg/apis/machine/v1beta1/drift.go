package v1beta1

import (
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
