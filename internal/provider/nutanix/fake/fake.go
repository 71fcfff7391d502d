// Package fake is a stateful fake of Nutanix Prism Central.
package fake

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const password = "prism-password"

const catalogue = `
clusters:
- {metadata: {uuid: pe-1}, status: {name: east}}
- {metadata: {uuid: pe-2}, status: {name: west}}
subnets:
- {metadata: {uuid: vlan-2}, status: {name: nodes, cluster_reference: {uuid: pe-2}}}
- {metadata: {uuid: vlan-3}, status: {name: twin, cluster_reference: {uuid: pe-1}}}
- {metadata: {uuid: vlan-4}, status: {name: twin, cluster_reference: {uuid: pe-1}}}
- {metadata: {uuid: vlan-1}, status: {name: nodes, cluster_reference: {uuid: pe-1}}}
- {metadata: {uuid: overlay-1}, status: {name: overlay}}
images:
- {metadata: {uuid: image-1}, status: {name: ubuntu}}
- {metadata: {uuid: image-2}, status: {name: tools}}
projects:
- {metadata: {uuid: project-1}, status: {name: team}}
hosts:
- metadata: {uuid: host-1}
  status: {cluster_reference: {uuid: pe-1}, resources: {gpu_list: [{name: T4, device_id: 7864, mode: PASSTHROUGH_COMPUTE, vendor: NVIDIA}]}}
`

// reservation is the body of a request for idempotence identifiers, and of its reply.
type reservation struct {
	Name     string   `json:"client_identifier"`
	Count    int      `json:"count"`
	UUIDList []string `json:"uuid_list,omitempty"`
}

type VM struct {
	v3.VMIntentResource
	// document is the last create or update, as it was sent.
	document json.RawMessage
	built    bool
	reboots  int
}

// Fake is a Prism Central.
type Fake struct {
	*fakecloud.Cloud
	url          string
	catalogue    map[string][]json.RawMessage
	vms          *fakecloud.Table[VM]
	reservations *fakecloud.Table[reservation]
	spent        map[string]bool
	tasks        map[string]*v3.TasksResponse
	// Fault fails builds.
	Fault string
}

func New(t *testing.T) *Fake {
	f := &Fake{Cloud: fakecloud.New(), spent: map[string]bool{}, tasks: map[string]*v3.TasksResponse{}}
	f.vms, f.reservations = fakecloud.NewTable[VM](f.Cloud, 20*time.Second), fakecloud.NewTable[reservation](f.Cloud, 0)
	if err := yaml.Unmarshal([]byte(catalogue), &f.catalogue); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	for _, kind := range []string{"clusters", "subnets", "images", "projects", "hosts"} {
		mux.HandleFunc("POST /"+kind+"/list", func(w http.ResponseWriter, r *http.Request) { page(w, r, f.catalogue[kind]) })
	}
	mux.HandleFunc("POST /vms/list", func(w http.ResponseWriter, r *http.Request) {
		page(w, r, f.vms.Listed(func(vm *VM) bool { return vm.built }))
	})
	mux.HandleFunc("GET /categories/{key}/{value}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r.PathValue("key") == "Env", v3.CategoryValue{Value: new(r.PathValue("value"))})
	})
	mux.HandleFunc("GET /tasks/{id}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, f.tasks[r.PathValue("id")] != nil, f.tasks[r.PathValue("id")])
	})
	mux.HandleFunc("POST /idempotence_identifiers", f.reserve)
	mux.HandleFunc("/idempotence_identifiers/{name}", func(w http.ResponseWriter, r *http.Request) {
		reserved := f.reservations.Get(r.PathValue("name"))
		if answer(w, reserved != nil, reserved); r.Method == http.MethodDelete {
			f.reservations.Remove(r.PathValue("name"))
		}
	})
	mux.HandleFunc("POST /vms", f.create)
	mux.HandleFunc("GET /vms/{id}", func(w http.ResponseWriter, r *http.Request) {
		vm := f.vms.Get(r.PathValue("id"))
		answer(w, vm != nil, vm)
	})
	mux.HandleFunc("PUT /vms/{id}", f.change(f.update))
	mux.HandleFunc("DELETE /vms/{id}", f.change(f.remove))
	mux.HandleFunc("POST /vms/{id}/reset", f.change(func(w http.ResponseWriter, _ *http.Request, vm *VM) {
		vm.reboots++
		w.WriteHeader(http.StatusAccepted)
	}))
	api := httptest.NewServer(f.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "remuda" || given != password {
			http.Error(w, "<html>Authentication required</html>", http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/api/nutanix/v3", mux).ServeHTTP(w, r)
	}), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	t.Cleanup(api.Close)
	f.url = api.URL
	return f
}

