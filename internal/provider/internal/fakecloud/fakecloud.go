// Package fakecloud contains what the stateful fakes of clouds have in common: a clock, tasks that finish
// late, eventually consistent List calls, pages, logins that expire, throttling, and insufficient capacity.
//
// A fake embeds *Cloud and keeps its resources in Tables. Handlers under Serve, and tasks, run with the
// lock taken; anything else takes it with Do or Read.
package fakecloud

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Cloud is the clock and the moods of a fake cloud.
type Cloud struct {
	// Full and OverQuota tell a handler to reject new instances, in its cloud's own words.
	Full, OverQuota bool

	mu    sync.Mutex
	now   time.Time
	tasks []task
	// speed is how many times faster than the wall the clock runs by itself, since synced.
	speed  int
	synced time.Time

	serial         int
	logins         map[string]bool
	calls          int
	throttledUntil time.Time
}

type task struct {
	due time.Time
	run func()
}

// New returns a cloud whose clock moves only with Advance.
func New() *Cloud {
	return &Cloud{now: time.Now().Truncate(time.Second), logins: map[string]bool{}}
}

// RunClock makes the clock run by itself, speed times as fast as the wall's, for end-to-end tests.
func (c *Cloud) RunClock(speed int) {
	c.Do(func() { c.speed, c.synced = speed, time.Now() })
}

// Do runs f with the lock taken, after the tasks that are due.
func (c *Cloud) Do(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := time.Duration(0)
	if c.speed > 0 {
		wall := time.Now()
		elapsed, c.synced = wall.Sub(c.synced)*time.Duration(c.speed), wall
	}
	c.advance(elapsed)
	f()
}

// Read is Do for a function with a result.
func Read[T any](c *Cloud, f func() T) (result T) {
	c.Do(func() { result = f() })
	return result
}

// Advance moves the clock on, and runs the tasks that become due, in order.
func (c *Cloud) Advance(by time.Duration) { c.Do(func() { c.advance(by) }) }

func (c *Cloud) advance(by time.Duration) {
	until := c.now.Add(by)
	for len(c.tasks) > 0 && !c.tasks[0].due.After(until) {
		next := c.tasks[0]
		c.tasks, c.now = c.tasks[1:], next.due
		next.run()
	}
	c.now = until
}

// Now returns the cloud's time. The caller must have the lock.
func (c *Cloud) Now() time.Time { return c.now }

// After runs a task later. The caller must have the lock.
func (c *Cloud) After(delay time.Duration, run func()) {
	c.tasks = append(c.tasks, task{c.now.Add(delay), run})
	slices.SortStableFunc(c.tasks, func(a, b task) int { return a.due.Compare(b.due) })
}

// Serial returns a number that it has not returned before. The caller must have the lock.
func (c *Cloud) Serial() int {
	c.serial++
	return c.serial
}

// Login returns a new token. The caller must have the lock.
func (c *Cloud) Login() string {
	token := rand.Text()
	c.logins[token] = true
	return token
}

// LoggedIn reports whether a token is from Login, and has not expired. The caller must have the lock.
func (c *Cloud) LoggedIn(token string) bool { return c.logins[token] }

// ExpireLogins ends all tokens.
func (c *Cloud) ExpireLogins() { c.Do(func() { clear(c.logins) }) }

// SetFull sets Full.
func (c *Cloud) SetFull(full bool) { c.Do(func() { c.Full = full }) }

// SetOverQuota sets OverQuota.
func (c *Cloud) SetOverQuota(over bool) { c.Do(func() { c.OverQuota = over }) }

// Throttle rejects all calls for a while.
func (c *Cloud) Throttle(period time.Duration) {
	c.Do(func() { c.throttledUntil = c.now.Add(period) })
}

// Calls counts the requests that Serve has had.
func (c *Cloud) Calls() int { return Read(c, func() int { return c.calls }) }

// Serve runs api with the lock taken. While the cloud is throttled it sets Retry-After and runs
// throttled instead, which answers as the cloud does.
func (c *Cloud) Serve(api http.Handler, throttled http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.Do(func() {
			c.calls++
			if left := c.throttledUntil.Sub(c.now); left > 0 {
				w.Header().Set("Retry-After", strconv.Itoa(int((left+time.Second-1)/time.Second)))
				throttled(w, r)
				return
			}
			api.ServeHTTP(w, r)
		})
	})
}

// Locked makes a function take the cloud's lock, for the hooks of a cloudtest.Backend.
func Locked[T any](c *Cloud, f func(string) T) func(string) T {
	return func(argument string) T { return Read(c, func() T { return f(argument) }) }
}

// Secret returns a Secret's data from keys and values in turn.
func Secret(pairs ...string) map[string][]byte {
	data := map[string][]byte{}
	for pair := range slices.Chunk(pairs, 2) {
		data[pair[0]] = []byte(pair[1])
	}
	return data
}
