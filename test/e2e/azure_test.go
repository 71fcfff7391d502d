package e2e

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/azure/fake"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

type azureCloud struct{ *fake.Cloud }

func (a azureCloud) Instances() []string     { return a.Backend().Instances() }
func (a azureCloud) SideResources() []string { return a.Backend().SideResources() }

func (a azureCloud) PoweredOn(context.Context) (on []guest.Instance, _ error) {
	for _, vm := range a.Guests() {
		on = append(on, guest.Instance{
			// A VM's ID is made of its name, so the address tells a successor from it.
			ID: vm.Name + "-" + vm.Address, Name: vm.Name, Address: vm.Address, Architecture: "arm64",
			Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		})
	}
	return on, nil
}

func (a azureCloud) UserData(_ context.Context, instance guest.Instance) ([]byte, error) {
	for _, vm := range a.Guests() {
		if vm.Name == instance.Name {
			return vm.UserData, nil
		}
	}
	return nil, fmt.Errorf("the VM %s does not run", instance.Name)
}

func TestAzureSetScalesThroughInsufficientCapacityAndLeavesNothing(t *testing.T) {
	fakeCloud := azureCloud{fake.Start(t, fake.Options{})}
	f := harness.New(t)
	fakeCloud.RunClock(100)
	f.Guests.Follow(fakeCloud)
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, secret *corev1.Secret) {
		spec := &account.Spec
		spec.Provider, spec.Endpoint, spec.CABundle, spec.Region, spec.Project = "azure", fakeCloud.URL, fakeCloud.CABundle, fake.Location, fake.Subscription
		spec.ServiceEndpoints = []v1beta1.ServiceEndpoint{{Name: "login", URL: fakeCloud.URL}}
		secret.Data = fakeCloud.Account().Secret
	})
	scaleWithKubectl(f, fakeCloud, account.Name, `azure: {resourceGroup: `+fake.Group+`, vmSize: Standard_D2ps_v5, image: "`+fake.Image+`", `+
		`dataDisks: [{lun: 0, size: 16Gi}], network: {vnet: vnet, subnet: nodes, publicIP: true}}`, "AllocationFailed", "Standard_D2ps_v5")
}
