// Package codecheck tests the rules of the source that no linter knows.
package codecheck

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	root      = "../.."
	apiFolder = "pkg/apis/machine/v1beta1/"
)

var positions = token.NewFileSet()

// sources parses the product's code, without tests and without the files whose paths have one of these prefixes.
func sources(t *testing.T, exempt ...string) (files []*ast.File) {
	t.Helper()
	exempt = append(exempt, "pkg/generated/")
	for _, top := range []string{"cmd", "internal", "pkg"} {
		err := fs.WalkDir(os.DirFS(root), top, func(name string, _ fs.DirEntry, err error) error {
			isExempt := slices.ContainsFunc(exempt, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			if err != nil || isExempt || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(positions, path.Join(root, name), nil, parser.SkipObjectResolution)
			files = append(files, file)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// rule returns the places that break it.
type rule func(files []*ast.File) []ast.Node

func (r rule) enforce(t *testing.T, files []*ast.File, advice string) {
	t.Helper()
	for _, node := range r(files) {
		t.Errorf("%s: %s", positions.Position(node.Pos()), advice)
	}
}

// try checks the rule itself, on the bodies of functions.
func (r rule) try(t *testing.T, bad, good []string) {
	t.Helper()
	for _, body := range slices.Concat(bad, good) {
		code := fmt.Sprintf("package p\nfunc wait(n int, reason, message string) {}\nfunc f() {\n%s\n}", body)
		file, err := parser.ParseFile(positions, "", code, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		if found := len(r([]*ast.File{file})) > 0; found != slices.Contains(bad, body) {
			t.Errorf("%s: breaks the rule: %t", body, found)
		}
	}
}

// text returns the value of a string literal, or "".
func text(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		value, _ := strconv.Unquote(literal.Value) // the parser has checked it
		return value
	}
	return ""
}

// lastName returns x of x and of a.b.x, or "".
func lastName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	default:
		return ""
	}
}
