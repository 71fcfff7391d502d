// Package fake is a stateful fake of Azure Resource Manager and its token issuer, or of a Stack
// Hub's. It speaks HTTPS, and keeps resources in the SDK's own types.
package fake

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// What the fake accepts, and what it has from the start. The group has a virtual network vnet with a
// subnet nodes, and a load balancer api with the pools control and outbound.
const (
	Subscription  = "0000AAAA-0000-0000-0000-000000000000"
	Location      = "westeurope"
	Group         = "Cluster-RG"
	Tenant        = "the-tenant"
	ClientID      = "the-client"
	ClientSecret  = "right-client-secret"
	IdentityToken = "service-account-token"
	Image         = "Canonical:ubuntu-24_04-lts:server:latest"

	prefix      = "/subscriptions/" + Subscription + "/resourceGroups/" + Group + "/providers/"
	hubAudience = "https://management.hub.example/1234"
	// consoleBlob is a page blob. See https://learn.microsoft.com/rest/api/compute/virtual-machines/retrieve-boot-diagnostics-data.
	consoleBlob = "/bootdiagnostics/serialconsole.log"
	listLag     = 20 * time.Second
)

// Options say which cloud to fake.
type Options struct {
	// HubProfile makes it a Stack Hub with that API profile.
	HubProfile string
	// ADFS makes a Stack Hub use AD FS, and not Entra ID.
	ADFS bool
}

// Cloud is one subscription. Its tables are keyed by resource ID in lower case.
type Cloud struct {
	*fakecloud.Cloud
	Options
	URL, CABundle string
	// FailWith is the code with which new VMs fail instead of starting.
	FailWith string
	// LastVM and LastInterface are the last that were asked for.
	LastVM, LastInterface json.RawMessage

	roots     *x509.CertPool
	vms       *fakecloud.Table[vm]
	disks     *fakecloud.Table[armcompute.Disk]
	sets      *fakecloud.Table[armcompute.AvailabilitySet]
	nics      *fakecloud.Table[armnetwork.Interface]
	addresses *fakecloud.Table[armnetwork.PublicIPAddress]
	// reserved contains the interfaces of VMs that were rejected, until they may be deleted.
	reserved map[string]time.Time
}

// Start serves a new fake until the test ends.
func Start(t testing.TB, options Options) *Cloud {
	base := fakecloud.New()
	c := &Cloud{
		Cloud: base, Options: options, roots: x509.NewCertPool(), reserved: map[string]time.Time{},
		vms:       fakecloud.NewTable[vm](base, listLag),
		disks:     fakecloud.NewTable[armcompute.Disk](base, listLag),
		sets:      fakecloud.NewTable[armcompute.AvailabilitySet](base, 0),
		nics:      fakecloud.NewTable[armnetwork.Interface](base, listLag),
		addresses: fakecloud.NewTable[armnetwork.PublicIPAddress](base, listLag),
	}
	server := httptest.NewTLSServer(base.Serve(http.HandlerFunc(c.serve), func(w http.ResponseWriter, _ *http.Request) {
		reject(http.StatusTooManyRequests, "OperationNotAllowed", "The server rejected the request because too many requests have been received.").write(w)
	}))
	t.Cleanup(server.Close)
	c.roots.AddCert(server.Certificate())
	c.URL, c.CABundle = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return c
}

// Account returns an account that reaches the fake with a client secret.
func (c *Cloud) Account() cloud.Account {
	account := cloud.Account{
		Endpoint: c.URL, Region: Location, Project: Subscription, TLS: &tls.Config{RootCAs: c.roots},
		Secret: map[string][]byte{"azure_client_id": []byte(ClientID), "azure_client_secret": []byte(ClientSecret)},
	}
	if !c.ADFS {
		account.Secret["azure_tenant_id"] = []byte(Tenant)
	}
	if c.HubProfile == "" {
		account.ServiceEndpoints = map[string]string{"login": c.URL}
	} else {
		account.Secret["api_profile"] = []byte(c.HubProfile)
	}
	return account
}

type reply struct {
	status int
	body   any
}

func ok(body any) reply { return reply{http.StatusOK, body} }

var accepted = reply{status: http.StatusAccepted}

func reject(status int, code, format string, args ...any) reply {
	return reply{status, fakecloud.Object{"error": fakecloud.Object{"code": code, "message": fmt.Sprintf(format, args...)}}}
}

func (r reply) write(w http.ResponseWriter) {
	if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	fakecloud.JSON(w, r.status, r.body)
}

