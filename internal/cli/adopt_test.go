package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAdopt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "machine.yaml")
	if err := os.WriteFile(file, []byte("\ufeffkind: Machine\r\nspec:\r\n  account: from-file\r\n  key: copied\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const worker = `instanceName: worker, providerID: "linode://7", kubernetesVersion: 1.33.4, `
	for name, tc := range map[string]struct {
		argument string
		options  adoption
		hold     string
		// want is the spec of the Machine "adopted".
		want, wantErr string
	}{
		"a Node, with a class":  {argument: "worker", options: adoption{class: "small"}, want: worker + "className: small"},
		"like a Machine":        {argument: "node/worker", options: adoption{like: "model"}, want: worker + "account: lab"},
		"from a file":           {argument: "worker", options: adoption{file: file}, want: worker + "account: from-file"},
		"like a pool":           {argument: "worker", options: adoption{like: "web", zone: "b"}, want: worker + "account: lab, zone: b, provider: {simulated: {zone: b}}"},
		"without its zone":      {argument: "worker", options: adoption{like: "web"}, wantErr: "one of a, b"},
		"into a pool":           {argument: "worker", options: adoption{into: "web", zone: "a"}, hold: "adopting", want: worker + "account: lab, zone: a, provider: {simulated: {}}"},
		"in its Node's zone":    {argument: "zoned", options: adoption{like: "web"}, want: `instanceName: zoned, providerID: "linode://2", account: lab, zone: b, provider: {simulated: {zone: b}}`},
		"in another zone":       {argument: "zoned", options: adoption{into: "web", zone: "a"}, wantErr: "is in the zone b, not a"},
		"an orphan":             {argument: "hcloud://7", options: adoption{class: "small"}, want: `className: small, providerID: "hcloud://7", key: old, instanceName: lost`},
		"one spelt another way": {argument: "linode:///8", options: adoption{class: "small"}, want: `className: small, providerID: "linode:///8", key: ours, instanceName: stray`},
		"no providerID":         {argument: "bare", options: adoption{class: "small"}, wantErr: "give --provider-id"},
		"a control-plane Node":  {argument: "control", options: adoption{class: "small"}, wantErr: "give --control-plane"},
		"its instance":          {argument: "linode:///1", options: adoption{class: "small"}, wantErr: "give --control-plane"},
	} {
		t.Run(name, func(t *testing.T) {
			// The orphan is of another cloud than the Node worker, and has the same number.
			r := newRig(t, fc.Installation(tc.hold), fc.Make[v1beta1.MachineClass]("small", "spec: {account: lab}"),
				withOrphans("lab", `{providerID: "linode://8", key: ours, name: stray}`), withOrphans("other", `{providerID: "hcloud://7", key: old, name: lost}`),
				node("worker", `spec: {providerID: "linode://7"}, status: {nodeInfo: {kubeletVersion: v1.33.4+k3s1}}`), node("bare", ""),
				node("zoned", `metadata: {labels: {topology.kubernetes.io/zone: b}}, spec: {providerID: "linode://2"}`),
				node("control", `metadata: {labels: {node-role.kubernetes.io/control-plane: ""}}, spec: {providerID: "linode://1"}`),
				machine("model", `spec: {account: lab, key: theirs, instanceName: model, providerID: "linode://9"}`),
				fc.Make[v1beta1.MachineSet]("a/web", `spec: {zones: [{name: a}, {name: b, provider: {simulated: {zone: b}}}],
					template: {metadata: {labels: {pool: web}}, spec: {account: lab, provider: {simulated: {}}}}}`))
			tc.options.name = "adopted"
			if fc.WantError(t, r.plugin.adopt(t.Context(), tc.argument, tc.options), tc.wantErr); tc.wantErr != "" {
				r.WantWrites()
				return
			}
			got := fc.Get[v1beta1.Machine](r.Cluster, "a/adopted")
			spec, _ := json.Marshal(got.Spec)
			want, _ := json.Marshal(machine("adopted", "spec: {%s}", tc.want).Spec)
			if !bytes.Equal(spec, want) || (got.Labels["pool"] == "web") != (tc.options.into != "") {
				t.Errorf("got %s with the labels %v, want %s", spec, got.Labels, want)
			}
		})
	}
}
