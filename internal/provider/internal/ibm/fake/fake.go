// Package fake fakes the parts of IBM Cloud that VPC and Power Virtual Server share: IAM, and the
// application load balancer "api", whose pool "control" is the default of a listener on port 6443.
package fake

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// APIKey is the key that IAM accepts.
const APIKey = "right-ibm-api-key"

// Port is the listener's.
const Port = 6443

// Shared is IAM and the load balancer.
type Shared struct {
	cloud   *fakecloud.Cloud
	members []member
	busy    bool
}

type member struct {
	ID     string `json:"id"`
	Port   int    `json:"port"`
	Target struct {
		Address string `json:"address"`
	} `json:"target"`
}

// New adds the load balancer's routes, which begin with /v1/load_balancers, to a fake's own.
func New(cloud *fakecloud.Cloud, routes *http.ServeMux) *Shared {
	s := &Shared{cloud: cloud, members: []member{}}
	const members = "/v1/load_balancers/r006-lb/pools/r006-pool/members"
	pool := fakecloud.Object{"id": "r006-pool", "name": "control"}
	routes.HandleFunc("GET /v1/load_balancers", func(w http.ResponseWriter, r *http.Request) {
		status := map[bool]string{false: "active", true: "update_pending"}[s.busy]
		List(w, r, []fakecloud.Object{{"id": "r006-lb", "name": "api", "provisioning_status": status, "pools": []fakecloud.Object{pool}}})
	})
	routes.HandleFunc("GET /v1/load_balancers/r006-lb/listeners", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"listeners": []fakecloud.Object{{"port": 80}, {"port": Port, "default_pool": pool}}})
	})
	routes.HandleFunc("GET "+members, func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"members": s.members})
	})
	routes.HandleFunc("POST "+members, s.add)
	routes.HandleFunc("DELETE "+members+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		if s.change(w, func() {
			s.members = slices.DeleteFunc(s.members, func(m member) bool { return m.ID == r.PathValue("id") })
		}) {
			w.WriteHeader(http.StatusAccepted)
		}
	})
	return s
}

func (s *Shared) add(w http.ResponseWriter, r *http.Request) {
	var added member
	switch {
	case !fakecloud.Decode(w, r, &added):
	case slices.ContainsFunc(s.members, func(m member) bool { return m.Target == added.Target && m.Port == added.Port }):
		Reject(w, http.StatusBadRequest, "member_duplicate_address_and_port", "The member already exists in the pool.")
	case s.change(w, func() {}):
		added.ID = fmt.Sprint("r006-member-", s.cloud.Serial())
		s.members = append(s.members, added)
		fakecloud.JSON(w, http.StatusCreated, added)
	}
}

// change keeps the load balancer busy for a while, and rejects if it already is.
func (s *Shared) change(w http.ResponseWriter, finish func()) bool {
	if s.busy {
		Reject(w, http.StatusConflict, "load_balancer_update_conflict", "The load balancer cannot be updated because its status is 'UPDATE_PENDING'.")
		return false
	}
	s.busy = true
	s.cloud.After(40*time.Second, func() { s.busy = false; finish() })
	return true
}

// Members returns the addresses in the pool. One on another port than the listener's has that port
// after it. The caller must have the lock.
func (s *Shared) Members() (addresses []string) {
	for _, m := range s.members {
		addresses = append(addresses, strings.TrimSuffix(fmt.Sprint(m.Target.Address, ":", m.Port), fmt.Sprint(":", Port)))
	}
	return addresses
}

// Serve answers logins at /identity/token, and passes the requests that have a live token on to routes.
func (s *Shared) Serve(routes http.Handler) http.Handler {
	return s.cloud.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch login := r.URL.Path == "/identity/token"; {
		case login && r.PostFormValue("apikey") == APIKey && r.PostFormValue("grant_type") == "urn:ibm:params:oauth:grant-type:apikey":
			fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"access_token": s.cloud.Login(), "expires_in": 3600})
		case login:
			fakecloud.JSON(w, http.StatusBadRequest, fakecloud.Object{"errorCode": "BXNIM0415E", "errorMessage": "Provided API key could not be found."})
		case !s.cloud.LoggedIn(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			Reject(w, http.StatusUnauthorized, "token_invalid", "The provided token was expired or invalid.")
		case strings.HasPrefix(r.URL.Path, "/v1/") && (query.Get("version") == "" || query.Get("generation") != "2"):
			Reject(w, http.StatusBadRequest, "missing_version", "The version and generation parameters are required.")
		default:
			routes.ServeHTTP(w, r)
		}
	}), func(w http.ResponseWriter, _ *http.Request) {
		Reject(w, http.StatusTooManyRequests, "too_many_requests", "Too many requests.")
	})
}

// Reject writes an error of the VPC API.
func Reject(w http.ResponseWriter, status int, code, message string) {
	fakecloud.JSON(w, status, fakecloud.Object{"errors": []fakecloud.Object{{"code": code, "message": message}}})
}

// List writes a page of the VPC collection that the request names. The link to the next has another host.
func List[T any](w http.ResponseWriter, r *http.Request, items []T) {
	page, next := fakecloud.Page(append([]T{}, items...), r.URL.Query().Get("start"))
	reply := fakecloud.Object{strings.TrimPrefix(r.URL.Path, "/v1/"): page, "total_count": len(items)}
	if next != "" {
		reply["next"] = fakecloud.Object{"href": "https://public.invalid" + r.URL.Path + "?start=" + next}
	}
	fakecloud.JSON(w, http.StatusOK, reply)
}
