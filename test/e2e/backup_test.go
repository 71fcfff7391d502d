package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestALostStoreTouchesNoVMAndARestoreBringsTheFleetBack(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{})
	client, err := backup.New(f.Config)
	f.Must(err)
	const vm = "account: vcsim, provider: {vsphere: {datacenter: DC0, cluster: DC0_C0, datastore: LocalDS_0, template: ubuntu-template, cpus: 2, memory: 4Gi}}"
	manifests := func(setReplicas int) string {
		return strings.Join([]string{
			tenantManifest("MachineClass", "name: small", vm+", allowedNamespaces: {}"),
			tenantSet("set", setReplicas, vm),
			tenantManifest("MachineDeployment", "name: deployment", "replicas: 2, template: {spec: {className: small}}"),
			tenantManifest("Machine", "name: solo", vm),
		}, "---\n")
	}
	foreign, err := f.Sandbox.Simulated(sandbox.Simulated).Plant(f.Ctx, simulated.Instance{Name: "foreign", Size: "small"}, nil)
	f.Must(err)
	elsewhere := f.In(t, f.NewNamespace())
	adopting := tenantManifest("Machine", "name: adopted", fmt.Sprintf("account: simulated, provider: {simulated: {}}, providerID: %q", foreign.ProviderID()))
	elsewhere.Apply(adopting)
	adopted := elsewhere.WaitMachine("adopted", "its instance", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	gitOps := func(setReplicas int) { f.Apply(manifests(setReplicas), "--server-side", "--field-manager=gitops") }
	gitOps(2)
	original := f.WaitRunning(5)
	f.Kubectl("create", "quota", "full", "--hard", "count/machines.machine.remuda.io=6")

	var file bytes.Buffer
	summary, err := client.Backup(f.Ctx, &file)
	if f.Must(err); summary.Objects["Machine"] != 6 || summary.Objects["MachineSet"] != 2 {
		t.Fatalf("the backup contains %v", summary.Objects)
	}
	var late *v1beta1.Machine
	f.Eventually("the quota to admit one more", func() (err error) {
		late, err = f.Machines().Create(f.Ctx, &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Spec: f.VSphereSpec()}, metav1.CreateOptions{})
		return err
	})
	f.WaitRunning(6)
	vms := f.VMs()
	untouched := func() error {
		if diff := cmp.Diff(vms, f.VMs()); diff != "" {
			return errors.New(diff)
		}
		return nil
	}

	// The garbage collector runs throughout, and sees every owner go.
	f.Stop(sandbox.APIServer)
	f.Must(os.RemoveAll(f.Sandbox.Path("store")))
	f.Kubectl("delete", "configmap", installation.BackupName, "-n", v1beta1.SystemNamespace, "--ignore-not-found")
	f.Start(sandbox.APIServer)
	if state, err := client.State(f.Ctx); err != nil || state.Hold == "" || state.ID != summary.InstallationID {
		t.Fatalf("with an empty etcd, the installation is %+v, %v", state, err)
	}
	pluginSays(f, "on hold already", "hold", "set", "to have a look")
	if _, err := client.Backup(f.Ctx, &file); err == nil || !strings.Contains(err.Error(), "may lack objects") {
		t.Fatalf("a backup of the empty etcd returned %v", err)
	}
	f.Must(f.Sandbox.CreateAccounts(f.Ctx))
	elsewhere.Apply(adopting)
	f.Eventually("the manifests to apply, once the quota is recounted", func() error {
		_, err := f.TryApply(manifests(2), "--server-side", "--field-manager=gitops")
		return err
	})
	f.WaitMachine("solo", "held", func(m *v1beta1.Machine) bool {
		ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
		return ready != nil && ready.Reason == v1beta1.ReasonHold
	})
	for _, err := range []error{f.Machines().Delete(f.Ctx, "solo", metav1.DeleteOptions{}), f.Sets().DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})} {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "on hold") {
			t.Errorf("a delete during the hold returned %v", err)
		}
	}
	f.WaitObserved()
	f.Consistently(2*time.Second, "no VM is created or touched", untouched)
	if preview, err := client.Preview(f.Ctx); err != nil || backupCount(preview.Creates) != 5 {
		t.Errorf("without a restore, the preview is %+v, %v", preview, err)
	}

	// Neither a quota nor withdrawn access keeps out what exists already.
	f.Kubectl("patch", "quota/full", "-p", `{"spec":{"hard":{"count/machines.machine.remuda.io":"1"}}}`)
	f.Stop(sandbox.ControllerManager)
	_, err = client.Restore(f.Ctx, bytes.NewReader(file.Bytes()))
	f.Must(err)
	f.Start(sandbox.ControllerManager)
	_, err = client.Restore(f.Ctx, bytes.NewReader(file.Bytes()))
	f.Must(err)
	f.Kubectl("delete", "quota/full")
	f.Eventually("a preview with nothing to do, and one orphan", func() error {
		preview, err := client.Preview(f.Ctx)
		if err == nil && (len(preview.Creates)+len(preview.Deletes)+len(preview.Undecided) > 0 || backupCount(preview.Orphans) != 1) {
			return fmt.Errorf("it is %+v", preview)
		}
		return err
	})
	pluginSays(f, "released", "hold", "release")

	f.WaitObserved()
	f.Consistently(3*time.Second, "no VM is created or touched", untouched)
	if diff := cmp.Diff(backupIdentities(original), backupIdentities(f.WaitRunning(5))); diff != "" {
		t.Errorf("the Machines changed:\n%s", diff)
	}
	elsewhere.WaitMachine("adopted", "its old key", func(m *v1beta1.Machine) bool { return m.Spec.Key == adopted.Spec.Key && m.Status.ProvisionedAt != nil })
	account, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, sandbox.VCSim, metav1.GetOptions{})
	if f.Must(err); len(account.Status.Orphans) != 1 || account.Status.Orphans[0].Key != late.Spec.Key {
		t.Errorf("the orphans are %+v", account.Status.Orphans)
	}

	// GitOps still owns its fields, and a restored Machine still destroys its own VM.
	gitOps(1)
	f.WaitRunning(4)
	if left := f.VMs(); len(left) != len(vms)-1 || left[late.Spec.InstanceName].Name == "" {
		t.Errorf("of %d VMs, %d are left", len(vms), len(left))
	}

	// Remuda's etcd also gives a lost ConfigMap its ID back.
	f.Must(f.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Delete(f.Ctx, installation.ConfigMapName, metav1.DeleteOptions{}))
	f.Eventually("the same ID, on hold", func() error {
		state, err := client.State(f.Ctx)
		if err == nil && (state.ID != summary.InstallationID || !strings.Contains(state.Hold, "was missing")) {
			return fmt.Errorf("the installation is %+v", state)
		}
		return err
	})
}

