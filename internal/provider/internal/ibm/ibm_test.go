package ibm

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// The replies have the shapes of https://cloud.ibm.com/apidocs/vpc and https://cloud.ibm.com/apidocs/tagging.

// scripted returns a client whose requests, as "METHOD PATH[?start=CURSOR]", get these replies. A reply may
// begin with a status. It also returns the requests that change something.
func scripted(t *testing.T, replies map[string]string) (*Client, func() []string) {
	var mu sync.Mutex
	var changes []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := strings.TrimSuffix(r.Method+" "+r.URL.EscapedPath()+"?start="+r.URL.Query().Get("start"), "?start=")
		if r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			changes = append(changes, strings.TrimSpace(request+" "+string(body)))
		}
		reply := cmp.Or(replies[request], "{}")
		if first, rest, _ := strings.Cut(reply, " "); len(first) == 3 {
			status, _ := strconv.Atoi(first)
			w.WriteHeader(status)
			reply = rest
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	client := &Client{}
	client.api.HTTP, client.api.Base, client.api.Explain = server.Client(), server.URL, explain
	return client, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return changes
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	const first = `{"subnets": [{"id": "a"}], "next": {"href": "https://public.example.com/v1/subnets?limit=100&start=more"}}`
	for name, tc := range map[string]struct{ second, rejection string }{
		"two pages":             {`{"subnets": [{"id": "b"}]}`, ""},
		"a null link":           {`{"subnets": [{"id": "b"}], "next": null}`, ""},
		"a page that fails":     {`500 {"errors": [{"code": "internal_error", "message": "try later"}]}`, "internal_error: try later"},
		"a page without a list": {`{"limit": 100}`, "no list of subnets"},
		"a link without cursor": {`{"subnets": [], "next": {"href": "https://public.example.com/v1/subnets"}}`, "has no cursor"},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := scripted(t, map[string]string{"GET /subnets": first, "GET /subnets?start=more": tc.second})
			got, err := List[Reference](t.Context(), client, "subnets", nil)
			var want []Reference
			if fc.WantError(t, err, tc.rejection); err == nil {
				want = []Reference{{ID: "a"}, {ID: "b"}}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestMembershipChangesOneStepAtATime(t *testing.T) {
	const (
		members = "/load_balancers/lb-1/pools/pool-1/members"
		ours    = `{"id": "m-1", "port": 6443, "target": {"address": "192.0.2.5"}}`
		others  = `{"id": "m-2", "port": 6443, "target": {"address": "192.0.2.6"}}, {"id": "m-3", "port": 80, "target": {"address": "192.0.2.5"}}`
		add     = "POST " + members + ` {"port":6443,"target":{"address":"192.0.2.5"}}`
	)
	named := Pool{Balancer: "api", Pool: "kube", Port: 6443}
	for name, tc := range map[string]struct {
		pool                  Pool
		status, members, post string
		wanted, done          bool
		change, rejection     string
	}{
		"joining":                    {pool: named, members: others, wanted: true, change: add},
		"joining each listener":      {pool: Pool{Balancer: "lb-1"}, wanted: true, change: add},
		"joined":                     {pool: named, members: ours, wanted: true, done: true},
		"leaving":                    {pool: named, members: others + ", " + ours, change: "DELETE " + members + "/m-1"},
		"left":                       {pool: named, members: others, done: true},
		"a busy balancer":            {pool: named, status: "update_pending", wanted: true},
		"another change came first":  {pool: named, post: `409 {"errors": [{"code": "load_balancer_update_conflict", "message": "busy"}]}`, wanted: true, change: add},
		"a failed balancer":          {pool: named, status: "failed", wanted: true, rejection: "its status is failed"},
		"joining a missing balancer": {pool: Pool{Balancer: "gone"}, wanted: true, rejection: "no load balancer gone"},
		"leaving a missing balancer": {pool: Pool{Balancer: "gone"}, done: true},
		"joining a missing pool":     {pool: Pool{Balancer: "api", Pool: "gone"}, wanted: true, rejection: "no such pool"},
		"leaving a missing pool":     {pool: Pool{Balancer: "api", Pool: "gone"}, done: true},
	} {
		t.Run(name, func(t *testing.T) {
			client, changes := scripted(t, map[string]string{
				"GET /load_balancers":                fmt.Sprintf(`{"load_balancers": [{"id": "lb-1", "name": "api", "provisioning_status": %q, "pools": [{"id": "pool-1", "name": "kube"}]}]}`, cmp.Or(tc.status, "active")),
				"GET /load_balancers/lb-1/listeners": `{"listeners": [{"port": 443}, {"port": 6443, "default_pool": {"id": "pool-1"}}]}`,
				"GET " + members:                     `{"members": [` + tc.members + `]}`,
				"POST " + members:                    tc.post,
			})
			progress, err := SetMembership(t.Context(), client, []Pool{tc.pool}, "192.0.2.5", tc.wanted)
			if fc.WantError(t, err, tc.rejection); progress.Done != tc.done || strings.Join(changes(), "\n") != tc.change {
				t.Errorf("got %+v after %q", progress, changes())
			}
		})
	}
}

func TestTaggingCanFailWithTheStatus200(t *testing.T) {
	client, _ := scripted(t, map[string]string{"POST /v3/tags/attach": `{"results": [{"resource_id": "crn", "is_error": true, "message": "not yet indexed"}]}`})
	fc.WantError(t, AttachTags(t.Context(), client, "crn", []string{"a:b"}), "not yet indexed")
}

func TestUsersTextStaysInItsPlaceInAURL(t *testing.T) {
	if got := Path("subnets", "a/../b?c"); got != "/subnets/a%2F..%2Fb%3Fc" {
		t.Errorf("the path is %s", got)
	}
	for _, region := range []string{"", "example.com/", "us-south.example.com#"} {
		if _, err := NewVPC(cloud.Account{}, nil, "", region); err == nil || cloud.KindOf(err) != cloud.InvalidConfig {
			t.Errorf("the region %q gave %v", region, err)
		}
	}
}
