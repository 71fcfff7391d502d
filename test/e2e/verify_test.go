package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/test/harness"
)

func TestVerifyTakesAMachineThroughItsLifeAndDeletesItAfterAFailureToo(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	file := filepath.Join(t.TempDir(), "machine.yaml")
	f.Must(os.WriteFile(file, []byte("\ufeffkind: Machine\r\nspec:\r\n  provider: {simulated: {}}\r\n"), 0o600))
	verify := func(flags ...string) (string, error) {
		return f.TryPlugin(append([]string{"verify", account.Name, "-f", file, "--watch-for=0s"}, flags...)...)
	}
	if output, err := verify(); err == nil || !strings.Contains(output+err.Error(), "nothing was created") || len(f.ListMachines()) > 0 {
		t.Fatalf("without a confirmation: %v: %s", err, output)
	}

	if output, err := verify("--yes"); err != nil || strings.Count(output, "passed") != 5 {
		t.Fatalf("got %v: %s", err, output)
	}

	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Quota: new(0)}))
	output, err := verify("--yes", "--timeout=20s")
	if err == nil || !regexp.MustCompile(`(?s)create +\d+ +context deadline exceeded: Quota.*delete +\d+ +passed`).MatchString(output+err.Error()) {
		t.Errorf("over quota: %v: %s", err, output)
	}
	if left := f.ListMachines(); len(left) > 0 {
		t.Errorf("the Machine %s is left", left[0].Name)
	}
	wantInstanceCount(f, account, 0)
}
