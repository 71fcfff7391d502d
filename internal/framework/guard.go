package framework

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
)

var errPanicked = errors.New("a controller panicked, which is a bug; the controller-manager's log has the stack")

// Guard calls a function, and logs its panic and returns that as an error. A Worker guards each
// reconcile. A reconcile guards the goroutines that it starts.
func Guard(ctx context.Context, call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", errPanicked, value)
			klog.FromContext(ctx).Error(nil, "Observed a panic", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
		}
	}()
	return call()
}
