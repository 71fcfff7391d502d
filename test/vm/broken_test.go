package vm

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/lab"
)

// blankImage has nothing to boot.
const blankImage = "blank.qcow2"

func addBlankImage(t *testing.T, l *lab.Lab) {
	path := filepath.Join(t.TempDir(), blankImage)
	if output, err := exec.CommandContext(t.Context(), "qemu-img", "create", "-f", "qcow2", path, "1G").CombinedOutput(); err != nil {
		t.Fatalf("creating a blank image: %v: %s", err, output)
	}
	l.AddImage(blankImage, path)
}

// wantBrokenImageToHarmNothing rolls the deployment out to the blank image, and puts its template back afterwards.
func wantBrokenImageToHarmNothing(f *harness.Fixture, l *lab.Lab, good *v1beta1.Machine) {
	useImage := func(image string, deadline int) {
		f.Kubectl("patch", "machinedeployment", "vms", "--type=merge", "-p",
			fmt.Sprintf(`{"spec": {"progressDeadlineSeconds": %d, "template": {"spec": {"provider": {"libvirt": {"baseVolume": %q}}}}}}`, deadline, image))
	}
	pod, boot := l.WaitWorkload(f, good.Spec.InstanceName)
	useImage(blankImage, 20)

	var broken v1beta1.Machine
	f.Eventually("a VM from the broken image", func() error {
		list, err := f.Remuda.MachineV1beta1().Machines(f.Namespace).List(f.Ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(m v1beta1.Machine) bool { return m.UID != good.UID && m.Status.ProvisionedAt != nil })
		if i < 0 {
			return errors.New("there is none")
		}
		broken = list.Items[i]
		return nil
	})
	f.Kubectl("wait", "machinedeployment/vms", "--timeout=10m", `--for=jsonpath={.status.conditions[?(@.type=="Progressing")].reason}=`+v1beta1.ReasonRevisionFailed)
	f.WaitGone(broken.Name)
	wantNothingLeftOf(f, l, &broken)

	after, bootAfter := l.WaitWorkload(f, good.Spec.InstanceName)
	if after.UID != pod.UID || bootAfter != boot || after.Status.ContainerStatuses[0].ContainerID != pod.Status.ContainerStatuses[0].ContainerID {
		f.T.Errorf("before the rollout, pod %s had %+v; now %s has %+v", pod.Name, pod.Status.ContainerStatuses, after.Name, after.Status.ContainerStatuses)
	}
	if left := f.WaitRunning(1)[0]; left.UID != good.UID || nodeOf(f, good).Spec.Unschedulable {
		f.T.Errorf("the pool has the Machine %s, or has cordoned %s", left.Name, good.Name)
	}
	useImage(good.Spec.Provider.Libvirt.BaseVolume, v1beta1.DefaultProgressDeadlineSeconds)
}
