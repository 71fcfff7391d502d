package codecheck

import (
	"go/ast"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// members returns the Go names and the API's names of the providers in the tree.
func members() (fields, names []string) {
	for member := range reflect.TypeFor[v1beta1.ProviderSpec]().Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "external" {
			fields, names = append(fields, member.Name), append(names, name)
		}
	}
	return fields, names
}

func namedProviders(files []*ast.File) (found []ast.Node) {
	fields, names := members()
	for _, file := range files {
		for node := range ast.Preorder(file) {
			selector, _ := node.(*ast.SelectorExpr)
			switch {
			case selector == nil:
				if slices.Contains(names, text(node)) {
					found = append(found, node)
				}
			case slices.Contains(fields, selector.Sel.Name), slices.Contains(fields, strings.TrimSuffix(selector.Sel.Name, "Spec")),
				// Other things are called External too.
				selector.Sel.Name == "External" && strings.EqualFold(lastName(selector.X), "provider"):
				found = append(found, node)
			}
		}
	}
	return found
}

func TestTheCoreNamesNoProvider(t *testing.T) {
	rule(namedProviders).try(t,
		[]string{`_ = m.Spec.Provider.AWS`, `_ = p.BareMetal`, `_ = provider.External`, `_ = name == "vsphere"`, `_ = c.(*v1beta1.GCPSpec)`},
		[]string{`_ = provider.Capabilities().ControlPlane`, `_ = etcd.External`, `_ = "such as vsphere"`})
	rule(namedProviders).enforce(t,
		sources(t, apiFolder, "pkg/apis/machine/validation/provider_", "internal/provider/", "internal/cli/convert/", "internal/sandbox/", "cmd/controller-manager/"),
		"do not name a provider here: add what you need to know to v1beta1.ProviderCapabilities")
}

// runMake runs make in the repository's root, unaffected by the make that runs the tests.
func runMake(args ...string) (string, error) {
	command := exec.Command("make", append([]string{"--no-print-directory", "-C", root}, args...)...)
	command.Env = append(os.Environ(), "MAKEFLAGS=", "PROVIDERS=")
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestPROVIDERSSelectsWhatIsLinked(t *testing.T) {
	provider := regexp.MustCompile(`internal/provider/(\w+)`)
	// The recipe is replaced by one that lists what the target's flags would link.
	linked := func(target, selection string) (folders []string) {
		makefile := t.TempDir() + "/Makefile"
		if err := os.WriteFile(makefile, []byte("include Makefile\n"+target+":\n\t@go list -f '{{.Imports}}' ./cmd/controller-manager\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		output, err := runMake("-f", makefile, "--always-make", target, "PROVIDERS="+selection)
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		for _, match := range provider.FindAllStringSubmatch(output, -1) {
			folders = append(folders, match[1])
		}
		return folders
	}
	for _, target := range []string{"bin/remuda-controller-manager", "image"} {
		if got := linked(target, "vsphere bareMetal"); !slices.Equal(got, []string{"baremetal", "vsphere"}) {
			t.Errorf("%s links %v", target, got)
		}
	}
	all := linked("image", "")
	folders, err := os.ReadDir(root + "/internal/provider")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		if folder.Name() != "internal" && !slices.Contains(all, folder.Name()) {
			t.Errorf("by default %s is not linked", folder.Name())
		}
	}
	if output, err := runMake("--dry-run", "build", "PROVIDERS=vsphere vspere"); err == nil || !strings.Contains(output, "no provider vspere;") {
		t.Errorf("a misspelt name gives %v\n%s", err, output)
	}
}
