// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=io.remuda.machine.v1beta1
// +groupName=machine.remuda.io

// Package v1beta1 contains the types of the machine.remuda.io/v1beta1 API.
package v1beta1
