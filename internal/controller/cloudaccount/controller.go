// Package cloudaccount connects each CloudAccount, says whether it works and still leads to the same cloud,
// reports the instances that have no Machine, and keeps the account and its Secret while they are needed.
package cloudaccount

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

// coalesce batches the events of many Machines and instances into one look at their account.
const coalesce = time.Second

type accountController struct {
	env         *framework.Env
	connections *account.Manager
	worker      *framework.Worker
	secrets     corelisters.SecretNamespaceLister
	accounts    listers.CloudAccountLister
	// orphans maps each account's name to its *orphans.
	orphans sync.Map
}

// New returns the controller.
func New(env *framework.Env, connections *account.Manager) (framework.Controller, error) {
	informers := env.Informers.Machine().V1beta1()
	system := env.SystemInformers.Core().V1()
	c := &accountController{env: env, connections: connections, accounts: informers.CloudAccounts().Lister(), secrets: system.Secrets().Lister().Secrets(v1beta1.SystemNamespace)}
	c.worker = framework.NewWorker("cloudaccount", 8, c.reconcile)

	framework.Watch(informers.CloudAccounts().Informer(), func(before, after *v1beta1.CloudAccount) { c.worker.Enqueue(cmp.Or(after, before)) })
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) {
		if before == nil || after == nil {
			c.worker.AddAfter(cache.ObjectName{Name: cmp.Or(after, before).Spec.Account}, coalesce)
		}
	})
	framework.Watch(system.Secrets().Informer(), func(before, after *corev1.Secret) {
		for _, user := range usersOf(c.accounts, cmp.Or(after, before).Name) {
			c.worker.Enqueue(user)
		}
	})
	env.WatchInstallation(func() {
		for _, cloudAccount := range all(c.accounts) {
			c.worker.Enqueue(cloudAccount)
		}
	})
	connections.Listen(func(name, key string) {
		if key == "" {
			c.worker.Add(cache.ObjectName{Name: name})
		} else {
			c.worker.AddAfter(cache.ObjectName{Name: name}, coalesce)
		}
	})
	return c, nil
}

func (c *accountController) Run(ctx context.Context) {
	c.worker.Run(ctx)
	c.connections.Wait()
}

func (c *accountController) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	cached, err := c.accounts.Get(name.Name)
	if err != nil || !c.connections.Serves(cached.Spec.Provider) {
		c.connections.Remove(name.Name)
		c.orphans.Delete(name.Name)
		orphanCount.DeleteLabelValues(name.Name)
		return 0, nil
	}
	secret := c.secretOf(cached)
	now := accessOf(&cached.Spec, secret)
	connection := c.connections.Configure(framework.Lifetime(ctx), c.settings(cached, secret, now))
	if changed, err := c.keepWhileInUse(ctx, cached); changed || err != nil {
		return 0, err
	}

	problem := connection.Problem()
	if errors.Is(problem, account.ErrConnecting) {
		return 0, nil
	}
	updated := cached.DeepCopy()
	updated.Status.ObservedGeneration = updated.Generation
	meta.SetStatusCondition(&updated.Status.Conditions, c.readiness(updated, problem))
	reportDeletedSecret(updated, secret)
	var requeueAfter time.Duration
	if problem == nil {
		updated.Status.EndpointsHash, updated.Status.CredentialVersion = now.endpoints, now.credential
		requeueAfter = c.reportOrphans(updated, connection)
	}
	if !equality.Semantic.DeepEqual(cached.Status, updated.Status) {
		_, err = patch.Status(ctx, c.env.Remuda.MachineV1beta1().CloudAccounts(), cached, updated)
		return requeueAfter, err // the write brings us back
	}
	if problem != nil {
		return 0, nil
	}
	retry, err := c.removeOrphans(ctx, cached, connection)
	return framework.MinRequeue(requeueAfter, retry), err
}

// secretOf returns nil if the account names no Secret, or that is missing.
func (c *accountController) secretOf(cloudAccount *v1beta1.CloudAccount) *corev1.Secret {
	if cloudAccount.Spec.SecretRef == nil {
		return nil
	}
	secret, _ := c.secrets.Get(cloudAccount.Spec.SecretRef.Name) // a cache fails only for what it lacks
	return secret
}

func (c *accountController) settings(cloudAccount *v1beta1.CloudAccount, secret *corev1.Secret, now access) account.Settings {
	state := c.env.Installation()
	settings := account.Settings{
		Name: cloudAccount.Name, Installation: state.ID, Spec: cloudAccount.Spec,
		Recognize: c.recognizer(cloudAccount.Name, now), Confirmation: cloudAccount.Annotations[v1beta1.ConfirmMoveAnnotation],
	}
	if ref := cloudAccount.Spec.SecretRef; secret != nil {
		settings.Secret = secret.Data
	} else if ref != nil {
		settings.Unusable = cloud.Errorf(cloud.Unauthorized, "the Secret %s/%s does not exist", v1beta1.SystemNamespace, ref.Name)
	}
	if ref := cloudAccount.Spec.ProxySecretRef; ref != nil {
		if login, err := c.secrets.Get(ref.Name); err == nil && len(login.Data[corev1.BasicAuthUsernameKey]) > 0 {
			settings.ProxyLogin = url.UserPassword(cloud.SecretText(login.Data[corev1.BasicAuthUsernameKey]), cloud.SecretText(login.Data[corev1.BasicAuthPasswordKey]))
		} else {
			settings.Unusable = cloud.Errorf(cloud.Unauthorized, "the proxy's Secret %s/%s does not exist, or has no username", v1beta1.SystemNamespace, ref.Name)
		}
	}
	if state.ID == "" {
		settings.Unusable = errors.New(state.Hold)
	}
	return settings
}

func (c *accountController) readiness(cloudAccount *v1beta1.CloudAccount, problem error) metav1.Condition {
	condition := metav1.Condition{Type: v1beta1.ConditionReady, Status: framework.StatusOf(problem == nil), Reason: v1beta1.ReasonConnected, ObservedGeneration: cloudAccount.Generation}
	switch {
	case problem != nil:
		condition.Reason, condition.Message = string(cloud.KindOf(problem)), problem.Error()
	case cloudAccount.DeletionTimestamp != nil:
		condition.Status, condition.Reason = metav1.ConditionFalse, v1beta1.ReasonInUse
		condition.Message = fmt.Sprintf("the account is deleted once its Machines are; see kubectl get machines -A --field-selector spec.account=%s", cloudAccount.Name)
	}
	return condition
}

func all(accounts listers.CloudAccountLister) []*v1beta1.CloudAccount {
	list, _ := accounts.List(labels.Everything()) // listing a cache cannot fail
	return list
}

// usersOf returns the accounts that name a Secret.
func usersOf(accounts listers.CloudAccountLister, secret string) []*v1beta1.CloudAccount {
	var users []*v1beta1.CloudAccount
	for _, cloudAccount := range all(accounts) {
		if slices.Contains(secretsOf(cloudAccount), secret) {
			users = append(users, cloudAccount)
		}
	}
	return users
}

// secretsOf names the Secrets without which an account, which may be nil, cannot reach its cloud.
func secretsOf(cloudAccount *v1beta1.CloudAccount) (names []string) {
	if cloudAccount == nil {
		return nil
	}
	for _, ref := range []*v1beta1.SecretReference{cloudAccount.Spec.SecretRef, cloudAccount.Spec.ProxySecretRef} {
		if ref != nil {
			names = append(names, ref.Name)
		}
	}
	return names
}
