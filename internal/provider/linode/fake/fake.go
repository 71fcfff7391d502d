// Package fake is a stateful fake of one account at Linode.
package fake

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// Request is a linodego.InstanceCreateOptions, with the interfaces that the SDK only encodes.
type Request struct {
	options
	Interfaces []linodego.InstanceConfigInterfaceCreateOptions `json:"interfaces"`
}

type (
	options linodego.InstanceCreateOptions
	object  = fakecloud.Object
	// Linode is an instance.
	Linode = fakecloud.Server[Request]
)

var catalogue = map[string]any{
	"regions/de-fra-2":           linodego.Region{ID: "de-fra-2", Capabilities: []string{"Linodes", "Metadata"}},
	"regions/us-old":             linodego.Region{ID: "us-old", Capabilities: []string{"Linodes"}},
	"images/linode/ubuntu24.04":  object{"id": "linode/ubuntu24.04", "capabilities": []string{"cloud-init"}},
	"images/private/1":           object{"id": "private/1", "capabilities": []string{}},
	"linode/types/g6-standard-4": linodego.LinodeType{ID: "g6-standard-4", VCPUs: 4, Memory: 8192, Disk: 163840},
	"linode/types/g1-gpu-rtx6000-2": linodego.LinodeType{
		ID: "g1-gpu-rtx6000-2", VCPUs: 16, Memory: 65536, Disk: 1310720, GPUs: 2,
		Price: &linodego.LinodePrice{Hourly: 3}, RegionPrices: []linodego.LinodeRegionPrice{{ID: "id-cgk", Hourly: 4}, {ID: "de-fra-2", Hourly: 3.5}},
	},
}

// Fake is the cloud. Its fields need its lock.
type Fake struct {
	*fakecloud.Hosting[Request]
	// Nodes are the entries of the NodeBalancer 7, in its config 8.
	Nodes *fakecloud.Table[linodego.NodeBalancerNode]
	tags  map[string]bool
}

// Start serves a new cloud on loopback.
func Start() *Fake {
	h := fakecloud.StartHosting[Request](fakecloud.Dialect{
		Prefix: "linode://", Unauthorized: "Invalid Token", NotFound: "Not found", Throttled: "Too Many Requests",
		Reject: func(w http.ResponseWriter, status int, reason string) {
			fakecloud.JSON(w, status, linodego.APIError{Errors: []linodego.APIErrorReason{{Reason: reason}}})
		},
	})
	f := &Fake{Hosting: h, Nodes: fakecloud.NewTable[linodego.NodeBalancerNode](h.Cloud, 0), tags: map[string]bool{}}
	f.routeInstances()
	f.routeTags()
	f.routeBalancer()
	f.Handle("GET /v4/linode/types", func(w http.ResponseWriter, r *http.Request) {
		page(w, r, []any{catalogue["linode/types/g6-standard-4"], catalogue["linode/types/g1-gpu-rtx6000-2"]})
	})
	f.Handle("GET /v4/", func(w http.ResponseWriter, r *http.Request) {
		if item := catalogue[strings.TrimPrefix(r.URL.Path, "/v4/")]; item != nil {
			fakecloud.JSON(w, http.StatusOK, item)
		} else {
			f.Missing(w)
		}
	})
	return f
}

// SideResources describes the tags that belong to single machines and pools.
func (f *Fake) SideResources() []string {
	return fakecloud.Read(f.Cloud, func() []string { return fakecloud.SpentTags(f.tags) })
}

// Members returns a providerID for each entry of the NodeBalancer, or its address if no instance has that.
func (f *Fake) Members() []string {
	return fakecloud.Read(f.Cloud, func() []string {
		return fakecloud.Render(f.Nodes.All(nil), func(node *linodego.NodeBalancerNode) string {
			if s := f.behind(node.Address); s != nil {
				return f.Prefix + s.ID
			}
			return node.Address
		})
	})
}

func (f *Fake) behind(address string) *Linode {
	for _, s := range f.Servers.All(nil) {
		if s.Request.PrivateIP && strings.HasPrefix(address, s.Address(privateNetwork)+":") {
			return s
		}
	}
	return nil
}

func rejectField(w http.ResponseWriter, field, reason string) {
	fakecloud.JSON(w, http.StatusBadRequest, linodego.APIError{Errors: []linodego.APIErrorReason{{Field: field, Reason: reason}}})
}

func page[T any](w http.ResponseWriter, r *http.Request, items []T) {
	shown, _ := fakecloud.Page(items, r.FormValue("page"))
	fakecloud.JSON(w, http.StatusOK, object{"data": shown, "pages": fakecloud.Pages(len(items)), "results": len(items)})
}

func (f *Fake) routeTags() {
	f.Handle("GET /v4/tags/{tag}", func(w http.ResponseWriter, r *http.Request) {
		tag := r.PathValue("tag")
		if !f.tags[tag] {
			f.Missing(w)
			return
		}
		carriers := f.Servers.All(func(s *Linode) bool { return slices.Contains(s.Tags, tag) })
		page(w, r, fakecloud.Render(carriers, func(s *Linode) object { return object{"type": "linode", "data": render(s)} }))
	})
	f.Handle("DELETE /v4/tags/{tag}", func(w http.ResponseWriter, r *http.Request) {
		delete(f.tags, r.PathValue("tag"))
		f.Untag(r.PathValue("tag"))
		fakecloud.JSON(w, http.StatusOK, object{})
	})
}

func (f *Fake) routeBalancer() {
	const nodes = "/v4/nodebalancers/7/configs/8/nodes"
	f.Handle("GET "+nodes, func(w http.ResponseWriter, r *http.Request) { page(w, r, f.Nodes.All(nil)) })
	save := func(w http.ResponseWriter, r *http.Request, node linodego.NodeBalancerNode) {
		switch {
		case !fakecloud.Decode(w, r, &node):
		case len(node.Label) < 3 || len(node.Label) > 32:
			rejectField(w, "label", "Length must be 3-32 characters")
		case f.behind(node.Address) == nil:
			rejectField(w, "address", "Must be a valid private IPv4 address")
		default:
			fakecloud.JSON(w, http.StatusOK, f.Nodes.Add(strconv.Itoa(node.ID), &node))
		}
	}
	f.Handle("POST "+nodes, func(w http.ResponseWriter, r *http.Request) { save(w, r, linodego.NodeBalancerNode{ID: f.Serial()}) })
	f.Handle("PUT "+nodes+"/{id}", func(w http.ResponseWriter, r *http.Request) { save(w, r, *f.Nodes.Get(r.PathValue("id"))) })
	f.Handle("DELETE "+nodes+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		f.Nodes.Remove(r.PathValue("id"))
		fakecloud.JSON(w, http.StatusOK, object{})
	})
}

// Backend describes the fake to a test, and closes it with that.
func (f *Fake) Backend(t *testing.T, config, badConfig string) cloudtest.Backend {
	backend := providertest.Hosted(t, f.Hosting, "LINODE_TOKEN", config, badConfig)
	backend.SideResources, backend.Members = f.SideResources, f.Members
	return backend
}
