// Package fake is a stateful fake of one project in Hetzner Cloud.
package fake

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// The IDs of the network "private", the firewall "nodes", the SSH key "admin", a snapshot, and the load balancer "api".
const (
	NetworkID = iota + 11
	FirewallID
	KeyID
	SnapshotID
	BalancerID
)

type (
	object = fakecloud.Object
	// Server has its labels in Tags, as "key=value".
	Server = fakecloud.Server[schema.ServerCreateRequest]
)

var serverTypes = []schema.ServerType{
	{ID: 1, Name: "cx33", Cores: 4, Memory: 8, Disk: 80, Architecture: "x86"},
	{ID: 2, Name: "cax21", Cores: 4, Memory: 8, Disk: 80, Architecture: "arm", Prices: []schema.PricingServerTypePrice{
		{Location: "fsn1", PriceHourly: schema.Price{Net: "0.0104000000", Gross: "0.0123760000000000"}},
		{Location: "hel1", PriceHourly: schema.Price{Net: "0.0200000000", Gross: "0.0238000000000000"}},
	}},
}

// Fake is the cloud. Its fields need its lock.
type Fake struct {
	*fakecloud.Hosting[schema.ServerCreateRequest]
	// MaxPageSize is 50 in the real cloud.
	MaxPageSize int
	// RootPasswordsMailed counts the servers that were created without an SSH key.
	RootPasswordsMailed int
	Keys                []schema.SSHKey
	// PrivateTargets says of each target whether it is reached over the private network.
	PrivateTargets map[string]bool
	// Hetzner does not say when a placement group learns that a server is deleted. With StaleGroups a group goes on
	// listing it, and with StaleGroupsInUse that also keeps the group from being deleted.
	StaleGroups, StaleGroupsInUse bool

	groups       *fakecloud.Table[schema.PlacementGroup]
	actions      *fakecloud.Table[schema.Action]
	balancerBusy bool
}

// Start serves a new cloud on loopback.
func Start() *Fake {
	h := fakecloud.StartHosting[schema.ServerCreateRequest](fakecloud.Dialect{
		Prefix: "hcloud://", Reject: reject, Unauthorized: "unauthorized: unable to authenticate", NotFound: "not_found: resource not found",
		Throttled: "rate_limit_exceeded: limit of 3600 requests per hour reached",
	})
	f := &Fake{
		Hosting: h, MaxPageSize: fakecloud.PageSize, Keys: []schema.SSHKey{{ID: KeyID, Name: "admin"}}, PrivateTargets: map[string]bool{},
		groups: fakecloud.NewTable[schema.PlacementGroup](h.Cloud, 0), actions: fakecloud.NewTable[schema.Action](h.Cloud, 0),
	}
	f.routeServers()
	f.routeCatalogue()
	f.routeGroups()
	f.routeBalancer()
	return f
}

// SideResources describes the placement groups.
func (f *Fake) SideResources() []string {
	return fakecloud.Read(f.Cloud, func() []string { return f.groups.IDs("placement group ") })
}

// reject takes "code: message".
func reject(w http.ResponseWriter, status int, text string) {
	code, message, _ := strings.Cut(text, ": ")
	fakecloud.JSON(w, status, object{"error": object{"code": code, "message": message, "details": nil}})
}

func page[T any](f *Fake, w http.ResponseWriter, r *http.Request, key string, items []T) {
	number, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(r.FormValue("per_page"), "25"))
	size = min(size, f.MaxPageSize)
	end := min(number*size, len(items))
	paging := &schema.MetaPagination{Page: number, PerPage: size, TotalEntries: len(items)}
	if end < len(items) {
		paging.NextPage = number + 1
	}
	fakecloud.JSON(w, http.StatusOK, object{key: items[min((number-1)*size, end):end], "meta": schema.Meta{Pagination: paging}})
}

// catalogue serves a collection by name and by ID.
func catalogue[T any](f *Fake, singular string, items func() []T, identify func(T) (int64, string)) {
	f.Handle("GET /"+singular+"s", func(w http.ResponseWriter, r *http.Request) {
		page(f, w, r, singular+"s", slices.DeleteFunc(slices.Clone(items()), func(item T) bool {
			_, name := identify(item)
			return name != cmp.Or(r.FormValue("name"), name)
		}))
	})
	f.Handle("GET /"+singular+"s/{id}", func(w http.ResponseWriter, r *http.Request) {
		for _, item := range items() {
			if id, _ := identify(item); strconv.FormatInt(id, 10) == r.PathValue("id") {
				fakecloud.JSON(w, http.StatusOK, object{singular: item})
				return
			}
		}
		f.Missing(w)
	})
}

