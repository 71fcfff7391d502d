package e2e

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/node/kubeadm"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// TestControlPlane takes one control plane through its life. Each part starts where the last one ended,
// and throughout a quorumChecker writes to its etcd and checks its quorum.
func TestControlPlane(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("NOT TESTED: the members need several loopback addresses")
	}
	t.Parallel()
	f := harness.Private(t, sandbox.Options{}).In(t, v1beta1.SystemNamespace)
	s := newStacked(f, f.NewAccount("simulated"))
	s.install()
	w := newQuorumChecker(s)
	for _, part := range []struct {
		name string
		run  func(controlPlane)
	}{
		{"AdoptionAndActivation", controlPlane.activate},
		{"Upgrade", controlPlane.upgrade},
		{"AnUpgradeThatIsTakenBack", controlPlane.takeBack},
		{"ControllerKilledAtEachStep", controlPlane.killAtEachStep},
		{"ReplacementNeverJoins", controlPlane.neverJoin},
		{"TwoDeadAndThenOne", controlPlane.die},
		{"HealthCheckRemediatesOneAtATime", controlPlane.remediate},
		{"DeleteAll", controlPlane.deleteAll},
		{"DeletingTheSetLeavesItsMachines", controlPlane.deleteSet},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.run(controlPlane{f.In(t, f.Namespace), w}) }) {
			t.Fatalf("etcd is %+v\n%s", w.view(), f.Kubectl("get", "cpms,machines,events"))
		}
		w.verify()
	}
}

// controlPlane is one part's view of the test.
type controlPlane struct {
	*harness.Fixture
	etcd *quorumChecker
}

// install brings up a control plane as workers, whose instances stay when they are deleted, ready to be adopted.
func (s *stacked) install() {
	s.Apply(fmt.Sprintf(kubeadmConfig, s.Sandbox.Address(sandbox.KubeAPIServer)), "-n", metav1.NamespaceSystem)
	s.Apply(kubeadmAddons, "-n", metav1.NamespaceSystem)
	for i, zone := range []string{"b", "c", "a"} {
		spec := *s.account.Spec.DeepCopy()
		spec.KubernetesVersion, spec.Deletion.Instance = "1.33.4", v1beta1.InstanceRelease
		spec.Provider.Simulated = &v1beta1.SimulatedSpec{Zone: zone, LoadBalancers: []string{"api"}}
		s.CreateMachine(fmt.Sprint("first-", i), spec)
		s.WaitRunning(i + 1)
	}
}

