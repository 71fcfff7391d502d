package clouds

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/baremetal/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestServersOutlastOldFirmwareAreInstalledOnceAndLeftIdle(t *testing.T) {
	const installer = "https://images.example/installer.iso"
	f, bsdtar, rack := harness.New(t), testenv.Program(t, "bsdtar"), fake.NewRack(2)
	f.Timeout = 5 * time.Minute
	dell, supermicro := rack.Servers["host-0"], rack.Servers["host-1"]
	dell.Vendor, dell.Model, dell.Firmware, supermicro.Vendor = fake.Dell, "14G Monolithic", "5.10.50.00", "Supermicro"

	// installed returns the seed of each server that has been installed, by the providerID of its Host's claim.
	installed := func() map[string][]byte {
		seeds := map[string][]byte{}
		for name, server := range rack.Servers {
			host, err := f.Remuda.MachineV1beta1().Hosts().Get(f.Ctx, f.Namespace+"-"+name, metav1.GetOptions{})
			rack.Do(func() {
				if err == nil && host.Status.Claim != nil && server.Seed != nil {
					seeds["baremetal://"+host.Name+"/"+host.Status.Claim.Key] = server.Seed
				}
			})
		}
		return seeds
	}
	backend := cloudtest.Backend{
		Account: rack.Account(), Advance: rack.Advance,
		Instances: func() []string { return slices.Collect(maps.Keys(installed())) },
		UserData: func(id string) []byte {
			extract := exec.Command(bsdtar, "-xOf", "-", "USER-DATA")
			extract.Stdin = bytes.NewReader(installed()[id])
			userData, _ := extract.Output() // without it the guest does not join
			return userData
		},
	}
	// Only the rack's controllers read the URL at which it keeps the seeds.
	media := backend.Account.Endpoint
	backend.Account.Endpoint, backend.Account.TLS, backend.Account.ServiceEndpoints = listen(t, rack, media), &tls.Config{}, map[string]string{"media": media}
	controllers := map[string]string{}
	for name := range rack.Servers {
		controllers[name] = listen(t, rack, "https://"+name+".example")
	}
	account := startPool(f, "bareMetal", "image: '"+installer+"'", backend, 20)
	for name, controller := range controllers {
		f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: Host, metadata: {name: %s-%s},
  spec: {account: %s, addresses: [192.0.2.1%s], capacity: {cpu: "2", memory: 8Gi}, redfish: {url: %q}}}`, f.Namespace, name, account, strings.TrimPrefix(name, "host-"), controller))
	}
	f.Guests.Follow(guests{f, backend})

	f.Scale("workers", 2)
	f.Eventually("one Machine to run, and the other to name the firmware", func() error {
		var running, refused int
		for _, m := range f.ListMachines() {
			if ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady); m.Status.Phase == v1beta1.PhaseRunning {
				running++
			} else if ready != nil && strings.Contains(ready.Message, "firmware is 5.10.50.00") {
				refused++
			}
		}
		if running != 1 || refused != 1 {
			return fmt.Errorf("%d run, and %d name it", running, refused)
		}
		return nil
	})
	rack.Do(func() { dell.Firmware = "7.00.00.171" })
	machines := f.WaitRunning(2)
	f.Eventually("the seeds to be withdrawn", func() error {
		return same("parts", rack.Leftovers(), []string{"host-0 On", "host-0 " + installer, "host-1 On", "host-1 " + installer})
	})

	f.Scale("workers", 0)
	for _, m := range machines {
		f.WaitGone(m.Name)
	}
	f.Must(same("parts", rack.Leftovers(), nil))
	f.Must(same("claims", backend.Instances(), nil))
	rack.Do(func() {
		for name, server := range rack.Servers {
			if server.Installs != 1 {
				t.Errorf("%s was installed %d times", name, server.Installs)
			}
		}
	})
	for name := range controllers {
		f.Kubectl("delete", "host", f.Namespace+"-"+name)
	}
}
