package main

import (
	"maps"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"example.com/pasture/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: provider{}, Start: start, CreateCalls: 3, ListCalls: 3,
		Shape: cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, Architecture: "amd64"},
		Lacks: map[string]string{"ExpiredLogin": "Pasture has no login", "LoadBalancers": "Pasture has no load balancers"},
	})
}

func TestAMisspeltFieldIsRejected(t *testing.T) {
	if _, err := parse(specOf(`{"image": "ubuntu", "cpu": 8}`)); cloud.KindOf(err) != cloud.InvalidConfig || !strings.Contains(err.Error(), `"cpu"`) {
		t.Errorf("got %v", err)
	}
}

func specOf(config string) *v1beta1.ProviderSpec {
	return &v1beta1.ProviderSpec{External: &v1beta1.ExternalSpec{Name: "pasture.example.com", Config: runtime.RawExtension{Raw: []byte(config)}}}
}

// start gives the suite a new cloud, and ways to look into it that bypass the provider.
func start(t *testing.T) cloudtest.Backend {
	c := fake.New()
	listener := httptest.NewServer(c)
	t.Cleanup(listener.Close)
	with := func(providerID string, f func(*fake.Server)) {
		c.Do(func() { f(c.Servers[strings.TrimPrefix(providerID, "pasture://")]) })
	}
	return cloudtest.Backend{
		Account: cloud.Account{Endpoint: listener.URL, Secret: map[string][]byte{"token": []byte(fake.Token)}},
		Config:  specOf(`{"image": "ubuntu", "cpus": 4}`), BadConfig: specOf(`{"image": "missing"}`),

		WrongSecret: map[string][]byte{"token": []byte("a-revoked-token")},
		Secrets:     []string{fake.Token, "a-revoked-token"},

		Advance:      func(by time.Duration) { c.Do(func() { c.Ahead += by }) },
		SetFull:      func(full bool) { c.Do(func() { c.Full = full }) },
		SetOverQuota: func(over bool) { c.Do(func() { c.OverQuota = over }) },
		Stop:         func(id string) { with(id, func(s *fake.Server) { s.Status = "stopped" }) },
		Destroy:      func(id string) { with(id, func(s *fake.Server) { delete(c.Servers, s.ID) }) },
		Instances: func() (ids []string) {
			c.Do(func() {
				for id := range c.Servers {
					ids = append(ids, "pasture://"+id)
				}
			})
			return ids
		},
		UserData: func(id string) (data []byte) {
			with(id, func(s *fake.Server) { data = s.UserData })
			return data
		},
		Reboots: func(id string) (count int) {
			with(id, func(s *fake.Server) { count = s.Resets })
			return count
		},
		Plant: func(name string) (id string) {
			c.Do(func() { id = c.Add(fake.Server{Name: name, Status: "running"}).ID })
			return "pasture://" + id
		},
		Clone: func(original string) (id string) {
			with(original, func(s *fake.Server) {
				id = c.Add(fake.Server{Name: s.Name, Tags: maps.Clone(s.Tags), Status: "running"}).ID
			})
			return "pasture://" + id
		},
	}
}
