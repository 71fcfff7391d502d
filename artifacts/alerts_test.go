package artifacts

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/test/testenv"
)

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	if output, err := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), "test", "rules", "testdata/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	rules, err := os.ReadFile("chart/files/monitoring/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	runbooks, err := os.ReadFile("../docs/runbooks.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules), -1)
	if err != nil || len(alerts) == 0 {
		t.Fatalf("found %d alerts, and %v", len(alerts), err)
	}
	for _, alert := range alerts {
		if !strings.Contains(string(runbooks), "\n## "+alert[1]+"\n") {
			t.Errorf("docs/runbooks.md has no section for %s", alert[1])
		}
	}
}
