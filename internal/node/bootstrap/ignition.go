package bootstrap

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/vincent-petithory/dataurl"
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

// vmwareInterfaces are the names that a VM's adapters get from their PCI slots, in the order of its networks.
var vmwareInterfaces = []string{"ens192", "ens224", "ens256", "ens161", "ens193", "ens225", "ens257", "ens162", "ens194", "ens226"}

// networkFiles configure systemd-networkd. With cloud-init the provider passes the addresses, as metadata.
func (in Input) networkFiles() []file {
	var files []file
	for index, name := range vmwareInterfaces {
		var settings string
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
		}
		if settings == "" {
			continue
		}
		// The MAC address is not known before the clone, but a single adapter needs no name.
		match := fmt.Sprintf("Name=%s eth%d", name, index)
		if vsphere := in.Machine.Spec.Provider.VSphere; vsphere != nil && len(vsphere.Networks) == 1 {
			match = "Driver=vmxnet3 e1000 e1000e"
		}
		files = append(files, file{fmt.Sprintf("/etc/systemd/network/00-remuda-%d.network", index), 0o644, "[Match]\n" + match + "\n[Network]\n" + settings})
	}
	return files
}
