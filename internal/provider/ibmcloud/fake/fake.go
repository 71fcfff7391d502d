// Package fake is a stateful fake of IBM Cloud VPC.
package fake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	fakeibm "github.com/remuda-io/remuda/internal/provider/internal/ibm/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	Image     = "r006-11111111-2222-3333-4444-555555555555"
	Group     = "0123456789abcdef0123456789abcdef"
	Prefix    = "ibm://acc0unt///prod/"
	crnPrefix = "crn:v1:bluemix:public:is:us-south-1:a/acc0unt::"
)

type object = fakecloud.Object

type Instance struct {
	id, name, status, reason, address string
	// attachment and nic are the names of the boot volume's attachment and of the primary interface.
	attachment, nic string
	// virtual is true for an instance with virtual network interfaces, whose interface is read-only.
	virtual, keepsVolume bool
	userData             string
	Tags                 []string
	reboots              int
}

func (i *Instance) MarshalJSON() ([]byte, error) {
	nic := object{"id": "nic", "name": i.nic, "primary_ip": object{"address": i.address}}
	reply := object{
		"id": i.id, "crn": crnPrefix + "instance:" + i.id, "name": i.name, "status": i.status, "status_reasons": []object{},
		"profile": object{"name": "gx3-16x80x1l4"}, "zone": object{"name": "us-south-1"},
		"boot_volume_attachment": object{"id": "boot", "name": i.attachment}, "primary_network_interface": nic, "network_interfaces": []object{nic},
	}
	if i.virtual {
		reply["primary_network_attachment"] = nic
	}
	if i.reason != "" {
		reply["status_reasons"] = []object{{"code": i.reason, "message": "Can't start instance."}}
	}
	return json.Marshal(reply)
}

// Fake is one region of IBM Cloud VPC, with Global Tagging and Resource Manager.
type Fake struct {
	*fakecloud.Cloud
	shared    *fakeibm.Shared
	url       string
	instances *fakecloud.Table[Instance]
	volumes   *fakecloud.Table[struct{}]

	LastCreate  json.RawMessage
	RejectsTags bool
}

// catalogue has namesakes in another VPC, and enough subnets for a second page.
var catalogue = map[string][]object{
	"vpcs": {{"id": "vpc-1", "name": "prod", "crn": crnPrefix + "vpc:vpc-1", "resource_group": object{"id": "g", "name": "network"}}},
	"subnets": {
		{"id": "subnet-0", "name": "nodes", "vpc.id": "vpc-0"},
		{"id": "a", "vpc.id": "vpc-1"}, {"id": "b", "vpc.id": "vpc-1"}, {"id": "c", "vpc.id": "vpc-1"},
		{"id": "subnet-1", "name": "nodes", "vpc.id": "vpc-1", "zone": object{"name": "us-south-1"}},
	},
	"security_groups": {{"id": "sg-0", "name": "nodes", "vpc.id": "vpc-0"}, {"id": "sg-1", "name": "nodes", "vpc.id": "vpc-1"}, {"id": "sg-2", "vpc.id": "vpc-1"}},
	"images":          {{"id": Image, "name": "ubuntu"}, {"id": "x", "name": "twice"}, {"id": "y", "name": "twice"}},
	"keys":            {{"id": "key-1", "name": "admin"}},
	"dedicated_hosts": {{"id": "host-1", "name": "ours"}},
}

