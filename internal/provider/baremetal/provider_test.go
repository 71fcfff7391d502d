package baremetal

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/baremetal/fake"
	fakehosts "github.com/remuda-io/remuda/internal/provider/internal/hostclaim/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/nocloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/testenv"
)

const config = `bareMetal: {image: "https://images.example/installer.iso"}`

// extract reads a file of an image with libarchive.
func extract(t *testing.T, image []byte, name string) []byte {
	t.Helper()
	command := exec.Command(testenv.Program(t, "bsdtar"), "-xOf", "-", name)
	command.Stdin = bytes.NewReader(image)
	content, err := command.Output()
	if err != nil {
		t.Fatalf("bsdtar: %v", err)
	}
	return content
}

func backend(t *testing.T, r *fake.Rack) cloudtest.Backend {
	server := func(id string) *fake.Server { return r.Servers[strings.Split(id, "/")[2]] }
	return cloudtest.Backend{
		Account: r.Account(), Transport: r, Judge: recordings(), Config: providertest.Config(t, config),
		WrongSecret: map[string][]byte{"username": []byte("admin"), "password": []byte("wrong-password")},
		Secrets:     []string{fake.BMCPassword, "wrong-password", "/seeds/"},
		Advance:     r.Advance, SideResources: r.Leftovers,
		Instances: func() []string { return r.Hosts.Instances("baremetal") },
		UserData:  func(id string) []byte { return extract(t, server(id).Seed, "USER-DATA") },
		Reboots:   func(id string) int { return server(id).Resets },
		Stop:      func(id string) { server(id).Power = "Off" },
		SetFull:   func(full bool) { r.Hosts.Edit(func(host *v1beta1.Host) { host.Spec.Unclaimable = full }) },
	}
}

func TestConformance(t *testing.T) {
	const noTags = "a claim is on one Host, and nothing copies or plants one"
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Shape: fakehosts.Shape, CreateCalls: 26, ListCalls: 14,
		Start: func(t *testing.T) cloudtest.Backend { return backend(t, fake.NewRack(8)) },
		Lacks: map[string]string{
			"Clone": noTags, "ForeignName": noTags, "Adoption": noTags, "Release": noTags, "Vanished": "a Host cannot be deleted while it is claimed",
			"InvalidConfig": "only the host's controller reads the image, and cannot tell a missing one from an outage",
			"Quota":         "there is no quota", "ExpiredLogin": "every request carries the password", "LoadBalancers": "there are none",
		},
	})
}

func TestARunningHostIsLeftAlone(t *testing.T) {
	r := fake.NewRack(1)
	r.Servers["host-0"].Power = "On"
	m := providertest.NewMachine(t, New(), backend(t, r), config)
	if err := m.TryCreate(); err == nil || !strings.Contains(err.Error(), "it is powered on") {
		t.Errorf("Ensure returned %v", err)
	}
	m.Delete()
	if left := r.Leftovers(); len(left) != 1 || left[0] != "host-0 On" {
		t.Errorf("the rack has %q", left)
	}
}

func TestAnOlderControllerWithAFullDriveInstallsOnce(t *testing.T) {
	r := fake.NewRack(1)
	server := r.Servers["host-0"]
	server.OnManager, server.Drives["CD"] = true, "https://images.example/old.iso"
	r.Hosts.Edit(func(host *v1beta1.Host) { host.Spec.Redfish.URL = "https://host-0.example" })
	m := providertest.NewMachine(t, New(), backend(t, r), config)
	m.Create()
	if server.Installs != 1 || server.Drives["CD"] != "https://images.example/installer.iso" {
		t.Errorf("%d installs, from %s", server.Installs, server.Drives["CD"])
	}
	server.Dead = true
	if got := m.Listed().State; got != v1beta1.InstanceUnknown {
		t.Errorf("behind a dead controller the host is %s", got)
	}
	server.Dead = false
	m.Delete()
	if left := r.Leftovers(); len(left) > 0 {
		t.Errorf("the rack has %q", left)
	}
}

func TestEachVendorsControllerInstallsOnceAndIsLeftIdle(t *testing.T) {
	for _, vendor := range []string{"Supermicro", "Lenovo", "Cisco", "OpenBMC"} {
		t.Run(vendor, func(t *testing.T) {
			r := fake.NewRack(1)
			server := r.Servers["host-0"]
			server.Vendor, server.PowerLag = vendor, 3*pollInterval
			if vendor == "Cisco" || vendor == "OpenBMC" {
				server.Drives[fake.ConsoleDrive] = ""
			}
			m := providertest.NewMachine(t, New(), backend(t, r), config)
			m.Create()
			if server.Installs != 1 || server.Resets != 1 || server.Seed == nil {
				t.Errorf("%d installs after %d resets, with a seed of %d bytes", server.Installs, server.Resets, len(server.Seed))
			}
			m.Delete()
			m.WantEmpty()
		})
	}
}

