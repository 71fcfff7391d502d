package fake

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// A Droplet shows no sign of being deleted until it is gone.
var statuses = map[fakecloud.Power]string{fakecloud.Building: "new", fakecloud.Off: "off", fakecloud.On: "active", fakecloud.Deleting: "active"}

const pendingEvent = "Droplet already has a pending event."

func render(d *Droplet) godo.Droplet {
	shown := godo.Droplet{
		ID: d.Number, Name: d.Name, Status: statuses[d.Power], Tags: d.Tags, SizeSlug: d.Request.Size, Region: &godo.Region{Slug: d.Request.Region}, Networks: &godo.Networks{},
	}
	if d.Power != fakecloud.Building {
		shown.Networks.V4 = []godo.NetworkV4{{Type: "public", IPAddress: d.Address("203.0.113.")}, {Type: "private", IPAddress: d.Address("10.114.0.")}}
		if d.Request.IPv6 {
			shown.Networks.V6 = []godo.NetworkV6{{Type: "public", IPAddress: d.Address("2001:0DB8:0000:0000:0000:0000:0000:")}}
		}
	}
	return shown
}

func (f *Fake) routeDroplets() {
	f.Handle("POST /v2/droplets", f.create)
	f.Handle("GET /v2/droplets", func(w http.ResponseWriter, r *http.Request) {
		tag, gpus := r.FormValue("tag_name"), r.FormValue("type") == "gpus"
		if tag != "" && gpus {
			reject(w, http.StatusBadRequest, "tag_name can not be combined with type")
			return
		}
		listed := slices.DeleteFunc(f.Tagged(tag), func(d *Droplet) bool { return strings.HasPrefix(d.Request.Size, "gpu-") != gpus })
		page(w, r, "droplets", fakecloud.Render(listed, render))
	})
	f.HandleServer("GET /v2/droplets/{id}", func(w http.ResponseWriter, _ *http.Request, d *Droplet) {
		fakecloud.JSON(w, http.StatusOK, object{"droplet": render(d)})
	})
	f.HandleServer("DELETE /v2/droplets/{id}", func(w http.ResponseWriter, _ *http.Request, d *Droplet) {
		if d.Busy {
			unprocessable(w, pendingEvent)
			return
		}
		f.Destroy(d)
		w.WriteHeader(http.StatusNoContent)
	})
	f.HandleServer("POST /v2/droplets/{id}/actions", func(w http.ResponseWriter, r *http.Request, d *Droplet) {
		var action godo.Action
		switch {
		case !fakecloud.Decode(w, r, &action):
		case d.Busy:
			unprocessable(w, pendingEvent)
		case action.Type != map[fakecloud.Power]string{fakecloud.On: "power_cycle", fakecloud.Off: "power_on"}[d.Power]:
			unprocessable(w, "Droplet is currently "+statuses[d.Power])
		default:
			f.Restart(d)
			fakecloud.JSON(w, http.StatusCreated, object{"action": action})
		}
	})
	f.Handle("GET /v2/actions/{id}", func(w http.ResponseWriter, r *http.Request) {
		fakecloud.JSON(w, http.StatusOK, object{"action": godo.Action{Type: "create", Status: f.actions[r.PathValue("id")]}})
	})
}

func (f *Fake) unknownKey(given any) bool {
	return !slices.ContainsFunc(f.Keys, func(key godo.Key) bool { return given == float64(key.ID) || given == key.Fingerprint })
}

func (f *Fake) create(w http.ResponseWriter, r *http.Request) {
	var request Request
	switch {
	case !fakecloud.Decode(w, r, &request):
	case request.Image != "ubuntu-24-04-x64" && request.Image != float64(SnapshotID):
		unprocessable(w, "You specified an invalid image for Droplet creation.")
	case !slices.ContainsFunc(sizes, func(size godo.Size) bool { return size.Slug == request.Size }):
		unprocessable(w, "You specified an invalid size for Droplet creation.")
	case slices.ContainsFunc(request.SSHKeys, f.unknownKey):
		unprocessable(w, "These are invalid key identifiers for Droplet creation.")
	case slices.ContainsFunc(request.Tags, func(tag string) bool { return !tagFormat.MatchString(tag) }):
		unprocessable(w, "a tag's name is invalid")
	case len(request.UserData) > 64<<10:
		unprocessable(w, "user_data is too long")
	case f.OverQuota:
		unprocessable(w, "creating this/these droplet(s) will exceed your droplet limit")
	case f.Full:
		unprocessable(w, "Size is not available in this region.")
	default:
		if len(request.SSHKeys) == 0 {
			f.RootPasswordsMailed++
		}
		for _, tag := range request.Tags {
			f.tags[tag] = true
		}
		d, action := f.Build(Droplet{Name: request.Name, Tags: slices.Clone(request.Tags), Request: request, UserData: []byte(request.UserData)}), f.Serial()
		if f.actions[strconv.Itoa(action)] = "completed"; f.FailBuilds {
			f.actions[strconv.Itoa(action)] = "errored"
		}
		fakecloud.JSON(w, http.StatusAccepted, object{"droplet": render(d), "links": godo.Links{Actions: []godo.LinkAction{{ID: action, Rel: "create"}}}})
	}
}
