package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/simulator"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// sites are two vCenters, each with an account of the zone's name, on one stretched network.
type sites struct {
	*harness.Fixture
	vCenters map[string]simulator.VCenter
	// replicas is what the pool is scaled to, and 0 while its budgets do not apply.
	replicas atomic.Int32
}

const sitesPool = `{apiVersion: machine.remuda.io/v1beta1, kind: MachineDeployment, metadata: {name: workers}, spec: {replicas: 4, hostnameTemplate: "k8s-{zone}-{pool}",
  zones: [{name: a}, {name: b, account: b}], template: {spec: {account: a, provider: {vsphere: {datacenter: DC0, cluster: DC0_C0, template: ubuntu-template, networks: [{name: VM Network, ipPools: [lan]}]}}}}}}`

func TestAPoolAndAControlPlaneSpanTwoVCenters(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("NOT TESTED: the members need several loopback addresses")
	}
	t.Parallel()
	s := startSites(harness.Private(t, sandbox.Options{}))
	system := s.In(t, v1beta1.SystemNamespace)
	s.Apply(`{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: lan}, spec: {account: a, otherAccounts: [b], subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.21]}}`)
	stopWatching := s.watch()
	s.Apply(sitesPool)
	c := s.adoptControlPlane(system)
	s.waitSpread(s.Fixture, "aabb")
	s.replicas.Store(4)

	if _, err := s.TryPlugin("evacuate", "b", "--zone", "bb"); err == nil || !strings.Contains(err.Error(), "[DC0_C0 b]") {
		t.Errorf("evacuating a mistyped zone returned %v", err)
	}
	progress, err := s.TryPlugin("evacuate", "b", "--zone", "b", "--timeout=4m")
	if err != nil || !strings.Contains(progress, "3 Machines are leaving") || !strings.Contains(progress, "has no Machines") {
		t.Fatalf("the evacuation returned %v after:\n%s", err, progress)
	}
	s.waitSpread(s.Fixture, "aaaa")
	s.waitSpread(system, "aaa")
	c.etcd.verify()

	s.Kubectl("patch", "raccount", "b", "--type=merge", "-p", `{"spec":{"cordonedZones":null}}`)
	s.waitSpread(system, "aab")
	s.waitSpread(s.Fixture, "aaaa")
	_, err = s.TryPlugin("rollout", "rebalance", "--all")
	s.Must(err)
	before := s.waitSpread(s.Fixture, "aabb")
	c.wait(v1beta1.ConditionProgressing, v1beta1.ReasonRolloutComplete)

	s.Must(s.Sandbox.Processes.Signal(sandbox.VCSim, syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { s.Must(s.Sandbox.Processes.Signal(sandbox.VCSim, syscall.SIGCONT)) })
	t.Cleanup(thaw)
	harness.Within(t, 4*time.Minute, "the frozen vCenter's account to say so", func() error {
		account, err := s.Remuda.MachineV1beta1().CloudAccounts().Get(s.Ctx, "a", metav1.GetOptions{})
		if time.Sleep(time.Second); err == nil && meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady) {
			return errors.New("it is Ready")
		}
		return err
	})
	s.replicas.Store(0)
	s.Kubectl("scale", "rmd", "workers", "--replicas=6")
	s.waitSpread(s.Fixture, "aabbbb")
	thaw()
	s.Kubectl("wait", "raccount/a", "--for=condition=Ready", "--timeout=2m")
	s.WaitObserved()
	after := s.waitSpread(s.Fixture, "aabbbb")
	if lost := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) }); len(lost) > 0 || !strings.HasPrefix(after[0], "k8s-a-workers-") {
		t.Errorf("the Machines are %v, and %v have gone", after, lost)
	}
	c.etcd.verify()

	s.Kubectl("delete", "rmd", "workers")
	s.WaitRunning(0)
	stopWatching()
	left := s.waitSpread(system, "aab")
	var vms []string
	for _, vCenter := range s.vCenters {
		listed, err := vCenter.VMs(s.Ctx)
		s.Must(err)
		for _, vm := range listed {
			vms = append(vms, vm.Name)
		}
	}
	if claims := claimsOf(s.Fixture, "lan"); len(vms) != len(left) || len(claims) != len(left) {
		t.Errorf("beside %v there are the VMs %v and the claims %v", left, vms, claims)
	}
}

func startSites(f *harness.Fixture) *sites {
	control := fmt.Sprint("127.0.0.1:", testenv.FreePort(f.T))
	f.Must(f.Sandbox.RunComponent("vcsim-b", sandbox.VCSim, "--data-dir="+f.Sandbox.Path("clouds", "vcsim-b"), fmt.Sprint("--port=", testenv.FreePort(f.T)), "--control-address="+control))
	s := &sites{Fixture: f, vCenters: map[string]simulator.VCenter{"a": f.Sandbox.VCenter(), "b": {Client: simulator.Client(control)}}}
	f.Guests.Follow(s.vCenters["b"])
	for name, vCenter := range s.vCenters {
		var login simulator.Login
		f.Eventually("the vCenter "+name, func() (err error) {
			login, err = vCenter.Login(f.Ctx)
			return err
		})
		account, secret, err := f.Sandbox.Account(f.Ctx, name, "vsphere")
		f.Must(err)
		account.Spec.Endpoint, account.Spec.CABundle, account.Spec.Limits.ListInterval = login.URL, login.CABundle, &v1beta1.Duration{Duration: time.Second}
		secret.Data = map[string][]byte{"username": []byte(login.Username), "password": []byte(login.Password)}
		f.Must(f.Sandbox.Apply(f.Ctx, secret, account))
		f.Kubectl("wait", "raccount/"+name, "--for=condition=Ready", "--timeout=1m")
	}
	return s
}