func New(t *testing.T) *Fake {
	base, routes := fakecloud.New(), http.NewServeMux()
	f := &Fake{
		Cloud: base, shared: fakeibm.New(base, routes),
		instances: fakecloud.NewTable[Instance](base, 15*time.Second), volumes: fakecloud.NewTable[struct{}](base, 0),
	}
	for collection, items := range catalogue {
		routes.HandleFunc("GET /v1/"+collection, func(w http.ResponseWriter, r *http.Request) {
			fakeibm.List(w, r, slices.DeleteFunc(slices.Clone(items), func(item object) bool {
				return slices.ContainsFunc([]string{"name", "vpc.id"}, func(key string) bool { return r.FormValue(key) != "" && item[key] != r.FormValue(key) })
			}))
		})
	}
	routes.HandleFunc("GET /v1/instances", func(w http.ResponseWriter, r *http.Request) {
		fakeibm.List(w, r, f.instances.Listed(func(i *Instance) bool { return r.FormValue("name") == "" || r.FormValue("name") == i.name }))
	})
	routes.HandleFunc("POST /v1/instances", f.create)
	routes.HandleFunc("/v1/instances/{id}", f.onInstance)
	routes.HandleFunc("/v1/instances/{id}/{part...}", f.onInstance)
	profile := json.RawMessage(`{"name": "gx3-16x80x1l4", "vcpu_count": {"type": "fixed", "value": 16}, "memory": {"type": "range", "default": 80},
		"gpu_count": {"type": "fixed", "value": 1}, "gpu_manufacturer": {"type": "enum", "values": ["nvidia"]}, "vcpu_architecture": {"type": "fixed", "value": "amd64"}}`)
	routes.HandleFunc("GET /v1/instance/profiles/gx3-16x80x1l4", func(w http.ResponseWriter, _ *http.Request) { fakecloud.JSON(w, http.StatusOK, profile) })
	routes.HandleFunc("GET /v1/instance/profiles", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, object{"profiles": []json.RawMessage{profile}})
	})
	routes.HandleFunc("GET /v2/resource_groups", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("account_id") != "acc0unt" {
			fakeibm.Reject(w, http.StatusBadRequest, "bad_request", "A service ID must give account_id.")
			return
		}
		fakecloud.JSON(w, http.StatusOK, object{"resources": []object{{"id": Group, "name": "Nodes"}}})
	})
	routes.HandleFunc("POST /v3/tags/attach", f.attachTags)
	server := httptest.NewServer(f.shared.Serve(routes))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

var validName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (f *Fake) create(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Name     string
		Image    struct{ ID string }
		Zone     struct{ Name string }
		UserData string `json:"user_data"`
		NIC      struct {
			Name   string
			Subnet struct{ ID string }
		} `json:"primary_network_interface"`
		Boot struct {
			Name   string
			Delete bool `json:"delete_volume_on_instance_delete"`
		} `json:"boot_volume_attachment"`
	}
	switch {
	case !fakecloud.Decode(w, r, &f.LastCreate):
	case json.Unmarshal(f.LastCreate, &request) != nil, request.Zone.Name != "us-south-1", request.NIC.Subnet.ID != "subnet-1":
		fakeibm.Reject(w, http.StatusBadRequest, "bad_field", "The zone or the subnet is wrong.")
	case !validName.MatchString(request.Name), !validName.MatchString(request.NIC.Name), !validName.MatchString(request.Boot.Name):
		fakeibm.Reject(w, http.StatusBadRequest, "validation_invalid_name", "The name is not valid.")
	case request.Image.ID != Image:
		fakeibm.Reject(w, http.StatusNotFound, "image_not_found", "Image not found.")
	case len(f.instances.All(func(i *Instance) bool { return i.name == request.Name })) > 0:
		fakeibm.Reject(w, http.StatusBadRequest, "validation_unique_failed", "Provided Name is not unique")
	case f.OverQuota:
		fakeibm.Reject(w, http.StatusBadRequest, "over_quota", "The request will put the user over quota.")
	default:
		created := f.add(&Instance{
			name: request.Name, status: "pending", attachment: request.Boot.Name, nic: request.NIC.Name, keepsVolume: !request.Boot.Delete, userData: request.UserData,
		})
		address, full := created.address, f.Full
		created.address = "0.0.0.0"
		f.After(25*time.Second, func() {
			if created.status == "pending" && full {
				created.status, created.reason = "failed", "cannot_start_capacity"
			} else if created.status == "pending" {
				created.status, created.address = "running", address
			}
		})
		fakecloud.JSON(w, http.StatusCreated, created)
	}
}

func (f *Fake) add(i *Instance) *Instance {
	n := f.Serial()
	i.id, i.address = fmt.Sprintf("0717_00000000-0000-0000-0000-%012d", n), fmt.Sprintf("10.0.%d.%d", n/250, n%250+4)
	f.volumes.Add(i.id, &struct{}{})
	return f.instances.Add(i.id, i)
}

func (f *Fake) remove(i *Instance) {
	if f.instances.Remove(i.id); !i.keepsVolume {
		f.volumes.Remove(i.id)
	}
}

