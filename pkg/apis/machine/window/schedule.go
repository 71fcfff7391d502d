package window

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	allHours = 1<<24 - 1
	// longestShift tells a change of the clocks from a jump across the date line, whose lost day is not made up for.
	longestShift = 3 * time.Hour
)

// Schedule is the five fields of cron.
type Schedule struct{ spec *cron.SpecSchedule }

// ParseSchedule reads the five fields of cron.
func ParseSchedule(text string) (Schedule, error) {
	// The library would take a time zone here, and panics on one that no schedule follows.
	if strings.Contains(text, "TZ=") {
		return Schedule{}, errors.New("give the time zone in timeZone")
	}
	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(text)
	if err != nil {
		return Schedule{}, err
	}
	// The library looks five years ahead, which from here takes in a 29 February.
	if schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Schedule{}, errors.New("no date matches it")
	}
	return Schedule{schedule.(*cron.SpecSchedule)}, nil
}

// Next returns the first time of the schedule that is later than after, or zero if none is in sight. When the
// clocks change it does as Vixie's cron: a time that is skipped comes at the moment of the change, and one that is
// repeated comes only the first time. A schedule for every hour follows the clock as it is.
//
// The library loses its way at such a change, so it is asked about one stretch of a fixed offset at a time.
func (s Schedule) Next(after time.Time, zone *time.Location) time.Time {
	byTheHour := s.spec.Hour&allHours == allHours
	for {
		first := after.Add(time.Nanosecond).In(zone)
		start, end := stretch(first)
		next := s.spec.Next(after.In(time.FixedZone("", int(offset(first).Seconds()))))
		switch {
		case next.IsZero():
			return next
		case end.IsZero() || next.Before(end):
			if repeated := -shiftAt(start); byTheHour || start.IsZero() || !next.Before(start.Add(repeated)) {
				return next.In(zone)
			}
			after = next
		default:
			if skipped := shiftAt(end); !byTheHour && skipped <= longestShift && next.Before(end.Add(skipped)) {
				return end
			}
			after = end.Add(-time.Nanosecond)
		}
	}
}

// stretch returns the bounds within which the offset of t holds.
func stretch(t time.Time) (start, end time.Time) {
	start, end = t.ZoneBounds()
	// Where a rule stands in for a list of changes, package time ends a leap year a day early.
	if !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// shiftAt returns how far the clocks go forward at t.
func shiftAt(t time.Time) time.Duration { return offset(t) - offset(t.Add(-time.Second)) }
