package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAnUpgradeKeepsBothBudgetsThroughAControllerKill(t *testing.T) {
	const replicas, surge, unavailable, pods = 20, 4, 2, 10
	f := harness.Serial(t)
	spec := f.VSphereSpec()
	spec.KubernetesVersion = fmt.Sprintf("1.%d.0", clusterVersion(f).Minor()-1)
	createDeployment(f, "pool", replicas, spec, func(d *v1beta1.MachineDeploymentSpec) {
		d.Zones = []v1beta1.Zone{{Name: "a"}, {Name: "b"}, {Name: "c"}}
		d.Strategy.RollingUpdate = &v1beta1.RollingUpdate{MaxSurge: ptr.To(intstr.FromInt32(surge)), MaxUnavailable: ptr.To(intstr.FromString("10%"))}
	})
	first := waitRolledOut(f, "pool")
	wantZoneSizes(f, 6, 7, 7)
	f.Apply(fmt.Sprintf(guardedApp, pods, f.Namespace, pods-3))
	f.Kubectl("rollout", "status", "deployment/app")

	stop := watchBudgets(f, func(ctx context.Context) error {
		vms, err := f.Sandbox.VCenter().VMs(ctx)
		if err != nil {
			return err
		}
		nodes, err := f.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: v1beta1.NamespaceLabel + "=" + f.Namespace})
		if err != nil {
			return err
		}
		var app *appsv1.Deployment
		if app, err = f.Kube.AppsV1().Deployments(f.Namespace).Get(ctx, "app", metav1.GetOptions{}); err != nil {
			return err
		}
		ours, serving := 0, 0
		for _, vm := range vms {
			if harness.IdentityOf(vm).Namespace == f.Namespace {
				ours++
			}
		}
		for _, node := range nodes.Items {
			if nodeServes(&node) {
				serving++
			}
		}
		if ours > replicas+surge || ours < replicas-unavailable || serving < replicas-unavailable || app.Status.ReadyReplicas < pods-3 {
			return fmt.Errorf("there are %d VMs, %d Nodes that serve, and %d ready pods", ours, serving, app.Status.ReadyReplicas)
		}
		return nil
	})

	current := clusterVersion(f).String()
	editDeployment(f, "pool", `{"template":{"spec":{"kubernetesVersion":%q}}}`, current)
	waitDeployment(f, "pool", "a part to be upgraded", func(d *v1beta1.MachineDeployment) bool {
		return d.Status.Revision == 2 && d.Status.UpdatedReplicas > surge+unavailable
	})
	f.Kill(sandbox.ControllerManager)
	upgraded := waitRolledOut(f, "pool")
	stop()
	f.WaitVMs(upgraded)
	wantZoneSizes(f, 6, 7, 7)
	for _, m := range upgraded {
		if m.Spec.KubernetesVersion != current || m.OwnerReferences[0].UID == first[0].OwnerReferences[0].UID {
			t.Errorf("%s has version %s and belongs to %s", m.Name, m.Spec.KubernetesVersion, m.OwnerReferences[0].Name)
		}
	}

	editDeployment(f, "pool", `{"replicas":3}`)
	if restored, err := revision.Undo(f.Ctx, f.Remuda.MachineV1beta1(), f.Namespace, "pool", 0); err != nil || restored != 1 {
		t.Fatalf("undo restored revision %d: %v", restored, err)
	}
	for _, m := range waitRolledOut(f, "pool") {
		if m.OwnerReferences[0].UID != first[0].OwnerReferences[0].UID {
			t.Errorf("%s is in the set %s, and not in the first one", m.Name, m.OwnerReferences[0].Name)
		}
	}
	wantZoneSizes(f, 1, 1, 1)
	history, err := revision.History(f.Ctx, f.Remuda.MachineV1beta1(), getDeployment(f, "pool"))
	f.Must(err)
	if len(history) != 2 || history[1].Revision != 3 || history[1].Set.Annotations[v1beta1.RevisionHistoryAnnotation] != "1" ||
		!slices.Equal(history[1].Changed, []string{"kubernetesVersion"}) {
		t.Errorf("the history is %+v", history)
	}
}

