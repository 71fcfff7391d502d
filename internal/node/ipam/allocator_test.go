package ipam

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func newAllocator(c *fc.Cluster, server string, instances ...cloud.Instance) *Allocator {
	return NewAllocator(c.Env, Sources{
		Cluster:   func(context.Context) ([]string, error) { return []string{server}, nil },
		Instances: func(string) []cloud.Instance { return instances },
	})
}

func machine(key string) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("a/"+key, `spec: {key: %s, account: lab, provider: {vsphere: {networks: [{name: net, ipPools: [vlan]}]}}}`, key)
}

func vlan(name, metadata, spec, claims string) *v1beta1.IPPool {
	return fc.Make[v1beta1.IPPool](name, `metadata: {%s}, spec: {subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.11], gateway: 192.0.2.1, %s},
		status: {claims: [%s]}`, metadata, spec, claims)
}

func claimOn(name, spec string) *v1beta1.IPClaim {
	return fc.Make[v1beta1.IPClaim](name, "spec: {address: 192.0.2.%s, %s}", name[len(name)-2:], spec)
}

func TestAClaimGetsTheFirstAddressThatNothingUses(t *testing.T) {
	const (
		first, second = "192.0.2.10", "192.0.2.11"
		lab, theirs   = "account: lab", "ipPool: twin, key: other"
		reported      = "status: {addresses: [{type: InternalIP, address: 192.0.2.10}]}"
		deleting      = `deletionTimestamp: "2000-01-01T00:00:00Z"`
	)
	type objects = []fc.Object
	other := fc.Make[v1beta1.Machine]("b/other", "spec: {key: other, account: elsewhere}, "+reported)
	for name, tc := range map[string]struct {
		objects               objects
		instances             []cloud.Instance
		server, want, wantErr string
	}{
		"an empty IPPool":                  {want: first},
		"another account's claim":          {objects: objects{claimOn(first, theirs)}, want: second},
		"its own claim":                    {objects: objects{claimOn(second, "ipPool: vlan, key: m")}, want: second},
		"a machine on a separate network":  {objects: objects{claimOn("b."+first, theirs+", network: b"), other}, want: first},
		"a network that is no longer so":   {objects: objects{claimOn("b."+first, theirs+", network: b"), vlan("twin", "", lab, "")}, want: second},
		"a freed address":                  {objects: objects{claimOn(first, theirs+`, freedAt: "2000-01-01T00:00:00Z"`)}, want: second},
		"a claim of v0.1.0":                {objects: objects{vlan("twin", "", "account: other", "{address: 192.0.2.10, key: other}")}, want: second},
		"its own claim of v0.1.0":          {objects: objects{vlan("vlan", "", lab, "{address: 192.0.2.11, key: m}")}, want: second},
		"a Node's address":                 {objects: objects{fc.Make[corev1.Node]("node", reported)}, want: second},
		"another account's Machine":        {objects: objects{other}, want: second},
		"an instance's address":            {instances: []cloud.Instance{{Addresses: []corev1.NodeAddress{{Address: first}}}}, want: second},
		"the API server's address":         {server: "https://192.0.2.10:6443", want: second},
		"a load balancer's address":        {objects: objects{fc.Make[corev1.Service]("a/shop", "status: {loadBalancer: {ingress: [{ip: 192.0.2.10}]}}")}, want: second},
		"a Host's address":                 {objects: objects{fc.Make[v1beta1.Host]("host", "spec: {addresses: [192.0.2.10]}")}, want: second},
		"the cloud's own address":          {objects: objects{fc.Make[v1beta1.CloudAccount]("lab", "spec: {endpoint: 'https://192.0.2.10/sdk'}")}, want: second},
		"a full IPPool":                    {objects: objects{claimOn(first, theirs), claimOn(second, theirs)}, wantErr: "add a range"},
		"another account's IPPool":         {objects: objects{vlan("vlan", "", "account: other", "")}, wantErr: "has no IPPool vlan"},
		"an IPPool that serves it as well": {objects: objects{vlan("vlan", "", "account: other, otherAccounts: [lab]", "")}, want: first},
		"an IPPool that is being deleted":  {objects: objects{vlan("vlan", deleting, lab, "")}, wantErr: "being deleted"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(vlan("vlan", "", lab, ""), fc.Make[v1beta1.CloudAccount]("lab", ""))
			c.Put(tc.objects...)
			allocator := newAllocator(c, tc.server, tc.instances...)
			c.Start()
			got, err := allocator.Claim(t.Context(), machine("m"))
			if fc.WantError(t, err, tc.wantErr); err != nil {
				if _, needsAPerson := errors.AsType[Unavailable](err); !needsAPerson {
					t.Errorf("the error is a %T", err)
				}
				c.WantWrites()
				return
			}
			stored := fc.Get[v1beta1.IPClaim](c, tc.want)
			if len(got) != 1 || got[0].Address.String() != tc.want+"/24" || got[0].Gateway.String() != "192.0.2.1" || stored.Spec.Key != "m" {
				t.Errorf("got %v with the claim %+v, want %s", got, stored, tc.want)
			}
		})
	}
}

