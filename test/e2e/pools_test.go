package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func deployments(f *harness.Fixture) typed.MachineDeploymentInterface {
	return f.Remuda.MachineV1beta1().MachineDeployments(f.Namespace)
}

func createDeployment(f *harness.Fixture, name string, replicas int32, spec v1beta1.MachineSpec, edits ...func(*v1beta1.MachineDeploymentSpec)) {
	f.T.Helper()
	d := &v1beta1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Spec.Replicas, d.Spec.Template.Spec = &replicas, spec
	for _, edit := range edits {
		edit(&d.Spec)
	}
	_, err := deployments(f).Create(f.Ctx, d, metav1.CreateOptions{})
	f.Must(err)
}

// editDeployment merges JSON into a deployment's spec.
func editDeployment(f *harness.Fixture, name, format string, args ...any) {
	f.T.Helper()
	_, err := deployments(f).Patch(f.Ctx, name, types.MergePatchType, []byte(`{"spec":`+fmt.Sprintf(format, args...)+`}`), metav1.PatchOptions{})
	f.Must(err)
}

func getDeployment(f *harness.Fixture, name string) *v1beta1.MachineDeployment {
	f.T.Helper()
	return waitDeployment(f, name, "its status", func(*v1beta1.MachineDeployment) bool { return true })
}

// waitDeployment waits until something is true for a deployment whose status describes its spec.
func waitDeployment(f *harness.Fixture, name, what string, isTrue func(*v1beta1.MachineDeployment) bool) (d *v1beta1.MachineDeployment) {
	f.T.Helper()
	f.Eventually(name+": "+what, func() (err error) {
		if d, err = deployments(f).Get(f.Ctx, name, metav1.GetOptions{}); err == nil && (d.Status.ObservedGeneration != d.Generation || !isTrue(d)) {
			return fmt.Errorf("its status is %+v", d.Status)
		}
		return err
	})
	return d
}

// waitRolledOut returns a deployment's Machines once its rollout is done, and no other is left.
func waitRolledOut(f *harness.Fixture, name string) []v1beta1.Machine {
	f.T.Helper()
	waitDeployment(f, name, "the rollout", func(d *v1beta1.MachineDeployment) bool {
		_, done, _ := revision.Status(d)
		return done && d.Status.DeletingReplicas == 0
	})
	return slices.DeleteFunc(f.ListMachines(), func(m v1beta1.Machine) bool { return m.Labels[v1beta1.DeploymentLabel] != name })
}

// waitBlocked waits for the reason of a set's Blocked condition, and returns its message.
func waitBlocked(f *harness.Fixture, name, reason string) (message string) {
	f.T.Helper()
	f.Eventually(name+" to be blocked by "+reason, func() error {
		set, err := f.Sets().Get(f.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if reasonOf(set.Status.Conditions, v1beta1.ConditionBlocked) != reason {
			return fmt.Errorf("its status is %+v", set.Status)
		}
		message = meta.FindStatusCondition(set.Status.Conditions, v1beta1.ConditionBlocked).Message
		return nil
	})
	return message
}

func reasonOf(conditions []metav1.Condition, name string) string {
	if condition := meta.FindStatusCondition(conditions, name); condition != nil {
		return condition.Reason
	}
	return ""
}

func machineNames(machines []v1beta1.Machine) (names []string) {
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return names
}

func countMachinesBy(f *harness.Fixture, key func(*v1beta1.Machine) string) map[string]int {
	counts := map[string]int{}
	for _, m := range f.ListMachines() {
		counts[key(&m)]++
	}
	return counts
}

// wantZoneSizes checks the sizes of the zones that have Machines, smallest first.
func wantZoneSizes(f *harness.Fixture, want ...int) {
	f.T.Helper()
	zones := countMachinesBy(f, func(m *v1beta1.Machine) string { return m.Spec.Zone })
	if !slices.Equal(slices.Sorted(maps.Values(zones)), want) {
		f.T.Errorf("the zones have %v, want %v", zones, want)
	}
}

func wantSizes(f *harness.Fixture, want map[string]int) {
	f.T.Helper()
	if sizes := countMachinesBy(f, func(m *v1beta1.Machine) string { return m.Status.InstanceType }); !maps.Equal(sizes, want) {
		f.T.Errorf("the sizes are %v, want %v", sizes, want)
	}
}

// peakInstances is the most instances that a simulated account has ever had.
func peakInstances(f *harness.Fixture, cloud *simulated.Control) (peak int) {
	f.T.Helper()
	events, err := cloud.Events(f.Ctx)
	f.Must(err)
	for _, event := range events {
		peak = max(peak, event.Live)
	}
	return peak
}

func nodeServes(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func clusterVersion(f *harness.Fixture) *version.Version {
	f.T.Helper()
	info, err := f.Kube.Discovery().ServerVersion()
	f.Must(err)
	return version.MustParseGeneric(info.GitVersion)
}

var replacementWarning = regexp.MustCompile(`(?m)^Warning: changing .*$`)

// kubectlWarnings runs kubectl, and returns its warnings about replacement.
func kubectlWarnings(f *harness.Fixture, stdin string, args ...string) string {
	f.T.Helper()
	command := f.KubectlCommand(f.Ctx, args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	// diff exits with 1 when there is a difference.
	if err != nil && (args[0] != "diff" || command.ProcessState.ExitCode() != 1) {
		f.T.Fatalf("kubectl %v: %v: %s", args, err, output)
	}
	return strings.Join(replacementWarning.FindAllString(string(output), -1), "\n")
}
