// Package drift keeps the Drifted condition of Machines: it is true while a Machine created now from the
// same template would be different, or the Machine has reached its age. Deployments act on it.
package drift

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	informers "github.com/remuda-io/remuda/pkg/generated/informers/machine/v1beta1"
)

const workers = 4

type reconciler struct {
	env *framework.Env
	informers.Interface
}

// New returns the drift controller.
func New(env *framework.Env) (framework.Controller, error) {
	r := &reconciler{env, env.Informers.Machine().V1beta1()}
	worker := framework.NewWorker("drift", workers, r.reconcile)
	r.CloudAccounts().Informer()
	each := func(namespace string, concerned func(*v1beta1.Machine) bool) {
		machines, _ := r.Machines().Lister().Machines(namespace).List(labels.Everything()) // a lister's List cannot fail
		for _, m := range machines {
			if concerned(m) {
				worker.Enqueue(m)
			}
		}
	}

	framework.Watch(r.Machines().Informer(), func(before, after *v1beta1.Machine) {
		if after != nil && (before == nil || matters(before, after)) {
			worker.Enqueue(after)
		}
	})
	framework.Watch(r.MachineClasses().Informer(), func(before, after *v1beta1.MachineClass) {
		each(metav1.NamespaceAll, func(m *v1beta1.Machine) bool { return m.Spec.ClassName == cmp.Or(after, before).Name })
	})
	framework.Watch(r.BootImages().Informer(), func(before, after *v1beta1.BootImage) {
		each(metav1.NamespaceAll, func(m *v1beta1.Machine) bool { return m.Spec.OS.BootImage == cmp.Or(after, before).Name })
	})
	framework.Watch(r.OperatingSystemProfiles().Informer(), func(before, after *v1beta1.OperatingSystemProfile) {
		each(metav1.NamespaceAll, func(m *v1beta1.Machine) bool { return m.Spec.OS.ProfileName() == cmp.Or(after, before).Name })
	})
	framework.Watch(r.MachineDeployments().Informer(), func(before, after *v1beta1.MachineDeployment) {
		if !equality.Semantic.DeepEqual(maxAgeOf(before), maxAgeOf(after)) {
			each(cmp.Or(after, before).Namespace, func(*v1beta1.Machine) bool { return true })
		}
	})
	framework.Watch(r.MachineSets().Informer(), func(before, after *v1beta1.MachineSet) {
		if after != nil && (before == nil || !equality.Semantic.DeepEqual(before.OwnerReferences, after.OwnerReferences)) {
			for _, m := range env.Machines(framework.ByOwner, string(after.UID)) {
				worker.Enqueue(m)
			}
		}
	})
	return worker, nil
}

func matters(before, after *v1beta1.Machine) bool {
	drifted := func(m *v1beta1.Machine) *metav1.Condition {
		return meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted)
	}
	return before.UID != after.UID || before.Status.ProfileHash != after.Status.ProfileHash ||
		!equality.Semantic.DeepEqual(drifted(before), drifted(after)) || !equality.Semantic.DeepEqual(before.OwnerReferences, after.OwnerReferences)
}

func maxAgeOf(d *v1beta1.MachineDeployment) *metav1.Duration {
	if d == nil {
		return nil
	}
	return d.Spec.MaxAge
}

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	m, err := r.Machines().Lister().Machines(name.Namespace).Get(name.Name)
	if err != nil || m.DeletionTimestamp != nil {
		return 0, nil
	}
	var found findings
	r.compareImage(m, &found)
	r.compareClass(m, &found)
	r.compareProfile(m, &found)
	requeueAfter := r.compareAge(m, &found)

	// A Machine that has not drifted has no such condition, and so costs no write.
	updated := m.DeepCopy()
	var changed bool
	if len(found.reasons) == 0 {
		changed = meta.RemoveStatusCondition(&updated.Status.Conditions, v1beta1.ConditionDrifted)
	} else {
		changed = meta.SetStatusCondition(&updated.Status.Conditions, metav1.Condition{
			Type: v1beta1.ConditionDrifted, Status: metav1.ConditionTrue,
			Reason: strings.Join(found.reasons, ","), Message: strings.Join(found.messages, "; "),
		})
	}
	if changed = r.rehashProfile(updated) || changed; changed {
		_, err = patch.Status(ctx, r.env.Remuda.MachineV1beta1().Machines(m.Namespace), m, updated)
	}
	return requeueAfter, err
}

