package e2e

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/openstack/fake"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

type openStackGuests struct{ *fake.Fake }

func (o openStackGuests) PoweredOn(context.Context) (on []guest.Instance, _ error) {
	o.Do(func() {
		for _, s := range o.Servers.All(func(s *fake.Server) bool { return s.Status == "ACTIVE" }) {
			on = append(on, guest.Instance{
				ID: s.ID, Name: s.Name, Address: o.Ports.Get(s.Networks[0].Port).FixedIPs[0].IPAddress, Architecture: "amd64",
				Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi")},
			})
		}
	})
	return on, nil
}

func (o openStackGuests) UserData(_ context.Context, instance guest.Instance) (data []byte, _ error) {
	o.Do(func() {
		if s := o.Server(instance.ID); s != nil {
			data = s.UserData
		}
	})
	return data, nil
}

func TestOpenStackSetScalesThroughAShortageAndLeavesNothing(t *testing.T) {
	f := harness.New(t)
	fakeCloud := fake.Start()
	t.Cleanup(fakeCloud.Close)
	fakeCloud.RunClock(20)
	f.Guests.Follow(openStackGuests{fakeCloud})
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, secret *corev1.Secret) {
		account.Spec.Provider, account.Spec.Endpoint, account.Spec.Region = "openstack", fakeCloud.URL, fake.Region
		secret.Data = map[string][]byte{"applicationCredentialID": []byte(fake.CredentialID), "applicationCredentialSecret": []byte(fake.CredentialSecret)}
	})
	provider := `openstack: {flavor: m1.large, image: ubuntu, ports: [{network: {name: private}, trunk: true}], floatingIP: {network: public}, ` +
		`rootVolume: {size: 20Gi}, serverGroup: {name: workers, policy: soft-anti-affinity}}`
	scaleWithKubectl(f, fakeCloud, account.Name, provider, "No valid host", "m1.large")
}
