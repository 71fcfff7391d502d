package pool

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Creation says whether a set, or the deployment that it belongs to, could create a Machine now.
func (s *Syncer) Creation(ctx context.Context, set *v1beta1.MachineSet) disruption.Creation {
	current, course, backoff := s.expectationsOf(set).lastReconcile()
	if current == nil {
		current = set
	}
	state := poolState{now: s.env.Clock.Now(), outdated: func(*v1beta1.Machine) bool { return false }}
	for _, m := range s.cached(current) {
		state.add(m)
	}
	creation, _ := s.creation(ctx, current, placementOptionsOf(s.env, &current.Spec.PoolSpec, &course), state.members) // the error is in the result too
	if creation.Refused == nil && backoff != nil {
		creation.Refused = (*disruption.Wait)(backoff)
	}
	return creation
}

// creation also returns the server's answer to a dry run, which is the one test that covers access, classes, images,
// quotas and webhooks alike.
func (s *Syncer) creation(ctx context.Context, set *v1beta1.MachineSet, options placementOptions, members []*member) (disruption.Creation, error) {
	c := disruption.Creation{Refused: (*disruption.Wait)(options.blocker)}
	if c.Refused != nil {
		return c, nil
	}
	for _, m := range members {
		if !m.stuck || m.deleting || m.lost || m.outdated || options.outages[m.machine.Spec.Account] != nil {
			continue
		}
		cause := waitsFor(m.machine, stuckReasons...)
		wait := &disruption.Wait{Reason: cause.Reason, Message: "a new Machine waits for the cloud; the pool's Blocked condition says why"}
		if cause.Reason == v1beta1.ReasonUnauthorized || (cause.Reason == v1beta1.ReasonNoCapacity && !m.machine.Spec.Provider.ClaimsHost()) {
			c.Refused = wait
		} else {
			c.Crowded = wait
		}
	}

	m := newMachine(set, options.first(), options.pins)
	s.readQuotas(&c, m)
	// A generated name would change the error's text with each attempt.
	m.Name, m.GenerateName = strings.TrimRight(fmt.Sprintf("%.50s", set.Name), ".-")+"-dry-run", ""
	_, err := s.env.Remuda.MachineV1beta1().Machines(set.Namespace).Create(ctx, m, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	cause, overQuota := apierrors.StatusCause(err, v1beta1.CauseResourceQuota)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return c, nil
	case !overQuota:
		c.Refused = &disruption.Wait{Reason: v1beta1.ReasonCreateRefused, Message: err.Error()}
	case c.Free.Fits(c.Need, nil):
		c.Refused = &disruption.Wait{Reason: v1beta1.ReasonResourceQuota, Message: cause.Message}
	}
	return c, err
}

// readQuotas fills in what the namespace's ResourceQuotas leave, and what a new Machine takes of them.
func (s *Syncer) readQuotas(c *disruption.Creation, m *v1beta1.Machine) {
	c.Free = FreeQuota(s.env, m.Namespace)
	spec := &m.Spec
	class, _ := s.env.Informers.Machine().V1beta1().MachineClasses().Lister().Get(spec.ClassName) // "not found" is nil
	if class != nil {
		class = resolve.VersionFor(m, class, s.env.Clock.Now())
		if resolved, err := resolve.Class(spec, class, m.Namespace); err == nil {
			spec = resolved
		}
	}
	c.Need = disruption.AmountsOf(resolve.Capacity(spec, class))
	c.OverQuota = &disruption.Wait{
		Reason: v1beta1.ReasonResourceQuota, Message: "the namespace's ResourceQuota has no room for it; raise the quota, or let a rollout delete first with maxUnavailable",
	}
}

// FreeQuota returns what a namespace's ResourceQuotas leave of each resource that they limit.
func FreeQuota(env *framework.Env, namespace string) disruption.Amounts {
	quotas, _ := env.KubeInformers.Core().V1().ResourceQuotas().Lister().ResourceQuotas(namespace).List(labels.Everything()) // a lister's List cannot fail
	free := disruption.Amounts{}
	for _, quota := range quotas {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for name := range disruption.Usage(corev1.ResourceList{}) {
			hard, limited := quota.Status.Hard[name]
			used := quota.Status.Used[name]
			if least, seen := free[name]; limited && (!seen || hard.MilliValue()-used.MilliValue() < least) {
				free[name] = hard.MilliValue() - used.MilliValue()
			}
		}
	}
	return free
}
