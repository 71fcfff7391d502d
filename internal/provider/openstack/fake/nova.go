package fake

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// Server is a server, with the request that created it.
type Server struct {
	Request
	ID, Status, Task, Fault, Group string
	Launched                       bool
	Microversion, Reboots          int
}

// Request is the body of a create.
type Request struct {
	Name, ImageRef, FlavorRef string
	KeyName                   string `json:"key_name"`
	Zone                      string `json:"availability_zone"`
	ConfigDrive               bool   `json:"config_drive"`
	UserData                  []byte `json:"user_data"`
	Metadata                  map[string]string
	Tags                      []string
	Networks                  []struct{ Port string }
	Devices                   []servers.BlockDevice `json:"block_device_mapping_v2"`
}

// DisabledZone has no host that is enabled.
const DisabledZone = "disabled"

type group struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Policies []string `json:"policies"`
	Members  []string `json:"members"`
}

var flavors = []object{
	{"id": "1", "name": "m1.tiny", "vcpus": 1, "ram": 512, "disk": 1},
	{"id": "2", "name": "m1.large.old", "vcpus": 2, "ram": 2048, "disk": 20},
	{"id": "3", "name": "m1.medium", "vcpus": 2, "ram": 4096, "disk": 40},
	{"id": "4", "name": "m1.large", "vcpus": 4, "ram": 8192, "disk": 80},
}

func (f *Fake) routeNova() {
	const base = " /compute/v2.1"
	onServer := func(handler func(http.ResponseWriter, *http.Request, *Server)) http.HandlerFunc {
		return withItem(f.Servers, "itemNotFound", handler)
	}
	f.handle("GET"+base+"/flavors/detail", func(w http.ResponseWriter, r *http.Request) { list(w, r, "flavors", flavors) })
	f.handle("GET"+base+"/flavors/{id}/os-extra_specs", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, object{"extra_specs": object{"pci_passthrough:alias": "nvidia-a10:2,nic:1"}})
	})
	f.handle("POST"+base+"/servers", f.createServer)
	f.handle("GET"+base+"/servers/detail", func(w http.ResponseWriter, r *http.Request) {
		var views []object
		for _, s := range f.Servers.Listed(nil) {
			named, _ := regexp.MatchString(r.FormValue("name"), s.Name)
			// Before 2.26 the filter on tags is ignored.
			if named && s.Status != "SOFT_DELETED" && (minorVersion(r) < 26 || hasTags(r, s.Tags)) {
				views = append(views, f.view(r, s))
			}
		}
		list(w, r, "servers", views)
	})
	f.handle("GET"+base+"/servers/{id}", onServer(func(w http.ResponseWriter, r *http.Request, s *Server) {
		fakecloud.JSON(w, http.StatusOK, object{"server": f.view(r, s)})
	}))
	f.handle("DELETE"+base+"/servers/{id}", onServer(func(w http.ResponseWriter, _ *http.Request, s *Server) {
		if f.SoftDelete && s.Launched {
			s.Status = "SOFT_DELETED"
		} else {
			f.startDelete(s)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	f.handle("POST"+base+"/servers/{id}/action", onServer(f.act))
	f.handle("POST"+base+"/servers/{id}/metadata", onServer(func(w http.ResponseWriter, r *http.Request, s *Server) {
		var body struct{ Metadata map[string]string }
		if fakecloud.Decode(w, r, &body) {
			maps.Copy(s.Metadata, body.Metadata)
			fakecloud.JSON(w, http.StatusOK, object{"metadata": s.Metadata})
		}
	}))
	f.handle("DELETE"+base+"/servers/{id}/metadata/{key}", onServer(func(w http.ResponseWriter, r *http.Request, s *Server) {
		delete(s.Metadata, r.PathValue("key"))
		w.WriteHeader(http.StatusNoContent)
	}))
	f.handle("PUT"+base+"/servers/{id}/tags", onServer(func(w http.ResponseWriter, r *http.Request, s *Server) {
		var body struct{ Tags []string }
		if fakecloud.Decode(w, r, &body) {
			s.Tags = body.Tags
			fakecloud.JSON(w, http.StatusOK, object{"tags": s.Tags})
		}
	}))

	f.handle("GET"+base+"/os-server-groups", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, object{"server_groups": f.groups.All(nil)})
	})
	f.handle("POST"+base+"/os-server-groups", func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Group group `json:"server_group"`
		}
		if !fakecloud.Decode(w, r, &body) {
			return
		}
		if len(body.Group.Policies) != 1 || minorVersion(r) >= 64 {
			reject(w, http.StatusBadRequest, "badRequest", "Invalid input for field/attribute server_group.")
			return
		}
		body.Group.ID = f.newID()
		fakecloud.JSON(w, http.StatusOK, object{"server_group": f.groups.Add(body.Group.ID, &body.Group)})
	})
	f.handle("DELETE"+base+"/os-server-groups/{id}", withItem(f.groups, "itemNotFound", func(w http.ResponseWriter, _ *http.Request, g *group) {
		f.groups.Remove(g.ID)
		w.WriteHeader(http.StatusNoContent)
	}))
}

