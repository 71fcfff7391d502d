package fake

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

// Port is a Neutron port.
type Port struct {
	ID             string              `json:"id"`
	Name           string              `json:"name"`
	Description    string              `json:"description"`
	NetworkID      string              `json:"network_id"`
	DeviceID       string              `json:"device_id"`
	FixedIPs       []ports.IP          `json:"fixed_ips"`
	SecurityGroups []string            `json:"security_groups"`
	AddressPairs   []ports.AddressPair `json:"allowed_address_pairs"`
	PortSecurity   *bool               `json:"port_security_enabled"`
	VNICType       string              `json:"binding:vnic_type"`
	Profile        object              `json:"binding:profile"`
}

// FloatingIP is a floating IP.
type FloatingIP struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	NetworkID   string `json:"floating_network_id"`
	Address     string `json:"floating_ip_address"`
	PortID      string `json:"port_id"`
}

type trunk struct {
	ID     string `json:"id"`
	PortID string `json:"port_id"`
}

// fixture is a network, subnet or security group, none of which can change.
type fixture struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	NetworkID string   `json:"network_id,omitempty"`
	ProjectID string   `json:"project_id,omitempty"`
	Tags      []string `json:"tags"`
	External  bool     `json:"router:external"`
	// PortSecurity is the default of a network's ports.
	PortSecurity bool `json:"port_security_enabled"`
}

var fixtures = map[string][]fixture{
	"networks": {
		{ID: "private-net", Name: "private", PortSecurity: true}, {ID: "public-net", Name: "public", External: true, PortSecurity: true},
		{ID: "fast-net", Name: "fast", External: true},
	},
	"subnets": {
		{ID: "private-v4", Name: "private", NetworkID: "private-net", Tags: []string{"cluster"}},
		{ID: "fast-v4", Name: "fast", NetworkID: "fast-net"},
	},
	"security_groups": {{ID: "others-nodes", Name: "nodes", ProjectID: "other"}, {ID: "nodes-group", Name: "nodes", ProjectID: ProjectID}},
}

const neutronError = "NeutronError"

func (f *Fake) routeNeutron() {
	const base = " /network/v2.0"
	for path, name := range map[string]string{"/networks": "networks", "/subnets": "subnets", "/security-groups": "security_groups"} {
		f.handle("GET"+base+path, func(w http.ResponseWriter, r *http.Request) {
			list(w, r, name, slices.DeleteFunc(slices.Clone(fixtures[name]), func(x fixture) bool {
				return !hasTags(r, x.Tags) ||
					!matches(r, "id", x.ID, "name", x.Name, "network_id", x.NetworkID, "project_id", x.ProjectID, "router:external", strconv.FormatBool(x.External))
			}))
		})
	}

	f.handle("GET"+base+"/networks/{id}", func(w http.ResponseWriter, r *http.Request) {
		if network := findNetwork(w, r.PathValue("id")); network != nil {
			fakecloud.JSON(w, http.StatusOK, object{"network": network})
		}
	})

	f.handle("GET"+base+"/ports", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, "ports", f.Ports.All(func(p *Port) bool { return matches(r, "description", p.Description, "device_id", p.DeviceID) }))
	})
	f.handle("POST"+base+"/ports", f.createPort)
	f.handle("PUT"+base+"/ports/{id}", withItem(f.Ports, neutronError, func(w http.ResponseWriter, r *http.Request, p *Port) {
		if fakecloud.Decode(w, r, &struct{ Port *Port }{p}) {
			fakecloud.JSON(w, http.StatusOK, object{"port": p})
		}
	}))
	f.handle("DELETE"+base+"/ports/{id}", withItem(f.Ports, neutronError, func(w http.ResponseWriter, _ *http.Request, p *Port) {
		if len(f.trunksOf(p.ID)) > 0 {
			reject(w, http.StatusConflict, neutronError, "Port "+p.ID+" is currently a parent port for trunk.")
			return
		}
		for _, ip := range f.FloatingIPs.All(func(ip *FloatingIP) bool { return ip.PortID == p.ID }) {
			ip.PortID = ""
		}
		f.Ports.Remove(p.ID)
		w.WriteHeader(http.StatusNoContent)
	}))

	f.handle("GET"+base+"/trunks", func(w http.ResponseWriter, r *http.Request) { list(w, r, "trunks", f.trunksOf(r.FormValue("port_id"))) })
	f.handle("POST"+base+"/trunks", func(w http.ResponseWriter, r *http.Request) {
		t := &trunk{ID: f.newID()}
		if !fakecloud.Decode(w, r, &struct{ Trunk *trunk }{t}) {
			return
		}
		if port := f.Ports.Get(t.PortID); port == nil || port.DeviceID != "" || len(f.trunksOf(t.PortID)) > 0 {
			reject(w, http.StatusConflict, neutronError, "Port "+t.PortID+" is currently in use and is not eligible for use as a parent port.")
			return
		}
		fakecloud.JSON(w, http.StatusCreated, object{"trunk": f.trunks.Add(t.ID, t)})
	})
	f.handle("DELETE"+base+"/trunks/{id}", withItem(f.trunks, neutronError, func(w http.ResponseWriter, _ *http.Request, t *trunk) {
		if f.Ports.Get(t.PortID).DeviceID != "" {
			reject(w, http.StatusConflict, neutronError, "Trunk "+t.ID+" is currently in use.")
			return
		}
		f.trunks.Remove(t.ID)
		w.WriteHeader(http.StatusNoContent)
	}))
	f.routeFloatingIPs(base + "/floatingips")
}

