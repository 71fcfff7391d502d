package fake

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

var statuses = map[fakecloud.Power]string{fakecloud.Building: "initializing", fakecloud.Off: "off", fakecloud.On: "running", fakecloud.Deleting: "deleting"}

func render(s *Server) schema.Server {
	shown := schema.Server{
		ID: int64(s.Number), Name: s.Name, Status: statuses[s.Power], Labels: map[string]string{},
		ServerType: schema.ServerType{Name: cmp.Or(s.Request.ServerType.Name, "cx33")}, Location: schema.Location{Name: cmp.Or(s.Request.Location, "nbg1")},
	}
	for _, label := range s.Tags {
		key, value, _ := strings.Cut(label, "=")
		shown.Labels[key] = value
	}
	if public := s.Request.PublicNet; public == nil || public.EnableIPv4 {
		shown.PublicNet.IPv4.IP = s.Address("203.0.113.")
	}
	if public := s.Request.PublicNet; public == nil || public.EnableIPv6 {
		shown.PublicNet.IPv6.IP = fmt.Sprintf("2001:db8:%d::/64", s.Number)
	}
	// Networks are attached after the server is created.
	if len(s.Request.Networks) > 0 && s.Power != fakecloud.Building {
		shown.PrivateNet = []schema.ServerPrivateNet{{Network: NetworkID, IP: s.Address("10.0.0.")}}
	}
	return shown
}

func rejectField(w http.ResponseWriter, name, message string) {
	fakecloud.JSON(w, http.StatusUnprocessableEntity, object{"error": object{
		"code": "invalid_input", "message": "invalid input in field '" + name + "'",
		"details": object{"fields": []object{{"name": name, "messages": []string{message}}}},
	}})
}

// flatten answers for labels that Hetzner does not take.
func flatten(w http.ResponseWriter, labels *map[string]string) (tags []string, ok bool) {
	if labels == nil {
		return nil, true
	}
	for key, value := range *labels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			rejectField(w, "labels", "invalid label")
			return nil, false
		}
		tags = append(tags, key+"="+value)
	}
	return tags, true
}

func (f *Fake) routeServers() {
	f.Handle("POST /servers", f.create)
	f.Handle("GET /servers", func(w http.ResponseWriter, r *http.Request) {
		listed := slices.DeleteFunc(f.Tagged(r.FormValue("label_selector")), func(s *Server) bool { return s.Name != cmp.Or(r.FormValue("name"), s.Name) })
		page(f, w, r, "servers", fakecloud.Render(listed, render))
	})
	f.HandleServer("GET /servers/{id}", func(w http.ResponseWriter, _ *http.Request, s *Server) {
		fakecloud.JSON(w, http.StatusOK, schema.ServerGetResponse{Server: render(s)})
	})
	f.HandleServer("PUT /servers/{id}", func(w http.ResponseWriter, r *http.Request, s *Server) {
		var request schema.ServerUpdateRequest
		if !fakecloud.Decode(w, r, &request) {
			return
		}
		if tags, ok := flatten(w, request.Labels); ok {
			s.Tags = tags
			fakecloud.JSON(w, http.StatusOK, schema.ServerUpdateResponse{Server: render(s)})
		}
	})
	f.act("DELETE /servers/{id}", f.Destroy, fakecloud.On, fakecloud.Off)
	f.act("POST /servers/{id}/actions/reset", f.Restart, fakecloud.On)
	f.act("POST /servers/{id}/actions/poweron", f.Restart, fakecloud.Off)
}

func (f *Fake) act(pattern string, action func(*Server), from ...fakecloud.Power) {
	f.HandleServer(pattern, func(w http.ResponseWriter, r *http.Request, s *Server) {
		status := http.StatusCreated
		if r.Method == http.MethodDelete {
			status = http.StatusOK
		}
		switch {
		case s.Busy:
			reject(w, http.StatusLocked, "locked: server is locked by another action")
		case !slices.Contains(from, s.Power):
			reject(w, http.StatusConflict, "conflict: the server is "+statuses[s.Power])
		default:
			action(s)
			fakecloud.JSON(w, status, object{"action": f.newAction()})
		}
	})
}

func (f *Fake) create(w http.ResponseWriter, r *http.Request) {
	var request schema.ServerCreateRequest
	if !fakecloud.Decode(w, r, &request) {
		return
	}
	tags, ok := flatten(w, request.Labels)
	switch group := request.PlacementGroup; {
	case !ok:
	case !slices.ContainsFunc(serverTypes, func(t schema.ServerType) bool { return t.Name == request.ServerType.Name }):
		rejectField(w, "server_type", "unknown server type")
	case request.Image.Name != "ubuntu-24.04" && request.Image.ID != SnapshotID:
		reject(w, http.StatusUnprocessableEntity, "invalid_input: image not found") // vitobotta/hetzner-k3s#681
	case len(request.UserData) > 32<<10:
		rejectField(w, "user_data", "Length must be between 0 and 32768.")
	case group != 0 && f.groups.Get(strconv.FormatInt(group, 10)) == nil:
		f.Missing(w)
	case group != 0 && len(f.groupMembers(group)) >= 10:
		reject(w, http.StatusUnprocessableEntity, "placement_group_member_limit_reached: placement group contains already 10 servers")
	case f.NameTaken(request.Name):
		reject(w, http.StatusConflict, "uniqueness_error: server name is already used")
	case f.OverQuota:
		reject(w, http.StatusForbidden, "resource_limit_exceeded: server limit reached")
	case f.Full:
		reject(w, http.StatusPreconditionFailed, "resource_unavailable: error during placement")
	default:
		if len(request.SSHKeys) == 0 {
			f.RootPasswordsMailed++
		}
		s, action := f.Build(Server{Name: request.Name, Tags: tags, Request: request, UserData: []byte(request.UserData)}), f.newAction()
		fakecloud.JSON(w, http.StatusCreated, schema.ServerCreateResponse{Server: render(s), Action: *action})
		if action.Status = "success"; f.FailBuilds {
			action.Status, action.Error = "error", &schema.ActionError{Code: "action_failed", Message: "Action failed"}
		}
	}
}
