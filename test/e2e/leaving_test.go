package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// lone is one running Machine in an account of its own.
type lone struct {
	*harness.Fixture
	account harness.Account
	machine v1beta1.Machine
	node    string
}

func newLone(t *testing.T, edits ...func(*v1beta1.MachineSpec)) *lone {
	l := &lone{Fixture: harness.New(t)}
	l.account = l.NewAccount("simulated")
	spec := l.account.Spec
	for _, edit := range edits {
		edit(&spec)
	}
	l.CreateMachine("one", spec)
	l.machine = l.WaitRunning(1)[0]
	l.node = l.machine.Spec.InstanceName
	return l
}

func (l *lone) delete() { l.Must(l.Machines().Delete(l.Ctx, "one", metav1.DeleteOptions{})) }

func (l *lone) patch(patch string) {
	l.T.Helper()
	_, err := l.Machines().Patch(l.Ctx, "one", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	l.Must(err)
}

// waitBlocked waits for a deletion to stand at a step, with the instance still there.
func (l *lone) waitBlocked(reason string, naming ...string) {
	l.T.Helper()
	l.WaitMachine("one", reason, conditionSays(v1beta1.ConditionDeleting, reason, naming...))
	wantInstanceCount(l.Fixture, l.account, 1)
}

func (l *lone) waitAllGone() {
	l.T.Helper()
	l.WaitGone("one")
	wantInstanceCount(l.Fixture, l.account, 0)
	if _, err := l.Kube.CoreV1().Nodes().Get(l.Ctx, l.node, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		l.T.Errorf("the Node outlived its Machine: %v", err)
	}
}

func conditionSays(conditionType, reason string, naming ...string) func(*v1beta1.Machine) bool {
	return func(m *v1beta1.Machine) bool {
		condition := meta.FindStatusCondition(m.Status.Conditions, conditionType)
		if condition == nil || condition.Reason != reason {
			return false
		}
		for _, name := range naming {
			if !strings.Contains(condition.Message, name) {
				return false
			}
		}
		return true
	}
}

func wantInstanceCount(f *harness.Fixture, account harness.Account, want int) []simulated.Instance {
	f.T.Helper()
	instances, err := account.Cloud.Instances(f.Ctx)
	f.Must(err)
	if len(instances) != want {
		f.T.Fatalf("the cloud has %d instances, want %d", len(instances), want)
	}
	return instances
}

func bindPod(f *harness.Fixture, name, node string, edits ...func(*corev1.Pod)) *corev1.Pod {
	f.T.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "app"}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	pod, err := f.Kube.CoreV1().Pods(f.Namespace).Create(f.Ctx, pod, metav1.CreateOptions{})
	f.Must(err)
	return pod
}

