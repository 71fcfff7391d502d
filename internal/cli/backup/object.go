package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	createOptions = metav1.CreateOptions{FieldManager: installation.RestoreManager, FieldValidation: metav1.FieldValidationStrict}
	updateOptions = metav1.UpdateOptions{FieldManager: installation.RestoreManager, FieldValidation: metav1.FieldValidationStrict}
	// Controllers write to an object as soon as it appears.
	conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.7, Jitter: 0.5}
)

func (r *restoration) restore(ctx context.Context, saved *unstructured.Unstructured) Result {
	result := Result{Ref: refTo(saved.GetKind(), saved), Outcome: Skipped}
	if r.leftOut.Has(saved.GetUID()) {
		result.Reason = "it was quarantined; to give it to the namespace as it is now, take its uid out of the file's quarantined list"
		return result
	}
	var err error
	if result.Reason, err = reasonToSkip(saved); err == nil && result.Reason == "" {
		raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		err = retry.OnError(conflictBackoff, raced, func() (err error) {
			result.Outcome, err = r.bringBack(ctx, saved)
			return err
		})
	}
	if err != nil {
		result.Outcome, result.Reason = Failed, err.Error()
	}
	return result
}

func reasonToSkip(saved *unstructured.Unstructured) (string, error) {
	switch saved.GetKind() {
	case machineKind:
		// The older of two Machines owns their instance, and a restore cannot keep creation times.
		m, err := asMachine(saved)
		if err == nil && meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) {
			return "it was a copy of another Machine, and had no instance", nil
		}
		return "", err
	case "OperatingSystemProfile":
		var profile v1beta1.OperatingSystemProfile
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(saved.Object, &profile); err != nil {
			return "", err
		}
		if profile.IsBuiltIn() {
			return "it is built in", nil
		}
	case "CloudAccount":
		return "", nil // Machines need it, even if it was being deleted
	}
	if saved.GetDeletionTimestamp() != nil {
		return "it was being deleted", nil
	}
	return "", nil
}

// bringBack takes the steps that an object still needs. It can be repeated after any of them.
func (r *restoration) bringBack(ctx context.Context, saved *unstructured.Unstructured) (Outcome, error) {
	client := r.client(saved)
	live, err := client.Get(ctx, saved.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live, err = client.Create(ctx, manifest(saved), createOptions)
	}
	if err != nil {
		return Failed, err
	}
	survived := live.GetUID() == saved.GetUID()
	if saved.GetKind() == machineKind {
		if live, err = r.displacePlaceholder(ctx, saved, live); err != nil {
			return Failed, err
		}
		survived = true // it has the saved key, whoever brought it back
	}
	r.mutex.Lock()
	r.uids[saved.GetUID()] = live.GetUID()
	r.mutex.Unlock()

	if _, unfinished := live.GetAnnotations()[v1beta1.RestoringAnnotation]; !unfinished {
		if survived {
			return Kept, nil
		}
		// A manifest that was applied again has today's defaults, such as a later Kubernetes version,
		// and would have its pool replace every machine.
		wanted := manifest(saved)
		wanted.SetResourceVersion(live.GetResourceVersion())
		wanted.SetOwnerReferences(live.GetOwnerReferences())
		if live, err = client.Update(ctx, wanted, updateOptions); err != nil {
			return Failed, err
		}
	}
	if status := r.status(saved, live.GetGeneration()); len(status) > 0 {
		live.Object["status"] = status
		if live, err = client.UpdateStatus(ctx, live, updateOptions); err != nil {
			return Failed, err
		}
	}
	return Restored, r.finish(ctx, saved, live)
}

