package fakecloud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Token is the bearer token that a Hosting accepts.
const Token = "the-hosting-api-token"

// Power is how far a Server is.
type Power int

// A new server is Building, then Off for a moment, and then On.
const (
	Building Power = iota
	Off
	On
	Deleting
)

// Server is an instance of a Hosting. R is the cloud's request to create one.
type Server[R any] struct {
	ID      string
	Number  int
	Name    string
	Tags    []string
	Request R
	// UserData is what the guest reads.
	UserData []byte

	Power Power
	// Busy is true while a task runs, and the cloud rejects others.
	Busy bool
	// Balanced is true while the server is in the cloud's one load balancer.
	Balanced bool
	Reboots  int
}

// Address returns the server's own address in a network, which is given without its last number.
func (s *Server[R]) Address(network string) string { return network + strconv.Itoa(s.Number%250+2) }

// Dialect is how one hosting cloud differs from the others.
type Dialect struct {
	// Prefix starts a providerID.
	Prefix string
	// UUIDs is true if IDs are not numbers.
	UUIDs bool
	// Reject writes an error in the cloud's envelope.
	Reject func(w http.ResponseWriter, status int, message string)
	// The messages for the statuses 401, 404 and 429.
	Unauthorized, NotFound, Throttled string
}

// Hosting is the core of a fake of a cloud that takes a bearer token, and creates a server in one call.
// List calls show a server after eight seconds.
type Hosting[R any] struct {
	*Cloud
	Dialect
	URL     string
	Servers *Table[Server[R]]
	// FailBuilds makes the servers that are accepted from now on disappear while they are built.
	FailBuilds bool

	mux      *http.ServeMux
	listener *httptest.Server
}

// StartHosting serves a cloud without routes on loopback.
func StartHosting[R any](dialect Dialect) *Hosting[R] {
	c := New()
	h := &Hosting[R]{Cloud: c, Dialect: dialect, Servers: NewTable[Server[R]](c, 8*time.Second), mux: http.NewServeMux()}
	h.listener = httptest.NewServer(c.Serve(h.mux, func(w http.ResponseWriter, _ *http.Request) {
		h.Reject(w, http.StatusTooManyRequests, h.Throttled)
	}))
	h.URL = h.listener.URL
	return h
}

// Close stops the server.
func (h *Hosting[R]) Close() { h.listener.Close() }

// Handle serves a call that needs the token.
func (h *Hosting[R]) Handle(pattern string, handler http.HandlerFunc) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+Token {
			h.Reject(w, http.StatusUnauthorized, h.Unauthorized)
			return
		}
		handler(w, r)
	})
}

// HandleServer serves a call on the server whose ID is the pattern's {id}.
func (h *Hosting[R]) HandleServer(pattern string, handler func(http.ResponseWriter, *http.Request, *Server[R])) {
	h.Handle(pattern, func(w http.ResponseWriter, r *http.Request) {
		if s := h.Servers.Get(r.PathValue("id")); s != nil {
			handler(w, r, s)
		} else {
			h.Missing(w)
		}
	})
}

// Missing answers 404.
func (h *Hosting[R]) Missing(w http.ResponseWriter) { h.Reject(w, http.StatusNotFound, h.NotFound) }

// Server returns the server with a providerID, or nil. The caller must have the lock.
func (h *Hosting[R]) Server(providerID string) *Server[R] {
	return h.Servers.Get(strings.TrimPrefix(providerID, h.Prefix))
}

// Add stores a server under a new ID. The caller must have the lock.
func (h *Hosting[R]) Add(s Server[R]) *Server[R] {
	s.Number = 1000 + h.Serial()
	if s.ID = strconv.Itoa(s.Number); h.UUIDs {
		s.ID = fmt.Sprintf("00000000-0000-4000-8000-%012d", s.Number)
	}
	return h.Servers.Add(s.ID, &s)
}

// Build adds a server that is On after 35 seconds, and busy for 45. The caller must have the lock.
func (h *Hosting[R]) Build(server Server[R]) *Server[R] {
	server.Power, server.Busy = Building, true
	s := h.Add(server)
	if h.FailBuilds {
		h.After(20*time.Second, func() { h.Servers.Remove(s.ID) })
	}
	h.After(28*time.Second, func() { s.Power = Off })
	h.After(35*time.Second, func() { s.Power = On })
	h.After(45*time.Second, func() { s.Busy = false })
	return s
}

// Restart resets or starts a server. The caller must have the lock.
func (h *Hosting[R]) Restart(s *Server[R]) {
	s.Reboots++
	s.Busy = true
	h.After(10*time.Second, func() { s.Power, s.Busy = On, false })
}

// Destroy removes a server after a while. The caller must have the lock.
func (h *Hosting[R]) Destroy(s *Server[R]) {
	s.Power, s.Busy = Deleting, true
	h.After(6*time.Second, func() { h.Servers.Remove(s.ID) })
}

// Tagged returns the servers that List calls show with a tag, or all of them for "". The caller must have the lock.
func (h *Hosting[R]) Tagged(tag string) []*Server[R] {
	return h.Servers.Listed(func(s *Server[R]) bool { return tag == "" || slices.Contains(s.Tags, tag) })
}

// Carriers counts the servers with a tag. The caller must have the lock.
func (h *Hosting[R]) Carriers(tag string) int {
	return len(h.Servers.All(func(s *Server[R]) bool { return slices.Contains(s.Tags, tag) }))
}

// NameTaken reports whether a server has the name. The caller must have the lock.
func (h *Hosting[R]) NameTaken(name string) bool {
	return len(h.Servers.All(func(s *Server[R]) bool { return strings.EqualFold(s.Name, name) })) > 0
}

// InBalancer returns the members of the load balancer. The caller must have the lock.
func (h *Hosting[R]) InBalancer() []*Server[R] {
	return h.Servers.All(func(s *Server[R]) bool { return s.Balanced })
}

// Render maps servers, or other items, to what the API shows of them.
func Render[S, T any](items []S, render func(S) T) []T {
	rendered := make([]T, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}

// SpentTags returns those of a cloud's tags that should be deleted with their instance.
func SpentTags(tags map[string]bool) (spent []string) {
	for tag := range tags {
		if key, _, _ := strings.Cut(tag, ":"); slices.Contains([]string{"remuda-key", "remuda-machine", "remuda-owner"}, key) {
			spent = append(spent, "tag "+tag)
		}
	}
	return spent
}

// Untag takes a tag off every server, as deleting the tag does. The caller must have the lock.
func (h *Hosting[R]) Untag(tag string) {
	for _, s := range h.Servers.All(nil) {
		s.Tags = slices.DeleteFunc(s.Tags, func(other string) bool { return other == tag })
	}
}
