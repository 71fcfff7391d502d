// Package fake is a stateful fake of one account at Vultr.
package fake

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vultr/govultr/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// What the fake has from the start.
const (
	BalancerID = "cb676a46-66fd-4dfb-b839-443f2e6c0b60"
	SnapshotID = "5359435d-4b2e-4d3b-9b1c-0d2f3c4e5a6b"
)

type (
	object = fakecloud.Object
	// Server is an instance, or with a bare-metal plan a bare-metal server. Their requests share their fields' names.
	Server = fakecloud.Server[govultr.InstanceCreateReq]
)

var (
	plans = []govultr.Plan{
		{ID: "vc2-1c-1gb", VCPUCount: 1, RAM: 1024, Disk: 25},
		{ID: "vcg-a16-2c-8g-2vram", VCPUCount: 2, RAM: 8192, Disk: 50, GPUVRAM: 2, GPUType: "NVIDIA_A16"},
		{ID: "vcg-a16-12c-128g-32vram", VCPUCount: 12, RAM: 131072, Disk: 700, GPUVRAM: 32, GPUType: "NVIDIA_A16"},
		{ID: "vc2-4c-8gb", VCPUCount: 4, RAM: 8192, Disk: 160, MonthlyCost: 42},
	}
	metalPlans = []govultr.BareMetalPlan{{ID: "vbm-4c-32gb", CPUCount: 4, CPUThreads: 8, RAM: 32768, Disk: 240}}
)

// Fake is the cloud.
type Fake struct {
	*fakecloud.Hosting[govultr.InstanceCreateReq]
	balancerBusy bool
}

// Start serves a new cloud on loopback.
func Start() *Fake {
	f := &Fake{Hosting: fakecloud.StartHosting[govultr.InstanceCreateReq](fakecloud.Dialect{
		Prefix: "vultr://", UUIDs: true, Unauthorized: "Invalid API token.", NotFound: "Not found.", Throttled: "Rate limit reached - please try your request again later.",
		Reject: func(w http.ResponseWriter, status int, message string) {
			fakecloud.JSON(w, status, object{"error": message, "status": status})
		},
	})}
	route(f, "/v2/instances", "instance", false, renderInstance)
	route(f, "/v2/bare-metals", "bare_metal", true, renderMetal)
	f.routeBalancer()
	f.Handle("GET /v2/plans", func(w http.ResponseWriter, r *http.Request) { page(w, r, "plans", plans) })
	f.Handle("GET /v2/plans-metal", func(w http.ResponseWriter, r *http.Request) { page(w, r, "plans_metal", metalPlans) })
	return f
}

func page[T any](w http.ResponseWriter, r *http.Request, key string, items []T) {
	shown, next := fakecloud.Page(items, r.FormValue("cursor"))
	fakecloud.JSON(w, http.StatusOK, object{key: shown, "meta": govultr.Meta{Total: len(items), Links: &govultr.Links{Next: next}}})
}

func isPhysical(plan string) bool { return strings.HasPrefix(plan, "vbm-") }

func renderInstance(s *Server) govultr.Instance {
	shown := govultr.Instance{
		ID: s.ID, Label: s.Name, Tags: s.Tags, Plan: s.Request.Plan, Region: s.Request.Region,
		Status: "active", PowerStatus: "running", ServerStatus: "ok", MainIP: s.Address("203.0.113."),
	}
	if s.Busy {
		shown.ServerStatus = "locked"
	}
	switch s.Power {
	case fakecloud.Building:
		shown.Status, shown.ServerStatus, shown.MainIP = "pending", "none", "0.0.0.0"
		return shown
	case fakecloud.Off:
		shown.PowerStatus = "stopped"
	}
	if ipv6 := s.Request.EnableIPv6; ipv6 != nil && *ipv6 {
		shown.V6MainIP = s.Address("2001:0db8::")
	}
	for _, id := range s.Request.AttachVPC {
		shown.VPCs = append(shown.VPCs, govultr.VPCNetworkInfo{ID: id, Subnet: s.Address("10.1.96.")})
	}
	return shown
}

func renderMetal(s *Server) govultr.BareMetalServer {
	i := renderInstance(s)
	return govultr.BareMetalServer{
		ID: i.ID, Label: i.Label, Tags: i.Tags, Plan: i.Plan, Region: i.Region, Status: i.Status, PowerStatus: i.PowerStatus, MainIP: i.MainIP, V6MainIP: i.V6MainIP,
	}
}

