package cloudaccount

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// access identifies the settings that decide which cloud an account reaches.
type access struct{ endpoints, credential string }

// accessOf knows a Secret, which may be nil, by its version. A hash of its content would let a password be guessed.
func accessOf(spec *v1beta1.CloudAccountSpec, secret *corev1.Secret) access {
	var version []string
	if secret != nil {
		version = []string{string(secret.UID), secret.ResourceVersion}
	}
	return access{
		endpoints: meaning.Stamp(v1beta1.CloudAccountSpec{
			Endpoint: spec.Endpoint, ServiceEndpoints: spec.ServiceEndpoints, ProxyURL: spec.ProxyURL, Region: spec.Region, Project: spec.Project,
		}),
		credential: meaning.Stamp(append(version, meaning.Hash(spec.WorkloadIdentity))),
	}
}

// token is the value of ConfirmMoveAnnotation that vouches for these settings and no others.
func (a access) token() string { return meaning.Stamp(a.endpoints + a.credential) }

// expectedInstance is a Machine whose instance the account's cloud should have.
type expectedInstance struct {
	name string
	// listed is true if the List call shows its instance, and alive if its Node is Ready.
	listed, alive bool
	// requested is true if its create never showed an instance, and recent if that may not be listed yet.
	requested, recent bool
	deleting          bool
	// untagged is true if its instance was missing from the List calls before.
	untagged bool
}

// doubt says why a cloud may not be the account's.
type doubt struct {
	endpointsChanged, credentialChanged bool
	// standing is true if the last List call was rejected.
	standing bool
}

// elsewhere returns the Machines that show that an account now leads to another cloud. No cloud says who it is in a
// way that all providers share, but the instances do: each carries a random key.
func (d doubt) elsewhere(expected []expectedInstance) []expectedInstance {
	some := slices.ContainsFunc(expected, func(w expectedInstance) bool { return w.listed })
	changed := d.endpointsChanged || d.credentialChanged
	missing := slices.DeleteFunc(slices.Clone(expected), func(w expectedInstance) bool {
		switch {
		case w.listed:
			return true
		case !changed:
			// A name may resolve to another server. Only Nodes tell that from a cloud that has lost every instance.
			return some || !w.alive || w.recent || w.requested || (w.deleting && !d.standing)
		case !some:
			// A create that the cloud rejects is the usual reason to change a credential.
			return w.requested && !d.endpointsChanged
		case w.requested || w.untagged:
			return true
		default:
			// One of several endpoints may have changed, or the credential may see less. But instances also
			// vanish while a credential is expired.
			return !w.alive && (w.deleting || !d.endpointsChanged)
		}
	})
	// The Node of a single instance that is destroyed stays Ready for a while.
	if !changed && !d.standing && len(missing) < 2 {
		return nil
	}
	return missing
}

// recognizer returns the test that an account's List calls must pass under some settings.
func (c *accountController) recognizer(name string, now access) func(account.Listing) error {
	return func(listing account.Listing) error {
		cloudAccount, err := c.accounts.Get(name)
		if err != nil || cloudAccount.Annotations[v1beta1.ConfirmMoveAnnotation] == now.token() {
			return nil
		}
		status := &cloudAccount.Status
		d := doubt{standing: hasReason(status.Conditions, v1beta1.ConditionReady, v1beta1.ReasonOtherCloud)}
		if !listing.Recognized && status.EndpointsHash != "" {
			d.endpointsChanged, d.credentialChanged = status.EndpointsHash != now.endpoints, status.CredentialVersion != now.credential
		}
		if !d.endpointsChanged && !d.credentialChanged && slices.ContainsFunc(listing.Instances, c.hasMachine) {
			return nil
		}
		missing := d.elsewhere(c.expectedInstances(name, listing))
		if len(missing) == 0 {
			return nil
		}
		cause := "Their Nodes are Ready, so check where the endpoint leads"
		switch {
		case d.endpointsChanged:
			cause = "The account's endpoints have changed, so set them back"
		case d.credentialChanged:
			cause = "The account's credential has changed, so give it one for the same cloud and project"
		}
		return cloud.Errorf(v1beta1.ReasonOtherCloud, "this cloud lacks the instances of %d Machines, such as %s, so nothing is created or destroyed. %s. "+
			"If the account has moved without them, run: kubectl annotate --overwrite raccount %s %s=%s",
			len(missing), missing[0].name, cause, name, v1beta1.ConfirmMoveAnnotation, now.token())
	}
}

func (c *accountController) expectedInstances(name string, listing account.Listing) []expectedInstance {
	byKey := map[string][]cloud.Instance{}
	for _, instance := range listing.Instances {
		byKey[instance.Key] = append(byKey[instance.Key], instance)
	}
	machines := c.env.Machines(framework.ByAccount, name)
	slices.SortFunc(machines, func(a, b *v1beta1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var expected []expectedInstance
	for _, m := range machines {
		status := &m.Status
		provisioned := status.ProvisionedAt != nil
		if status.FailureReason == v1beta1.ReasonInstanceVanished || (!provisioned && (status.CreateRequestedAt == nil || status.FailureReason != "")) {
			continue
		}
		expected = append(expected, expectedInstance{
			name:      fmt.Sprintf("%s/%s", m.Namespace, m.Name),
			listed:    slices.ContainsFunc(byKey[m.Spec.Key], func(instance cloud.Instance) bool { return c.isOwnedBy(m, instance) }),
			alive:     framework.NodeReady(c.env.NodeOf(m)),
			requested: !provisioned && !listing.SeenBefore(m.Spec.Key),
			// The timestamp is rounded down to a second.
			recent:   !provisioned || status.ProvisionedAt.Add(time.Second).After(listing.CompleteUpTo),
			deleting: m.DeletionTimestamp != nil,
			untagged: hasReason(status.Conditions, v1beta1.ConditionInstanceReady, v1beta1.ReasonNotListed),
		})
	}
	return expected
}

func hasReason(conditions []metav1.Condition, conditionType, reason string) bool {
	condition := meta.FindStatusCondition(conditions, conditionType)
	return condition != nil && condition.Reason == reason
}
