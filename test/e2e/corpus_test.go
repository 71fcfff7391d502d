package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/remuda-io/remuda/internal/cli"
	"github.com/remuda-io/remuda/test/harness"
)

// convertWithPlugin runs kubectl remuda convert, with no cluster to reach.
func convertWithPlugin(f *harness.Fixture, stdin string, args ...string) (objects, advice string, ok bool) {
	streams, in, out, stderr := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	code := cli.Main(f.Ctx, append([]string{"kubectl-remuda", "convert", "--kubeconfig=" + f.Sandbox.Path("no-such-file")}, args...), streams)
	return out.String(), stderr.String(), code == 0
}

// dryRun has the API server check objects, and reject a field that it does not know.
func dryRun(f *harness.Fixture, objects string) {
	f.T.Helper()
	// The objects name their own namespaces.
	if _, err := f.TryKubectl(objects, "create", "--dry-run=server", "--validate=strict", "--namespace=", "-f", "-"); err != nil {
		f.T.Errorf("%v\n%s", err, objects)
	}
}

// corpus returns the manifests below the folder that a variable names, which other people wrote.
func corpus(t *testing.T, variable string) []string {
	root := os.Getenv(variable)
	if root == "" {
		t.Skip(variable + " is not set; see make test-corpus")
	}
	var paths []string
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); extension == ".yaml" || extension == ".yml" || extension == ".json" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("no manifests in %s: %v", root, err)
	}
	return paths
}

// excuse matches an error that names its file, object and field, and gives one of the three reasons that
// are no fault of convert: something that Remuda lacks, a placeholder, or an incomplete object.
var excuse = regexp.MustCompile(`^error: [^:]+:\d+: [A-Z]\w+ [^:]+: (.+: (Remuda has no provider for|Remuda lacks this system on|contains the placeholder|is missing|the failure domain is missing)` +
	// A name with capitals, such as machineName, is a placeholder too.
	`|Remuda would reject metadata.name )`)

// checkConversion requires that a manifest converts to what the server accepts, but for what has an excuse.
func checkConversion(f *harness.Fixture, stdin, path string) (ok bool) {
	objects, advice, ok := convertWithPlugin(f, stdin, "-f", path)
	failures := regexp.MustCompile(`(?m)^error: .*:\d+: .*$`).FindAllString(advice, -1)
	if ok != (len(failures) == 0) || (ok && objects == "") {
		f.T.Errorf("success is %v, with %d bytes of output and:\n%s", ok, len(objects), advice)
	}
	for _, failure := range failures {
		if f.T.Log(failure); !excuse.MatchString(failure) {
			f.T.Error("that is no excuse")
		}
	}
	if objects != "" {
		dryRun(f, objects)
	}
	return ok
}

func TestCorpusConvertsToWhatTheServerAccepts(t *testing.T) {
	paths := corpus(t, "REMUDA_CORPUS")
	f := harness.New(t)
	converted := 0
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if checkConversion(f.In(t, f.Namespace), "", path) {
				converted++
			}
		})
	}
	if t.Logf("%d of %d files convert as they are", converted, len(paths)); converted == 0 {
		t.Fail()
	}
}

// Most examples stop at a placeholder, which would hide any fault behind it.
func TestCorpusConvertsOncePlaceholdersAreFilledIn(t *testing.T) {
	paths := corpus(t, "REMUDA_CORPUS")
	f := harness.New(t)
	placeholder := regexp.MustCompile(`<< .*? >>|\$\{\w+\}|<\w\w+>|\w+: FILLIN|machineName|myImageID|myCustomImage`)
	value := func(found string) string {
		has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(found) }
		switch key, isField := strings.CutSuffix(found, "FILLIN"); {
		case isField && has(`Size|Bandwidth`):
			return key + "40"
		case isField:
			return key + "filled"
		case has(`PUBLIC_KEY`):
			return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
		case has(`ONE_ENDPOINT|_URL|_ADDRESS`):
			return "https://cloud.example.com"
		case has(`_PORT|_SIZE|_IOPS`):
			return "443"
		case has(`VOLUME_TYPE`):
			return "gp3"
		case has(`myImageID`):
			return "Canonical:ubuntu-24_04-lts:server:latest"
		case has(`_IDS`):
			return "11111111-2222-3333-4444-555555555555"
		}
		return "filled"
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		f.Must(err)
		if placeholder.Match(data) {
			t.Run(filepath.Base(path), func(t *testing.T) {
				checkConversion(f.In(t, f.Namespace), placeholder.ReplaceAllStringFunc(string(data), value), "-")
			})
		}
	}
}

var clusterAPIValues = map[string]string{
	"_COUNT": "3", "KUBERNETES_VERSION": "v1.34.3", "_PORT": "6443", "_KEY_B64": `""`, "_B64": "e30=", "_REGION": "eu-west-1", "_ID": "11111111-2222-3333-4444-555555555555",
	"AUTHORIZED_KEY": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g", "NAMESERVER": "192.0.2.53",
}

func TestCorpusOfClusterAPIConvertsHoweverItIsSaved(t *testing.T) {
	paths := corpus(t, "REMUDA_CLUSTER_API")
	f := harness.New(t)
	variable := regexp.MustCompile(`\$\{(\w+)(:[=-][^{}]*)?\}`)
	value := func(found string) string {
		name := variable.FindStringSubmatch(found)[1]
		for _, suffix := range slices.Backward(slices.Sorted(maps.Keys(clusterAPIValues))) {
			if strings.HasSuffix(name, suffix) {
				return clusterAPIValues[suffix]
			}
		}
		return "filled"
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			f := f.In(t, f.Namespace)
			data, err := os.ReadFile(path)
			f.Must(err)
			// A default may contain a variable.
			clean := variable.ReplaceAllStringFunc(variable.ReplaceAllStringFunc(string(data), value), value)
			want, advice, _ := convertWithPlugin(f, clean, "-f", "-")
			ok := checkConversion(f, clean, "-")
			if ok == strings.Contains(clean, "kind: MachinePool") || !strings.Contains(want, "kind: ControlPlaneMachineSet") || ok != strings.Contains(want, "kind: MachineDeployment") {
				t.Errorf("only a MachinePool may be left out:\n%s", advice)
			}
			windows := strings.ReplaceAll(clean, "\n", "\r\n")
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
			f.Must(err)
			for how, saved := range map[string]string{"CRLF": windows, "a byte-order mark": "\ufeff" + clean, "UTF-16": wide, "more newlines": clean + "\n\n", "no newline": strings.TrimRight(clean, "\n")} {
				if got, said, _ := convertWithPlugin(f, saved, "-f", "-"); got != want || said != advice {
					t.Errorf("with %s, the result differs:\n%s", how, said)
				}
			}
		})
	}
}
