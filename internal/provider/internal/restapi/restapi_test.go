package restapi

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestNoItemIsMissedWhileOthersAreDeleted(t *testing.T) {
	const size, count, calls = 3, 10, 6
	// Each bit of a schedule says whether the oldest item is deleted after that call.
	for schedule := range 1 << calls {
		var items []int
		for i := range count {
			items = append(items, i)
		}
		call := 0
		got, err := AllPages(func(i int) int { return i }, func(number int) (Page[int], error) {
			end := min(number*size, len(items))
			page := Page[int]{Items: items[min((number-1)*size, end):end], Total: len(items), More: end < len(items)}
			if schedule>>call&1 == 1 {
				items = items[1:]
			}
			call++
			return page, nil
		})
		slices.Sort(got)
		missed := slices.ContainsFunc(items, func(i int) bool { return !slices.Contains(got, i) })
		if err != nil || missed || len(slices.Compact(slices.Clone(got))) != len(got) {
			t.Errorf("schedule %b: got %v, %v; want each of %v once", schedule, got, err, items)
		}
	}
}

func TestOnlyTheCloudsOwnRejectionsAreBelieved(t *testing.T) {
	if NotFound(NewStatusError(http.StatusNotFound, nil, "")) || !NotFound(NewStatusError(http.StatusNotFound, nil, "no such server")) {
		t.Error("a 404 should count only with the cloud's own message")
	}
	rules := []Rule{{cloud.Quota, []string{"limit"}}}
	for status, want := range map[int]cloud.Kind{400: cloud.Quota, 403: cloud.Quota, 429: cloud.Throttled, 500: cloud.Transient} {
		if got := cloud.KindOf(Classify(NewStatusError(status, nil, "Limit reached"), rules)); got != want {
			t.Errorf("status %d: got %s, want %s", status, got, want)
		}
	}
}

func TestQuotedUserDataIsDropped(t *testing.T) {
	err := NewStatusError(http.StatusBadRequest, nil, "Invalid input for field/attribute user_data. Value: c2VjcmV0")
	if text := err.Error(); strings.Contains(text, "c2VjcmV0") || !strings.Contains(text, "user_data") {
		t.Errorf("got %q", text)
	}
}
