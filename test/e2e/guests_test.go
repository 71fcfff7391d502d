package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAGuestJoinsRunsPodsAndFollowsItsInstance(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	var booted atomic.Bool
	release := f.Guests.KeepOut(func(*v1beta1.Machine) bool {
		booted.Store(true)
		return true
	})
	stopped := make(chan struct{})
	f.Guests.OnBoot(func(ctx context.Context, _ *v1beta1.Machine, _ map[string][]byte) error {
		context.AfterFunc(ctx, func() { close(stopped) })
		return nil
	})
	f.CreateSet("pool", 1, account.Spec)
	provisioned := func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseProvisioned }
	f.WaitMachines(1, "provisioned, and its guest booted", func(m *v1beta1.Machine) bool { return provisioned(m) && booted.Load() })
	f.WaitObserved()
	f.Consistently(time.Second, "staying out", func() error {
		if !provisioned(&f.ListMachines()[0]) {
			return errors.New("it joined")
		}
		return nil
	})
	release()
	machine := f.WaitRunning(1)[0]
	node := machine.Spec.InstanceName
	if version := f.Kubectl("get", "node", node, "-o", "jsonpath={.status.nodeInfo.kubeletVersion}"); version != "v"+machine.Spec.KubernetesVersion {
		t.Errorf("the kubelet is %q, want %s", version, machine.Spec.KubernetesVersion)
	}

	_, err := f.Kube.CoreV1().Pods(f.Namespace).Create(f.Ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{corev1.LabelHostname: node},
			Containers:   []corev1.Container{{Name: "app", Image: "app"}},
		},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.Kubectl("wait", "pod/app", "--for=condition=Ready", "--timeout=100s")
	f.Kubectl("delete", "pod", "app")

	waitReady := func(want metav1.ConditionStatus) {
		t.Helper()
		f.WaitMachine(machine.Name, fmt.Sprint("Ready=", want), func(m *v1beta1.Machine) bool {
			return meta.IsStatusConditionPresentAndEqual(m.Status.Conditions, v1beta1.ConditionReady, want)
		})
	}
	f.Guests.SetReady(node, false)
	waitReady(metav1.ConditionFalse)
	f.Guests.SetReady(node, true)
	waitReady(metav1.ConditionTrue)
	f.Guests.Silence(node)
	waitReady(metav1.ConditionUnknown)
	f.Guests.Resume(node)
	waitReady(metav1.ConditionTrue)

	f.Scale("pool", 0)
	f.WaitRunning(0)
	select {
	case <-stopped:
	case <-time.After(harness.Timeout):
		t.Error("the simulated kubelet outlived its instance")
	}
}
