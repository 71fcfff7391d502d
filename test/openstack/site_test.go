package openstack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	nova     = "http://127.0.0.1:8774/v2.1"
	neutron  = "http://127.0.0.1:9696/v2.0"
	cinder   = "http://127.0.0.1:8776/v3"
	glance   = "http://127.0.0.1:9292/v2"
	password = "the-members-password"
	prefix   = "openstack:///"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// item has what the tests read of any object.
type item struct {
	ID, Name, Status, Action, Description string
	Task                                  string `json:"OS-EXT-STS:task_state"`
	UserData                              []byte `json:"OS-EXT-SRV-ATTR:user_data"`
	Tags                                  []string
	Metadata                              map[string]string
}

// site looks into the cloud with no code of the provider's. Its token is an administrator's, for the tests' project.
type site struct {
	t *testing.T
	*fixtures
}

type fixtures struct{ token, project, image, network, computeService string }

// shared are made by the first test.
var (
	shared    fixtures
	furnished sync.Once
)

func newSite(t *testing.T) site {
	s := site{t, &shared}
	furnished.Do(s.furnish)
	t.Cleanup(s.wipe)
	return s
}

func (s site) send(method, url, body string) (http.Header, []byte) {
	s.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	must(s.t, err)
	request.Header = http.Header{"X-Auth-Token": {s.token}, "Content-Type": {"application/json"}, "X-Openstack-Nova-Api-Version": {"2.53"}}
	if strings.HasSuffix(url, "/file") {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	reply, err := io.ReadAll(response.Body)
	if must(s.t, errors.Join(err, response.Body.Close())); response.StatusCode >= http.StatusBadRequest {
		s.t.Fatalf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return response.Header, reply
}

// call returns the object in a reply's envelope.
func (s site) call(method, url, body string, args ...any) item {
	s.t.Helper()
	_, reply := s.send(method, url, fmt.Sprintf(body, args...))
	var envelope map[string]item
	if json.Unmarshal(reply, &envelope) == nil {
		for _, object := range envelope {
			return object
		}
	}
	return item{}
}

func (s site) list(url, name string) (items []item) {
	s.t.Helper()
	for url != "" {
		_, reply := s.send(http.MethodGet, url, "")
		var envelope map[string]json.RawMessage
		var page []item
		var links []struct{ Rel, Href string }
		must(s.t, json.Unmarshal(reply, &envelope))
		must(s.t, json.Unmarshal(envelope[name], &page))
		_ = json.Unmarshal(envelope[name+"_links"], &links) // the last page may have none
		items, url = append(items, page...), ""
		for _, link := range links {
			if link.Rel == "next" {
				url = link.Href
			}
		}
	}
	return items
}

func (s site) logIn(project string) {
	header, _ := s.send(http.MethodPost, keystone+"/auth/tokens", fmt.Sprintf(`{"auth": {"scope": {"project": {"name": %q, "domain": {"id": "default"}}},
		"identity": {"methods": ["password"], "password": {"user": {"name": "admin", "password": "admin", "domain": {"id": "default"}}}}}}`, project))
	s.token = header.Get("X-Subject-Token")
}

func (s site) furnish() {
	const post, put = http.MethodPost, http.MethodPut
	s.logIn("admin")
	s.project = s.call(post, keystone+"/projects", `{"project": {"name": "demo"}}`).ID
	member := s.call(post, keystone+"/users", `{"user": {"name": "remuda", "password": %q}}`, password).ID
	for role, user := range map[string]string{"member": member, "admin": s.list(keystone+"/users?name=admin", "users")[0].ID} {
		s.call(put, keystone+"/projects/"+s.project+"/users/"+user+"/roles/"+s.list(keystone+"/roles?name="+role, "roles")[0].ID, "")
	}
	s.logIn("demo")

	s.image = uuid.NewString()
	s.call(post, glance+"/images", `{"id": %q, "name": "node", "disk_format": "raw", "container_format": "bare", "visibility": "public"}`, s.image)
	s.call(put, glance+"/images/"+s.image+"/file", "%s", bytes.Repeat([]byte{0}, 1<<20))
	s.call(post, nova+"/flavors", `{"flavor": {"id": "1", "name": "small", "vcpus": 1, "ram": 512, "disk": 1}}`)
	s.call(post, neutron+"/security-groups", `{"security_group": {"name": "nodes"}}`)
	addNetwork := func(name, cidr, fields string) (network, subnet string) {
		network = s.call(post, neutron+"/networks", `{"network": {"name": %q%s}}`, name, fields).ID
		return network, s.call(post, neutron+"/subnets", `{"subnet": {"network_id": %q, "ip_version": 4, "cidr": %q}}`, network, cidr).ID
	}
	public, _ := addNetwork("public", "203.0.113.0/24", `, "router:external": true`)
	addNetwork("open", "10.1.0.0/24", `, "port_security_enabled": false`)
	var subnet string
	s.network, subnet = addNetwork("private", "10.0.0.0/24", "")
	router := s.call(post, neutron+"/routers", `{"router": {"external_gateway_info": {"network_id": %q}}}`, public).ID
	s.call(put, neutron+"/routers/"+router+"/add_router_interface", `{"subnet_id": %q}`, subnet)
	s.computeService = s.list(nova+"/os-services?binary=nova-compute", "services")[0].ID
}

// servers leaves out those that Nova has deleted, and lists for a moment longer.
func (s site) servers() []item {
	return slices.DeleteFunc(s.list(nova+"/servers/detail", "servers"), func(i item) bool { return i.Status == "DELETED" })
}

func (s site) serverURL(providerID string) string {
	return nova + "/servers/" + strings.TrimPrefix(providerID, prefix)
}

// settle waits for the cloud's tasks to finish.
func (s site) settle() {
	s.t.Helper()
	busy := func(i item) bool {
		return i.Task != "" || slices.Contains([]string{"BUILD", "creating", "downloading", "deleting", "detaching"}, i.Status)
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		all := append(s.servers(), s.list(cinder+"/volumes/detail", "volumes")...)
		if !slices.ContainsFunc(all, busy) {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("the cloud is still busy: %+v", all)
		}
	}
}

func (s site) drive(ref cloud.Ref, step func(cloud.Ref) (cloud.Progress, error)) error {
	for range 30 {
		progress, err := step(ref)
		if err != nil || progress.Done {
			return err
		}
		ref.Resume = progress.Resume
		s.settle()
	}
	return errors.New("it still asks to wait")
}

// dependents returns the URLs of what servers come with, in an order in which they can be deleted.
func (s site) dependents() (urls []string) {
	for _, sort := range []struct{ url, name string }{
		{neutron + "/floatingips", "floatingips"}, {neutron + "/trunks", "trunks"}, {neutron + "/ports", "ports"},
		{cinder + "/volumes", "volumes"}, {nova + "/os-server-groups", "server_groups"},
	} {
		for _, object := range s.list(sort.url, sort.name) {
			// The ports of routers, floating addresses and planted servers are Neutron's and Nova's own.
			if sort.name != "ports" || object.Name != "" {
				urls = append(urls, sort.url+"/"+object.ID)
			}
		}
	}
	return urls
}

func (s site) wipe() {
	s.setFull(false)
	s.setOverQuota(false)
	for _, server := range s.servers() {
		s.call(http.MethodDelete, s.serverURL(server.ID), "")
	}
	s.settle()
	for _, url := range s.dependents() {
		s.call(http.MethodDelete, url, "")
	}
	s.settle()
}

func (s site) setFull(full bool) {
	s.call(http.MethodPut, nova+"/os-services/"+s.computeService, `{"status": %q}`, map[bool]string{true: "disabled", false: "enabled"}[full])
}

func (s site) setOverQuota(over bool) {
	s.call(http.MethodPut, nova+"/os-quota-sets/"+s.project, `{"quota_set": {"force": true, "instances": %d}}`, map[bool]int{false: 100}[over])
}

func (s site) plant(like item) string {
	tags, err := json.Marshal(append([]string{}, like.Tags...))
	must(s.t, err)
	metadata, err := json.Marshal(labels.Merge(like.Metadata, nil))
	must(s.t, err)
	defer s.settle()
	return prefix + s.call(http.MethodPost, nova+"/servers", `{"server": {"name": %q, "flavorRef": "1", "imageRef": %q, "networks": [{"uuid": %q}], "tags": %s, "metadata": %s}}`,
		like.Name, s.image, s.network, tags, metadata).ID
}

func (s site) backend() cloudtest.Backend {
	secret := func(password string) map[string][]byte {
		return map[string][]byte{"username": []byte("remuda"), "password": []byte(password)}
	}
	read := func(providerID string) item { return s.call(http.MethodGet, s.serverURL(providerID), "") }
	return cloudtest.Backend{
		Account:     cloud.Account{Endpoint: keystone, Project: "demo", Secret: secret(password)},
		WrongSecret: secret("a-wrong-password"), Secrets: []string{password, "a-wrong-password"},
		Environment: map[string]string{"OS_AUTH_URL": keystone, "OS_USERNAME": "remuda", "OS_PASSWORD": password, "OS_PROJECT_NAME": "demo", "OS_DOMAIN_ID": "default"},
		Advance:     func(time.Duration) { s.settle() }, SideResources: s.dependents, SetFull: s.setFull, SetOverQuota: s.setOverQuota,
		Instances: func() (ids []string) {
			for _, server := range s.servers() {
				ids = append(ids, prefix+server.ID)
			}
			return ids
		},
		UserData: func(id string) []byte { return read(id).UserData },
		Reboots: func(id string) int {
			return len(slices.DeleteFunc(s.list(s.serverURL(id)+"/os-instance-actions", "instanceActions"), func(i item) bool { return i.Action != "reboot" }))
		},
		Plant:   func(name string) string { return s.plant(item{Name: name}) },
		Clone:   func(id string) string { return s.plant(read(id)) },
		Stop:    func(id string) { s.call(http.MethodPost, s.serverURL(id)+"/action", `{"os-stop": null}`) },
		Destroy: func(id string) { s.call(http.MethodDelete, s.serverURL(id), "") },
	}
}
