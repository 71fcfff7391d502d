package bootstrap

import (
	_ "embed"
	"net/netip"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const nodeAddressPath = "/opt/remuda/node-address"

//go:embed scripts/node-address.sh
var nodeAddressSource string

var nodeAddressScript = withoutComments(nodeAddressSource)

var (
	// The kubelet, kube-proxy's health check and NodePorts; BGP, Cilium's health check and Typha.
	nodeTCPPorts = []string{"10250", "10256", "30000-32767", "179", "4240", "5473"}
	// NodePorts; VXLAN, Geneve and WireGuard.
	nodeUDPPorts = []string{"30000-32767", "4789", "8472", "6081", "51820-51821", "51871"}
	// The API server, etcd, and Remuda's own servers.
	controlPlanePorts = []string{"6443", "2379-2380", "10260-10263"}
	// podInterfaces are those that the usual network plugins create. + stands for any ending.
	podInterfaces = []string{"cni+", "flannel+", "cali+", "tunl+", "vxlan+", "lxc+", "cilium+", "kube-bridge"}
)

func (in Input) setFirewall(v *variables) {
	open := v1beta1.WithDefaults(in.Profile).Firewall == v1beta1.FirewallOpenPorts && in.Profile.Extends != v1beta1.ProfileFlatcar
	if v.flag("OPEN_FIREWALL", open); !open {
		return
	}
	tcp := nodeTCPPorts
	if in.ControlPlane != nil {
		tcp = slices.Concat(tcp, controlPlanePorts)
	}
	v.list("TCP_PORTS", tcp)
	v.list("UDP_PORTS", nodeUDPPorts)
	v.list("POD_INTERFACES", podInterfaces)
}

// families says of each of the cluster's IP families whether it is IPv6, with the primary one first.
func (in Input) families() []bool {
	var ipv6 []bool
	add := func(is bool) {
		if !slices.Contains(ipv6, is) {
			ipv6 = append(ipv6, is)
		}
	}
	for _, address := range in.Join.ClusterDNS {
		add(strings.Contains(address, ":"))
	}
	// The DNS Service of a dual-stack cluster usually has one family only.
	for _, services := range in.ServiceRanges {
		add(services.Addr().Is6())
	}
	if len(ipv6) == 0 {
		add(false)
	}
	return ipv6
}

// nodeIPs are the static addresses of the first interface, of which there is at most one for each family.
func (in Input) nodeIPs() []string {
	var addresses []string
	for _, static := range in.Addresses {
		if static.Interface == 0 {
			addresses = append(addresses, static.Address.Addr().String())
		}
	}
	return addresses
}

// addressSearch returns the arguments with which the machine finds its Node's address, or nil if that is decided
// already, or the kubelet's own choice is right.
func (in Input) addressSearch() []string {
	provider := &in.Machine.Spec.Provider
	if len(in.nodeIPs()) > 0 || HasCloudController(&in.Join, provider) || in.hasKubeletFlag("--node-ip") {
		return nil
	}
	var ranges []string
	for _, ipv6 := range in.families() {
		before := len(ranges)
		for _, text := range in.Join.NodeAddressRanges {
			if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is6() == ipv6 {
				ranges = append(ranges, prefix.String())
			}
		}
		if len(ranges) == before {
			break // a Node's first address must be of the primary family
		}
	}
	switch {
	case len(ranges) > 0:
		return append([]string{"any"}, ranges...)
	case provider.Capabilities().PublicFirstInterface && !in.families()[0]:
		return []string{"second", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}
	default:
		return nil
	}
}
