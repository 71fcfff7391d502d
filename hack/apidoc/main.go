// Command apidoc writes the manual's reference pages from the code: the API's types, its reasons, labels and
// annotations, and the metrics. Run it in the repository's root.
package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

const preface = `# API reference

<!-- Generated from pkg/apis/machine/v1beta1 by hack/apidoc. Do not edit. -->

The group is ~machine.remuda.io~ and the version ~v1beta1~. ~kubectl explain~ shows the same text. A field in **bold** is
required. A Duration is a string such as ~90s~ or ~1h30m~. Other types without a link are Kubernetes' own.

| Kind | Scope |
|---|---|
`

const apiFolder = "pkg/apis/machine/v1beta1"

// pages maps each file to what generates it from the repository's root.
var pages = map[string]func(root string) (string, error){
	"docs/api.md": func(root string) (string, error) { return generate(filepath.Join(root, apiFolder)) },
	"docs/reference/labels-and-annotations.md": labelsPage,
	"docs/reference/reasons.md":                reasonsPage,
	"docs/reference/metrics.md":                metricsPage,
}

func main() {
	for path, page := range pages {
		text, err := page(".")
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

// reference contains a package's types, and those that have been linked to, in order.
type reference struct {
	types  map[string]*doc.Type
	linked []string
}

func generate(dir string) (string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return "", err
	}
	positions := token.NewFileSet()
	var files []*ast.File
	// scopes come from the generators' markers, which stand apart from a type's own comment.
	scopes := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil {
			return "", err
		}
		files = append(files, file)
		readScopes(file, scopes)
	}
	pkg, err := doc.NewFromFiles(positions, files, "api")
	if err != nil {
		return "", err
	}
	r := &reference{types: map[string]*doc.Type{}}
	for _, t := range pkg.Types {
		r.types[t.Name] = t
	}

	var out strings.Builder
	out.WriteString(strings.ReplaceAll(preface, "~", "`"))
	for _, t := range pkg.Types {
		if scope := scopes[t.Name]; scope != "" {
			fmt.Fprintf(&out, "| %s | %s |\n", r.link(t.Name), scope)
		}
	}
	if len(r.linked) == 0 {
		return "", fmt.Errorf("%s declares no kind", dir)
	}
	// Writing a section links to further types, and so adds to the list.
	sections := map[string]string{}
	kinds := len(r.linked)
	for i := 0; i < len(r.linked); i++ {
		t := r.types[r.linked[i]]
		sections[t.Name] = fmt.Sprintf("\n## %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n%s", t.Name, prose(t.Doc), r.rows(t))
	}
	slices.Sort(r.linked[kinds:])
	for _, name := range r.linked {
		out.WriteString(sections[name])
	}
	return out.String(), nil
}

func readScopes(file *ast.File, scopes map[string]string) {
	for i := 1; i < len(file.Comments); i++ {
		markers := file.Comments[i-1].Text()
		name, _, _ := strings.Cut(file.Comments[i].Text(), " ")
		switch name = strings.TrimSuffix(name, ","); {
		case strings.Contains(markers, "+genclient:nonNamespaced"):
			scopes[name] = "Cluster"
		case strings.Contains(markers, "+genclient"):
			scopes[name] = "Namespace"
		case strings.Contains(markers, "runtime.Object") && !strings.HasSuffix(name, "List"):
			scopes[name] = "Posted to a subresource"
		}
	}
}

func definition(t *doc.Type) ast.Expr { return t.Decl.Specs[0].(*ast.TypeSpec).Type }

func (r *reference) link(name string) string {
	if !slices.Contains(r.linked, name) {
		r.linked = append(r.linked, name)
	}
	return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
}

func (r *reference) rows(t *doc.Type) string {
	var out strings.Builder
	for _, field := range definition(t).(*ast.StructType).Fields.List {
		var tag string
		if field.Tag != nil {
			tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json")
		}
		name, _, _ := strings.Cut(tag, ",")
		if inlined := r.types[types.ExprString(field.Type)]; name == "" && inlined != nil {
			out.WriteString(r.rows(inlined))
		}
		if name == "" || name == "-" {
			continue
		}
		name = "`" + name + "`"
		if !strings.Contains(field.Doc.Text(), "+optional") {
			name = "**" + name + "**"
		}
		fmt.Fprintf(&out, "| %s | %s | %s |\n", name, r.typeName(field.Type), prose(field.Doc.Text()))
	}
	return out.String()
}

var plainNames = map[string]string{"bool": "boolean", "int32": "integer", "int64": "integer", "RawExtension": "object", "Duration": "Duration"}

func (r *reference) typeName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return r.typeName(expr.X)
	case *ast.ArrayType:
		return "list of " + r.typeName(expr.Elt)
	case *ast.MapType:
		return "map of " + r.typeName(expr.Value)
	case *ast.SelectorExpr:
		return cmp.Or(plainNames[expr.Sel.Name], expr.Sel.Name)
	}
	name := types.ExprString(expr)
	t := r.types[name]
	if t == nil || plainNames[name] != "" {
		return cmp.Or(plainNames[name], name)
	}
	if _, isStruct := definition(t).(*ast.StructType); isStruct {
		return r.link(name)
	}
	return cmp.Or(strings.Join(values(t), ", "), r.typeName(definition(t)))
}

// values lists those of an enumeration.
func values(t *doc.Type) (found []string) {
	for _, group := range t.Consts {
		for _, spec := range group.Decl.Specs {
			for _, value := range spec.(*ast.ValueSpec).Values {
				if literal, ok := value.(*ast.BasicLit); ok {
					found = append(found, "`"+strings.Trim(literal.Value, `"`)+"`")
				}
			}
		}
	}
	return found
}

var markdown = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "_", `\_`)

// prose returns a comment as one line of Markdown, without its markers.
func prose(comment string) string {
	lines := slices.DeleteFunc(strings.Split(comment, "\n"), func(line string) bool { return strings.HasPrefix(line, "+") })
	return markdown.Replace(strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
}
