package simulated

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func backend(t *testing.T, settings Settings) cloudtest.Backend {
	var elapsed atomic.Int64
	server, start := newServer(), time.Now()
	server.Now = func() time.Time { return start.Add(time.Duration(elapsed.Load())) }
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	ctx, control := t.Context(), NewControl(listener.URL, "test")
	settings.Password, settings.PageSize, settings.MissingImages = "right-password", 3, []string{"missing"}
	check(t, control.Set(ctx, settings))

	matching := func(match func(Instance) bool) (ids []string, last Instance) {
		instances, err := control.Instances(ctx)
		check(t, err)
		for _, instance := range instances {
			if match(instance) {
				ids, last = append(ids, instance.ProviderID()), instance
			}
		}
		return ids, last
	}
	get := func(providerID string) Instance {
		_, instance := matching(func(i Instance) bool { return i.ProviderID() == providerID })
		return instance
	}
	plant := func(instance Instance) string {
		planted, err := control.Plant(ctx, instance, nil)
		check(t, err)
		return planted.ProviderID()
	}
	short := func(change func(*Settings)) func(bool) {
		return func(on bool) {
			changed := settings
			if on {
				change(&changed)
			}
			check(t, control.Set(ctx, changed))
		}
	}
	return cloudtest.Backend{
		Account:     cloud.Account{Name: "test", Endpoint: listener.URL, Secret: map[string][]byte{"password": []byte("right-password\n")}},
		WrongSecret: map[string][]byte{"password": []byte("wrong-password")},
		Secrets:     []string{"right-password", "wrong-password"},
		Config:      &v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{Size: "gpu", Zone: "a", LoadBalancers: []string{"api"}}},
		BadConfig:   &v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{Image: "missing"}},
		Advance:     func(by time.Duration) { elapsed.Add(int64(by)) },
		Instances: func() []string {
			ids, _ := matching(func(Instance) bool { return true })
			return ids
		},
		Members: func() []string {
			ids, _ := matching(func(i Instance) bool { return slices.Contains(i.LoadBalancers, "api") })
			return ids
		},
		UserData:     func(id string) []byte { return server.UserData("test", get(id).ID) },
		Reboots:      func(id string) int { return get(id).Reboots },
		Plant:        func(name string) string { return plant(Instance{Name: name}) },
		Clone:        func(id string) string { return plant(get(id)) },
		Stop:         func(id string) { check(t, control.SetState(ctx, id, v1beta1.InstanceStopped)) },
		Destroy:      func(id string) { check(t, control.Destroy(ctx, id)) },
		ExpireLogins: func() { check(t, control.ExpireLogins(ctx)) },
		SetFull:      short(func(s *Settings) { s.Capacity = []Capacity{{Zone: "a", Size: "gpu"}} }),
		SetOverQuota: short(func(s *Settings) { s.Quota = new(0) }),
	}
}

func TestConformance(t *testing.T) {
	for name, settings := range map[string]Settings{
		"quick":  {},
		"unkind": {CreateDelay: 8 * time.Second, DeleteDelay: 8 * time.Second, ListLag: MaxListLag, NonIdempotent: true},
	} {
		t.Run(name, func(t *testing.T) {
			cloudtest.Run(t, cloudtest.Suite{
				Provider:    New(),
				Start:       func(t *testing.T) cloudtest.Backend { return backend(t, settings) },
				Shape:       cloud.Shape{CPUs: 8, MemoryBytes: 32 << 30, DiskBytes: 160 << 30, Architecture: "amd64", GPUs: 1, GPUResource: "nvidia.com/gpu", Price: 2},
				CreateCalls: 9, ListCalls: 3,
			})
		})
	}
}

func connect(t testing.TB, server *Server, name string) (cloud.Cloud, *Control) {
	client := &http.Client{Transport: server}
	conn, err := New().Connect(t.Context(), cloud.Account{Name: name, Endpoint: "http://test.invalid", HTTP: client})
	check(t, err)
	control := NewControl("http://test.invalid", name)
	control.client.http = client
	return conn, control
}

func create(ctx context.Context, conn cloud.Cloud, key string) (*cloud.Instance, error) {
	progress, err := conn.Ensure(ctx, cloud.Ref{
		Identity: cloud.Identity{Installation: "here", Key: key}, Name: key,
		Config: &v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}},
	}, cloud.Boot{UserData: []byte("for " + key)})
	return progress.Instance, err
}

func count(t testing.TB, conn cloud.Cloud) int {
	instances, err := conn.List(t.Context(), cloud.Filter{Installation: "here"})
	check(t, err)
	return len(instances)
}

