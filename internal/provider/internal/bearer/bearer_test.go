package bearer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func numbered(logins *atomic.Int32, lifetime time.Duration) *Session {
	return NewSession(func(context.Context) (Token, error) { return Token{fmt.Sprint(logins.Add(1)), lifetime}, nil })
}

func TestARevokedTokenCostsOneLoginAndLosesNoRequest(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("Authorization") != "Bearer 2" || string(body) != "body" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	var logins atomic.Int32
	client := numbered(&logins, time.Hour).Client(&http.Client{}, api)
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			response, err := client.Post(api, "text/plain", strings.NewReader("body"))
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				t.Errorf("got %v, %v", response, err)
			}
		})
	}
	calls.Wait()
	if logins.Load() != 2 {
		t.Errorf("%d logins, want 2", logins.Load())
	}
}

func TestAnExpiredTokenIsNotUsed(t *testing.T) {
	session := numbered(new(atomic.Int32), 0)
	for _, want := range []string{"1", "2"} {
		if got, err := session.Token(t.Context()); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestNoSecretFollowsARedirect(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	api := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, http.StatusTemporaryRedirect) })
	if _, err := numbered(new(atomic.Int32), time.Hour).Client(&http.Client{}, api).Get(api); err == nil {
		t.Error("the call succeeded")
	}
	if _, err := Exchange(t.Context(), &http.Client{}, api, nil); err == nil {
		t.Error("the exchange succeeded")
	}
}

func TestExchange(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"access_token": "t", "expires_in": "60"}`, "{t 1m0s}"},
		{200, `<html>secret</html>`, "CloudError HTTP 200: no token in the reply"},
		{400, `{"error": "invalid_client", "error_description": "Wrong.\r\nTrace ID: 1"}`, "Unauthorized invalid_client: Wrong."},
		{400, `{"errorCode": "BXNIM0415E", "errorMessage": "No such key."}`, "Unauthorized BXNIM0415E: No such key."},
		{429, ``, "Throttled HTTP 429: no token in the reply"},
	} {
		token, err := Exchange(t.Context(), &http.Client{}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}), nil)
		got := fmt.Sprint(token)
		if err != nil {
			got = fmt.Sprint(cloud.KindOf(err), " ", err)
		}
		if got != c.want {
			t.Errorf("%s gave %q, want %q", c.body, got, c.want)
		}
	}
}
