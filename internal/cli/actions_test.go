package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestFindingWhatAnArgumentNames(t *testing.T) {
	r := newRig(t, machine("both", ""), node("both", ""), node("bare", ""), fc.Make[v1beta1.MachineSet]("a/twice", ""), fc.Make[v1beta1.MachineDeployment]("a/twice", ""),
		fc.Make[v1beta1.MachineSet]("b/elsewhere", ""))
	for argument, want := range map[string]string{
		"both":                            "machine/both",
		"bare":                            "node/bare",
		"node/both":                       "node/both",
		"md/x":                            "machinedeployment/x",
		"MachineSets.machine.remuda.io/x": "machineset/x",
		"twice":                           "say which: machinedeployment/twice or machineset/twice",
		"elsewhere":                       `is named "elsewhere" in the namespace a`,
		"pod/x":                           `"pod" is not one of`,
	} {
		k, name, err := r.plugin.find(t.Context(), argument, machineKind, deploymentKind, setKind, nodeKind)
		if got := k.name + "/" + name; got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %s, %v, want %s", argument, got, err, want)
		}
	}
}

func TestANodeNamesItsMachineOnlyIfTheMachineAgrees(t *testing.T) {
	const claim = "metadata: {annotations: {machine.remuda.io/machine: a/m}}"
	r := newRig(t, machine("m", "status: {nodeRef: {name: honest, uid: uid-honest}}"), node("honest", claim), node("mistaken", claim))
	if m, err := r.plugin.findMachine(t.Context(), "honest"); err != nil || m.Name != "m" {
		t.Errorf("got %v, %v", m, err)
	}
	_, err := r.plugin.findMachine(t.Context(), "mistaken")
	fc.WantError(t, err, "has no Machine")
}

func TestRemoveGoesToThePoolThatCounts(t *testing.T) {
	r := newRig(t, fc.Make[v1beta1.MachineSet]("a/alone", ""), fc.Make[v1beta1.MachineSet]("a/web-1", ownedBy("MachineDeployment", "web")))
	r.Remuda.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	for set, want := range map[string]string{"alone": "machinesets/remove", "web-1": "machinedeployments/remove"} {
		_, err := r.plugin.remove(t.Context(), machine("m", ownedBy("MachineSet", set)), nil)
		r.Must(err)
		r.WantWrites("create " + want + " ")
	}
	_, err := r.plugin.remove(t.Context(), machine("solo", ""), nil)
	fc.WantError(t, err, "belongs to no set")
}

func TestReleaseDeletesOnlyWhatSaysRelease(t *testing.T) {
	for name, wantErr := range map[string]error{"allowed": nil, "refused": errors.New("Remuda is on hold")} {
		t.Run(name, func(t *testing.T) {
			r, deleted := newRig(t, machine("m", "")), false
			r.Remuda.PrependReactor("delete", "machines", func(action clienttesting.Action) (bool, runtime.Object, error) {
				if options := action.(clienttesting.DeleteAction).GetDeleteOptions(); len(options.DryRun) == 0 {
					stored := fc.Get[v1beta1.Machine](r.Cluster, "a/m")
					deleted = stored.Spec.Deletion.Instance == "Release" && *options.Preconditions.ResourceVersion == stored.ResourceVersion
				}
				return true, nil, wantErr
			})
			_, err := r.plugin.release(t.Context(), machine("m", ""), nil)
			marked := fc.Get[v1beta1.Machine](r.Cluster, "a/m").Spec.Deletion.Instance == "Release"
			if allowed := wantErr == nil; !errors.Is(err, wantErr) || deleted != allowed || marked != allowed {
				t.Errorf("it returned %v; marked: %v, deleted as marked: %v", err, marked, deleted)
			}
		})
	}
}

func TestRemovingOrphans(t *testing.T) {
	for name, tc := range map[string]struct {
		names      []string
		evenIfNode bool
		want       []string
		wantErr    string
	}{
		"by name":                     {names: []string{"idle"}, want: []string{"vsphere://1"}},
		"by providerID, twice":        {names: []string{"vsphere://1", "vsphere://1"}, want: []string{"vsphere://1"}},
		"one name is misspelt":        {names: []string{"idle", "idel"}, wantErr: "names 0 orphans"},
		"two have the name":           {names: []string{"twin"}, wantErr: "names 2 orphans"},
		"a Node, spelt another way":   {names: []string{"idle", "busy"}, wantErr: "is still the Node worker"},
		"a Node without a providerID": {names: []string{"joining"}, wantErr: "is still the Node joining"},
		"a Node, when asked to":       {names: []string{"busy"}, evenIfNode: true, want: []string{"vsphere://ab"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, node("worker", `spec: {providerID: "vsphere:///AB"}`), node("joining", ""), withOrphans("lab", `{name: idle, providerID: "vsphere://1"},
				{name: twin, providerID: "vsphere://2"}, {name: twin, providerID: "vsphere://3"}, {name: busy, providerID: "vsphere://ab"}, {name: joining, providerID: "vsphere://4"}`))
			fc.WantError(t, r.plugin.removeOrphans(t.Context(), tc.names, tc.evenIfNode), tc.wantErr)
			if got := fc.Get[v1beta1.CloudAccount](r.Cluster, "lab").Spec.RemoveOrphans; !slices.Equal(got, tc.want) {
				t.Errorf("%q are to be destroyed, want %q", got, tc.want)
			}
		})
	}
}

func TestUninstallRejectsUnlessNoMachineIsKnownToExist(t *testing.T) {
	r := newRig(t)
	r.Must(r.plugin.prepareToUninstall(t.Context(), false))
	r.Put(fc.Make[v1beta1.Machine]("b/m", ""))
	fc.WantError(t, r.plugin.prepareToUninstall(t.Context(), false), "such as b/m")
	r.Remuda.PrependReactor("list", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewServiceUnavailable("down")
	})
	fc.WantError(t, r.plugin.prepareToUninstall(t.Context(), false), "cannot tell whether Machines exist")
}

func TestAFailedBackupLeavesTheLastFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "fleet.json")
	for _, tc := range []struct {
		text string
		err  error
	}{{"good", nil}, {"half", errors.New("the connection broke")}} {
		err := writeWhole(file, func(w io.Writer) error {
			_, err := io.WriteString(w, tc.text)
			return errors.Join(err, tc.err)
		})
		content, _ := os.ReadFile(file)
		if files, _ := os.ReadDir(dir); !errors.Is(err, tc.err) || string(content) != "good" || len(files) != 1 {
			t.Errorf("writing %q returned %v, and left %q among %v", tc.text, err, content, files)
		}
	}
	fc.WantError(t, writeWhole(dir, nil), "is not a file")
}

func TestAMistakeInTheCommandLineStopsItBeforeItConnects(t *testing.T) {
	for line, want := range map[string]string{
		"remove m -o wide":             "must be json or yaml",
		"remove":                       "at least 1 arg",
		"hold set":                     "at least 1 arg",
		"adopt n":                      "is required",
		"adopt n --class c --like web": "none of the others can be",
		"relase m":                     "release",
	} {
		streams, _, _, stderr := genericiooptions.NewTestIOStreams()
		argv := append(strings.Fields("kubectl-remuda "+line), "--kubeconfig="+filepath.Join(t.TempDir(), "absent"))
		if code := Main(t.Context(), argv, streams); code != 1 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit code %d, with %q, want %q", line, code, stderr, want)
		}
	}
}