const frozenSets = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [machine.remuda.io], apiVersions: ["*"], operations: [UPDATE], resources: [machinesets]}]
  validations: [{expression: "object.spec.template == oldObject.spec.template", message: the template is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestOneEditShrinksADeploymentAndReleasesItsInstancesThoughItsSetRefusesAtFirst(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	createDeployment(f, "pool", 1, account.Spec)
	m := waitRolledOut(f, "pool")[0]
	policy := fmt.Sprintf(frozenSets, f.Namespace)
	f.Apply(policy)
	thaw := func() { _, _ = f.TryKubectl(policy, "delete", "--ignore-not-found", "-f", "-") }
	t.Cleanup(thaw)
	const release = `"template":{"spec":{"deletion":{"instance":"Release"}}}`
	waitFrozen := func(want bool) {
		f.Eventually("the policy to change", func() error {
			_, err := f.Sets().Patch(f.Ctx, m.OwnerReferences[0].Name, types.MergePatchType, []byte(`{"spec":{`+release+`}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			if strings.Contains(fmt.Sprint(err), "is frozen") != want {
				return fmt.Errorf("the answer is %v", err)
			}
			return nil
		})
	}
	waitFrozen(true)

	editDeployment(f, "pool", `{"replicas":0,%s}`, release)
	waitDeployment(f, "pool", "the rejection", func(d *v1beta1.MachineDeployment) bool {
		return meta.IsStatusConditionTrue(d.Status.Conditions, v1beta1.ConditionBlocked)
	})
	if left := f.ListMachines(); len(left) != 1 || left[0].DeletionTimestamp != nil {
		t.Fatal("the Machine was deleted before it had the new settings")
	}
	thaw()
	waitFrozen(false)
	editDeployment(f, "pool", `{"minReadySeconds":1}`) // it would ask again by itself in half a minute
	f.WaitGone(m.Name)
	wantInstanceCount(f, account, 1)
	f.Must(errors.Join(account.Cloud.Destroy(f.Ctx, m.Spec.ProviderID), f.Kube.CoreV1().Nodes().Delete(f.Ctx, m.Spec.InstanceName, metav1.DeleteOptions{})))
}

const guardedApp = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      nodeSelector: {` + v1beta1.NamespaceLabel + `: %s}
      containers: [{name: app, image: app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {minAvailable: %d, selector: {matchLabels: {app: app}}}
`

// watchBudgets runs check without pause until stop is called, which fails the test if any run failed.
func watchBudgets(f *harness.Fixture, check func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(f.Ctx)
	var watcher sync.WaitGroup
	var failure error
	watcher.Go(func() {
		for tick := time.Tick(150 * time.Millisecond); failure == nil && ctx.Err() == nil; <-tick {
			if err := check(ctx); ctx.Err() == nil {
				failure = err
			}
		}
	})
	return func() {
		f.T.Helper()
		cancel()
		watcher.Wait()
		f.Must(failure)
	}
}

func TestATemplateThatTheCloudRejectsFailsWithTheOldMachinesServing(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	createDeployment(f, "pool", 2, account.Spec, func(d *v1beta1.MachineDeploymentSpec) { d.RevisionHistoryLimit = ptr.To[int32](0) })
	old := machineNames(waitRolledOut(f, "pool"))

	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"size":"colossal"}}}}}`)
	failed := waitDeployment(f, "pool", "the failure", func(d *v1beta1.MachineDeployment) bool {
		return reasonOf(d.Status.Conditions, v1beta1.ConditionProgressing) == v1beta1.ReasonRevisionFailed
	})
	if _, _, err := revision.Status(failed); err == nil || !strings.Contains(err.Error(), "colossal") {
		t.Errorf("the status does not name the cause: %v", err)
	}
	if failed.Status.AvailableReplicas != 2 || !meta.IsStatusConditionTrue(failed.Status.Conditions, v1beta1.ConditionAvailable) {
		t.Errorf("the old Machines do not serve: %+v", failed.Status)
	}

	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"size":null}}}}}`)
	if now := machineNames(waitRolledOut(f, "pool")); !slices.Equal(now, old) {
		t.Errorf("the Machines were %v, and are %v", old, now)
	}
	f.Eventually("the broken set to be pruned", func() error {
		if sets := strings.Fields(f.Kubectl("get", "ms", "-o", "name")); len(sets) != 1 {
			return fmt.Errorf("the sets are %v", sets)
		}
		return nil
	})
}

func TestARolloutWithNoRoomForItsSurgeSaysSoAndDeletesNothing(t *testing.T) {
	f := harness.New(t)
	limitMachines(f, 2)
	createDeployment(f, "pool", 2, f.SimulatedSpec())
	old := machineNames(waitRolledOut(f, "pool"))
	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}`)
	waitDeployment(f, "pool", "the quota", func(d *v1beta1.MachineDeployment) bool {
		return reasonOf(d.Status.Conditions, v1beta1.ConditionBlocked) == v1beta1.ReasonResourceQuota
	})
	wantUntouched(f, time.Second, old...)

	editDeployment(f, "pool", `{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}`)
	waitRolledOut(f, "pool")
	wantSizes(f, map[string]int{"small": 2})
}

func TestAMachineThatReachesMaxAgeIsReplaced(t *testing.T) {
	f := harness.New(t)
	createDeployment(f, "pool", 1, f.SimulatedSpec(), func(d *v1beta1.MachineDeploymentSpec) { d.MaxAge = &v1beta1.Duration{Duration: time.Hour} })
	old := waitRolledOut(f, "pool")[0]
	makeOlder(f, &old, time.Hour)
	// No controller expects a creation time to change, so an edit must come after it has reached the cache.
	seconds := 3600
	f.WaitMachine(old.Name, "drift", func(m *v1beta1.Machine) bool {
		seconds--
		editDeployment(f, "pool", `{"maxAge":"%ds"}`, seconds)
		return reasonOf(m.Status.Conditions, v1beta1.ConditionDrifted) == string(v1beta1.DriftMaxAge)
	})
	wantUntouched(f, time.Second, old.Name)
	editDeployment(f, "pool", `{"strategy":{"replaceOn":["MaxAge"]}}`)
	f.WaitGone(old.Name)
	waitRolledOut(f, "pool")
}

func TestARolloutWaitsAndSaysWhyWhileScalingContinues(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	createDeployment(f, "pool", 1, account.Spec)
	old := waitRolledOut(f, "pool")[0]
	waits := func(reason string, machines int) {
		t.Helper()
		waitDeployment(f, "pool", reason, func(d *v1beta1.MachineDeployment) bool {
			return reasonOf(d.Status.Conditions, v1beta1.ConditionProgressing) == reason && int(d.Status.AvailableReplicas) == machines
		})
		if names := machineNames(f.WaitRunning(machines)); !slices.Contains(names, old.Name) {
			t.Fatalf("%s: %s was replaced", reason, old.Name)
		}
	}

	editDeployment(f, "pool", `{"paused":true,"replicas":2,"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}`)
	waits(v1beta1.ReasonPaused, 2)
	wantSizes(f, map[string]int{"medium": 2})

	closed := fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24)
	editDeployment(f, "pool", `{"paused":false,"replicas":3,"strategy":{"maintenanceWindows":[{"schedule":%q,"duration":"1h"}]}}`, closed)
	waits("OutsideWindow", 3)
	wantSizes(f, map[string]int{"medium": 2, "small": 1})

	editDeployment(f, "pool", `{"strategy":{"type":"OnDelete","maintenanceWindows":[{"schedule":"* * * * *","duration":"1h"}]}}`)
	waits("WaitingForDeletion", 3)

	f.PauseAccount(account.Name, true)
	editDeployment(f, "pool", `{"strategy":{"type":null}}`)
	waits("CannotCreate", 3)

	f.PauseAccount(account.Name, false)
	waitRolledOut(f, "pool")
	wantSizes(f, map[string]int{"small": 3})
}

func TestUndoDoesNotTakeAnEarlierChangeForAnEditOfZones(t *testing.T) {
	f := harness.New(t)
	f.Apply(tenantManifest("MachineDeployment", "name: pool", "replicas: 1, "+simulatedZones("a")+", "+simulatedTemplate("simulated", "", "")))
	waitRolledOut(f, "pool")
	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}`)
	waitRolledOut(f, "pool")
	editDeployment(f, "pool", `{"strategy":{"type":"OnDelete"},"zones":[{"name":"b"}]}`)
	pluginRejects(f, " no revision; edit them back", "rollout", "undo", "pool")
	pluginSays(f, "rolled back to revision 1", "rollout", "undo", "pool", "--to-revision=1")
}

func TestRemoveInMidRolloutTakesOnlyTheNamedMachine(t *testing.T) {
	f := harness.New(t)
	createDeployment(f, "pool", 3, f.SimulatedSpec())
	old := machineNames(waitRolledOut(f, "pool"))
	release := f.Guests.KeepOut(nil)
	defer release()
	editDeployment(f, "pool", `{"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}`)
	f.WaitMachines(4, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })

	for range 2 {
		// The second request may find the Machine gone, but it never lowers replicas again.
		_, _ = deployments(f).Remove(f.Ctx, "pool", &v1beta1.RemoveRequest{Machine: old[1]}, metav1.CreateOptions{})
	}
	f.WaitGone(old[1])
	d := waitDeployment(f, "pool", "the removal to be cleared", func(d *v1beta1.MachineDeployment) bool { return len(d.Status.PendingRemovals) == 0 })
	names := machineNames(f.WaitMachines(3, "left alone", func(m *v1beta1.Machine) bool { return m.DeletionTimestamp == nil }))
	if *d.Spec.Replicas != 2 || !slices.Contains(names, old[0]) || !slices.Contains(names, old[2]) {
		t.Errorf("replicas are %d and the Machines %v, after removing the second of %v", *d.Spec.Replicas, names, old)
	}
}