func (f *Fake) createServer(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Server Request
		Hints  struct{ Group string } `json:"os:scheduler_hints"`
	}
	if !fakecloud.Decode(w, r, &body) {
		return
	}
	s := &Server{Request: body.Server, Status: "BUILD", Group: body.Hints.Group, Microversion: minorVersion(r)}
	if status, message := f.checkServer(s); status != 0 {
		reject(w, status, "computeFault", message)
		return
	}
	s.ID = f.newID()
	f.Servers.Add(s.ID, s)
	if g := f.groups.Get(s.Group); g != nil {
		g.Members = append(g.Members, s.ID)
	}
	for _, device := range s.Devices {
		if volume := f.Volumes.Get(device.UUID); volume != nil {
			volume.Status = "reserved"
		}
	}
	f.After(12*time.Second, func() { f.build(s) })
	fakecloud.JSON(w, http.StatusAccepted, object{"server": object{"id": s.ID, "adminPass": "generated"}})
}

func (f *Fake) checkServer(s *Server) (status int, message string) {
	boots := s.ImageRef == ImageID
	for _, device := range s.Devices {
		volume := f.Volumes.Get(device.UUID)
		if device.SourceType == servers.SourceVolume && (volume == nil || volume.Status != "available") {
			return http.StatusBadRequest, "Invalid volume: status must be 'available'"
		}
		boots = boots || (device.BootIndex == 0 && volume != nil && volume.ImageRef != "")
	}
	for _, network := range s.Networks {
		if port := f.Ports.Get(network.Port); port == nil {
			return http.StatusBadRequest, "Port id " + network.Port + " could not be found."
		} else if port.DeviceID != "" {
			return http.StatusConflict, "Port " + port.ID + " is still in use."
		}
	}
	encoded := base64.StdEncoding.EncodeToString(s.UserData)
	switch {
	case s.Microversion > 96:
		return http.StatusNotAcceptable, "Version is not supported by the API. Minimum is 2.1 and maximum is 2.96."
	case len(s.Networks) == 0, len(s.Tags) > 0 && s.Microversion < 52,
		slices.ContainsFunc(s.Tags, func(tag string) bool { return len(tag) > 60 || strings.ContainsAny(tag, "/,") }):
		return http.StatusBadRequest, "Invalid input for field/attribute server."
	case len(encoded) > 65535:
		return http.StatusBadRequest, "Invalid input for field/attribute user_data. Value: " + encoded + " is too long"
	case !boots, len(s.Devices) > 0 && !slices.ContainsFunc(s.Devices, func(d servers.BlockDevice) bool { return d.BootIndex == 0 }):
		return http.StatusBadRequest, "Block Device Mapping is Invalid: Boot sequence for the instance and image/block device mapping combination is not valid."
	case !slices.ContainsFunc(flavors, func(flavor object) bool { return flavor["id"] == s.FlavorRef }):
		return http.StatusBadRequest, "Flavor " + s.FlavorRef + " could not be found."
	case s.Zone == DisabledZone:
		// As Nova 2025.1 was seen to answer.
		return http.StatusBadRequest, "The requested availability zone is not available"
	case s.KeyName != "" && s.KeyName != "admin":
		return http.StatusBadRequest, "Invalid key_name provided."
	case s.Group != "" && f.groups.Get(s.Group) == nil:
		return http.StatusBadRequest, "Instance group " + s.Group + " could not be found."
	case f.OverQuota:
		return http.StatusForbidden, "Quota exceeded for cores: Requested 4, but already used 20 of 20 cores"
	}
	return 0, ""
}

// build binds ports only once a host is found, so until then nothing stops a second server from asking for them.
func (f *Fake) build(s *Server) {
	if s.Task != "" {
		return
	}
	if f.Full {
		s.Status, s.Fault = "ERROR", "No valid host was found. There are not enough hosts available."
		return
	}
	s.Status, s.Launched = "ACTIVE", true
	for _, network := range s.Networks {
		if port := f.Ports.Get(network.Port); port != nil && port.DeviceID == "" {
			port.DeviceID = s.ID
		} else {
			s.Status, s.Launched, s.Fault = "ERROR", false, "Build of instance aborted: Failed to allocate the network(s)."
		}
	}
	for _, device := range s.Devices {
		if volume := f.Volumes.Get(device.UUID); volume != nil {
			volume.Status, volume.Attachments = "in-use", []object{{"server_id": s.ID}}
		}
	}
}

