// Package drift keeps the Drifted condition of Machines: it is true while a Machine created now from the
// same template would be different, or the Machine has reached its age. It also keeps what else a
// Machine takes from its BootImage, class and profile: their deadlines, and the class's labels and taints.
package drift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	informers "github.com/remuda-io/remuda/pkg/generated/informers/machine/v1beta1"
)

const workers = 4

type reconciler struct {
	env *framework.Env
	informers.Interface
	// digester is nil in a preview, which can read no Secret.
	digester *join.Digester
	// previewed are the digests of the join settings in a preview that has the FleetConfig.
	previewed *v1beta1.JoinDigests
}

// New returns the drift controller.
func New(env *framework.Env) (framework.Controller, error) {
	r := &reconciler{env: env, Interface: env.Informers.Machine().V1beta1(), digester: join.NewDigester(env, join.NewCluster(env))}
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
	return rotating{exporting{worker, r}, r.watchRotations(each)}, nil
}

func matters(before, after *v1beta1.Machine) bool {
	read := func(m *v1beta1.Machine) []any {
		return []any{
			m.UID, m.OwnerReferences, m.Status.ProfileHash, m.Status.JoinDigests, m.Status.ProvisionedAt, m.Status.Drift, m.Status.ClassNode, m.Status.Adopted,
			meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted), meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionOverdue),
		}
	}
	return !equality.Semantic.DeepEqual(read(before), read(after))
}

func maxAgeOf(d *v1beta1.MachineDeployment) *v1beta1.Duration {
	if d == nil {
		return nil
	}
	return d.Spec.MaxAge
}

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	cached, err := r.Machines().Lister().Machines(name.Namespace).Get(name.Name)
	// A deletion that is held up, as by a hook or a PodDisruptionBudget, does not meet a deadline.
	if err != nil || (cached.DeletionTimestamp != nil && len(cached.Status.Drift) == 0 && !r.hasDeadline(cached)) {
		return 0, nil
	}
	m := cached.DeepCopy()
	found := r.compareSources(m)
	if err := r.compareJoin(ctx, m, &found); err != nil {
		return 0, err
	}
	requeueAfter := r.compareAge(m, &found)
	r.compareAdopted(m, &found)

	// A Machine that has not drifted has no such condition, and so costs no write.
	if m.Status.Drift = found.drift; len(found.reasons) == 0 {
		meta.RemoveStatusCondition(&m.Status.Conditions, v1beta1.ConditionDrifted)
	} else {
		meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
			Type: v1beta1.ConditionDrifted, Status: metav1.ConditionTrue,
			Reason: strings.Join(found.reasons, ","), Message: strings.Join(found.messages, "; "),
		})
	}
	requeueAfter = framework.MinRequeue(requeueAfter, showOverdue(m, r.env.Clock.Now()))
	r.rehashProfile(m)
	if class, err := r.MachineClasses().Lister().Get(m.Spec.ClassName); err == nil {
		m.Status.ClassNode = *class.Spec.Node.DeepCopy()
	}
	if !equality.Semantic.DeepEqual(cached.Status, m.Status) {
		_, err = patch.Status(ctx, r.env.Remuda.MachineV1beta1().Machines(m.Namespace), cached, m)
	}
	return requeueAfter, err
}

// findings are the ways in which a Machine has drifted. Something that it names and that is missing
// is none of them, because no replacement could be created.
type findings struct {
	reasons, messages []string
	drift             []v1beta1.Drift
}

func (f *findings) add(reason v1beta1.DriftReason, format string, args ...any) {
	f.reasons, f.messages = append(f.reasons, string(reason)), append(f.messages, fmt.Sprintf(format, args...))
}

func (r *reconciler) compareSources(m *v1beta1.Machine) (found findings) {
	compare := func(source resolve.Versioned, region string) {
		drift, message := rollout.DriftFrom(m, source, region, r.env.Clock.Now())
		if drift == nil {
			return
		}
		if drift.ReplaceBy != nil {
			message += ", and wants the Machine replaced by " + drift.ReplaceBy.UTC().Format(time.RFC3339)
		}
		found.add(drift.Reason, "%s", message)
		found.drift = append(found.drift, *drift)
	}
	if image, err := r.BootImages().Lister().Get(m.Spec.OS.BootImage); err == nil {
		if account, err := r.CloudAccounts().Lister().Get(m.Spec.Account); err == nil {
			compare(image, account.Spec.Region)
		}
	}
	if class, err := r.MachineClasses().Lister().Get(m.Spec.ClassName); err == nil {
		compare(class, "")
	}
	if profile, err := r.OperatingSystemProfiles().Lister().Get(m.Spec.OS.ProfileName()); err == nil {
		compare(profile, "")
	}
	return found
}

func (r *reconciler) hasDeadline(m *v1beta1.Machine) bool {
	return slices.ContainsFunc(r.compareSources(m).drift, func(drift v1beta1.Drift) bool { return drift.ReplaceBy != nil })
}

// rehashProfile moves a Machine from the hash of its profile's spelling to that of its meaning, while the two
// can still be told to be of one profile. For most profiles they are equal.
func (r *reconciler) rehashProfile(m *v1beta1.Machine) {
	profile, err := r.OperatingSystemProfiles().Lister().Get(m.Spec.OS.ProfileName())
	made := m.Status.ProfileHash
	if err == nil && made != "" && made == profile.Hash() {
		m.Status.ProfileHash = rollout.ProfileHash(profile)
	}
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

func (r *reconciler) compareAdopted(m *v1beta1.Machine, found *findings) {
	version := m.Spec.KubernetesVersion
	// A class's version is in the Machine's spec.
	if owner := pool.ControllerRef(m, "MachineSet"); owner != nil {
		set, err := r.MachineSets().Lister().MachineSets(m.Namespace).Get(owner.Name)
		if class, _ := r.MachineClasses().Lister().Get(m.Spec.ClassName); err == nil && (class == nil || class.Spec.KubernetesVersion == "") {
			version = set.Spec.Template.Spec.KubernetesVersion
		}
	}
	if differences := rollout.Unlike(m, version); len(differences) > 0 {
		found.add(v1beta1.DriftAdopted, "the instance was adopted with %s", strings.Join(differences, "; "))
	}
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
