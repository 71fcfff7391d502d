package fake

import (
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

type member struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	Port    int    `json:"protocol_port"`
	Status  string `json:"provisioning_status"`
}

// Members returns the providerIDs of the servers in the pool, and the bare address of a member that has none.
func (f *Fake) Members() (members []string) {
	f.Do(func() {
		for _, m := range f.members.All(nil) {
			name := m.Address
			for _, port := range f.Ports.All(nil) {
				if slices.ContainsFunc(port.FixedIPs, func(ip ports.IP) bool { return ip.IPAddress == m.Address }) {
					name = "openstack:///" + port.DeviceID
				}
			}
			members = append(members, name)
		}
	})
	return members
}

func (f *Fake) routeOctavia() {
	handle := func(method, path string, handler http.HandlerFunc) {
		f.handle(method+" /balancer/v2.0/lbaas/pools/{pool}/members"+path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.PathValue("pool") != PoolID:
				reject(w, http.StatusNotFound, "faultstring", "Pool "+r.PathValue("pool")+" not found.")
			case method != http.MethodGet && f.balancerBusy:
				reject(w, http.StatusConflict, "faultstring", "Load Balancer is immutable and cannot be updated.")
			default:
				handler(w, r)
			}
		})
	}
	later := func(finish func()) {
		f.balancerBusy = true
		f.After(5*time.Second, func() {
			f.balancerBusy = false
			finish()
		})
	}
	handle("GET", "", func(w http.ResponseWriter, r *http.Request) { list(w, r, "members", f.members.All(nil)) })
	handle("POST", "", func(w http.ResponseWriter, r *http.Request) {
		m := &member{ID: f.newID(), Status: "PENDING_CREATE"}
		if fakecloud.Decode(w, r, &struct{ Member *member }{m}) {
			later(func() { m.Status = "ACTIVE" })
			fakecloud.JSON(w, http.StatusCreated, object{"member": f.members.Add(m.ID, m)})
		}
	})
	handle("DELETE", "/{id}", withItem(f.members, "faultstring", func(w http.ResponseWriter, _ *http.Request, m *member) {
		m.Status = "PENDING_DELETE"
		later(func() { f.members.Remove(m.ID) })
		w.WriteHeader(http.StatusNoContent)
	}))
}
