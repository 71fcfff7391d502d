package rollout

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func fromYAML[T any](t *testing.T, fields string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

const otherOwner = "ownerReferences: [{apiVersion: example.com/v1, kind: App, name: a, uid: a}]"

func TestWhichMachinesASetClaims(t *testing.T) {
	const byTeam, byName = "selector: {matchLabels: {team: a}}", "selector: {matchLabels: {machine.remuda.io/set: s}}"
	for name, tc := range map[string]struct {
		pool, metadata string
		want           bool
	}{
		"one made by hand":            {byTeam, "labels: {team: a}", true},
		"one that it does not select": {byTeam, "labels: {team: b}", false},
		"another set's orphan":        {byTeam, "labels: {team: a, machine.remuda.io/set: s}", false},
		"a deployment's orphan":       {byTeam, "labels: {team: a, machine.remuda.io/template-hash: h}", false},
		"one with another owner":      {byTeam, "labels: {team: a}, " + otherOwner, false},
		"its own, with another owner": {byName, "labels: {machine.remuda.io/set: s}, " + otherOwner, true},
		"one that was moved to it":    {byName, "labels: {machine.remuda.io/set: s, machine.remuda.io/deployment: d}", true},
		"all but one set's": {"selector: {matchExpressions: [{key: machine.remuda.io/set, operator: NotIn, values: [t]}]}",
			"labels: {machine.remuda.io/set: s}", false},
		"any, with an empty selector": {"selector: {}", "labels: {team: a}", false},
	} {
		if got := Claims(fromYAML[v1beta1.PoolSpec](t, tc.pool))(fromYAML[v1beta1.Machine](t, "metadata: {"+tc.metadata+"}")); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhichSetsADeploymentClaims(t *testing.T) {
	d := fromYAML[v1beta1.MachineDeployment](t, "metadata: {name: d}, spec: {selector: {matchLabels: {team: a}}}")
	for set, want := range map[string]bool{
		"metadata: {labels: {team: a}}":                                                      true,
		"metadata: {labels: {team: a}}, spec: {deletionProtection: true}":                    false,
		"metadata: {labels: {team: a}, " + otherOwner + "}":                                  false,
		"metadata: {labels: {team: a, machine.remuda.io/deployment: e}}":                     false,
		"metadata: {labels: {team: a, machine.remuda.io/deployment: d}, " + otherOwner + "}": true,
	} {
		if got := ClaimsSet(d, fromYAML[v1beta1.MachineSet](t, set)); got != want {
			t.Errorf("%s: got %v", set, got)
		}
	}
}

func TestAStrayIsKnownByItsSpecWhateverItsHash(t *testing.T) {
	const (
		zoned   = "zones: [{name: a, provider: {simulated: {zone: a}}}], template: {spec: {account: lab, os: {bootImage: i}, provider: {simulated: {size: large}}}}"
		classed = "template: {spec: {className: small, kubernetesVersion: 1.34.3}}"
	)
	for _, tc := range []struct {
		pool, machine string
		want          bool
	}{
		{zoned, "zone: a, account: lab, os: {bootImage: i}, provider: {simulated: {size: large, zone: a, image: x}}", true},
		{zoned, "zone: a, account: lab, os: {bootImage: i}, provider: {simulated: {size: small, zone: a, image: x}}", false},
		{classed, "className: small, kubernetesVersion: 1.34.3, account: lab, provider: {simulated: {}}", true},
		{classed, "className: small, kubernetesVersion: 1.33.0, account: lab, provider: {simulated: {}}", false},
	} {
		m := fromYAML[v1beta1.Machine](t, "metadata: {labels: {machine.remuda.io/template-hash: other}}, spec: {"+tc.machine+"}")
		if got := MadeFrom(fromYAML[v1beta1.PoolSpec](t, tc.pool), m); got != tc.want {
			t.Errorf("%s: got %v", tc.machine, got)
		}
	}
}
