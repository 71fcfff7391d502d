package rollout

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAMachineIsMisplacedOnlyWhenItsOverridesMeanSomethingElse(t *testing.T) {
	pool := func(template, zone string) *v1beta1.PoolSpec {
		return decode[v1beta1.PoolSpec](t, `{template: {spec: {provider: {powerVS: {`+template+`}}}}, zones: [{name: a, provider: {powerVS: {`+zone+`}}}]}`)
	}
	const template, zone = "processorType: Dedicated", "memory: '17179869184', processorType: Shared"
	machines := map[string]func(*v1beta1.Machine){
		"new":                   func(*v1beta1.Machine) {},
		"edited by a webhook":   func(m *v1beta1.Machine) { m.Spec.Provider.PowerVS.KeyPairName = "added" },
		"stripped by a webhook": func(m *v1beta1.Machine) { m.Annotations = nil },
		"from v0.1.0":           func(m *v1beta1.Machine) { delete(m.Annotations, v1beta1.OverridesAnnotation) },
		"from a later release":  func(m *v1beta1.Machine) { m.Annotations[v1beta1.OverridesAnnotation] = "v9-0" },
	}
	for name, edit := range machines {
		m := &v1beta1.Machine{}
		Place(m, pool(template, zone), v1beta1.Placement{Zone: "a"})
		edit(m)
		for now, want := range map[string]bool{
			zone:                                    false,
			"memory: 16Gi, processorType: Shared":   false,
			zone + ", systemType: s922":             false,
			zone + ", processors: 500m":             false,
			zone + ", processors: 1":                true,
			"memory: 16Gi":                          true,
			"memory: 17Gi, processorType: Shared":   true,
			"memory: 16Gi, processorType: 'Capped'": true,
		} {
			if got := PlacementChanged(pool(template, now))(m); got != want {
				t.Errorf("a Machine that is %s is misplaced under {%s}: %t", name, now, got)
			}
		}
	}

	m := &v1beta1.Machine{}
	Place(m, pool(template, zone), v1beta1.Placement{Zone: "a"})
	if !PlacementChanged(pool(template+", processors: 1", zone))(m) {
		t.Error("the template's processors now hold in the zone too, and its Machine is not misplaced")
	}
}

func TestWhichSetsServeATemplate(t *testing.T) {
	spec := func(fields string) *v1beta1.MachineSpec {
		return decode[v1beta1.MachineSpec](t, `{account: lab, provider: {simulated: {`+fields+`}}}`)
	}
	wanted, edited := spec("size: medium"), spec("image: approved")
	for _, test := range []struct {
		name     string
		template *v1beta1.MachineSpec
		label    string
		want     bool
	}{
		{"another spelling", spec(""), "any", true},
		{"another template", edited, TemplateHash(edited), false},
		{"edited by a webhook", edited, TemplateHash(wanted), true},
		{"edited, and its first name was taken", edited, NextHash(TemplateHash(wanted)), true},
		{"edited under v0.1.0", edited, meaning.SpellingHash(wanted), true},
	} {
		set := &v1beta1.MachineSet{}
		set.Spec.Template.Spec, set.Spec.Selector = *test.template, &metav1.LabelSelector{MatchLabels: map[string]string{v1beta1.TemplateHashLabel: test.label}}
		if got := Serves(wanted)(set); got != test.want {
			t.Errorf("%s: the set serves: %t", test.name, got)
		}
	}
}

func TestRespellingIsNoDrift(t *testing.T) {
	profile := func(spec string) *v1beta1.OperatingSystemProfile {
		return decode[v1beta1.OperatingSystemProfile](t, `{metadata: {name: own}, spec: {extends: ubuntu, `+spec+`}}`)
	}
	made := profile(`packages: [b, a], files: [{path: /a}]`)
	m := &v1beta1.Machine{Spec: *decode[v1beta1.MachineSpec](t, `{className: c, account: lab, provider: {vsphere: {memory: 1Gi}}}`)}
	if m.Status.ProfileHash = made.Hash(); ProfileDrift(m, made) {
		t.Error("a Machine with the hash of v0.1.0 has drifted")
	}
	m.Status.ProfileHash = ProfileHash(made)
	if ProfileDrift(m, profile(`packages: [a, b], files: [{path: /a, permissions: "644"}]`)) || !ProfileDrift(m, profile(`packages: [a, b]`)) {
		t.Error("profile drift does not go by meaning")
	}
	class := decode[v1beta1.MachineClass](t, `{spec: {account: lab, os: {profile: ubuntu}, provider: {vsphere: {memory: 1024Mi, cloneMode: Full}}}}`)
	if drift := ClassDrift(m, class); len(drift) > 0 {
		t.Errorf("the class has drifted in %v", drift)
	}
}