func TestInstancesOutliveTheServerAndATornWrite(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	var want []Instance
	for round := range 3 {
		server, err := NewServer(dir)
		check(t, err)
		conn, control := connect(t, server, "a")
		got, err := control.Instances(ctx)
		check(t, err)
		if diff := cmp.Diff(want, got); round > 0 && diff != "" {
			t.Fatalf("after restart %d: %s", round, diff)
		}
		_, err = create(ctx, conn, fmt.Sprint("kept", round))
		check(t, err)
		lost, err := create(ctx, conn, fmt.Sprint("lost", round))
		check(t, err)
		check(t, control.Destroy(ctx, lost.ProviderID))
		want, err = control.Instances(ctx)
		check(t, err)
		events, err := control.Events(ctx)
		check(t, err)
		data, err := control.UserData(ctx, want[0].ID)
		check(t, err)
		if last := events[len(events)-1]; len(events) != 3*(round+1) || last.Action != Destroyed || last.Live != round+1 || string(data) != "for kept0" {
			t.Fatalf("round %d: events %+v and user data %q", round, events, data)
		}
		check(t, server.Close())
		journal, err := os.ReadFile(filepath.Join(dir, "journal.jsonl"))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, "journal.jsonl"), append(journal, `{"Account":"a","Inst`...), 0o600))
	}
}

func TestFaultsStayInTheirAccount(t *testing.T) {
	for name, test := range map[string]struct {
		settings  Settings
		kind      cloud.Kind
		instances int
	}{
		"lost replies":   {Settings{LoseEvery: 1, ListLag: time.Hour}, cloud.Transient, 1},
		"non-idempotent": {Settings{LoseEvery: 1, ListLag: time.Hour, NonIdempotent: true}, cloud.Transient, 2},
		"throttled":      {Settings{Throttle: time.Minute}, cloud.Throttled, 0},
		"unavailable":    {Settings{Unavailable: true}, cloud.Transient, 0},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer()
			faulty, control := connect(t, server, "faulty")
			check(t, control.Set(t.Context(), test.settings))
			for range 2 {
				if _, err := create(t.Context(), faulty, "key"); err == nil || cloud.KindOf(err) != test.kind {
					t.Fatalf("got %v, want %s", err, test.kind)
				}
			}
			instances, err := server.Instances()
			check(t, err)
			if sound, _ := connect(t, server, "sound"); len(instances) != test.instances || count(t, sound) != 0 {
				t.Errorf("got %d instances, want %d, and none in the other account", len(instances), test.instances)
			}
		})
	}
}

func TestADeadAccountNeverAnswers(t *testing.T) {
	conn, control := connect(t, newServer(), "a")
	check(t, control.Set(t.Context(), Settings{Dead: true}))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := create(ctx, conn, "key"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestListCallsShowInterruptionsAndCanBeFalselyEmpty(t *testing.T) {
	conn, control := connect(t, newServer(), "a")
	instance, err := create(t.Context(), conn, "key")
	check(t, err)
	check(t, control.Interrupt(t.Context(), instance.ProviderID))
	if listed, err := conn.List(t.Context(), cloud.Filter{Installation: "here"}); err != nil || !listed[0].Interrupted {
		t.Errorf("got %+v, %v; want an interrupted instance", listed, err)
	}
	check(t, control.Set(t.Context(), Settings{EmptyListings: true}))
	if got := count(t, conn); got != 0 {
		t.Errorf("listed %d instances, want none", got)
	}
}

func TestAnAccountWithoutAnEndpointKeepsItsInstancesAcrossConnections(t *testing.T) {
	provider := New()
	for want := 1; want <= 2; want++ {
		conn, err := provider.Connect(t.Context(), cloud.Account{Name: "a", Meter: func(r http.RoundTripper) http.RoundTripper { return r }})
		check(t, err)
		_, err = create(t.Context(), conn, fmt.Sprint("key", want))
		check(t, err)
		if got := count(t, conn); got != want {
			t.Errorf("listed %d instances, want %d", got, want)
		}
	}
}

func BenchmarkTenThousandInstances(b *testing.B) {
	server, err := NewServer(b.TempDir())
	check(b, err)
	defer func() { check(b, server.Close()) }()
	conn, _ := connect(b, server, "a")
	serial := 0
	add := func(b *testing.B) {
		serial++
		_, err := create(b.Context(), conn, fmt.Sprint("key", serial))
		check(b, err)
	}
	for range 10_000 {
		add(b)
	}
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			count(b, conn)
		}
	})
	b.Run("create", func(b *testing.B) {
		for b.Loop() {
			add(b)
		}
	})
}
