package window

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestSchedulesWhenTheClocksChange(t *testing.T) {
	for _, test := range []struct {
		name, schedule, zone, after string
		want                        []string
	}{
		{"a skipped hour", "30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", []string{"2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"a repeated hour", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", []string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"every hour, in a repeated one", "30 * * * *", "Europe/Berlin", "2026-10-25T00:00:00Z", []string{"2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"}},
		{"a skipped midnight", "0 0 * * SUN", "America/Santiago", "2026-09-01T12:00:00Z", []string{"2026-09-06T01:00:00-03:00", "2026-09-13T00:00:00-03:00"}},
		{"the day before it", "0 2 5 9 *", "America/Santiago", "2026-09-05T16:00:00Z", []string{"2027-09-05T02:00:00-03:00"}},
		{"half an hour", "15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00:00Z", []string{"2026-10-04T02:30:00+11:00", "2026-10-05T02:15:00+11:00"}},
		{"a skipped day", "0 2 * * FRI", "Pacific/Apia", "2011-12-28T00:00:00Z", []string{"2012-01-06T02:00:00+14:00"}},
		{"the end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-31T06:00:00Z", []string{"2040-12-31T12:00:00+01:00", "2041-01-01T12:00:00+01:00"}},
	} {
		schedule, errSchedule := ParseSchedule(test.schedule)
		zone, errZone := ParseTimeZone(test.zone)
		at, errTime := time.Parse(time.RFC3339, test.after)
		if errSchedule != nil || errZone != nil || errTime != nil {
			t.Fatal(errSchedule, errZone, errTime)
		}
		for _, want := range test.want {
			if at = schedule.Next(at, zone); at.Format(time.RFC3339) != want {
				t.Errorf("%s: got %s, want %s", test.name, at.Format(time.RFC3339), want)
			}
		}
	}
}

// openings watches a wall clock, a quarter of an hour at a time, as the window's owner would.
func openings(from, to time.Time, zone *time.Location, hourly bool, matches func(wall time.Time) bool) (found []time.Time) {
	const tick = 15 * time.Minute
	var latest time.Time
	for at := from; at.Before(to); at = at.Add(tick) {
		local := at.In(zone)
		wall := time.Date(local.Year(), local.Month(), local.Day(), local.Hour(), local.Minute(), 0, 0, time.UTC)
		opens := hourly && matches(wall)
		if latest.IsZero() || wall.Sub(latest) > 12*time.Hour {
			latest = wall.Add(-tick)
		}
		for latest.Before(wall) {
			latest = latest.Add(tick)
			opens = opens || (!hourly && matches(latest))
		}
		if opens {
			found = append(found, at)
		}
	}
	return found
}

func TestWindowsFollowTheWallClock(t *testing.T) {
	const day = 24 * time.Hour
	zones := []string{
		"UTC", "Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Santiago", "America/Havana", "America/Asuncion", "America/Sao_Paulo",
		"America/Nuuk", "America/St_Johns", "Atlantic/Azores", "Africa/Cairo", "Africa/Casablanca", "Asia/Beirut", "Asia/Tehran", "Asia/Kathmandu",
		"Australia/Lord_Howe", "Pacific/Chatham", "Pacific/Apia", "Antarctica/Troll",
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			name := rapid.SampledFrom(zones).Draw(t, "zone")
			zone, err := ParseTimeZone(name)
			if err != nil {
				t.Fatal(err)
			}
			change := time.Date(rapid.IntRange(2012, 2045).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, time.UTC).In(zone)
			if _, end := change.ZoneBounds(); !end.IsZero() && end.Year() < 2046 {
				change = end.Truncate(15 * time.Minute)
			}

			minute, hour := 15*rapid.IntRange(0, 3).Draw(t, "quarter"), rapid.SampledFrom([]int{-1, 0, 1, 2, 3, 12, 22, 23}).Draw(t, "hour")
			date := change.AddDate(0, 0, rapid.IntRange(-2, 2).Draw(t, "day"))
			days, onDay := "* * *", func(time.Time) bool { return true }
			switch rapid.IntRange(0, 2).Draw(t, "days") {
			case 1:
				days, onDay = fmt.Sprintf("* * %d", date.Weekday()), func(wall time.Time) bool { return wall.Weekday() == date.Weekday() }
			case 2:
				days, onDay = fmt.Sprintf("%d %d *", date.Day(), date.Month()), func(wall time.Time) bool { return wall.Day() == date.Day() }
			}
			text := fmt.Sprintf("%d %d %s", minute, hour, days)
			if hour < 0 {
				text = fmt.Sprintf("%d * %s", minute, days)
			}
			opens := openings(change.Add(-6*day), change.Add(6*day), zone, hour < 0, func(wall time.Time) bool {
				return wall.Minute() == minute && (hour < 0 || wall.Hour() == hour) && onDay(wall)
			})

			length := time.Duration(rapid.SampledFrom([]int{10, 60, 240, 1800}).Draw(t, "minutes")) * time.Minute
			windows := []v1beta1.MaintenanceWindow{{Schedule: text, Duration: v1beta1.Duration{Duration: length}, TimeZone: name}}
			for _, minutes := range []int{-1, 0, 1, 29, 59, 60, 61, rapid.IntRange(-3*24*60, 3*24*60).Draw(t, "now")} {
				now := change.Add(time.Duration(minutes) * time.Minute)
				open, until, err := Open(windows, now)
				i := slices.IndexFunc(opens, func(at time.Time) bool { return at.Add(length).After(now) })
				var right bool
				switch {
				case i < 0:
					right = !open && !until.Before(change.Add(6*day))
				case opens[i].After(now):
					right = !open && until.Equal(opens[i])
				default:
					right = open && until.Equal(opens[i].Add(length))
				}
				if err != nil || !right {
					t.Fatalf("%+v at %s: open=%v until %s (%v); it opens at %v", windows[0], now, open, until, err, opens)
				}
			}
		}
	})
}
