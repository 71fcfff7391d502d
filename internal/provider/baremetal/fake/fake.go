// Package fake is a stateful fake of a rack of servers with Redfish controllers.
package fake

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	fakehosts "github.com/remuda-io/remuda/internal/provider/internal/hostclaim/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	BMCPassword = "controller-password"
	Dell        = "Dell Inc."
	mediaHost   = "media.example"
	systemPath  = "/redfish/v1/Systems/1"
	managerPath = "/redfish/v1/Managers/1"
)

type object = map[string]any

// Rack is a web server and some management controllers, which follow DMTF's Redfish schemas.
type Rack struct {
	*fakecloud.Cloud
	Hosts   *fakehosts.Hosts
	Servers map[string]*Server
	files   map[string][]byte
}

type Server struct {
	*Rack
	// OnManager puts the drives where older controllers have them.
	OnManager, Dead bool
	// Vendor selects the habits that OpenStack's sushy and Ironic record for its controllers.
	Vendor string
	// Model and Firmware are the controller's.
	Model, Firmware string
	// PowerLag is how long the power still shows as off after it has been turned on.
	PowerLag        time.Duration
	Power, override string
	// Drives contains the image in each: CD and USB.
	Drives           map[string]string
	Installs, Resets int
	// Seed is what the installer found in the second drive.
	Seed []byte
}

func NewRack(size int) *Rack {
	r := &Rack{Cloud: fakecloud.New(), Hosts: &fakehosts.Hosts{}, Servers: map[string]*Server{}, files: map[string][]byte{}}
	for i := range size {
		name := fmt.Sprint("host-", i)
		r.Servers[name] = &Server{Rack: r, Power: "Off", override: "Disabled", Drives: map[string]string{"CD": "", "USB": ""}}
		r.Hosts.Add(name, v1beta1.HostSpec{Addresses: []string{fmt.Sprint("192.0.2.", i+1)}, Redfish: &v1beta1.HostRedfish{URL: "https://" + name + ".example" + systemPath}})
	}
	return r
}

func (r *Rack) Account() cloud.Account {
	return cloud.Account{
		Endpoint: "https://" + mediaHost + "/seeds/", Hosts: r.Hosts, HTTP: &http.Client{Transport: r},
		Secret: map[string][]byte{"username": []byte("admin"), "password": []byte(BMCPassword)},
	}
}

