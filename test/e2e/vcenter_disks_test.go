package e2e

import (
	"crypto/x509"
	"net/url"
	"testing"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// vCenterFinder logs in to the simulator as some other tool, such as a CSI driver, would.
func vCenterFinder(f *harness.Fixture) *find.Finder {
	f.T.Helper()
	login, err := f.Sandbox.VCenter().Login(f.Ctx)
	f.Must(err)
	endpoint, err := soap.ParseURL(login.URL)
	f.Must(err)
	transport, roots := soap.NewClient(endpoint, false), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(login.CABundle))
	transport.DefaultTransport().TLSClientConfig.RootCAs = roots
	client, err := vim25.NewClient(f.Ctx, transport)
	f.Must(err)
	f.Must(session.NewManager(client).Login(f.Ctx, url.UserPassword(login.Username, login.Password)))
	finder := find.NewFinder(client)
	datacenter, err := finder.Datacenter(f.Ctx, "DC0")
	f.Must(err)
	return finder.SetDatacenter(datacenter)
}

func TestAVolumesDiskSurvivesItsVMEvenWithTheDrainSkipped(t *testing.T) {
	f := harness.New(t)
	spec := f.VSphereSpec()
	spec.Deletion.Drain = v1beta1.DrainSkip
	f.CreateMachine("one", spec)
	name := f.WaitRunning(1)[0].Spec.InstanceName

	finder := vCenterFinder(f)
	vm, err := finder.VirtualMachine(f.Ctx, name)
	f.Must(err)
	datastore, err := finder.Datastore(f.Ctx, "LocalDS_0")
	f.Must(err)
	devices, err := vm.Device(f.Ctx)
	f.Must(err)
	controller, err := devices.FindDiskController("")
	f.Must(err)
	file := f.Namespace + "-volume.vmdk"
	disk := devices.CreateDisk(controller, datastore.Reference(), datastore.Path(file))
	disk.CapacityInKB = 1024
	f.Must(vm.AddDevice(f.Ctx, disk))

	f.Must(f.Machines().Delete(f.Ctx, "one", metav1.DeleteOptions{}))
	f.WaitGone("one")
	f.WaitVMs(nil)
	if _, err := datastore.Stat(f.Ctx, file); err != nil {
		t.Errorf("the volume was deleted with the VM: %v", err)
	}
}
