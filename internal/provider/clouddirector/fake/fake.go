// Package fake is a stateful fake of VMware Cloud Director.
package fake

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	password, APIToken = "vcd-password", "vcd-api-token"
	// PublicURL is the host of every link, which the provider must not follow.
	PublicURL = "https://public.invalid/api"
	vcloudNS  = "http://www.vmware.com/vcloud/v1.5"
	ovfNS     = "http://schemas.dmtf.org/ovf/envelope/1"
	VAppName  = "k8s; prod"
	urnPrefix = "vmware-cloud-director://urn:vcloud:vm:"
)

type row = map[string]string

// element is any XML, so that the fake shares no type with the provider.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []element  `xml:",any"`
}

// flatten returns the values at each path, such as Disk/@href. What is in OVF's namespace has its prefix.
func (e element) flatten(prefix string, into url.Values) url.Values {
	name := func(n xml.Name) string { return map[string]string{ovfNS: "ovf:"}[n.Space] + n.Local }
	for _, attr := range e.Attrs {
		into.Add(prefix+"@"+name(attr.Name), attr.Value)
	}
	for _, child := range e.Children {
		into.Add(prefix+name(child.XMLName), child.Text)
		child.flatten(prefix+name(child.XMLName)+"/", into)
	}
	return into
}

type Task struct{ id, Status, Message string }

func (t *Task) String() string {
	failure := ""
	if t.Status == "error" {
		failure = fmt.Sprintf(`<Error majorErrorCode="400" minorErrorCode="BAD_REQUEST" message="[ 0a-1b ] %s" stackTrace="raw-body-canary"/>`, html.EscapeString(t.Message))
	}
	return fmt.Sprintf(`<Task xmlns=%q href="%s/task/%s" status=%q>%s</Task>`, vcloudNS, PublicURL, t.id, t.Status, failure)
}

// Fake is a Cloud Director with one vApp.
type Fake struct {
	*fakecloud.Cloud
	url      string
	vms      *fakecloud.Table[VM]
	tasks    map[string]*Task
	vAppBusy bool
	// Unreadable takes away the right to read VMs, and FixedSize makes resizing succeed with no effect.
	Unreadable, FixedSize bool
	// BareRecords leaves the description out of a VM's record, as QueryResultVMRecordType in vmware/go-vcloud-director does.
	BareRecords bool
}

func New(t *testing.T) *Fake {
	f := &Fake{Cloud: fakecloud.New(), tasks: map[string]*Task{}}
	f.vms = fakecloud.NewTable[VM](f.Cloud, 0)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/query", f.query)
	mux.HandleFunc("GET /api/task/{id}", func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, f.tasks[r.PathValue("id")]) })
	mux.HandleFunc("GET /api/vApp/vapp-1/networkConfigSection", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `<NetworkConfigSection><NetworkConfig networkName="nodes"/><NetworkConfig networkName="storage"/></NetworkConfigSection>`)
	})
	mux.HandleFunc("GET /cloudapi/2.0.0/vdcs/urn:vcloud:vdc:dc-1/computePolicies", func(w http.ResponseWriter, r *http.Request) {
		all := []fakecloud.Object{{"id": "a"}, {"id": "b"}, {"id": "urn:policy:rack", "name": "rack"}, {"id": "urn:policy:large", "name": "large", "cpuCount": 6, "memory": nil}}
		page, _ := fakecloud.Page(all, r.FormValue("page"))
		fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"resultTotal": len(all), "pageCount": fakecloud.Pages(len(all)), "values": page})
	})
	mux.HandleFunc("POST /api/vApp/vapp-1/action/recomposeVApp", f.recompose)
	mux.HandleFunc("/api/vApp/{vm}", f.serveVM)
	mux.HandleFunc("/api/vApp/{vm}/{action...}", f.serveVM)
	api := httptest.NewServer(f.Serve(f.authenticate(mux), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	t.Cleanup(api.Close)
	f.url = api.URL
	return f
}

func reject(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `<Error xmlns=%q majorErrorCode="%d" minorErrorCode=%q message="[ 0a-1b ] %s" stackTrace="raw-body-canary"/>`, vcloudNS, status, code, message)
}

