package validation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAnOutOfTreeProvidersIPPoolsAreChecked(t *testing.T) {
	spec := &v1beta1.ExternalSpec{Name: "cloud.example.com", Networks: []v1beta1.ExternalNetwork{{}, {IPPools: []string{"a", "a", "B"}}}}
	errs := validateExternal(spec, field.NewPath("x"))
	if len(errs) != 2 || errs[0].Field != "x.networks[1].ipPools[1]" || errs[1].Field != "x.networks[1].ipPools[2]" {
		t.Errorf("got %v", errs)
	}
}

func TestWorkloadIdentityNeedsTheCapability(t *testing.T) {
	for provider, allowed := range map[string]bool{"aws": true, "cloud.example.com": true, "vsphere": false} {
		errs := ValidateCloudAccount(&v1beta1.CloudAccount{Spec: v1beta1.CloudAccountSpec{Provider: provider, WorkloadIdentity: &v1beta1.WorkloadIdentity{}}})
		if allowed != (len(errs) == 0) || (!allowed && !strings.Contains(errs[0].Detail, "aws, azure, gcp and out-of-tree")) {
			t.Errorf("%s: %v", provider, errs)
		}
	}
}

func TestAControlPlaneStaysWithOneControllerManager(t *testing.T) {
	on := func(provider v1beta1.ProviderSpec) *v1beta1.ControlPlaneMachineSet {
		set := &v1beta1.ControlPlaneMachineSet{}
		set.Spec.State, set.Spec.Template.Spec.Provider = v1beta1.ControlPlaneActive, provider
		return set
	}
	inTree := on(v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}})
	outOfTree := on(v1beta1.ProviderSpec{External: &v1beta1.ExternalSpec{Name: "cloud.example.com"}})
	if errs := ValidateControlPlaneMachineSetUpdate(outOfTree, outOfTree); len(errs) > 0 {
		t.Errorf("staying gives %v", errs)
	}
	if len(ValidateControlPlaneMachineSetUpdate(inTree, outOfTree)) != 1 || len(ValidateControlPlaneMachineSetUpdate(outOfTree, inTree)) != 1 {
		t.Error("the set can move between controller-managers")
	}
}
