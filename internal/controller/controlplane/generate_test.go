package controlplane

import (
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestADeletedSetsNameIsLeftToItsAuthorForAWhile(t *testing.T) {
	var v vacancy
	now := time.Now()
	for i, step := range []struct {
		after            time.Duration
		exists, reserved bool
	}{
		{0, false, false},
		{time.Second, true, false},
		{time.Hour, false, true},
		{reservation - time.Second, false, true},
		{time.Second, false, false},
	} {
		now = now.Add(step.after)
		if left := v.reservedFor(step.exists, now); (left > 0) != step.reserved {
			t.Errorf("at step %d, the name is reserved for %v", i, left)
		}
	}
}

func TestAGeneratedSetMatchesTheMachinesThatItWasMadeFrom(t *testing.T) {
	for name, providers := range map[string][3]string{
		"vsphere": {
			"vsphere: {datacenter: a, cluster: a, folder: a, template: a, datastore: a}",
			"vsphere: {datacenter: b, resourcePool: b, template: b, datastoreCluster: b}",
			"vsphere: {datacenter: a, cluster: c, template: c, resourcePool: c, vmGroup: c, networks: [{name: c}]}",
		},
		"openstack": {"openstack: {flavor: a, image: a}", "openstack: {flavor: b, image: a, availabilityZone: b}", "openstack: {flavor: a, image: a, availabilityZone: c, ports: [{network: {name: c}}]}"},
		"azure":     {"azure: {vmSize: a}", "azure: {vmSize: b, zone: '2'}", "azure: {vmSize: a, zone: '3'}"},
		"libvirt":   {"libvirt: {cpus: 2, baseVolume: a}", "libvirt: {cpus: 4, baseVolume: b, host: b}", "libvirt: {cpus: 2, baseVolume: a, host: c, storagePool: c, networks: [{bridge: c}]}"},
	} {
		var machines []*v1beta1.Machine
		for i, provider := range providers {
			machines = append(machines, fc.Make[v1beta1.Machine]("a/m", "spec: {role: ControlPlane, zone: z%d, account: site-%d, provider: {%s}}", i, i%2, provider))
		}
		set := generated(machines)
		for _, m := range machines {
			if fields := differences(m, &set.Spec, m.Spec.Zone); fields != "" {
				t.Errorf("%s: the Machine in %s differs in %s", name, m.Spec.Zone, fields)
			}
		}
	}
}

func TestAClosedZoneKeepsItsIndexesAndGetsNoOther(t *testing.T) {
	for _, test := range []struct{ in, open, want string }{
		{"a a b", "a b", "a a b"},
		{"a a b", "b", "a a b"},
		{"b b b", "b", "b b b"},
		{"b b b", "a b", "b b a"},
		{"b b -", "b", "b b b"},
	} {
		s := &state{replicas: 3}
		for index, zone := range strings.Fields(test.in) {
			if zone != "-" {
				s.machines = append(s.machines, &machine{index: index, zone: zone})
			}
		}
		if got := strings.Join(s.zonesByIndex([]string{"a", "b"}, strings.Fields(test.open)), " "); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
