package hosts

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const claimed = `status: {claim: {key: k, instanceName: edge-abc, started: true}}`

func host(fields string) *v1beta1.Host {
	return fc.Make[v1beta1.Host]("edge", `spec: {account: lab, addresses: [192.0.2.21]}, %s`, fields)
}

func holder(hostName, metadata, status string) fc.Object {
	return fc.Make[v1beta1.Machine]("a/m", `metadata: {%s}, spec: {account: lab, key: k, instanceName: edge-abc, provider: {userProvisioned: {}}, providerID: %q}, status: {%s}`,
		metadata, cloud.HostProviderID("userProvisioned", hostName, "k"), status)
}

func TestAListCallMakesUpForLostClaims(t *testing.T) {
	node := func(address string) fc.Object {
		return fc.Make[corev1.Node]("node", `status: {addresses: [{type: InternalIP, address: %s}]}`, address)
	}
	for name, tc := range map[string]struct {
		object                 fc.Object
		reclaimed, unclaimable bool
	}{
		"a Machine has the Host":     {holder("edge", "", ""), true, false},
		"a Machine has another":      {holder("other", "", ""), false, false},
		"its Machine is leaving":     {holder("edge", `deletionTimestamp: "2000-01-01T00:00:00Z"`, ""), false, false},
		"its Machine has failed":     {holder("edge", "", "failureReason: InstanceVanished"), false, false},
		"a Node has its address":     {node("192.0.2.21"), false, true},
		"a Node has another address": {node("192.0.2.22"), false, false},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(host(""), tc.object)
			c.Start()
			listed, err := Of(c.Env)("lab").List(t.Context())
			c.Must(err)
			var want v1beta1.HostClaim
			if tc.reclaimed {
				want = v1beta1.HostClaim{Installation: "ours", Key: "k", Machine: "a/m", InstanceName: "edge-abc", Started: true}
			}
			stored := fc.Get[v1beta1.Host](c, "edge")
			for _, h := range []*v1beta1.Host{&listed[0], stored} {
				if got := *cmp.Or(h.Status.Claim, &v1beta1.HostClaim{}); got != want {
					t.Errorf("the claim is %+v, want %+v", got, want)
				}
			}
			if listed[0].Spec.Unclaimable != tc.unclaimable || stored.Spec.Unclaimable {
				t.Errorf("it is listed as %+v, and stored as %+v", listed[0].Spec, stored.Spec)
			}
		})
	}
}

func TestOnlyOneOfTwoClaimsOnAHostSucceeds(t *testing.T) {
	c := fc.New(t, host(""))
	lab, first, second := Of(c.Env)("lab"), fc.Get[v1beta1.Host](c, "edge"), fc.Get[v1beta1.Host](c, "edge")
	c.Must(lab.SetClaim(t.Context(), first, &v1beta1.HostClaim{Key: "first"}))
	if err := lab.SetClaim(t.Context(), second, &v1beta1.HostClaim{Key: "second"}); !errors.Is(err, cloud.ErrHostChanged) || second.Status.Claim != nil {
		t.Errorf("the second claim returned %v, and left %+v", err, second.Status.Claim)
	}
	c.Must(lab.SetClaim(t.Context(), first, nil))
	c.Remove(first)
	if err := lab.SetClaim(t.Context(), first, &v1beta1.HostClaim{Key: "late"}); !errors.Is(err, cloud.ErrHostChanged) {
		t.Errorf("a claim on a deleted Host returned %v", err)
	}
}

func TestAJoinCommandIsOnlyInItsSecret(t *testing.T) {
	fc.Test(t, "until it is withdrawn", func(t *testing.T, c *fc.Cluster) {
		c.Put(holder("edge", "", ""))
		c.Start()
		lab := Of(c.Env)("lab")
		for _, command := range []string{"join --token first", "join --token second"} {
			c.Must(lab.OfferJoinCommand(t.Context(), host(claimed), command))
			if got := fc.Get[corev1.Secret](c, "remuda-system/join-edge-abc").StringData["command"]; got != command {
				t.Errorf("the Secret contains %q, want %q", got, command)
			}
			if events := c.Events(); len(events) != 1 || strings.Contains(events[0], "--token") || !strings.Contains(events[0], "get secret join-edge-abc") {
				t.Errorf("the events are %q", events)
			}
		}
		c.Writes()
		c.Must(lab.OfferJoinCommand(t.Context(), host(claimed), ""))
		c.WantWrites("delete secrets join-edge-abc")
		if events := c.Events(); len(events) != 1 || !strings.Contains(events[0], "ResetByHand") {
			t.Errorf("the events are %q", events)
		}
	})
}
