package registry

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func TestAnAzureNameHasAtMost90CharactersOfAnyScript(t *testing.T) {
	const group = "/subscriptions/s/resourceGroups/"
	for length, allowed := range map[int]bool{90: true, 91: false} {
		name := strings.Repeat("é", length)
		for path, spec := range map[string]*v1beta1.AzureSpec{
			"resourceGroup":              {ResourceGroup: name},
			"capacityReservationGroupID": {CapacityReservationGroupID: group + name},
			"image":                      {Image: group + name},
			"network.securityGroup":      {Network: v1beta1.AzureNetwork{SecurityGroup: name}},
			"managedIdentities[0]":       {ManagedIdentities: []string{group + name}},
		} {
			errs := validation.ValidateMachine(&v1beta1.Machine{Spec: v1beta1.MachineSpec{Provider: v1beta1.ProviderSpec{Azure: spec}}})
			if slices.ContainsFunc(errs, func(err *field.Error) bool { return err.Field == "spec.provider.azure."+path }) == allowed {
				t.Errorf("%s with %d characters: got %v, want it allowed: %t", path, length, errs, allowed)
			}
		}
	}
}
