package vsphere

import (
	"testing"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAStoragePolicyReachesTheVMAndEachDisk(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	withPolicy := func(name string) func(*v1beta1.VSphereSpec) {
		return func(s *v1beta1.VSphereSpec) { s.Datastore, s.StoragePolicy = "LocalDS_0", name }
	}
	_, err := l.resolve(withPolicy("gold"))
	wantKind(t, err, cloud.InvalidConfig, `no policy named "gold"`)

	l.create(l.connect(), newRef("w-1", withPolicy("vSAN Default Storage Policy")))
	location := l.requests[0].Spec.Location
	if len(location.Profile) != 1 || len(location.Disk) != 1 || len(location.Disk[0].Profile) != 1 {
		t.Errorf("the clone goes to %+v", location)
	}
}
