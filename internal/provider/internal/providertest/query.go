package providertest

import (
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// WantConsole checks that the console of a Machine that has been created says something, and that another Machine's
// key does not open it.
func (m *Machine) WantConsole(want string) {
	m.t.Helper()
	reader := m.Cloud.(cloud.ConsoleReader)
	if output, err := reader.ConsoleOutput(m.t.Context(), m.Ref); err != nil || !strings.Contains(string(output), want) {
		m.t.Errorf("ConsoleOutput = %.300q, %v; want %q in it", output, err, want)
	}
	stranger := m.Ref
	stranger.Key = "keyofanothermachine0"
	if output, err := reader.ConsoleOutput(m.t.Context(), stranger); err == nil || len(output) > 0 {
		m.t.Errorf("with another key, ConsoleOutput = %.300q, %v", output, err)
	}
}

// WantCheck checks what Check finds in order, that its error contains a text or, for "", is nil, and that it creates nothing.
func (m *Machine) WantCheck(checked, failure string) {
	m.t.Helper()
	contents := func() []string {
		if m.SideResources == nil {
			return m.Instances()
		}
		return append(m.Instances(), m.SideResources()...)
	}
	before := contents()
	got, err := m.Cloud.(cloud.Checker).Check(m.t.Context(), m.Ref)
	if strings.Join(got, " ") != checked || (err != nil) != (failure != "") || (err != nil && !strings.Contains(err.Error(), failure)) {
		m.t.Errorf("Check = %q, %v; want %q and the error %q", got, err, checked, failure)
	}
	if after := contents(); !slices.Equal(before, after) {
		m.t.Errorf("the cloud had %q, and now has %q", before, after)
	}
}
