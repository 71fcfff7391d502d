// Package upgrade tests that this build takes over what the last release has stored, and replaces no machine.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/provider/userprovisioned"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, map[string]cloud.Provider{"userProvisioned": userprovisioned.New()})
}

// TestUpgrade takes one cluster through all its steps. Each starts where the last one ended.
func TestUpgrade(t *testing.T) {
	past := &history{old: buildOldRelease(t), backupFile: filepath.Join(t.TempDir(), "fleet.json")}
	f := harness.Private(t, sandbox.Options{})
	for _, step := range []struct {
		name string
		run  func(cluster)
	}{
		{"TheOldReleaseMakesAFleet", cluster.startOld},
		{"TheNewServerReadsEveryField", cluster.upgradeServer},
		{"OldControllersRunBesideTheNewServer", cluster.runOldControllers},
		{"OldControllersEraseNoNewerField", cluster.keepNewerFields},
		{"NewControllersReplaceNothing", cluster.upgradeControllers},
		{"TheOldManifestChangesNothing", cluster.applyAgain},
		{"PoolsKeepTheirSets", cluster.usePools},
		{"GoingBackReplacesNothing", cluster.goBack},
		{"OldHoldsStillHold", cluster.upgradeOnHold},
		{"TheOldBackupRestores", cluster.restore},
		{"RestoredPoolsKeepTheirSets", cluster.usePools},
		{"OldMachinesLeaveNothingBehind", cluster.deleteMachines},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(cluster{f.In(t, f.Namespace), past, time.Now()}) }) {
			t.Fatal(f.Kubectl("get", "machinedeployments,machinesets,machines"))
		}
	}
}

func (c cluster) startOld() {
	// Without a store and the ConfigMap, this is a first install.
	c.eraseStore()
	c.Must(c.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Delete(c.Ctx, installation.ConfigMapName, metav1.DeleteOptions{}))
	c.run(sandbox.APIServer, c.old.bin())
	c.run(sandbox.ControllerManager, c.old.bin())
	c.Must(c.Sandbox.CreateAccounts(c.Ctx))
	c.oldKinds = c.kinds()
	c.manifest = c.makeFleet()
	c.waitReconciled(c.old.bin())
	if got := c.Kubectl("get", "fleetconfig", v1beta1.FleetConfigName, "-o", "jsonpath={.status.version}"); got != oldVersion {
		c.T.Fatalf("the fleet was made by %q", got)
	}
	// A status that follows a batching delay may still be due. A new process writes it at once.
	c.restartControllers(c.old.bin())
	c.waitSteady(fleetSize)
	c.stop(sandbox.ControllerManager)
	c.stored = c.snapshot()
	for _, kind := range c.oldKinds {
		if c.stored.count(kind) == 0 {
			c.T.Errorf("the fleet has no %s", kind)
		}
	}
	c.oldPlugin("backup", c.backupFile)
}

// No controller runs, so that every field can be compared, those of the status too.
func (c cluster) upgradeServer() {
	c.run(sandbox.APIServer, thisBuild)
	c.wantWhole(c.stored, byAnyWrite)
}

func (c cluster) runOldControllers() {
	c.restartControllers(c.old.bin())
	c.wantWhole(c.stored, byControllers)
	c.wantNoCreateOrDelete()
	c.scaleUpAndBack()
}

func (c cluster) upgradeControllers() {
	claimed := c.Kubectl("get", "ippool", "vlan10", "-o", `jsonpath={range .status.claims[*]}{.address} {.key}{"\n"}{end}`)
	c.restartControllers(thisBuild)
	c.Eventually("the claims to be IPClaims", func() error {
		if now := c.Kubectl("get", "ripclaim", "-o", `jsonpath={range .items[*]}{.spec.address} {.spec.key}{"\n"}{end}`); claimed == "" || !strings.Contains(now, claimed) {
			return fmt.Errorf("they were %q, and are %q", claimed, now)
		}
		return nil
	})
	c.wantWhole(c.stored, byEdits)
	c.wantNoCreateOrDelete()
}

func (c cluster) applyAgain() {
	before := c.snapshot()
	c.apply(c.manifest)
	c.waitSteady(fleetSize)
	c.wantWhole(before, byControllers)
	c.wantNoCreateOrDelete()
}

func (c cluster) usePools() {
	c.scaleUpAndBack()

	sets := c.Kubectl("get", "machinesets", "-o", "name")
	for _, image := range []string{"first", "third"} {
		c.editDeployment("parked", `{"template":{"spec":{"provider":{"simulated":{"image":"`+image+`"}}}}}`)
		c.waitSteady(fleetSize)
		if now := c.Kubectl("get", "machinesets", "-o", "name"); now != sets {
			c.T.Fatalf("going back to the revision with the image %s has turned the sets\n%sinto\n%s", image, sets, now)
		}
	}
}

