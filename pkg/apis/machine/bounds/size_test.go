package bounds

import (
	"strings"
	"testing"
)

func TestARequestsValuesAreCounted(t *testing.T) {
	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	for document, want := range map[string]string{
		list("0", maxItems):                           "",
		`"\"` + strings.Repeat(",[", maxValues) + `"`: "",
		"]],[":                 "",
		list("{}", maxItems+1): "at most 10000 items",
		list(list("0", maxItems), maxValues/maxItems+1): "at most 100000 values",
	} {
		if err := CheckCounts([]byte(document)); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%.40s: got %v, want %q", document, err, want)
		}
	}
}

func TestAnAliasCountsWithAllItsBytes(t *testing.T) {
	text := "a: &a " + strings.Repeat("x", 1000)
	for document, fits := range map[string]bool{
		text + "\nb: [*a, *a]":                            true,
		text + "\nb: [" + strings.Repeat("*a,", 20) + "]": false,
		"a: &a [*a, *a]":                                  false,
	} {
		if err := CheckAliases([]byte(document), 10_000); (err == nil) != fits {
			t.Errorf("%.20s: got %v", document, err)
		}
	}
}
