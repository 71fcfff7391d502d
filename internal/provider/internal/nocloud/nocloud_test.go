package nocloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/testenv"
)

var identity = cloud.Identity{Installation: "i", Key: "k"}

func TestOnlyOneAdapterOnDHCPNeedsNoConfiguration(t *testing.T) {
	static := cloud.StaticAddress{Interface: 1, Address: netip.MustParsePrefix("192.0.2.5/24"), Gateway: netip.MustParseAddr("192.0.2.1")}
	if adapters, err := PlanAdapters(identity, 1, nil); err != nil || NetplanOf(adapters) != nil {
		t.Errorf("one adapter gave %+v, %v", adapters, err)
	}
	if _, err := PlanAdapters(identity, 1, []cloud.StaticAddress{static}); cloud.KindOf(err) != cloud.InvalidConfig {
		t.Errorf("an address for a missing adapter gave %v", err)
	}

	adapters, err := PlanAdapters(identity, 2, []cloud.StaticAddress{static})
	got, encodeErr := json.Marshal(NetplanOf(adapters))
	// The keys are those of cloud-init's "Networking config Version 2".
	want := fmt.Sprintf(`{"version":2,"ethernets":{"net0":{"match":{"macaddress":%q},"dhcp4":true},"net1":{"match":{"macaddress":%q},"dhcp4":false,`+
		`"addresses":["192.0.2.5/24"],"routes":[{"to":"0.0.0.0/0","via":"192.0.2.1","metric":20}]}}}`, identity.MAC(0), identity.MAC(1))
	if err = errors.Join(err, encodeErr); err != nil || string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestAnotherProgramReadsASeed(t *testing.T) {
	bsdtar := testenv.Program(t, "bsdtar")
	for _, size := range []int{1, sectorSize, sectorSize + 1} {
		userData, path := bytes.Repeat([]byte("x"), size), filepath.Join(t.TempDir(), "seed.iso")
		seed, err := Seed("worker", userData, &Netplan{Version: 2})
		if err = errors.Join(err, os.WriteFile(path, seed, 0o600)); err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{
			"USER-DATA": string(userData), "META-DATA": "instance-id: \"worker\"\nlocal-hostname: \"worker\"\n", "NETWORK-CONFIG": `{"version":2,"ethernets":null}`,
		} {
			if got, err := exec.Command(bsdtar, "-xOf", path, name).Output(); err != nil || string(got) != want {
				t.Errorf("with %d bytes of user data, %s is %.80q, %v", size, name, got, err)
			}
		}
	}
}
