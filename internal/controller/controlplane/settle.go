package controlplane

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// settle does for the cluster what follows once every Machine is ready and matches the template.
func (r reconciler) settle(ctx context.Context, o *observation) error {
	version := o.set.Spec.Template.Spec.KubernetesVersion
	if r.env.Installation().Hold != "" {
		return nil
	}
	if o.config.Version != version {
		// An API server at that version shows that kubeadm is upgrading the machines in place.
		if slices.ContainsFunc(o.machines, func(m *machine) bool { return strings.HasSuffix(m.apiServerImage, ":v"+o.config.Version) }) {
			return nil
		}
		// An upgrade was taken back. The add-ons wait for the next look.
		return o.config.SetVersion(ctx, r.env.Kube, version)
	}
	if o.addonsVersion == version || o.set.Spec.Kubeadm.Addons == v1beta1.AddonsUnmanaged {
		return nil
	}
	changes, err := o.config.UpgradeAddons(ctx, r.env.Kube)
	for _, change := range changes {
		if change.Image != "" {
			r.env.Recorder.Eventf(o.set, corev1.EventTypeNormal, v1beta1.ReasonAddonUpgraded, "Upgraded %s to %s", change.Name, change.Image)
		} else {
			r.env.Recorder.Eventf(o.set, corev1.EventTypeNormal, v1beta1.ReasonAddonSkipped, "Left %s as it is, because %s", change.Name, change.Skipped)
		}
	}
	if err == nil {
		o.addonsVersion = version
	}
	return err
}
