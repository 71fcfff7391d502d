package doccheck

import (
	"regexp"
	"strings"
	"testing"
)

var (
	fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	// notProse is inline code and the targets of links, which contain names that cannot change.
	notProse = regexp.MustCompile("`[^`]*`|\\]\\([^)]*\\)")
	kindLine = regexp.MustCompile(`(?m)^ *(apiVersion|kind|spec):`)
)

// usualTerms maps wording that readers have to guess at to the term that Kubernetes or Cluster API uses.
var usualTerms = map[string]string{
	`repair(s|ed|ing)?`:                 "remediation",
	`sick`:                              "unhealthy",
	`brake`:                             "remediation short-circuit",
	`quiet Nodes?`:                      "unreachable Node",
	`(the|Remuda's) store`:              "Remuda's etcd",
	`(a|one|each|the) listing|listings`: "a List call, or the instance inventory",
	`refus(e|es|ed|al|als)`:             "rejects, or an error",
	`mend(s|ed|ing)?`:                   "fix",
	`ways? out`:                         "resolution",
	`unaided`:                           "automatically",
	`shortages?|no room`:                "insufficient capacity",
	`pass(es|ed) over`:                  "skipped",
	`stands down`:                       "is inactive",
	`side resources?`:                   "dependent resources",
	`holds|held`:                        "contains, or delays; the hold is the installation-wide pause",
}

// written returns the pages that people write, as opposed to those that make generate does.
func written(t *testing.T) map[string]string {
	pages := files(t, ".md")
	for page, text := range pages {
		if strings.Contains(text, "<!-- Generated from") {
			delete(pages, page)
		}
	}
	return pages
}

func TestPagesUseTheUsualTerms(t *testing.T) {
	for page, text := range written(t) {
		prose := strings.Join(strings.Fields(notProse.ReplaceAllString(fenced.ReplaceAllString(text, ""), "_")), " ")
		for pattern, usual := range usualTerms {
			if found := regexp.MustCompile(`(?i)\b(` + pattern + `)\b`).FindString(prose); found != "" {
				t.Errorf("%s: instead of %q, write: %s", page, found, usual)
			}
		}
	}
}

// The end-to-end test that applies the manual's manifests sees only the blocks that are marked as yaml.
func TestManifestsAreMarkedAsYAML(t *testing.T) {
	for page, text := range written(t) {
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			if block[1] != "yaml" && kindLine.MatchString(block[2]) {
				t.Errorf("%s: mark this block as yaml:\n%s", page, block[2])
			}
		}
	}
}
