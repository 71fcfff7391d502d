package judge

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Read decodes a file by its extension, and panics if it cannot.
func Read(file string, into any) {
	content, err := os.ReadFile(file)
	must(err)
	switch filepath.Ext(file) {
	case ".json":
		err = json.Unmarshal(content, into)
	case ".xsd":
		err = xml.Unmarshal(content, into)
	default:
		err = yaml.Unmarshal(content, into)
	}
	if err != nil {
		panic(fmt.Errorf("%s: %w", file, err))
	}
}

// InModule returns the path of a file in one of the Go modules that this one requires.
func InModule(module, file string) string {
	directory, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	must(err)
	return filepath.Join(strings.TrimSpace(string(directory)), file)
}

// FromOracles builds a judge from a cloud's folder in $REMUDA_ORACLES, once. Without that variable the judge is nil.
func FromOracles(folder string, build func(directory string) cloudtest.Judge) func() cloudtest.Judge {
	return sync.OnceValue(func() cloudtest.Judge {
		if root := os.Getenv("REMUDA_ORACLES"); root != "" {
			return build(filepath.Join(root, folder))
		}
		return nil
	})
}

// WantVerdicts proves a judge. Each request is "METHOD URL BODY", and maps to a part of its error, or to "" if it is right.
func WantVerdicts(t *testing.T, judge cloudtest.Judge, requests map[string]string) {
	t.Helper()
	if judge == nil {
		t.Skip("SKIPPED: this judge's description is not in a package; run make test-oracles")
	}
	for request, want := range requests {
		parts := strings.SplitN(request+" ", " ", 3)
		address, err := url.Parse(parts[1])
		must(err)
		// With an error status, the reply is not judged.
		err = judge(cloudtest.Exchange{Method: parts[0], URL: address, Request: []byte(strings.TrimSpace(parts[2])), Status: http.StatusConflict})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", request, err, want)
		}
	}
}
