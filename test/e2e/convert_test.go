package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// foreignVM creates a VM as OpenShift does: a clone whose instance UUID is its Machine's UID, with Ignition
// in its settings and a data disk in its folder. It returns the VM, and the file of that disk.
func foreignVM(f *harness.Fixture, name, uid string) (vm vcsim.VM, dataDisk string) {
	f.T.Helper()
	finder := vCenterFinder(f)
	template, err := finder.VirtualMachine(f.Ctx, vcsim.Template)
	f.Must(err)
	folder, err := finder.DefaultFolder(f.Ctx)
	f.Must(err)
	pool, err := finder.ResourcePool(f.Ctx, vcsim.Cluster+"/Resources")
	f.Must(err)
	datastore, err := finder.Datastore(f.Ctx, vcsim.Datastore)
	f.Must(err)
	wait := func(task *object.Task, err error) {
		f.T.Helper()
		f.Must(err)
		f.Must(task.Wait(f.Ctx))
	}
	wait(template.Clone(f.Ctx, folder, name, types.VirtualMachineCloneSpec{
		Location: types.VirtualMachineRelocateSpec{Pool: new(pool.Reference()), Datastore: new(datastore.Reference())},
	}))
	clone, err := finder.VirtualMachine(f.Ctx, name)
	f.Must(err)
	config := types.VirtualMachineConfigSpec{InstanceUuid: uid, Annotation: name, NumCPUs: 4, MemoryMB: 16384}
	for key, value := range map[string]string{
		"guestinfo.ignition.config.data":          base64.StdEncoding.EncodeToString([]byte(`{"ignition": {"version": "3.2.0"}}`)),
		"guestinfo.ignition.config.data.encoding": "base64",
		"guestinfo.hostname":                      name,
	} {
		config.ExtraConfig = append(config.ExtraConfig, &types.OptionValue{Key: key, Value: value})
	}
	wait(clone.Reconfigure(f.Ctx, config))

	devices, err := clone.Device(f.Ctx)
	f.Must(err)
	controller, err := devices.FindDiskController("")
	f.Must(err)
	disk := devices.CreateDisk(controller, datastore.Reference(), datastore.Path(name+"/images.vmdk"))
	disk.CapacityInKB = 1 << 20
	f.Must(clone.AddDevice(f.Ctx, disk))
	wait(clone.PowerOn(f.Ctx))

	vm = f.VMs()[name]
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: vm.ProviderID()}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}}
	_, err = f.Kube.CoreV1().Nodes().Create(f.Ctx, node, metav1.CreateOptions{})
	f.Must(err)
	return vm, name + "/images.vmdk"
}

// disturbances counts the calls that have created, started or stopped a VM.
func disturbances(f *harness.Fixture) (count int) {
	report, err := f.Sandbox.VCenter().Report(f.Ctx)
	f.Must(err)
	for _, method := range []string{"CloneVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "ResetVM_Task", "RebootGuest", "ShutdownGuest"} {
		count += report.Calls[method]
	}
	return count
}

func bootTime(f *harness.Fixture, name string) time.Time {
	f.T.Helper()
	vm, err := vCenterFinder(f).VirtualMachine(f.Ctx, name)
	f.Must(err)
	var read mo.VirtualMachine
	f.Must(vm.Properties(f.Ctx, vm.Reference(), []string{"summary"}, &read))
	if read.Summary.Runtime.BootTime == nil {
		f.T.Fatalf("%s has not booted", name)
	}
	return *read.Summary.Runtime.BootTime
}

// takeOver follows the steps that convert prints, and checks that the VM is adopted by a pool as it is.
func takeOver(f *harness.Fixture, vm vcsim.VM, dump string) {
	f.T.Helper()
	objects, advice, ok := convertWithPlugin(f, dump, "--adopt", "--account=vcsim", "-n", f.Namespace, "-f", "-")
	if !ok || !strings.Contains(advice, vm.Name+` --type=merge -p '{"metadata":{"finalizers":null}}'`) {
		f.T.Fatalf("convert failed, or does not disarm the old Machine:\n%s", advice)
	}
	before, booted := disturbances(f), bootTime(f, vm.Name)
	pluginSays(f, "on hold", "hold", "set", "migration")
	f.T.Cleanup(func() { _, _ = tryPlugin(f, "hold", "release", "--yes") })
	f.Apply(objects)
	pluginSays(f, "(?s)creates and destroys nothing.*is released", "hold", "release")

	m := f.WaitMachine(vm.Name, "adoption", func(m *v1beta1.Machine) bool {
		return m.Status.Phase == v1beta1.PhaseRunning && metav1.GetControllerOf(m) != nil
	})
	f.WaitObserved()
	f.Consistently(2*time.Second, "the same VM, never restarted, and no other", func() error {
		now := f.VMs()[vm.Name]
		if now.UUID != vm.UUID || !now.PoweredOn() || harness.IdentityOf(now).Key != m.Spec.Key {
			return fmt.Errorf("the VM was %+v, and is %+v", vm, now)
		}
		if machines := f.ListMachines(); len(machines) != 1 || machines[0].DeletionTimestamp != nil || disturbances(f) != before {
			return fmt.Errorf("there are %d Machines, after %d clones and restarts", len(machines), disturbances(f)-before)
		}
		return nil
	})
	if now := bootTime(f, vm.Name); !now.Equal(booted) {
		f.T.Errorf("the VM booted at %v, and again at %v", booted, now)
	}
}