// pinPods creates a budget with nothing to spare for the pods of bindPod, and waits until it counts them.
func pinPods(f *harness.Fixture, count int32) (unpin func()) {
	f.T.Helper()
	budgets := f.Kube.PolicyV1().PodDisruptionBudgets(f.Namespace)
	_, err := budgets.Create(f.Ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "strict"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(count)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.Eventually("the budget to count its pods", func() error {
		budget, err := budgets.Get(f.Ctx, "strict", metav1.GetOptions{})
		if err == nil && budget.Status.CurrentHealthy != count {
			return fmt.Errorf("it has %d", budget.Status.CurrentHealthy)
		}
		return err
	})
	return func() { f.Must(budgets.Delete(f.Ctx, "strict", metav1.DeleteOptions{})) }
}

func hangs(pod *corev1.Pod) { pod.Annotations = map[string]string{guest.PodAnnotation: guest.PodHangs} }

func TestDeletionGoesThroughHooksBudgetsAndPodsInOrder(t *testing.T) {
	l := newLone(t, func(spec *v1beta1.MachineSpec) {
		spec.LifecycleHooks.PreDrain = []v1beta1.LifecycleHook{{Name: "move-data", Owner: "storage"}}
		spec.LifecycleHooks.PreTerminate = []v1beta1.LifecycleHook{{Name: "save-logs", Owner: "logging"}}
	})
	bindPod(l.Fixture, "web", l.node, hangs)
	unpin := pinPods(l.Fixture, 1)
	cordoned := func() string { return l.Kubectl("get", "node", l.node, "-o", "jsonpath={.spec.unschedulable}") }

	l.delete()
	l.waitBlocked("PreDrainHook", "move-data", "storage")
	if cordoned() == "true" {
		t.Error("the Node was cordoned before the pre-drain hook had gone")
	}
	l.patch(`{"spec":{"lifecycleHooks":{"preDrain":null}}}`)
	l.waitBlocked("EvictionBlocked", l.Namespace+"/web", "strict")
	if cordoned() != "true" {
		t.Error("the Node was not cordoned")
	}
	unpin()
	l.waitBlocked("Draining", l.Namespace+"/web")
	l.Kubectl("annotate", "pod", "web", guest.PodAnnotation+"-")
	l.waitBlocked("PreTerminateHook", "save-logs")
	l.patch(`{"spec":{"lifecycleHooks":null}}`)
	l.waitAllGone()
}

func TestADrainTimeoutSetDuringTheDrainEndsIt(t *testing.T) {
	l := newLone(t)
	bindPod(l.Fixture, "web", l.node)
	pinPods(l.Fixture, 1)
	l.delete()
	l.waitBlocked("EvictionBlocked")
	l.patch(`{"spec":{"deletion":{"drainTimeout":"2s"}}}`)
	l.waitAllGone()
}

func TestAnUnreachableNodeKeepsItsBudgetsUntilTheCloudSaysItIsOff(t *testing.T) {
	l := newLone(t)
	bindPod(l.Fixture, "web", l.node)
	pinPods(l.Fixture, 1)
	l.Guests.Silence(l.node)
	l.WaitMachine("one", "unreachable", func(m *v1beta1.Machine) bool {
		return meta.IsStatusConditionPresentAndEqual(m.Status.Conditions, v1beta1.ConditionReady, metav1.ConditionUnknown)
	})
	// Kubernetes would evict the pod for free between marking it as not ready and counting it again.
	l.Kubectl("wait", "pdb/strict", "--for=jsonpath={.status.currentHealthy}=0", "--timeout=100s")
	l.delete()
	l.waitBlocked("EvictionBlocked", "strict")
	l.Must(l.account.Cloud.SetState(l.Ctx, l.machine.Spec.ProviderID, v1beta1.InstanceStopped))
	l.waitAllGone()
}

func TestPodsThatNoKubeletWillStopDoNotHoldUpADrain(t *testing.T) {
	l := newLone(t)
	bindPod(l.Fixture, "web", l.node)
	l.Kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=100s")
	l.Guests.Silence(l.node)
	l.delete()
	l.waitAllGone()
}

func TestADrainDoesNotChaseAPodThatHasMoved(t *testing.T) {
	l := newLone(t)
	l.CreateMachine("other", l.account.Spec)
	other := l.WaitRunning(2)[1]
	bindPod(l.Fixture, "db-0", l.node)
	pinPods(l.Fixture, 1)
	l.delete()
	l.WaitMachine("one", "blocked", conditionSays(v1beta1.ConditionDeleting, "EvictionBlocked", "db-0"))

	l.Must(l.Kube.CoreV1().Pods(l.Namespace).Delete(l.Ctx, "db-0", *metav1.NewDeleteOptions(0)))
	moved := bindPod(l.Fixture, "db-0", other.Spec.InstanceName)
	l.WaitGone("one")
	if pod, err := l.Kube.CoreV1().Pods(l.Namespace).Get(l.Ctx, "db-0", metav1.GetOptions{}); err != nil || pod.UID != moved.UID || pod.DeletionTimestamp != nil {
		t.Errorf("the pod was evicted from the other Node: %v", err)
	}
}

func TestANodeThatRegistersDuringADeletionIsRemovedToo(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	f.Guests.KeepOut(nil)
	spec := account.Spec
	spec.LifecycleHooks.PreTerminate = []v1beta1.LifecycleHook{{Name: "pause", Owner: "test"}}
	l := &lone{Fixture: f, account: account, node: f.CreateMachine("one", spec).Spec.InstanceName}
	l.WaitMachine("one", "provisioned", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseProvisioned })
	l.delete()
	l.waitBlocked("PreTerminateHook")

	_, err := f.Kube.CoreV1().Nodes().Create(f.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: l.node}}, metav1.CreateOptions{})
	f.Must(err)
	l.patch(`{"spec":{"lifecycleHooks":null}}`)
	l.waitAllGone()
}

// attachVolume records a CSI volume as attached to the Node, with a claim of the same name.
func (l *lone) attachVolume(claim string) (detach func()) {
	l.T.Helper()
	name := l.Namespace + "-" + claim
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	_, errVolume := l.Kube.CoreV1().PersistentVolumes().Create(l.Ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: l.Namespace, Name: claim},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: name}}},
	}, metav1.CreateOptions{})
	_, errClaim := l.Kube.CoreV1().PersistentVolumeClaims(l.Namespace).Create(l.Ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claim},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	_, errAttachment := l.Kube.StorageV1().VolumeAttachments().Create(l.Ctx, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "disk.example.com", NodeName: l.node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name}},
	}, metav1.CreateOptions{})
	l.Must(errors.Join(errVolume, errClaim, errAttachment))
	return func() { l.Must(l.Kube.StorageV1().VolumeAttachments().Delete(l.Ctx, name, metav1.DeleteOptions{})) }
}

func TestDeletionWaitsForVolumesButNotForADaemonSets(t *testing.T) {
	l := newLone(t)
	detach := l.attachVolume("data")
	l.attachVolume("agent")
	l.Apply(`{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"nodeName": "` + l.node + `", "containers": [{"name": "a", "image": "a"}],
		"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "agent"}}]}}}}`)
	l.Kubectl("wait", "daemonset/agent", "--for=jsonpath={.status.numberReady}=1", "--timeout=100s")
	l.delete()
	l.waitBlocked("WaitingForVolumes", "waiting for "+l.Namespace+"-data to detach")
	detach()
	l.waitAllGone()
}

