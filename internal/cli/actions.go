package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// machineAction acts on one Machine, and says what it did.
type machineAction func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error)

// outcome is an entry of what an action prints with -o.
type outcome struct {
	Namespace string `json:"namespace"`
	Machine   string `json:"machine"`
	Result    string `json:"result"`
	DryRun    bool   `json:"dryRun,omitempty"`
}

// machineCommand finds all the Machines first, so that one misspelt name stops it before it has acted.
func (p *plugin) machineCommand(verb, short, long string, act machineAction) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use: verb + " MACHINE|NODE...", Short: short, Long: short + ".\n\n" + long, Args: cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(machineKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			var machines []*v1beta1.Machine
			for _, argument := range args {
				m, err := p.findMachine(ctx, argument)
				if err != nil {
					return err
				}
				machines = append(machines, m)
			}
			var outcomes []outcome
			for _, m := range machines {
				result, err := act(ctx, m, dryRunOption(dryRun))
				if err != nil {
					return err
				}
				outcomes = append(outcomes, outcome{m.Namespace, m.Name, result, dryRun})
				if p.format == "" {
					p.say("%s/%s %s%s", machineKind.name, m.Name, result, dryRunSuffix(dryRun))
				}
			}
			return p.result(outcomes, func() {})
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "Have the server check the request, and change nothing")
	return p.withOutput(command)
}

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func dryRunSuffix(dryRun bool) string {
	if dryRun {
		return " (dry run)"
	}
	return ""
}

func exactly(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: object.GetName(), UID: object.GetUID()}
}

func (p *plugin) rebootCommand() *cobra.Command {
	return p.machineCommand("reboot", "Restart a Machine's instance", "The Node is not drained first. A stopped instance is started.",
		func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
			_, err := p.remuda.Machines(m.Namespace).Reboot(ctx, m.Name, &v1beta1.RebootRequest{ObjectMeta: exactly(m)}, metav1.CreateOptions{DryRun: dryRun})
			return "reboot requested", err
		})
}

func (p *plugin) replaceCommand() *cobra.Command {
	return p.machineCommand("replace", "Replace a Machine with a new one", "Its pool brings up the new machine before the old one is drained.",
		func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
			_, err := p.remuda.Machines(m.Namespace).Replace(ctx, m.Name, &v1beta1.ReplaceRequest{ObjectMeta: exactly(m)}, metav1.CreateOptions{DryRun: dryRun})
			return "replacement requested", err
		})
}

func (p *plugin) removeCommand() *cobra.Command {
	return p.machineCommand("remove", "Shrink a pool by exactly this Machine", "One write lowers the pool's replicas and names the Machine. Repeating it changes nothing.", p.remove)
}

func (p *plugin) remove(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
	owner := metav1.GetControllerOfNoCopy(m)
	if owner == nil {
		return "", fmt.Errorf("the Machine %s belongs to no set; kubectl delete rma %[1]s removes it", m.Name)
	}
	set, err := p.remuda.MachineSets(m.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	request, options := &v1beta1.RemoveRequest{Machine: m.Name}, metav1.CreateOptions{DryRun: dryRun}
	if deployment := metav1.GetControllerOfNoCopy(set); deployment != nil {
		_, err = p.remuda.MachineDeployments(m.Namespace).Remove(ctx, deployment.Name, request, options)
		return "removed from " + deploymentKind.name + "/" + deployment.Name, err
	}
	_, err = p.remuda.MachineSets(m.Namespace).Remove(ctx, set.Name, request, options)
	return "removed from " + setKind.name + "/" + set.Name, err
}

func (p *plugin) releaseCommand() *cobra.Command {
	return p.machineCommand("release", "Delete a Machine, and leave its instance and Node as they are",
		"A pool creates a new Machine in its place. The instance keeps its tags, so it shows in kubectl remuda orphans.\nIt also ends a deletion that cannot reach its cloud.", p.release)
}

func (p *plugin) release(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
	machines := p.remuda.Machines(m.Namespace)
	// A Machine whose delete is rejected must not be left saying Release.
	if err := machines.Delete(ctx, m.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return "", err
	}
	patch := fmt.Sprintf(`{"metadata":{"uid":%q},"spec":{"deletion":{"instance":%q}}}`, m.UID, v1beta1.InstanceRelease)
	marked, err := machines.Patch(ctx, m.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
	if err != nil || marked.DeletionTimestamp != nil {
		return "released", err
	}
	// The precondition makes sure that what is deleted still says Release.
	err = machines.Delete(ctx, m.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &marked.UID, ResourceVersion: &marked.ResourceVersion}})
	if apierrors.IsConflict(err) && ctx.Err() == nil {
		return p.release(ctx, m, dryRun)
	} else if err != nil && dryRun == nil {
		return "", fmt.Errorf("%w; the Machine now has spec.deletion.instance: Release, so release it again, or unset that", err)
	}
	return "released", err
}
