package vsphere

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/nocloud"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// guestSettings returns the advanced settings that carry a guest's configuration.
func guestSettings(ref cloud.Ref, boot cloud.Boot, adapters []nocloud.Adapter) (map[string]string, error) {
	encoding := "base64"
	if boot.Gzipped {
		encoding = "gzip+base64"
	}
	settings := map[string]string{}
	data := base64.StdEncoding.EncodeToString(boot.UserData)
	if boot.Format == cloud.Ignition {
		settings["guestinfo.ignition.config.data"], settings["guestinfo.ignition.config.data.encoding"] = data, encoding
		settings["guestinfo.hostname"] = ref.Name
		if nocloud.NeedsConfiguring(adapters) {
			settings["guestinfo.afterburn.initrd.network-kargs"] = kernelArguments(adapters)
		}
		return settings, nil
	}
	metadata, err := json.Marshal(cloudInitMetadata{InstanceID: ref.Key, Hostname: ref.Name, Network: nocloud.NetplanOf(adapters)})
	if err != nil {
		return nil, err
	}
	settings["guestinfo.userdata"], settings["guestinfo.userdata.encoding"] = data, encoding
	settings["guestinfo.metadata"], settings["guestinfo.metadata.encoding"] = base64.StdEncoding.EncodeToString(metadata), "base64"
	return settings, nil
}

type cloudInitMetadata struct {
	InstanceID string           `json:"instance-id"`
	Hostname   string           `json:"local-hostname"`
	Network    *nocloud.Netplan `json:"network,omitempty"`
}

// kernelArguments configures the initramfs, in dracut's syntax.
func kernelArguments(adapters []nocloud.Adapter) string {
	var arguments []string
	for i, adapter := range adapters {
		var device string
		if len(adapters) > 1 {
			device = "net" + strconv.Itoa(i)
			arguments = append(arguments, "ifname="+device+":"+adapter.MAC)
		}
		if len(adapter.Addresses) == 0 {
			arguments = append(arguments, "ip="+device+":dhcp")
		}
		for _, static := range adapter.Addresses {
			mask := strconv.Itoa(static.Address.Bits())
			if static.Address.Addr().Is4() {
				mask = net.IP(net.CIDRMask(static.Address.Bits(), 32)).String()
			}
			argument := fmt.Sprintf("ip=%s::%s:%s::%s:off", bracketed(static.Address.Addr()), bracketed(static.Gateway), mask, device)
			if static.MTU > 0 {
				argument += ":" + strconv.Itoa(static.MTU)
			}
			arguments = append(arguments, argument)
			for _, route := range static.Routes {
				to := route.To.String()
				if route.To.Addr().Is6() {
					to = "[" + to + "]"
				}
				arguments = append(arguments, "rd.route="+to+":"+bracketed(route.Via))
			}
			for _, server := range static.Nameservers {
				arguments = append(arguments, "nameserver="+bracketed(server))
			}
		}
	}
	return strings.Join(arguments, " ")
}

func bracketed(address netip.Addr) string {
	switch {
	case !address.IsValid():
		return ""
	case address.Is6():
		return "[" + address.String() + "]"
	}
	return address.String()
}
