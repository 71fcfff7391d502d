package pool

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestRespellingATemplateUndoesNoEditOfAMachine(t *testing.T) {
	template := &v1beta1.MachineTemplate{}
	template.Spec.Deletion.Drain = v1beta1.DrainEvict
	m := &v1beta1.Machine{}
	m.Spec.Deletion.Instance = v1beta1.InstanceRelease
	// This is what v0.1.0 recorded.
	settings{deletion: meaning.SpellingHash(template.Spec.Deletion)}.record(m)

	for _, deletion := range []v1beta1.DeletionSettings{template.Spec.Deletion, {}, {Instance: v1beta1.InstanceDelete}} {
		template.Spec.Deletion = deletion
		if m = WithSettings(template, m); m.Spec.Deletion.Instance != v1beta1.InstanceRelease {
			t.Fatalf("under %+v, the instance is no longer released", deletion)
		}
	}
	template.Spec.Deletion.Drain = v1beta1.DrainSkip
	if m = WithSettings(template, m); m.Spec.Deletion != template.Spec.Deletion {
		t.Errorf("after a change, the Machine has %+v", m.Spec.Deletion)
	}
}