func TestTheSeedIsWithdrawnFromARunningHost(t *testing.T) {
	r := fake.NewRack(1)
	m := providertest.NewMachine(t, New(), backend(t, r), config)
	m.Create()
	before := r.Leftovers()
	for range 2 {
		if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) {
			return m.Cloud.(cloud.UserDataWithdrawer).WithdrawUserData(t.Context(), ref)
		}); err != nil {
			t.Fatal(err)
		}
	}
	server := r.Servers["host-0"]
	if left := r.Leftovers(); len(left) != len(before)-2 || server.Drives["USB"] != "" || server.Drives["CD"] == "" || server.Power != "On" || server.Installs != 1 {
		t.Errorf("the rack had %q, and has %q", before, left)
	}
}

func TestAControllerWithOneDriveIsRejected(t *testing.T) {
	r := fake.NewRack(1)
	delete(r.Servers["host-0"].Drives, "USB")
	err := providertest.NewMachine(t, New(), backend(t, r), config).TryCreate()
	if err == nil || !strings.Contains(err.Error(), "two virtual drives") || cloud.KindOf(err) != cloud.Transient {
		t.Errorf("Ensure returned %v", err)
	}
}

func TestAnIDRACThatWouldBootThePreviousSystemIsRefused(t *testing.T) {
	for _, c := range []struct{ model, firmware, refusal string }{
		{"13G Monolithic", "2.86.86.86", "firmware is 2.86.86.86"},
		{"14G Monolithic", "5.10.50.00", "firmware is 5.10.50.00"},
		{"", "", "firmware is unknown"},
		{"14G Monolithic", "6.00.00.00", ""},
		{"17G Monolithic", "1.20.50.52", ""},
	} {
		t.Run(c.model+" "+c.firmware, func(t *testing.T) {
			r := fake.NewRack(1)
			server := r.Servers["host-0"]
			server.Vendor, server.Model, server.Firmware = fake.Dell, c.model, c.firmware
			m := providertest.NewMachine(t, New(), backend(t, r), config)
			err := m.TryCreate()
			if c.refusal == "" {
				if err != nil || server.Installs != 1 {
					t.Errorf("%d installs, and Ensure returned %v", server.Installs, err)
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), c.refusal) || cloud.KindOf(err) != cloud.Transient {
				t.Errorf("Ensure returned %v", err)
			}
			m.WantEmpty()
		})
	}
}

func TestAnOldIDRACThatIsClaimedAlreadyIsRefusedAndFreed(t *testing.T) {
	r := fake.NewRack(1)
	server := r.Servers["host-0"]
	server.Vendor, server.Model, server.Firmware = fake.Dell, "14G Monolithic", "4.40.00.00"
	m := providertest.NewMachine(t, New(), backend(t, r), config)
	r.Hosts.Edit(func(host *v1beta1.Host) {
		host.Status.Claim = &v1beta1.HostClaim{Installation: m.Ref.Installation, Key: m.Ref.Key}
	})
	if err := m.TryCreate(); err == nil || !strings.Contains(err.Error(), "6.00 or later") || len(r.Leftovers()) > 0 {
		t.Errorf("Ensure returned %v, and the rack has %q", err, r.Leftovers())
	}
	m.Delete()
	m.WantEmpty()
}

func TestUbuntusOwnInstallerIsRefused(t *testing.T) {
	for name, refused := range map[string]bool{
		"ubuntu-24.04.3-live-server-amd64.iso":          true,
		"ubuntu-24.04-live-server-arm64.iso?token=a":    true,
		"noble-live-server-amd64.iso":                   true,
		"ubuntu-24.04.3-desktop-amd64.iso":              true,
		"ubuntu-24.04-live-server-amd64-remastered.iso": false,
		"ubuntu-24.04-image-writer.iso":                 false,
	} {
		t.Run(name, func(t *testing.T) {
			m := providertest.NewMachine(t, New(), backend(t, fake.NewRack(1)), strings.Replace(config, "installer.iso", name, 1))
			err := m.TryCreate()
			if (err != nil) != refused {
				t.Fatalf("Ensure returned %v", err)
			}
			if refused {
				if cloud.KindOf(err) != cloud.InvalidConfig || !strings.Contains(err.Error(), "Ubuntu's own installer") {
					t.Errorf("Ensure returned %v", err)
				}
				m.WantEmpty()
			}
		})
	}
}

func TestTheSeedIsAVolumeThatCloudInitFinds(t *testing.T) {
	userData := bytes.Repeat([]byte("x"), 2*2048)
	image, err := nocloud.Seed("node-1", userData, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := extract(t, image, "USER-DATA"); !bytes.Equal(got, userData) {
		t.Errorf("the user data has %d bytes", len(got))
	}
	if got := string(extract(t, image, "META-DATA")); !strings.Contains(got, `local-hostname: "node-1"`) {
		t.Errorf("the metadata is %q", got)
	}
	path := filepath.Join(t.TempDir(), "seed.iso")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	found, err := exec.Command(testenv.Program(t, "/sbin/blkid"), "-p", path).Output()
	if !bytes.Contains(found, []byte(`LABEL="CIDATA"`)) || !bytes.Contains(found, []byte(`TYPE="iso9660"`)) {
		t.Errorf("blkid says %s, %v", found, err)
	}
}
