package vsphere

import (
	"testing"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestTheCheckFindsAMissingTemplateAndCreatesNothing(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	v := l.connect()
	if checked, err := v.Check(t.Context(), *newRef("w", nil)); err != nil || len(checked) == 0 {
		t.Errorf("Check = %q, %v", checked, err)
	}
	_, err := v.Check(t.Context(), *newRef("w", func(s *v1beta1.VSphereSpec) { s.Template = "missing" }))
	wantKind(t, err, cloud.InvalidConfig, "missing")
	l.wantNoVMs()
}