// findings are the ways in which a Machine has drifted. Something that it names and that is missing
// is none of them, because no replacement could be created.
type findings struct{ reasons, messages []string }

func (f *findings) add(reason v1beta1.DriftReason, format string, args ...any) {
	f.reasons, f.messages = append(f.reasons, string(reason)), append(f.messages, fmt.Sprintf(format, args...))
}

func (r *reconciler) compareImage(m *v1beta1.Machine, found *findings) {
	image, err := r.BootImages().Lister().Get(m.Spec.OS.BootImage)
	if err != nil {
		return
	}
	if account, err := r.CloudAccounts().Lister().Get(m.Spec.Account); err == nil {
		if current := rollout.ImageDrift(m, image, account.Spec.Region); current != "" {
			found.add(v1beta1.DriftBootImage, "BootImage %s now has the image %s", image.Name, current)
		}
	}
}

func (r *reconciler) compareClass(m *v1beta1.Machine, found *findings) {
	if class, err := r.MachineClasses().Lister().Get(m.Spec.ClassName); err == nil {
		if changed := rollout.ClassDrift(m, class); len(changed) > 0 {
			found.add(v1beta1.DriftClass, "MachineClass %s has changed in %s", class.Name, strings.Join(changed, ", "))
		}
	}
}

func (r *reconciler) compareProfile(m *v1beta1.Machine, found *findings) {
	if profile, err := r.OperatingSystemProfiles().Lister().Get(m.Spec.OS.ProfileName()); err == nil && rollout.ProfileDrift(m, profile) {
		found.add(v1beta1.DriftProfile, "OperatingSystemProfile %s has changed", profile.Name)
	}
}

// rehashProfile moves a Machine from the hash of its profile's spelling to that of its meaning, while the two
// can still be told to be of one profile. For most profiles they are equal.
func (r *reconciler) rehashProfile(m *v1beta1.Machine) bool {
	profile, err := r.OperatingSystemProfiles().Lister().Get(m.Spec.OS.ProfileName())
	made := m.Status.ProfileHash
	if err == nil && made != "" && made == profile.Hash() {
		m.Status.ProfileHash = rollout.ProfileHash(profile)
	}
	return m.Status.ProfileHash != made
}

// compareAge returns how long the Machine has left, if its deployment has a maxAge.
func (r *reconciler) compareAge(m *v1beta1.Machine, found *findings) time.Duration {
	maxAge := maxAgeOf(r.deploymentOf(m))
	if maxAge == nil {
		return 0
	}
	left := rollout.Expiry(m, maxAge.Duration).Sub(r.env.Clock.Now())
	if left <= 0 {
		found.add(v1beta1.DriftMaxAge, "the Machine has reached its share of maxAge, which is %s", maxAge.Duration)
	}
	return max(0, left)
}

func (r *reconciler) deploymentOf(m *v1beta1.Machine) *v1beta1.MachineDeployment {
	owner := pool.ControllerRef(m, "MachineSet")
	if owner == nil {
		return nil
	}
	set, err := r.MachineSets().Lister().MachineSets(m.Namespace).Get(owner.Name)
	if err != nil {
		return nil
	}
	if owner = pool.ControllerRef(set, "MachineDeployment"); owner == nil {
		return nil
	}
	d, _ := r.MachineDeployments().Lister().MachineDeployments(m.Namespace).Get(owner.Name) // nil if it is gone
	return d
}
