package simulated

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Server is the simulated cloud. Each CloudAccount, by its name, has instances and settings of its own.
// The Control's calls need no credential, so serve it on loopback only.
type Server struct {
	// Now is the cloud's clock. A test may replace it before the first call.
	Now func() time.Time

	mux      *http.ServeMux
	mu       sync.Mutex
	accounts map[string]*account
	serial   int
	journal  *os.File
}

// NewServer returns a cloud that keeps its state in dir, or only in memory if dir is empty.
func NewServer(dir string) (*Server, error) {
	s := newServer()
	if dir != "" {
		if err := s.openJournal(dir); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newServer() *Server {
	s := &Server{Now: time.Now, mux: http.NewServeMux(), accounts: map[string]*account{}}
	s.routeCloud()
	s.routeControl()
	return s
}

// Close closes the journal.
func (s *Server) Close() error {
	if s.journal == nil {
		return nil
	}
	return s.journal.Close()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// RoundTrip serves a call from the same process.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, r.Clone(r.Context()))
	return reply.Result(), r.Context().Err()
}

// Instances returns the instances of all accounts. With UserData and SetAddresses it serves simulated
// guests in the same process, and is cheap enough to poll.
func (s *Server) Instances() ([]Instance, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var instances []Instance
	for _, a := range s.accounts {
		if err := a.finishTasks(); err != nil {
			return nil, err
		}
		instances = append(instances, a.all()...)
	}
	return instances, nil
}

// UserData returns what an instance was created with, or nil.
func (s *Server) UserData(account, id string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.account(account).userData[id]
}

// SetAddresses replaces the address that the cloud gave an instance.
func (s *Server) SetAddresses(account, id string, addresses []corev1.NodeAddress) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.account(account).update(id, "", func(i *Instance) { i.Addresses = slices.Clone(addresses) })
	return err
}

func (s *Server) account(name string) *account {
	if s.accounts[name] == nil {
		s.accounts[name] = newAccount(s, name)
	}
	return s.accounts[name]
}

// operation is the work of one call, done with the lock taken.
type operation func(a *account, r *http.Request) (any, error)

// withBody is an operation that takes a JSON request.
func withBody[T any](op func(a *account, id string, body T) (any, error)) operation {
	return func(a *account, r *http.Request) (any, error) {
		var body T
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return nil, &problem{status: http.StatusBadRequest, Message: err.Error()}
		}
		return op(a, r.PathValue("id"), body)
	}
}

// change is an operation that changes one instance.
func change(action Action, f func(*Instance)) operation {
	return func(a *account, r *http.Request) (any, error) { return a.update(r.PathValue("id"), action, f) }
}

func (s *Server) run(w http.ResponseWriter, r *http.Request, op operation) {
	s.mu.Lock()
	a := s.account(r.PathValue("account"))
	var result any
	err := a.finishTasks()
	if err == nil {
		result, err = op(a, r)
	}
	s.mu.Unlock()
	respond(w, result, err)
}

func respond(w http.ResponseWriter, result any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		p, ok := errors.AsType[*problem](err)
		if !ok {
			p = &problem{status: http.StatusInternalServerError, Message: err.Error()}
		}
		w.WriteHeader(p.status)
		result = p
	}
	// An error here means that the client has gone.
	_ = json.NewEncoder(w).Encode(result)
}

// routeCloud serves what the provider calls. Names are those of Control.Calls.
func (s *Server) routeCloud() {
	handle := func(name, method, path string, op operation) {
		s.mux.HandleFunc(method+" /accounts/{account}"+path, func(w http.ResponseWriter, r *http.Request) {
			if err := s.delay(w, r, name); err != nil {
				respond(w, nil, err)
				return
			}
			s.run(w, r, func(a *account, r *http.Request) (any, error) {
				if name != "login" && r.Header.Get("Authorization") != "Bearer "+a.session {
					return nil, &problem{status: http.StatusUnauthorized, Message: "the login has expired"}
				}
				result, err := op(a, r)
				if every := a.settings.LoseEvery; err == nil && every > 0 && (name == "create" || name == "delete") {
					if a.writes++; a.writes%every == 0 {
						return nil, &problem{status: http.StatusBadGateway, Message: "the reply was lost"}
					}
				}
				return result, err
			})
		})
	}
	handle("login", "POST", "/login", withBody(func(a *account, _, password string) (any, error) {
		if a.settings.Password != "" && password != a.settings.Password {
			return nil, &problem{status: http.StatusUnauthorized, Message: "the password is wrong"}
		}
		return a.session, nil
	}))
	handle("list", "GET", "/instances", func(a *account, r *http.Request) (any, error) {
		return a.list(r.FormValue("installation"), "", r.FormValue("after")), nil
	})
	handle("find", "GET", "/keys/{key}", func(a *account, r *http.Request) (any, error) {
		return a.list(r.FormValue("installation"), r.PathValue("key"), ""), nil
	})
	handle("create", "POST", "/instances", withBody(func(a *account, _ string, request createRequest) (any, error) { return a.create(request) }))
	handle("get", "GET", "/instances/{id}", func(a *account, r *http.Request) (any, error) { return a.get(r.PathValue("id")) })
	handle("console", "GET", "/instances/{id}/console", func(a *account, r *http.Request) (any, error) { return a.console(r.PathValue("id")) })
	handle("image", "GET", "/image", func(a *account, r *http.Request) (any, error) { return nil, a.findImage(r.FormValue("name")) })
	handle("delete", "DELETE", "/instances/{id}", func(a *account, r *http.Request) (any, error) { return a.delete(r.PathValue("id")) })
	handle("reboot", "POST", "/instances/{id}/reboot", change(Rebooted, func(i *Instance) {
		if i.Reboots++; i.State == v1beta1.InstanceStopped {
			i.State = v1beta1.InstanceRunning
		}
	}))
	handle("tag", "PUT", "/instances/{id}/tags", withBody(func(a *account, id string, tags map[string]string) (any, error) {
		return a.update(id, "", func(i *Instance) { i.Tags = tags })
	}))
	handle("balance", "PUT", "/instances/{id}/loadbalancers", withBody(func(a *account, id string, names []string) (any, error) {
		if instance, err := a.get(id); err != nil || slices.Equal(instance.LoadBalancers, names) {
			return instance, err
		}
		action := Joined
		if len(names) == 0 {
			action = Left
		}
		return a.update(id, action, func(i *Instance) { i.LoadBalancers = names })
	}))
}

