package libvirtd

import (
	"net"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

func TestAGuestOutlivesARestartAndTheNetworkLeadsNowhere(t *testing.T) {
	d := Start(t, Options{})
	guest, err := d.Client.DomainCreateXML(`<domain type="qemu"><name>guest</name><memory unit="MiB">32</memory>
		<os><type arch="x86_64">hvm</type></os>
		<devices><interface type="network"><source network="default"/><model type="virtio"/></interface></devices></domain>`, 0)
	d.must(err)
	d.Kill()
	d.Resume()
	if domains := d.Domains(); len(domains) != 1 || domains[0] != guest {
		t.Errorf("after a restart the domains are %v, want %v", domains, guest)
	}

	addresses, err := net.InterfaceAddrs()
	d.must(err)
	for _, address := range addresses {
		if ip := address.(*net.IPNet).IP; ip.IsGlobalUnicast() && ip.String() != Gateway {
			t.Errorf("the tests' network namespace has the address %s", ip)
		}
	}
	conn, err := net.Dial("tcp", d.TLSAddress)
	d.must(err)
	d.must(conn.Close())
}
