package testenv

import "time"

// Watchdog bounds the time that a fuzz target may take for one input. It ends the process unless stop is called first,
// since code that computes for ever cannot be stopped in any other way.
func Watchdog() (stop func() bool) {
	return time.AfterFunc(10*time.Second, func() { panic("one input has taken ten seconds") }).Stop
}