// route serves one sort of server. Its calls do not know the other sort.
func route[T any](f *Fake, path, key string, physical bool, render func(*Server) T) {
	f.Handle("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if s := f.create(w, r, physical); s != nil {
			fakecloud.JSON(w, http.StatusAccepted, object{key: render(s)})
		}
	})
	f.Handle("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		tag := r.FormValue("tag")
		if physical {
			tag = ""
		}
		page(w, r, key+"s", fakecloud.Render(slices.DeleteFunc(f.Tagged(tag), func(s *Server) bool { return isPhysical(s.Request.Plan) != physical }), render))
	})
	handle := func(method, action string, handler func(http.ResponseWriter, *http.Request, *Server)) {
		f.HandleServer(method+" "+path+"/{id}"+action, func(w http.ResponseWriter, r *http.Request, s *Server) {
			if isPhysical(s.Request.Plan) == physical {
				handler(w, r, s)
			} else {
				f.Missing(w)
			}
		})
	}
	task := func(run func(*Server)) func(http.ResponseWriter, *http.Request, *Server) {
		return func(w http.ResponseWriter, _ *http.Request, s *Server) {
			if s.Busy {
				f.Reject(w, http.StatusInternalServerError, "Server is currently locked")
				return
			}
			run(s)
			w.WriteHeader(http.StatusNoContent)
		}
	}
	handle("GET", "", func(w http.ResponseWriter, _ *http.Request, s *Server) {
		fakecloud.JSON(w, http.StatusOK, object{key: render(s)})
	})
	handle("PATCH", "", func(w http.ResponseWriter, r *http.Request, s *Server) {
		var request govultr.InstanceUpdateReq
		if fakecloud.Decode(w, r, &request) {
			s.Tags = request.Tags
			fakecloud.JSON(w, http.StatusAccepted, object{key: render(s)})
		}
	})
	handle("DELETE", "", task(f.Destroy))
	handle("POST", "/start", task(f.Restart))
	handle("POST", "/reboot", task(f.Restart))
}

func (f *Fake) create(w http.ResponseWriter, r *http.Request, physical bool) *Server {
	var request govultr.InstanceCreateReq
	if !fakecloud.Decode(w, r, &request) {
		return nil
	}
	known := slices.ContainsFunc(plans, func(plan govultr.Plan) bool { return plan.ID == request.Plan })
	if physical {
		known = request.Plan == metalPlans[0].ID
	}
	var rejection string
	switch userData, err := base64.StdEncoding.DecodeString(request.UserData); {
	case err != nil:
		rejection = "user_data must be base64 encoded"
	case !known:
		rejection = "Invalid plan chosen." // vultr/terraform-provider-vultr#377
	case request.OsID != 2284 && request.SnapshotID != SnapshotID && request.ImageID != "docker":
		rejection = "the fake has no such image" // Vultr's words are not known
	case f.OverQuota:
		rejection = "Server add failed: You have reached the maximum monthly fee limit for this account."
	case f.Full:
		rejection = "Plan is not available in the selected region."
	default:
		return f.Build(Server{Name: request.Label, Tags: request.Tags, Request: request, UserData: userData})
	}
	f.Reject(w, http.StatusBadRequest, rejection)
	return nil
}

func (f *Fake) routeBalancer() {
	f.Handle("GET /v2/load-balancers/"+BalancerID, func(w http.ResponseWriter, _ *http.Request) {
		balancer := govultr.LoadBalancer{ID: BalancerID, Status: "active", Instances: fakecloud.Render(f.InBalancer(), func(s *Server) string { return s.ID })}
		if f.balancerBusy {
			balancer.Status = "pending"
		}
		fakecloud.JSON(w, http.StatusOK, object{"load_balancer": balancer})
	})
	f.Handle("PATCH /v2/load-balancers/"+BalancerID, func(w http.ResponseWriter, r *http.Request) {
		var request govultr.LoadBalancerReq
		switch {
		case !fakecloud.Decode(w, r, &request):
		case f.balancerBusy:
			f.Reject(w, http.StatusBadRequest, "Load balancer is not ready.")
		default:
			f.balancerBusy = true
			f.After(10*time.Second, func() { f.balancerBusy = false })
			for _, s := range f.Servers.All(func(*Server) bool { return request.Instances != nil }) {
				s.Balanced = slices.Contains(request.Instances, s.ID)
			}
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

// Backend describes the fake to a test, and closes it with that.
func (f *Fake) Backend(t *testing.T, config, badConfig string) cloudtest.Backend {
	return providertest.Hosted(t, f.Hosting, "VULTR_API_KEY", config, badConfig)
}
