package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// selection is -l and --all, which pick the objects of a command in place of their names.
type selection struct {
	selector string
	all      bool
}

// addTo gives a command the flags, and has it take either one of those or names.
func (s *selection) addTo(command *cobra.Command, what string) {
	command.Flags().StringVarP(&s.selector, "selector", "l", "", "Take the "+what+" that this label selector picks")
	command.Flags().BoolVar(&s.all, "all", false, "Take all "+what+" of the namespace")
	command.MarkFlagsMutuallyExclusive("selector", "all")
	command.Args = func(_ *cobra.Command, args []string) error {
		if s.given() == (len(args) > 0) {
			return errors.New("give either names, -l or --all")
		}
		return nil
	}
}

func (s *selection) given() bool { return s.selector != "" || s.all }

func (s *selection) options() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: s.selector}
}

// selectMachines finds all the Machines first, so that one misspelt name stops a command before it has acted. A
// selection leaves out those that are being deleted, and those that do not suit the command.
func (p *plugin) selectMachines(ctx context.Context, s *selection, args []string, suits func(*v1beta1.Machine) bool) (machines []*v1beta1.Machine, err error) {
	for _, argument := range args {
		m, err := p.findMachine(ctx, argument)
		if err != nil {
			return nil, err
		}
		machines = append(machines, m)
	}
	if !s.given() {
		return machines, nil
	}
	list, err := p.remuda.Machines(p.namespace).List(ctx, s.options())
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if m := &list.Items[i]; m.DeletionTimestamp == nil && suits(m) {
			machines = append(machines, m)
		} else if m.DeletionTimestamp == nil {
			p.note("%s/%s is left out, since the request does not apply to it", machineKind.name, m.Name)
		}
	}
	if len(machines) == 0 {
		return nil, fmt.Errorf("no Machine in the namespace %s is selected", p.namespace)
	}
	return machines, nil
}

// selectDeployments returns their names.
func (p *plugin) selectDeployments(ctx context.Context, s *selection, args []string) (names []string, err error) {
	for _, argument := range args {
		_, name, err := p.find(ctx, argument, deploymentKind)
		if err == nil {
			_, err = p.remuda.MachineDeployments(p.namespace).Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if !s.given() {
		return names, nil
	}
	list, err := p.remuda.MachineDeployments(p.namespace).List(ctx, s.options())
	if err != nil {
		return nil, err
	}
	for _, d := range list.Items {
		names = append(names, d.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no MachineDeployment in the namespace %s is selected", p.namespace)
	}
	return names, nil
}
