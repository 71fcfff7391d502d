// Package fake is a stateful fake of IBM Power Virtual Server.
package fake

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM-Cloud/power-go-client/power/models"
	"github.com/go-openapi/strfmt"
	"github.com/google/uuid"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	fakeibm "github.com/remuda-io/remuda/internal/provider/internal/ibm/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	WorkspaceID  = "0f0e0d0c-0000-4000-8000-000000000001"
	workspaceCRN = "crn:v1:bluemix:public:power-iaas:dal10:a/account:" + WorkspaceID + "::"
	idPrefix     = "ibmpowervs://dal/dal10/" + WorkspaceID + "/"
)

type Instance struct {
	models.PVMInstanceReference
	Request models.PVMInstanceCreate
	Address string
	Tags    []string
	reboots int
}

// Fake is a workspace, the resource controller and the tagging service.
type Fake struct {
	*fakecloud.Cloud
	shared    *fakeibm.Shared
	url       string
	instances *fakecloud.Table[Instance]
	// Tags are all that the account has, attached or not.
	Tags map[string]bool
	// DropsTags makes a create succeed without its tags.
	DropsTags bool
}

func New(t *testing.T) *Fake {
	f, mux := &Fake{Cloud: fakecloud.New(), Tags: map[string]bool{}}, http.NewServeMux()
	f.instances, f.shared = fakecloud.NewTable[Instance](f.Cloud, 20*time.Second), fakeibm.New(f.Cloud, mux)
	mux.HandleFunc("GET /v2/resource_instances/{id}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") != WorkspaceID {
			fakecloud.JSON(w, http.StatusNotFound, fakecloud.Object{"message": "Instance not found", "status_code": 404})
			return
		}
		fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"guid": WorkspaceID, "crn": workspaceCRN, "region_id": "dal10"})
	})
	mux.HandleFunc("GET /v3/tags", f.readTags)
	mux.HandleFunc("POST /v3/tags/attach", f.changeTags)
	mux.HandleFunc("POST /v3/tags/detach", f.changeTags)
	mux.HandleFunc("DELETE /v3/tags/{tag}", f.deleteTag)
	route := func(method, path string, answer func(*http.Request) (int, any)) {
		mux.HandleFunc(method+" /pcloud/v1/cloud-instances/"+WorkspaceID+path, func(w http.ResponseWriter, r *http.Request) {
			status, body := rejection(http.StatusForbidden, "the CRN header is missing")
			if r.Header.Get("CRN") == workspaceCRN {
				status, body = answer(r)
			}
			fakecloud.JSON(w, status, body)
		})
	}
	fixed := func(path string, body any) {
		route("GET", path, func(*http.Request) (int, any) { return http.StatusOK, body })
	}
	fixed("/images", models.Images{Images: []*models.ImageReference{{ImageID: new("image-1"), Name: new("rhel")}}})
	fixed("/networks", models.Networks{Networks: []*models.NetworkReference{
		{NetworkID: new("net-1"), Name: new("DHCPSERVER-abc_Private")}, {NetworkID: new("net-2"), Name: new("static")},
	}})
	fixed("/services/dhcp", models.DHCPServers{{ID: new("dhcp-0")}, {ID: new("dhcp-1"), Network: &models.DHCPServerNetwork{ID: new("net-1")}}})
	route("GET", "/services/dhcp/dhcp-1", func(*http.Request) (int, any) {
		var detail models.DHCPServerDetail
		for _, i := range f.instances.All(nil) {
			detail.Leases = append(detail.Leases, &models.DHCPServerLeases{InstanceIP: &i.Address, InstanceMacAddress: &i.Networks[0].MacAddress})
		}
		return http.StatusOK, detail
	})
	route("GET", "/pvm-instances", func(*http.Request) (int, any) {
		return http.StatusOK, fakecloud.Object{"pvmInstances": f.instances.Listed(nil)}
	})
	route("POST", "/pvm-instances", f.create)
	route("GET", "/pvm-instances/{id}", f.with(func(_ *http.Request, i *Instance) (int, any) { return http.StatusOK, i }))
	route("DELETE", "/pvm-instances/{id}", f.with(f.remove))
	route("POST", "/pvm-instances/{id}/action", f.with(f.act))
	api := httptest.NewServer(f.shared.Serve(mux))
	t.Cleanup(api.Close)
	f.url = api.URL
	return f
}

