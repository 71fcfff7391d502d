package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	metricName        = regexp.MustCompile(`^"remuda_[a-z0-9_]+"$`)
	metricConstructor = regexp.MustCompile(`^New(Counter|Gauge|Histogram|Summary|Desc)(Vec|Func)?$`)
)

// metricsPage reads the declarations and not a registry, which shows a metric with labels only once it has a value.
func metricsPage(root string) (string, error) {
	rows := map[string][]string{}
	for _, top := range []string{"internal", "pkg"} {
		err := fs.WalkDir(os.DirFS(root), top, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "pkg/generated/") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			program := "The controller-manager"
			if strings.HasPrefix(path, "internal/apiserver/") || strings.HasPrefix(path, "pkg/registry/") {
				program = "The API server"
			}
			found, err := metricRows(file)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			rows[program] = append(rows[program], found...)
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	page := fmt.Sprintf("# Metrics\n\n"+generatedFrom+"\n\nBeside these, both programs export the usual metrics of Go and of the Kubernetes "+
		"libraries, such as `workqueue_*` and `rest_client_*`.\n", "the code")
	for _, program := range slices.Sorted(maps.Keys(rows)) {
		slices.Sort(rows[program])
		page += "\n## " + program + "\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n" + strings.Join(rows[program], "")
	}
	return page, nil
}

// metricRows fails if a file names a metric that it does not declare in a way that can be read here.
func metricRows(file *ast.File) (rows []string, failures error) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.CallExpr:
			function, ok := node.Fun.(*ast.SelectorExpr)
			if ok && metricConstructor.MatchString(function.Sel.Name) && len(node.Args) > 0 {
				row, err := metricRow(metricConstructor.FindStringSubmatch(function.Sel.Name)[1], node.Args)
				rows, failures = append(rows, row), errors.Join(failures, err)
			}
		case *ast.BasicLit:
			// A call is visited before its arguments.
			declares := func(row string) bool { return strings.HasPrefix(row, "| `"+strings.Trim(node.Value, `"`)+"`") }
			if metricName.MatchString(node.Value) && !slices.ContainsFunc(rows, declares) {
				failures = errors.Join(failures, fmt.Errorf("%s is not the name in a metric's constructor", node.Value))
			}
		}
	}
	return rows, failures
}

func metricRow(kind string, args []ast.Expr) (string, error) {
	fields, rest := map[string]ast.Expr{}, args[1:]
	if kind == "Desc" {
		// A collector of ours reports the present state at each scrape.
		kind, fields["Name"], fields["Help"], rest = "Gauge", args[0], args[1], args[2:]
	}
	for node := range ast.Preorder(args[0]) {
		if entry, ok := node.(*ast.KeyValueExpr); ok {
			fields[fmt.Sprint(entry.Key)] = entry.Value
		}
	}
	name, nameErr := stringValue(fields["Name"])
	help, helpErr := stringValue(fields["Help"])
	failures := errors.Join(nameErr, helpErr)
	var labels []string
	if len(rest) > 0 {
		if list, ok := rest[0].(*ast.CompositeLit); ok {
			for _, element := range list.Elts {
				label, err := stringValue(element)
				labels, failures = append(labels, "`"+label+"`"), errors.Join(failures, err)
			}
		} else if variable, ok := rest[0].(*ast.Ident); ok && variable.Name != "nil" {
			failures = errors.Join(failures, errors.New("the labels must be written out"))
		}
	}
	if failures != nil {
		return "", fmt.Errorf("the name, help or labels of the metric %q: %w", name, failures)
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, kind, strings.Join(labels, ", "), prose(help)), nil
}