func (f *Fake) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, given, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/oauth/tenant/acme/token" && r.PostFormValue("grant_type") == "refresh_token" && r.PostFormValue("refresh_token") == APIToken:
			fakecloud.JSON(w, http.StatusOK, fakecloud.Object{"access_token": f.Login(), "expires_in": 3600})
		case !strings.HasSuffix(r.Header.Get("Accept"), ";version=37.0") || strings.HasPrefix(r.URL.Path, "/cloudapi") != strings.Contains(r.Header.Get("Accept"), "json"):
			reject(w, http.StatusNotAcceptable, "NOT_ACCEPTABLE", "The request has an invalid accept header.")
		case r.URL.Path == "/cloudapi/1.0.0/sessions" && user == "remuda@acme" && given == password:
			w.Header().Set("X-VMWARE-VCLOUD-ACCESS-TOKEN", f.Login())
		case !f.LoggedIn(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (f *Fake) rows(kind string) []row {
	switch kind {
	case "vApp":
		return []row{{"href": PublicURL + "/vApp/vapp-1", "name": VAppName, "description": "theirs", "vdcName": "east", "vdc": PublicURL + "/vdc/dc-1", "isBusy": fmt.Sprint(f.vAppBusy)}}
	case "orgVdcStorageProfile":
		return []row{{"href": PublicURL + "/vdcStorageProfile/west", "name": "gold", "vdcName": "west"}, {"href": PublicURL + "/vdcStorageProfile/east", "name": "gold", "vdcName": "east"}}
	}
	rows := []row{{"href": PublicURL + "/vAppTemplate/vm-0", "isVAppTemplate": "true", "containerName": "ubuntu", "catalogName": "images", "numberOfCpus": "2", "memoryMB": "1024"}}
	for _, vm := range f.vms.Listed(nil) {
		rows = append(rows, row{
			"href": PublicURL + "/vApp/vm-" + vm.id, "id": "urn:vcloud:vm:" + vm.id, "name": vm.name, "description": vm.description, "isVAppTemplate": "false", "ipAddress": "192.0.2.1",
			"status": map[int]string{0: "UNRESOLVED", 4: "POWERED_ON", 8: "POWERED_OFF"}[vm.Status], "isBusy": fmt.Sprint(vm.busy()),
		})
		if f.BareRecords {
			delete(rows[len(rows)-1], "description")
		}
	}
	return rows
}

func (f *Fake) query(w http.ResponseWriter, r *http.Request) {
	// Semicolons join the conditions, so net/http cannot parse this.
	head, filter, _ := strings.Cut(r.URL.RawQuery, "&filterEncoded=true&filter=")
	parameters, _ := url.ParseQuery(head)
	rows := f.rows(parameters.Get("type"))
	for condition := range strings.SplitSeq(filter, ";") {
		column, encoded, ok := strings.Cut(condition, "==")
		value, err := url.PathUnescape(encoded)
		if !ok || err != nil {
			reject(w, http.StatusBadRequest, "BAD_REQUEST", "Error parsing the filter.")
			return
		}
		rows = slices.DeleteFunc(rows, func(r row) bool { return !strings.EqualFold(r[column], value) })
	}
	page, _ := fakecloud.Page(rows, parameters.Get("page"))
	_, _ = fmt.Fprintf(w, `<QueryResultRecords xmlns=%q total="%d" pageSize="%d"><Link rel="alternate" href=%q/>`, vcloudNS, len(rows), fakecloud.PageSize, PublicURL)
	for _, r := range page {
		_, _ = fmt.Fprint(w, "<Record")
		for column, value := range r {
			_, _ = fmt.Fprintf(w, ` %s="%s"`, column, html.EscapeString(value))
		}
		_, _ = fmt.Fprint(w, "/>")
	}
	_, _ = fmt.Fprint(w, "</QueryResultRecords>")
}

// decode reads a request's body, and rejects one of another type.
func decode(w http.ResponseWriter, r *http.Request, media, root string) (url.Values, bool) {
	var document element
	err := xml.NewDecoder(r.Body).Decode(&document)
	if err != nil || document.XMLName != (xml.Name{Space: vcloudNS, Local: root}) || r.Header.Get("Content-Type") != "application/vnd.vmware.vcloud."+media+"+xml" {
		reject(w, http.StatusUnsupportedMediaType, "UNSUPPORTED_MEDIA_TYPE", "The body is not a "+root)
		return nil, false
	}
	return document.flatten("", url.Values{}), true
}

// begin answers with a task. finish returns why it fails, or "".
func (f *Fake) begin(w http.ResponseWriter, vm *VM, lasts time.Duration, finish func() string) {
	task := &Task{id: fmt.Sprint(f.Serial()), Status: "running"}
	f.tasks[task.id], vm.Task = task, task
	f.After(lasts, func() {
		if task.Status, task.Message = "error", finish(); task.Message == "" {
			task.Status, vm.Task = "success", nil
		}
	})
	w.WriteHeader(http.StatusAccepted)
	_, _ = fmt.Fprint(w, task)
}

func (f *Fake) Backend(t *testing.T, config string) cloudtest.Backend {
	plant := func(name, description string) string {
		vm := f.add(name)
		vm.description, vm.Status, vm.deployed = description, 4, true
		return urnPrefix + vm.id
	}
	return cloudtest.Backend{
		Account:     cloud.Account{Endpoint: f.url + "/api", Project: "acme", Secret: fakecloud.Secret("username", "remuda", "password", password)},
		Config:      providertest.Config(t, config),
		BadConfig:   providertest.Config(t, strings.Replace(config, "ubuntu", "missing", 1)),
		WrongSecret: fakecloud.Secret("username", "remuda", "password", "wrong-password"),
		Secrets:     []string{password, "wrong-password"},
		Environment: map[string]string{"VCD_USER": "remuda", "VCD_PASSWORD": password, "VCD_API_TOKEN": APIToken},
		Advance:     f.Advance, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota, ExpireLogins: f.ExpireLogins,
		Instances: func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.vms.IDs(urnPrefix) }) },
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte {
			data, _ := base64.StdEncoding.DecodeString(f.VM(id).BootedWith["user-data"])
			return data
		}),
		Reboots: fakecloud.Locked(f.Cloud, func(id string) int { return f.VM(id).reboots }),
		Plant:   fakecloud.Locked(f.Cloud, func(name string) string { return plant(name, "theirs") }),
		Clone:   fakecloud.Locked(f.Cloud, func(id string) string { return plant(fmt.Sprint("copy-", f.Serial()), f.VM(id).description) }),
		Stop:    func(id string) { f.Do(func() { f.VM(id).Status = 8 }) },
		Destroy: func(id string) { f.Do(func() { f.vms.Remove(f.VM(id).id) }) },
	}
}

func (f *Fake) VM(providerID string) *VM {
	return f.vms.Get(strings.TrimPrefix(providerID, urnPrefix))
}

// Describe changes a VM's description, as a user of the portal does.
func (f *Fake) Describe(providerID, description string) {
	f.Do(func() { f.VM(providerID).description = description })
}

func pairs(keys, values []string) row {
	result := row{}
	for i, key := range keys {
		result[key] = values[i]
	}
	return result
}

func each(entries row, format string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		text += fmt.Sprintf(format, html.EscapeString(key), html.EscapeString(entries[key]))
	}
	return text
}
