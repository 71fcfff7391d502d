package libvirtd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/digitalocean/go-libvirt"
)

func (d *Daemon) addPool() {
	d.must(os.Mkdir(d.PoolDir, 0o711))
	pool, err := d.Client.StoragePoolDefineXML(fmt.Sprintf(`<pool type="dir"><name>default</name><target><path>%s</path></target></pool>`, d.PoolDir), 0)
	d.must(err)
	d.must(d.Client.StoragePoolSetAutostart(pool, 1))
	d.must(d.Client.StoragePoolCreate(pool, 0))
}

// addNetwork uses the mode "open", the only one for which libvirt sets no firewall rules. The network
// namespace has nowhere to forward to.
func (d *Daemon) addNetwork() {
	subnet := d.Gateway[:strings.LastIndex(d.Gateway, ".")]
	network, err := d.Client.NetworkDefineXML(fmt.Sprintf(`<network>
		<name>default</name><forward mode="open"/><bridge name="%s" stp="off"/><dns enable="no"/>
		<ip address="%s" prefix="24"><dhcp><range start="%[3]s.100" end="%[3]s.199"/></dhcp></ip>
	</network>`, d.Bridge, d.Gateway, subnet))
	d.must(err)
	d.must(d.Client.NetworkCreate(network))
}

// AddImage puts a copy of a disk image in the pool, as a volume of this name.
func (d *Daemon) AddImage(name, path string) {
	d.t.Helper()
	if output, err := exec.Command("cp", "--reflink=auto", "--", path, filepath.Join(d.PoolDir, name)).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
	d.must(d.Client.StoragePoolRefresh(d.Pool(), 0))
}

// Pool returns the pool "default".
func (d *Daemon) Pool() libvirt.StoragePool {
	d.t.Helper()
	pool, err := d.Client.StoragePoolLookupByName("default")
	d.must(err)
	return pool
}

// Volumes returns the names of the files in the pool's folder, whether or not libvirt knows of them.
func (d *Daemon) Volumes() []string {
	d.t.Helper()
	return d.filesIn(d.PoolDir)
}

// NVRAMs returns the names of the files in which guests keep their UEFI variables.
func (d *Daemon) NVRAMs() []string {
	d.t.Helper()
	return d.filesIn(filepath.Join(d.Dir, "lib/libvirt/qemu/nvram"))
}

func (d *Daemon) filesIn(folder string) []string {
	d.t.Helper()
	entries, err := os.ReadDir(folder)
	d.must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Domains returns all domains, running or not.
func (d *Daemon) Domains() []libvirt.Domain {
	d.t.Helper()
	domains, _, err := d.Client.ConnectListAllDomains(1, 0)
	d.must(err)
	return domains
}
