package fake

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"regexp"
	"slices"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

const privateNetwork = "192.168.130."

var (
	statuses    = map[fakecloud.Power]linodego.InstanceStatus{fakecloud.Building: "provisioning", fakecloud.Off: "offline", fakecloud.On: "running", fakecloud.Deleting: "deleting"}
	labelFormat = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{1,62}[a-zA-Z0-9]$`)
	doubled     = regexp.MustCompile(`--|__|\.\.`)
)

func render(s *Linode) linodego.Instance {
	shown := linodego.Instance{
		ID: s.Number, Label: s.Name, Status: statuses[s.Power], Tags: s.Tags, Type: s.Request.Type, Region: s.Request.Region,
		IPv4: []*net.IP{new(net.ParseIP(s.Address("203.0.113.")))}, IPv6: s.Address("2001:db8::") + "/128",
	}
	if s.Request.PrivateIP {
		shown.IPv4 = append(shown.IPv4, new(net.ParseIP(s.Address(privateNetwork))))
	}
	return shown
}

type filter struct {
	Tags, Label string
	LinodeID    int `json:"linode_id"`
}

func (f *Fake) handleFiltered(pattern string, handler func(http.ResponseWriter, *http.Request, filter)) {
	f.Handle(pattern, func(w http.ResponseWriter, r *http.Request) {
		var by filter
		if json.Unmarshal([]byte(cmp.Or(r.Header.Get("X-Filter"), "{}")), &by) != nil {
			rejectField(w, "X-Filter", "Invalid JSON")
			return
		}
		handler(w, r, by)
	})
}

func (f *Fake) routeInstances() {
	const instances = "/v4/linode/instances"
	f.Handle("POST "+instances, f.create)
	f.handleFiltered("GET "+instances, func(w http.ResponseWriter, r *http.Request, by filter) {
		page(w, r, fakecloud.Render(slices.DeleteFunc(f.Tagged(by.Tags), func(s *Linode) bool { return s.Name != cmp.Or(by.Label, s.Name) }), render))
	})
	f.handleFiltered("GET /v4/vpcs/ips", func(w http.ResponseWriter, r *http.Request, by filter) {
		ips := []linodego.VPCIP{}
		for _, s := range f.Servers.All(func(s *Linode) bool { return s.Number == cmp.Or(by.LinodeID, s.Number) }) {
			if slices.ContainsFunc(s.Request.Interfaces, func(nic linodego.InstanceConfigInterfaceCreateOptions) bool { return nic.Purpose == "vpc" }) {
				ips = append(ips, linodego.VPCIP{LinodeID: s.Number, InterfaceID: s.Number, Address: new(s.Address("10.0.0."))},
					linodego.VPCIP{LinodeID: s.Number, InterfaceID: s.Number, AddressRange: new("10.2.0.0/24")})
			}
		}
		page(w, r, ips)
	})
	f.HandleServer("GET "+instances+"/{id}", func(w http.ResponseWriter, _ *http.Request, s *Linode) { fakecloud.JSON(w, http.StatusOK, render(s)) })
	f.HandleServer("PUT "+instances+"/{id}", func(w http.ResponseWriter, r *http.Request, s *Linode) {
		var request linodego.InstanceUpdateOptions
		if fakecloud.Decode(w, r, &request) && validTags(w, *request.Tags) {
			f.setTags(s, *request.Tags)
			fakecloud.JSON(w, http.StatusOK, render(s))
		}
	})
	for pattern, job := range map[string]func(*Linode){
		"DELETE " + instances + "/{id}": f.Destroy, "POST " + instances + "/{id}/boot": f.Restart, "POST " + instances + "/{id}/reboot": f.Restart,
	} {
		f.HandleServer(pattern, func(w http.ResponseWriter, r *http.Request, s *Linode) {
			switch {
			case s.Busy:
				f.Reject(w, http.StatusBadRequest, "Linode busy.")
			case r.URL.Path == instances+"/"+s.ID+"/boot" && s.Power == fakecloud.On:
				f.Reject(w, http.StatusBadRequest, "Linode "+s.ID+" is already booted.")
			default:
				job(s)
				fakecloud.JSON(w, http.StatusOK, object{})
			}
		})
	}
}

func validTags(w http.ResponseWriter, tags []string) bool {
	if slices.ContainsFunc(tags, func(tag string) bool { return len(tag) < 3 || len(tag) > 50 }) {
		rejectField(w, "tags", "Length must be 3-50 characters")
		return false
	}
	return true
}

func (f *Fake) setTags(s *Linode, tags []string) {
	s.Tags = slices.Clone(tags)
	for _, tag := range tags {
		f.tags[tag] = true
	}
}

func (f *Fake) create(w http.ResponseWriter, r *http.Request) {
	request := Request{options: options{Metadata: &linodego.InstanceMetadataOptions{}}}
	if !fakecloud.Decode(w, r, &request) || !validTags(w, request.Tags) {
		return
	}
	switch userData, err := base64.StdEncoding.DecodeString(request.Metadata.UserData); {
	case err != nil || len(userData) > 16384:
		rejectField(w, "metadata.user_data", "must be base64, and at most 16384 bytes when decoded")
	case catalogue["linode/types/"+request.Type] == nil:
		rejectField(w, "type", "A valid plan type by that ID was not found")
	case catalogue["images/"+request.Image] == nil:
		rejectField(w, "image", "No image exists with that ID")
	case len(request.RootPass) < 11:
		rejectField(w, "root_pass", "root_pass is required, and must be strong")
	case !labelFormat.MatchString(request.Label) || doubled.MatchString(request.Label):
		rejectField(w, "label", "Label may not have two dashes, underscores or periods in a row")
	case (request.PrivateIP || len(request.Interfaces) > 0 || request.FirewallID != 0) && request.InterfaceGeneration != "legacy_config":
		rejectField(w, "interface_generation", "This account's default is Linode interfaces")
	case f.NameTaken(request.Label):
		rejectField(w, "label", "Label must be unique among your Linodes")
	case f.OverQuota:
		f.Reject(w, http.StatusBadRequest, "Account Limit reached. Please open a support ticket.")
	case f.Full:
		f.Reject(w, http.StatusForbidden, "The Linode plan you chose is not currently available in the selected region.")
	default:
		s := f.Build(Linode{Name: request.Label, Request: request, UserData: userData})
		f.setTags(s, request.Tags)
		fakecloud.JSON(w, http.StatusOK, render(s))
	}
}
