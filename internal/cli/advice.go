package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// permission is what it takes to follow some advice. The zero value is everyone's.
type permission struct {
	verb, resource, subresource string
	// core is true for Kubernetes' own resources, and clusterWide if the object's namespace does not count.
	core, clusterWide bool
}

var (
	editPool      = permission{verb: "patch", resource: "machinedeployments"}
	deleteMachine = permission{verb: "delete", resource: "machines"}
	readConsole   = permission{verb: "get", resource: "machines", subresource: "log"}
	editAccount   = permission{verb: "patch", resource: "cloudaccounts", clusterWide: true}
	editClass     = permission{verb: "patch", resource: "machineclasses", clusterWide: true}
	privileged    = permission{verb: "privileged", resource: "machines"}
)

// step is a sentence of advice. Whoever lacks the permission is told otherwise, or nothing.
type step struct {
	needs           permission
	text, otherwise string
}

const tellAdministrator = "Tell an administrator."

var advice = map[string][]step{
	v1beta1.ReasonNoCapacity: {{text: "Remuda retries."}, {editPool, "Give the pool more zones or fallbacks, or choose another size.", ""}},
	v1beta1.ReasonQuota: {{editAccount, "Raise the quota, or free some. Remuda then continues automatically.",
		"An administrator can raise the cloud's quota. Remuda then continues automatically."}},
	v1beta1.ReasonUnauthorized:       {{editAccount, "Correct the account's Secret, or its permissions in the cloud. A changed Secret is tried at once.", tellAdministrator}},
	v1beta1.ReasonAccountUnavailable: {{permission{verb: "list", resource: "cloudaccounts", clusterWide: true}, "See kubectl describe cloudaccounts.", tellAdministrator}},
	v1beta1.ReasonCloudError:         {{text: "Remuda retries. If this lasts, check the cloud's own status."}},
	v1beta1.ReasonInvalidConfig:      {{editPool, "Correct the pool's template.", ""}, {deleteMachine, "A Machine that has no pool must be deleted and created again.", ""}},
	v1beta1.ReasonInstanceVanished:   {{text: "A pool replaces it."}, {deleteMachine, "A Machine that has no pool must be deleted and created again.", ""}},

	v1beta1.ReasonProgressDeadlineExceeded: {{editPool, "Correct the template, or go back with kubectl remuda rollout undo.", ""}},
	v1beta1.ReasonRevisionFailed:           {{editPool, "Correct the template, or go back for good with kubectl remuda rollout undo.", ""}},
	v1beta1.ReasonVersionFailed: {{editClass, "Correct the class, BootImage or profile, or take the edit back.",
		"An administrator can correct the class, BootImage or profile, or take the edit back."}},

	v1beta1.ReasonNotSeen: {{text: "If this lasts, run kubectl remuda doctor."}},
	v1beta1.ReasonWaitingForNode: {
		{text: "If this lasts, check that the instance can reach the API server, and run kubectl remuda doctor."},
		{readConsole, "kubectl remuda logs shows its console.", ""},
	},
	v1beta1.ReasonBootFailed: {
		{text: "Remove the cause."}, {readConsole, "kubectl remuda logs shows its console.", ""},
		{deleteMachine, "If the instance does not join then, delete the Machine.", ""},
	},
	v1beta1.ReasonNodeNotReady: {
		{readConsole, "kubectl remuda logs shows its console.", ""},
		{permission{verb: "create", resource: "machines", subresource: "reboot"}, "kubectl remuda reboot restarts the instance.", ""},
		{permission{verb: "create", resource: "machines", subresource: "replace"}, "kubectl remuda replace gets a new one.", ""},
	},
}

// advisingClauses match the parts of conditions' messages that not everyone can follow.
var advisingClauses = map[permission]*regexp.Regexp{
	privileged: regexp.MustCompile(`, or set spec\.deletion\.\w+Timeout|(, or|\. To leave the instance behind,) use kubectl remuda release`),
	editPool:   regexp.MustCompile(`, or kubectl remuda rollout restart,`),

	{verb: "get", resource: "nodes", core: true, clusterWide: true}: regexp.MustCompile(`; kubectl describe node says why`),
	{verb: "get", resource: "fleetconfigs", clusterWide: true}:      regexp.MustCompile(`; see kubectl remuda hold`),
}

// notTheTemplates are causes of a stalled rollout that an earlier template would have met too.
var notTheTemplates = []string{
	v1beta1.ReasonQuota, v1beta1.ReasonResourceQuota, v1beta1.ReasonUnauthorized, v1beta1.ReasonAccountUnavailable, v1beta1.ReasonHold, v1beta1.ReasonThrottled,
	v1beta1.ReasonNoAddress, v1beta1.ReasonFinalizers,
}

// advise gives each cause the advice that its reader may follow, and takes other advice out of its message.
func (e *explanation) advise(may func(permission) bool) {
	templateInnocent := slices.ContainsFunc(e.Causes, func(c cause) bool {
		return c.condition == v1beta1.ConditionDeleting || slices.Contains(notTheTemplates, c.Reason) ||
			(c.condition == v1beta1.ConditionDisruptionBlocked && c.Reason != v1beta1.ReasonWaitingForReplacement)
	})
	for i := range e.Causes {
		c := &e.Causes[i]
		for needs, clause := range advisingClauses {
			if clause.MatchString(c.Message) && !may(needs) {
				c.Message = clause.ReplaceAllString(c.Message, "")
			}
		}
		if c.Reason == v1beta1.ReasonProgressDeadlineExceeded && templateInnocent {
			continue
		}
		for _, s := range advice[c.Reason] {
			if s.needs != (permission{}) && !may(s.needs) {
				s.text = s.otherwise
			}
			c.Advice = strings.TrimSpace(c.Advice + " " + s.text)
		}
	}
}

// access returns a function that asks the server, once for each permission, whether the caller has it in a namespace.
// Without an answer the advice is given, since it does no harm.
func (p *plugin) access(ctx context.Context, namespace string) func(permission) bool {
	answers := map[permission]bool{}
	return func(needs permission) bool {
		if allowed, known := answers[needs]; known {
			return allowed
		}
		wanted := &authorizationv1.ResourceAttributes{Verb: needs.verb, Resource: needs.resource, Subresource: needs.subresource}
		if !needs.core {
			wanted.Group = v1beta1.GroupName
		}
		if !needs.clusterWide {
			wanted.Namespace = namespace
		}
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: wanted}}
		review, err := p.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		answers[needs] = err != nil || review.Status.Allowed
		return answers[needs]
	}
}
