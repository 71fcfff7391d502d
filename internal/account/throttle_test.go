package account

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAThrottledOperationPausesNoOther(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "40")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	r := newRig(t)
	send := func(operation string) error {
		request := httptest.NewRequestWithContext(cloud.WithOperation(t.Context(), operation), http.MethodGet, server.URL, nil)
		response, err := r.throttle.meter(server.Client().Transport).RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	if err := errors.Join(send("launch"), send("launch")); err != nil {
		t.Fatalf("the status alone has paused the operation: %v", err)
	}
	r.fake.ensureErr = &cloud.Error{Kind: cloud.Throttled, Operation: "launch", RetryAfter: time.Minute, Err: errors.New("slow down")}
	r.ensure("a", false)()
	if launch, other := send("launch"), send("describe"); !errors.Is(launch, errPaused) || other != nil {
		t.Errorf("during the pause: %v and %v", launch, other)
	}
	r.fake.clock.Step(time.Minute)
	if err := send("launch"); err != nil {
		t.Errorf("after the pause: %v", err)
	}
}

func TestOurOwnPauseLeavesTheAccountReady(t *testing.T) {
	r := newRig(t)
	r.throttle.pause(allOperations, 10*time.Minute)
	r.fake.listErr = fmt.Errorf("listing: %w", &cloud.Error{Kind: cloud.Throttled, RetryAfter: time.Second, Err: errPaused})
	if r.advance(10*time.Minute, func() bool { return r.Problem() != nil }) {
		t.Fatalf("the account has the problem %v", r.Problem())
	}
	r.fake.listErr = nil
	if !r.advance(2*time.Second, func() bool { return r.inventory.listedAt.Equal(r.clock.Now()) }) {
		t.Error("the account is not listed after the pause")
	}
}

func TestCreatesKeepToTheCloudsRate(t *testing.T) {
	r := newRig(t)
	r.throttle = newThrottle(r.name, r.manager.options, cloud.Traits{CreatesPerMinute: 120, CreateBurst: 4})
	waiting := map[string]bool{}
	for i := range 24 {
		waiting[fmt.Sprint("key-", i)] = true
	}
	for second := range 11 {
		for key := range waiting {
			if r.ensure(key, false)() {
				delete(waiting, key)
			}
		}
		r.wantInstances(4 + 2*second)
		r.fake.clock.Step(time.Second)
	}
}