// request is a call to Resource Manager, for which paths have no case.
type request struct {
	*http.Request
	body []byte
	// kind is the sort of resource, such as "virtualmachines". key is the ID in lower case, and action what follows it.
	kind, name, key, action string
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	var answer reply
	switch token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case r.URL.Path == "/metadata/endpoints" && c.HubProfile != "":
		login := map[bool]string{true: c.URL + "/adfs", false: c.URL + "/"}[c.ADFS]
		answer = ok(fakecloud.Object{"authentication": fakecloud.Object{"loginEndpoint": login, "audiences": []string{hubAudience}}})
	case strings.HasSuffix(r.URL.Path, "/token"):
		answer = c.issueToken(r)
	case r.URL.Path == consoleBlob && token == "" && r.FormValue("sig") != "":
		_, _ = w.Write(append([]byte("Booting the VM"), make([]byte, 2*cloud.MaxConsoleBytes)...))
		return
	case !c.LoggedIn(token):
		answer = reject(http.StatusUnauthorized, "ExpiredAuthenticationToken", "The access token has expired.")
	default:
		answer = c.route(r)
	}
	if answer.status == http.StatusCreated || answer.status == http.StatusAccepted {
		w.Header().Set("Azure-AsyncOperation", c.URL+"/operations/1")
	}
	answer.write(w)
}

func (c *Cloud) issueToken(r *http.Request) reply {
	path, forUs := "/"+Tenant+"/oauth2/v2.0/token", r.FormValue("scope") == c.URL+"/.default"
	if c.HubProfile != "" {
		path, forUs = map[bool]string{true: "/adfs", false: "/" + Tenant}[c.ADFS]+"/oauth2/token", r.FormValue("resource") == hubAudience
	}
	federated := r.FormValue("client_assertion") == IdentityToken && strings.HasSuffix(r.FormValue("client_assertion_type"), ":jwt-bearer")
	switch {
	case r.URL.Path != path || !forUs || r.FormValue("grant_type") != "client_credentials":
		return reply{http.StatusBadRequest, fakecloud.Object{"error": "invalid_request", "error_description": "AADSTS90002: Tenant or resource not found."}}
	case r.FormValue("client_id") != ClientID || (r.FormValue("client_secret") != ClientSecret && !federated):
		return reply{http.StatusUnauthorized, fakecloud.Object{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}}
	}
	return ok(fakecloud.Object{"access_token": c.Login(), "expires_in": map[bool]any{true: 3599, false: "3599"}[c.HubProfile == ""]})
}

