package restapi

import (
	"slices"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// shortages are plain words, and no cloud's own. Few clouds say how they word a shortage, and one that is not recognised
// here fails its Machine, where a wrong match only has it tried again. They are not for the rejection of a call,
// which is repeated anyway, and may be about insufficient rights.
var shortages = []Rule{{cloud.Quota, []string{"quota"}}, {cloud.NoCapacity, []string{"insufficient", "not enough"}}}

// BuildFailure types the cloud's reason for giving up on a new instance. It is for after the instance has
// been removed: one that no rule explains counts as Gone, so that its Machine is replaced, with back-off.
func BuildFailure(reason string, rules []Rule) error {
	kind := cloud.Gone
	for _, rule := range slices.Concat(rules, shortages) {
		if ContainsAny(reason, rule.Phrases...) {
			kind = rule.Kind
			break
		}
	}
	return cloud.Errorf(kind, "the cloud could not build the instance: %s", Redact(reason))
}
