package validation

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateIPPool checks an IPPool.
func ValidateIPPool(ipPool *v1beta1.IPPool) field.ErrorList {
	var c checker
	spec := &ipPool.Spec
	c.required(specPath.Child("account"), spec.Account)
	c.objectName(specPath.Child("account"), spec.Account)
	c.ipAddresses(specPath.Child("nameservers"), spec.Nameservers)
	subnet, err := netip.ParsePrefix(spec.Subnet)
	if err != nil || subnet != subnet.Masked() || subnet.Addr().Is4In6() {
		c.add(field.Invalid(specPath.Child("subnet"), spec.Subnet, "must be a network in CIDR form, such as 192.0.2.0/24"))
		return c.errs
	}
	if spec.Gateway != "" {
		gateway, err := netip.ParseAddr(spec.Gateway)
		linkLocal := gateway.Is6() && subnet.Addr().Is6() && gateway.IsLinkLocalUnicast() && gateway.Zone() == ""
		c.check(err == nil && (subnet.Contains(gateway) || linkLocal), specPath.Child("gateway"), spec.Gateway, "must be an address in the subnet")
	}
	c.addressRanges(specPath.Child("ranges"), spec.Ranges, subnet)
	return c.errs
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
