package libvirt

import (
	"errors"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

// definitions returns the XML that the provider sends for a domain, and for its root volume.
func definitions(t *testing.T) (domain, volume string) {
	p := &plan{
		LibvirtSpec: providertest.Config(t, config("")).Libvirt, architecture: "x86_64", folder: "/images", diskBytes: 1 << 30,
		base: libvirtxml.StorageVolumeBackingStore{Path: "/images/base", Format: &libvirtxml.StorageVolumeTargetFormat{Type: "qcow2"}},
	}
	b, err := p.resolvedSpec(cloud.Ref{Name: "worker", Identity: cloud.Identity{Installation: "i", Key: "k"}}, cloud.Boot{Format: cloud.CloudInit})
	if err != nil {
		t.Fatal(err)
	}
	return validated(t, "domain", b.domain), validated(t, "storagevol", &b.disks[0])
}

func TestTheJudge(t *testing.T) {
	t.Run("Schemas", func(t *testing.T) {
		domain, volume := definitions(t)
		for _, c := range []struct{ schema, text, right, wrong string }{
			{"domain", domain, `bus="virtio"`, `bus="virtio-blk"`},
			{"domain", domain, `<source network=`, `<source net=`},
			{"storagevol", volume, `<format type="qcow2"`, `<format type="qcow3"`},
		} {
			if output, err := lint(t, c.schema, strings.Replace(c.text, c.right, c.wrong, 1)); err == nil || !strings.Contains(string(output), "fails to validate") {
				t.Errorf("with %s, xmllint says %s", c.wrong, output)
			}
		}
	})

	t.Run("Daemon", func(t *testing.T) {
		l := newLab(t, libvirtd.Options{})
		domain, _ := definitions(t)
		for _, c := range []struct{ right, wrong, want string }{
			{`<vcpu current="1">`, `<vcpu current="9">`, "current"},
			{`<target dev="vdb"`, `<target dev="vda"`, "duplicated"},
		} {
			_, err := l.Client.DomainDefineXMLFlags(strings.Replace(domain, c.right, c.wrong, 1), 0)
			if rejection, ok := errors.AsType[virt.Error](err); !ok || !strings.Contains(rejection.Message, c.want) {
				t.Errorf("with %s, libvirtd says %v", c.wrong, err)
			}
		}
		_, err := l.Client.DomainDefineXMLFlags(domain, 0)
		l.must(err)
	})
}
