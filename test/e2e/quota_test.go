package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestQuotaIsEnforcedAgainstScalingAndTwentyRequestsAtOnce(t *testing.T) {
	f := harness.New(t)
	const (
		cpu, memory, gpu = "machine.remuda.io/cpu", "machine.remuda.io/memory", "machine.remuda.io/gpu"
		machines, sets   = "count/machines.machine.remuda.io", "count/machinesets.machine.remuda.io"
	)
	class, gpuClass := f.Namespace, f.Namespace+"-gpu"
	team := newTenant(f, "remuda-tenant", tenantMayUse("machineclasses", class, gpuClass), tenantMayUse("cloudaccounts", sandbox.Simulated))
	account := f.NewAccount("simulated")
	for name, size := range map[string]string{class: "small", gpuClass: "gpu"} {
		tenantClass(f, name, v1beta1.MachineClassSpec{Account: account.Name, AllowedNamespaces: tenantSelector(team.Namespace),
			Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{Size: size}}})
	}
	waitUsed := func(want map[corev1.ResourceName]string) {
		t.Helper()
		f.Eventually("the quota's usage", func() error {
			quota, err := f.Kube.CoreV1().ResourceQuotas(team.Namespace).Get(f.Ctx, "machines", metav1.GetOptions{})
			if err != nil {
				return err
			}
			for name, value := range want {
				if used, known := quota.Status.Used[name]; !known || used.String() != value || len(quota.Status.Hard) == 0 {
					return fmt.Errorf("its status is %v", quota.Status)
				}
			}
			return nil
		})
	}
	team.Kubectl("create", "quota", "machines", "--hard", cpu+"=6,"+memory+"=1Ti,"+gpu+"=0,"+machines+"=4,"+sets+"=1")
	waitUsed(map[corev1.ResourceName]string{cpu: "0", memory: "0", gpu: "0", machines: "0", sets: "0"})

	team.rejected("size is not known", tenantManifest("Machine", "name: inline", "account: simulated, provider: {simulated: {}}"), "create", "-f", "-")
	team.rejected(gpu+"=1", tenantManifest("Machine", "name: gpu", "className: "+gpuClass), "create", "-f", "-")

	_, client := f.As(team.Namespace)
	var created atomic.Int32
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() {
			m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{GenerateName: "rush-"}, Spec: v1beta1.MachineSpec{ClassName: class}}
			switch _, err := client.MachineV1beta1().Machines(team.Namespace).Create(f.Ctx, m, metav1.CreateOptions{}); {
			case err == nil:
				created.Add(1)
			case !strings.Contains(err.Error(), "exceeded quota") && !apierrors.IsConflict(err):
				t.Error(err)
			}
		})
	}
	requests.Wait()
	if created.Load() != 3 {
		t.Fatalf("%d Machines of 2 CPUs fitted into 6 CPUs", created.Load())
	}
	waitUsed(map[corev1.ResourceName]string{memory: "12Gi"})
	if described := team.Kubectl("describe", "quota", "--as", team.Namespace); !regexp.MustCompile(memory + `\s+12Gi\s+1Ti`).MatchString(described) {
		t.Errorf("kubectl describe quota shows\n%s", described)
	}

	// The set gets the quota that the Machines leave, and no more.
	team.do(tenantSet("workers", 0, "className: "+class), "create", "-f", "-")
	team.rejected(sets, tenantSet("second", 0, "className: "+class), "create", "-f", "-")
	team.do("", "delete", "machines", "--all")
	waitUsed(map[corev1.ResourceName]string{cpu: "0", memory: "0", machines: "0"})
	team.do("", "scale", "machineset/workers", "--replicas=6")
	tenantWaitBlocked(team.Fixture, "workers", cpu)
	team.WaitRunning(3)

	team.Kubectl("patch", "quota/machines", "-p", `{"spec":{"hard":{"`+cpu+`":"100"}}}`)
	team.WaitRunning(4)
	tenantWaitBlocked(team.Fixture, "workers", machines)
	events, err := account.Cloud.Events(f.Ctx)
	f.Must(err)
	for _, event := range events {
		if event.Live > 4 {
			t.Errorf("the cloud had %d instances at %v", event.Live, event.Time)
		}
	}
}
