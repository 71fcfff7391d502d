package bootstrap

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestUbuntusInstallerReportsItselfAndFetchesNothing(t *testing.T) {
	firstStage := func(installer bool) (calls string) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("TOKEN=a MACHINE_URL=machine FETCH=1"), 0o600))
		if installer {
			must(t, os.Mkdir(filepath.Join(dir, "subiquity"), 0o700))
		}
		script := strings.NewReplacer("/etc/remuda/", "$DIR/", "/var/lib/remuda", "$DIR/state", "/snap/", "$DIR/").Replace(bootstrapScript)
		bash := tool(t, "bash", "-c", `curl() { cat >/dev/null; echo "$*" >>"$DIR/calls"; echo 503; }`+"\n"+script)
		bash.Env = append(os.Environ(), "DIR="+dir)
		if output, err := bash.CombinedOutput(); err == nil {
			t.Fatalf("the script succeeded: %s", output)
		}
		recorded, err := os.ReadFile(filepath.Join(dir, "calls"))
		must(t, err)
		return string(recorded)
	}
	if calls := firstStage(false); !strings.Contains(calls, "machine/bootfiles") {
		t.Errorf("an installed system calls:\n%s", calls)
	}
	calls := firstStage(true)
	report := regexp.MustCompile(`"step":"check-system","failed":true,"output":"([^"]*)"`).FindStringSubmatch(calls)
	if report == nil || strings.Contains(calls, "machine/bootfiles") {
		t.Fatalf("the installer calls:\n%s", calls)
	}
	if output, _ := base64.StdEncoding.DecodeString(report[1]); !strings.Contains(string(output), "Ubuntu's installer") {
		t.Errorf("it reports %q", output)
	}
}