func (c *Cloud) route(r *http.Request) reply {
	body, _ := io.ReadAll(r.Body)
	path, parts := strings.ToLower(r.URL.Path), strings.Split(r.URL.Path, "/")
	if !strings.HasPrefix(path, strings.ToLower("/subscriptions/"+Subscription+"/")) {
		return reject(http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	}
	call := request{Request: r, body: body, kind: strings.ToLower(parts[len(parts)-1])}
	if strings.EqualFold(parts[3], "resourceGroups") && len(parts) >= 9 {
		if !strings.EqualFold(parts[4], Group) {
			return reject(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", parts[4])
		}
		call.kind, call.name, call.action = strings.ToLower(parts[7]), parts[8], strings.Join(parts[9:], "/")
		call.key = strings.ToLower(strings.Join(parts[:9], "/"))
	}
	if rejection, rejected := c.checkHub(call); rejected {
		return rejection
	}
	if strings.EqualFold(r.URL.Path, subnetID) {
		return ok(fakecloud.Object{"id": subnetID})
	}
	if call.name == "" {
		return c.list(call)
	}
	if serve := map[string]func(request) reply{
		"virtualmachines": c.serveVM, "disks": c.serveDisk, "availabilitysets": c.serveSet,
		"networkinterfaces": c.serveNIC, "publicipaddresses": c.serveAddress, "loadbalancers": serveBalancer,
	}[call.kind]; serve != nil {
		return serve(call)
	}
	return notFound(call)
}

func notFound(call request) reply {
	if call.Method == http.MethodDelete {
		return reply{status: http.StatusNoContent}
	}
	return reject(http.StatusNotFound, "ResourceNotFound", "The Resource '%s/%s' was not found.", call.kind, call.name)
}

// checkHub rejects the API versions and the fields that came after the profile.
func (c *Cloud) checkHub(call request) (reply, bool) {
	newest, hub := map[string]map[string]string{
		"2020-09-01": {"": "2020-06-01", "disks": "2019-07-01", "network": "2018-11-01", "resources": "2019-10-01"},
		"2019-03-01": {"": "2017-12-01", "disks": "2017-03-30", "network": "2017-10-01", "resources": "2018-05-01"},
	}[c.HubProfile]
	if !hub {
		return reply{}, false
	}
	limit := cmp.Or(newest[call.kind], newest[""])
	if strings.Contains(call.URL.Path, "Microsoft.Network") {
		limit = newest["network"]
	}
	if version := call.URL.Query().Get("api-version"); version == "" || version > limit || call.kind == "skus" {
		return reject(http.StatusBadRequest, "NoRegisteredProviderFound", "No registered resource provider found for API version '%s'.", version), true
	}
	unknown := []string{"deleteOption", "zones", "securityProfile", "priority", "additionalCapabilities", `"Standard"`, `"enableAcceleratedNetworking":true`}
	if i := slices.IndexFunc(unknown, func(field string) bool { return bytes.Contains(call.body, []byte(field)) }); i >= 0 {
		return reject(http.StatusBadRequest, "BadRequest", "Could not find member %s.", unknown[i]), true
	}
	return reply{}, false
}

func (c *Cloud) list(call request) reply {
	switch call.kind {
	case "virtualmachines":
		var listed []armcompute.VirtualMachine
		statusOnly := call.URL.Query().Get("statusOnly") == "true" && c.HubProfile != "2019-03-01"
		for _, v := range c.vms.Listed(nil) {
			// List calls shout the group's name.
			item := v.VirtualMachine
			item.ID = new(strings.Replace(*v.ID, Group, strings.ToUpper(Group), 1))
			if statusOnly {
				item = armcompute.VirtualMachine{ID: item.ID, Properties: &armcompute.VirtualMachineProperties{InstanceView: v.view()}}
			}
			listed = append(listed, item)
		}
		return page(c, call, listed)
	case "networkinterfaces":
		return page(c, call, c.nics.Listed(nil))
	case "publicipaddresses":
		return page(c, call, c.addresses.Listed(nil))
	case "resources":
		return page(c, call, c.search(call.URL.Query().Get("$filter")))
	case "skus":
		return page(c, call, skus)
	case "versions":
		if strings.Contains(call.URL.Path, "/offers/"+strings.Split(Image, ":")[1]+"/") {
			return ok([]fakecloud.Object{{"name": "1.0.0"}})
		}
		return reject(http.StatusNotFound, "NotFound", "Artifact: VMImage was not found.")
	case "vmsizes":
		return ok(fakecloud.Object{"value": []fakecloud.Object{{"name": "Standard_DS3_v2", "numberOfCores": 4, "memoryInMB": 14336}}})
	}
	return notFound(call)
}

func page[T any](c *Cloud, call request, items []T) reply {
	query := call.URL.Query()
	value, next := fakecloud.Page(items, query.Get("$skiptoken"))
	body := fakecloud.Object{"value": value}
	if query.Set("$skiptoken", next); next != "" {
		body["nextLink"] = c.URL + call.URL.Path + "?" + query.Encode()
	}
	return ok(body)
}

// search returns no tags, as Azure's does when it filters by one.
func (c *Cloud) search(filter string) (found []fakecloud.Object) {
	consider := func(id *string, tags map[string]*string) {
		for key, value := range tags {
			if filter == fmt.Sprintf("tagName eq '%s' and tagValue eq '%s'", key, *value) {
				found = append(found, fakecloud.Object{"id": id})
			}
		}
	}
	for _, r := range c.vms.Listed(nil) {
		consider(r.ID, r.Tags)
	}
	for _, r := range c.disks.Listed(nil) {
		consider(r.ID, r.Tags)
	}
	for _, r := range c.nics.Listed(nil) {
		consider(r.ID, r.Tags)
	}
	for _, r := range c.addresses.Listed(nil) {
		consider(r.ID, r.Tags)
	}
	return found
}

// patchTags replaces all tags, as a PATCH does.
func patchTags(call request, tags *map[string]*string, resource any) reply {
	var patch struct{ Tags map[string]*string }
	if err := json.Unmarshal(call.body, &patch); err != nil {
		return reject(http.StatusBadRequest, "InvalidRequestContent", "%v", err)
	}
	*tags = patch.Tags
	return ok(resource)
}

func key(id *string) string { return strings.ToLower(*id) }

func sku(name string, capabilities ...string) fakecloud.Object {
	var list []fakecloud.Object
	for pair := range slices.Chunk(capabilities, 2) {
		list = append(list, fakecloud.Object{"name": pair[0], "value": pair[1]})
	}
	return fakecloud.Object{"resourceType": "virtualMachines", "name": name, "capabilities": list}
}

var skus = []fakecloud.Object{
	{"resourceType": "disks", "name": "Premium_LRS"},
	sku("Standard_D2ps_v5", "vCPUs", "2", "MemoryGB", "8", "CpuArchitectureType", "Arm64"),
	sku("Standard_E8-4s_v5", "vCPUs", "8", "vCPUsAvailable", "4", "MemoryGB", "64"),
	sku("Standard_NV4as_v4", "vCPUs", "4", "MemoryGB", "14", "GPUs", "1"),
	sku("Standard_NC4as_T4_v3", "vCPUs", "4", "MemoryGB", "28", "GPUs", "1", "CpuArchitectureType", "x64"),
}
