package providertest

import (
	"slices"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// StaticToken is the Suite.Lacks of a cloud that has no login.
var StaticToken = map[string]string{"ExpiredLogin": "every call carries the account's token, so there is no login to expire"}

// Hosted describes a fake to the suite, and closes it with the test. tokenVariable is where the cloud's
// tools look for a token.
func Hosted[R any](t *testing.T, h *fakecloud.Hosting[R], tokenVariable, config, badConfig string) cloudtest.Backend {
	t.Helper()
	t.Cleanup(h.Close)
	providerID := func(s *fakecloud.Server[R]) string { return h.Prefix + s.ID }
	providerIDs := func(servers func() []*fakecloud.Server[R]) func() []string {
		return func() []string {
			return fakecloud.Read(h.Cloud, func() []string { return fakecloud.Render(servers(), providerID) })
		}
	}
	return cloudtest.Backend{
		Account: cloud.Account{Endpoint: h.URL, Secret: fakecloud.Secret("token", fakecloud.Token+"\n")},
		Config:  Config(t, config), BadConfig: Config(t, badConfig),

		WrongSecret: fakecloud.Secret("token", "a-revoked-token"),
		Secrets:     []string{fakecloud.Token, "a-revoked-token"},
		Environment: map[string]string{tokenVariable: fakecloud.Token},

		Advance: h.Advance, SetFull: h.SetFull, SetOverQuota: h.SetOverQuota,
		Instances: providerIDs(func() []*fakecloud.Server[R] { return h.Servers.All(nil) }),
		Members:   providerIDs(h.InBalancer),
		UserData:  fakecloud.Locked(h.Cloud, func(id string) []byte { return h.Server(id).UserData }),
		Reboots:   fakecloud.Locked(h.Cloud, func(id string) int { return h.Server(id).Reboots }),
		Plant: fakecloud.Locked(h.Cloud, func(name string) string {
			return providerID(h.Add(fakecloud.Server[R]{Name: name, Power: fakecloud.On}))
		}),
		Clone: fakecloud.Locked(h.Cloud, func(id string) string {
			original := h.Server(id)
			return providerID(h.Add(fakecloud.Server[R]{Name: original.Name + "-copy", Tags: slices.Clone(original.Tags), Power: fakecloud.On}))
		}),
		Stop:    func(id string) { h.Do(func() { h.Server(id).Power = fakecloud.Off }) },
		Destroy: func(id string) { h.Do(func() { h.Servers.Remove(h.Server(id).ID) }) },
	}
}

// Adopt drives the adoption of an instance, and ends the test on an error.
func (m *Machine) Adopt(providerID string) {
	m.t.Helper()
	m.Ref.ProviderID = providerID
	if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return m.Cloud.(cloud.Adopter).Adopt(m.t.Context(), ref) }); err != nil {
		m.t.Fatalf("Adopt: %v", err)
	}
}

// Balance drives joining or leaving the load balancers.
func (m *Machine) Balance(member bool) error {
	step := m.Cloud.(cloud.LoadBalancer).LeaveLoadBalancers
	if member {
		step = m.Cloud.(cloud.LoadBalancer).JoinLoadBalancers
	}
	_, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return step(m.t.Context(), ref) })
	return err
}
