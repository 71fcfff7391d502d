package cloud

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic that Guard has caught. It is Transient, since the call may have taken effect.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("the provider panicked, which is a bug; the controller-manager's log has the stack: %v", e.Value)
}

// Guard calls a function, and returns its panic as a PanicError. Remuda guards every call to a provider,
// but cannot guard the goroutines that a provider starts: run each under Guard, and return its error.
func Guard(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return call()
}
