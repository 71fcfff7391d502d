package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// machineVerb describes a command that acts on Machines.
type machineVerb struct {
	name, short, long string
	act               machineAction
	// suits gives the command -l and --all, which take the Machines that it is true of.
	suits func(*v1beta1.Machine) bool
	// approve, unless it is nil, has the last word on the Machines that those have picked.
	approve func(machines []*v1beta1.Machine, dryRun bool) error
}

func (p *plugin) machineCommand(verb machineVerb) *cobra.Command {
	var dryRun bool
	var picked selection
	command := &cobra.Command{
		Use: verb.name + " MACHINE|NODE...", Short: verb.short, Long: verb.short + ".\n\n" + verb.long, Args: cobra.MinimumNArgs(1), ValidArgsFunction: p.complete(machineKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			machines, err := p.selectMachines(ctx, &picked, args, verb.suits)
			if err == nil && picked.given() && verb.approve != nil {
				err = verb.approve(machines, dryRun)
			}
			if err != nil {
				return err
			}
			var outcomes []outcome
			for _, m := range machines {
				result, err := verb.act(ctx, m, dryRunOption(dryRun))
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
	if verb.suits != nil {
		picked.addTo(command, "Machines")
	}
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
	var confirmed bool
	command := p.machineCommand(machineVerb{
		name: "reboot", short: "Restart a Machine's instance", long: "The Node is not drained first. A stopped instance is started.",
		act: func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
			_, err := p.remuda.Machines(m.Namespace).Reboot(ctx, m.Name, &v1beta1.RebootRequest{ObjectMeta: exactly(m)}, metav1.CreateOptions{DryRun: dryRun})
			return "reboot requested", err
		},
		suits: func(m *v1beta1.Machine) bool { return m.Spec.ProviderID != "" && m.Phase() != v1beta1.PhaseFailed },
		approve: func(machines []*v1beta1.Machine, dryRun bool) error {
			workers := slices.DeleteFunc(slices.Clone(machines), func(m *v1beta1.Machine) bool { return m.Spec.Role == v1beta1.RoleControlPlane })
			switch {
			case len(machines)-len(workers) > 1:
				return errors.New("rebooting several control-plane Machines at once would cost etcd its quorum; name one at a time")
			case len(machines) == 1, confirmed, dryRun, p.confirm(fmt.Sprintf("Reboot %d machines at once, without a drain?", len(machines))):
				return nil
			}
			return fmt.Errorf("this reboots %d machines at once, without a drain; give --yes to go ahead", len(machines))
		},
	})
	command.Flags().BoolVarP(&confirmed, "yes", "y", false, "Do not ask before rebooting all that -l or --all picks")
	return command
}

// replaceable reports whether anything would create a Machine's replacement.
func replaceable(m *v1beta1.Machine) bool {
	owner := metav1.GetControllerOfNoCopy(m)
	return (owner != nil && setKind.spelt(owner.Kind)) || (m.Spec.Role == v1beta1.RoleControlPlane && m.Labels[v1beta1.ControlPlaneSetLabel] != "")
}

func (p *plugin) replaceCommand() *cobra.Command {
	return p.machineCommand(machineVerb{
		name: "replace", short: "Replace a Machine with a new one", long: "Its pool brings up the new machine before the old one is drained.", suits: replaceable,
		act: func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
			_, err := p.remuda.Machines(m.Namespace).Replace(ctx, m.Name, &v1beta1.ReplaceRequest{ObjectMeta: exactly(m)}, metav1.CreateOptions{DryRun: dryRun})
			return "replacement requested", err
		},
	})
}

func (p *plugin) preserveCommand() *cobra.Command {
	var keep time.Duration
	command := p.machineCommand(machineVerb{
		name: "preserve", short: "Replace a Machine, and keep the drained machine for inspection", long: "Run it again to change the time. With --for 0s the machine is not kept any longer.",
		act: func(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
			request := &v1beta1.PreserveRequest{ObjectMeta: exactly(m), For: v1beta1.Duration{Duration: keep}}
			m, err := p.remuda.Machines(m.Namespace).Preserve(ctx, m.Name, request, metav1.CreateOptions{DryRun: dryRun})
			if err != nil {
				return "", err
			}
			return "preserved until " + m.Status.Preservation.Until.UTC().Format(time.RFC3339), nil
		},
	})
	command.Flags().DurationVar(&keep, "for", 72*time.Hour, "How long from now to keep the machine, at most 720h")
	return command
}

func (p *plugin) removeCommand() *cobra.Command {
	return p.machineCommand(machineVerb{
		name: "remove", short: "Shrink a pool by exactly this Machine", long: "One write lowers the pool's replicas and names the Machine. Repeating it changes nothing.", act: p.remove,
	})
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