func TestAVMOfOpenShiftIsAdoptedWithNoCloneAndNoReboot(t *testing.T) {
	f := harness.Serial(t)
	name, uid := f.Namespace+"-worker-k2x9p", uuid.NewString()
	vm, dataDisk := foreignVM(f, name, uid)
	const spec = `metadata: {labels: {node-role.kubernetes.io/infra: ""}}, providerSpec: {value: {
    apiVersion: machine.openshift.io/v1beta1, kind: VSphereMachineProviderSpec, template: ubuntu-template, numCPUs: 4, memoryMiB: 16384,
    dataDisks: [{name: images, sizeGiB: 1}], network: {devices: [{networkName: VM Network}]},
    credentialsSecret: {name: vsphere-cloud-credentials}, userDataSecret: {name: worker-user-data},
    workspace: {server: vcenter.example.com, datacenter: DC0, datastore: LocalDS_0, resourcePool: /DC0/host/DC0_C0//Resources}}}`
	f.Kubectl("create", "secret", "generic", "worker-user-data", `--from-literal=userData={"ignition": {"version": "3.2.0"}}`)
	takeOver(f, vm, fmt.Sprintf(`
apiVersion: v1
kind: List
items:
- apiVersion: machine.openshift.io/v1beta1
  kind: MachineSet
  metadata: {name: workers, namespace: openshift-machine-api}
  spec: {replicas: 1, selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s}, spec: {%[2]s}}}
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata:
    name: %[3]s
    namespace: openshift-machine-api
    uid: %[4]s
    labels: %[1]s
    finalizers: [machine.machine.openshift.io]
    ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: workers, controller: true}]
  spec: {providerID: "%[5]s", %[2]s}
  status: {phase: Running, nodeRef: {kind: Node, name: %[3]s}}
`, "{machine.openshift.io/cluster-api-machineset: workers}", spec, name, uid, vm.ProviderID()))
	f.Eventually("the Node's label", func() error {
		if f.Kubectl("get", "nodes", "-l", "node-role.kubernetes.io/infra", "--field-selector=metadata.name="+name, "-o", "name") == "" {
			return fmt.Errorf("%s lacks it", name)
		}
		return nil
	})

	datastore, err := vCenterFinder(f).Datastore(f.Ctx, vcsim.Datastore)
	f.Must(err)
	_, err = datastore.Stat(f.Ctx, dataDisk)
	f.Must(err)
	// No kubelet is there to stop the Node's pods.
	f.Kubectl("patch", "machineset", "workers", "--type=merge", "-p", `{"spec":{"replicas":0,"template":{"spec":{"deletion":{"drain":"Skip"}}}}}`)
	f.WaitGone(name)
	if _, there := f.VMs()[name]; there {
		t.Error("the VM outlives its Machine")
	}
	if _, err := datastore.Stat(f.Ctx, dataDisk); err == nil {
		t.Error("the data disk outlives its VM")
	}
}

func TestADeploymentOfKubermaticKeepsItsMachines(t *testing.T) {
	f := harness.Serial(t)
	name := f.Namespace + "-5d8f-q7w4z"
	vm, _ := foreignVM(f, name, uuid.NewString())
	const spec = `versions: {kubelet: 1.31.4}, metadata: {annotations: {kubermatic.io/skip-eviction: "true"}}, providerSpec: {value: {
    operatingSystem: ubuntu, cloudProvider: vsphere, cloudProviderSpec: {
    templateVMName: ubuntu-template, datacenter: DC0, cluster: DC0_C0, datastore: LocalDS_0, cpus: 4, memoryMB: 16384}}}`
	takeOver(f, vm, fmt.Sprintf(`
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: nodes, namespace: kube-system}
spec: {replicas: 1, selector: {matchLabels: {pool: nodes}}, template: {metadata: {labels: {pool: nodes}}, spec: {%[1]s}}}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: Machine
metadata: {name: %[2]s, namespace: kube-system, labels: {pool: nodes}, ownerReferences: [{kind: MachineSet, name: nodes-5d8f}]}
spec: {providerID: "%[3]s", %[1]s}
`, spec, name, vm.ProviderID()))
	if sets := f.Kubectl("get", "machinesets", "-o", "jsonpath={.items[*].metadata.ownerReferences[*].name}"); sets != "nodes" {
		t.Errorf("the owners of the sets are %q, and the deployment should have just the one", sets)
	}
	if updated := f.Kubectl("get", "machinedeployment", "nodes", "-o", "jsonpath={.status.updatedReplicas}"); updated != "1" {
		t.Errorf("%q Machines are up to date, want 1", updated)
	}
}

func TestTheServerAcceptsTheConversionsOfAllProviders(t *testing.T) {
	f := harness.New(t)
	folder := t.TempDir()
	for name, prefix := range map[string]string{"openshift.yaml": "o-", "kubermatic.yaml": ""} {
		data, err := os.ReadFile(filepath.Join("..", "..", "internal", "cli", "convert", "testdata", name))
		f.Must(err)
		// The two files give their pools the same names.
		f.Must(os.WriteFile(filepath.Join(folder, name), []byte(strings.ReplaceAll(string(data), "\nmetadata: {name: ", "\nmetadata: {name: "+prefix)), 0o600))
	}
	objects, advice, ok := convertWithPlugin(f, "", "-f", folder, "-o", "json")
	if !ok || strings.Count(objects, `"kind": "Machine`) != 25 {
		t.Fatalf("converting a folder:\n%s%s", advice, objects)
	}
	dryRun(f, objects)
}
