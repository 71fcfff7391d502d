package drift

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// caPoll is how often the CA that the cluster publishes is read. Remuda may not watch it.
const caPoll = time.Minute

// rotating runs the controller together with the worker that notices rotations.
type rotating struct{ machines, settings framework.Controller }

func (r rotating) Run(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { r.settings.Run(ctx) })
	r.machines.Run(ctx)
	both.Wait()
}

// watchRotations has the Machines looked at again whose join settings or Secrets have changed.
func (r *reconciler) watchRotations(each func(namespace string, concerned func(*v1beta1.Machine) bool)) framework.Controller {
	var last v1beta1.JoinDigests
	worker := framework.NewWorker("drift/settings", 1, func(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
		now, err := r.digester.Fleet(ctx)
		if err == nil && !equality.Semantic.DeepEqual(now, last) {
			last = now
			each(metav1.NamespaceAll, func(*v1beta1.Machine) bool { return true })
		}
		return caPoll, err
	})
	framework.Watch(r.FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { worker.Add(cache.ObjectName{}) })
	framework.Watch(r.env.SystemInformers.Core().V1().Secrets().Informer(), func(before, after *corev1.Secret) {
		name := cmp.Or(after, before).Name
		each(metav1.NamespaceAll, func(m *v1beta1.Machine) bool {
			return m.Status.JoinDigests != nil && slices.ContainsFunc(m.Status.JoinDigests.Secrets, func(value v1beta1.SecretDigest) bool { return value.Name == name })
		})
	})
	return worker
}

// compareJoin finds what has been rotated since a machine joined.
func (r *reconciler) compareJoin(ctx context.Context, m *v1beta1.Machine, found *findings) error {
	if m.Status.ProvisionedAt == nil || m.Spec.OS.ProfileName() == "" {
		return nil
	}
	changed, err := r.rotated(ctx, m)
	if len(changed) > 0 {
		found.add(v1beta1.DriftJoin, "the machine has an earlier version of %s", strings.Join(changed, ", "))
	}
	return err
}

// rotated takes a Machine that has no digests, because it was adopted or is older than they are, to have the present settings.
func (r *reconciler) rotated(ctx context.Context, m *v1beta1.Machine) (changed []string, err error) {
	known := rollout.DriftedFor([]v1beta1.DriftReason{v1beta1.DriftJoin}, m)
	switch {
	case r.digester == nil && known:
		return []string{"its join settings"}, nil
	case r.digester == nil && r.previewed == nil:
		return nil, nil
	case r.digester == nil:
		return rollout.JoinDrift(m.Status.JoinDigests, *r.previewed), nil
	case m.Status.JoinDigests == nil:
		profile, err := resolve.Profile(m.Spec.OS.ProfileName(), r.OperatingSystemProfiles().Lister().Get)
		if profile != nil {
			m.Status.JoinDigests, err = r.digester.Current(ctx, &profile.Spec)
		}
		return nil, err
	}
	if changed, err = r.digester.Rotated(ctx, m.Status.JoinDigests, false); len(changed) == 0 || known {
		return changed, err
	}
	return r.digester.Rotated(ctx, m.Status.JoinDigests, true)
}