func rejection(status int, description string) (int, any) {
	return status, models.Error{Description: description, Error: strings.ToLower(http.StatusText(status))}
}

func (f *Fake) with(answer func(*http.Request, *Instance) (int, any)) func(*http.Request) (int, any) {
	return func(r *http.Request) (int, any) {
		if i := f.instances.Get(r.PathValue("id")); i != nil {
			return answer(r, i)
		}
		return rejection(http.StatusNotFound, "pvm-instance does not exist")
	}
}

func (f *Fake) add(name, status, network string) *Instance {
	id, serial := uuid.NewString(), f.Serial()
	i := &Instance{Address: fmt.Sprintf("10.0.%d.%d", serial/250, serial%250+1), PVMInstanceReference: models.PVMInstanceReference{
		PvmInstanceID: &id, ServerName: &name, Status: &status, SysType: "s922", Crn: models.CRN(workspaceCRN + id), CreationDate: strfmt.DateTime(time.Now()),
		Networks: []*models.PVMInstanceNetwork{{NetworkID: network, MacAddress: fmt.Sprintf("fa:00:00:00:%02x:%02x", serial/256, serial%256)}},
	}}
	if network == "net-2" {
		i.Networks[0].IPAddress = i.Address
	}
	return f.instances.Add(id, i)
}

func (f *Fake) create(r *http.Request) (int, any) {
	var request models.PVMInstanceCreate
	switch {
	case !fakecloud.Decode(httptest.NewRecorder(), r, &request) || request.Validate(strfmt.Default) != nil:
		return rejection(http.StatusUnprocessableEntity, "the body is not valid")
	case len(f.instances.All(func(i *Instance) bool { return *i.ServerName == *request.ServerName })) > 0:
		return rejection(http.StatusConflict, "the server name already exists; duplicate names are not allowed")
	case f.OverQuota:
		return rejection(http.StatusBadRequest, "the fake is over its quota") // IBM's words are not known
	}
	i := f.add(*request.ServerName, "BUILD", *request.Networks[0].NetworkID)
	if i.Request = request; !f.DropsTags {
		f.After(50*time.Second, func() { f.attach(i, request.UserTags) })
	}
	f.After(4*time.Minute, func() {
		if *i.Status = "ACTIVE"; f.Full {
			*i.Status, i.Fault = "ERROR", &models.PVMInstanceFault{Message: "No valid host was found."} // IBM-Cloud/terraform-provider-ibm#4572
		}
	})
	return http.StatusAccepted, models.PVMInstanceList{{PvmInstanceID: i.PvmInstanceID}}
}

func (f *Fake) remove(r *http.Request, i *Instance) (int, any) {
	if *i.Status == "BUILD" || r.FormValue("delete_data_volumes") == "true" {
		return rejection(http.StatusConflict, "the pvm-instance is being built, or has volumes that are not its own")
	}
	i.TaskState = "deleting"
	f.After(time.Minute, func() { f.instances.Remove(*i.PvmInstanceID) })
	return http.StatusOK, struct{}{}
}

func (f *Fake) act(r *http.Request, i *Instance) (int, any) {
	var request models.PVMInstanceAction
	if !fakecloud.Decode(httptest.NewRecorder(), r, &request) || *request.Action != map[string]string{"ACTIVE": "hard-reboot", "SHUTOFF": "start"}[*i.Status] {
		return rejection(http.StatusConflict, "the pvm-instance is in the wrong state")
	}
	i.reboots++
	f.After(time.Minute, func() { *i.Status = "ACTIVE" })
	return http.StatusOK, struct{}{}
}

func (f *Fake) attach(i *Instance, tags []string) {
	for _, tag := range tags {
		if f.Tags[tag] = true; !slices.Contains(i.Tags, tag) {
			i.Tags = append(i.Tags, tag)
		}
	}
}

func (f *Fake) byCRN(crn string) *Instance {
	return f.instances.Get(strings.TrimPrefix(crn, workspaceCRN))
}

