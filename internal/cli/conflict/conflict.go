// Package conflict repeats a conditional write that has lost to a controller's.
package conflict

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Retry tries far more often than client-go's default, since a busy pool's status is written several times a second.
func Retry(write func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 2}, write)
}