func (r *Rack) RoundTrip(request *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r.Do(func() {
		if server := r.Servers[strings.TrimSuffix(request.URL.Host, ".example")]; server != nil {
			server.serve(w, request)
		} else if _, exists := r.files[request.URL.String()]; request.Method == http.MethodPut {
			r.files[request.URL.String()], _ = io.ReadAll(request.Body)
			w.WriteHeader(http.StatusCreated)
		} else if request.Method == http.MethodDelete && exists {
			delete(r.files, request.URL.String())
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	return w.Result(), nil
}

func reject(w http.ResponseWriter, status int, id, message string) {
	fakecloud.JSON(w, status, object{"error": object{"code": "Base.1.8.GeneralError", "@Message.ExtendedInfo": []object{{"MessageId": "Base.1.8." + id, "Message": message}}}})
}

func link(path string) object { return object{"@odata.id": path} }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	mediaPath := systemPath + "/VirtualMedia"
	if s.OnManager {
		mediaPath = managerPath + "/VirtualMedia"
	}
	path := strings.TrimSuffix(r.URL.Path, "/")
	_, password, _ := r.BasicAuth()
	w.Header().Set("ETag", `W/"1"`)
	switch drive, isDrive := strings.CutPrefix(path, mediaPath+"/"); {
	case s.Dead:
		w.WriteHeader(http.StatusServiceUnavailable)
	case path == "/redfish/v1":
		fakecloud.JSON(w, http.StatusOK, object{"Systems": link("/redfish/v1/Systems")})
	case password != BMCPassword:
		reject(w, http.StatusUnauthorized, "NoValidSession", password)
	case r.Method == http.MethodPost && r.Header.Get("If-Match") != "":
		reject(w, http.StatusPreconditionFailed, "PreconditionFailed", "an action has no ETag")
	case path == "/redfish/v1/Systems":
		fakecloud.JSON(w, http.StatusOK, object{"Members": []object{link(systemPath)}, "Members@odata.count": 1})
	case path == managerPath:
		fakecloud.JSON(w, http.StatusOK, object{"@odata.id": path, "ManagerType": "BMC", "Model": s.Model, "FirmwareVersion": s.Firmware, "VirtualMedia": link(mediaPath)})
	case path == mediaPath:
		members := []object{}
		for name := range s.Drives {
			members = append(members, link(mediaPath+"/"+name))
		}
		fakecloud.JSON(w, http.StatusOK, object{"Members": members, "Members@odata.count": len(members)})
	case isDrive:
		s.serveDrive(w, r, drive)
	case path == systemPath+"/Actions/ComputerSystem.Reset":
		s.reset(w, r)
	case path == systemPath && r.Method == http.MethodPatch:
		var body struct {
			Boot struct{ BootSourceOverrideEnabled, BootSourceOverrideTarget string }
		}
		if fakecloud.Decode(w, r, &body) {
			s.override = body.Boot.BootSourceOverrideEnabled + "/" + body.Boot.BootSourceOverrideTarget
			w.WriteHeader(http.StatusNoContent)
		}
	case path == systemPath:
		enabled, target, _ := strings.Cut(s.override, "/")
		system := object{
			"@odata.id": path, "Manufacturer": s.Vendor, "PowerState": s.Power, "Links": object{"ManagedBy": []object{link(managerPath)}},
			"Boot": object{"BootSourceOverrideEnabled": enabled, "BootSourceOverrideTarget": cmp.Or(target, "None"), "BootSourceOverrideTarget@Redfish.AllowableValues": []string{"None", "Cd", "UsbCd"}},
			"Actions": object{"#ComputerSystem.Reset": object{
				"target": path + "/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": []string{"On", "ForceOff", "ForceRestart"},
			}},
		}
		if !s.OnManager {
			system["VirtualMedia"] = link(mediaPath)
		}
		fakecloud.JSON(w, http.StatusOK, system)
	default:
		reject(w, http.StatusNotFound, "ResourceMissingAtURI", path)
	}
}

// ConsoleDrive belongs to the remote console. It sorts first.
const ConsoleDrive = "0"

func (s *Server) describeDrive(path, name string) object {
	drive := object{"@odata.id": path, "MediaTypes": []string{"CD", "DVD"}, "Image": s.Drives[name], "Inserted": s.Drives[name] != ""}
	if name == "USB" {
		drive["MediaTypes"] = []string{"USBStick"}
	}
	if name == ConsoleDrive && s.Vendor == "Cisco" {
		drive["Name"] = "vKVM-Mapped vDVD"
	}
	if s.Vendor != "Lenovo" && (name != ConsoleDrive || s.Vendor != "OpenBMC") {
		drive["Actions"] = object{
			"#VirtualMedia.InsertMedia": object{"target": path + "/Actions/VirtualMedia.InsertMedia"},
			"#VirtualMedia.EjectMedia":  object{"target": path + "/Actions/VirtualMedia.EjectMedia"},
		}
	}
	return drive
}

func (s *Server) serveDrive(w http.ResponseWriter, r *http.Request, rest string) {
	name, _, _ := strings.Cut(rest, "/Actions/VirtualMedia.")
	var body struct {
		Image, TransferProtocolType string
		Inserted, WriteProtected    *bool
	}
	switch {
	case r.Method == http.MethodGet:
		fakecloud.JSON(w, http.StatusOK, s.describeDrive(r.URL.Path, name))
	case (r.Method == http.MethodPatch) != (s.Vendor == "Lenovo"):
		reject(w, http.StatusMethodNotAllowed, "OperationNotAllowed", r.Method)
	case !fakecloud.Decode(w, r, &body):
	case name == ConsoleDrive, s.Vendor == "Supermicro" && (body.Inserted != nil || body.WriteProtected != nil):
		reject(w, http.StatusBadRequest, "ActionParameterNotSupported", name)
	case s.Vendor == "OpenBMC" && body.Image != "" && body.TransferProtocolType == "":
		reject(w, http.StatusBadRequest, "ActionParameterMissing", "TransferProtocolType")
	case (body.Image != "") == (s.Drives[name] != ""):
		reject(w, http.StatusConflict, "ResourceInUse", s.Drives[name])
	case strings.Contains(body.Image, mediaHost) && s.files[body.Image] == nil:
		reject(w, http.StatusBadRequest, "ResourceMissingAtURI", body.Image)
	default:
		s.Drives[name] = body.Image
		w.WriteHeader(http.StatusNoContent)
	}
}

func (s *Server) reset(w http.ResponseWriter, r *http.Request) {
	var body struct{ ResetType string }
	if !fakecloud.Decode(w, r, &body) {
		return
	}
	switch body.ResetType + " from " + s.Power {
	case "On from Off", "ForceRestart from On":
		s.Resets++
		if s.PowerLag > 0 {
			s.After(s.PowerLag, s.powerOn)
		} else {
			s.powerOn()
		}
	case "ForceOff from On", "ForceOff from PoweringOn":
		s.Power = "PoweringOff"
		s.After(3*time.Second, func() { s.Power = "Off" })
	default:
		reject(w, http.StatusConflict, "ActionNotSupported", s.Power)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) powerOn() {
	virtualCD := "Once/Cd"
	if s.Vendor == "Supermicro" {
		virtualCD = "Once/UsbCd"
	}
	s.Power = "PoweringOn"
	s.After(3*time.Second, func() {
		if s.Power != "PoweringOn" {
			return
		}
		// To an iDRAC before 6.00, Cd is the physical drive. See Ironic's drac/boot.py and redfish/boot.py.
		physicalCD := s.Vendor == Dell && s.Model < "17G" && s.Firmware < "6"
		if s.override == virtualCD && s.Drives["CD"] != "" && !physicalCD {
			s.Installs, s.Seed = s.Installs+1, s.files[s.Drives["USB"]]
		}
		s.Power, s.override = "On", "Disabled"
	})
}

// Leftovers lists all that is not as in an idle rack.
func (r *Rack) Leftovers() []string {
	return fakecloud.Read(r.Cloud, func() (left []string) {
		for name := range r.files {
			left = append(left, name)
		}
		for name, server := range r.Servers {
			for _, part := range []string{server.Drives["CD"], server.Drives["USB"], server.Power, server.override} {
				if part != "" && part != "Off" && !strings.HasPrefix(part, "Disabled") {
					left = append(left, name+" "+part)
				}
			}
		}
		return left
	})
}
