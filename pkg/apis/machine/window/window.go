// Package window says whether a maintenance window is open.
package window

import (
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // the images contain no time zone database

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
		opens := schedule.Next(now.Add(-window.Duration.Duration), zone)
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

// ParseTimeZone reads an IANA name. The empty name is UTC.
func ParseTimeZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("time zone Local differs between servers")
	}
	return time.LoadLocation(name)
}
