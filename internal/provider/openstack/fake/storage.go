package fake

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// Volume is a Cinder volume.
type Volume struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Status      string            `json:"status"`
	Size        int               `json:"size"`
	Type        string            `json:"volume_type"`
	Zone        string            `json:"availability_zone"`
	ImageRef    string            `json:"imageRef,omitempty"`
	Metadata    map[string]string `json:"metadata"`
	Attachments []object          `json:"attachments"`
}

var images = []map[string]string{
	{"id": "11111111-0000-4000-8000-000000000000", "name": "ubuntu", "status": "deactivated"},
	{"id": ImageID, "name": "ubuntu", "status": "active", "architecture": "aarch64"},
	{"id": "11111111-0000-4000-8000-000000000002", "name": "twin", "status": "active"},
	{"id": "11111111-0000-4000-8000-000000000003", "name": "twin", "status": "active"},
}

// routeStorage serves Glance and Cinder.
func (f *Fake) routeStorage() {
	f.handle("GET /image/v2/images", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, "images", slices.DeleteFunc(slices.Clone(images), func(image map[string]string) bool {
			return !matches(r, "name", image["name"], "status", image["status"])
		}))
	})
	f.handle("GET /image/v2/images/{id}", func(w http.ResponseWriter, r *http.Request) {
		if i := slices.IndexFunc(images, func(image map[string]string) bool { return image["id"] == r.PathValue("id") }); i >= 0 {
			fakecloud.JSON(w, http.StatusOK, images[i])
		} else {
			http.Error(w, "404 Not Found\n\nNo image found with ID "+r.PathValue("id"), http.StatusNotFound)
		}
	})

	const path = " /volume/v3/" + ProjectID + "/volumes"
	f.handle("GET"+path+"/detail", func(w http.ResponseWriter, r *http.Request) {
		// The filter is written as a Python dictionary.
		key, value, _ := strings.Cut(strings.Trim(r.FormValue("metadata"), "{'}"), "':'")
		list(w, r, "volumes", f.Volumes.All(func(v *Volume) bool { return v.Metadata[key] == value }))
	})
	f.handle("POST"+path, f.createVolume)
	f.handle("DELETE"+path+"/{id}", withItem(f.Volumes, "itemNotFound", func(w http.ResponseWriter, _ *http.Request, v *Volume) {
		if v.Status != "available" && v.Status != "error" {
			reject(w, http.StatusBadRequest, "badRequest", "Invalid volume: Volume status must be available or error, and must not be attached.")
			return
		}
		f.deleteVolume(v)
		w.WriteHeader(http.StatusAccepted)
	}))
}

func (f *Fake) createVolume(w http.ResponseWriter, r *http.Request) {
	v := &Volume{ID: f.newID(), Status: "creating"}
	switch {
	case !fakecloud.Decode(w, r, &struct{ Volume *Volume }{v}):
	case v.Size > 1000:
		w.Header().Set("Retry-After", "0")
		reject(w, http.StatusRequestEntityTooLarge, "overLimit", "VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota.")
	case v.Type != "" && v.Type != "ssd":
		reject(w, http.StatusNotFound, "itemNotFound", "Volume type with name "+v.Type+" could not be found.")
	default:
		f.After(7*time.Second, func() {
			if v.Status = "available"; f.FullVolumes {
				v.Status = "error"
			}
		})
		fakecloud.JSON(w, http.StatusAccepted, object{"volume": f.Volumes.Add(v.ID, v)})
	}
}

func (f *Fake) deleteVolume(v *Volume) {
	v.Status = "deleting"
	f.After(4*time.Second, func() { f.Volumes.Remove(v.ID) })
}
