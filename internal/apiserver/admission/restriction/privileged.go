package restriction

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// setting is something that needs the privileged verb.
type setting struct {
	path, value string
	// nodeKey is the key of a label, annotation or taint, which FleetConfig may allow to all.
	nodeKey string
}

func (r *review) checkPrivileges(ctx context.Context) error {
	changed := r.settings(r.object)
	if r.old != nil {
		before := r.settings(r.old)
		changed = changed.SymmetricDifference(before)
		// Otherwise a tenant could move an administrator's labels to machines on which it has root.
		if r.newInstance() != nil {
			changed = changed.Union(before)
		}
	}
	if _, isMachine := r.old.(*v1beta1.Machine); isMachine &&
		slices.Contains(r.old.GetFinalizers(), v1beta1.MachineFinalizer) && !slices.Contains(r.object.GetFinalizers(), v1beta1.MachineFinalizer) {
		changed.Insert(setting{path: "removing the finalizer " + v1beta1.MachineFinalizer})
	}
	return r.requirePrivileged(ctx, changed, "%s")
}

// requirePrivileged asks for the verb, unless FleetConfig allows every setting. The format takes their paths.
func (r *review) requirePrivileged(ctx context.Context, changed sets.Set[setting], format string) error {
	if changed.Len() == 0 {
		return nil
	}
	if granted, err := r.hasPermission(ctx, privileged); granted || err != nil {
		return err
	}
	config, err := registry.Find[*v1beta1.FleetConfig](ctx, r.Registry, "", v1beta1.FleetConfigName)
	if err != nil {
		return err
	}
	paths := sets.New[string]()
	for s := range changed {
		if config == nil || !allowedKey(s.nodeKey, config.Spec.Tenancy.AllowedNodeKeys) {
			paths.Insert(s.path)
		}
	}
	if paths.Len() == 0 {
		return nil
	}
	return r.require(ctx, privileged, fmt.Sprintf(format, strings.Join(sets.List(paths), ", ")))
}

func (r *review) settings(object registry.Object) sets.Set[setting] {
	found := sets.New[setting]()
	for _, privilege := range r.Registry.Privileges(object) {
		found.Insert(setting{path: privilege.Path, value: privilege.Value})
	}
	if template := r.Registry.Template(object); template != nil {
		found.Insert(templateSettings(template)...)
	}
	switch object.(type) {
	case *v1beta1.MachineSet, *v1beta1.MachineDeployment:
		// It would also stop the replacements that an administrator's deadline demands.
		if move := object.GetAnnotations()[v1beta1.MovingAnnotation]; move != "" {
			found.Insert(setting{path: field.NewPath("metadata", "annotations").Key(v1beta1.MovingAnnotation).String(), value: move})
		}
	}
	if class, isClass := object.(*v1beta1.MachineClass); isClass {
		spec := &v1beta1.MachineSpec{Node: v1beta1.NodeSettings{}.With(class.Spec.Node)}
		found.Insert(templateSettings(&registry.Template{Spec: spec, Path: field.NewPath("spec")})...)
	}
	return found
}

func templateSettings(template *registry.Template) []setting {
	var found []setting
	spec := template.Spec
	keyed := func(field, key, value string) {
		// The autoscaler's one worker takes its own taint off a Node that stays, as often as it is put back.
		if protectedKey(key) || key == v1beta1.RemovalTaint || (field == "annotations" && inDomains(key, networkDomains...)) {
			found = append(found, setting{template.Path.Child("node", field).Key(key).String(), value, key})
		}
	}
	for field, entries := range map[string]map[string]string{"labels": spec.Node.Labels, "annotations": spec.Node.Annotations} {
		for key, value := range entries {
			keyed(field, key, value)
		}
	}
	for field, taints := range map[string][]corev1.Taint{"taints": spec.Node.Taints, "startupTaints": spec.Node.StartupTaints} {
		for _, taint := range taints {
			// On a running Node, NoExecute deletes other namespaces' pods whatever their budgets say.
			if field == "taints" && taint.Effect == corev1.TaintEffectNoExecute && !protectedKey(taint.Key) {
				found = append(found, setting{"the NoExecute taint " + template.Path.Child("node", field).Key(taint.Key).String(), taint.ToString(), taint.Key})
			}
			keyed(field, taint.Key, taint.ToString())
		}
	}
	add := func(field, value string) {
		found = append(found, setting{path: template.Path.Child(field).String(), value: value})
	}
	if spec.Role == v1beta1.RoleControlPlane {
		add("role", string(spec.Role))
	}
	if spec.Deletion.Drain == v1beta1.DrainSkip {
		add("deletion.drain", string(spec.Deletion.Drain))
	}
	if spec.Deletion.Instance == v1beta1.InstanceRelease {
		add("deletion.instance", string(spec.Deletion.Instance))
	}
	if timeout := spec.Deletion.DrainTimeout; timeout != nil {
		add("deletion.drainTimeout", timeout.String())
	}
	if timeout := spec.Deletion.VolumeDetachTimeout; timeout != nil {
		add("deletion.volumeDetachTimeout", timeout.String())
	}
	return found
}

// networkDomains are those of the network plugins that route other Nodes' traffic by a Node's annotations.
var networkDomains = []string{"flannel.alpha.coreos.com", "projectcalico.org", "cilium.io", "ovn.org", "antrea.io", "kube-router.io"}

// protectedKey says whether a key is in Kubernetes' or Remuda's own domains.
func protectedKey(key string) bool { return inDomains(key, "kubernetes.io", "k8s.io", "remuda.io") }

// inDomains ignores capitals, which the key of an annotation may contain.
func inDomains(key string, domains ...string) bool {
	domain, _, qualified := strings.Cut(strings.ToLower(key), "/")
	return qualified && slices.ContainsFunc(domains, func(own string) bool {
		return domain == own || strings.HasSuffix(domain, "."+own)
	})
}

// allowedKey never allows the taint that keeps tenants apart.
func allowedKey(key string, allowed []string) bool {
	return key != "" && key != v1beta1.DedicatedTaint && slices.ContainsFunc(allowed, func(entry string) bool {
		prefix, wildcard := strings.CutSuffix(entry, "*")
		return key == entry || (wildcard && strings.HasPrefix(key, prefix))
	})
}