func (c controlPlane) patch(text string) error {
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		_, err = c.Remuda.MachineV1beta1().ControlPlaneMachineSets(c.Namespace).Patch(c.Ctx, "cluster", types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func (c controlPlane) setImage(image string) {
	c.T.Helper()
	c.Must(c.patch(`spec: {template: {spec: {provider: {simulated: {image: ` + image + `}}}}}`))
}

// wait waits until a condition of the set, at its latest generation, has a reason.
func (c controlPlane) wait(conditionType, reason string) (set *v1beta1.ControlPlaneMachineSet) {
	c.T.Helper()
	c.Eventually(conditionType+" to be "+reason, func() (err error) {
		if set, err = c.Remuda.MachineV1beta1().ControlPlaneMachineSets(c.Namespace).Get(c.Ctx, "cluster", metav1.GetOptions{}); err != nil {
			return err
		}
		if found := meta.FindStatusCondition(set.Status.Conditions, conditionType); found == nil || found.Reason != reason || found.ObservedGeneration != set.Generation {
			return fmt.Errorf("the status is %+v", set.Status)
		}
		return nil
	})
	return set
}

// settle waits for three ready Machines, one at each index and in its zone, of which none is among the old.
func (c controlPlane) settle(old ...v1beta1.Machine) []v1beta1.Machine {
	c.T.Helper()
	for _, m := range old {
		c.WaitGone(m.Name)
	}
	status := c.wait(v1beta1.ConditionProgressing, v1beta1.ReasonRolloutComplete).Status
	machines := c.WaitRunning(3)
	slices.SortFunc(machines, func(a, b v1beta1.Machine) int {
		return strings.Compare(a.Labels[v1beta1.ControlPlaneIndexLabel], b.Labels[v1beta1.ControlPlaneIndexLabel])
	})
	view, zones := c.etcd.view(), ""
	for _, m := range machines {
		instance, err := c.etcd.instance(m.Spec.InstanceName)
		c.Must(err)
		if zones += instance.Zone; !slices.Contains(view.up, instance.Name) || len(instance.LoadBalancers) != 1 || len(m.OwnerReferences) > 0 {
			c.T.Errorf("%s has the load balancers %v and the owners %v, and etcd is %+v", m.Name, instance.LoadBalancers, m.OwnerReferences, view)
		}
	}
	if zones != "bca" || len(view.voters) != 3 || view.learners > 0 || status.UpdatedReplicas != 3 {
		c.T.Fatalf("the indexes are in %s, etcd is %+v, and the status %+v", zones, view, status)
	}
	return machines
}

// still checks that neither the cloud nor etcd changes, once the controllers have looked and for as long as they take to look again.
func (c controlPlane) still() {
	c.T.Helper()
	events, voters, machines := len(c.etcd.events()), c.etcd.view().voters, len(c.ListMachines())
	c.WaitObserved()
	c.Consistently(3*time.Second, "nothing changing", func() error {
		if now := c.etcd.events(); len(now) != events || !slices.Equal(c.etcd.view().voters, voters) || len(c.ListMachines()) != machines {
			return fmt.Errorf("the cloud saw %+v, and etcd is %+v", now[events:], c.etcd.view())
		}
		return nil
	})
}

func (c controlPlane) waitEtcd(what string, isTrue func(etcdView) bool) {
	c.T.Helper()
	c.Eventually(what, func() error {
		if view := c.etcd.view(); !isTrue(view) {
			return fmt.Errorf("etcd is %+v", view)
		}
		return nil
	})
}

func (c controlPlane) waitCondition(name, conditionType, text string) {
	c.T.Helper()
	c.WaitMachine(name, conditionType+" to say "+text, func(m *v1beta1.Machine) bool {
		found := meta.FindStatusCondition(m.Status.Conditions, conditionType)
		return found != nil && strings.Contains(found.Reason+": "+found.Message, text)
	})
}

func (c controlPlane) newcomer(old []v1beta1.Machine) v1beta1.Machine {
	c.T.Helper()
	machines := c.WaitMachines(4, "one of them new", func(*v1beta1.Machine) bool { return true })
	return slices.DeleteFunc(machines, func(m v1beta1.Machine) bool {
		return slices.ContainsFunc(old, func(other v1beta1.Machine) bool { return other.UID == m.UID })
	})[0]
}

func (c controlPlane) activate() {
	released := c.ListMachines()
	c.Kubectl("delete", "machines", "--all")
	for _, m := range released {
		m.Spec.Role, m.Spec.Deletion.Instance = v1beta1.RoleControlPlane, ""
		c.CreateMachine(m.Name, m.Spec)
	}
	if set := c.wait(v1beta1.ConditionDegraded, "KubeadmUnusable"); set.Spec.State != v1beta1.ControlPlaneInactive || len(set.Spec.Zones) != 3 {
		c.T.Fatalf("the generated set is %+v", set.Spec)
	}
	c.Must(c.Sandbox.Apply(c.Ctx,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "pki"}, Data: c.etcd.pki},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "files"}, Data: map[string][]byte{"vip": []byte("kind: Pod")}}))
	c.Must(c.patch(`spec: {kubeadm: {pkiSecretRef: {name: pki}, extraFiles: [{path: /etc/kubernetes/manifests/vip.yaml, secretRef: {name: files}, key: vip}]}}`))

	c.WaitMachines(3, "in the load balancer", func(m *v1beta1.Machine) bool {
		return meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionLoadBalanced)
	})
	c.Must(c.patch(`spec: {template: {spec: {kubernetesVersion: 1.35.0}}}`))
	c.wait(v1beta1.ConditionDegraded, "VersionSkew")
	c.Must(c.patch(`spec: {template: {spec: {kubernetesVersion: 1.34.3}}}`))
	if status := c.wait(v1beta1.ConditionDegraded, "AsExpected").Status; status.ReadyReplicas != 3 || status.UpdatedReplicas != 0 {
		c.T.Errorf("the Inactive set reports %+v", status)
	}
	c.WaitMachines(3, "untouched", func(m *v1beta1.Machine) bool { return m.Labels[v1beta1.ControlPlaneSetLabel] == "" })
	c.Must(c.patch(fmt.Sprintf(`spec: {state: Active, strategy: {maintenanceWindows: [{schedule: "0 %d * * *", duration: 1h}]}}`, (time.Now().UTC().Hour()+12)%24)))
	c.wait(v1beta1.ConditionProgressing, "OutsideWindow")
	if _, err := c.TryKubectl("", "scale", "cpms", "cluster", "--replicas=5"); err == nil {
		c.T.Error("the set can be scaled")
	}
}

