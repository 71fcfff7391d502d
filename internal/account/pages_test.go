package account

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// replies answers each request with its next status. Zero is a broken connection.
type replies struct {
	statuses []int
	header   http.Header
	requests int
}

func (r *replies) RoundTrip(*http.Request) (*http.Response, error) {
	status := r.statuses[r.requests]
	if r.requests++; status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: status, Header: r.header, Body: http.NoBody}, nil
}

func TestOnlyAListCallsGETsAreRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		method  string
		list    bool
		replies replies
	}{
		"a page that fails twice":   {http.MethodGet, true, replies{statuses: []int{500, 0, 200}}},
		"a page that keeps failing": {http.MethodGet, true, replies{statuses: []int{502, 503, 504}}},
		"a rejected login":          {http.MethodGet, true, replies{statuses: []int{401}}},
		"a request for a pause":     {http.MethodGet, true, replies{statuses: []int{503}, header: http.Header{"Retry-After": {"5"}}}},
		"a page behind a cursor":    {http.MethodPost, true, replies{statuses: []int{500}}},
		"another call":              {http.MethodGet, false, replies{statuses: []int{500}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			if test.list {
				ctx = withPageRetries(ctx)
			}
			request, err := http.NewRequestWithContext(ctx, test.method, "http://cloud.invalid", nil)
			if err != nil {
				t.Fatal(err)
			}
			response, err := newRig(t).throttle.meter(&test.replies).RoundTrip(request)
			if want := test.replies.statuses; err != nil || test.replies.requests != len(want) || response.StatusCode != want[len(want)-1] {
				t.Errorf("%s: got %+v, %v after %d requests", name, response, err, test.replies.requests)
			}
		})
	}
}

// failLists lets so many List calls fail.
func (r *rig) failLists(n int, err error) {
	r.fake.listErr = err
	want := r.fake.calls["list"] + n
	r.advance(time.Hour, func() bool { return r.fake.calls["list"] == want })
}

func TestAnAccountStopsOnlyForRepeatedOrLoginFailures(t *testing.T) {
	r, failure := newRig(t), errors.New("page 2: internal error")
	r.failLists(stopAfterFailedLists-1, failure)
	if !r.ensure("a", false)() {
		t.Fatalf("a passing failure stopped a create: %v", r.Problem())
	}
	r.failLists(1, nil)
	if r.failLists(stopAfterFailedLists-1, failure); r.Problem() != nil {
		t.Fatalf("failures that were not in a row stopped the account: %v", r.Problem())
	}
	if r.failLists(1, failure); r.Problem() == nil || r.ensure("b", false)() {
		t.Fatal("repeated failures did not stop the account")
	}
	if r.failLists(1, nil); r.Problem() != nil {
		t.Fatalf("it did not recover: %v", r.Problem())
	}
	if r.failLists(1, cloud.Errorf(cloud.Unauthorized, "login failed")); r.Problem() == nil {
		t.Error("a rejected login did not stop the account")
	}
}

func TestFailedListCallsProveNoAbsence(t *testing.T) {
	failure := errors.New("page 2: internal error")
	// slowly spreads as many failures as an account survives over far more than any wait.
	slowly := func(r *rig, step func()) {
		for range stopAfterFailedLists - 1 {
			r.fake.clock.Step(time.Hour)
			if r.failLists(1, failure); r.Problem() != nil {
				t.Fatal(r.Problem())
			}
			step()
		}
	}
	t.Run("no second create", func(t *testing.T) {
		r := newRig(t)
		r.fake.loseReply = true
		r.ensure("a", false)()
		slowly(r, func() { r.ensure("a", true)() })
		r.wantInstances(1)
	})
	t.Run("no deletion that leaves the instance", func(t *testing.T) {
		r := newRig(t)
		r.fake.loseReply = true
		r.ensure("a", false)()
		slowly(r, func() {
			if progress, _ := r.Delete(t.Context(), testRef("a"), true); progress.Done {
				t.Error("the deletion finished")
			}
		})
	})
	t.Run("nothing is gone", func(t *testing.T) {
		r := newRig(t)
		observe := func() {
			if seen, _ := r.Observe("a", ""); seen.Gone {
				t.Error("the instance counts as gone")
			}
		}
		observe()
		slowly(r, observe)
	})
}
