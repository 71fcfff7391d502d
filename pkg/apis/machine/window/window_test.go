package window

import (
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestOpen(t *testing.T) {
	window := func(schedule string, hours time.Duration, zone string) v1beta1.MaintenanceWindow {
		return v1beta1.MaintenanceWindow{Schedule: schedule, Duration: v1beta1.Duration{Duration: hours * time.Hour}, TimeZone: zone}
	}
	type windows = []v1beta1.MaintenanceWindow
	saturday, berlin := window("0 22 * * SAT", 4, ""), window("0 4 * * *", 1, "Europe/Berlin")
	for _, test := range []struct {
		name    string
		windows windows
		now     string
		open    bool
		until   string
	}{
		{"none", nil, "2026-03-07T12:00:00Z", true, "0001-01-01T00:00:00Z"},
		{"before", windows{saturday}, "2026-03-07T21:59:59Z", false, "2026-03-07T22:00:00Z"},
		{"first instant", windows{saturday}, "2026-03-07T22:00:00Z", true, "2026-03-08T02:00:00Z"},
		{"past midnight", windows{saturday}, "2026-03-08T01:59:59Z", true, "2026-03-08T02:00:00Z"},
		{"closing instant", windows{saturday}, "2026-03-08T02:00:00Z", false, "2026-03-14T22:00:00Z"},
		{"winter time", windows{berlin}, "2026-03-28T03:30:00Z", true, "2026-03-28T04:00:00Z"},
		{"summer time", windows{berlin}, "2026-03-29T03:30:00Z", false, "2026-03-30T02:00:00Z"},
		{"the earlier of two", windows{saturday, berlin}, "2026-03-05T12:00:00Z", false, "2026-03-06T03:00:00Z"},
		{"the second of two", windows{saturday, berlin}, "2026-03-06T03:10:00Z", true, "2026-03-06T04:00:00Z"},
	} {
		now, err := time.Parse(time.RFC3339, test.now)
		if err != nil {
			t.Fatal(err)
		}
		open, until, err := Open(test.windows, now)
		if got := until.UTC().Format(time.RFC3339); err != nil || open != test.open || got != test.until {
			t.Errorf("%s: open=%v until %s (%v), want %v until %s", test.name, open, got, err, test.open, test.until)
		}
	}
}

func TestBadWindowsStayClosed(t *testing.T) {
	for _, window := range []v1beta1.MaintenanceWindow{
		{}, {Schedule: "TZ=UTC"}, {Schedule: "@every 1h"}, {Schedule: "0 0 30 2 *"}, {Schedule: "61 * * * *"},
		{Schedule: "* * * * *", TimeZone: "Local"}, {Schedule: "* * * * *", TimeZone: "Mars/Olympus"},
	} {
		if open, _, err := Open([]v1beta1.MaintenanceWindow{window}, time.Now()); open || err == nil {
			t.Errorf("%+v: open=%v, error %v", window, open, err)
		}
	}
}
