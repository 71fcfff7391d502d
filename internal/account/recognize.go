package account

import (
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Listing is a List call that has succeeded, and has not entered the inventory yet.
type Listing struct {
	Instances []cloud.Instance
	// CompleteUpTo is the time before which an instance must have been created to be certain to show.
	CompleteUpTo time.Time
	// Recognized is true if an earlier one was accepted under the same endpoint and credential.
	Recognized bool
	// SeenBefore reports whether the inventory has an instance of a key.
	SeenBefore func(key string) bool
}

// unrecognized is the error of a List call that Settings.Recognize has rejected. It stops the account at once.
type unrecognized struct{ error }

func (u unrecognized) Unwrap() error { return u.error }

// recognize keeps another cloud's answer out of the inventory, where it would show every instance as gone.
func (c *Connection) recognize(settings Settings, current *login, start time.Time, instances []cloud.Instance) error {
	if settings.Recognize == nil {
		return nil
	}
	err := settings.Recognize(Listing{
		Instances: instances, CompleteUpTo: start.Add(-c.Traits().ListLag), Recognized: current.recognized,
		SeenBefore: func(key string) bool { return c.Find(key, "") != nil },
	})
	if err != nil {
		return unrecognized{err}
	}
	current.recognized = true
	return nil
}
