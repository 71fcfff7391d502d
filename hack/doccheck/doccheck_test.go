// Package doccheck tests the manual's links, its wording, and that the tests which it names exist.
package doccheck

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link     = regexp.MustCompile(`\]\(([^)#:\s]*)(?:#([^)\s]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInIDs = regexp.MustCompile(`[^a-z0-9 _-]`)
	cited    = regexp.MustCompile("`((?:[a-z0-9]+\\.)?Test[A-Z]\\w*)`")
	declared = regexp.MustCompile(`(?m)^func (Test\w*)\(`)
)

// files returns the content of the project's files that end in suffix, by path.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	root, found := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(name, ".") || name == "dist"):
			return fs.SkipDir
		case !strings.HasSuffix(name, suffix):
			return nil
		}
		content, err := fs.ReadFile(root, name)
		found[name] = string(content)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("no file ends in %s: %v", suffix, err)
	}
	return found
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			_, err := os.Stat(path.Join("../..", target))
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(title []string) bool {
				return strings.ReplaceAll(notInIDs.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}

func TestCitedTestsExist(t *testing.T) {
	exists := map[string]bool{}
	for file, code := range files(t, "_test.go") {
		for _, match := range declared.FindAllStringSubmatch(code, -1) {
			exists[match[1]], exists[path.Base(path.Dir(file))+"."+match[1]] = true, true
		}
	}
	for page, text := range files(t, ".md") {
		for _, match := range cited.FindAllStringSubmatch(text, -1) {
			if !exists[match[1]] {
				t.Errorf("%s: there is no test %s", page, match[1])
			}
		}
	}
}

func TestEveryPageIsLinkedFromAnother(t *testing.T) {
	pages, linked := files(t, ".md"), map[string]bool{}
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			linked[path.Join(path.Dir(page), match[1])] = true
		}
	}
	for page := range pages {
		if strings.HasPrefix(page, "docs/") && !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}
