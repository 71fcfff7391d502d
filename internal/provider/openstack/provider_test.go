package openstack

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/openstack/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const everything = `
  flavor: m1.large
  availabilityZone: az1
  keyName: admin
  securityGroups: [nodes]
  ports:
  - {fixedIPs: [{subnet: {tags: [cluster]}}], trunk: true, allowedAddressPairs: [{ipAddress: 10.0.0.5}]}
  - {network: {name: fast}, portSecurity: false, vnicType: direct, profile: {capabilities: switchdev, trusted: "true"}}
  floatingIP: {network: public}
  loadBalancerPools: [{id: ` + fake.PoolID + `, port: 6443}]
  rootVolume: {size: 50Gi, type: ssd, availabilityZone: storage1}
  additionalBlockDevices: [{name: etcd, size: 10Gi}, {name: scratch, size: 5Gi, storage: Local}]
  serverGroup: {name: workers, policy: soft-anti-affinity}
  configDrive: true
  metadata: {team: a}
  tags: [blue]
  computeAPIVersion: "2.67"
`

func start(t *testing.T) (*fake.Fake, cloudtest.Backend) {
	f := fake.Start()
	t.Cleanup(f.Close)
	return f, cloudtest.Backend{
		Account: cloud.Account{
			Endpoint: f.URL, Region: fake.Region, Project: fake.Project,
			Secret: fakecloud.Secret("username", fake.Username, "password", fake.Password),
		},
		Config:      providertest.Config(t, "openstack:"+everything+"  image: ubuntu"),
		BadConfig:   providertest.Config(t, "openstack:"+everything+"  image: missing"),
		WrongSecret: fakecloud.Secret("username", fake.Username, "password", "wrong-password"),
		Secrets:     []string{fake.Password, "wrong-password"},
		Environment: map[string]string{
			"OS_AUTH_URL": f.URL, "OS_USERNAME": fake.Username, "OS_PASSWORD": fake.Password, "OS_PROJECT_ID": fake.ProjectID, "OS_DOMAIN_ID": "default",
		},
		Advance: f.Advance, Instances: f.Instances, SideResources: f.SideResources, Members: f.Members,
		ExpireLogins: f.ExpireLogins, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte { return f.Server(id).UserData }),
		Reboots:  fakecloud.Locked(f.Cloud, func(id string) int { return f.Server(id).Reboots }),
		Plant:    fakecloud.Locked(f.Cloud, func(name string) string { return "openstack:///" + f.Plant(fake.Request{Name: name}, true).ID }),
		Clone:    fakecloud.Locked(f.Cloud, func(id string) string { return "openstack:///" + f.Plant(f.Server(id).Request, false).ID }),
		Stop:     func(id string) { f.Do(func() { f.Server(id).Status = "SHUTOFF" }) },
		Destroy:  func(id string) { f.Do(func() { f.Remove(f.Server(id)) }) },
	}
}

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider:    New(),
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 50 << 30, GPUs: 2, GPUResource: "nvidia.com/gpu", Architecture: "arm64"},
		CreateCalls: 27, ListCalls: 3,
		Start: func(t *testing.T) cloudtest.Backend {
			_, backend := start(t)
			return backend
		},
	})
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f, backend := start(t)
	return f, providertest.NewMachine(t, New(), backend, "openstack:"+config)
}