func (f *Fake) startDelete(s *Server) {
	s.Task = "deleting"
	f.After(4*time.Second, func() { f.Remove(s) })
}

// Remove ends a server. It leaves the ports that were created for it, and volumes that it never attached. The caller
// must have the lock.
func (f *Fake) Remove(s *Server) {
	f.Servers.Remove(s.ID)
	if g := f.groups.Get(s.Group); g != nil {
		// Nova 2025.1 was seen to list a deleted server in its group for a while longer.
		f.After(time.Minute, func() { g.Members = slices.DeleteFunc(g.Members, func(id string) bool { return id == s.ID }) })
	}
	for _, port := range f.Ports.All(func(p *Port) bool { return p.DeviceID == s.ID }) {
		port.DeviceID = ""
	}
	for _, device := range s.Devices {
		if volume := f.Volumes.Get(device.UUID); volume != nil {
			attached := volume.Status == "in-use"
			if volume.Status, volume.Attachments = "available", nil; attached && device.DeleteOnTermination {
				f.deleteVolume(volume)
			}
		}
	}
	s.Devices = nil
}

// Plant creates a running server, on a port of its own if withPort is true. The caller must have the lock.
func (f *Fake) Plant(request Request, withPort bool) *Server {
	s := &Server{ID: f.newID(), Status: "ACTIVE", Launched: true, Request: Request{Name: request.Name, Tags: request.Tags, Metadata: map[string]string{}}}
	maps.Copy(s.Metadata, request.Metadata)
	if withPort {
		port := f.addPort(&Port{Name: request.Name + "-0", NetworkID: "private-net", DeviceID: s.ID})
		f.addFloatingIP(&FloatingIP{PortID: port.ID})
	}
	return f.Servers.Add(s.ID, s)
}

func (f *Fake) act(w http.ResponseWriter, r *http.Request, s *Server) {
	var body map[string]any
	if !fakecloud.Decode(w, r, &body) {
		return
	}
	reboot, _ := body["reboot"].(map[string]any)
	_, forceDelete := body["forceDelete"]
	switch {
	case body["os-getConsoleOutput"] != nil:
		// https://docs.openstack.org/api-ref/compute/#show-console-output-os-getconsoleoutput-action
		fakecloud.JSON(w, http.StatusOK, object{"output": "Booting " + s.Name})
		return
	case forceDelete:
		f.startDelete(s)
	case s.Task == "" && reboot != nil && (s.Status == "ACTIVE" || (s.Status == "SHUTOFF" && reboot["type"] == "HARD")):
		s.Status, s.Reboots = "HARD_REBOOT", s.Reboots+1
		f.After(5*time.Second, func() { s.Status = "ACTIVE" })
	default:
		reject(w, http.StatusConflict, "conflictingRequest", "Cannot act on the instance while it is in vm_state "+s.Status)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (f *Fake) view(r *http.Request, s *Server) object {
	addresses := map[string][]object{}
	for _, port := range f.Ports.All(func(p *Port) bool { return p.DeviceID == s.ID }) {
		for _, ip := range port.FixedIPs {
			addresses[port.NetworkID] = append(addresses[port.NetworkID], object{"addr": ip.IPAddress, "OS-EXT-IPS:type": "fixed"})
		}
		for _, ip := range f.FloatingIPs.All(func(ip *FloatingIP) bool { return ip.PortID == port.ID }) {
			addresses[port.NetworkID] = append(addresses[port.NetworkID], object{"addr": ip.Address, "OS-EXT-IPS:type": "floating"})
		}
	}
	view := object{
		"id": s.ID, "name": s.Name, "status": s.Status, "metadata": s.Metadata, "addresses": addresses, "image": "",
		"flavor": object{"id": s.FlavorRef}, "OS-EXT-STS:task_state": s.Task, "OS-EXT-AZ:availability_zone": cmp.Or(s.Zone, "nova"),
	}
	if i := slices.IndexFunc(flavors, func(flavor object) bool { return flavor["id"] == s.FlavorRef }); i >= 0 && minorVersion(r) >= 47 {
		view["flavor"] = object{"original_name": flavors[i]["name"]}
	}
	if minorVersion(r) >= 26 {
		view["tags"] = append([]string{}, s.Tags...)
	}
	if s.Launched {
		view["OS-SRV-USG:launched_at"] = "2024-01-02T03:04:05.000000"
	}
	if s.Status == "ERROR" {
		view["fault"] = object{"code": 500, "message": s.Fault}
	}
	return view
}