func TestDeletionDoesNotWaitForADaemonSetsInTreeVolume(t *testing.T) {
	l := newLone(t)
	l.Apply(`{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"nodeName": "` + l.node + `", "containers": [{"name": "a", "image": "a"}],
		"volumes": [{"name": "v", "iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2030-01.com.example:a", "lun": 0}}]}}}}`)
	l.Kubectl("patch", "node", l.node, "--subresource=status", "--type=merge",
		"-p", `{"status":{"volumesAttached":[{"name":"kubernetes.io/iscsi/192.0.2.1:iqn.2030-01.com.example:a:0","devicePath":""}]}}`)
	l.Kubectl("wait", "daemonset/agent", "--for=jsonpath={.status.numberReady}=1", "--timeout=100s")
	if attached := l.Kubectl("get", "node", l.node, "-o", "jsonpath={.status.volumesAttached}"); attached == "" {
		t.Fatal("the Node has lost its volume")
	}
	l.delete()
	l.waitAllGone()
}

func TestADetachTimeoutEndsTheWaitForAVolume(t *testing.T) {
	l := newLone(t)
	l.attachVolume("stuck")
	// By the time a pod has started, the attachment is in the controller-manager's cache.
	bindPod(l.Fixture, "web", l.node)
	l.Kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=100s")
	l.delete()
	l.waitBlocked("WaitingForVolumes", "stuck")
	l.patch(`{"spec":{"deletion":{"volumeDetachTimeout":"2s"}}}`)
	l.waitAllGone()
}

func TestAMachineWhoseImageHasGoneCanBeDeleted(t *testing.T) {
	l := newLone(t, func(spec *v1beta1.MachineSpec) { spec.Provider.Simulated = &v1beta1.SimulatedSpec{Image: "old"} })
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{MissingImages: []string{"old"}}))
	l.delete()
	l.waitAllGone()
}

func TestAReleasedMachineLeavesItsInstanceAndNodeEvenWithTheCloudDown(t *testing.T) {
	l := newLone(t)
	bindPod(l.Fixture, "web", l.node)
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{Unavailable: true}))
	l.WaitMachine("one", "the account to be down", func(*v1beta1.Machine) bool { return !accountReady(l.Fixture, l.account.Name) })
	l.delete()
	l.waitBlocked(v1beta1.ReasonAccountUnavailable, "kubectl remuda release")
	l.patch(`{"spec":{"deletion":{"instance":"Release"}}}`)
	l.WaitGone("one")

	wantInstanceCount(l.Fixture, l.account, 1)
	node, errNode := l.Kube.CoreV1().Nodes().Get(l.Ctx, l.node, metav1.GetOptions{})
	pod, errPod := l.Kube.CoreV1().Pods(l.Namespace).Get(l.Ctx, "web", metav1.GetOptions{})
	l.Must(errors.Join(errNode, errPod))
	if node.Spec.Unschedulable || pod.DeletionTimestamp != nil {
		t.Error("the Node was drained")
	}
	l.Must(errors.Join(l.account.Cloud.Destroy(l.Ctx, l.machine.Spec.ProviderID), l.Kube.CoreV1().Nodes().Delete(l.Ctx, l.node, metav1.DeleteOptions{})))
}

func TestRebootOutlastsThrottlingAndRestartsTheInstanceOnce(t *testing.T) {
	l := newLone(t)
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{Throttle: time.Second}))
	_, err := l.Machines().Reboot(l.Ctx, "one", &v1beta1.RebootRequest{}, metav1.CreateOptions{})
	l.Must(err)
	l.WaitMachine("one", "the reboot to wait", func(m *v1beta1.Machine) bool { return strings.HasPrefix(m.Status.Reboot.Error, "waiting") })
	l.Must(l.account.Cloud.Set(l.Ctx, simulated.Settings{}))
	once := func() error {
		if reboots := wantInstanceCount(l.Fixture, l.account, 1)[0].Reboots; reboots != 1 {
			return fmt.Errorf("%d reboots", reboots)
		}
		return nil
	}
	l.Eventually("a reboot", once)
	l.WaitMachine("one", "the reboot to be on record", func(m *v1beta1.Machine) bool { return m.Status.Reboot.HandledAt != nil })
	l.WaitObserved()
	l.Consistently(2*time.Second, "one reboot", once)
}

func TestAHundredBlockedDrainsDoNotHoldUpACreate(t *testing.T) {
	const blocked = 100
	f := harness.Serial(t)
	account := f.NewAccount("simulated")
	f.CreateSet("old", blocked, account.Spec)
	for _, m := range f.WaitRunning(blocked) {
		bindPod(f, m.Name, m.Spec.InstanceName)
	}
	unpin := pinPods(f, blocked)
	f.Scale("old", 0)
	f.WaitMachines(blocked, "blocked", conditionSays(v1beta1.ConditionDeleting, "EvictionBlocked"))

	// The same account and namespace, so the same queue and workers.
	f.CreateMachine("new", account.Spec)
	f.WaitMachine("new", "running", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseRunning })
	wantInstanceCount(f, account, blocked+1)
	unpin()
	f.WaitRunning(1)
}