func (c controlPlane) upgrade() {
	old := c.ListMachines()
	if config, err := kubeadm.ReadConfig(c.Ctx, c.Kube); err != nil || config.Version != "1.33.4" || len(old) != 3 {
		c.T.Fatalf("before the window there are %d Machines, and kubeadm-config is %+v, %v", len(old), config, err)
	}
	boot := c.etcd.stopAt(atBoot)
	c.Must(c.patch(`spec: {strategy: {maintenanceWindows: null}}`))
	name := c.newcomer(old).Spec.InstanceName
	c.waitEtcd("the new machine to boot", func(etcdView) bool { return c.etcd.member(name).files != nil })
	files := c.etcd.member(name).files
	if got := string(files["/etc/kubernetes/manifests/vip.yaml"]); got != "kind: Pod" {
		c.T.Errorf("the extra file is %q, among %v", got, slices.Sorted(maps.Keys(files)))
	}
	c.etcd.checkKeysStaySecret(files)
	c.T.Run("RealKubeadm", func(t *testing.T) { c.etcd.checkRealKubeadm(t, files, "1.34.3") })
	if images := c.addonImages(); images != "images.example/kube-proxy:v1.33.4 images.example/coredns:v1.12.0" {
		c.T.Errorf("ahead of the control plane, the add-ons have the images %s", images)
	}
	boot()
	c.settle(old...)
	c.Kubectl("wait", "cpms/cluster", "--for=jsonpath={.status.addonsVersion}=1.34.3", "--timeout=1m")
	c.T.Run("AddonsAsKubeadmWouldHaveThem", func(t *testing.T) { checkAddonImages(t, c.addonImages(), "1.34.3") })
	if allowed := c.Kubectl("auth", "can-i", "get", "nodes", "--subresource=proxy", "--all-namespaces", "--as=kube-apiserver-kubelet-client"); strings.TrimSpace(allowed) != "yes" {
		c.T.Errorf("may the API server reach kubelets without a group? %s", allowed)
	}
	c.Eventually("the upload to be deleted with the last token", func() error {
		if _, err := c.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(c.Ctx, kubeadm.CertsSecretName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	})
}

func (c controlPlane) addonImages() string {
	return c.Kubectl("get", "daemonset/kube-proxy", "deployment/coredns", "-n", metav1.NamespaceSystem, "-o", "jsonpath={.items[*].spec.template.spec.containers[0].image}")
}

func (c controlPlane) takeBack() {
	old := c.settle()
	waitConfig := func(version string) {
		c.Eventually("kubeadm-config to have "+version, func() error {
			if config, err := kubeadm.ReadConfig(c.Ctx, c.Kube); err != nil || config.Version != version {
				return errors.Join(fmt.Errorf("it is %+v", config), err)
			}
			return nil
		})
	}
	boot := c.etcd.stopAt(atBoot)
	defer boot()
	c.Must(c.patch(`spec: {template: {spec: {kubernetesVersion: 1.35.0}}}`))
	attempt := c.newcomer(old)
	waitConfig("1.35.0")
	c.Must(c.patch(`spec: {template: {spec: {kubernetesVersion: 1.34.3}}}`))
	c.settle(attempt)
	waitConfig("1.34.3")
}

const hangingPod = `
apiVersion: v1
kind: Pod
metadata: {name: hangs, annotations: {%s: %s}}
spec: {nodeName: %s, containers: [{name: c, image: c}]}`

func (c controlPlane) killAtEachStep() {
	old := c.settle()
	leaving, instance := old[0].Name, old[0].Spec.InstanceName
	kill := func() { c.Kill(sandbox.ControllerManager) }
	wantBalanced := func(name string, want bool) {
		if found, err := c.etcd.instance(name); err != nil || (len(found.LoadBalancers) > 0) != want {
			c.T.Errorf("%s is in the load balancers %v, %v", name, found.LoadBalancers, err)
		}
	}
	c.Apply(fmt.Sprintf(hangingPod, guest.PodAnnotation, guest.PodHangs, instance))
	c.Kubectl("patch", "machine", leaving, "--type=merge", "-p", `{"spec": {"lifecycleHooks": {"preTerminate": [{"name": "test", "owner": "test"}]}}}`)
	c.Must(c.etcd.account.Cloud.Set(c.Ctx, simulated.Settings{CreateDelay: time.Second, DeleteDelay: time.Second}))
	learner, voter := c.etcd.stopAt(atLearner), c.etcd.stopAt(atVoter)

	c.setImage("second")
	joining := c.newcomer(old)
	kill()
	c.waitEtcd("a learner", func(view etcdView) bool { return view.learners == 1 })
	kill()
	learner()
	c.waitCondition(joining.Name, v1beta1.ConditionLoadBalanced, "kube-apiserver pod is not ready")
	wantBalanced(joining.Spec.InstanceName, false)
	kill()
	voter()
	c.waitCondition(leaving, v1beta1.ConditionDeleting, "Draining")
	kill()
	wantBalanced(instance, true)
	c.Kubectl("annotate", "pod", "hangs", guest.PodAnnotation+"-")
	c.waitCondition(leaving, v1beta1.ConditionDeleting, "PreTerminateHook")
	kill()
	c.waitEtcd("the old member to lead", func(view etcdView) bool {
		if leader := c.etcd.member(view.leader).kv; leader != nil && view.leader != instance {
			_, _ = leader.MoveLeader(c.Ctx, c.etcd.member(instance).id)
		}
		return view.leader == instance
	})
	c.Kubectl("patch", "machine", leaving, "--type=merge", "-p", `{"spec": {"lifecycleHooks": null}}`)
	c.waitEtcd("the leadership to move", func(view etcdView) bool { return view.leader != instance })
	kill()
	c.waitEtcd("the member to be deleted", func(view etcdView) bool { return !slices.Contains(view.voters, instance) })
	kill()
	c.Must(c.etcd.account.Cloud.Set(c.Ctx, simulated.Settings{}))
	c.settle(old...)
}

func (c controlPlane) neverJoin() {
	old := c.settle()
	c.setImage(neverStartsImage)
	failed := c.newcomer(old)
	c.waitEtcd("a learner", func(view etcdView) bool { return view.learners == 1 })
	c.still()

	// Its successor cannot even be built, so a learner that is listed from now on is a ghost.
	c.Must(c.etcd.account.Cloud.Set(c.Ctx, simulated.Settings{MissingImages: []string{neverStartsImage}}))
	c.Kubectl("delete", "machine", failed.Name, "--wait=false")
	c.wait(v1beta1.ConditionDegraded, "FailedReplacement")
	if view := c.etcd.view(); view.learners > 0 {
		c.T.Errorf("etcd is %+v", view)
	}

	// So is one that no Machine explains.
	c.Must(c.etcd.withVoter(func(client *clientv3.Client) error {
		_, err := client.MemberAddAsLearner(c.Ctx, []string{fmt.Sprintf("http://127.0.0.1:%d", testenv.FreePort(c.T))})
		return err
	}))
	c.setImage("second")
	for i, m := range c.settle() {
		if m.UID != old[i].UID {
			c.T.Errorf("%s was replaced", old[i].Name)
		}
	}
}

func (c controlPlane) power(m v1beta1.Machine, state v1beta1.InstanceState) {
	c.T.Helper()
	c.etcd.lock.Lock()
	c.etcd.crashed = append(c.etcd.crashed, m.Spec.InstanceName)
	c.etcd.lock.Unlock()
	// Kubernetes would take half a minute to notice.
	if c.Guests.SetReady(m.Spec.InstanceName, state == v1beta1.InstanceRunning); state == v1beta1.InstanceStopped {
		c.waitCondition(m.Name, v1beta1.ConditionReady, "NodeNotReady")
	}
	c.Must(c.etcd.account.Cloud.SetState(c.Ctx, m.Spec.ProviderID, state))
}

func (c controlPlane) die() {
	old := c.settle()
	c.power(old[1], v1beta1.InstanceStopped)
	c.power(old[2], v1beta1.InstanceStopped)
	c.waitEtcd("two to be dead", func(view etcdView) bool { return len(view.up) == 1 })
	c.setImage("third")
	c.Kubectl("delete", "machine", old[0].Name, "--wait=false")
	c.wait(v1beta1.ConditionDegraded, "NoQuorum")
	c.waitCondition(old[0].Name, v1beta1.ConditionDeleting, "no quorum")
	c.still()

	c.power(old[1], v1beta1.InstanceRunning)
	c.settle(old...)
}

func (c controlPlane) remediate() {
	old := c.settle()
	c.Apply(fmt.Sprintf(healthCheck, "check", "maxUnhealthy: 100%"))
	c.Guests.SetReady(old[0].Spec.InstanceName, false)
	c.Guests.SetReady(old[1].Spec.InstanceName, false)
	c.Eventually("both to be replaced", func() error {
		unhealthy := slices.DeleteFunc(c.ListMachines(), func(m v1beta1.Machine) bool { return m.UID != old[0].UID && m.UID != old[1].UID })
		if len(unhealthy) == 2 && unhealthy[0].DeletionTimestamp != nil && unhealthy[1].DeletionTimestamp != nil {
			c.T.Fatal("both were deleted at once")
		}
		if len(unhealthy) > 0 {
			return fmt.Errorf("%s is left", unhealthy[0].Name)
		}
		return nil
	})
	c.settle()
	c.Kubectl("delete", "machinehealthcheck", "check")
}

func (c controlPlane) deleteAll() {
	old := c.settle()
	for _, m := range old {
		c.Kubectl("patch", "machine", m.Name, "--type=merge", "-p", `{"spec": {"deletion": {"drain": "Skip"}}}`)
	}
	c.Kubectl("delete", "machines", "--all", "--wait=false")
	c.settle(old...)
}

func (c controlPlane) deleteSet() {
	old := c.settle()
	c.Kubectl("delete", "cpms", "cluster", "--cascade=foreground", "--wait=false")
	c.wait(v1beta1.ConditionProgressing, "Inactive")
	c.WaitMachines(3, "kept and unlabelled", func(m *v1beta1.Machine) bool {
		return m.DeletionTimestamp == nil && m.Labels[v1beta1.ControlPlaneSetLabel] == ""
	})
	c.Kubectl("delete", "machine", old[0].Name, "--wait=false")
	c.waitCondition(old[0].Name, v1beta1.ConditionDeleting, "pkiSecretRef")
}
