// Package providertest drives one machine against a fake cloud, for the tests of a provider's own
// features. What all providers must do is in cloudtest.
package providertest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const maxSteps = 100

// Config parses a Machine's spec.provider from YAML.
func Config(t testing.TB, text string) *v1beta1.ProviderSpec {
	t.Helper()
	var config v1beta1.ProviderSpec
	if err := yaml.UnmarshalStrict([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	return v1beta1.WithDefaults(&config)
}

// WantKind ends the test unless err is an error of the given kind.
func WantKind(t testing.TB, err error, want cloud.Kind) {
	t.Helper()
	if err == nil || cloud.KindOf(err) != want {
		t.Fatalf("got %v (%s), want an error of the kind %s", err, cloud.KindOf(err), want)
	}
}

// WantJSON checks that got, as JSON, contains all that the YAML in want contains. Objects may have further
// fields, and a null stands for a field that is absent.
func WantJSON(t testing.TB, got any, want string) {
	t.Helper()
	var have, wanted any
	encoded, err := json.Marshal(got)
	if err := errors.Join(err, json.Unmarshal(encoded, &have), yaml.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, project(have, wanted)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// project drops the fields of value that shape does not have.
func project(value, shape any) any {
	switch shape := shape.(type) {
	case map[string]any:
		if object, ok := value.(map[string]any); ok {
			kept := map[string]any{}
			for key := range shape {
				kept[key] = project(object[key], shape[key])
			}
			return kept
		}
	case []any:
		if list, ok := value.([]any); ok {
			for i := range min(len(list), len(shape)) {
				list[i] = project(list[i], shape[i])
			}
		}
	}
	return value
}

// Machine is one machine on a connection of its own.
type Machine struct {
	cloudtest.Backend
	Cloud cloud.Cloud
	Ref   cloud.Ref
	Boot  cloud.Boot
	t     testing.TB
}

// NewMachine connects to the fake. It creates no instance yet.
func NewMachine(t testing.TB, provider cloud.Provider, backend cloudtest.Backend, config string) *Machine {
	t.Helper()
	backend.Account.HTTP = &http.Client{Transport: backend.RoundTripper(t)}
	backend.Account.Meter = func(base http.RoundTripper) http.RoundTripper { return base }
	conn, err := provider.Connect(t.Context(), backend.Account)
	if err != nil {
		t.Fatalf("Connect: %v", err)
	}
	identity := cloud.Identity{Installation: "installation", Key: "key0123456789abcdefg", Namespace: "team-a", Machine: "worker-1"}
	return &Machine{
		Backend: backend, Cloud: conn, t: t,
		Ref:  cloud.Ref{Identity: identity, Name: "worker-1", Config: Config(t, config)},
		Boot: cloud.Boot{Format: cloud.CloudInit, UserData: bytes.Repeat([]byte("#cloud-config\n"), 2)},
	}
}

// Drive calls a step until it is done or fails, moving the fake's clock on in between.
func (m *Machine) Drive(step func(cloud.Ref) (cloud.Progress, error)) (cloud.Progress, error) {
	ref := m.Ref
	for range maxSteps {
		progress, err := step(ref)
		if err != nil || progress.Done {
			return progress, err
		}
		ref.Resume = progress.Resume
		m.Advance(max(time.Second, progress.RetryAfter))
	}
	return cloud.Progress{}, errors.New("it still asks to wait")
}

// TryCreate drives Ensure, and records the providerID.
func (m *Machine) TryCreate() error {
	progress, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return m.Cloud.Ensure(m.t.Context(), ref, m.Boot) })
	if err == nil {
		m.Ref.ProviderID = progress.Instance.ProviderID
	}
	return err
}

// Create is TryCreate, and ends the test on an error.
func (m *Machine) Create() {
	m.t.Helper()
	if err := m.TryCreate(); err != nil {
		m.t.Fatalf("Ensure: %v", err)
	}
}

// WantRejection drives Ensure, and checks that "<kind>: <error>" starts with want.
func (m *Machine) WantRejection(want string) {
	m.t.Helper()
	err := m.TryCreate()
	if got := fmt.Sprintf("%s: %v", cloud.KindOf(err), err); err == nil || !strings.HasPrefix(got, want) {
		m.t.Errorf("Ensure returned %.300q, want %q", got, want)
	}
}

// Delete drives Delete, and ends the test on an error.
func (m *Machine) Delete() {
	m.t.Helper()
	if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return m.Cloud.Delete(m.t.Context(), ref) }); err != nil {
		m.t.Fatalf("Delete: %v", err)
	}
}

// Listed returns the instance as a List call shows it, once List calls have caught up.
func (m *Machine) Listed() cloud.Instance {
	m.t.Helper()
	m.Advance(time.Hour)
	instances, err := m.Cloud.List(m.t.Context(), cloud.Filter{Installation: m.Ref.Installation})
	for _, instance := range instances {
		if instance.ProviderID == m.Ref.ProviderID {
			return instance
		}
	}
	m.t.Fatalf("List = %+v, %v; want %s", instances, err, m.Ref.ProviderID)
	return cloud.Instance{}
}

// WantEmpty checks that the cloud contains nothing, also after a while.
func (m *Machine) WantEmpty() {
	m.t.Helper()
	for _, wait := range []time.Duration{0, time.Hour} {
		m.Advance(wait)
		left := m.Instances()
		if m.SideResources != nil {
			left = append(left, m.SideResources()...)
		}
		if len(left) > 0 {
			m.t.Fatalf("the cloud still has %q", left)
		}
	}
}