func (f *Fake) routeFloatingIPs(path string) {
	f.handle("GET"+path, func(w http.ResponseWriter, r *http.Request) {
		list(w, r, "floatingips", f.FloatingIPs.All(func(ip *FloatingIP) bool {
			return matches(r, "description", ip.Description, "port_id", ip.PortID, "floating_ip_address", ip.Address)
		}))
	})
	f.handle("POST"+path, func(w http.ResponseWriter, r *http.Request) {
		ip := &FloatingIP{}
		switch {
		case !fakecloud.Decode(w, r, &struct{ FloatingIP *FloatingIP }{ip}):
		case ip.NetworkID != "public-net":
			reject(w, http.StatusBadRequest, neutronError, "Network "+ip.NetworkID+" is not a valid external network.")
		case len(f.FloatingIPs.All(func(other *FloatingIP) bool { return other.PortID == ip.PortID })) > 0:
			reject(w, http.StatusConflict, neutronError, "That fixed IP already has a floating IP on the external network.")
		default:
			fakecloud.JSON(w, http.StatusCreated, object{"floatingip": f.addFloatingIP(ip)})
		}
	})
	f.handle("PUT"+path+"/{id}", withItem(f.FloatingIPs, neutronError, func(w http.ResponseWriter, r *http.Request, ip *FloatingIP) {
		if fakecloud.Decode(w, r, &struct{ FloatingIP *FloatingIP }{ip}) {
			fakecloud.JSON(w, http.StatusOK, object{"floatingip": ip})
		}
	}))
	f.handle("DELETE"+path+"/{id}", withItem(f.FloatingIPs, neutronError, func(w http.ResponseWriter, _ *http.Request, ip *FloatingIP) {
		f.FloatingIPs.Remove(ip.ID)
		w.WriteHeader(http.StatusNoContent)
	}))
}

func (f *Fake) trunksOf(portID string) []*trunk {
	return f.trunks.All(func(t *trunk) bool { return t.PortID == portID })
}

func findNetwork(w http.ResponseWriter, id string) *fixture {
	if i := slices.IndexFunc(fixtures["networks"], func(x fixture) bool { return x.ID == id }); i >= 0 {
		return &fixtures["networks"][i]
	}
	reject(w, http.StatusNotFound, neutronError, "Network "+id+" could not be found.")
	return nil
}

func (f *Fake) createPort(w http.ResponseWriter, r *http.Request) {
	p := &Port{}
	if !fakecloud.Decode(w, r, &struct{ Port *Port }{p}) {
		return
	}
	network := findNetwork(w, p.NetworkID)
	if network == nil {
		return
	}
	p.PortSecurity = cmp.Or(p.PortSecurity, &network.PortSecurity)
	if !*p.PortSecurity && len(p.SecurityGroups)+len(p.AddressPairs) > 0 {
		reject(w, http.StatusBadRequest, neutronError, "Port security must be enabled and port must have an IP address in order to use security groups.")
		return
	}
	if *p.PortSecurity && p.SecurityGroups == nil {
		p.SecurityGroups = []string{"default-group"}
	}
	fakecloud.JSON(w, http.StatusCreated, object{"port": f.addPort(p)})
}

func (f *Fake) addPort(p *Port) *Port {
	if len(p.FixedIPs) == 0 {
		for _, subnet := range fixtures["subnets"] {
			if subnet.NetworkID == p.NetworkID {
				p.FixedIPs = append(p.FixedIPs, ports.IP{SubnetID: subnet.ID})
			}
		}
	}
	for i := range p.FixedIPs {
		if n := f.Serial(); p.FixedIPs[i].IPAddress == "" {
			p.FixedIPs[i].IPAddress = fmt.Sprintf("10.61.%d.%d", n>>8, n&255)
		}
	}
	p.ID = f.newID()
	return f.Ports.Add(p.ID, p)
}

func (f *Fake) addFloatingIP(ip *FloatingIP) *FloatingIP {
	ip.ID, ip.Address = f.newID(), fmt.Sprintf("203.0.113.%d", f.Serial()%250)
	return f.FloatingIPs.Add(ip.ID, ip)
}
