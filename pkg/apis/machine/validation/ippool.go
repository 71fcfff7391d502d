package validation

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	maxSearchDomains = 16
	maxRoutes        = 64
)

// ValidateIPPool checks an IPPool.
func ValidateIPPool(ipPool *v1beta1.IPPool) field.ErrorList {
	var c checker
	spec := &ipPool.Spec
	c.required(specPath.Child("account"), spec.Account)
	c.objectName(specPath.Child("account"), spec.Account)
	c.stringSet(specPath.Child("otherAccounts"), spec.OtherAccounts)
	for i, account := range spec.OtherAccounts {
		c.objectName(specPath.Child("otherAccounts").Index(i), account)
	}
	c.networkName(spec.Network)
	c.ipAddresses(specPath.Child("nameservers"), spec.Nameservers)
	c.maxItems(specPath.Child("searchDomains"), len(spec.SearchDomains), maxSearchDomains)
	for i, domain := range spec.SearchDomains {
		c.required(specPath.Child("searchDomains").Index(i), domain)
		c.objectName(specPath.Child("searchDomains").Index(i), domain)
	}
	if spec.MTU != 0 {
		c.between(specPath.Child("mtu"), spec.MTU, 1280, 9216)
	}
	subnet, err := netip.ParsePrefix(spec.Subnet)
	if err != nil || subnet != subnet.Masked() || subnet.Addr().Is4In6() {
		c.add(field.Invalid(specPath.Child("subnet"), spec.Subnet, "must be a network in CIDR form, such as 192.0.2.0/24"))
		return c.errs
	}
	if spec.Gateway != "" {
		c.router(specPath.Child("gateway"), spec.Gateway, subnet)
	}
	c.routes(specPath.Child("routes"), spec.Routes, subnet)
	c.addressRanges(specPath.Child("ranges"), spec.Ranges, subnet)
	return c.errs
}

func (c *checker) networkName(name string) {
	if name != "" {
		c.messages(specPath.Child("network"), name, content.IsDNS1123Label(name))
	}
}

func (c *checker) router(path *field.Path, text string, subnet netip.Prefix) {
	router, err := netip.ParseAddr(text)
	linkLocal := router.Is6() && subnet.Addr().Is6() && router.IsLinkLocalUnicast() && router.Zone() == ""
	c.check(err == nil && (subnet.Contains(router) || linkLocal), path, text, "must be an address in the subnet")
}

func (c *checker) routes(path *field.Path, routes []v1beta1.Route, subnet netip.Prefix) {
	c.maxItems(path, len(routes), maxRoutes)
	seen := map[string]bool{}
	for i, route := range routes[:min(len(routes), maxRoutes)] {
		to, err := netip.ParsePrefix(route.To)
		c.check(err == nil && to == to.Masked() && to.Addr().BitLen() == subnet.Addr().BitLen(), path.Index(i).Child("to"), route.To, "must be a network in CIDR form, of the subnet's family")
		c.forbid(to.Bits() == 0, path.Index(i).Child("to"), "give the default route as spec.gateway")
		c.distinct(path.Index(i).Child("to"), route.To, seen)
		c.router(path.Index(i).Child("via"), route.Via, subnet)
	}
}

func (c *checker) addressRanges(path *field.Path, ranges []string, subnet netip.Prefix) {
	if len(ranges) == 0 {
		c.add(field.Required(path, ""))
	}
	c.maxItems(path, len(ranges), maxListItems)
	var earlier [][2]netip.Addr
	for i, text := range ranges[:min(len(ranges), maxListItems)] {
		first, last, err := v1beta1.ParseAddressRange(text)
		if err != nil {
			c.add(field.Invalid(path.Index(i), text, err.Error()))
			continue
		}
		c.check(subnet.Contains(first) && subnet.Contains(last), path.Index(i), text, "must lie in the subnet")
		for _, other := range earlier {
			if !last.Less(other[0]) && !other[1].Less(first) {
				c.add(field.Invalid(path.Index(i), text, "overlaps an earlier range"))
				break
			}
		}
		earlier = append(earlier, [2]netip.Addr{first, last})
	}
}

// ValidateIPPoolUpdate checks a change to an IPPool.
func ValidateIPPoolUpdate(ipPool, old *v1beta1.IPPool) field.ErrorList {
	var c checker
	c.unchanged(specPath.Child("account"), ipPool.Spec.Account, old.Spec.Account)
	c.unchanged(specPath.Child("subnet"), ipPool.Spec.Subnet, old.Spec.Subnet)
	return c.errs
}

// ValidateIPPoolStatusUpdate checks that no address is claimed twice.
func ValidateIPPoolStatusUpdate(ipPool, _ *v1beta1.IPPool) field.ErrorList {
	var c checker
	seen := map[string]bool{}
	for i, claim := range ipPool.Status.Claims {
		path := field.NewPath("status", "claims").Index(i)
		address, err := netip.ParseAddr(claim.Address)
		c.check(err == nil, path.Child("address"), claim.Address, "must be an IP address")
		c.distinct(path.Child("address"), address.String(), seen)
		c.required(path.Child("key"), claim.Key)
	}
	return c.errs
}

// ValidateIPClaim checks an IPClaim.
func ValidateIPClaim(claim *v1beta1.IPClaim) field.ErrorList {
	var c checker
	spec := &claim.Spec
	c.required(specPath.Child("ipPool"), spec.IPPool)
	c.objectName(specPath.Child("ipPool"), spec.IPPool)
	c.networkName(spec.Network)
	c.required(specPath.Child("key"), spec.Key)
	address, err := netip.ParseAddr(spec.Address)
	c.check(err == nil && address.String() == spec.Address && address.Zone() == "", specPath.Child("address"), spec.Address, "must be an IP address in its canonical form")
	return c.errs
}

// ValidateIPClaimUpdate checks that an address passes to another machine only once it is freed.
func ValidateIPClaimUpdate(claim, old *v1beta1.IPClaim) field.ErrorList {
	var c checker
	c.unchanged(specPath.Child("address"), claim.Spec.Address, old.Spec.Address)
	c.unchanged(specPath.Child("network"), claim.Spec.Network, old.Spec.Network)
	if old.InUse() {
		c.unchanged(specPath.Child("key"), claim.Spec.Key, old.Spec.Key)
	}
	return c.errs
}
