// Package fake is a stateful fake of Google Compute Engine and its logins.
package fake

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	fakeZone     = "europe-west1-b"
	selfLinks    = "https://www.googleapis.com/compute/v1/"
	PoolAudience = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k8s"
)

var Keys = sync.OnceValue(func() (pair [2]*rsa.PrivateKey) {
	for i := range pair {
		pair[i], _ = rsa.GenerateKey(rand.Reader, 1024)
	}
	return pair
})

func KeyFile(key *rsa.PrivateKey) map[string][]byte {
	file, _ := json.Marshal(map[string]string{
		"type": "service_account", "project_id": "proj", "client_email": "remuda@proj", "token_uri": "https://elsewhere.example/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	return map[string][]byte{"service_account.json": file}
}

type Instance struct {
	compute.Instance
	busy    bool
	reboots int
}

// Fake is one zone of Compute Engine, with the target pool api and the backend service internal.
type Fake struct {
	*fakecloud.Cloud
	url        string
	instances  *fakecloud.Table[Instance]
	disks      *fakecloud.Table[struct{}]
	operations map[string]*compute.Operation
	requests   map[string]*compute.Operation
	pool       compute.TargetPool
	groups     map[string][]string
	service    compute.BackendService

	LastInsert json.RawMessage
	// FailNext is the code with which the next operation fails, and down a zone that is unreachable.
	FailNext, Down string
	// FederatedOnly are the tokens that may do nothing but act as the service account.
	FederatedOnly map[string]bool
}

func New(t *testing.T) *Fake {
	base := fakecloud.New()
	f := &Fake{
		Cloud: base, instances: fakecloud.NewTable[Instance](base, 15*time.Second), disks: fakecloud.NewTable[struct{}](base, 0),
		operations: map[string]*compute.Operation{}, requests: map[string]*compute.Operation{}, groups: map[string][]string{},
		service: compute.BackendService{Fingerprint: "0", Backends: []*compute.Backend{{Group: "other"}}},
	}
	server := httptest.NewServer(base.Serve(f.routes(), func(w http.ResponseWriter, _ *http.Request) {
		reject(w, http.StatusForbidden, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'")
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func reject(w http.ResponseWriter, status int, reason, message string) {
	fakecloud.JSON(w, status, fakecloud.Object{"error": fakecloud.Object{"code": status, "message": message, "errors": []fakecloud.Object{{"reason": reason, "message": message}}}})
}

func notFound(w http.ResponseWriter, r *http.Request) {
	reject(w, http.StatusNotFound, "notFound", "The resource '"+strings.TrimPrefix(r.URL.Path, "/compute/v1/")+"' was not found")
}

func (f *Fake) routes() http.Handler {
	api := http.NewServeMux()
	route := func(method, scope, rest string, handler http.HandlerFunc) {
		api.HandleFunc(method+" /compute/v1/projects/proj/"+scope+"/"+rest, handler)
	}
	const zone, region = "zones/" + fakeZone, "regions/europe-west1"
	route("GET", "aggregated", "instances", f.list)
	route("POST", zone, "instances", f.insert)
	route("GET", zone, "instances/{name}", f.onInstance)
	route("DELETE", zone, "instances/{name}", f.onInstance)
	route("POST", zone, "instances/{name}/{action}", f.onInstance)
	// https://cloud.google.com/compute/docs/reference/rest/v1/instances/getSerialPortOutput
	route("GET", zone, "instances/{name}/serialPort", func(w http.ResponseWriter, r *http.Request) {
		fakecloud.JSON(w, http.StatusOK, compute.SerialPortOutput{Contents: "Booting " + r.PathValue("name")})
	})
	exists := func(w http.ResponseWriter, _ *http.Request) { fakecloud.JSON(w, http.StatusOK, fakecloud.Object{}) }
	route("GET", "global", "images/node", exists)
	route("GET", "global", "images/family/nodes", exists)
	route("GET", "global", "networks/default", exists)
	route("GET", region, "subnetworks/nodes", exists)
	size := &compute.MachineType{
		Name: "g2-standard-4", GuestCpus: 4, MemoryMb: 16384, Accelerators: []*compute.MachineTypeAccelerators{{GuestAcceleratorType: "nvidia-l4", GuestAcceleratorCount: 1}},
	}
	route("GET", zone, "machineTypes/"+size.Name, func(w http.ResponseWriter, _ *http.Request) { fakecloud.JSON(w, http.StatusOK, size) })
	// https://cloud.google.com/compute/docs/reference/rest/v1/machineTypes/aggregatedList
	route("GET", "aggregated", "machineTypes", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusOK, compute.MachineTypeAggregatedList{Items: map[string]compute.MachineTypesScopedList{zone: {MachineTypes: []*compute.MachineType{size}}}})
	})
	for _, scope := range []string{zone, region} {
		route("GET", scope, "operations/{name}", func(w http.ResponseWriter, r *http.Request) {
			if operation := f.operations[r.PathValue("name")]; operation == nil || (operation.Zone != "") != (scope == zone) {
				notFound(w, r)
			} else {
				fakecloud.JSON(w, http.StatusOK, operation)
			}
		})
	}
	route("GET", region, "targetPools/api", func(w http.ResponseWriter, _ *http.Request) { fakecloud.JSON(w, http.StatusOK, f.pool) })
	route("POST", region, "targetPools/api/{action}", func(w http.ResponseWriter, r *http.Request) {
		f.editMembers(w, r, func(edit func([]string) []string) { f.pool.Instances = edit(f.pool.Instances) })
	})
	route("POST", zone, "instanceGroups", f.insertGroup)
	route("POST", zone, "instanceGroups/{name}/{action}", f.onGroup)
	route("GET", region, "backendServices/internal", func(w http.ResponseWriter, _ *http.Request) { fakecloud.JSON(w, http.StatusOK, f.service) })
	route("PATCH", region, "backendServices/internal", f.patchService)
	api.HandleFunc("/compute/v1/projects/proj/", notFound)
	api.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reject(w, http.StatusNotFound, "notFound", "The resource 'projects/other' was not found")
	})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case strings.HasSuffix(r.URL.Path, "/token"):
			f.issueToken(w, r)
		case !f.LoggedIn(token):
			reject(w, http.StatusUnauthorized, "authError", "Invalid Credentials")
		case r.URL.Path == "/v1/projects/-/serviceAccounts/remuda@proj:generateAccessToken":
			fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"accessToken": f.Login()})
		case f.FederatedOnly[token]:
			reject(w, http.StatusForbidden, "forbidden", "Required permission is missing")
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func (f *Fake) issueToken(w http.ResponseWriter, r *http.Request) {
	_, err := jwt.Parse(r.FormValue("assertion"), func(*jwt.Token) (any, error) { return &Keys()[0].PublicKey, nil },
		jwt.WithAudience("https://oauth2.googleapis.com/token"), jwt.WithIssuer("remuda@proj"), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	federated := r.URL.Path == "/v1/token" && r.FormValue("audience") == PoolAudience && r.FormValue("subject_token") == "token for "+PoolAudience
	if err != nil && !federated {
		fakecloud.JSON(w, http.StatusBadRequest, fakecloud.Object{"error": "invalid_grant", "error_description": "Invalid JWT Signature."})
		return
	}
	token := f.Login()
	if federated && f.FederatedOnly != nil {
		f.FederatedOnly[token] = true
	}
	fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"access_token": token, "expires_in": 3599})
}

// operate answers with an operation. Its work comes later, and returns the code of a failure or "".
func (f *Fake) operate(w http.ResponseWriter, r *http.Request, takes time.Duration, work func() string) {
	operation := &compute.Operation{Name: fmt.Sprint("operation-", f.Serial()), Status: "RUNNING"}
	if strings.Contains(r.URL.Path, "/zones/") {
		operation.Zone = selfLinks + "projects/proj/zones/" + fakeZone
	}
	f.operations[operation.Name], f.requests[r.FormValue("requestId")] = operation, operation
	code := f.FailNext
	f.FailNext = ""
	f.After(takes, func() {
		if operation.Status = "DONE"; code == "" {
			code = work()
		}
		if code != "" {
			operation.HttpErrorStatusCode = map[string]int64{"QUOTA_EXCEEDED": 403, "ZONE_RESOURCE_POOL_EXHAUSTED": 503}[code]
			operation.Error = &compute.OperationError{Errors: []*compute.OperationErrorErrors{{Code: code, Message: "It failed."}}}
		}
	})
	fakecloud.JSON(w, http.StatusOK, operation)
}

var labelValue = regexp.MustCompile(`^[a-z0-9_-]{0,63}$`)

func (f *Fake) insert(w http.ResponseWriter, r *http.Request) {
	if id := r.URL.Query().Get("requestId"); id != "" && f.requests[id] != nil {
		fakecloud.JSON(w, http.StatusOK, f.requests[id])
		return
	}
	created := &Instance{busy: true}
	if !fakecloud.Decode(w, r, &f.LastInsert) || json.Unmarshal(f.LastInsert, &created.Instance) != nil {
		return
	}
	s := created.Scheduling
	switch {
	case f.instances.Get(created.Name) != nil:
		reject(w, http.StatusConflict, "alreadyExists", "The resource already exists")
	case strings.Contains(created.Disks[0].InitializeParams.SourceImage, "missing"):
		reject(w, http.StatusNotFound, "notFound", "The resource 'projects/proj/global/images/missing' was not found")
	case slices.ContainsFunc(slices.Collect(maps.Values(created.Labels)), func(v string) bool { return !labelValue.MatchString(v) }):
		reject(w, http.StatusBadRequest, "invalid", "Invalid value for field 'resource.labels'")
	case (s.Preemptible || created.GuestAccelerators != nil || strings.Contains(created.MachineType, "/g2-")) && s.OnHostMaintenance != "TERMINATE",
		s.Preemptible && (s.AutomaticRestart == nil || *s.AutomaticRestart):
		reject(w, http.StatusBadRequest, "badRequest", "Instances with accelerators, and preemptible ones, do not support live migration or restart.")
	case f.OverQuota:
		f.operate(w, r, 2*time.Second, func() string { return "QUOTA_EXCEEDED" })
	default:
		full := f.Full
		created.Status = "PROVISIONING"
		f.add(created)
		f.operate(w, r, 25*time.Second, func() string {
			if full {
				f.remove(created, true)
				return "ZONE_RESOURCE_POOL_EXHAUSTED"
			}
			created.Status, created.LastStartTimestamp, created.busy = "RUNNING", f.Now().String(), false
			return ""
		})
	}
}

func (f *Fake) add(i *Instance) string {
	n := f.Serial()
	i.Zone, i.LabelFingerprint = selfLinks+"projects/proj/zones/"+fakeZone, fmt.Sprint(n)
	for index, nic := range i.NetworkInterfaces {
		nic.NetworkIP = fmt.Sprintf("10.%d.%d.%d", index, n/250, n%250+2)
		for _, access := range nic.AccessConfigs {
			access.NatIP = fmt.Sprint("203.0.113.", n%250+1)
		}
	}
	for index := range i.Disks {
		f.disks.Add(fmt.Sprint(i.Name, "-", index), &struct{}{})
	}
	f.instances.Add(i.Name, i)
	return "gce://proj/" + fakeZone + "/" + i.Name
}

// remove leaves the instance's entry in the target pool.
func (f *Fake) remove(i *Instance, allDisks bool) {
	for index, disk := range i.Disks {
		if disk.AutoDelete || allDisks {
			f.disks.Remove(fmt.Sprint(i.Name, "-", index))
		}
	}
	for name, members := range f.groups {
		f.groups[name] = slices.DeleteFunc(members, func(url string) bool { return path.Base(url) == i.Name })
	}
	f.instances.Remove(i.Name)
}

func (f *Fake) onInstance(w http.ResponseWriter, r *http.Request) {
	i, action := f.instances.Get(r.PathValue("name")), r.PathValue("action")
	later := func(takes time.Duration, work func()) {
		i.busy = true
		f.After(takes, func() { i.busy = false })
		f.operate(w, r, takes, func() string { work(); return "" })
	}
	var labels compute.InstancesSetLabelsRequest
	switch {
	case i == nil:
		notFound(w, r)
	case r.Method == http.MethodGet:
		fakecloud.JSON(w, http.StatusOK, i.Instance)
	case i.busy, action == "reset" && i.Status != "RUNNING":
		reject(w, http.StatusBadRequest, "resourceNotReady", "The resource is not ready")
	case r.Method == http.MethodDelete && i.DeletionProtection:
		reject(w, http.StatusBadRequest, "invalidResourceUsage", "Resource cannot be deleted if it's protected against deletion.")
	case r.Method == http.MethodDelete:
		i.Status = "STOPPING"
		later(25*time.Second, func() { f.remove(i, false) })
	case action == "setDeletionProtection":
		later(time.Second, func() { i.DeletionProtection = r.URL.Query().Get("deletionProtection") != "false" })
	case action == "reset":
		later(time.Second, func() { i.reboots++ })
	case action == "start":
		later(10*time.Second, func() { i.Status = "RUNNING" })
	case action == "setLabels" && fakecloud.Decode(w, r, &labels) && labels.LabelFingerprint == i.LabelFingerprint:
		later(4*time.Second, func() { i.Labels, i.LabelFingerprint = labels.Labels, fmt.Sprint(f.Serial()) })
	default:
		reject(w, http.StatusPreconditionFailed, "conditionNotMet", "Labels fingerprint either invalid or resource labels have changed")
	}
}

func (f *Fake) list(w http.ResponseWriter, r *http.Request) {
	page, next := fakecloud.Page(f.instances.Listed(func(i *Instance) bool {
		return r.FormValue("filter") == fmt.Sprintf("labels.remuda-installation = %q", i.Labels["remuda-installation"])
	}), r.FormValue("pageToken"))
	var here compute.InstancesScopedList
	for _, i := range page {
		here.Instances = append(here.Instances, &i.Instance)
	}
	reply := compute.InstanceAggregatedList{NextPageToken: next, Items: map[string]compute.InstancesScopedList{
		"zones/" + fakeZone: here, "zones/us-east1-b": {Warning: &compute.InstancesScopedListWarning{Code: "NO_RESULTS_ON_PAGE"}},
	}}
	if f.Down != "" && r.FormValue("returnPartialSuccess") != "true" {
		reject(w, http.StatusServiceUnavailable, "backendError", "A zone is unreachable.")
		return
	}
	if f.Down != "" {
		reply.Items["zones/"+f.Down] = compute.InstancesScopedList{Warning: &compute.InstancesScopedListWarning{Code: "UNREACHABLE"}}
	}
	fakecloud.JSON(w, http.StatusOK, reply)
}

func (f *Fake) editMembers(w http.ResponseWriter, r *http.Request, apply func(edit func([]string) []string)) {
	var request compute.TargetPoolsAddInstanceRequest
	if !fakecloud.Decode(w, r, &request) {
		return
	}
	url := selfLinks + request.Instances[0].Instance
	f.operate(w, r, 500*time.Millisecond, func() string {
		apply(func(members []string) []string {
			if members = slices.DeleteFunc(members, func(m string) bool { return m == url }); strings.HasPrefix(r.PathValue("action"), "add") {
				return append(members, url)
			}
			return members
		})
		return ""
	})
}

func (f *Fake) insertGroup(w http.ResponseWriter, r *http.Request) {
	var group compute.InstanceGroup
	if fakecloud.Decode(w, r, &group) {
		f.operate(w, r, time.Second, func() string { f.groups[group.Name] = nil; return "" })
	}
}

func (f *Fake) onGroup(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	members, exists := f.groups[name]
	switch {
	case !exists:
		notFound(w, r)
	case r.PathValue("action") == "listInstances":
		var reply compute.InstanceGroupsListInstances
		members, reply.NextPageToken = fakecloud.Page(members, r.URL.Query().Get("pageToken"))
		for _, url := range members {
			reply.Items = append(reply.Items, &compute.InstanceWithNamedPorts{Instance: url})
		}
		fakecloud.JSON(w, http.StatusOK, reply)
	default:
		f.editMembers(w, r, func(edit func([]string) []string) { f.groups[name] = edit(f.groups[name]) })
	}
}

func (f *Fake) patchService(w http.ResponseWriter, r *http.Request) {
	var patch compute.BackendService
	if !fakecloud.Decode(w, r, &patch) || patch.Fingerprint != f.service.Fingerprint {
		reject(w, http.StatusPreconditionFailed, "conditionNotMet", "Invalid fingerprint.")
		return
	}
	f.operate(w, r, time.Second, func() string {
		f.service.Backends, f.service.Fingerprint = patch.Backends, fmt.Sprint(f.Serial())
		return ""
	})
}

// members returns the instances behind both load balancers, and describes each entry that is behind only one.
func (f *Fake) members() (found []string) {
	served := f.groups["control"]
	if len(f.service.Backends) != 2 {
		served = nil
	}
	for _, url := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.pool.Instances, served)))) {
		if slices.Contains(f.pool.Instances, url) && slices.Contains(served, url) {
			url = "gce://proj/" + fakeZone + "/" + path.Base(url)
		}
		found = append(found, url)
	}
	return found
}