// MarshalJSON returns the spec as it was sent, with what the SDK's types lack.
func (vm *VM) MarshalJSON() ([]byte, error) {
	var sent struct{ Spec json.RawMessage }
	if err := json.Unmarshal(vm.document, &sent); err != nil {
		return nil, err
	}
	return json.Marshal(fakecloud.Object{"metadata": vm.Metadata, "spec": sent.Spec, "status": vm.Status})
}

func messages(reason, message string) []*v3.MessageResource {
	return []*v3.MessageResource{{Reason: &reason, Message: &message, Details: "raw-body-canary"}}
}

func reject(w http.ResponseWriter, status int, reason, message string) {
	fakecloud.JSON(w, status, v3.VMDefStatus{State: new("ERROR"), MessageList: messages(reason, message)})
}

func answer(w http.ResponseWriter, exists bool, body any) {
	if !exists {
		reject(w, http.StatusNotFound, "ENTITY_NOT_FOUND", "The entity does not exist.")
		return
	}
	fakecloud.JSON(w, http.StatusOK, body)
}

func page[T any](w http.ResponseWriter, r *http.Request, items []T) {
	var request v3.DSMetadata
	if !fakecloud.Decode(w, r, &request) {
		return
	}
	if "/"+ptr.Deref(request.Kind, "")+"s/list" != r.URL.Path || *request.Length > 500 {
		reject(w, http.StatusUnprocessableEntity, "INVALID_REQUEST", "Request could not be processed.")
		return
	}
	rest := items[min(int(*request.Offset), len(items)):]
	fakecloud.JSON(w, http.StatusOK, fakecloud.Object{
		"entities": rest[:min(len(rest), fakecloud.PageSize, int(*request.Length))], "metadata": v3.ListMetadataOutput{TotalMatches: new(int64(len(items)))},
	})
}

func (f *Fake) reserve(w http.ResponseWriter, r *http.Request) {
	var request reservation
	if !fakecloud.Decode(w, r, &request) {
		return
	}
	if f.reservations.Get(request.Name) == nil {
		request.UUIDList = []string{uuid.NewString()}
		f.reservations.Add(request.Name, &request)
	}
	fakecloud.JSON(w, http.StatusOK, f.reservations.Get(request.Name))
}

func decodeVM(r *http.Request) (*VM, bool) {
	document, err := io.ReadAll(r.Body)
	vm := &VM{document: document}
	return vm, err == nil && json.Unmarshal(document, &vm.VMIntentResource) == nil && vm.Status == nil && vm.Metadata != nil && vm.Spec != nil && vm.Spec.Name != nil
}

func (f *Fake) create(w http.ResponseWriter, r *http.Request) {
	vm, ok := decodeVM(r)
	if !ok || vm.Spec.ClusterReference == nil || *vm.Spec.Resources.MemorySizeMib < 64 {
		reject(w, http.StatusUnprocessableEntity, "INVALID_REQUEST", "Request could not be processed.")
		return
	}
	id, task := *vm.Metadata.UUID, &v3.TasksResponse{Status: new("RUNNING"), UUID: new(uuid.NewString())}
	if f.spent[id] || len(f.reservations.All(func(r *reservation) bool { return r.UUIDList[0] == id })) == 0 {
		reject(w, http.StatusBadRequest, "INVALID_UUID", "The UUID is in use, or is not an idempotence identifier.")
		return
	}
	f.spent[id], f.tasks[*task.UUID], vm.Metadata.SpecVersion = true, task, new(int64(0))
	vm.Status = &v3.VMDefStatus{State: new("PENDING"), ExecutionContext: &v3.ExecutionContext{TaskUUID: *task.UUID}}
	fakecloud.JSON(w, http.StatusAccepted, f.vms.Add(id, vm))
	// Longer than the provider's ListLag, during which List calls do not show the VM.
	f.After(70*time.Second, func() {
		switch task.Status = new("FAILED"); {
		case f.OverQuota:
			task.ErrorDetail = new("the fake is over its quota") // Nutanix's words are not known
			f.vms.Remove(id)
		case f.Full:
			vm.Status = &v3.VMDefStatus{State: new("ERROR"), MessageList: messages("RESOURCE_SHORTAGE", "No host has enough available memory for the VM.")}
		case f.Fault != "":
			vm.Status = &v3.VMDefStatus{State: new("ERROR"), MessageList: messages("INTERNAL_ERROR", f.Fault)}
		default:
			task.Status = new("SUCCEEDED")
			f.settle(vm)
		}
	})
}

func (f *Fake) settle(vm *VM) {
	vm.built, vm.Status = true, &v3.VMDefStatus{
		State: new("COMPLETE"), ClusterReference: &v3.Reference{Name: new("east")}, ExecutionContext: &v3.ExecutionContext{TaskUUID: []string{"earlier"}},
		Resources: &v3.VMResourcesDefStatus{PowerState: vm.Spec.Resources.PowerState, NicList: []*v3.VMNicOutputStatus{
			{IPEndpointList: []*v3.IPAddress{{IP: new(fmt.Sprint("192.0.2.", f.Serial()%250+1))}}},
		}},
	}
}

