package vsphere

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (l *lab) addPortGroup(name, segment string) {
	dvs := must(l.finder.Network(l.t.Context(), "DVS0")).(*object.DistributedVirtualSwitch)
	spec := types.DVPortgroupConfigSpec{Name: name, Type: "earlyBinding", SegmentId: segment}
	if segment != "" {
		spec.BackingType = string(types.DistributedVirtualPortgroupBackingTypeNsx)
	}
	check(l.t, l.Await(dvs.AddPortgroup(l.t.Context(), []types.DVPortgroupConfigSpec{spec})))
}

func (l *lab) resolve(edit func(*v1beta1.VSphereSpec)) (*resolvedSpec, error) {
	return l.connect().resolveSpec(l.t.Context(), newRef("w", edit).Config.VSphere)
}

func onNetwork(name string) func(*v1beta1.VSphereSpec) {
	return func(s *v1beta1.VSphereSpec) { s.Networks = []v1beta1.VSphereNetwork{{Name: name}} }
}

func TestNamesWorkAsTheClientShowsThem(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	l.addPortGroup("lan 192.0.2.0%2f24", "")
	l.addPortGroup("50%25 [a]", "")
	for _, name := range []string{"lan 192.0.2.0/24", "lan 192.0.2.0%2f24", "/DC0/network/lan 192.0.2.0/24", "50% [a]"} {
		if _, err := l.resolve(onNetwork(name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	folder := must(must(must(l.finder.Folder(t.Context(), "/DC0/vm")).CreateFolder(t.Context(), "dev/test")).CreateFolder(t.Context(), "k8s"))
	if plan, err := l.resolve(func(s *v1beta1.VSphereSpec) { s.Folder = "dev/test/k8s" }); err != nil || plan.folder.Reference() != folder.Reference() {
		t.Errorf("the folder is not found: %v", err)
	}
}

func TestTheErrorForTwinsGivesASpellingThatWorks(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	l.addPortGroup("twin", "/infra/segments/one")
	l.addPortGroup("twin", "/infra/segments/two")
	_, err := l.resolve(onNetwork("/DC0/network/twin"))
	wantKind(t, err, cloud.InvalidConfig, "fits 2 objects")
	ids := regexp.MustCompile(`\w+:dvportgroup-\d+`).FindAllString(err.Error(), -1)
	for _, id := range ids {
		if plan, err := l.resolve(onNetwork(id)); err != nil || plan.networkRefs[0].String() != id {
			t.Errorf("%s: %v", id, err)
		}
	}
	if len(ids) != 2 {
		t.Errorf("the error is %v", err)
	}
}

func TestSettingsThatContradictEachOtherAreRejected(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	other := must(must(l.finder.Folder(t.Context(), "/DC0/host")).CreateCluster(t.Context(), "site-b", types.ClusterConfigSpecEx{}))
	check(t, l.Await(other.AddHost(t.Context(), types.HostConnectSpec{HostName: "esx-b"}, true, nil, nil)))
	must(object.NewRootFolder(l.Admin).CreateDatacenter(t.Context(), "DC1"))
	l.addPortGroup("only-in-a", "")
	for want, edit := range map[string]func(*v1beta1.VSphereSpec){
		"is not in the cluster site-b":       func(s *v1beta1.VSphereSpec) { s.Cluster, s.ResourcePool = "site-b", "/DC0/host/DC0_C0/Resources" },
		"/DC1/vm is not in the datacenter":   func(s *v1beta1.VSphereSpec) { s.Folder = "/DC1/vm" },
		"no host of the cluster site-b has":  func(s *v1beta1.VSphereSpec) { s.Cluster = "site-b"; onNetwork("only-in-a")(s) },
		"give the ID of one: ClusterCompute": func(s *v1beta1.VSphereSpec) { s.Cluster = "" },
	} {
		_, err := l.resolve(edit)
		wantKind(t, err, cloud.InvalidConfig, want)
	}
}

func TestAddressesAreKnownWhicheverWayTheToolsReportThem(t *testing.T) {
	const mac = "00:50:56:00:00:01"
	adapter := types.GuestNicInfo{DeviceConfigId: 4000, MacAddress: mac}
	pods := types.GuestNicInfo{DeviceConfigId: -1, MacAddress: "0a:00:00:00:00:01", IpAddress: []string{"10.244.0.1"}}
	for name, tc := range map[string]struct {
		nics          []types.GuestNicInfo
		primary, want string
	}{
		"only as the primary":  {[]types.GuestNicInfo{pods}, "192.0.2.1", "[192.0.2.1]"},
		"a pod's as primary":   {[]types.GuestNicInfo{pods}, "10.244.0.1", "[]"},
		"on a bond":            {[]types.GuestNicInfo{adapter, pods, {DeviceConfigId: -1, MacAddress: mac, IpAddress: []string{"192.0.2.1"}}}, "192.0.2.1", "[192.0.2.1]"},
		"only in its ipConfig": {[]types.GuestNicInfo{{DeviceConfigId: 4000, IpConfig: &types.NetIpConfigInfo{IpAddress: []types.NetIpConfigInfoIpAddress{{IpAddress: "192.0.2.1"}}}}}, "", "[192.0.2.1]"},
	} {
		if got := fmt.Sprint(addressesOf(tc.nics, tc.primary)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