func (f *Fake) readTags(w http.ResponseWriter, r *http.Request) {
	items := []fakecloud.Object{}
	if i := f.byCRN(r.FormValue("attached_to")); i != nil {
		for _, tag := range i.Tags {
			items = append(items, fakecloud.Object{"name": tag})
		}
	}
	fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"items": items})
}

func (f *Fake) changeTags(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Resources []map[string]string
		Tags      []string `json:"tag_names"`
	}
	if fakecloud.Decode(w, r, &request) {
		if i := f.byCRN(request.Resources[0]["resource_id"]); path.Base(r.URL.Path) == "attach" {
			f.attach(i, request.Tags)
		} else {
			i.Tags = slices.DeleteFunc(i.Tags, func(tag string) bool { return slices.Contains(request.Tags, tag) })
		}
		fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"results": request.Resources})
	}
}

func (f *Fake) deleteTag(w http.ResponseWriter, r *http.Request) {
	switch tag := r.PathValue("tag"); {
	case !f.Tags[tag]:
		fakeibm.Reject(w, http.StatusNotFound, "not_found", "The tag does not exist.")
	case len(f.instances.All(func(i *Instance) bool { return slices.Contains(i.Tags, tag) })) > 0:
		fakeibm.Reject(w, http.StatusBadRequest, "bad_request", "The tag is attached to a resource.")
	default:
		delete(f.Tags, tag)
		fakecloud.JSON(w, http.StatusOK, struct{}{})
	}
}

func (f *Fake) Instance(providerID string) *Instance {
	return f.instances.Get(path.Base(providerID))
}

func (f *Fake) members() (ids []string) {
	for _, address := range f.shared.Members() {
		id := address
		for _, i := range f.instances.All(func(i *Instance) bool { return i.Address == address }) {
			id = idPrefix + *i.PvmInstanceID
		}
		ids = append(ids, id)
	}
	return ids
}

func (f *Fake) Backend(t *testing.T, config string) cloudtest.Backend {
	plant := func(name string, tags []string) string {
		i := f.add(name, "ACTIVE", "net-2")
		i.Tags, i.CreationDate = slices.Clone(tags), strfmt.DateTime(time.Now().Add(-24*time.Hour))
		return idPrefix + *i.PvmInstanceID
	}
	read := func(get func() []string) func() []string {
		return func() []string { return fakecloud.Read(f.Cloud, get) }
	}
	return cloudtest.Backend{
		Account: cloud.Account{
			Endpoint: f.url, Project: WorkspaceID, Secret: fakecloud.Secret("ibmcloud_api_key", fakeibm.APIKey),
			ServiceEndpoints: map[string]string{"iam": f.url, "resourcecontroller": f.url, "tagging": f.url, "vpc": f.url},
		},
		Config:      providertest.Config(t, config),
		BadConfig:   providertest.Config(t, strings.Replace(config, "rhel", "missing", 1)),
		WrongSecret: fakecloud.Secret("ibmcloud_api_key", "wrong-key"),
		Secrets:     []string{fakeibm.APIKey, "wrong-key"},
		Environment: map[string]string{"IBMCLOUD_API_KEY": fakeibm.APIKey, "IC_API_KEY": fakeibm.APIKey},
		Advance:     f.Advance, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota, ExpireLogins: f.ExpireLogins,
		Instances: read(func() []string { return f.instances.IDs(idPrefix) }),
		Members:   read(f.members),
		SideResources: read(func() []string {
			return slices.DeleteFunc(slices.Collect(maps.Keys(f.Tags)), func(tag string) bool {
				return !strings.HasPrefix(tag, "remuda-key:") && !strings.HasPrefix(tag, "remuda-machine:")
			})
		}),
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte {
			data, _ := base64.StdEncoding.DecodeString(f.Instance(id).Request.UserData)
			return data
		}),
		Reboots: fakecloud.Locked(f.Cloud, func(id string) int { return f.Instance(id).reboots }),
		Plant:   fakecloud.Locked(f.Cloud, func(name string) string { return plant(name, nil) }),
		Clone:   fakecloud.Locked(f.Cloud, func(id string) string { return plant("copy", f.Instance(id).Tags) }),
		Stop:    func(id string) { f.Do(func() { *f.Instance(id).Status = "SHUTOFF" }) },
		Destroy: func(id string) { f.Do(func() { f.instances.Remove(path.Base(id)) }) },
	}
}