const deploymentWithoutReplicas = `
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: %s}
spec:
  deletionProtection: %v
  template:
    spec:
      account: simulated
      provider: {simulated: {size: %s}}
      node: {labels: {%s}}
`

func TestApplyingADeploymentKeepsItsCountAndForetellsReplacement(t *testing.T) {
	for name, flags := range map[string][]string{"client": nil, "server": {"--server-side"}} {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			manifest := func(protected bool, size, labels string) string {
				return fmt.Sprintf(deploymentWithoutReplicas, "pool", protected, size, labels)
			}
			f.Apply(manifest(false, "small", "a: x"), flags...)
			f.Kubectl("scale", "md/pool", "--replicas=2")
			before := waitRolledOut(f, "pool")

			if warned := kubectlWarnings(f, manifest(true, "small", "b: x"), append([]string{"apply", "-f", "-"}, flags...)...); warned != "" {
				t.Errorf("a change in place warns: %s", warned)
			}
			f.Eventually("the label to change in place", func() error {
				if nodes := f.Kubectl("get", "nodes", "-o", "name", "-l", "b=x,!a,"+v1beta1.NamespaceLabel+"="+f.Namespace); len(strings.Fields(nodes)) != 2 {
					return fmt.Errorf("it has on %q", nodes)
				}
				return nil
			})
			const impact = "changing spec.template.spec.provider.simulated.size replaces 2 of 2 Machines"
			for _, command := range [][]string{{"apply", "--dry-run=server", "-f", "-"}, {"diff", "-f", "-"}} {
				if warned := kubectlWarnings(f, manifest(true, "large", "b: x"), append(command, flags...)...); !strings.Contains(warned, impact) {
					t.Errorf("kubectl %s warns %q", command[0], warned)
				}
			}
			if _, err := f.TryKubectl("", "delete", "md/pool", "--wait=false"); err == nil || !strings.Contains(err.Error(), "deletionProtection") {
				t.Errorf("deleting a protected deployment: %v", err)
			}
			f.Apply(manifest(false, "small", "b: x"), flags...)
			if after := waitRolledOut(f, "pool"); !slices.Equal(machineNames(after), machineNames(before)) {
				t.Errorf("the Machines were %v, and are %v", machineNames(before), machineNames(after))
			}
		})
	}
}