func (f *Fake) change(apply func(http.ResponseWriter, *http.Request, *VM)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch vm := f.vms.Get(r.PathValue("id")); {
		case vm == nil:
			answer(w, false, nil)
		case strings.HasSuffix(*vm.Status.State, "PENDING"):
			reject(w, http.StatusConflict, "CONCURRENT_REQUESTS_NOT_ALLOWED", "Edit conflict: please retry change.")
		default:
			apply(w, r, vm)
		}
	}
}

func (f *Fake) update(w http.ResponseWriter, r *http.Request, vm *VM) {
	next, ok := decodeVM(r)
	if !ok || ptr.Deref(next.Metadata.SpecVersion, -1) != *vm.Metadata.SpecVersion {
		reject(w, http.StatusConflict, "SPEC_VERSION_MISMATCH", "Edit conflict: please retry change.")
		return
	}
	if !ptr.Deref(next.Metadata.UseCategoriesMapping, false) {
		next.Metadata.CategoriesMapping = nil
	}
	*next.Metadata.SpecVersion++
	vm.Metadata, vm.Spec, vm.document, vm.Status.State = next.Metadata, next.Spec, next.document, new("PENDING")
	f.After(5*time.Second, func() { f.settle(vm) })
	fakecloud.JSON(w, http.StatusAccepted, vm)
}

func (f *Fake) remove(w http.ResponseWriter, r *http.Request, vm *VM) {
	if slices.ContainsFunc(vm.Spec.Resources.DiskList, func(disk *v3.VMDisk) bool { return disk.VolumeGroupReference != nil }) {
		reject(w, http.StatusBadRequest, "INVALID_STATE", "The VM has volume groups attached.")
		return
	}
	vm.Status.State = new("DELETE_PENDING")
	f.After(10*time.Second, func() { f.vms.Remove(*vm.Metadata.UUID) })
	w.WriteHeader(http.StatusAccepted)
}

// Plant creates a running VM from a spec in YAML.
func (f *Fake) Plant(t *testing.T, spec string) string {
	id := uuid.NewString()
	document, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {kind: vm, uuid: %q, spec_version: 3, categories_mapping: {Env: [a, b]}}, spec: %s}", id, spec))
	vm := &VM{document: document}
	if err != nil || json.Unmarshal(document, &vm.VMIntentResource) != nil {
		t.Fatalf("cannot plant %s: %v", spec, err)
	}
	f.Do(func() { f.settle(f.vms.Add(id, vm)) })
	return "nutanix://" + id
}

func (f *Fake) VM(providerID string) *VM {
	return fakecloud.Read(f.Cloud, func() *VM { return f.vms.Get(strings.TrimPrefix(providerID, "nutanix://")) })
}

func (f *Fake) Backend(t *testing.T, config string) cloudtest.Backend {
	return cloudtest.Backend{
		Account:     cloud.Account{Endpoint: f.url, Secret: fakecloud.Secret("username", "remuda", "password", password)},
		Config:      providertest.Config(t, config),
		BadConfig:   providertest.Config(t, strings.Replace(config, "ubuntu", "missing", 1)),
		WrongSecret: fakecloud.Secret("username", "remuda", "password", "wrong-password"),
		Secrets:     []string{password, "wrong-password"},
		Environment: map[string]string{"NUTANIX_USERNAME": "remuda", "NUTANIX_USER": "remuda", "NUTANIX_PASSWORD": password},
		Advance:     f.Advance, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		Instances: func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.vms.IDs("nutanix://") }) },
		SideResources: func() []string {
			return fakecloud.Read(f.Cloud, func() []string { return f.reservations.IDs("reservation ") })
		},
		UserData: func(id string) []byte {
			data, _ := base64.StdEncoding.DecodeString(*f.VM(id).Spec.Resources.GuestCustomization.CloudInit.UserData)
			return data
		},
		Reboots: func(id string) int { return f.VM(id).reboots },
		Plant: func(name string) string {
			return f.Plant(t, fmt.Sprintf(`{name: %s, resources: {power_state: "ON"}}`, name))
		},
		Clone: func(id string) string {
			return f.Plant(t, fmt.Sprintf(`{name: copy, description: %q, resources: {power_state: "ON"}}`, *f.VM(id).Spec.Description))
		},
		Stop: func(id string) {
			vm := f.VM(id)
			f.Do(func() {
				vm.document = []byte(strings.Replace(string(vm.document), `"power_state":"ON"`, `"power_state":"OFF"`, 1))
				vm.Status.Resources.PowerState = new("OFF")
			})
		},
		Destroy: func(id string) { f.Do(func() { f.vms.Remove(strings.TrimPrefix(id, "nutanix://")) }) },
	}
}