func TestWithoutABackupPoolsGetTheirOrphansBack(t *testing.T) {
	f := harness.Serial(t)
	t.Cleanup(func() { _, _ = tryPlugin(f, "hold", "release", "--yes") })
	account := f.NewAccount("simulated")
	pools := func(more string) string {
		spec := "replicas: 1, " + simulatedZones("a") + ", " + simulatedTemplate(account.Name, "", more)
		return tenantManifest("MachineSet", "name: set", spec) + "---\n" + tenantManifest("MachineDeployment", "name: deployment", spec)
	}
	f.Apply(pools("deletion: {instance: Release}"))
	lost := f.WaitRunning(2)
	f.Kubectl("delete", "machinedeployment/deployment", "machineset/set", "--cascade=foreground")
	f.Kubectl("wait", "cloudaccount/"+account.Name, "--for=jsonpath={.status.orphanCount}=2", "--timeout=100s")

	pluginSays(f, "on hold", "hold", "set", "Remuda's etcd was lost")
	f.Kubectl("wait", "fleetconfig/default", "--for=condition="+v1beta1.ConditionHold, "--timeout=100s")
	f.Apply(pools(""))
	for i, pool := range []string{"machinedeployment/deployment", "machineset/set"} {
		pluginSays(f, "adopts", "adopt", lost[i].Spec.InstanceName, "--into", pool, "--zone", "a")
	}
	client, err := backup.New(f.Config)
	f.Must(err)
	preview, err := client.Preview(f.Ctx)
	if f.Must(err); slices.ContainsFunc(slices.Concat(preview.Creates, preview.Deletes), func(c backup.Change) bool { return c.Namespace == f.Namespace }) {
		t.Errorf("the preview is %+v", preview)
	}
	pluginSays(f, "released", "hold", "release", "--yes")
	waitRolledOut(f, "deployment")
	for i, m := range f.WaitRunning(2) {
		if m.Spec.ProviderID != lost[i].Spec.ProviderID || len(m.OwnerReferences) != 1 {
			t.Errorf("%s has the instance %s, and the owners %v", m.Name, m.Spec.ProviderID, m.OwnerReferences)
		}
	}
	wantInstanceCount(f, account, 2)
}

func backupCount(changes []backup.Change) (total int) {
	for _, change := range changes {
		total += change.Count
	}
	return total
}

func backupIdentities(machines []v1beta1.Machine) (identities []string) {
	for _, m := range machines {
		owner := "nobody"
		if ref := metav1.GetControllerOf(&m); ref != nil {
			owner = ref.Name + " " + string(ref.UID)
		}
		identities = append(identities, fmt.Sprintf("%s %s of %s: %s %s on %v", m.Name, m.UID, owner, m.Spec.Key, m.Spec.ProviderID, *m.Status.NodeRef))
	}
	return slices.Sorted(slices.Values(identities))
}