func (f *Fake) Find(providerID string) *Instance { return f.instances.Get(path.Base(providerID)) }

func (f *Fake) Backend() cloudtest.Backend {
	plant := func(name string, labels map[string]string) string {
		return f.add(&Instance{Instance: compute.Instance{Name: name, Status: "RUNNING", Labels: labels, Disks: []*compute.AttachedDisk{{AutoDelete: true}}}})
	}
	return cloudtest.Backend{
		Account: cloud.Account{
			Project: "proj", Endpoint: f.url, ServiceEndpoints: map[string]string{"oauth2": f.url, "sts": f.url, "iamcredentials": f.url}, Secret: KeyFile(Keys()[0]),
		},
		WrongSecret: KeyFile(Keys()[1]), Secrets: []string{"PRIVATE KEY", "eyJ"},
		Advance: f.Advance, ExpireLogins: f.ExpireLogins, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		Instances: func() []string {
			return fakecloud.Read(f.Cloud, func() []string { return f.instances.IDs("gce://proj/" + fakeZone + "/") })
		},
		SideResources: func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.disks.IDs("disk ") }) },
		Members:       func() []string { return fakecloud.Read(f.Cloud, f.members) },
		UserData: func(id string) []byte {
			return fakecloud.Read(f.Cloud, func() []byte { return []byte(*f.Find(id).Metadata.Items[0].Value) })
		},
		Reboots: func(id string) int { return fakecloud.Read(f.Cloud, func() int { return f.Find(id).reboots }) },
		Plant:   func(name string) string { return fakecloud.Read(f.Cloud, func() string { return plant(name, nil) }) },
		Clone: func(id string) string {
			return fakecloud.Read(f.Cloud, func() string { return plant(path.Base(id)+"-copy", f.Find(id).Labels) })
		},
		Stop:    func(id string) { f.Do(func() { f.Find(id).Status = "TERMINATED" }) },
		Destroy: func(id string) { f.Do(func() { f.remove(f.Find(id), false) }) },
	}
}
