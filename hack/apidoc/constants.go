package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const generatedFrom = "<!-- Generated from %s by hack/apidoc. Do not edit. -->"

func labelsPage(root string) (string, error) {
	return constantsPage(root, "Labels and annotations", "This page lists the keys that Remuda sets or reads, with its taints and finalizers. "+
		"A pool is a MachineSet or a MachineDeployment.", "labels.go")
}

func reasonsPage(root string) (string, error) {
	return constantsPage(root, "Conditions and reasons", "Scripts can rely on the conditions and reasons below. The messages beside them are "+
		"for people, and may change. A pool is a MachineSet or a MachineDeployment.", "conditions.go", "reasons_*.go")
}

// constantsPage has a section for each group of constants. The first sentence of the group's comment is its heading.
func constantsPage(root, title, introduction string, patterns ...string) (string, error) {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n\n"+generatedFrom+"\n\n%s The last column is the constant in the Go package `v1beta1`.\n", title, apiFolder, introduction)
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, apiFolder, pattern))
		if err != nil || len(paths) == 0 {
			return "", fmt.Errorf("%s has no file %s", apiFolder, pattern)
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return "", err
			}
			for _, declaration := range file.Decls {
				section, err := constantsSection(declaration)
				if err != nil {
					return "", fmt.Errorf("%s: %w", path, err)
				}
				out.WriteString(section)
			}
		}
	}
	return out.String(), nil
}

var described = regexp.MustCompile(`^(\w+), on ([^,]+), (?:means that )?(.+\.)$`)

func constantsSection(declaration ast.Decl) (string, error) {
	group, ok := declaration.(*ast.GenDecl)
	if !ok || group.Tok != token.CONST || !group.Lparen.IsValid() || group.Doc == nil {
		return "", fmt.Errorf("the file may contain only groups of constants, each with a comment")
	}
	heading, introduction, _ := strings.Cut(prose(group.Doc.Text()), ". ")
	section := "\n## " + strings.TrimSuffix(heading, ".") + "\n\n"
	if introduction != "" {
		section += introduction + "\n\n"
	}
	section += "| Name | On | Meaning | Constant |\n|---|---|---|---|\n"
	for _, spec := range group.Specs {
		constant := spec.(*ast.ValueSpec)
		name := constant.Names[0].Name
		parts := described.FindStringSubmatch(prose(constant.Doc.Text()))
		if parts == nil || parts[1] != name || len(constant.Values) != 1 {
			return "", fmt.Errorf(`%s needs one value, and a comment of the form "%[1]s, on WHAT CARRIES IT, WHAT IT MEANS."`, name)
		}
		value, err := stringValue(constant.Values[0])
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		section += fmt.Sprintf("| `%s` | %s | %s | `%s` |\n", value, capitalize(parts[2]), capitalize(parts[3]), name)
	}
	return section, nil
}

// capitalize leaves alone a first word such as maxUnavailable, which names a field.
func capitalize(text string) string {
	if first, _, _ := strings.Cut(text, " "); first != strings.ToLower(first) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// stringValue evaluates a sum of string literals and GroupName.
func stringValue(expr ast.Expr) (string, error) {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		return strconv.Unquote(expr.Value)
	case *ast.Ident:
		if expr.Name == "GroupName" {
			return "machine.remuda.io", nil
		}
	case *ast.BinaryExpr:
		left, err := stringValue(expr.X)
		if err != nil {
			return "", err
		}
		right, err := stringValue(expr.Y)
		return left + right, err
	}
	return "", fmt.Errorf("the value must be made of string literals")
}
