package codecheck

import (
	"go/ast"
	"slices"
	"strings"
	"testing"
)

func unguardedGoroutines(files []*ast.File) (found []ast.Node) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			_, starts := node.(*ast.GoStmt)
			if call, ok := node.(*ast.CallExpr); ok {
				starts = lastName(call.Fun) == "Go"
			}
			if starts && !slices.ContainsFunc(slices.Collect(ast.Preorder(node)), isGuard) {
				found = append(found, node)
			}
		}
	}
	return found
}

func isGuard(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	return ok && lastName(call.Fun) == "Guard"
}

func TestAProvidersGoroutinesAreGuarded(t *testing.T) {
	rule(unguardedGoroutines).try(t,
		[]string{`go list()`, `group.Go(func() error { return list() })`},
		[]string{`go func() { done <- cloud.Guard(list) }()`, `group.Go(func() error { return cloud.Guard(list) })`})
	providers := slices.DeleteFunc(sources(t, "internal/provider/vsphere/vcsim/"), func(file *ast.File) bool {
		name := positions.Position(file.Pos()).Filename
		return !strings.Contains(name, "internal/provider/") || strings.Contains(name, "/fake")
	})
	rule(unguardedGoroutines).enforce(t, providers, "a panic here would end the controller-manager: run the goroutine under cloud.Guard")
}
