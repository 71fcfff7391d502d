package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"
)

func TestPagesShowWhatTheCodeDeclares(t *testing.T) {
	for page, rows := range map[string][]string{
		"labels-and-annotations": {"| `machine.remuda.io/set` | A Machine | Names its MachineSet."},
		"reasons":                {"| `Left` | A Machine's LoadBalanced | The instance has", "| maxUnavailable is exceeded. |", "| `Degraded` |"},
		"metrics": {
			"| `remuda_machines` | Gauge | `namespace`, `account`, `phase` |", "| `remuda_cloud_requests_total` | Counter | `account`, `code` |",
			"| `remuda_quarantined_machines` | Gauge |  |",
		},
	} {
		text, err := pages["docs/reference/"+page+".md"]("../..")
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			if !strings.Contains(text, row) {
				t.Errorf("%s lacks %q", page, row)
			}
		}
	}
}

func TestWhatCannotBeDocumentedIsAnError(t *testing.T) {
	parse := func(code string) *ast.File {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+code, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	for _, comment := range []string{"", "// ReasonA means something.", "// ReasonB, on a Machine, means something."} {
		if _, err := constantsSection(parse("// Group.\nconst (\n" + comment + "\nReasonA = \"A\"\n)").Decls[0]); err == nil {
			t.Errorf("the comment %q is accepted", comment)
		}
	}
	for _, code := range []string{`var a = helper("remuda_a")`, `var a = p.NewGauge(p.Opts{Name: "remuda_a"})`} {
		if _, err := metricRows(parse(code)); err == nil {
			t.Errorf("%s is accepted", code)
		}
	}
}
