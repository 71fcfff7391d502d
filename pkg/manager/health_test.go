package manager

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAManagerThatCannotFillItsCachesIsNotHealthy(t *testing.T) {
	for name, tc := range map[string]struct {
		age    time.Duration
		synced bool
		want   int
	}{
		"it has just started":  {0, false, http.StatusOK},
		"its caches are empty": {fillLimit, false, http.StatusServiceUnavailable},
		"its caches are full":  {fillLimit, true, http.StatusOK},
	} {
		h, answer := &health{started: time.Now().Add(-tc.age)}, httptest.NewRecorder()
		h.synced.Store(tc.synced)
		if h.routes(false, false).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/healthz", nil)); answer.Code != tc.want {
			t.Errorf("%s: got %d, want %d", name, answer.Code, tc.want)
		}
	}
}
