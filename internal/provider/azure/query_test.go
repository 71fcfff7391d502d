package azure

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestTheConsoleAndTheCheck(t *testing.T) {
	_, m := start(t, strings.Replace(plain, "ubuntu", "missing", 1))
	m.WantCheck("", "reading the image")
	_, m = start(t, strings.Replace(plain, "subnet: nodes", "subnet: missing", 1))
	m.WantCheck("image", "reading the network")

	_, m = start(t, plain)
	m.WantCheck("image network", "")
	m.Create()
	if _, err := m.Cloud.(cloud.ConsoleReader).ConsoleOutput(t.Context(), m.Ref); err == nil || !strings.Contains(err.Error(), "bootDiagnostics") {
		t.Errorf("without boot diagnostics the error is %v", err)
	}
	_, m = start(t, plain+"\n  bootDiagnostics: {}")
	m.Create()
	m.WantConsole("Booting the VM")
}
