// Package fake is Pasture, a cloud that exists only for this example.
package fake

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Token is the credential that the cloud accepts.
const Token = "the-pasture-api-token"

const (
	pageSize = 3
	taskTime = 2 * time.Second
)

// Server is an instance.
type Server struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Image    string            `json:"image"`
	CPUs     int64             `json:"cpus"`
	Tags     map[string]string `json:"tags"`
	UserData []byte            `json:"userData"`
	Status   string            `json:"status"`
	Address  string            `json:"address"`
	Resets   int               `json:"resets"`

	clientToken string
	// due is when the server has started, or gone.
	due time.Time
}

// Cloud is an http.Handler. Use its fields, and Add, only within Do.
type Cloud struct {
	Servers         map[string]*Server
	Full, OverQuota bool
	// Ahead is how far the cloud's clock is ahead of the wall's.
	Ahead time.Duration

	mu     sync.Mutex
	mux    http.ServeMux
	serial int
}

// New returns an empty cloud.
func New() *Cloud {
	c := &Cloud{Servers: map[string]*Server{}}
	c.mux.HandleFunc("GET /servers", c.list)
	c.mux.HandleFunc("POST /servers", c.create)
	c.handle("GET /servers/{id}", func(*Server, *http.Request) {})
	c.handle("POST /servers/{id}/reset", func(s *Server, _ *http.Request) {
		s.Resets++
		c.begin(s, "starting")
	})
	c.handle("POST /servers/{id}/tags", func(s *Server, r *http.Request) { _ = json.NewDecoder(r.Body).Decode(&s.Tags) })
	c.handle("DELETE /servers/{id}", func(s *Server, _ *http.Request) { c.begin(s, "deleting") })
	return c
}

// Do runs f with the lock taken, after the tasks that are due.
func (c *Cloud) Do(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, s := range c.Servers {
		if due := time.Now().Add(c.Ahead).After(s.due); due && s.Status == "starting" {
			s.Status = "running"
		} else if due && s.Status == "deleting" {
			delete(c.Servers, id)
		}
	}
	f()
}

// Add stores a server under a new ID.
func (c *Cloud) Add(s Server) *Server {
	c.serial++
	s.ID, s.Address = fmt.Sprintf("s%06d", c.serial), fmt.Sprintf("10.77.%d.%d", c.serial/250, c.serial%250+1)
	c.Servers[s.ID] = &s
	return &s
}

func (c *Cloud) begin(s *Server, status string) {
	if s.Status != "deleting" {
		s.Status, s.due = status, time.Now().Add(c.Ahead+taskTime)
	}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		reject(w, http.StatusUnauthorized, "bad_token")
		return
	}
	c.Do(func() { c.mux.ServeHTTP(w, r) })
}

func (c *Cloud) handle(pattern string, act func(*Server, *http.Request)) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s := c.Servers[r.PathValue("id")]
		if s == nil {
			reject(w, http.StatusNotFound, "not_found")
			return
		}
		act(s, r)
		answer(w, s)
	})
}

func (c *Cloud) list(w http.ResponseWriter, r *http.Request) {
	var page struct {
		Servers []*Server `json:"servers"`
		Next    string    `json:"next"`
	}
	query := r.URL.Query()
	for _, id := range slices.Sorted(maps.Keys(c.Servers)) {
		if s := c.Servers[id]; id > query.Get("after") && s.Tags[query.Get("tag")] == query.Get("value") {
			if len(page.Servers) == pageSize {
				page.Next = page.Servers[pageSize-1].ID
				break
			}
			page.Servers = append(page.Servers, s)
		}
	}
	answer(w, page)
}

func (c *Cloud) create(w http.ResponseWriter, r *http.Request) {
	request := Server{clientToken: r.URL.Query().Get("clientToken")}
	for _, s := range c.Servers {
		if s.clientToken != "" && s.clientToken == request.clientToken {
			answer(w, s)
			return
		}
	}
	switch {
	case json.NewDecoder(r.Body).Decode(&request) != nil:
		reject(w, http.StatusBadRequest, "bad_json")
	case request.Image != "ubuntu":
		reject(w, http.StatusBadRequest, "unknown_image")
	case c.OverQuota:
		reject(w, http.StatusForbidden, "over_quota")
	case c.Full:
		reject(w, http.StatusConflict, "sold_out")
	default:
		s := c.Add(request)
		c.begin(s, "starting")
		answer(w, s)
	}
}

func reject(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	answer(w, map[string]string{"code": code})
}

// answer has nobody to tell if the client has gone.
func answer(w http.ResponseWriter, body any) { _ = json.NewEncoder(w).Encode(body) }
