// Package fake is a stateful fake of one team at DigitalOcean.
package fake

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// What the fake has from the start. The second load balancer selects by tag.
const (
	BalancerID       = "4de7ac8b-495b-4884-9a69-1050c6793cd6"
	TaggedBalancerID = "5de7ac8b-495b-4884-9a69-1050c6793cd6"
	KeyID            = 512
	Fingerprint      = "3b:16:bf:e4:8b:00:8b:b8:59:8c:a9:d3:f0:19:45:fa"
	SnapshotID       = 7555
)

// Request is a godo.DropletCreateRequest, with the fields that the SDK can only encode as they are on the wire.
type Request struct {
	godo.DropletCreateRequest
	Image   any                   `json:"image"`
	SSHKeys []any                 `json:"ssh_keys"`
	Volumes []struct{ ID string } `json:"volumes"`
}

type (
	object = fakecloud.Object
	// Droplet is an instance.
	Droplet = fakecloud.Server[Request]
)

var (
	tagFormat = regexp.MustCompile(`^[a-zA-Z0-9_:-]{1,255}$`)
	sizes     = []godo.Size{
		{Slug: "s-1vcpu-1gb", Vcpus: 1, Memory: 1024, Disk: 25},
		{Slug: "s-2vcpu-4gb", Vcpus: 2, Memory: 4096, Disk: 80},
		{Slug: "gpu-mi300x1-192gb", Vcpus: 20, Memory: 245760, Disk: 720, GPUInfo: &godo.GPUInfo{Count: 1, Model: "amd_mi300x"}},
		{Slug: "s-4vcpu-8gb", Vcpus: 4, Memory: 8192, Disk: 160, PriceHourly: 0.07143},
	}
)

// Fake is the cloud. Its fields need its lock.
type Fake struct {
	*fakecloud.Hosting[Request]
	// RootPasswordsMailed counts the Droplets that were created without an SSH key.
	RootPasswordsMailed int
	Keys                []godo.Key
	// KeepsTags stands for a token without the scope tag:delete.
	KeepsTags bool

	tags    map[string]bool
	actions map[string]string
}

// Start serves a new cloud on loopback.
func Start() *Fake {
	f := &Fake{
		Hosting: fakecloud.StartHosting[Request](fakecloud.Dialect{
			Prefix: "digitalocean://", Reject: reject, Unauthorized: "Unable to authenticate you",
			NotFound: "The resource you were accessing could not be found.", Throttled: "API Rate limit exceeded.",
		}),
		Keys: []godo.Key{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}, {ID: KeyID, Name: "admin", Fingerprint: Fingerprint}},
		tags: map[string]bool{}, actions: map[string]string{},
	}
	f.routeDroplets()
	f.routeTags()
	f.routeBalancers()
	f.Handle("GET /v2/sizes", func(w http.ResponseWriter, r *http.Request) { page(w, r, "sizes", sizes) })
	f.Handle("GET /v2/account/keys", func(w http.ResponseWriter, r *http.Request) { page(w, r, "ssh_keys", f.Keys) })
	f.Handle("POST /v2/account/keys", func(w http.ResponseWriter, r *http.Request) {
		if key := (godo.Key{ID: 600 + f.Serial()}); fakecloud.Decode(w, r, &key) {
			f.Keys = append(f.Keys, key)
			fakecloud.JSON(w, http.StatusCreated, object{"ssh_key": key})
		}
	})
	return f
}

// SideResources describes the tags that belong to single machines and pools.
func (f *Fake) SideResources() []string {
	return fakecloud.Read(f.Cloud, func() []string { return fakecloud.SpentTags(f.tags) })
}

