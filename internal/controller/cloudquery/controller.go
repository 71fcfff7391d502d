// Package cloudquery answers the questions that the API server has for clouds: an instance's console output,
// whether a pool's configs name what exists, and which sizes there are.
package cloudquery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/keyed"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/informers"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const (
	workers = 4
	// timeout is shorter than the API server waits, so that the asker learns that it was the cloud which was silent.
	timeout = 30 * time.Second
)

type controller struct {
	env         *framework.Env
	connections *account.Manager
	// factory is its own, so that an older API server, or a role that lacks the kind, stops no other controller.
	factory informers.SharedInformerFactory
	queries listers.CloudQueryLister
	worker  *framework.Worker
	calls   *calls
}

// New returns the controller.
func New(env *framework.Env, connections *account.Manager) (framework.Controller, error) {
	c := &controller{env: env, connections: connections, factory: informers.NewSharedInformerFactory(env.Remuda, 0)}
	queries := c.factory.Machine().V1beta1().CloudQueries()
	c.queries, c.worker = queries.Lister(), framework.NewWorker("cloudquery", workers, c.reconcile)
	c.calls = &calls{ask: c.answer, done: func(query *v1beta1.CloudQuery) { c.worker.Enqueue(query) }, byName: map[string]*call{}, lines: keyed.NewSemaphore[lineKey](callsPerLine)}
	framework.Watch(queries.Informer(), func(before, after *v1beta1.CloudQuery) { c.worker.Enqueue(cmp.Or(after, before)) })
	return c, nil
}

// Run implements framework.Controller.
func (c *controller) Run(ctx context.Context) {
	c.factory.StartWithContext(framework.ForInformers(ctx))
	c.worker.Run(ctx)
	c.calls.running.Wait()
}

func (c *controller) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	query, err := c.queries.Get(name.Name)
	if err != nil || query.Status.AnsweredAt != nil {
		c.calls.forget(name.Name)
		return 0, nil
	}
	cloudAccount, err := c.env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(query.Spec.Account)
	if (err == nil && !c.connections.Serves(cloudAccount.Spec.Provider)) || (err != nil && c.connections.OutOfTree()) {
		return 0, nil
	}
	answer := c.calls.answerTo(framework.Lifetime(ctx), query)
	if answer == nil {
		return 0, nil
	}
	answered := query.DeepCopy()
	answered.Status = *answer
	answered.Status.AnsweredAt = new(metav1.NewTime(c.env.Clock.Now()))
	if _, err = patch.Status(ctx, c.env.Remuda.MachineV1beta1().CloudQueries(), query, answered); apierrors.IsNotFound(err) {
		return 0, nil // the asker has given up
	}
	return 0, err
}

func (c *controller) answer(ctx context.Context, query *v1beta1.CloudQuery) error {
	connection := c.connections.Connection(query.Spec.Account)
	if connection == nil {
		return fmt.Errorf("the CloudAccount %s does not exist, or is not connected yet", query.Spec.Account)
	}
	if err := connection.Problem(); err != nil {
		return fmt.Errorf("the CloudAccount %s is not ready: %w", query.Spec.Account, err)
	}
	if query.Spec.Sizes {
		var err error
		query.Status.Sizes, err = connection.Sizes(ctx)
		return err
	}
	for _, config := range query.Spec.Checks {
		if config.Name() != connection.Provider() {
			return fmt.Errorf("the CloudAccount %s is for %s, not %s", query.Spec.Account, connection.Provider(), config.Name())
		}
		checked, err := connection.Check(ctx, &config)
		result := v1beta1.CheckResult{Checked: checked}
		if err != nil {
			result.Error = err.Error()
		}
		query.Status.Results = append(query.Status.Results, result)
	}
	wanted := query.Spec.Console
	if wanted == nil {
		return nil
	}
	m, err := c.env.Remuda.MachineV1beta1().Machines(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if m.UID != wanted.UID || m.Spec.Account != query.Spec.Account || m.Spec.Provider.Name() != connection.Provider() {
		return fmt.Errorf("the Machine %s has been replaced, or is not of this account's provider", wanted.Name)
	}
	query.Status.Output, err = connection.ConsoleOutput(ctx, account.RefTo(m, c.env.Installation().ID))
	return err
}
