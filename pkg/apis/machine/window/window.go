// Package window says whether a maintenance window is open.
package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the images contain no time zone database

	"github.com/robfig/cron/v3"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Open reports whether now is inside one of the windows, and when to ask again: when the next one
// opens, or an open one closes. With no windows it is always open, and the time is zero.
func Open(windows []v1beta1.MaintenanceWindow, now time.Time) (open bool, until time.Time, err error) {
	for _, window := range windows {
		schedule, err := ParseSchedule(window.Schedule)
		if err != nil {
			return false, time.Time{}, fmt.Errorf("schedule %q: %w", window.Schedule, err)
		}
		zone, err := ParseTimeZone(window.TimeZone)
		if err != nil {
			return false, time.Time{}, err
		}
		// The first opening whose window has not closed yet.
		opens := schedule.Next(now.Add(-window.Duration.Duration).In(zone))
		switch {
		case opens.IsZero():
		case !opens.After(now):
			return true, opens.Add(window.Duration.Duration), nil
		case until.IsZero() || opens.Before(until):
			until = opens
		}
	}
	return len(windows) == 0, until, nil
}

// ParseSchedule reads the five fields of cron.
func ParseSchedule(text string) (cron.Schedule, error) {
	// The library would take a time zone here, and panics on one that no schedule follows.
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the time zone in timeZone")
	}
	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(text)
	if err != nil {
		return nil, err
	}
	// The library looks five years ahead, which from here takes in a 29 February.
	if schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return schedule, nil
}

// ParseTimeZone reads an IANA name. The empty name is UTC.
func ParseTimeZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("time zone Local differs between servers")
	}
	return time.LoadLocation(name)
}
