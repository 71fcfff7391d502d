package libvirt

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func twoHypervisors(t *testing.T) (first, second lab, account cloud.Account) {
	first, second = newLab(t, libvirtd.Options{}), newLab(t, libvirtd.Options{Gateway: "198.51.100.1"})
	return first, second, cloud.Account{Endpoint: first.SocketURI(), ServiceEndpoints: map[string]string{"second": second.SocketURI()}}
}

func TestAHypervisorThatIsDownLosesNoInstanceAndStopsNoOther(t *testing.T) {
	first, second, account := twoHypervisors(t)
	filter := cloud.Filter{Installation: "installation"}
	far := second.machineOf(account, "host: second")
	_, err := far.Cloud.List(t.Context(), filter)
	first.must(err)
	far.Create()
	if len(first.Domains()) != 0 || len(second.Domains()) != 1 {
		t.Fatalf("the hypervisors have %v and %v", first.Domains(), second.Domains())
	}

	second.Kill()
	if got := far.Listed().State; got != v1beta1.InstanceUnknown {
		t.Errorf("its instance is %s", got)
	}
	if progress, err := far.Cloud.Delete(t.Context(), far.Ref); progress.Done || cloud.KindOf(err) != cloud.Transient || err == nil {
		t.Errorf("Delete = %+v, %v", progress, err)
	}
	near := first.machineOf(account, "")
	if got, err := near.Cloud.List(t.Context(), filter); err == nil || !strings.Contains(err.Error(), "the hypervisor second") {
		t.Errorf("a connection that never reached it lists %+v, %v", got, err)
	}
	near.Cloud, near.Ref.Key = far.Cloud, "near"
	near.Create()
	if got := near.Listed().State; got != v1beta1.InstanceRunning {
		t.Errorf("the other hypervisor's instance is %s", got)
	}
	near.Delete()
	near.WantEmpty()

	without := first.machineOf(cloud.Account{Endpoint: first.SocketURI()}, "")
	if progress, err := without.Cloud.Delete(t.Context(), far.Ref); progress.Done || cloud.KindOf(err) != cloud.Transient || err == nil {
		t.Errorf("in an account that no longer lists the hypervisor, Delete = %+v, %v", progress, err)
	}

	second.Resume()
	if got := far.Listed().State; got != v1beta1.InstanceRunning {
		t.Errorf("once it is back, its instance is %s", got)
	}
	far.Delete()
	far.WantEmpty()
}

func TestADomainThatMovedIsFollowed(t *testing.T) {
	first, second, account := twoHypervisors(t)
	m := first.machineOf(account, "")
	m.Create()
	// Both daemons see the same files, as with shared storage. The first keeps its definition.
	first.run("virsh", "-c", first.SocketURI(), "migrate", "--live", "--persistent", "--unsafe", m.Ref.Name, second.SocketURI(), "tcp://127.0.0.1")
	if err := m.Cloud.(cloud.Rebooter).Reboot(t.Context(), m.Ref); err == nil || !strings.Contains(err.Error(), "has migrated away") {
		t.Errorf("before a List call has shown the move, Reboot returned %v", err)
	}

	listed, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation})
	if err != nil || len(listed) != 1 || listed[0].State != v1beta1.InstanceRunning || listed[0].ProviderID != m.Ref.ProviderID {
		t.Fatalf("List = %+v, %v", listed, err)
	}
	m.Ref.Observed = &listed[0]
	m.Delete()
	m.WantEmpty()
	if left := second.Domains(); len(left) > 0 {
		t.Errorf("the second hypervisor still has %v", left)
	}
}
