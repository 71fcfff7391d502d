package libvirt

import (
	"encoding/xml"
	"net/netip"

	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const metadataNamespace = "https://machine.remuda.io/libvirt"

// metadata is Remuda's element in a domain's metadata. It is a stored format.
type metadata struct {
	XMLName      xml.Name `xml:"https://machine.remuda.io/libvirt machine"`
	Installation string   `xml:"installation,attr"`
	Key          string   `xml:"key,attr"`
	Namespace    string   `xml:"namespace,attr,omitempty"`
	Machine      string   `xml:"name,attr,omitempty"`
	Owner        string   `xml:"owner,attr,omitempty"`
	// Domain is the UUID of the domain for which this was written. In a copy it is the original's.
	Domain string `xml:"domain,attr"`
	// Pool contains the volumes that Remuda created.
	Pool string `xml:"pool,attr,omitempty"`
	// Adopted are the sources of the disks that came with an adopted domain.
	Adopted []string `xml:"adopted"`
	// Addresses are those from IPPools, of which the hypervisor would not know.
	Addresses []staticAddress `xml:"address"`
}

type staticAddress struct {
	MAC     string     `xml:"mac,attr"`
	Address netip.Addr `xml:"ip,attr"`
}

func newMetadata(id cloud.Identity, domain string) metadata {
	return metadata{Installation: id.Installation, Key: id.Key, Namespace: id.Namespace, Machine: id.Machine, Owner: id.Owner, Domain: domain}
}

func (m metadata) identity() cloud.Identity {
	return cloud.Identity{Installation: m.Installation, Key: m.Key, Namespace: m.Namespace, Machine: m.Machine, Owner: m.Owner}
}

// metadataOf returns the zero value for a domain that is not Remuda's.
func metadataOf(definition *libvirtxml.Domain) (metadata, error) {
	var all struct {
		Ours metadata
	}
	if definition.Metadata == nil {
		return metadata{}, nil
	}
	err := xml.Unmarshal([]byte("<metadata>"+definition.Metadata.XML+"</metadata>"), &all)
	return all.Ours, err
}
