package account

import (
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
)

// createLimiter caps the creates in flight. Namespaces take turns as creates finish.
type createLimiter struct {
	held    map[string]bool
	waiting map[string]bool
	// line may still contain keys that no longer wait.
	line framework.FairQueue
}

func newSlots() createLimiter {
	return createLimiter{held: map[string]bool{}, waiting: map[string]bool{}}
}

// fill admits waiting keys up to the limit, and returns those.
func (s *createLimiter) fill(limit int) []string {
	var admitted []string
	for len(s.held) < limit && s.line.Len() > 0 {
		if key := s.line.Pop().Name; s.waiting[key] {
			delete(s.waiting, key)
			s.held[key] = true
			admitted = append(admitted, key)
		}
	}
	return admitted
}

// Admit reports whether a key may start or continue creating. If not, it joins the line, and listeners
// are told when its turn has come. It counts against the limit until Yield.
func (c *Connection) Admit(namespace, key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.createLimiter
	switch {
	case s.held[key]:
	case len(s.held) < c.traits.MaxCreatesInFlight:
		s.held[key] = true
	case !s.waiting[key]:
		s.waiting[key] = true
		s.line.Push(cache.ObjectName{Namespace: namespace, Name: key})
	}
	return s.held[key]
}

// Yield gives up a key's admission, or its place in the line.
func (c *Connection) Yield(key string) {
	c.mu.Lock()
	delete(c.createLimiter.held, key)
	delete(c.createLimiter.waiting, key)
	admitted := c.createLimiter.fill(c.traits.MaxCreatesInFlight)
	c.mu.Unlock()
	c.pool.notify(c.name, admitted...)
}
