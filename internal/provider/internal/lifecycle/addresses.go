package lifecycle

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Addresses returns an instance's addresses in a stable order: internal before external, and IPv4
// before IPv6. It leaves out what clouds show in place of an address that is not assigned yet.
func Addresses(internal, external []string) []corev1.NodeAddress {
	return slices.Concat(addressesOf(corev1.NodeInternalIP, internal), addressesOf(corev1.NodeExternalIP, external))
}

func addressesOf(kind corev1.NodeAddressType, texts []string) []corev1.NodeAddress {
	var ips []netip.Addr
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil && !ip.IsUnspecified() {
			ips = append(ips, ip)
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	var addresses []corev1.NodeAddress
	for _, ip := range slices.Compact(ips) {
		addresses = append(addresses, corev1.NodeAddress{Type: kind, Address: ip.String()})
	}
	return addresses
}
