package machine

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestASharedReadIsNeverOlderThanTheQuestion(t *testing.T) {
	type answer struct {
		key     string
		version int64
	}
	var shared sharedRead[answer]
	var version atomic.Int64
	var askers sync.WaitGroup
	for i := range 16 {
		askers.Go(func() {
			for range 200 {
				key, written := fmt.Sprint(i%2), version.Add(1)
				got, err := shared.do(key, func() (answer, error) {
					defer runtime.Gosched()
					return answer{key, version.Load()}, nil
				})
				if err != nil || got.key != key || got.version < written {
					t.Errorf("asked for %s after version %d, and got %+v, %v", key, written, got, err)
				}
			}
		})
	}
	askers.Wait()
}
