package vsphere

import (
	"regexp"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: backend, CreateCalls: 3, ListCalls: 3,
		Shape: cloud.Shape{CPUs: 4, MemoryBytes: 16 << 30, Architecture: "amd64"},
		// govmomi's look-up of names panics without these, and its first call without a result.
		Mandatory: regexp.MustCompile(`/(Body|RetrieveServiceContentResponse|objects/obj|objects/propSet(/name|/val)?)$`),
		Lacks:     map[string]string{"LoadBalancers": "vSphere has no load balancers", "Quota": "vSphere has no quotas"},
	})
}

func backend(t *testing.T) cloudtest.Backend {
	l := newLab(t, vcsim.Options{PageSize: 3})
	plant := func(vm vcsim.VM) string {
		vm.PowerState = types.VirtualMachinePowerStatePoweredOn
		check(t, l.Create(t.Context(), vm))
		return l.vm(vm.Name).ProviderID()
	}
	boots, reboots := map[string]int64{}, map[string]int{}
	return cloudtest.Backend{
		Account: l.account(), Transport: l,
		Config:      newRef("", nil).Config,
		BadConfig:   newRef("", func(s *v1beta1.VSphereSpec) { s.Template = "missing" }).Config,
		WrongSecret: map[string][]byte{"username": []byte(l.Username), "password": []byte("wrong-password")},
		Secrets:     []string{l.Password, "wrong-password"},
		Environment: map[string]string{"GOVC_USERNAME": l.Username, "GOVC_PASSWORD": l.Password},
		Advance:     l.advance,
		Instances: func() (ids []string) {
			for _, vm := range l.VMs() {
				ids = append(ids, vm.ProviderID())
			}
			return ids
		},
		UserData: func(id string) []byte { return must(l.vm(id).UserData()) },
		Reboots: func(id string) int {
			booted := l.vm(id).BootTime
			if last, seen := boots[id]; seen && last != booted {
				reboots[id]++
			}
			boots[id] = booted
			return reboots[id]
		},
		Plant: func(name string) string {
			id := plant(vcsim.VM{Name: name})
			boots[id] = l.vm(id).BootTime
			return id
		},
		Clone:        func(id string) string { return plant(vcsim.VM{Name: "copy", ExtraConfig: l.vm(id).ExtraConfig}) },
		Stop:         func(id string) { check(t, l.PowerOff(t.Context(), l.vm(id).Name)) },
		Destroy:      func(id string) { check(t, l.Destroy(t.Context(), l.vm(id).Name)) },
		ExpireLogins: l.expireLogins,
		SetFull: func(full bool) {
			if l.failClones(nil); full {
				l.failClones(&types.NoDiskSpace{Datastore: vcsim.Datastore})
			}
		},
	}
}
