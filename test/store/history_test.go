//go:build linux

package store

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	requestTimeout = 2 * time.Second
	// registerName is that of the object whose annotation the clients read and swap.
	registerName = "register"
)

// request is a read if it has no next value, and otherwise a compare-and-swap. Every next value is new.
type request struct{ expected, next string }

// check reports whether a history is that of one register. A swap without an answer may have happened at any later
// time, or never. If nobody has read its value, never is as good as any time.
func check(initial string, history []porcupine.Operation) porcupine.CheckResult {
	read := map[string]bool{}
	for _, op := range history {
		if value, isRead := op.Output.(string); isRead {
			read[value] = true
		}
	}
	history = slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool {
		return op.Return == math.MaxInt64 && !read[op.Input.(request).next]
	})
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, output any) (bool, any) {
			if r := input.(request); r.next != "" {
				return state == r.expected, r.next
			}
			return state == output, state
		},
	}, history, 5*time.Minute)
}

func TestTheCheckerFindsLostWritesAndStaleReads(t *testing.T) {
	swap := func(call, done int64, expected, next string) porcupine.Operation {
		return porcupine.Operation{Call: call, Return: done, Input: request{expected, next}}
	}
	read := func(call int64, value string) porcupine.Operation {
		return porcupine.Operation{Call: call, Return: call + 1, Input: request{}, Output: value}
	}
	for name, tc := range map[string]struct {
		history []porcupine.Operation
		want    porcupine.CheckResult
	}{
		"a write that is read":       {[]porcupine.Operation{swap(1, 2, "0", "a"), read(3, "a")}, porcupine.Ok},
		"a write that is lost":       {[]porcupine.Operation{swap(1, 2, "0", "a"), read(3, "0")}, porcupine.Illegal},
		"two that win":               {[]porcupine.Operation{swap(1, 4, "0", "a"), swap(2, 3, "0", "b")}, porcupine.Illegal},
		"no answer, and late":        {[]porcupine.Operation{swap(1, math.MaxInt64, "0", "a"), read(3, "0"), read(5, "a")}, porcupine.Ok},
		"no answer, and never":       {[]porcupine.Operation{swap(1, math.MaxInt64, "0", "a"), swap(2, 3, "0", "b"), read(5, "b")}, porcupine.Ok},
		"no answer, and then undone": {[]porcupine.Operation{swap(1, math.MaxInt64, "0", "a"), read(3, "a"), read(5, "0")}, porcupine.Illegal},
	} {
		if got := check("0", tc.history); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

// clients write to every server, also to one that is cut off.
type clients struct {
	*rig
	initial      string
	began        time.Time
	stop         context.CancelFunc
	running      sync.WaitGroup
	acknowledged atomic.Int64

	mutex   sync.Mutex
	history []porcupine.Operation
}

func (r *rig) startClients() *clients {
	c := &clients{rig: r, began: time.Now()}
	r.Eventually("the register", func() (err error) {
		c.initial, err = c.read(r.servers[0])
		return err
	})
	var ctx context.Context
	ctx, c.stop = context.WithCancel(r.Ctx)
	r.T.Cleanup(func() {
		c.stop()
		c.running.Wait()
	})
	for _, s := range r.servers {
		c.running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(300 * time.Millisecond)) {
				if value, err := c.read(s); err == nil {
					c.swap(s, request{expected: value, next: fmt.Sprint(rand.Uint64())})
				}
			}
		})
	}
	return c
}

func (c *clients) now() int64 { return int64(time.Since(c.began)) }

func (c *clients) enter(op porcupine.Operation) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.history = append(c.history, op)
}

func (c *clients) read(s *server) (string, error) {
	ctx, cancel := context.WithTimeout(c.Ctx, requestTimeout)
	defer cancel()
	call := c.now()
	object, err := s.client.MachineV1beta1().MachineHealthChecks(c.Namespace).Get(ctx, registerName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	c.enter(porcupine.Operation{Input: request{}, Output: object.Annotations["value"], Call: call, Return: c.now()})
	return object.Annotations["value"], nil
}

func (c *clients) swap(s *server, r request) {
	ctx, cancel := context.WithTimeout(c.Ctx, requestTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/annotations/value","value":%q},{"op":"replace","path":"/metadata/annotations/value","value":%q}]`, r.expected, r.next)
	op := porcupine.Operation{Input: r, Call: c.now(), Return: math.MaxInt64}
	if _, err := s.client.MachineV1beta1().MachineHealthChecks(c.Namespace).Patch(ctx, registerName, types.JSONPatchType, patch, metav1.PatchOptions{}); err == nil {
		op.Return = c.now()
		c.acknowledged.Add(1)
	}
	c.enter(op)
}

func (c *clients) waitForAWrite() {
	c.T.Helper()
	before := c.acknowledged.Load()
	c.Eventually("a write to succeed", func() error {
		if c.acknowledged.Load() == before {
			return fmt.Errorf("none has, and the record is %+v", c.record().Store)
		}
		return nil
	})
}

// finish reads from each server a last time, checks the history, and returns the number of acknowledged writes.
func (c *clients) finish() int64 {
	c.T.Helper()
	c.stop()
	c.running.Wait()
	for _, s := range c.servers {
		c.Eventually("a last read", func() error {
			_, err := c.read(s)
			return err
		})
	}
	if result := check(c.initial, c.history); result != porcupine.Ok {
		c.T.Fatalf("the history of %d requests is not linearizable: %s", len(c.history), result)
	}
	return c.acknowledged.Load()
}