// scaleUpAndBack adds a Machine to each pool, which must join the set that the others are in, and removes it again.
// That also proves that the controllers could have created and deleted all along.
func (c cluster) scaleUpAndBack() {
	c.T.Helper()
	before, old := c.snapshot(), c.ListMachines()
	deployments := []string{"left-out", "written-out", "respelt", "classed", "classed-vm", "rolled"}
	for _, name := range deployments {
		c.editDeployment(name, fmt.Sprintf(`{"replicas":%d}`, len(c.machinesOf(name))+1))
	}
	c.Scale("plain", 2)
	c.waitSteady(fleetSize + len(deployments) + 1)
	for _, m := range c.ListMachines() {
		if before["Machine/"+m.Name] != nil {
			continue
		}
		if !slices.ContainsFunc(old, func(sibling v1beta1.Machine) bool {
			return len(sibling.OwnerReferences) > 0 && sibling.OwnerReferences[0].UID == m.OwnerReferences[0].UID
		}) {
			c.T.Errorf("%s is alone in the set %s", m.Name, m.OwnerReferences[0].Name)
		}
		c.plugin("remove", m.Name)
	}
	c.waitSteady(fleetSize)
	c.wantWhole(before, byEdits)
}

// upgradeOnHold meets each kind of hold that the old release stores: for an erased store, for a restore that has
// failed, and one that a person has set.
func (c cluster) upgradeOnHold() {
	c.eraseStore()
	c.run(sandbox.APIServer, c.old.bin())
	c.run(sandbox.APIServer, thisBuild)
	c.run(sandbox.ControllerManager, thisBuild)
	c.Must(c.Sandbox.CreateAccounts(c.Ctx))
	c.CreateMachine("solo", c.SimulatedSpec())
	c.WaitMachine("solo", "to wait for the hold", func(m *v1beta1.Machine) bool {
		ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
		return ready != nil && ready.Reason == v1beta1.ReasonHold
	})
	rejected := func(want string, args ...string) {
		c.T.Helper()
		if _, err := c.TryPlugin(args...); err == nil || !strings.Contains(err.Error(), want) {
			c.T.Fatalf("kubectl remuda %s returned %v, want %q", args[0], err, want)
		}
	}
	scratch := filepath.Join(c.T.TempDir(), "backup.json")
	rejected("may lack objects", "backup", scratch)

	id := c.Kubectl("get", "configmap", installation.ConfigMapName, "-n", v1beta1.SystemNamespace, "-o", "jsonpath={.data.installationID}")
	broken := filepath.Join(c.T.TempDir(), "broken.json")
	c.Must(os.WriteFile(broken, fmt.Appendf(nil, `{"format": "backup.remuda.io/v1", "installationID": %q, "objects": [
		{"apiVersion": "machine.remuda.io/v1beta1", "kind": "IPPool", "metadata": {"name": "invalid"}}]}`, id), 0o600))
	if err := c.tryOldPlugin("restore", broken); err == nil || !strings.Contains(err.Error(), "1 objects were not restored") {
		c.T.Fatalf("restoring an invalid object returned %v", err)
	}
	rejected("may lack objects", "backup", scratch)
	rejected("did not finish", "hold", "release", "--yes")

	c.oldPlugin("hold", "set", "--force", "moving the store")
	if err := c.Machines().Delete(c.Ctx, "solo", metav1.DeleteOptions{}); err == nil || !strings.Contains(err.Error(), "on hold") {
		c.T.Errorf("a delete during the hold returned %v", err)
	}
	if shown := c.plugin("hold"); !strings.Contains(shown, "moving the store") {
		c.T.Errorf("kubectl remuda hold says %q", shown)
	}
	c.plugin("backup", scratch)
}

func (c cluster) restore() {
	c.plugin("restore", c.backupFile)
	c.plugin("hold", "release", "--yes")
	c.restartControllers(thisBuild)
	c.waitSteady(fleetSize)
	c.wantWhole(c.stored, byARestore)
}

// deleteMachines shows that this build knows the old release's tags and claims for its own.
func (c cluster) deleteMachines() {
	c.Kubectl("patch", "machine", c.machinesOf("hooked")[0].Name, "--type=merge", "-p", `{"spec":{"lifecycleHooks":null}}`)
	c.Kubectl("patch", "machineset", "plain", "--type=merge", "-p", `{"spec":{"deletionProtection":false}}`)
	c.Kubectl("delete", "machinedeployments,machinesets,machines", "--all", "--wait=false")
	c.WaitRunning(0)
	left := c.snapshot()
	if count := left.count("Instance") + left.count("VM") + left.count("Node"); count > 0 {
		c.T.Errorf("%d instances and Nodes are left", count)
	}
	if claims := c.Kubectl("get", "ippools,hosts", "-o", "jsonpath={..claims}{..claim}"); claims != "" {
		c.T.Errorf("these claims are left: %s", claims)
	}
	if claimed := c.Kubectl("get", "ripclaim", "-o", "jsonpath={range .items[*]}{.spec.address}={.spec.freedAt} {end}"); strings.Contains(claimed, "= ") {
		c.T.Errorf("an address has not been freed: %s", claimed)
	}
}
