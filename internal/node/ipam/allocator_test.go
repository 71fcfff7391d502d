package ipam

import (
	"cmp"
	"errors"
	"math"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

type listing []cloud.Instance

func (l listing) Instances() ([]cloud.Instance, time.Time) { return l, time.Now() }

func machine(key, networks string) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("a/"+key, `spec: {key: %s, account: lab, provider: {vsphere: {networks: [%s]}}}`, key, networks)
}

const onVLAN = "{name: net, ipPools: [vlan]}"

func vlan(name, metadata, account, claims string) *v1beta1.IPPool {
	return fc.Make[v1beta1.IPPool](name, `metadata: {%s}, spec: {account: %s, subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.11], gateway: 192.0.2.1},
		status: {claims: [%s]}`, metadata, account, claims)
}

func TestAClaimGetsTheFirstAddressThatNothingUses(t *testing.T) {
	const (
		first, second = "192.0.2.10/24", "192.0.2.11/24"
		theirs        = "{address: 192.0.2.10, key: other}"
		reported      = "status: {addresses: [{type: InternalIP, address: 192.0.2.10}]}"
		deleting      = `deletionTimestamp: "2000-01-01T00:00:00Z"`
	)
	for name, tc := range map[string]struct {
		object        fc.Object
		instances     listing
		want, wantErr string
	}{
		"an empty IPPool":                     {want: first},
		"another's claim":                     {object: vlan("vlan", "", "lab", theirs), want: second},
		"its own claim":                       {object: vlan("vlan", "", "lab", "{address: 192.0.2.11, key: m}"), want: second},
		"a claim in an IPPool that overlaps":  {object: vlan("twin", "", "lab", theirs), want: second},
		"a claim in another account":          {object: vlan("twin", "", "other", theirs), want: first},
		"a Node's address":                    {object: fc.Make[corev1.Node]("node", reported), want: second},
		"a Machine's address":                 {object: fc.Make[v1beta1.Machine]("b/other", "spec: {account: lab}, "+reported), want: second},
		"an instance's address":               {instances: listing{{Addresses: []corev1.NodeAddress{{Address: "192.0.2.10"}}}}, want: second},
		"a full IPPool":                       {object: vlan("vlan", "", "lab", theirs+", {address: 192.0.2.11, key: third}"), wantErr: "add a range"},
		"another account's IPPool":            {object: vlan("vlan", "", "other", ""), wantErr: "has no IPPool vlan"},
		"an IPPool that is being deleted":     {object: vlan("vlan", deleting, "lab", ""), wantErr: "being deleted"},
		"its claim in an IPPool that is, too": {object: vlan("vlan", deleting, "lab", "{address: 192.0.2.11, key: m}"), want: second},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			if c.Put(vlan("vlan", "", "lab", "")); tc.object != nil {
				c.Put(tc.object)
			}
			c.Start()
			got, err := NewAllocator(c.Env).Claim(t.Context(), machine("m", onVLAN), tc.instances)
			if fc.WantError(t, err, tc.wantErr); err != nil {
				if _, needsAPerson := errors.AsType[Unavailable](err); !needsAPerson {
					t.Errorf("the error is a %T", err)
				}
				c.WantWrites()
				return
			}
			stored, _ := ClaimedBy(fc.Get[v1beta1.IPPool](c, "vlan"), machine("m", onVLAN), 0)
			if len(got) != 1 || got[0].Address.String() != tc.want || got[0].Gateway.String() != "192.0.2.1" || stored != got[0].Address.Addr() {
				t.Errorf("got %v with a claim on %v, want %s", got, stored, tc.want)
			}
		})
	}
}

func TestClaimsAreNeitherSharedNorRepeatedNorLeaked(t *testing.T) {
	fc.Test(t, "with two families and a conflict", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.IPPool]("four", `spec: {account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.0/24]}`),
			fc.Make[v1beta1.IPPool]("six", `spec: {account: lab, subnet: "2001:db8::/64", ranges: ["2001:db8::/64"]}`))
		c.Start()
		var conflicted bool
		c.Remuda.PrependReactor("patch", "ippools", func(clienttesting.Action) (bool, runtime.Object, error) {
			if !conflicted {
				conflicted = true
				c.Put(fc.Get[v1beta1.IPPool](c, "four"))
			}
			return false, nil, nil
		})
		allocator, given := NewAllocator(c.Env), map[netip.Prefix]string{}
		dualStack := func(key string) *v1beta1.Machine {
			return machine(key, "{name: dhcp}, {name: net, ipPools: [four, six]}")
		}
		for _, key := range []string{"a", "b", "a", "b"} {
			addresses, err := allocator.Claim(t.Context(), dualStack(key), listing{})
			if c.Must(err); len(addresses) != 2 {
				t.Fatalf("%s got %v", key, addresses)
			}
			for _, address := range addresses {
				if cmp.Or(given[address.Address], key) != key || address.Interface != 1 {
					t.Errorf("%s got %v, after %v", key, address, given)
				}
				given[address.Address] = key
			}
		}
		c.Must(allocator.Free(t.Context(), dualStack("a")))
		for _, name := range []string{"four", "six"} {
			if claims := fc.Get[v1beta1.IPPool](c, name).Status.Claims; len(given) != 4 || len(claims) != 1 || claims[0].Machine != "a/b" {
				t.Errorf("of %v, the IPPool %s has kept %v", given, name, claims)
			}
		}
		c.Writes()
		c.Must(allocator.Free(t.Context(), dualStack("a")))
		c.Must(allocator.Free(t.Context(), machine("b", onVLAN)))
		c.WantWrites()
	})
}

func TestReservedAddressesAreNeverGivenOut(t *testing.T) {
	for _, tc := range []struct {
		spec, first string
		free        int32
	}{
		{`subnet: 192.0.2.0/29, ranges: [192.0.2.0/29]`, "192.0.2.1", 6},
		{`subnet: 192.0.2.0/29, ranges: [192.0.2.0/29], gateway: 192.0.2.1, nameservers: [192.0.2.2, 198.51.100.1]`, "192.0.2.3", 4},
		{`subnet: 192.0.2.0/24, ranges: [192.0.2.255, 192.0.2.9, 192.0.2.20-192.0.2.21]`, "192.0.2.9", 3},
		{`subnet: 192.0.2.0/31, ranges: [192.0.2.0/31]`, "192.0.2.0", 2},
		{`subnet: 192.0.2.0/24, ranges: [192.0.2.1], gateway: 192.0.2.1`, "invalid IP", 0},
		{`subnet: "2001:db8::/126", ranges: ["2001:db8::/126"], gateway: "fe80::1"`, "2001:db8::1", 3},
		{`subnet: "2001:db8::/64", ranges: ["2001:db8::/64"]`, "2001:db8::1", math.MaxInt32},
	} {
		stored := fc.Make[v1beta1.IPPool]("p", "spec: {%s}", tc.spec)
		network, err := Parse(&stored.Spec)
		fc.WantError(t, err, "")
		network.Describe(stored)
		first, found := network.next(nil)
		if first.String() != tc.first || stored.Status.Free != tc.free || meta.IsStatusConditionTrue(stored.Status.Conditions, "Ready") != found {
			t.Errorf("%s: the first address is %v, and the status %+v", tc.spec, first, stored.Status)
		}
	}
}
