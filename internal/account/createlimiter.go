package account

import (
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
)

// createLimiter caps the creates in flight. Namespaces take turns as creates finish.
type createLimiter struct {
	admitted map[string]bool
	waiting  map[string]bool
	// line may still contain keys that no longer wait.
	line framework.FairQueue
}

func newCreateLimiter() createLimiter {
	return createLimiter{admitted: map[string]bool{}, waiting: map[string]bool{}}
}

// fill admits waiting keys up to the limit, and returns those.
func (l *createLimiter) fill(limit int) []string {
	var admitted []string
	for len(l.admitted) < limit && l.line.Len() > 0 {
		if key := l.line.Pop().Name; l.waiting[key] {
			delete(l.waiting, key)
			l.admitted[key] = true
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
	case s.admitted[key]:
	case len(s.admitted) < c.traits.MaxCreatesInFlight:
		s.admitted[key] = true
	case !s.waiting[key]:
		s.waiting[key] = true
		s.line.Push(cache.ObjectName{Namespace: namespace, Name: key})
	}
	return s.admitted[key]
}

// Yield gives up a key's admission, or its place in the line.
func (c *Connection) Yield(key string) {
	c.mu.Lock()
	delete(c.createLimiter.admitted, key)
	delete(c.createLimiter.waiting, key)
	admitted := c.createLimiter.fill(c.traits.MaxCreatesInFlight)
	c.mu.Unlock()
	c.manager.notify(c.name, admitted...)
}
