package account

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestWrongPasswordIsNotHammeredAndANewOneIsTriedAtOnce(t *testing.T) {
	r := newRig(t)
	r.fake.connectErr = cloud.Errorf(cloud.Unauthorized, "login failed")
	clear(r.fake.calls)
	r.configure(testSettings("wrong-password"))
	r.advance(3*time.Minute, r.ensure("a", false))
	if calls := r.fake.calls; calls["connect"] != 2 || calls["ensure"] != 0 {
		t.Errorf("calls in three minutes: %v", calls)
	}

	r.fake.connectErr = nil
	r.configure(testSettings("right-password"))
	if !r.advance(time.Second, r.ensure("a", false)) {
		t.Errorf("the new password was not used: %v", r.Problem())
	}
}

func TestChangingLimitsKeepsTheLogin(t *testing.T) {
	r := newRig(t)
	settings := testSettings("first-password")
	settings.Spec.Paused, settings.Spec.Limits.MaxCreatesInFlight = true, 7
	r.configure(settings)
	r.advance(2*time.Minute, nil)
	if r.fake.calls["connect"] != 1 || r.Traits().MaxCreatesInFlight != 7 {
		t.Errorf("%d logins, traits %+v", r.fake.calls["connect"], r.Traits())
	}
}

func TestBadAccountDoesNotFailAMachine(t *testing.T) {
	r := newRig(t)
	r.fake.connectErr = cloud.Errorf(cloud.InvalidConfig, "no endpoint")
	r.restart()
	if _, err := r.Ensure(t.Context(), testRef("a"), cloud.Boot{}, false); err == nil || cloud.KindOf(err) != cloud.Transient {
		t.Errorf("got %v, want an error that is retried", err)
	}
}

func TestErrorsLoseTheirSecrets(t *testing.T) {
	r := newRig(t)
	r.fake.ensureErr = cloud.Errorf(cloud.InvalidConfig, "first-password rejected token abcdef.0123456789abcdef")
	_, err := r.Ensure(t.Context(), testRef("a"), cloud.Boot{}, false)
	if err == nil || err.Error() != "[redacted] rejected token [redacted]" || cloud.KindOf(err) != cloud.InvalidConfig {
		t.Errorf("got %v", err)
	}
}

func TestShapeIsAskedOnce(t *testing.T) {
	r := newRig(t)
	for range 3 {
		shape, err := r.Shape(t.Context(), &v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}})
		if err != nil || shape.CPUs != 2 || r.fake.calls["shape"] != 1 {
			t.Fatalf("got %+v, %v after %d calls", shape, err, r.fake.calls["shape"])
		}
	}
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestRetryAfterStopsEveryRequestOfTheAccount(t *testing.T) {
	var arrived atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		w.Header().Set("Retry-After", "40")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	r := newRig(t)
	client := &http.Client{Transport: r.throttle.meter(server.Client().Transport)}
	if err := get(client, server.URL); err != nil {
		t.Fatal(err)
	}

	r.fake.clock.Step(39 * time.Second)
	if err := get(client, server.URL); err == nil || cloud.KindOf(err) != cloud.Throttled || r.ensure("a", false)() || arrived.Load() != 1 {
		t.Fatalf("during the pause: %v, %d requests", err, arrived.Load())
	}
	r.fake.clock.Step(time.Second)
	if !r.ensure("a", false)() {
		t.Error("the pause did not end")
	}
}

func TestRedirectToAnotherServerIsRejected(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	if err := get(&http.Client{CheckRedirect: rejectForeignRedirect}, server.URL); err == nil {
		t.Error("want an error")
	}
}

func TestMetadataAddressesAreRejectedBeforeDialling(t *testing.T) {
	for address, rejected := range map[string]bool{
		"169.254.169.254:80": true, "[::ffff:169.254.169.254]:80": true, "[fe80::1]:80": true, "[fd00:ec2::254]:80": true, "100.100.100.200:80": true,
		"10.0.0.1:443": false, "127.0.0.1:443": false,
	} {
		if err := rejectMetadataAddress(address); (err != nil) != rejected {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestFirstProblemIsConnecting(t *testing.T) {
	manager := NewManager(Options{Clock: newRig(t).clock, Leading: func() bool { return true }})
	if problem := newConnection(t.Context(), manager, testSettings("")).Problem(); !errors.Is(problem, ErrConnecting) {
		t.Errorf("got %v", problem)
	}
}

func TestEachManagerServesItsOwnProviders(t *testing.T) {
	stock := NewManager(Options{Providers: map[string]cloud.Provider{"vsphere": nil}})
	external := NewManager(Options{Providers: map[string]cloud.Provider{"cloud.example.com": nil}})
	for provider, byStock := range map[string]bool{"vsphere": true, "aws": true, "cloud.example.com": false} {
		if stock.Serves(provider) != byStock || external.Serves(provider) == byStock {
			t.Errorf("%s: stock %t, out-of-tree %t", provider, stock.Serves(provider), external.Serves(provider))
		}
	}
}
