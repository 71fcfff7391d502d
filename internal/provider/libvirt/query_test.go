package libvirt

import (
	"os"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func TestTheConsoleAndTheCheck(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	l.machine("networks: [{network: missing}]").WantCheck("", `no virtual network "missing"`)
	m := l.machine("")
	m.WantCheck("storage image network", "")
	m.Create()
	l.stop(m.Ref.ProviderID)
	l.must(os.WriteFile(l.ConsolePath(m.Ref.Name), []byte("too early"+strings.Repeat(".", cloud.MaxConsoleBytes)+"Kernel panic"), 0o600))
	m.WantConsole("Kernel panic")
	if output, err := m.Cloud.(cloud.ConsoleReader).ConsoleOutput(t.Context(), m.Ref); err != nil || len(output) != cloud.MaxConsoleBytes {
		t.Errorf("a second read gives %d bytes, and %v", len(output), err)
	}
	if _, err := l.Client.StoragePoolLookupByName(logPool); err == nil {
		t.Errorf("the pool %s is left", logPool)
	}
}
