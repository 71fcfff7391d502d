package cloudaccount

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// keepWhileInUse has the finalizer on an account until it is deleted and has no Machines. It reports whether it wrote.
func (c *accountController) keepWhileInUse(ctx context.Context, cached *v1beta1.CloudAccount) (bool, error) {
	keep := cached.DeletionTimestamp == nil || inUse(c.env, cached)
	if !keep && hasFinalizer(cached) {
		// On hold Remuda's etcd may be incomplete, and the cache may always be behind.
		if c.env.Installation().Hold != "" {
			return false, nil
		}
		live, err := c.liveMachines(ctx, cached.Name)
		if err != nil || len(live) > 0 {
			return false, err
		}
	}
	updated := cached.DeepCopy()
	if !setFinalizer(updated, keep) {
		return false, nil
	}
	_, err := patch.Object(ctx, c.env.Remuda.MachineV1beta1().CloudAccounts(), cached, updated)
	return true, err
}

func (c *accountController) liveMachines(ctx context.Context, account string) ([]v1beta1.Machine, error) {
	list, err := c.env.Remuda.MachineV1beta1().Machines("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.account", account).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func inUse(env *framework.Env, cloudAccount *v1beta1.CloudAccount) bool {
	return len(env.Machines(framework.ByAccount, cloudAccount.Name)) > 0
}

// usedByPool reports whether a pool would create its next Machine in an account. A deployment has a set for that.
func usedByPool(env *framework.Env, cloudAccount *v1beta1.CloudAccount) bool {
	informers := env.Informers.Machine().V1beta1()
	sets, _ := informers.MachineSets().Lister().List(labels.Everything()) // listing a cache cannot fail
	return slices.ContainsFunc(sets, func(set *v1beta1.MachineSet) bool {
		class, _ := informers.MachineClasses().Lister().Get(set.Spec.Template.Spec.ClassName) // "not found" is nil
		return slices.Contains(resolve.Accounts(&set.Spec.PoolSpec, class), cloudAccount.Name)
	})
}

// reportDeletedSecret says that a Secret, which may be nil, is only there because it is in use.
func reportDeletedSecret(cloudAccount *v1beta1.CloudAccount, secret *corev1.Secret) {
	if secret == nil || secret.DeletionTimestamp == nil {
		meta.RemoveStatusCondition(&cloudAccount.Status.Conditions, v1beta1.ConditionSecretDeleted)
		return
	}
	meta.SetStatusCondition(&cloudAccount.Status.Conditions, metav1.Condition{
		Type: v1beta1.ConditionSecretDeleted, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonInUse, ObservedGeneration: cloudAccount.Generation,
		Message: fmt.Sprintf("the Secret %s has been deleted, and stays only while Machines or pools use the account. Applying it again does not undo that: "+
			"create a Secret with another name, and put that in spec.secretRef", secret.Name),
	})
}

func hasFinalizer(object metav1.Object) bool {
	return slices.Contains(object.GetFinalizers(), v1beta1.InUseFinalizer)
}

// setFinalizer adds or removes the finalizer, and reports whether that is a change which the server allows.
func setFinalizer(object metav1.Object, keep bool) bool {
	switch {
	case keep == hasFinalizer(object), keep && object.GetDeletionTimestamp() != nil:
		return false
	case keep:
		object.SetFinalizers(append(object.GetFinalizers(), v1beta1.InUseFinalizer))
	default:
		object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(finalizer string) bool { return finalizer == v1beta1.InUseFinalizer }))
	}
	return true
}

// NewSecretProtection returns the controller that keeps a Secret while an account that names it is in use.
func NewSecretProtection(env *framework.Env) (framework.Controller, error) {
	accounts := env.Informers.Machine().V1beta1().CloudAccounts()
	secrets := env.SystemInformers.Core().V1().Secrets()
	worker := framework.NewWorker("secretprotection", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		cached, err := secrets.Lister().Secrets(name.Namespace).Get(name.Name)
		if err != nil {
			return 0, nil
		}
		keep := slices.ContainsFunc(usersOf(accounts.Lister(), name.Name), func(user *v1beta1.CloudAccount) bool {
			return inUse(env, user) || (user.DeletionTimestamp == nil && usedByPool(env, user))
		})
		if !keep && hasFinalizer(cached) && env.Installation().Hold != "" {
			return time.Minute, nil
		}
		if updated := cached.DeepCopy(); setFinalizer(updated, keep) {
			_, err = env.Kube.CoreV1().Secrets(name.Namespace).Update(ctx, updated, metav1.UpdateOptions{})
		}
		return 0, err
	})
	framework.Watch(secrets.Informer(), func(before, after *corev1.Secret) { worker.Enqueue(cmp.Or(after, before)) })
	enqueue := func(cloudAccount *v1beta1.CloudAccount, delay time.Duration) {
		for _, name := range secretsOf(cloudAccount) {
			worker.AddAfter(cache.ObjectName{Namespace: v1beta1.SystemNamespace, Name: name}, delay)
		}
	}
	framework.Watch(accounts.Informer(), func(before, after *v1beta1.CloudAccount) {
		enqueue(before, 0)
		enqueue(after, 0)
	})
	framework.Watch(env.Informers.Machine().V1beta1().Machines().Informer(), func(before, after *v1beta1.Machine) {
		if before == nil || after == nil {
			cloudAccount, _ := accounts.Lister().Get(cmp.Or(after, before).Spec.Account) // nil if there is none
			enqueue(cloudAccount, coalesce/4)
		}
	})
	enqueueAll := func() {
		for _, cloudAccount := range all(accounts.Lister()) {
			enqueue(cloudAccount, coalesce/4)
		}
	}
	framework.Watch(env.Informers.Machine().V1beta1().MachineSets().Informer(), func(before, after *v1beta1.MachineSet) {
		if before == nil || after == nil || !slices.Equal(resolve.Accounts(&before.Spec.PoolSpec, nil), resolve.Accounts(&after.Spec.PoolSpec, nil)) ||
			before.Spec.Template.Spec.ClassName != after.Spec.Template.Spec.ClassName {
			enqueueAll()
		}
	})
	framework.Watch(env.Informers.Machine().V1beta1().MachineClasses().Informer(), func(_, _ *v1beta1.MachineClass) { enqueueAll() })
	return worker, nil
}
