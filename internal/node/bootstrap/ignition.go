package bootstrap

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (in Input) ignition(files []file) ([]byte, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	config.Systemd.Units = []types.Unit{{Name: bootstrapUnit, Enabled: new(true)}}
	for _, name := range in.maskedUnits() {
		config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: name, Mask: new(true)})
	}
	user := types.PasswdUser{Name: "core"}
	for _, key := range in.Machine.Spec.OS.SSHPublicKeys {
		user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, types.SSHAuthorizedKey(strings.TrimSpace(key)))
	}
	if len(user.SSHAuthorizedKeys) > 0 {
		config.Passwd.Users = []types.PasswdUser{user}
	}

	for _, f := range append(in.networkFiles(), file{"/etc/hostname", 0o644, in.Machine.Spec.InstanceName + "\n"}) {
		if !slices.ContainsFunc(files, func(given file) bool { return given.path == f.path }) {
			files = append(files, f)
		}
	}
	for _, f := range files {
		entry := types.File{Node: types.Node{Path: f.path, Overwrite: new(true)}, FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.mode))}}
		entry.Contents.Source = new("data:," + dataurl.EscapeString(f.content))
		config.Storage.Files = append(config.Storage.Files, entry)
	}
	return json.Marshal(config)
}

// compressIgnition wraps a config in one that is replaced by it, since Ignition reads no gzipped user data.
func compressIgnition(config []byte) ([]byte, error) {
	wrapper := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	wrapper.Ignition.Config.Replace = types.Resource{Compression: new("gzip"), Source: new("data:;base64," + base64.StdEncoding.EncodeToString(compress(config)))}
	return json.Marshal(wrapper)
}

// networkFiles configure systemd-networkd. With cloud-init the provider passes the addresses, as metadata.
func (in Input) networkFiles() []file {
	var files []file
	provider := &in.Machine.Spec.Provider
	for index := range provider.IPPools() {
		var settings, routes string
		var mtu int
		for _, static := range in.Addresses {
			if static.Interface != index {
				continue
			}
			settings += "Address=" + static.Address.String() + "\n"
			if static.Gateway.IsValid() {
				settings += "Gateway=" + static.Gateway.String() + "\n"
			}
			for _, server := range static.Nameservers {
				settings += "DNS=" + server.String() + "\n"
			}
			for _, domain := range static.SearchDomains {
				settings += "Domains=" + domain + "\n"
			}
			for _, route := range static.Routes {
				routes += "[Route]\nDestination=" + route.To.String() + "\nGateway=" + route.Via.String() + "\n"
			}
			mtu = cmp.Or(mtu, static.MTU)
		}
		if settings == "" {
			continue
		}
		if settings += routes; mtu > 0 {
			settings += fmt.Sprintf("[Link]\nMTUBytes=%d\n", mtu)
		}
		files = append(files, file{fmt.Sprintf("/etc/systemd/network/00-remuda-%d.network", index), 0o644, "[Match]\n" + in.interfaceMatch(index) + "\n[Network]\n" + settings})
	}
	return files
}

// interfaceMatch selects a network interface for systemd-networkd.
func (in Input) interfaceMatch(index int) string {
	provider := &in.Machine.Spec.Provider
	capabilities, only := provider.Capabilities(), len(provider.IPPools()) == 1
	switch {
	case only && capabilities.InterfaceDrivers != "":
		return "Driver=" + capabilities.InterfaceDrivers
	case only:
		// Not en*, which would take in the interfaces that some network plugins create for pods.
		return "Name=eth0 eno* enp* ens*"
	case capabilities.DerivedMACs:
		// Not MACAddress, which a VLAN or a bridge on the interface shares.
		return "PermanentMACAddress=" + cloud.Identity{Installation: in.Installation, Key: in.Machine.Spec.Key}.MAC(index)
	default:
		return fmt.Sprintf("Name=eth%d", index)
	}
}
