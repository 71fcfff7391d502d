package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWhatHasBothMarksIsOurs(t *testing.T) {
	ours := Identity{Installation: "i", Key: "k", Namespace: "a", Machine: "m"}
	if IdentityOf(ours.Tags()) != ours || len(ours.Tags()) != 4 {
		t.Errorf("the tags are %v", ours.Tags())
	}
	for name, tc := range map[string]struct {
		asks, tagged Identity
		owns         bool
	}{
		"itself":               {ours, ours, true},
		"under another name":   {ours, Identity{Installation: "i", Key: "k", Machine: "other"}, true},
		"another key":          {ours, Identity{Installation: "i", Key: "other", Namespace: "a", Machine: "m"}, false},
		"another installation": {ours, Identity{Installation: "other", Key: "k"}, false},
		"no key on either":     {Identity{Installation: "i"}, Identity{Installation: "i"}, false},
		"no ID on either":      {Identity{Key: "k"}, Identity{Key: "k"}, false},
	} {
		if got := tc.asks.Owns(tc.tagged.Tags()); got != tc.owns {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// A create that one release has started and the next repeats must carry the same token. The value is from
// Python's uuid.uuid5(uuid.NAMESPACE_URL, "machine.remuda.io/i/k/create").
func TestClientTokensNeverChange(t *testing.T) {
	if got := (Identity{Installation: "i", Key: "k", Machine: "any"}).UUID("create"); got != "571c8164-aba7-59ac-b145-5dcae6a75b57" {
		t.Errorf("got %s", got)
	}
}

func TestWhatAnHTTPStatusMeans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("refused")
		for _, tc := range []struct {
			status     int
			retryAfter string
			kind       Kind
			delay      time.Duration
		}{
			{401, "", Unauthorized, 0},
			{403, "", Unauthorized, 0},
			{404, "", Transient, 0},
			{429, "30", Throttled, 30 * time.Second},
			{429, "-1", Throttled, 0},
			{429, "99999999999999999999", Throttled, 0},
			{503, time.Now().Add(time.Minute).UTC().Format(http.TimeFormat), Transient, time.Minute},
			{503, time.Now().Add(-time.Minute).UTC().Format(http.TimeFormat), Transient, 0},
		} {
			err := fmt.Errorf("listing: %w", FromHTTP(tc.status, http.Header{"Retry-After": {tc.retryAfter}}, cause))
			if KindOf(err) != tc.kind || RetryAfterOf(err) != tc.delay || !errors.Is(err, cause) {
				t.Errorf("%d with %q is %s, for %v", tc.status, tc.retryAfter, KindOf(err), RetryAfterOf(err))
			}
		}
	})
}