func claim(c *fc.Cluster, allocator *Allocator, key string) string {
	c.T.Helper()
	addresses, err := allocator.Claim(c.T.Context(), machine(key))
	c.Must(err)
	return addresses[0].Address.Addr().String()
}

func TestAFreedAddressIsGivenOutLastAlsoAfterARestart(t *testing.T) {
	fc.Test(t, "of four", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.IPPool]("vlan", `spec: {account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.1-192.0.2.2, 192.0.2.3-192.0.2.4]}`))
		allocator, successor := newAllocator(c, ""), newAllocator(c, "")
		c.Start()
		got := []string{claim(c, allocator, "a"), claim(c, allocator, "b"), claim(c, allocator, "c"), claim(c, allocator, "a")}
		for _, key := range []string{"c", "a", "a"} {
			c.Must(allocator.Free(t.Context(), machine(key)))
		}
		c.Settle()
		got = append(got, claim(c, successor, "d"), claim(c, successor, "e"), claim(c, successor, "f"))
		if want := "1 2 3 1 4 3 1"; strings.ReplaceAll(strings.Join(got, " "), "192.0.2.", "") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	})
}

func TestManagersWithDeadCachesAndLostRepliesNeitherShareNorLeakAnAddress(t *testing.T) {
	fc.Test(t, "at once", func(t *testing.T, c *fc.Cluster) {
		c.Put(fc.Make[v1beta1.IPPool]("vlan", `spec: {account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.0/24]}`))
		c.Remuda.PrependWatchReactor("ipclaims", clienttesting.DefaultWatchReactor(watch.NewFake(), nil))
		var creates int
		c.Remuda.PrependReactor("create", "ipclaims", func(action clienttesting.Action) (bool, runtime.Object, error) {
			claim := action.(clienttesting.CreateAction).GetObject().(*v1beta1.IPClaim)
			if _, err := c.Remuda.Tracker().Get(action.GetResource(), "", claim.Name); err == nil {
				return false, nil, nil
			}
			if creates++; creates%5 > 0 {
				return false, nil, nil
			}
			c.Put(claim)
			return true, nil, errors.New("the reply is lost")
		})
		allocators := []*Allocator{newAllocator(c, ""), newAllocator(c, "")}
		c.Start()
		var all sync.WaitGroup
		got := make([]string, 40)
		for i := range got {
			all.Go(func() {
				for got[i] == "" {
					if addresses, err := allocators[i%2].Claim(t.Context(), machine(fmt.Sprint("m", i))); err == nil {
						got[i] = addresses[0].Address.Addr().String()
					}
				}
			})
		}
		all.Wait()
		for i, address := range got {
			if key := fc.Get[v1beta1.IPClaim](c, address).Spec.Key; key != fmt.Sprint("m", i) {
				t.Errorf("m%d has %s, which is claimed for %s", i, address, key)
			}
		}
		if creates != len(got) {
			t.Errorf("%d Machines have %d claims", len(got), creates)
		}
	})
}

