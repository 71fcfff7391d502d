// Package fake is a stateful fake of Keystone, Nova, Neutron, Cinder, Glance and Octavia, with one project.
package fake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// What the fake has from the start.
const (
	Region           = "north"
	Project          = "demo"
	ProjectID        = "5c1d0f3e8b7a4f2c9d6e1a0b3c4d5e6f"
	Username         = "remuda"
	Password         = "keystone-password"
	CredentialID     = "credential-1"
	CredentialSecret = "credential-secret"
	ImageID          = "11111111-0000-4000-8000-000000000001"
	PoolID           = "22222222-0000-4000-8000-000000000001"
	GroupID          = "33333333-0000-4000-8000-000000000001"
	// FreeFloatingIP belongs to the project, and to no port.
	FreeFloatingIP = "203.0.113.250"
)

type object = fakecloud.Object

// Fake is the cloud. Its tables need its lock.
type Fake struct {
	*fakecloud.Cloud
	// URL is Keystone's.
	URL string
	// SoftDelete keeps deleted servers, as reclaim_instance_interval does.
	SoftDelete bool
	// FullVolumes sends new volumes to the state error.
	FullVolumes bool

	Servers     *fakecloud.Table[Server]
	Ports       *fakecloud.Table[Port]
	FloatingIPs *fakecloud.Table[FloatingIP]
	Volumes     *fakecloud.Table[Volume]
	groups      *fakecloud.Table[group]
	trunks      *fakecloud.Table[trunk]
	members     *fakecloud.Table[member]

	listener     *httptest.Server
	mux          *http.ServeMux
	balancerBusy bool
}

// Start serves a new cloud on loopback.
func Start() *Fake {
	c := fakecloud.New()
	f := &Fake{
		Cloud: c, mux: http.NewServeMux(),
		Servers: fakecloud.NewTable[Server](c, 8*time.Second), Ports: fakecloud.NewTable[Port](c, 0),
		FloatingIPs: fakecloud.NewTable[FloatingIP](c, 0), Volumes: fakecloud.NewTable[Volume](c, 0),
		groups: fakecloud.NewTable[group](c, 0), trunks: fakecloud.NewTable[trunk](c, 0), members: fakecloud.NewTable[member](c, 0),
	}
	f.groups.Add(GroupID, &group{ID: GroupID, Name: "existing", Policies: []string{"affinity"}})
	f.FloatingIPs.Add("free", &FloatingIP{ID: "free", Address: FreeFloatingIP})
	f.routeKeystone()
	f.routeNova()
	f.routeNeutron()
	f.routeStorage()
	f.routeOctavia()
	f.listener = httptest.NewServer(f.Serve(f.mux, func(w http.ResponseWriter, _ *http.Request) {
		reject(w, http.StatusTooManyRequests, "overLimit", "This request was rate-limited.")
	}))
	f.URL = f.listener.URL + "/identity/v3"
	return f
}

// Close stops the server.
func (f *Fake) Close() { f.listener.Close() }

// Instances returns the providerIDs of all servers.
func (f *Fake) Instances() []string {
	return fakecloud.Read(f.Cloud, func() []string { return f.Servers.IDs("openstack:///") })
}

// SideResources describes everything else that takes up quota.
func (f *Fake) SideResources() []string {
	return fakecloud.Read(f.Cloud, func() []string {
		return slices.Concat(f.Ports.IDs("port "), f.trunks.IDs("trunk "), f.FloatingIPs.IDs("floating IP "), f.Volumes.IDs("volume "), f.groups.IDs("group "))
	})
}

// Server returns the server with a providerID, or nil. The caller must have the lock.
func (f *Fake) Server(providerID string) *Server {
	return f.Servers.Get(strings.TrimPrefix(providerID, "openstack:///"))
}

func (f *Fake) newID() string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", f.Serial()) }

// handle serves a call that needs a token.
func (f *Fake) handle(pattern string, handler http.HandlerFunc) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if !f.LoggedIn(r.Header.Get("X-Auth-Token")) {
			reject(w, http.StatusUnauthorized, "error", "The request you have made requires authentication.")
			return
		}
		handler(w, r)
	})
}

// withItem serves a call on one item of a table.
func withItem[T any](table *fakecloud.Table[T], envelope string, handler func(http.ResponseWriter, *http.Request, *T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if item := table.Get(r.PathValue("id")); item != nil {
			handler(w, r, item)
		} else {
			reject(w, http.StatusNotFound, envelope, r.PathValue("id")+" could not be found.")
		}
	}
}