// delay counts a call, and delays it or rejects it as the account's settings say.
func (s *Server) delay(w http.ResponseWriter, r *http.Request, name string) error {
	s.mu.Lock()
	a := s.account(r.PathValue("account"))
	a.calls[name]++
	settings, changed := a.settings, a.changed
	s.mu.Unlock()

	unavailable := &problem{status: http.StatusServiceUnavailable, Message: "the cloud is unavailable"}
	switch {
	case settings.Dead:
		// net/http notices that a client has gone only once the request has been read.
		if r.Body != nil {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			s.mu.Lock()
			a.calls["abandoned"]++
			s.mu.Unlock()
		}
		return unavailable
	case settings.Unavailable:
		return unavailable
	case settings.Throttle > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(max(time.Second, settings.Throttle).Seconds())))
		return &problem{status: http.StatusTooManyRequests, Message: "too many calls"}
	}
	time.Sleep(settings.CallDelay)
	return nil
}

// routeControl serves what the Control calls. No setting affects it.
func (s *Server) routeControl() {
	handle := func(method, path string, op operation) {
		s.mux.HandleFunc(method+" /control/{account}"+path, func(w http.ResponseWriter, r *http.Request) { s.run(w, r, op) })
	}
	handle("PUT", "/settings", withBody(func(a *account, _ string, settings Settings) (any, error) {
		return nil, s.commit(entry{Account: a.name, Settings: &settings})
	}))
	handle("POST", "/logout", func(a *account, _ *http.Request) (any, error) {
		a.session = rand.Text()
		return nil, nil
	})
	handle("GET", "/settings", func(a *account, _ *http.Request) (any, error) { return a.settings, nil })
	handle("GET", "/calls", func(a *account, _ *http.Request) (any, error) { return maps.Clone(a.calls), nil })
	handle("GET", "/events", func(a *account, _ *http.Request) (any, error) { return a.events, nil })
	handle("GET", "/instances", func(a *account, _ *http.Request) (any, error) { return a.all(), nil })
	handle("POST", "/instances", withBody(func(a *account, _ string, request createRequest) (any, error) {
		request.Instance.State, request.Instance.Until = v1beta1.InstanceRunning, time.Time{}
		return a.add(request.Instance, Planted, request.UserData)
	}))
	handle("GET", "/instances/{id}/userdata", func(a *account, r *http.Request) (any, error) {
		instance, err := a.get(r.PathValue("id"))
		return a.userData[instance.ID], err
	})
	handle("PUT", "/instances/{id}/addresses", withBody(func(a *account, id string, addresses []corev1.NodeAddress) (any, error) {
		return a.update(id, "", func(i *Instance) { i.Addresses = addresses })
	}))
	handle("PUT", "/instances/{id}/state", withBody(func(a *account, id string, state v1beta1.InstanceState) (any, error) {
		return a.update(id, "", func(i *Instance) { i.State, i.Until = state, time.Time{} })
	}))
	handle("POST", "/instances/{id}/console", withBody(func(a *account, id, text string) (any, error) {
		return a.update(id, "", func(i *Instance) { i.Console += text })
	}))
	handle("POST", "/instances/{id}/interrupt", change("", func(i *Instance) { i.Interrupted = true }))
	handle("DELETE", "/instances/{id}", change(Destroyed, func(i *Instance) { i.State = v1beta1.InstanceGone }))
}
