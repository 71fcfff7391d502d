package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RebootRequest, posted to a Machine's reboot subresource, restarts its instance without a drain.
type RebootRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata may give the Machine's name, and its uid as a precondition.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ReplaceRequest, posted to a Machine's replace subresource, has its pool bring up a new machine
// and then delete this one.
type ReplaceRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata may give the Machine's name, and its uid as a precondition.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RemoveRequest, posted to the remove subresource of a set or deployment, lowers its replicas by one
// and names the machine to delete. Repeating it changes nothing.
type RemoveRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata may give the pool's name, and its uid and resourceVersion as preconditions.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// machine is the name of the Machine to remove.
	Machine string `json:"machine"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BootReportRequest is what a booting machine posts to its Machine's bootreport subresource, with
// its own bootstrap token.
type BootReportRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata may give the Machine's name.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// step is the step that is starting, or that failed.
	Step string `json:"step"`
	// failed is true if the step failed.
	// +optional
	Failed bool `json:"failed,omitempty"`
	// output is the last lines that the failed step printed, in base64.
	// +optional
	Output []byte `json:"output,omitempty"`
}