func (f *Fake) onInstance(w http.ResponseWriter, r *http.Request) {
	i := f.instances.Get(r.PathValue("id"))
	var body struct{ Name, Type string }
	if r.ContentLength > 0 && !fakecloud.Decode(w, r, &body) {
		return
	}
	switch call := r.Method + " " + r.PathValue("part"); {
	case i == nil:
		fakeibm.Reject(w, http.StatusNotFound, "not_found", "Instance not found")
		return
	case call == "GET ":
	case call == "DELETE ":
		i.status = "deleting"
		f.After(20*time.Second, func() { f.remove(i) })
	case call == "POST actions" && body.Type == "reboot" && i.status == "running":
		i.reboots++
	case call == "POST actions" && body.Type == "start" && i.status == "stopped":
		f.After(10*time.Second, func() { i.status = "running" })
	case call == "PATCH volume_attachments/boot" && validName.MatchString(body.Name):
		i.attachment = body.Name
	case validName.MatchString(body.Name) && call == map[bool]string{false: "PATCH network_interfaces/nic", true: "PATCH network_attachments/nic"}[i.virtual]:
		i.nic = body.Name
	default:
		fakeibm.Reject(w, http.StatusConflict, "conflict", "The instance does not allow "+call)
		return
	}
	fakecloud.JSON(w, http.StatusOK, i)
}

func (f *Fake) attachTags(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Resources []struct {
			CRN string `json:"resource_id"`
		}
		Tags []string `json:"tag_names"`
	}
	if !fakecloud.Decode(w, r, &request) {
		return
	}
	i := f.instances.Get(strings.TrimPrefix(request.Resources[0].CRN, crnPrefix+"instance:"))
	rejected := i == nil || f.RejectsTags
	if !rejected {
		i.Tags = request.Tags
	}
	fakecloud.JSON(w, http.StatusOK, object{"results": []object{{"resource_id": request.Resources[0].CRN, "is_error": rejected}}})
}

func (f *Fake) members() []string {
	members := f.shared.Members()
	for _, i := range f.instances.All(nil) {
		if at := slices.Index(members, i.address); at >= 0 {
			members[at] = Prefix + i.id
		}
	}
	return members
}

func (f *Fake) Find(providerID string) *Instance { return f.instances.Get(path.Base(providerID)) }

func (f *Fake) Backend() cloudtest.Backend {
	// Every other planted instance has virtual network interfaces.
	virtual := false
	plant := func(name, attachment, nic string) string {
		virtual = !virtual
		return Prefix + f.add(&Instance{name: name, status: "running", attachment: attachment, nic: nic, virtual: virtual}).id
	}
	return cloudtest.Backend{
		Account: cloud.Account{
			Region: "us-south", Project: "prod", Endpoint: f.url, Secret: fakecloud.Secret("ibmcloud_api_key", fakeibm.APIKey),
			ServiceEndpoints: map[string]string{"iam": f.url, "tagging": f.url, "resourcemanager": f.url},
		},
		WrongSecret: fakecloud.Secret("ibmcloud_api_key", "wrong-ibm-api-key"), Secrets: []string{fakeibm.APIKey, "wrong-ibm-api-key"},
		Environment: map[string]string{"IBMCLOUD_API_KEY": fakeibm.APIKey, "VPC_APIKEY": fakeibm.APIKey},
		Advance:     f.Advance, ExpireLogins: f.ExpireLogins, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		Instances: func() []string {
			return fakecloud.Read(f.Cloud, func() []string { return f.instances.IDs(Prefix) })
		},
		SideResources: func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.volumes.IDs("volume ") }) },
		Members:       func() []string { return fakecloud.Read(f.Cloud, f.members) },
		UserData:      fakecloud.Locked(f.Cloud, func(id string) []byte { return []byte(f.Find(id).userData) }),
		Reboots:       fakecloud.Locked(f.Cloud, func(id string) int { return f.Find(id).reboots }),
		Plant:         fakecloud.Locked(f.Cloud, func(name string) string { return plant(name, "boot-volume", "eth0") }),
		Clone:         fakecloud.Locked(f.Cloud, func(id string) string { return plant(f.Find(id).name+"-copy", f.Find(id).attachment, f.Find(id).nic) }),
		Stop:          func(id string) { f.Do(func() { f.Find(id).status = "stopped" }) },
		Destroy:       func(id string) { f.Do(func() { f.remove(f.Find(id)) }) },
	}
}
