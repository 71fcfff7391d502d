package registry

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func cloudAccountKind() anyKind {
	type account = *v1beta1.CloudAccount
	return &kind[account]{
		resource:   "cloudaccounts",
		shortNames: []string{"raccount"},
		columns: []column[account]{
			textColumn("Provider", "The sort of cloud.", func(a account) string { return a.Spec.Provider }),
			textColumn("Region", "The cloud's region.", func(a account) string { return a.Spec.Region }),
			readyColumn(func(a account) []metav1.Condition { return a.Status.Conditions }),
			textColumn("Reason", "The reason of the Ready condition.", func(a account) string {
				return conditionOf(a.Status.Conditions, v1beta1.ConditionReady).Reason
			}),
			numberColumn("Orphans", "Instances that belong to no Machine.", func(a account) int32 { return a.Status.OrphanCount }).wide(),
			textColumn("Endpoint", "The URL of the cloud's API.", func(a account) string { return a.Spec.Endpoint }).wide(),
		},
		fields: map[string]func(account) string{"spec.provider": func(a account) string { return a.Spec.Provider }},
		// Replacing an account with its original file must not drop the finalizer that its Machines rely on.
		prepareUpdate: func(a, old account) {
			if old.DeletionTimestamp == nil && slices.Contains(old.Finalizers, v1beta1.InUseFinalizer) {
				addFinalizer(a, v1beta1.InUseFinalizer)
			}
		},
		validate:       validation.ValidateCloudAccount,
		validateUpdate: validation.ValidateCloudAccountUpdate,
		beforeUpdate:   recordOrphanRemovals,
		warnOnUpdate:   forecastOrphanRemoval,
		warnOnWrite:    warnOfUnknownZones,
		subresources: func(s *store[account]) map[string]rest.Storage {
			return map[string]rest.Storage{"sizes": newInquiry(s, s.registry.sizeCatalogue)}
		},
		warnings: func(a account) []string {
			if a.Spec.SecretRef != nil && strings.HasPrefix(a.Spec.Endpoint, "http:") {
				return []string{"spec.endpoint: over http, the credential travels in the clear"}
			}
			return nil
		},
	}
}

func addFinalizer(object metav1.Object, finalizer string) {
	if !slices.Contains(object.GetFinalizers(), finalizer) {
		object.SetFinalizers(append(object.GetFinalizers(), finalizer))
	}
}