func TestEveryFieldReachesTheCloud(t *testing.T) {
	f, m := newMachine(t, everything+"  image: ubuntu")
	m.Create()
	instance := m.Listed()
	if got := fmt.Sprint(instance.Type, " ", instance.Region, " ", instance.Zone, " ", len(instance.Addresses), " ", instance.Addresses[2].Type); got != "m1.large north az1 3 ExternalIP" {
		t.Errorf("the instance is %+v", instance)
	}
	f.Do(func() {
		s, ports, volumes := f.Server(instance.ProviderID), f.Ports.All(nil), f.Volumes.All(nil)
		got := []string{
			fmt.Sprintln(s.KeyName, s.ConfigDrive, s.Metadata["team"], s.Metadata[cloud.TagNamespace], s.Tags[0], s.Microversion, s.Group != "", s.ImageRef == ""),
			fmt.Sprintln(ports[0].NetworkID, ports[0].SecurityGroups, ports[0].AddressPairs[0].IPAddress, ports[0].ID == s.Networks[0].Port),
			fmt.Sprintln(ports[1].NetworkID, ports[1].SecurityGroups, *ports[1].PortSecurity, ports[1].VNICType, ports[1].Profile),
			fmt.Sprintln(volumes[0].Size, volumes[0].Type, volumes[0].Zone, volumes[0].ImageRef == fake.ImageID, volumes[1].Size),
			fmt.Sprintln(s.Devices[0].BootIndex, s.Devices[1].Tag, s.Devices[2].DestinationType, s.Devices[2].VolumeSize),
		}
		want := []string{
			"admin true a team-a blue 67 true true\n",
			"private-net [nodes-group] 10.0.0.5 true\n",
			"fast-net [] false direct map[capabilities:[switchdev] trusted:true]\n",
			"50 ssd storage1 true 10\n",
			"0 etcd local 5\n",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAPortOnANetworkWithoutPortSecurityGetsNoGroups(t *testing.T) {
	f, m := newMachine(t, " {flavor: m1.large, image: ubuntu, securityGroups: [nodes], ports: [{network: {name: private}}, {network: {name: fast}}]}")
	m.Create()
	f.Do(func() {
		if ports := f.Ports.All(nil); len(ports[0].SecurityGroups) != 1 || len(ports[1].SecurityGroups) != 0 {
			t.Errorf("the ports have the groups %v and %v", ports[0].SecurityGroups, ports[1].SecurityGroups)
		}
	})
}

func TestWhatIsBorrowedOutlivesTheServer(t *testing.T) {
	f, m := newMachine(t, ` {flavor: "4", image: `+fake.ImageID+`, floatingIP: {address: `+fake.FreeFloatingIP+`},
  serverGroup: {name: existing}, additionalBlockDevices: [{name: data, size: 1Gi}]}`)
	before := f.SideResources()
	m.Create()
	instance := m.Listed()
	if got := instance.Addresses[1].Address; got != fake.FreeFloatingIP {
		t.Errorf("the external address is %s", got)
	}
	if got := fakecloud.Read(f.Cloud, func() string { return f.Server(instance.ProviderID).Group }); got != fake.GroupID {
		t.Errorf("the server is in the group %q", got)
	}
	m.Delete()
	if got := f.SideResources(); !slices.Equal(got, before) {
		t.Errorf("the cloud has %q, want %q", got, before)
	}
}

func TestASoftDeletedServerIsRemovedForGood(t *testing.T) {
	for _, knowsID := range []bool{true, false} {
		f, m := newMachine(t, everything+"  image: ubuntu")
		f.Do(func() { f.SoftDelete = true })
		before := f.SideResources()
		if m.Create(); !knowsID {
			m.Ref.ProviderID = ""
		}
		m.Delete()
		if got := f.SideResources(); len(f.Instances()) > 0 || !slices.Equal(got, before) {
			t.Errorf("the cloud has %q and %q", f.Instances(), got)
		}
	}
}

func TestAServerThatRanIsNotRemovedForAnError(t *testing.T) {
	s := (&connection{}).convert(servers.Server{Status: "ERROR", LaunchedAt: time.Unix(1, 0)})
	if s.Broken != nil || s.State != "Unknown" {
		t.Errorf("got the state %s and %v, want Unknown and no error", s.State, s.Broken)
	}
}

func TestRejectionsAreTypedAndNameTheirCause(t *testing.T) {
	for config, want := range map[string]string{
		`flavor: m1, image: ubuntu`:                                    "InvalidConfig: the project has no flavor m1",
		`flavor: m1.large, image: twin`:                                "InvalidConfig: the project has more than one active image twin",
		`flavor: m1.large, image: ` + fake.PoolID:                      "InvalidConfig: the project has no image",
		`flavor: m1.large, image: ubuntu, availabilityZone: disabled`:  "NoCapacity: creating the server: 400",
		`flavor: m1.large, image: ubuntu, keyName: lost`:               "InvalidConfig: creating the server: 400 Bad Request: Invalid key_name",
		`flavor: m1.large, image: ubuntu, computeAPIVersion: "2.200"`:  "InvalidConfig: creating the server: 406",
		`flavor: m1.large, image: ubuntu, securityGroups: [node]`:      "InvalidConfig: the project has no security group node",
		`flavor: m1.large, image: ubuntu, serverGroup: {name: lost}`:   "InvalidConfig: the project has no server group lost",
		`flavor: m1.large, image: ubuntu, rootVolume: {size: 2Ti}`:     "Quota: creating the volume",
		`flavor: m1.large, image: ubuntu, rootVolume: {size: 9Gi}`:     "NoCapacity: Cinder could not create the volume",
		`flavor: "4", image: ubuntu, rootVolume: {size: 9Gi, type: x}`: "InvalidConfig: creating the volume",
		`flavor: m1.large, image: ubuntu, ports: [{network: {id: x}}]`: "InvalidConfig: the project has no network x",
	} {
		f, m := newMachine(t, " {"+config+"}")
		f.Do(func() { f.FullVolumes = true })
		m.WantRejection(want)
	}
}

func TestAVolumeThatWasRestoredFromABackupOutlivesTheMachine(t *testing.T) {
	f, m := newMachine(t, " {flavor: m1.large, image: ubuntu, rootVolume: {size: 9Gi}}")
	m.Create()
	f.Do(func() {
		original := f.Volumes.All(nil)[0]
		restored := &fake.Volume{ID: "restored", Name: original.Name, Status: "available", Metadata: maps.Clone(original.Metadata)}
		restored.Metadata["src_backup_id"] = "backup"
		f.Volumes.Add(restored.ID, restored)
	})
	m.Delete()
	if left := m.SideResources(); !slices.Contains(left, "volume restored") {
		t.Errorf("these are left: %v", left)
	}
}

func TestUserDataUpToTheLimitIsAcceptedAndNeverQuoted(t *testing.T) {
	_, m := newMachine(t, " {flavor: m1.large, image: ubuntu}")
	m.Boot.UserData = bytes.Repeat([]byte("A"), New().Traits().MaxUserData+1)
	if err := m.TryCreate(); cloud.KindOf(err) != cloud.InvalidConfig || strings.Contains(err.Error(), "QUFB") {
		t.Errorf("got %.200v", err)
	}
	m.Boot.UserData = m.Boot.UserData[1:]
	m.Create()
}

func TestWaysToLogIn(t *testing.T) {
	f, backend := start(t)
	account := backend.Account
	account.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	file := func(entry string) map[string][]byte {
		return fakecloud.Secret("cloud", "ours", "clouds.yaml", "clouds:\n  theirs: {cacert: /etc/ca}\n  ours: {"+entry+"}")
	}
	password := fmt.Sprintf("auth: {auth_url: %q, username: remuda, password: %s, user_domain_name: Default, project_name: demo}", f.URL, fake.Password)
	credential := fakecloud.Secret("applicationCredentialID", fake.CredentialID, "applicationCredentialSecret", fake.CredentialSecret)
	for name, test := range map[string]struct {
		secret          map[string][]byte
		region, project string
		want            string
	}{
		"project by ID":          {account.Secret, fake.Region, fake.ProjectID, ""},
		"application credential": {credential, fake.Region, "", ""},
		"token":                  {fakecloud.Secret("token", fakecloud.Read(f.Cloud, f.Login)), fake.Region, "", ""},
		"file":                   {file(password + ", region_name: north, identity_api_version: 3"), "", "", ""},
		"no project":             {account.Secret, fake.Region, "", "not scoped to a project"},
		"another project":        {credential, fake.Region, "other", `is for the project "demo"`},
		"two regions":            {credential, "", "", `one of ["south" "north"]`},
		"file with a path":       {file(password + ", cacert: /etc/ca"), "", "", "caBundle"},
		"file with a key file":   {file(password + ", key: /etc/key"), "", "", `unknown field "key"`},
		"file with a plugin":     {file(password + ", auth_type: v3oidcpassword"), "", "", "auth_type"},
		"file without TLS":       {file(password + ", verify: false"), "", "", "verify"},
		"file for another host":  {file("auth: {auth_url: 'https://keystone.example.com', token: a}"), "", "", "another host"},
		"broken file":            {file("auth: {password: *" + fake.Password + "}"), "", "", "not valid YAML"},
	} {
		account.Secret, account.Region, account.Project = test.secret, test.region, test.project
		conn, err := New().Connect(t.Context(), account)
		if err == nil {
			_, err = conn.List(t.Context(), cloud.Filter{Installation: "a"})
		}
		if got := fmt.Sprint(err); (err == nil) != (test.want == "") || !strings.Contains(got, test.want) || strings.Contains(got, fake.Password) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestProviderIDsWithAndWithoutARegionAreOne(t *testing.T) {
	for id, want := range map[string]string{
		"openstack://north/" + fake.ImageID: "openstack:///" + fake.ImageID,
		"openstack:///" + fake.ImageID:      "openstack:///" + fake.ImageID,
		"aws:///a/" + fake.ImageID:          "aws:///a/" + fake.ImageID,
	} {
		if got := (provider{}).NormalizeProviderID(id); got != want {
			t.Errorf("%s became %s", id, got)
		}
	}
}
