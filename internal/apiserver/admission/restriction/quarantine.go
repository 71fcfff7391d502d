package restriction

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

var quarantined = metrics.NewGauge(&metrics.GaugeOpts{
	Name: "remuda_quarantined_machines",
	Help: "Machines whose namespace is gone, or is a later one of the same name.",
})

func init() { legacyregistry.MustRegister(quarantined) }

func (r *review) setNamespaceUID(ctx context.Context) error {
	if r.GetNamespace() == "" {
		return nil
	}
	namespace, err := r.namespace(ctx)
	if err == nil {
		setNamespaceUID(r.object, string(namespace.UID))
	}
	return err
}

// keepNamespaceUID lets the annotation change only to the UID of the namespace as it is now, which hands the
// object over. Any other comes from a manifest that was exported elsewhere, and would quarantine the object.
func (r *review) keepNamespaceUID(ctx context.Context) error {
	given, stored := namespaceUID(r.object), namespaceUID(r.old)
	if given == stored || r.GetNamespace() == "" {
		return nil
	}
	if given != "" {
		namespace, err := r.liveNamespace(ctx)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && string(namespace.UID) == given {
			return nil
		}
	}
	setNamespaceUID(r.object, stored)
	return nil
}

func namespaceUID(object registry.Object) string {
	return object.GetAnnotations()[v1beta1.NamespaceUIDAnnotation]
}

func setNamespaceUID(object registry.Object, uid string) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{v1beta1.NamespaceUIDAnnotation: uid}))
}

// checkQuarantine leaves an object from an earlier namespace to those who may adopt. The
// controller-manager may not, so no pool, health check or autoscaler does for the new tenant what that
// tenant cannot. It may finish a deletion that someone else has started.
func (r *review) checkQuarantine(ctx context.Context) error {
	if r.object != nil && namespaceUID(r.object) != namespaceUID(r.old) {
		return r.require(ctx, adopt, "changing the annotation "+v1beta1.NamespaceUIDAnnotation)
	}
	cause, err := r.quarantine(ctx, r.old)
	if cause == "" {
		return err
	}
	if r.old.GetDeletionTimestamp() != nil {
		return r.require(ctx, privileged, cause+", so changing it")
	}
	return r.require(ctx, adopt, cause+", so changing it")
}

func (r *review) checkParentQuarantine(ctx context.Context) error {
	parent, err := r.Registry.Lookup(ctx, r.GetResource().Resource, r.GetNamespace(), r.GetName())
	if apierrors.IsNotFound(err) {
		return nil // the subresource says so itself
	} else if err != nil {
		return err
	}
	cause, err := r.quarantine(ctx, parent)
	if cause == "" {
		return err
	}
	return r.require(ctx, adopt, cause+", so changing it")
}

// quarantine says why an object is quarantined, or returns "".
func (r *review) quarantine(ctx context.Context, object registry.Object) (string, error) {
	recorded := namespaceUID(object)
	if recorded == "" {
		return "", nil
	}
	if cached, err := r.Namespaces.Get(object.GetNamespace()); err == nil && string(cached.UID) == recorded && cached.DeletionTimestamp == nil {
		return "", nil
	}
	namespace, err := r.liveNamespace(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return "its namespace is gone", nil
	case err != nil || string(namespace.UID) == recorded:
		return "", err
	}
	return fmt.Sprintf("it was created in an earlier namespace of this name (an administrator hands it over by setting the annotation %s to %s)",
		v1beta1.NamespaceUIDAnnotation, namespace.UID), nil
}

// ReportQuarantine counts and logs the Machines that have outlived their namespaces. It deletes nothing.
func (p *Plugin) ReportQuarantine(ctx context.Context) error {
	machines, err := p.Registry.Machines(ctx, "")
	if err != nil {
		return err
	}
	count, namespaces := 0, sets.New[string]()
	for i := range machines {
		m := &machines[i]
		namespace, err := p.Namespaces.Get(m.Namespace)
		if recorded := namespaceUID(m); err != nil || (recorded != "" && recorded != string(namespace.UID)) {
			count++
			namespaces.Insert(m.Namespace)
		}
	}
	quarantined.Set(float64(count))
	if count > 0 {
		klog.InfoS("Machines have outlived their namespaces, and are quarantined; see docs/tenancy.md", "count", count, "namespaces", sets.List(namespaces))
	}
	return nil
}
