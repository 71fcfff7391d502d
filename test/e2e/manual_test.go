package e2e

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/internal/cli"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/harness"
)

var (
	repository   = os.DirFS("../..")
	fencedBlock  = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	manifestName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
)

// pluginProgram is the name under which the test binary is the kubectl plugin, which saves linking that.
const pluginProgram = "kubectl-remuda"

func init() {
	if filepath.Base(os.Args[0]) == pluginProgram {
		os.Exit(cli.Main(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
}

// codeBlock is a fenced block of a page, without the indentation that it has inside a list.
type codeBlock struct {
	line           int
	language, text string
}

func codeBlocks(f *harness.Fixture, page string) (blocks []codeBlock) {
	f.T.Helper()
	content, err := fs.ReadFile(repository, page)
	f.Must(err)
	text := string(content)
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(text, -1) {
		indent, language, body := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		body = strings.ReplaceAll("\n"+body, "\n"+indent, "\n")[1:]
		blocks = append(blocks, codeBlock{strings.Count(text[:at[0]], "\n") + 1, language, body})
	}
	return blocks
}

func manualPages(f *harness.Fixture) []string {
	pages, err := fs.Glob(repository, "*.md")
	f.Must(err)
	f.Must(fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	}))
	return pages
}

// applyBlock applies a YAML block as a reader would, unless the block says that it is no manifest.
func applyBlock(f *harness.Fixture, text string) (applied bool, err error) {
	if strings.HasPrefix(text, "# Fragment") {
		return false, nil
	}
	f.Eventually("admission to catch up with the objects that were just applied", func() error {
		// Manifests name their own namespaces, which kubectl allows only without the flag.
		_, err = f.TryApply(text, "--namespace=", "--validate=strict")
		if err != nil && strings.Contains(err.Error(), "(Forbidden)") {
			return err
		}
		return nil
	})
	return true, err
}

func TestEveryManifestInTheManualApplies(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{NoGuests: true})
	// The manifests name clouds and proxies that this test did not start, and only the controllers would call them.
	f.Stop(sandbox.ControllerManager)

	for _, fragment := range []string{"strategy: {type: OnDelete}\n", "apiVersion: machine.remuda.io/v1beta1\nkind: MachineSet\nmetadata: {name: part}\n"} {
		if _, err := applyBlock(f, fragment); err == nil {
			t.Errorf("a fragment passed for a whole manifest:\n%s", fragment)
		}
	}

	f.Apply(customResource("keda.sh", "ScaledObject", ""), "--server-side")
	f.Kubectl("wait", "--for=condition=Established", "crd/scaledobjects.keda.sh")

	var manifests []string
	for _, page := range manualPages(f) {
		for _, block := range codeBlocks(f, page) {
			if block.language != "yaml" {
				continue
			}
			if applied, err := applyBlock(f, block.text); err != nil {
				t.Errorf("%s:%d: show a whole, valid manifest, or start the block with \"# Fragment\": %v", page, block.line, err)
			} else if applied {
				manifests = append(manifests, block.text)
			}
		}
	}
	if len(manifests) == 0 {
		t.Fatal("found no manifests")
	}
	t.Logf("applied %d blocks", len(manifests))

	t.Run("twice, as do the examples, and the second time changes nothing", func(t *testing.T) {
		for _, component := range []string{sandbox.KubeControllerManager, sandbox.KubeScheduler} {
			f.Must(f.Sandbox.Processes.Stop(component, syscall.SIGKILL))
		}
		files := examples(f)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			manifests = append(manifests, files[name])
		}
		expectSecondApplyToChangeNothing(f.In(t, f.Namespace), manifests)
	})
}

// followPage saves a page's named manifests, runs its sh blocks in the test's namespace, and returns their output.
func followPage(f *harness.Fixture, page string) string {
	f.T.Helper()
	dir := f.T.TempDir()
	self, err := os.Executable()
	f.Must(err)
	f.Must(os.Symlink(self, filepath.Join(dir, pluginProgram)))
	f.Must(os.Symlink(f.Sandbox.Kubectl(), filepath.Join(dir, "kubectl")))
	config, err := clientcmd.LoadFromFile(f.Sandbox.Kubeconfig())
	f.Must(err)
	config.Contexts[config.CurrentContext].Namespace = f.Namespace
	kubeconfig := filepath.Join(dir, "kubeconfig")
	f.Must(clientcmd.WriteToFile(*config, kubeconfig))

	var script strings.Builder
	for _, block := range codeBlocks(f, page) {
		if name := manifestName.FindStringSubmatch(block.text); block.language == "yaml" && name != nil {
			f.Must(os.WriteFile(filepath.Join(dir, name[1]), []byte(block.text), 0o600))
		} else if block.language == "sh" {
			script.WriteString(block.text)
		}
	}
	ctx, cancel := context.WithTimeout(f.Ctx, 3*harness.Timeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-exc", script.String())
	shell.Dir, shell.WaitDelay = dir, time.Second
	shell.Env = []string{"HOME=" + dir, "KUBECONFIG=" + kubeconfig, "PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")}
	output, err := shell.CombinedOutput()
	if err != nil {
		f.T.Fatalf("following %s: %v\n%s", page, err, output)
	}
	return string(output)
}

func TestTheTutorialWorks(t *testing.T) {
	f := harness.New(t)
	output := followPage(f, "docs/tutorial.md")
	for claim, pattern := range map[string]string{
		"three machines run":           `(?m)(^workers-\S+ +Running +4cpu-16Gi .*\n){3}`,
		"the dry run warns":            `Warning: .* replaces 4 of 4 Machines`,
		"the rollout changes the type": `(?m)(^workers-\S+ +Running +4cpu-32Gi .*\n(.*Deleting.*\n)?){4}`,
		"why names the mistake":        `(?s)remuda why workers\n.*no-such-template`,
	} {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("the tutorial says that %s, but its output is:\n%s", claim, output)
		}
	}
	if left := f.Kubectl("get", "machines", "--output=name"); left != "" {
		t.Errorf("the tutorial leaves %s", left)
	}
}
