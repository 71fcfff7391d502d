package rollout

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func hooksNamed(names ...string) (hooks []v1beta1.LifecycleHook) {
	for _, name := range names {
		hooks = append(hooks, v1beta1.LifecycleHook{Name: name, Owner: "the owner, of: " + name})
	}
	return hooks
}

func templateWithHooks(hooks []v1beta1.LifecycleHook) *v1beta1.MachineTemplate {
	return &v1beta1.MachineTemplate{Spec: v1beta1.MachineSpec{LifecycleHooks: v1beta1.LifecycleHooks{PreDrain: hooks}}}
}

func TestAMachineHasItsTemplatesHooksLessThoseThatWereRemovedFromIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, own := hooksNamed("a", "example.com/b", "c"), hooksNamed("own")[0]
		some := rapid.SliceOfDistinct(rapid.SampledFrom(all), rapid.ID)
		inTemplate, removed := some.Draw(t, "first"), map[v1beta1.LifecycleHook]bool{}
		set, m := &v1beta1.MachineSet{}, &v1beta1.Machine{}
		m.Spec.LifecycleHooks.PreDrain = []v1beta1.LifecycleHook{own}
		if rapid.Bool().Draw(t, "from v0.1.0") {
			m.Annotations = map[string]string{v1beta1.SettingsAnnotation: "x"}
			m.Spec.LifecycleHooks.PreDrain = append(m.Spec.LifecycleHooks.PreDrain, inTemplate...)
		} else {
			HooksOf(set, templateWithHooks(inTemplate)).Apply(m)
		}
		t.Repeat(map[string]func(*rapid.T){
			"the template changes": func(t *rapid.T) {
				if set.Annotations == nil {
					set.Annotations = map[string]string{v1beta1.InitialHooksAnnotation: HookRecord(templateWithHooks(inTemplate).Spec.LifecycleHooks)}
				}
				inTemplate = some.Draw(t, "hooks")
				for _, hook := range all {
					removed[hook] = removed[hook] && slices.Contains(inTemplate, hook)
				}
			},
			"an owner removes its hook": func(t *rapid.T) {
				hook := rapid.SampledFrom(all).Draw(t, "hook")
				removed[hook] = slices.Contains(inTemplate, hook)
				m.Spec.LifecycleHooks.PreDrain = slices.DeleteFunc(m.Spec.LifecycleHooks.PreDrain, func(h v1beta1.LifecycleHook) bool { return h == hook })
			},
			"": func(t *rapid.T) {
				hooks := HooksOf(set, templateWithHooks(inTemplate))
				hooks.Apply(m)
				has := m.Spec.LifecycleHooks.PreDrain
				for _, hook := range all {
					if want := slices.Contains(inTemplate, hook) && !removed[hook]; slices.Contains(has, hook) != want {
						t.Fatalf("the Machine has %v, and the template %v", has, inTemplate)
					}
				}
				if !slices.Contains(has, own) || hooks.Pending(m) || len(m.Spec.LifecycleHooks.PreTerminate) > 0 {
					t.Fatalf("the Machine is %+v", m)
				}
			},
		})
	})
}

func TestAnUpgradeChangesNoMachinesHooks(t *testing.T) {
	for _, metadata := range []metav1.ObjectMeta{
		{Annotations: map[string]string{v1beta1.SettingsAnnotation: "x"}},
		{Labels: map[string]string{v1beta1.ControlPlaneSetLabel: "cluster"}},
	} {
		m := &v1beta1.Machine{ObjectMeta: metadata, Spec: templateWithHooks(hooksNamed("old")).Spec}
		if HooksOf(&v1beta1.MachineSet{}, templateWithHooks(hooksNamed("removed"))).Pending(m) {
			t.Errorf("a Machine with %+v would be written", metadata)
		}
	}
}

func TestAMachineThatIsBeingDeletedOnlyLosesHooks(t *testing.T) {
	set, m := &v1beta1.MachineSet{}, &v1beta1.Machine{}
	HooksOf(set, templateWithHooks(hooksNamed("dropped", "handed-over"))).Apply(m)
	m.DeletionTimestamp = &metav1.Time{}
	HooksOf(set, templateWithHooks(append(hooksNamed("new"), v1beta1.LifecycleHook{Name: "handed-over", Owner: "another"}))).Apply(m)
	if got := m.Spec.LifecycleHooks.PreDrain; !slices.Equal(got, hooksNamed("handed-over")) {
		t.Errorf("it has %v", got)
	}
}
