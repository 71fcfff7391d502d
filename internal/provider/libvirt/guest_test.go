package libvirt

import (
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

// The calls that libvirt passes on to a guest's agent, by their numbers in its remote_protocol.x.
const procedureReboot, procedureAddresses = 27, 353

// withAgent returns an account whose calls for a guest's agent are answered by a function, since a blank
// guest runs none. The daemon answers all others. The packets are those of https://libvirt.org/kbase/internals/rpc.html.
func (l lab) withAgent(answer func(procedure uint32) []byte) cloud.Account {
	socket := serve(l.t, "unix", filepath.Join(l.Dir, "proxy"), func(conn net.Conn) {
		daemon, err := net.Dial("unix", l.Socket)
		if err != nil {
			return
		}
		defer func() { _ = daemon.Close() }()
		go func() { _, _ = io.Copy(conn, daemon) }()
		for {
			var header struct{ Length, Program, Version, Procedure, Type, Serial, Status uint32 }
			if binary.Read(conn, binary.BigEndian, &header) != nil {
				return
			}
			body := make([]byte, int(header.Length)-binary.Size(header))
			if _, err := io.ReadFull(conn, body); err != nil {
				return
			}
			to := daemon
			if header.Procedure == procedureReboot || header.Procedure == procedureAddresses {
				to, body = conn, answer(header.Procedure)
				header.Type, header.Length = 1, uint32(binary.Size(header)+len(body))
			}
			_ = binary.Write(to, binary.BigEndian, header)
			_, _ = to.Write(body)
		}
	})
	return cloud.Account{Endpoint: "qemu+unix:///system?socket=" + socket}
}

// oneInterface encodes the answer for an interface with one IPv4 address.
func oneInterface(mac, address string) []byte {
	number := func(value int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(value)) }
	text := func(value string) []byte {
		return slices.Concat(number(len(value)), []byte(value), make([]byte, -len(value)&3))
	}
	return slices.Concat(number(1), text("eth0"), number(1), text(mac), number(1), number(0), text(address), number(24))
}

func TestAnAddressOnABridgeComesFromTheAgentAndNothingWaitsForIt(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	asked, answers := make(chan struct{}, 10), make(chan []byte)
	defer close(answers)
	m := l.machineOf(l.withAgent(func(uint32) []byte { asked <- struct{}{}; return <-answers }), "networks: [{bridge: "+l.Bridge+"}]")
	m.Create()
	m.Listed()
	<-asked
	if got := addressesOf(m.Listed()); !slices.Equal(got, []string{"worker-1"}) {
		t.Errorf("while the agent hangs the addresses are %q", got)
	}
	l.eventually("the address", func() bool {
		select {
		case answers <- oneInterface(m.Ref.MAC(0), "192.0.2.77"):
		default:
		}
		return slices.Equal(addressesOf(m.Listed()), []string{"192.0.2.77", "worker-1"})
	})
}

func TestAGuestWhoseAgentAnswersIsNotReset(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	asked := make(chan uint32, 10)
	m := l.machineOf(l.withAgent(func(procedure uint32) []byte { asked <- procedure; return nil }), "")
	m.Create()
	resets := l.resets()
	before := resets(m.Ref.ProviderID)
	l.must(m.Cloud.(cloud.Rebooter).Reboot(t.Context(), m.Ref))
	if got := resets(m.Ref.ProviderID) - before; got != 0 || len(asked) != 1 || <-asked != procedureReboot {
		t.Errorf("the guest was reset %d times, and not rebooted through its agent", got)
	}
}

func TestOnlyTheAdaptersOwnAddressesAreTakenFromTheAgent(t *testing.T) {
	d := &domain{handle: virt.Domain{Name: "worker"}, adapters: []adapter{{mac: "02:00:00:00:00:01"}}, probed: &atomic.Pointer[probe]{}}
	d.probed.Store(&probe{interfaces: []virt.DomainInterface{
		{Name: "lo", Addrs: []virt.DomainIPAddr{{Addr: "127.0.0.1"}}},
		{Name: "cni0", Hwaddr: virt.OptString{"02:00:00:00:00:02"}, Addrs: []virt.DomainIPAddr{{Addr: "10.244.0.1"}}},
		{Name: "eth0", Hwaddr: virt.OptString{"02:00:00:00:00:01"}, Addrs: []virt.DomainIPAddr{{Addr: "fe80::1"}, {Addr: "2001:db8::7"}, {Addr: "192.0.2.7"}}},
	}})
	if got, want := addressesOf(cloud.Instance{Addresses: d.addresses(nil)}), []string{"192.0.2.7", "2001:db8::7", "worker"}; !slices.Equal(got, want) {
		t.Errorf("the addresses are %q, want %q", got, want)
	}
}

func TestAPausedGuestIsRebooted(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	m := l.machine("")
	m.Create()
	before := l.handle(m.Ref.ProviderID)
	l.must(l.Client.DomainSuspend(before))
	if got := m.Listed().State; got != v1beta1.InstanceUnknown {
		t.Errorf("a paused guest is %s", got)
	}
	l.must(m.Cloud.(cloud.Rebooter).Reboot(t.Context(), m.Ref))
	if got := m.Listed().State; got != v1beta1.InstanceRunning || l.handle(m.Ref.ProviderID).ID == before.ID {
		t.Errorf("after a reboot it is %s, in the QEMU process %d, and was in %d", got, l.handle(m.Ref.ProviderID).ID, before.ID)
	}
}
