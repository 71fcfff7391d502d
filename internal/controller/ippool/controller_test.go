package ippool

import (
	"testing"

	"github.com/remuda-io/remuda/internal/node/ipam"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestLostClaimsArePutBack(t *testing.T) {
	machine := func(account, ipPool, address, metadata, status string) *v1beta1.Machine {
		return fc.Make[v1beta1.Machine]("a/m", `metadata: {%s}, spec: {key: k, account: %s, provider: {vsphere: {networks: [{name: dhcp}, {name: static, ipPools: [%s]}]}}},
			status: {addresses: [{type: Hostname, address: m}, {type: InternalIP, address: 198.51.100.7}, {type: InternalIP, address: %s}], %s}`, metadata, account, ipPool, address, status)
	}
	for name, tc := range map[string]struct {
		machine *v1beta1.Machine
		claimed bool
	}{
		"a Machine with an address":     {machine("lab", "vlan", "192.0.2.11", "", ""), true},
		"an address outside the IPPool": {machine("lab", "vlan", "192.0.2.99", "", ""), false},
		"another Machine's address":     {machine("lab", "vlan", "192.0.2.10", "", ""), false},
		"another IPPool":                {machine("lab", "other", "192.0.2.11", "", ""), false},
		"another account":               {machine("other", "vlan", "192.0.2.11", "", ""), false},
		"a Machine that is leaving":     {machine("lab", "vlan", "192.0.2.11", `deletionTimestamp: "2000-01-01T00:00:00Z"`, ""), false},
		"a Machine that has failed":     {machine("lab", "vlan", "192.0.2.11", "", "failureReason: InstanceVanished"), false},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(fc.Make[v1beta1.IPPool]("vlan", `spec: {account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.11]},
				status: {claims: [{address: 192.0.2.10, key: other, machine: a/other}]}`))
			c.Run(New(c.Env, ipam.NewAllocator(c.Env, ipam.Sources{})))
			c.Put(tc.machine)
			c.Settle()

			claimed, ready := int32(1), "True/AddressesFree"
			if tc.claimed {
				claimed, ready = 2, "False/Exhausted"
				if got := fc.Get[v1beta1.IPClaim](c, "192.0.2.11").Spec.AddressClaim; got != (v1beta1.AddressClaim{Address: "192.0.2.11", Key: "k", Machine: "a/m", Interface: 1}) {
					t.Errorf("the claim is %+v", got)
				}
			}
			status := fc.Get[v1beta1.IPPool](c, "vlan").Status
			if len(status.Claims) > 0 || status.Claimed != claimed || status.Free != 2-claimed || fc.Condition(status.Conditions, "Ready") != ready || fc.Get[v1beta1.IPClaim](c, "192.0.2.10").Spec.Key != "other" {
				t.Errorf("the status is %+v", status)
			}
			c.WantIdle()
		})
	}
}

func TestTheFreedAddressesOfADeletedIPPoolAreForgotten(t *testing.T) {
	fc.Test(t, "but not those in use", func(_ *testing.T, c *fc.Cluster) {
		ipPool := fc.Make[v1beta1.IPPool]("vlan", `spec: {account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.0/24]}`)
		c.Put(ipPool, fc.Make[v1beta1.IPClaim]("192.0.2.1", `spec: {ipPool: vlan, address: 192.0.2.1, key: a}`),
			fc.Make[v1beta1.IPClaim]("192.0.2.2", `spec: {ipPool: vlan, address: 192.0.2.2, key: b, freedAt: "2000-01-01T00:00:00Z"}`))
		c.Run(New(c.Env, ipam.NewAllocator(c.Env, ipam.Sources{})))
		c.WantWrites("patch ippools/status vlan")
		c.Remove(ipPool)
		c.Settle()
		c.WantWrites("delete ipclaims 192.0.2.2")
	})
}