func reject(w http.ResponseWriter, status int, message string) {
	fakecloud.JSON(w, status, object{"id": strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_"), "message": message})
}

func unprocessable(w http.ResponseWriter, message string) {
	reject(w, http.StatusUnprocessableEntity, message)
}

func page[T any](w http.ResponseWriter, r *http.Request, key string, items []T) {
	shown, next := fakecloud.Page(items, r.FormValue("page"))
	var links godo.Links
	if next != "" {
		links.Pages = &godo.Pages{Next: "http://" + r.Host + r.URL.Path + "?page=" + next}
	}
	fakecloud.JSON(w, http.StatusOK, object{key: shown, "links": links, "meta": godo.Meta{Total: len(items)}})
}

func (f *Fake) routeTags() {
	f.Handle("POST /v2/tags", func(w http.ResponseWriter, r *http.Request) {
		var tag godo.Tag
		switch {
		case !fakecloud.Decode(w, r, &tag):
		case !tagFormat.MatchString(tag.Name):
			unprocessable(w, "the tag's name is invalid")
		default:
			f.tags[tag.Name] = true
			fakecloud.JSON(w, http.StatusCreated, object{"tag": tag})
		}
	})
	handle := func(pattern string, handler func(http.ResponseWriter, *http.Request, string)) {
		f.Handle(pattern, func(w http.ResponseWriter, r *http.Request) {
			if tag := r.PathValue("tag"); f.tags[tag] {
				handler(w, r, tag)
			} else {
				f.Missing(w)
			}
		})
	}
	handle("GET /v2/tags/{tag}", func(w http.ResponseWriter, _ *http.Request, tag string) {
		fakecloud.JSON(w, http.StatusOK, object{"tag": godo.Tag{Name: tag, Resources: &godo.TaggedResources{Count: f.Carriers(tag)}}})
	})
	handle("DELETE /v2/tags/{tag}", func(w http.ResponseWriter, _ *http.Request, tag string) {
		if f.KeepsTags {
			reject(w, http.StatusForbidden, "You are not authorized to perform this operation")
			return
		}
		delete(f.tags, tag)
		f.Untag(tag)
		w.WriteHeader(http.StatusNoContent)
	})
	handle("/v2/tags/{tag}/resources", func(w http.ResponseWriter, r *http.Request, tag string) {
		var request godo.TagResourcesRequest
		if !fakecloud.Decode(w, r, &request) {
			return
		}
		for _, resource := range request.Resources {
			if d := f.Servers.Get(resource.ID); d != nil && resource.Type == "droplet" {
				if d.Tags = slices.DeleteFunc(d.Tags, func(t string) bool { return t == tag }); r.Method == http.MethodPost {
					d.Tags = append(d.Tags, tag)
				}
			}
		}
		w.WriteHeader(http.StatusNoContent)
	})
}

func (f *Fake) routeBalancers() {
	f.Handle("GET /v2/load_balancers/{id}", func(w http.ResponseWriter, r *http.Request) {
		switch id := r.PathValue("id"); id {
		case BalancerID:
			members := fakecloud.Render(f.InBalancer(), func(d *Droplet) int { return d.Number })
			fakecloud.JSON(w, http.StatusOK, object{"load_balancer": godo.LoadBalancer{ID: id, DropletIDs: members}})
		case TaggedBalancerID:
			fakecloud.JSON(w, http.StatusOK, object{"load_balancer": godo.LoadBalancer{ID: id, Tag: "web"}})
		default:
			f.Missing(w)
		}
	})
	f.Handle("/v2/load_balancers/"+BalancerID+"/droplets", func(w http.ResponseWriter, r *http.Request) {
		var request godo.LoadBalancer
		if !fakecloud.Decode(w, r, &request) {
			return
		}
		for _, id := range request.DropletIDs {
			d := f.Servers.Get(strconv.Itoa(id))
			if d == nil {
				unprocessable(w, "some of the specified Droplets don't exist")
				return
			}
			d.Balanced = r.Method == http.MethodPost
		}
		w.WriteHeader(http.StatusNoContent)
	})
}

// Backend describes the fake to a test, and closes it with that.
func (f *Fake) Backend(t *testing.T, config, badConfig string) cloudtest.Backend {
	backend := providertest.Hosted(t, f.Hosting, "DIGITALOCEAN_TOKEN", config, badConfig)
	backend.SideResources = f.SideResources
	return backend
}
