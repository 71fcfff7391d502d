package disruption

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/remuda-io/remuda/"

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

// It goes by types, so that it finds a delete through a variable, or a method value, too.
func TestNothingElseInTheControllerManagerDeletesAMachine(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles", module+"pkg/manager")
	// The race detector turns cgo on, with which everything would be compiled again.
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(packages[path].Export) })}

	var deleters []string
	for path, p := range packages {
		name, ours := strings.CutPrefix(path, module)
		if !ours || strings.HasPrefix(name, "pkg/generated/") || strings.HasPrefix(name, "pkg/apis/") {
			continue
		}
		var parsed []*ast.File
		for _, file := range p.GoFiles {
			syntax, err := parser.ParseFile(files, filepath.Join(p.Dir, file), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			parsed = append(parsed, syntax)
		}
		info := &types.Info{Selections: map[*ast.SelectorExpr]*types.Selection{}}
		if _, err := config.Check(path, files, parsed, info); err != nil {
			t.Fatal(err)
		}
		for _, selection := range info.Selections {
			method, isMethod := selection.Obj().(*types.Func)
			if isMethod && strings.HasPrefix(method.FullName(), "("+module+"pkg/generated/clientset/typed/machine/v1beta1.MachineInterface).Delete") {
				deleters = append(deleters, name)
			}
		}
	}
	if !slices.Equal(deleters, []string{"internal/controller/disruption"}) {
		t.Errorf("Machines are deleted in %q; only the gate may, in one place", deleters)
	}
}
