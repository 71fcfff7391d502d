package rollout

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// hookSteps returns the lists of hooks, by the names of their steps.
func hookSteps(hooks *v1beta1.LifecycleHooks) map[string]*[]v1beta1.LifecycleHook {
	return map[string]*[]v1beta1.LifecycleHook{"preDrain": &hooks.PreDrain, "preTerminate": &hooks.PreTerminate}
}

// hookID has the owner as a hash, because that is free text.
func hookID(step string, hook v1beta1.LifecycleHook) string {
	return step + ":" + hook.Name + ":" + meaning.Hash(hook.Owner)
}

// HookRecord is the value of HooksAnnotation or InitialHooksAnnotation for a template's hooks.
func HookRecord(hooks v1beta1.LifecycleHooks) string {
	var ids []string
	for step, list := range hookSteps(&hooks) {
		for _, hook := range *list {
			ids = append(ids, hookID(step, hook))
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, ",")
}

// TemplateHooks passes the changes to a template's lifecycle hooks on to Machines. Each hook is given once, so one
// that its owner has removed stays away. A Machine's own hooks are left alone.
type TemplateHooks struct {
	hooks v1beta1.LifecycleHooks
	// initial is what the pool's Machines without a record of their own were given.
	record, initial string
}

// HooksOf takes a set or a ControlPlaneMachineSet, and its template.
func HooksOf(set metav1.Object, template *v1beta1.MachineTemplate) TemplateHooks {
	h := TemplateHooks{hooks: template.Spec.LifecycleHooks, record: HookRecord(template.Spec.LifecycleHooks)}
	var edited bool
	if h.initial, edited = set.GetAnnotations()[v1beta1.InitialHooksAnnotation]; !edited {
		h.initial = h.record
	}
	return h
}

// given returns the record of what a Machine has had from a template, and whether it has ever had anything.
func (h TemplateHooks) given(m *v1beta1.Machine) (record string, known bool) {
	if record, recorded := m.Annotations[v1beta1.HooksAnnotation]; recorded {
		return record, true
	}
	if m.Annotations[v1beta1.SettingsAnnotation] != "" || m.Labels[v1beta1.ControlPlaneSetLabel] != "" {
		return h.initial, true
	}
	return "", false
}

// Pending reports whether Apply would change a Machine.
func (h TemplateHooks) Pending(m *v1beta1.Machine) bool {
	given, known := h.given(m)
	return !known || given != h.record
}

// Apply changes a Machine in place. On one that is new to the pool, call it before the other settings are recorded.
func (h TemplateHooks) Apply(m *v1beta1.Machine) {
	if !h.Pending(m) {
		return
	}
	record, _ := h.given(m)
	given, wanted := strings.Split(record, ","), hookSteps(&h.hooks)
	// A Machine that is being deleted takes no hook, so it keeps one that has only changed its owner.
	deleting := m.DeletionTimestamp != nil
	for step, has := range hookSteps(&m.Spec.LifecycleHooks) {
		*has = slices.DeleteFunc(slices.Clone(*has), func(hook v1beta1.LifecycleHook) bool {
			stays := slices.Contains(*wanted[step], hook) || (deleting && hasHookNamed(*wanted[step], hook.Name))
			return !stays && slices.Contains(given, hookID(step, hook))
		})
		for _, hook := range *wanted[step] {
			if !deleting && !slices.Contains(given, hookID(step, hook)) && !hasHookNamed(*has, hook.Name) {
				*has = append(*has, hook)
			}
		}
	}
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.HooksAnnotation, h.record)
}

func hasHookNamed(hooks []v1beta1.LifecycleHook, name string) bool {
	return slices.ContainsFunc(hooks, func(hook v1beta1.LifecycleHook) bool { return hook.Name == name })
}