func (f *Fake) routeCatalogue() {
	catalogue(f, "server_type", func() []schema.ServerType { return serverTypes }, func(t schema.ServerType) (int64, string) { return t.ID, t.Name })
	catalogue(f, "network", func() []schema.Network {
		return []schema.Network{{ID: NetworkID, Name: "private", IPRange: "10.0.0.0/16"}}
	},
		func(n schema.Network) (int64, string) { return n.ID, n.Name })
	catalogue(f, "firewall", func() []schema.Firewall { return []schema.Firewall{{ID: FirewallID, Name: "nodes"}} },
		func(w schema.Firewall) (int64, string) { return w.ID, w.Name })
	catalogue(f, "ssh_key", func() []schema.SSHKey { return f.Keys }, func(k schema.SSHKey) (int64, string) { return k.ID, k.Name })
	catalogue(f, "action", func() []*schema.Action { return f.actions.All(nil) }, func(a *schema.Action) (int64, string) { return a.ID, "" })
	f.Handle("POST /ssh_keys", func(w http.ResponseWriter, r *http.Request) {
		var key schema.SSHKey
		switch {
		case !fakecloud.Decode(w, r, &key):
		case slices.ContainsFunc(f.Keys, func(k schema.SSHKey) bool { return k.Name == key.Name }):
			reject(w, http.StatusConflict, "uniqueness_error: SSH key not unique")
		default:
			key.ID = int64(100 + f.Serial())
			f.Keys = append(f.Keys, key)
			fakecloud.JSON(w, http.StatusCreated, schema.SSHKeyCreateResponse{SSHKey: key})
		}
	})
}

func (f *Fake) newAction() *schema.Action {
	id := f.Serial()
	return f.actions.Add(strconv.Itoa(id), &schema.Action{ID: int64(id), Status: "running"})
}

func (f *Fake) groupMembers(id int64) []int64 {
	return fakecloud.Render(f.Servers.All(func(s *Server) bool { return s.Request.PlacementGroup == id }), func(s *Server) int64 { return int64(s.Number) })
}

func (f *Fake) routeGroups() {
	f.Handle("GET /placement_groups", func(w http.ResponseWriter, r *http.Request) {
		key, value, _ := strings.Cut(r.FormValue("label_selector"), "=")
		page(f, w, r, "placement_groups", f.groups.All(func(g *schema.PlacementGroup) bool {
			if members := f.groupMembers(g.ID); !f.StaleGroups || len(members) > len(g.Servers) {
				g.Servers = members
			}
			return g.Labels[key] == value
		}))
	})
	f.Handle("POST /placement_groups", func(w http.ResponseWriter, r *http.Request) {
		var group schema.PlacementGroup
		switch {
		case !fakecloud.Decode(w, r, &group):
		case group.Type != "spread":
			rejectField(w, "type", "must be spread")
		default:
			group.ID = int64(f.Serial())
			fakecloud.JSON(w, http.StatusCreated, object{"placement_group": f.groups.Add(strconv.FormatInt(group.ID, 10), &group)})
		}
	})
	f.Handle("DELETE /placement_groups/{id}", func(w http.ResponseWriter, r *http.Request) {
		switch group := f.groups.Get(r.PathValue("id")); {
		case group == nil:
			f.Missing(w)
		case len(f.groupMembers(group.ID)) > 0, f.StaleGroupsInUse && len(group.Servers) > 0:
			reject(w, http.StatusUnprocessableEntity, "resource_in_use: placement group is still in use")
		default:
			f.groups.Remove(r.PathValue("id"))
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

func (f *Fake) routeBalancer() {
	catalogue(f, "load_balancer", func() []schema.LoadBalancer {
		return []schema.LoadBalancer{{ID: BalancerID, Name: "api", Targets: fakecloud.Render(f.InBalancer(), func(s *Server) schema.LoadBalancerTarget {
			return schema.LoadBalancerTarget{Type: "server", Server: &schema.LoadBalancerTargetServer{ID: int64(s.Number)}}
		})}}
	}, func(b schema.LoadBalancer) (int64, string) { return b.ID, b.Name })
	for action, member := range map[string]bool{"add_target": true, "remove_target": false} {
		f.Handle("POST /load_balancers/"+strconv.Itoa(BalancerID)+"/actions/"+action, func(w http.ResponseWriter, r *http.Request) {
			var target schema.LoadBalancerTarget
			if !fakecloud.Decode(w, r, &target) {
				return
			}
			switch s := f.Servers.Get(strconv.FormatInt(target.Server.ID, 10)); {
			case f.balancerBusy:
				reject(w, http.StatusLocked, "locked: load balancer is locked by another action")
			case s == nil || (!member && !s.Balanced):
				f.Missing(w)
			case member && s.Balanced:
				reject(w, http.StatusConflict, "target_already_defined: target is already added to the load balancer")
			case target.UsePrivateIP && len(s.Request.Networks) == 0:
				reject(w, http.StatusUnprocessableEntity, "server_not_attached_to_network: server is not attached to the network")
			default:
				f.balancerBusy, f.PrivateTargets[s.ID] = true, target.UsePrivateIP
				f.After(10*time.Second, func() { f.balancerBusy, s.Balanced = false, member })
				fakecloud.JSON(w, http.StatusCreated, object{"action": f.newAction()})
			}
		})
	}
}

// Backend describes the fake to a test, and closes it with that.
func (f *Fake) Backend(t *testing.T, config, badConfig string) cloudtest.Backend {
	backend := providertest.Hosted(t, f.Hosting, "HCLOUD_TOKEN", config, badConfig)
	backend.SideResources = f.SideResources
	return backend
}
