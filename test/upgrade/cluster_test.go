package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// thisBuild stands for the test binary's own servers, where a folder of programs is asked for.
const thisBuild = ""

// cluster is one step's view of the sandbox.
type cluster struct {
	*harness.Fixture
	*history
	began time.Time
}

// history is what the old release has left for the later steps.
type history struct {
	old      release
	oldKinds map[string]string
	manifest string
	// stored is what backupFile was taken from.
	stored     snapshot
	backupFile string
}

func (c cluster) run(server, binDir string) {
	c.T.Helper()
	c.Must(c.Sandbox.SwitchRelease(c.Ctx, server, binDir))
}

func (c cluster) stop(server string) {
	c.T.Helper()
	c.Must(c.Sandbox.Processes.Stop(server, syscall.SIGTERM))
}

// eraseStore leaves both servers stopped.
func (c cluster) eraseStore() {
	c.T.Helper()
	c.stop(sandbox.ControllerManager)
	c.stop(sandbox.APIServer)
	c.Must(os.RemoveAll(c.Sandbox.Path("store")))
	c.Kubectl("delete", "configmap", installation.BackupName, "-n", v1beta1.SystemNamespace, "--ignore-not-found")
}

func (c cluster) tryOldPlugin(args ...string) error {
	if output, err := exec.CommandContext(c.Ctx, filepath.Join(c.old.bin(), "kubectl-remuda"), c.PluginArgs(args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s's kubectl remuda %s: %w: %s", oldVersion, strings.Join(args, " "), err, output)
	}
	return nil
}

func (c cluster) oldPlugin(args ...string) {
	c.T.Helper()
	c.Must(c.tryOldPlugin(args...))
}

func (c cluster) plugin(args ...string) string {
	c.T.Helper()
	output, err := c.TryPlugin(args...)
	c.Must(err)
	return output
}

// waitReconciled waits until each controller of a newly started controller-manager has been through its objects.
func (c cluster) waitReconciled(binDir string) {
	c.T.Helper()
	s, nodeShape := c.snapshot(), "nodeshape"
	if binDir != thisBuild {
		nodeShape = "shape"
	}
	c.WaitReconciled(map[string]int{
		"machine": s.count("Machine"), "drift": s.count("Machine"),
		"machineset": s.count("MachineSet"), "machinedeployment": s.count("MachineDeployment"),
		"machineclass": s.count("MachineClass"), "cloudaccount": s.count("CloudAccount"),
		nodeShape: 1, "healthcheck": 1, "autoscaler": 1, "controlplanemachineset": 1, "ippool": 1, "fleetconfig": 1,
	})
	// Their first reconciles only start to read the pods, and to connect.
	c.Kubectl("wait", "clusterautoscalers,machineautoscalers,cloudaccounts", "--all", "--for=condition=Ready", "--timeout=100s")
}

// wantWhole fails unless all is as it was. It waits, since a new controller-manager reports its accounts as
// connecting at first; what is replaced or lost does not come back by waiting.
func (c cluster) wantWhole(before snapshot, mayChange []string) {
	c.T.Helper()
	c.Eventually("everything to be as it was", func() error {
		if found := differences(before, c.snapshot(), mayChange); len(found) > 0 {
			return fmt.Errorf("there are %d differences:\n%s", len(found), strings.Join(found[:min(len(found), 40)], "\n"))
		}
		return nil
	})
}

// wantNoCreateOrDelete fails if Remuda has asked for one in this step, even if it has been rejected or undone.
func (c cluster) wantNoCreateOrDelete() {
	c.T.Helper()
	writes, err := c.Sandbox.WritesSince(c.began)
	c.Must(err)
	for _, write := range writes {
		if slices.Contains([]string{"machines", "machinesets", "nodes"}, write.Resource) && (write.Verb == "create" || write.Verb == "delete") {
			c.T.Errorf("Remuda has asked for %+v", write)
		}
	}
}

func (c cluster) restartControllers(binDir string) {
	c.T.Helper()
	c.run(sandbox.ControllerManager, binDir)
	c.waitReconciled(binDir)
}
