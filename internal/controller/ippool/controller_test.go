package ippool

import (
	"slices"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestLostClaimsArePutBack(t *testing.T) {
	machine := func(account, ipPool, address, metadata, status string) *v1beta1.Machine {
		return fc.Make[v1beta1.Machine]("a/m", `metadata: {%s}, spec: {key: k, account: %s, provider: {vsphere: {networks: [{name: dhcp}, {name: static, ipPools: [%s]}]}}},
			status: {addresses: [{type: Hostname, address: m}, {type: InternalIP, address: 198.51.100.7}, {type: InternalIP, address: %s}], %s}`, metadata, account, ipPool, address, status)
	}
	other := v1beta1.AddressClaim{Address: "192.0.2.10", Key: "other", Machine: "a/other"}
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
			c.Run(New(c.Env))
			c.Put(tc.machine)
			c.Settle()

			claims, free, ready := []v1beta1.AddressClaim{other}, int32(1), "True/AddressesFree"
			if tc.claimed {
				claims, free, ready = append(claims, v1beta1.AddressClaim{Address: "192.0.2.11", Key: "k", Machine: "a/m", Interface: 1}), 0, "False/Exhausted"
			}
			if status := fc.Get[v1beta1.IPPool](c, "vlan").Status; !slices.Equal(status.Claims, claims) || status.Free != free || fc.Condition(status.Conditions, "Ready") != ready {
				t.Errorf("the status is %+v", status)
			}
			c.WantIdle()
		})
	}
}
