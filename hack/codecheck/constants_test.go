package codecheck

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Providers and the converter read other systems' vocabulary, and the sandbox plays a kubelet.
var speakOtherAPIs = []string{apiFolder, "internal/provider/", "internal/cli/convert/", "internal/cli/migrate/", "internal/sandbox/", "pkg/cloud/cloudtest/"}

var (
	camelCase  = regexp.MustCompile(`^[A-Z][a-z][A-Za-z]*$`)
	reasonName = regexp.MustCompile(`(?i)^(reason|conditionType$)|reason$`)
)

// reasonParameters maps the names of functions to the positions at which they take a reason or a condition's type.
func reasonParameters(files []*ast.File) map[string][]int {
	found := map[string][]int{"Event": {2}, "Eventf": {2}, "Blockerf": {0}}
	add := func(name string, function *ast.FuncType) {
		index := 0
		for _, field := range function.Params.List {
			for _, parameter := range field.Names {
				if reasonName.MatchString(parameter.Name) {
					found[name] = append(found[name], index)
				}
				index++
			}
		}
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				add(node.Name.Name, node.Type)
			case *ast.AssignStmt:
				if closure, ok := node.Rhs[0].(*ast.FuncLit); ok {
					add(lastName(node.Lhs[0]), closure.Type)
				}
			}
		}
	}
	return found
}

func literalReasons(files []*ast.File) (found []ast.Node) {
	parameters := reasonParameters(files)
	check := func(isReason bool, values ...ast.Expr) {
		for _, value := range values {
			if isReason && camelCase.MatchString(text(value)) {
				found = append(found, value)
			}
		}
	}
	named := func(expr ast.Expr) bool {
		if call, ok := expr.(*ast.CallExpr); ok {
			expr = call.Fun
		}
		return reasonName.MatchString(lastName(expr))
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.KeyValueExpr:
				check(named(node.Key), node.Value)
			case *ast.BinaryExpr:
				check(named(node.X) || named(node.Y), node.X, node.Y)
			case *ast.AssignStmt:
				for i, value := range node.Rhs {
					check(named(node.Lhs[i]), value)
				}
			case *ast.ValueSpec:
				for i, value := range node.Values {
					check(named(node.Names[i]) || strings.HasPrefix(node.Names[i].Name, "Condition"), value)
				}
			case *ast.SwitchStmt:
				for _, clause := range node.Body.List {
					check(named(node.Tag), clause.(*ast.CaseClause).List...)
				}
			case *ast.CompositeLit:
				for i, element := range node.Elts {
					check(i == 0 && lastName(node.Type) == "Blocker", element)
					if entry, ok := element.(*ast.KeyValueExpr); ok {
						check(lastName(node.Type) == "Condition" && lastName(entry.Key) == "Type", entry.Value)
					}
				}
			case *ast.CallExpr:
				for i, argument := range node.Args {
					check(slices.Contains(parameters[lastName(node.Fun)], i), argument)
				}
			}
		}
	}
	return found
}

func TestReasonsAreConstantsOfTheAPI(t *testing.T) {
	rule(literalReasons).try(t, []string{
		`_ = Blocker{Reason: "New"}`, `_ = framework.Blocker{"New", m}`, `Blockerf("New", "")`, `r.Eventf(o, kind, "New", "")`, `wait(1, "New", m)`,
		`c.Status, c.Reason = s, "New"`, `const reasonNew = "New"`, `_ = c.Reason == "New"`, `_ = p.reasonOf(c) != "New"`,
		`switch c.Reason { case "New": }`, `_ = metav1.Condition{Type: "New"}`, `idle := func(reason string) {}; idle("New")`,
	}, []string{`_ = Blocker{Reason: v1beta1.ReasonHold, Message: "Held"}`, `wait(1, r, "Text")`, `_ = c.Reason == ""`, `_ = o.Kind == "Machine"`})
	rule(literalReasons).enforce(t, sources(t, speakOtherAPIs...), "declare this reason or condition in "+apiFolder)
}

var qualifiedKey = regexp.MustCompile(`^([a-z0-9-]+\.)*(remuda\.io|kubernetes\.io|k8s\.io|x-k8s\.io|helm\.sh)/[a-zA-Z0-9._-]*(=.*)?$`)

// notKeys look like keys: API versions, a prefix in etcd, and a part of other projects' keys.
var notKeys = regexp.MustCompile(`/v\d\w*$|^machine\.remuda\.io/cloudaccounts$|^beta\.kubernetes\.io/$`)

func literalKeys(files []*ast.File) (found []ast.Node) {
	for _, file := range files {
		for _, declaration := range file.Decls {
			ast.Inspect(declaration, func(node ast.Node) bool {
				literal := false
				switch node := node.(type) {
				case *ast.ImportSpec:
					return false
				case *ast.BasicLit:
					literal = qualifiedKey.MatchString(text(node)) && !notKeys.MatchString(text(node))
				case *ast.BinaryExpr:
					literal = lastName(node.X) == "GroupName" && strings.HasPrefix(text(node.Y), "/") && text(node.Y) != "/"
				case *ast.IndexExpr:
					literal = slices.Contains([]string{"Labels", "Annotations"}, lastName(node.X)) && text(node.Index) != ""
				}
				if literal {
					found = append(found, node)
				}
				return true
			})
		}
	}
	return found
}

func TestLabelsAndAnnotationsAreConstantsOfTheAPI(t *testing.T) {
	rule(literalKeys).try(t,
		[]string{`_ = v1beta1.GroupName + "/new"`, `_ = "machine.remuda.io/new"`, `_ = "app.kubernetes.io/name=x"`, `_ = node.Labels["new"]`},
		[]string{`_ = node.Labels[v1beta1.SetLabel]`, `_ = "kubeadm.k8s.io/v1beta4"`, `_ = "see machine.remuda.io/set"`})
	rule(literalKeys).enforce(t, sources(t, speakOtherAPIs...), "declare this key in "+apiFolder+"labels.go")
}

// The reference pages are generated from three kinds of file, so a constant elsewhere would be missing from them.
func TestConstantsAreWhereTheReferenceFindsThem(t *testing.T) {
	documented := regexp.MustCompile(`^(Reason|Condition|Hold)[A-Z]|(Label|Annotation|Taint|Finalizer)(Prefix)?$`)
	for _, file := range sources(t, "cmd/", "internal/", apiFolder+"labels.go", apiFolder+"conditions.go", apiFolder+"reasons_") {
		if file.Name.Name != "v1beta1" {
			continue
		}
		for node := range ast.Preorder(file) {
			if constant, ok := node.(*ast.ValueSpec); ok && constant.Type == nil && documented.MatchString(constant.Names[0].Name) {
				t.Errorf("%s: move %s to labels.go, conditions.go or reasons_*.go", positions.Position(node.Pos()), constant.Names[0])
			}
		}
	}
}
