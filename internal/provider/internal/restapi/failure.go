package restapi

import (
	"github.com/remuda-io/remuda/pkg/cloud"
)

// BuildFailure types the cloud's reason for giving up on a new instance. It is for after the instance has
// been removed: one that no rule explains counts as Gone, so that its Machine is replaced, with back-off.
func BuildFailure(reason string, rules []Rule) error {
	kind := cloud.Gone
	for _, rule := range rules {
		if ContainsAny(reason, rule.Phrases...) {
			kind = rule.Kind
			break
		}
	}
	return cloud.Errorf(kind, "the cloud could not build the instance: %s", Redact(reason))
}