func TestAnAddressThatV010GaveOutTwiceIsReportedAndPassesToWhoeverKeepsIt(t *testing.T) {
	fc.Test(t, "in two accounts", func(t *testing.T, c *fc.Cluster) {
		c.Put(claimOn("192.0.2.10", "ipPool: twin, key: one, machine: a/one"), vlan("vlan", "", "account: lab", "{address: 192.0.2.10, key: two, machine: a/two}, {address: 192.0.2.11, key: three}"))
		allocator := newAllocator(c, "")
		c.Start()
		describe := func() v1beta1.IPPoolStatus {
			c.Must(allocator.catchUp(t.Context(), fc.Get[v1beta1.IPPool](c, "vlan")))
			ipPool := fc.Get[v1beta1.IPPool](c, "vlan")
			c.Must(allocator.Describe(t.Context(), ipPool))
			return ipPool.Status
		}
		if status := describe(); len(status.Claims) != 1 || status.Claimed != 1 || !strings.Contains(status.Conditions[0].Message, "a/two and a/one both have 192.0.2.10") {
			t.Errorf("the status is %+v", status)
		}
		c.Must(allocator.Free(t.Context(), machine("one")))
		c.Pass(time.Minute)
		_, err := allocator.Claim(t.Context(), machine("new"))
		fc.WantError(t, err, "add a range")
		if status := describe(); len(status.Claims) > 0 || status.Claimed != 2 || fc.Get[v1beta1.IPClaim](c, "192.0.2.10").Spec.Key != "two" {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestTheSearchGoesRoundOnce(t *testing.T) {
	network, err := Parse(&v1beta1.IPPoolSpec{Subnet: "192.0.2.0/24", Ranges: []string{"192.0.2.1", "192.0.2.4-192.0.2.6", "192.0.2.9"}})
	fc.WantError(t, err, "")
	got := fmt.Sprint(slices.Collect(network.from(netip.MustParseAddr("192.0.2.5"))))
	if want := "[5 6 9 1 4]"; strings.ReplaceAll(got, "192.0.2.", "") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReservedAddressesAreNeverGivenOut(t *testing.T) {
	for _, tc := range []struct {
		spec, first string
		free        int32
	}{
		{`subnet: 192.0.2.0/29, ranges: [192.0.2.0/29]`, "192.0.2.1", 6},
		{`subnet: 192.0.2.0/29, ranges: [192.0.2.0/29], gateway: 192.0.2.1, nameservers: [192.0.2.2, 198.51.100.1]`, "192.0.2.3", 4},
		{`subnet: 192.0.2.0/24, ranges: [192.0.2.255, 192.0.2.9, 192.0.2.20-192.0.2.21]`, "192.0.2.9", 3},
		{`subnet: 192.0.2.0/29, ranges: [192.0.2.0/29], routes: [{to: 198.51.100.0/24, via: 192.0.2.1}]`, "192.0.2.2", 5},
		{`subnet: 192.0.2.0/31, ranges: [192.0.2.0/31]`, "192.0.2.0", 2},
		{`subnet: 192.0.2.0/24, ranges: [192.0.2.1], gateway: 192.0.2.1`, "invalid IP", 0},
		{`subnet: "2001:db8::/126", ranges: ["2001:db8::/126"], gateway: "fe80::1"`, "2001:db8::1", 3},
		{`subnet: "2001:db8::/64", ranges: ["2001:db8::/64"]`, "2001:db8::1", math.MaxInt32},
	} {
		stored := fc.Make[v1beta1.IPPool]("p", "spec: {%s}", tc.spec)
		network, err := Parse(&stored.Spec)
		fc.WantError(t, err, "")
		var first netip.Addr
		for first = range network.from(netip.Addr{}) {
			break
		}
		if free := network.free(nil); first.String() != tc.first || free != tc.free {
			t.Errorf("%s: the first address is %v, and %d are free", tc.spec, first, free)
		}
	}
}
