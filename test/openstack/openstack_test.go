// Package openstack runs the provider against a real OpenStack, which run.sh starts.
package openstack

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/provider/openstack"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var keystone = os.Getenv("REMUDA_KEYSTONE")

func TestMain(m *testing.M) {
	if keystone == "" {
		fmt.Println("SKIPPED: these tests run under make test-openstack")
		return
	}
	os.Exit(m.Run())
}

const everything = `flavor: small, availabilityZone: nova, securityGroups: [nodes], floatingIP: {network: public},
  ports: [{network: {name: private}, trunk: true, allowedAddressPairs: [{ipAddress: 10.0.0.5}]}, {network: {name: open}}],
  rootVolume: {size: 2Gi}, serverGroup: {name: workers, policy: soft-anti-affinity}, metadata: {team: a}, tags: [blue]`

func config(t *testing.T, fields string) *v1beta1.ProviderSpec {
	var spec v1beta1.ProviderSpec
	must(t, yaml.UnmarshalStrict([]byte("openstack: {"+fields+"}"), &spec))
	return v1beta1.WithDefaults(&spec)
}

func TestConformance(t *testing.T) {
	const slow = "it creates a server for each call of a create, and Crashes does that already"
	cloudtest.Run(t, cloudtest.Suite{
		Provider: openstack.New(), CreateCalls: 40, ListCalls: 3,
		Shape: cloud.Shape{CPUs: 1, MemoryBytes: 512 << 20, DiskBytes: 2 << 30, Architecture: "amd64"},
		Start: func(t *testing.T) cloudtest.Backend {
			backend := newSite(t).backend()
			backend.Config, backend.BadConfig = config(t, everything+", image: node"), config(t, everything+", image: missing")
			return backend
		},
		Lacks: map[string]string{
			"LoadBalancers": "Octavia does not run", "ExpiredLogin": "Keystone revokes by the second, so the next login would be revoked too",
			"RefusedCalls": slow, "LostReplies": slow, "ThrottledCalls": slow, "UnknownErrors": slow, "DeleteUnresolved": slow,
		},
	})
}

func TestAMistakeIsNamedAndLeavesNothing(t *testing.T) {
	for fields, want := range map[string]string{
		"availabilityZone: nowhere":                                       "availability zone is not available",
		"rootVolume: {size: 2Gi, availabilityZone: nowhere}":              "nowhere",
		"rootVolume: {size: 2Gi, type: gold}":                             "InvalidConfig",
		"keyName: lost":                                                   "InvalidConfig",
		"securityGroups: [00000000-0000-4000-8000-000000000000]":          "does not exist",
		`ports: [{network: {name: private}, profile: {a: b}}]`:            "Unauthorized",
		"ports: [{network: {name: open}}], floatingIP: {network: public}": "not reachable from subnet",
	} {
		t.Run(fields, func(t *testing.T) {
			s := newSite(t)
			if !strings.HasPrefix(fields, "ports") {
				fields += ", ports: [{network: {name: private}}]"
			}
			backend := s.backend()
			before := backend.SideResources()
			backend.Account.HTTP = &http.Client{Transport: backend.RoundTripper(t)}
			connected, err := openstack.New().Connect(t.Context(), backend.Account)
			must(t, err)
			ref := cloud.Ref{Identity: cloud.Identity{Installation: "lab", Key: "mistake"}, Name: "mistake", Config: config(t, "flavor: small, image: node, "+fields)}
			err = s.drive(ref, func(ref cloud.Ref) (cloud.Progress, error) { return connected.Ensure(t.Context(), ref, cloud.Boot{}) })
			got := fmt.Sprint(cloud.KindOf(err), ": ", err)
			if t.Log(got); err == nil || !strings.Contains(got, want) {
				t.Errorf("want %q", want)
			}
			must(t, s.drive(ref, func(ref cloud.Ref) (cloud.Progress, error) { return connected.Delete(t.Context(), ref) }))
			if left := append(backend.SideResources(), backend.Instances()...); len(left) != len(before) {
				t.Errorf("the cloud has %v, and had %v", left, before)
			}
		})
	}
}