func TestDriftShowsEverywhereAndReplacesWhereAsked(t *testing.T) {
	f := harness.New(t)
	name := f.Namespace
	manifests := func(image, size, command string) string {
		return fmt.Sprintf(driftSources, name, image, size, command)
	}
	f.Apply(manifests("one", "small", "true"))
	t.Cleanup(func() { _, _ = f.TryKubectl(manifests("one", "small", "true"), "delete", "--wait=false", "-f", "-") })
	t.Cleanup(f.DeletePools)
	reasons := []v1beta1.DriftReason{v1beta1.DriftBootImage, v1beta1.DriftClass, v1beta1.DriftProfile}
	createDeployment(f, "eager", 1, v1beta1.MachineSpec{ClassName: name}, func(d *v1beta1.MachineDeploymentSpec) { d.Strategy.ReplaceOn = reasons })
	createDeployment(f, "calm", 1, v1beta1.MachineSpec{ClassName: name})
	eager, calm := waitRolledOut(f, "eager")[0], waitRolledOut(f, "calm")[0]

	var seen []string
	for i, changed := range []string{manifests("two", "small", "true"), manifests("two", "large", "true"), manifests("two", "large", "date")} {
		if warned := kubectlWarnings(f, changed, "apply", "-f", "-"); !strings.Contains(warned, "replaces 1 Machines in 1 deployments whose strategy.replaceOn lists "+string(reasons[i])) {
			t.Errorf("%s: the warning is %q", reasons[i], warned)
		}
		seen = append(seen, string(reasons[i]))
		f.WaitMachine(calm.Name, "drift", func(m *v1beta1.Machine) bool {
			return reasonOf(m.Status.Conditions, v1beta1.ConditionDrifted) == strings.Join(seen, ",")
		})
		f.WaitGone(eager.Name)
		eager = waitRolledOut(f, "eager")[0]
	}
	if got := eager.Spec.Provider.Simulated; got.Image != "two" || got.Size != "large" || reasonOf(eager.Status.Conditions, v1beta1.ConditionDrifted) != "" {
		t.Errorf("the last replacement is %+v, with %+v", got, eager.Status.Conditions)
	}

	f.Must(revision.Restart(f.Ctx, f.Remuda.MachineV1beta1(), f.Namespace, "calm", time.Now()))
	f.WaitGone(calm.Name)
	waitRolledOut(f, "calm")
}

