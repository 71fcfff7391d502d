// Package fleetconfig creates the FleetConfig, and reports the installation's identity and health in it.
package fleetconfig

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var onHold = promauto.With(legacyregistry.Registerer()).NewGauge(prometheus.GaugeOpts{
	Name: "remuda_hold", Help: "1 while nothing may be created or destroyed.",
})

// New returns the controller.
func New(env *framework.Env) (framework.Controller, error) {
	informers := env.Informers.Machine().V1beta1()
	client := env.Remuda.MachineV1beta1().FleetConfigs()
	worker := framework.NewWorker("fleetconfig", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		cached, err := informers.FleetConfigs().Lister().Get(name.Name)
		if err != nil {
			_, err := client.Create(ctx, &v1beta1.FleetConfig{ObjectMeta: metav1.ObjectMeta{Name: name.Name}}, metav1.CreateOptions{})
			if apierrors.IsAlreadyExists(err) {
				return 0, nil
			}
			return 0, err
		}
		accounts, _ := informers.CloudAccounts().Lister().List(labels.Everything()) // listing a cache cannot fail
		config := cached.DeepCopy()
		report(config, env.Installation(), accounts)
		if !equality.Semantic.DeepEqual(cached.Status, config.Status) {
			_, err = patch.Status(ctx, client, cached, config)
		}
		return 0, err
	})

	name := cache.ObjectName{Name: v1beta1.FleetConfigName}
	worker.Add(name)
	framework.Watch(informers.FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { worker.Add(name) })
	framework.Watch(informers.CloudAccounts().Informer(), func(_, _ *v1beta1.CloudAccount) { worker.Add(name) })
	env.WatchInstallation(func() { worker.Add(name) })
	return worker, nil
}

func report(config *v1beta1.FleetConfig, state installation.State, accounts []*v1beta1.CloudAccount) {
	status := &config.Status
	status.ObservedGeneration, status.Version = config.Generation, version.String()
	status.InstallationID, status.StoreID = state.ID, state.StoreID

	var down []string
	for _, account := range accounts {
		if meta.IsStatusConditionFalse(account.Status.Conditions, v1beta1.ConditionReady) {
			down = append(down, account.Name)
		}
	}
	slices.Sort(down)

	hold := metav1.Condition{Type: v1beta1.ConditionHold, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonHoldReleased, ObservedGeneration: config.Generation}
	ready := metav1.Condition{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonWorking, ObservedGeneration: config.Generation}
	onHold.Set(0)
	switch {
	case state.Hold != "":
		onHold.Set(1)
		hold.Status, hold.Reason, hold.Message = metav1.ConditionTrue, v1beta1.ReasonHold, state.Hold
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1beta1.ReasonHold, "nothing is created or destroyed; see kubectl remuda hold"
	case len(down) > 0:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1beta1.ReasonAccountUnavailable, "these CloudAccounts are not ready: "+strings.Join(down, ", ")
	}
	meta.SetStatusCondition(&status.Conditions, hold)
	meta.SetStatusCondition(&status.Conditions, ready)
}
