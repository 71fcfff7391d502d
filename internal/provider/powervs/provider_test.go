package powervs

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/powervs/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	least      = "powerVS: {image: image-1, network: static}"
	everything = `
powerVS:
  image: rhel
  networkPattern: ^DHCPSERVER.*_Private$
  keyPairName: admin
  systemType: s1022
  processorType: Capped
  processors: 1250m
  memory: 16Gi
  storageType: tier1
  placementGroup: group-1
  tags: [team:a]
  loadBalancers: [{name: api}]`
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: func(t *testing.T) cloudtest.Backend {
			return fake.New(t).Backend(t, everything).JudgedBy(generatedModels)
		},
		Shape:       cloud.Shape{CPUs: 16, MemoryBytes: 16 << 30, Architecture: "ppc64le"},
		CreateCalls: 18, ListCalls: 3,
	})
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend(t, everything).JudgedBy(generatedModels), config)
}

// brokenDHCP answers for that service with an error.
type brokenDHCP struct{ next http.RoundTripper }

func (b brokenDHCP) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/services/dhcp") {
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
	}
	return b.next.RoundTrip(r)
}

func TestABrokenDHCPServiceStopsNoListCallOrDeletion(t *testing.T) {
	backend := fake.New(t).Backend(t, everything)
	backend.Transport = brokenDHCP{backend.RoundTripper(t)}
	m := providertest.NewMachine(t, New(), backend, strings.Replace(everything, "loadBalancers: [{name: api}]", "", 1))
	if m.Create(); len(m.Listed().Addresses) > 0 {
		t.Errorf("the instance has the addresses %v", m.Listed().Addresses)
	}
	m.Delete()
	m.WantEmpty()
}

func TestEveryFieldAndDefaultReachesTheInstance(t *testing.T) {
	for config, want := range map[string]string{
		everything: `{serverName: worker-1, imageID: image-1, networks: [{networkID: net-1}], keyPairName: admin, sysType: s1022, procType: capped,
			processors: 1.25, memory: 16, storageType: tier1, placementGroup: group-1,
			userTags: ["remuda-installation:installation", "remuda-key:key0123456789abcdefg", "remuda-machine:worker-1", "remuda-namespace:team-a", "team:a"]}`,
		least: `{networks: [{networkID: net-2}], sysType: s922, procType: shared, processors: 0.5, memory: 32, storageType: tier3}`,
		"powerVS: {image: rhel, network: net-2, processorType: Dedicated}": `{procType: dedicated, processors: 1}`,
	} {
		f, m := newMachine(t, config)
		m.Create()
		instance := f.Instance(m.Ref.ProviderID)
		providertest.WantJSON(t, instance.Request, want)
		providertest.WantJSON(t, m.Listed(), `{Region: dal, Zone: dal10, Addresses: [{type: InternalIP, address: `+instance.Address+`}]}`)
	}
}

func TestAPatternMustMatchOneNetwork(t *testing.T) {
	for pattern, want := range map[string]string{"a": `"a" is ambiguous`, "^x": `nothing matches "^x"`} {
		_, m := newMachine(t, "powerVS: {image: rhel, networkPattern: '"+pattern+"'}")
		m.WantRejection("InvalidConfig: provider.powerVS.networkPattern: " + want)
	}
}

func TestAnInstanceIsNotCompleteWithoutItsTags(t *testing.T) {
	f, m := newMachine(t, least)
	f.DropsTags = true
	m.Create()
	if tags := f.Instance(m.Ref.ProviderID).Tags; !slices.Contains(tags, "remuda-key:"+m.Ref.Key) {
		t.Errorf("it has the tags %q", tags)
	}
}

func TestRememberedTagsDeleteNothing(t *testing.T) {
	f, m := newMachine(t, least)
	m.Create()
	m.Listed()
	f.Instance(m.Ref.ProviderID).Tags = nil
	if m.Delete(); len(m.Instances()) != 1 {
		t.Error("an instance whose tags were taken off was deleted")
	}
}

func TestForeignInstancesCostNothingAtRest(t *testing.T) {
	f, m := newMachine(t, least)
	m.Create()
	m.Plant("theirs")
	m.Listed()
	before := f.Calls()
	if m.Listed(); f.Calls()-before != 1 {
		t.Errorf("a List call took %d calls", f.Calls()-before)
	}
}

func TestAProviderIDIsKnownByItsWorkspaceAndInstance(t *testing.T) {
	_, m := newMachine(t, least)
	id := m.Plant("theirs")
	m.Ref.ProviderID = strings.Replace(id, fake.WorkspaceID, "other", 1)
	_, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref)
	providertest.WantKind(t, err, cloud.InvalidConfig)

	normalize := provider{}.NormalizeProviderID
	if normalize(strings.Replace(id, "//dal/", "//us-south/", 1)) != normalize(id) || normalize(m.Ref.ProviderID) == normalize(id) {
		t.Error("just the region and zone should be ignored")
	}
}

func TestOneEmptyAnswerAboutTagsDoesNotHideAnInstance(t *testing.T) {
	f, m := newMachine(t, least)
	m.Create()
	f.Instance(m.Ref.ProviderID).Tags = nil
	if err := m.Cloud.(cloud.Rebooter).Reboot(t.Context(), m.Ref); err == nil {
		t.Error("an instance without tags was rebooted")
	}
	if got := m.Listed(); got.Key != m.Ref.Key {
		t.Errorf("got %+v", got)
	}
}