const driftSources = `
apiVersion: machine.remuda.io/v1beta1
kind: BootImage
metadata: {name: %[1]s}
spec: {images: [{provider: simulated, image: %[2]s}]}
---
apiVersion: machine.remuda.io/v1beta1
kind: OperatingSystemProfile
metadata: {name: %[1]s}
spec: {extends: ubuntu, preJoinCommands: [%[4]q]}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineClass
metadata: {name: %[1]s}
spec:
  account: simulated
  provider: {simulated: {size: %[3]s}}
  os: {profile: %[1]s, bootImage: %[1]s}
  zones: [{name: a, provider: {simulated: {zone: %[1]s}}}]
  dedicated: true
  allowedNamespaces: {}
`

func TestTheFleetLimitIsSharedByAllDeployments(t *testing.T) {
	f := harness.Serial(t)
	account := f.NewAccount("simulated")
	limit := func(value string) {
		f.Kubectl("patch", "fleetconfig", v1beta1.FleetConfigName, "--type=merge", "-p", `{"spec":{"disruption":{"maxConcurrent":`+value+`}}}`)
	}
	limit("1")
	defer limit("null")
	pools := []string{"one", "two"}
	for _, name := range pools {
		createDeployment(f, name, 2, account.Spec, func(d *v1beta1.MachineDeploymentSpec) {
			d.Strategy.RollingUpdate = &v1beta1.RollingUpdate{MaxSurge: ptr.To(intstr.FromString("100%"))}
		})
	}
	f.WaitRunning(4)
	release := f.Guests.KeepOut(nil)
	for _, name := range pools {
		editDeployment(f, name, `{"template":{"spec":{"provider":{"simulated":{"size":"small"}}}}}`)
		waitDeployment(f, name, "its turn or its wait", func(d *v1beta1.MachineDeployment) bool {
			return reasonOf(d.Status.Conditions, v1beta1.ConditionProgressing) == map[string]string{"one": "Rolling", "two": "DisruptionLimit"}[name]
		})
	}
	release()
	for _, name := range pools {
		waitRolledOut(f, name)
	}
	if peak := peakInstances(f, account.Cloud); peak != 5 {
		t.Errorf("there were at most %d instances, want 5", peak)
	}
}

func TestRotatingACredentialReplacesNoMachine(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	createDeployment(f, "pool", 1, account.Spec, func(d *v1beta1.MachineDeploymentSpec) {
		d.Strategy.ReplaceOn = []v1beta1.DriftReason{v1beta1.DriftBootImage, v1beta1.DriftClass, v1beta1.DriftProfile}
	})
	first := waitRolledOut(f, "pool")[0]

	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Password: "rotated"}))
	f.Must(account.Cloud.ExpireLogins(f.Ctx))
	f.Kubectl("-n", v1beta1.SystemNamespace, "patch", "secret", account.Name, "-p", `{"stringData":{"password":"rotated"}}`)
	// The second Machine shows that the new credential is in use.
	editDeployment(f, "pool", `{"replicas":2}`)
	if names := machineNames(waitRolledOut(f, "pool")); !slices.Contains(names, first.Name) || peakInstances(f, account.Cloud) != 2 {
		t.Errorf("%s became %v", first.Name, names)
	}
}
