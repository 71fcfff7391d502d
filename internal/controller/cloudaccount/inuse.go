package cloudaccount

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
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
		keep := slices.ContainsFunc(usersOf(accounts.Lister(), name.Name), func(user *v1beta1.CloudAccount) bool { return inUse(env, user) })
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
		if cloudAccount != nil && cloudAccount.Spec.SecretRef != nil {
			worker.AddAfter(cache.ObjectName{Namespace: v1beta1.SystemNamespace, Name: cloudAccount.Spec.SecretRef.Name}, delay)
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
	return worker, nil
}
