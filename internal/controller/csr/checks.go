package csr

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// checkClient says why a request, made with a Machine's token, is not that Machine's first.
func checkClient(csr *request, m *v1beta1.Machine) error {
	return checkFirst(csr, m.Spec.InstanceName, m)
}

// checkFirst says why a request is not that of a Machine's kubelet, before it has joined under a name.
func checkFirst(csr *request, node string, m *v1beta1.Machine) error {
	parsed, err := parse(csr, node, certificatesv1.UsageClientAuth)
	switch {
	case err != nil:
		return err
	case len(parsed.DNSNames)+len(parsed.IPAddresses) > 0:
		return errors.New("a client certificate has no names or addresses")
	case m.Status.NodeRef != nil:
		return errors.New("the Machine has joined already")
	case m.DeletionTimestamp != nil || m.Status.FailureReason != "":
		return errors.New("the Machine has failed, or is being deleted")
	}
	return nil
}

// clusterAddresses contains what belongs to others than a given kubelet.
type clusterAddresses struct {
	settings      v1beta1.JoinSettings
	apiServers    []string
	serviceRanges []netip.Prefix
	services      []*corev1.Service
	nodes         []*corev1.Node
	// machineOf returns the Machine that is linked to a Node, or nil.
	machineOf func(node string) *v1beta1.Machine
	// claims are those that bear the key of the kubelet's Machine.
	claims []*v1beta1.IPClaim
}

// checkServing says why a linked Machine's kubelet may not have a serving certificate. That the cloud
// reports an address is not enough, because many clouds ask the guest.
func checkServing(csr *request, m *v1beta1.Machine, cluster clusterAddresses) error {
	node := m.Status.NodeRef.Name
	parsed, err := parse(csr, node, certificatesv1.UsageServerAuth)
	if err != nil {
		return err
	}
	if !slices.Contains(csr.Spec.Groups, nodesGroup) {
		return errors.New("the requester is not in " + nodesGroup)
	}
	names := slices.Clone(parsed.DNSNames)
	for _, name := range names {
		if _, err := netip.ParseAddr(name); err == nil || strings.Contains(name, "*") {
			return fmt.Errorf("%q is not a host name", name)
		}
	}
	for _, ip := range parsed.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		return errors.New("the request names no address")
	}
	for _, name := range names {
		name = canonical(name)
		if name != node && !lists(m.Status.Addresses, name) {
			return fmt.Errorf("the cloud does not report %q for this machine", name)
		}
		if owner := cluster.ownerOf(name, m); owner != "" {
			return fmt.Errorf("%q belongs to %s", name, owner)
		}
		if address, err := netip.ParseAddr(name); err == nil && !cluster.inNodeRanges(address) {
			return fmt.Errorf("%s is outside the FleetConfig's spec.join.nodeAddressRanges", address)
		}
	}
	return nil
}

// ownerOf returns who, other than the Machine, is reached by a canonical name or address.
func (c clusterAddresses) ownerOf(name string, m *v1beta1.Machine) string {
	address, err := netip.ParseAddr(name)
	isName, domain := err != nil, cmp.Or(c.settings.ClusterDomain, v1beta1.DefaultClusterDomain)
	if address.IsLoopback() || address.IsUnspecified() || name == "localhost" {
		return "every host"
	}
	if m.Spec.Role != v1beta1.RoleControlPlane {
		endpoint, err := url.Parse(c.settings.APIServerURL)
		if (err == nil && canonical(endpoint.Hostname()) == name) || slices.Contains(c.apiServers, name) {
			return "the API server"
		}
	}
	if name == "kubernetes" || strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".svc."+domain) ||
		slices.ContainsFunc(c.serviceRanges, func(prefix netip.Prefix) bool { return prefix.Contains(address) }) {
		return "the cluster's Services"
	}
	for _, service := range c.services {
		if slices.Contains(service.Spec.ClusterIPs, name) || (isName && name == service.Name+"."+service.Namespace) || c.balancerHas(service, name, m) {
			return "a Service"
		}
	}
	for _, other := range c.nodes {
		if other.Name != m.Status.NodeRef.Name && (other.Name == name || (c.nodeHas(other, name) && !c.gave(m, name))) {
			return "the Node " + other.Name
		}
	}
	return ""
}

// nodeHas reports whether a Node lists a name, and its cloud does not contradict it. A kubelet can list any.
func (c clusterAddresses) nodeHas(node *corev1.Node, name string) bool {
	if !lists(node.Status.Addresses, name) {
		return false
	}
	m := c.machineOf(node.Name)
	return m == nil || lists(m.Status.Addresses, name) || !slices.ContainsFunc(m.Status.Addresses, isIP)
}

// gave reports whether Remuda itself gave the Machine a name or an address, which no guest's word outweighs.
func (c clusterAddresses) gave(m *v1beta1.Machine, name string) bool {
	return name == m.Spec.InstanceName || slices.ContainsFunc(c.claims, func(claim *v1beta1.IPClaim) bool {
		return claim.InUse() && canonical(claim.Spec.Address) == name
	})
}

// balancerHas reports whether a name is that of a Service's load balancer. One that lists another Node
// publishes the Nodes' own addresses, as k3s's does.
func (c clusterAddresses) balancerHas(service *corev1.Service, name string, m *v1beta1.Machine) bool {
	var names []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		names = append(names, canonical(cmp.Or(ingress.IP, ingress.Hostname)))
	}
	return slices.Contains(names, name) && !slices.ContainsFunc(c.nodes, func(other *corev1.Node) bool {
		return other.Name != m.Status.NodeRef.Name && slices.ContainsFunc(names, func(name string) bool { return c.nodeHas(other, name) })
	})
}

func (c clusterAddresses) inNodeRanges(address netip.Addr) bool {
	return len(c.settings.NodeAddressRanges) == 0 || slices.ContainsFunc(c.settings.NodeAddressRanges, func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Contains(address)
	})
}

func isIP(address corev1.NodeAddress) bool {
	return address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP
}

func lists(addresses []corev1.NodeAddress, name string) bool {
	return slices.ContainsFunc(addresses, func(address corev1.NodeAddress) bool { return canonical(address.Address) == name })
}

// canonical gives all spellings of a name or an address one form. Only IPv6 has several.
func canonical(name string) string {
	if strings.Contains(name, ":") {
		if address, err := netip.ParseAddr(name); err == nil {
			return address.Unmap().String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}