// adoptControlPlane activates the set that Remuda generates, as it is.
func (s *sites) adoptControlPlane(system *harness.Fixture) controlPlane {
	c, etcd := controlPlane{Fixture: system}, newStacked(system, harness.Account{})
	c.Apply(fmt.Sprintf(kubeadmConfig, c.Sandbox.Address(sandbox.KubeAPIServer)), "-n", metav1.NamespaceSystem)
	c.Apply(kubeadmAddons, "-n", metav1.NamespaceSystem)
	for i, zone := range []string{"a", "b", "a"} {
		spec := c.VSphereSpec()
		spec.Account, spec.Zone, spec.Deletion.Instance, spec.Provider.VSphere.Networks = zone, zone, v1beta1.InstanceRelease, networkWithPools("lan")
		c.CreateMachine(fmt.Sprint("first-", i), spec)
		c.WaitRunning(i + 1)
	}
	c.etcd = newQuorumChecker(etcd)
	released := c.ListMachines()
	c.Kubectl("delete", "machines", "--all")
	for _, m := range released {
		m.Spec.Role, m.Spec.Deletion.Instance = v1beta1.RoleControlPlane, ""
		c.CreateMachine(m.Name, m.Spec)
	}
	c.wait(v1beta1.ConditionDegraded, v1beta1.ReasonKubeadmUnusable)
	c.Must(c.Sandbox.Apply(c.Ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "pki"}, Data: c.etcd.pki}))
	c.Must(c.patch(`spec: {state: Active, kubeadm: {pkiSecretRef: {name: pki}}}`))
	c.wait(v1beta1.ConditionProgressing, v1beta1.ReasonRolloutComplete)
	if names := s.waitSpread(c.Fixture, "aab"); !slices.Equal(names, []string{"first-0", "first-1", "first-2"}) {
		s.T.Fatalf("activating the generated set has left %v", names)
	}
	return c
}

// waitSpread waits until a namespace has only usable Machines, in these zones, and returns their names.
func (s *sites) waitSpread(f *harness.Fixture, want string) (names []string) {
	s.T.Helper()
	f.Eventually("Machines in "+want, func() error {
		var zones []string
		names = nil
		for _, m := range f.ListMachines() {
			if !disruption.Available(&m, 0, time.Now()) || m.Spec.Account != m.Labels[v1beta1.ZoneLabel] {
				return fmt.Errorf("%s of the account %s is %s in %s", m.Name, m.Spec.Account, m.Phase(), m.Labels[v1beta1.ZoneLabel])
			}
			names, zones = append(names, m.Name), append(zones, m.Spec.Zone)
		}
		if slices.Sort(zones); strings.Join(zones, "") != want {
			return fmt.Errorf("they are in %v", zones)
		}
		return nil
	})
	return names
}

// addresses returns those of each VM in the vCenters that answer.
func (s *sites) addresses(ctx context.Context) map[string][]string {
	addresses := map[string][]string{}
	for _, vCenter := range s.vCenters {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		vms, _ := vCenter.VMs(ctx)
		cancel()
		for _, vm := range vms {
			addresses[vm.Name] = vm.Addresses
		}
	}
	return addresses
}

// watch fails the test once two VMs have one address, a Machine is taken for gone, or the pool breaks a budget.
func (s *sites) watch() (stop func()) {
	ctx, cancel := context.WithCancel(s.Ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if fault := s.fault(ctx); fault != "" {
				s.T.Error(fault)
				cancel()
			}
		}, 200*time.Millisecond)
	})
	stop = func() {
		cancel()
		watching.Wait()
	}
	s.T.Cleanup(stop)
	return stop
}

func (s *sites) fault(ctx context.Context) string {
	replicas := int(s.replicas.Load())
	list, err := s.Machines().List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	available := 0
	for _, m := range list.Items {
		if m.Status.FailureReason != "" {
			return m.Name + " has failed: " + m.Status.FailureMessage
		}
		if disruption.Available(&m, 0, time.Now()) {
			available++
		}
	}
	if replicas > 0 && replicas == int(s.replicas.Load()) && (available < replicas || len(list.Items) > replicas+1) {
		return fmt.Sprintf("%d of %d Machines are available, for %d replicas", available, len(list.Items), replicas)
	}
	vms := s.addresses(ctx)
	if all := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(vms))...))); len(slices.Compact(slices.Clone(all))) < len(all) {
		return fmt.Sprint("an address is doubled: ", vms)
	}
	return ""
}
