package framework

import "fmt"

// Blocker is why something waits, as a condition's reason and message. As an error it is a wait that
// someone has to end, and its message says how.
type Blocker struct{ Reason, Message string }

// Blockerf returns a Blocker with a formatted message.
func Blockerf(reason, format string, args ...any) *Blocker {
	return &Blocker{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (b *Blocker) Error() string { return b.Message }
