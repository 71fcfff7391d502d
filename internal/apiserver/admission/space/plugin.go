// Package space keeps one namespace from filling Remuda's etcd, and keeps room in a full one for deleting Machines.
// docs/reference/limits.md gives the rules.
package space

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// roomToGrow is the size up to which any object can be edited, since deleting a Machine may add to it.
const roomToGrow = 2 * store.ObjectFloor

// reports are the subresources that controllers and booting machines write.
var reports = []string{"status", "bootreport", "bootfiles", "check"}

// Plugin returns a namespace's standing.
type Plugin func(namespace string) store.Standing

// Handles implements admission.Interface.
func (Plugin) Handles(operation admission.Operation) bool {
	return operation == admission.Create || operation == admission.Update
}

// Validate lets through all that controllers and booting machines report, unless that would use up etcd's reserve.
func (p Plugin) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	standing, namespace := p(a.GetNamespace()), a.GetNamespace()
	tenant := namespace != "" && namespace != v1beta1.SystemNamespace
	switch {
	case standing.Strained && rewritesMuch(a):
		return apierrors.NewTooManyRequests(fmt.Sprintf("Remuda's etcd is full, and objects of more than %s cannot be changed until it has "+
			"compacted its history. Try again, or delete objects", bytes(roomToGrow)), 0)
	case slices.Contains(reports, a.GetSubresource()):
		return nil
	case standing.Full && grows(a):
		return noSpace(a, "Remuda's etcd is full: it has reached %s, and takes no new or larger objects. Machines can still be deleted. "+
			"Delete objects, or raise the API server's --store-quota-bytes", bytes(standing.Limit))
	case tenant && standing.Stored >= standing.Share && grows(a):
		return noSpace(a, "the namespace %s has used up its share of Remuda's etcd, which is %s, with each object counted as at least %s. "+
			"Delete objects there, or raise the API server's --store-quota-bytes", namespace, bytes(standing.Share), bytes(store.ObjectFloor))
	case tenant && standing.Overdrawn && !finalizes(a):
		// Without a Retry-After, which would have a controller's worker wait.
		return apierrors.NewTooManyRequests(fmt.Sprintf("objects of more than %s are written too often in the namespace %s; try again in a minute",
			bytes(store.ObjectFloor), namespace), 0)
	}
	return nil
}

func grows(a admission.Attributes) bool {
	if a.GetSubresource() != "" || a.GetOperation() == admission.Create {
		return a.GetSubresource() == ""
	}
	return !finalizes(a) && sizeOf(a.GetObject()) > max(roomToGrow, sizeOf(a.GetOldObject()))
}

// rewritesMuch reports whether a write adds a copy of a large object to etcd's history, other than on the way to deleting it.
func rewritesMuch(a admission.Attributes) bool {
	old, _ := a.GetOldObject().(metav1.Object)
	return old != nil && old.GetDeletionTimestamp() == nil && sizeOf(a.GetOldObject()) > roomToGrow
}

// finalizes reports whether a write takes a finalizer off an object that is being deleted, which none can get back.
func finalizes(a admission.Attributes) bool {
	object, _ := a.GetObject().(metav1.Object)
	old, _ := a.GetOldObject().(metav1.Object)
	return object != nil && old != nil && old.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) < len(old.GetFinalizers()) &&
		sizeOf(a.GetObject()) < sizeOf(a.GetOldObject())+store.ObjectFloor
}

func sizeOf(object runtime.Object) int {
	encoded, _ := json.Marshal(object) // API types always marshal
	return len(encoded)
}

func bytes(count int64) string { return resource.NewQuantity(count, resource.BinarySI).String() }

func noSpace(a admission.Attributes, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	// The name is left out, since a pool shows the message, and generates a new name for each attempt.
	err := apierrors.NewForbidden(a.GetResource().GroupResource(), "", cause)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: installation.CauseNoSpace, Message: cause.Error()}}
	return err
}