// finish retries by itself. A controller corrects the saved status at once, so starting again from
// that write would lose the same race each time.
func (r *restoration) finish(ctx context.Context, saved, live *unstructured.Unstructured) error {
	client := r.client(saved)
	return retry.RetryOnConflict(conflictBackoff, func() (err error) {
		if live == nil {
			if live, err = client.Get(ctx, saved.GetName(), metav1.GetOptions{}); err != nil {
				return err
			}
		}
		// Whoever applied a field before owns it again, or their next apply would conflict with this restore.
		live.SetManagedFields(saved.GetManagedFields())
		unstructured.RemoveNestedField(live.Object, "metadata", "annotations", v1beta1.RestoringAnnotation)
		_, err = client.Update(ctx, live, updateOptions)
		live = nil
		return err
	})
}

// manifest returns what to submit for a saved object.
func manifest(saved *unstructured.Unstructured) *unstructured.Unstructured {
	object := saved.DeepCopy()
	delete(object.Object, "status")
	delete(object.Object, "metadata")
	object.SetName(saved.GetName())
	object.SetNamespace(saved.GetNamespace())
	object.SetLabels(saved.GetLabels())
	object.SetFinalizers(slices.DeleteFunc(saved.GetFinalizers(), func(finalizer string) bool {
		return finalizer == metav1.FinalizerDeleteDependents || finalizer == metav1.FinalizerOrphanDependents
	}))
	annotations := labels.Merge(saved.GetAnnotations(), labels.Set{v1beta1.RestoringAnnotation: "true"})
	delete(annotations, v1beta1.NamespaceUIDAnnotation)
	// A deletion cannot be restored. The Machine is one too many for its pool, and is the one to be deleted.
	if saved.GetKind() == machineKind && saved.GetDeletionTimestamp() != nil {
		annotations[v1beta1.DeleteMachineAnnotation] = "it was being deleted when the backup was taken"
	}
	object.SetAnnotations(annotations)
	return object
}

// displacePlaceholder returns the stored Machine if it has the saved key. One with another key comes from
// a manifest that was applied during the hold; it has no instance yet, and makes way for the one that has.
func (r *restoration) displacePlaceholder(ctx context.Context, saved, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	wanted, savedErr := asMachine(saved)
	m, err := asMachine(live)
	if err = errors.Join(savedErr, err); err != nil || m.Spec.Key == wanted.Spec.Key {
		return live, err
	}
	if ownsInstance(m) || (hasInstance(m) && m.Spec.ProviderID != wanted.Spec.ProviderID) {
		return nil, fmt.Errorf("a Machine of this name exists, with another instance (%s)", m.Spec.InstanceName)
	}
	client := r.client(saved)
	if m.DeletionTimestamp == nil {
		exactly := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &m.UID, ResourceVersion: &m.ResourceVersion}}
		if err := client.Delete(ctx, m.Name, exactly); err != nil {
			return nil, err
		}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, m.UID)
	if _, err := client.Patch(ctx, m.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return client.Create(ctx, manifest(saved), createOptions)
}

// status returns the saved status in the terms of the new etcd.
func (r *restoration) status(saved *unstructured.Unstructured, generation int64) map[string]any {
	status, _, _ := unstructured.NestedMap(saved.Object, "status") // what is not a map is no status
	r.mutex.Lock()
	defer r.mutex.Unlock()
	translate(status, r.uids, saved.GetGeneration(), generation)
	return status
}

// translate gives each uid in a status its new value, and keeps each observedGeneration current or outdated.
func translate(value any, uids map[types.UID]types.UID, savedGeneration, generation int64) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			translate(item, uids, savedGeneration, generation)
		}
	case map[string]any:
		if uid, ok := value["uid"].(string); ok && uids[types.UID(uid)] != "" {
			value["uid"] = string(uids[types.UID(uid)])
		}
		if value["observedGeneration"] == savedGeneration {
			value["observedGeneration"] = generation
		} else {
			delete(value, "observedGeneration")
		}
		for _, field := range value {
			translate(field, uids, savedGeneration, generation)
		}
	}
}

func asMachine(object *unstructured.Unstructured) (*v1beta1.Machine, error) {
	var m v1beta1.Machine
	return &m, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &m)
}