func reject(w http.ResponseWriter, status int, envelope, message string) {
	if envelope == "faultstring" {
		fakecloud.JSON(w, status, object{"faultcode": "Client", envelope: message})
		return
	}
	fakecloud.JSON(w, status, object{envelope: object{"code": status, "message": message}})
}

// list writes a page with a link to the next.
func list[T any](w http.ResponseWriter, r *http.Request, name string, items []T) {
	page, next := fakecloud.Page(append([]T{}, items...), r.FormValue("marker"))
	body := object{name: page}
	if next != "" {
		query := r.URL.Query()
		query.Set("marker", next)
		body[name+"_links"] = []object{{"rel": "next", "href": "http://" + r.Host + r.URL.Path + "?" + query.Encode()}}
	}
	fakecloud.JSON(w, http.StatusOK, body)
}

// matches reports whether each of the query's filters, given as names and values in turn, is absent or equal.
func matches(r *http.Request, filters ...string) bool {
	for pair := range slices.Chunk(filters, 2) {
		if want := r.FormValue(pair[0]); want != "" && want != pair[1] {
			return false
		}
	}
	return true
}

func hasTags(r *http.Request, tags []string) bool {
	return !slices.ContainsFunc(strings.Split(r.FormValue("tags"), ","), func(tag string) bool { return tag != "" && !slices.Contains(tags, tag) })
}

// minorVersion is 1 for a request that names no microversion.
func minorVersion(r *http.Request) int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(r.Header.Get("X-OpenStack-Nova-API-Version"), "2."))
	return max(minor, 1)
}

func (f *Fake) routeKeystone() {
	type named struct{ ID, Name string }
	isDefault := func(domain named) bool { return domain == named{ID: "default"} || domain == named{Name: "Default"} }
	f.mux.HandleFunc("POST /identity/v3/auth/tokens", func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Auth struct {
				Identity struct {
					Password struct {
						User struct {
							Name, Password string
							Domain         named
						}
					}
					Credential struct{ ID, Secret string } `json:"application_credential"`
				}
				Scope *struct {
					Project struct {
						named
						Domain named
					}
				}
			}
		}
		if !fakecloud.Decode(w, r, &body) {
			return
		}
		user, credential, scope := body.Auth.Identity.Password.User, body.Auth.Identity.Credential, body.Auth.Scope
		byPassword := user.Name == Username && user.Password == Password && isDefault(user.Domain)
		byCredential := credential.ID == CredentialID && credential.Secret == CredentialSecret && scope == nil
		inScope := scope == nil || scope.Project.ID == ProjectID || (scope.Project.Name == Project && isDefault(scope.Project.Domain))
		if !inScope || (!byPassword && !byCredential) {
			reject(w, http.StatusUnauthorized, "error", "The request you have made requires authentication.")
			return
		}
		w.Header().Set("X-Subject-Token", f.Login())
		if byPassword && scope == nil {
			fakecloud.JSON(w, http.StatusCreated, object{"token": object{}})
			return
		}
		fakecloud.JSON(w, http.StatusCreated, scopedToken(r))
	})
	f.handle("GET /identity/v3/auth/tokens", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Subject-Token", r.Header.Get("X-Subject-Token"))
		fakecloud.JSON(w, http.StatusOK, scopedToken(r))
	})
}

// scopedToken has a catalogue in which another region, and the internal interface, come first and lead nowhere.
func scopedToken(r *http.Request) object {
	var catalog []object
	for _, service := range [][2]string{
		{"compute", "/compute/v2.1"}, {"network", "/network"}, {"image", "/image"}, {"load-balancer", "/balancer"},
		{"volumev2", "/volume/v2/" + ProjectID}, {"volumev3", "/volume/v3/" + ProjectID},
	} {
		endpoint := func(region, face, path string) object {
			return object{"region": region, "region_id": region, "interface": face, "url": "http://" + r.Host + path}
		}
		catalog = append(catalog, object{"type": service[0], "endpoints": []object{
			endpoint("south", "public", "/nowhere"), endpoint(Region, "internal", "/nowhere"), endpoint(Region, "public", service[1]),
		}})
	}
	return object{"token": object{"catalog": catalog, "project": object{"id": ProjectID, "name": Project}}}
}
