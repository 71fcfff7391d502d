package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (p *plugin) whyCommand() *cobra.Command {
	return p.withOutput(p.withAllNamespaces(&cobra.Command{
		Use:               "why [NAME]",
		Short:             "Say what a Machine, Node or pool waits for, and what to do",
		Long:              "Say what a Machine, Node or pool waits for, and what to do.\n\nWithout a name, it lists everything that waits.",
		Example:           "  kubectl remuda why workers\n  kubectl remuda why node/workers-x7k2m9qd\n  kubectl remuda why -A",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.complete(deploymentKind, setKind, machineKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			answers, err := p.explainAll(ctx, args)
			switch {
			case err != nil:
				return err
			case len(args) == 1:
				return p.result(answers[0], func() { p.printExplanation(answers[0]) })
			}
			return p.result(answers, func() {
				if len(answers) == 0 {
					p.say("Nothing waits %s.", p.where())
				}
				for i, answer := range answers {
					if i > 0 {
						p.say("")
					}
					p.printExplanation(answer)
				}
			})
		}),
	}))
}

// explainAll explains the object that an argument names, or without one all that wait for something.
func (p *plugin) explainAll(ctx context.Context, args []string) ([]explanation, error) {
	roots, err := p.readRoots(ctx, args)
	answers, access := []explanation{}, map[string]func(permission) bool{}
	for _, root := range roots {
		if answer := explain(root); len(answer.Causes) > 0 || len(args) == 1 {
			if access[root.Namespace] == nil {
				access[root.Namespace] = p.access(ctx, root.Namespace)
			}
			answer.advise(access[root.Namespace])
			answers = append(answers, answer)
		}
	}
	return answers, err
}

// findBranch returns the object that an argument names, with its descendants. A Node stands for its Machine.
func (p *plugin) findBranch(ctx context.Context, argument string) (*branch, error) {
	if p.everywhere {
		return nil, errors.New("give either a name or -A")
	}
	k, name, err := p.find(ctx, argument, machineKind, deploymentKind, setKind, controlPlaneKind, nodeKind)
	if err != nil {
		return nil, err
	}
	if k == machineKind || k == nodeKind {
		m, err := p.findMachine(ctx, k.name+"/"+name)
		if err != nil {
			return nil, err
		}
		return machineBranch(m), nil
	}
	f, err := p.readFleet(ctx, p.namespace)
	if err != nil {
		return nil, err
	}
	if found := descendant(f.tree(), k, name); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("no %s in use is named %q in the namespace %s", k.name, name, p.namespace)
}

// explanation is what `why -o json` prints.
type explanation struct {
	Kind      string  `json:"kind"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	State     string  `json:"state"`
	Causes    []cause `json:"causes"`

	tone tone
}

// cause is a wait of the object itself, or one that some of its Machines share.
type cause struct {
	wait
	Machines []string `json:"machines,omitempty"`
}

func explain(root *branch) explanation {
	answer := explanation{Kind: root.Kind, Namespace: root.Namespace, Name: root.Name, State: root.State, Causes: []cause{}, tone: root.tone()}
	for _, w := range root.Waits {
		answer.Causes = append(answer.Causes, cause{wait: w})
	}
	var gather func([]*branch)
	gather = func(branches []*branch) {
		for _, b := range branches {
			gather(b.Children)
			if b.Kind != "Machine" || len(b.Waits) == 0 {
				continue
			}
			i := slices.IndexFunc(answer.Causes, func(c cause) bool { return c.Machines != nil && c.Reason == b.Waits[0].Reason })
			if i < 0 {
				i, answer.Causes = len(answer.Causes), append(answer.Causes, cause{wait: b.Waits[0]})
			}
			answer.Causes[i].Machines = append(answer.Causes[i].Machines, b.Name)
		}
	}
	gather(root.Children)
	slices.SortStableFunc(answer.Causes, func(a, b cause) int { return cmp.Compare(a.distance(), b.distance()) })
	return answer
}

// symptoms follow from other causes, or are the ordinary course of things. The later ones say least.
var symptoms = []string{
	v1beta1.ReasonProgressDeadlineExceeded, v1beta1.ReasonRolling, v1beta1.ReasonScaling, v1beta1.ReasonSurgeLimit, v1beta1.ReasonMachinesUnavailable,
	v1beta1.ReasonSurplusMachines, v1beta1.ReasonWaitingForReplacement,
}

// distance is 0 for a cause that stands by itself.
func (c cause) distance() int {
	if c.condition == v1beta1.ConditionDrifted {
		return len(symptoms) + 1
	}
	return slices.Index(symptoms, c.Reason) + 1
}

func (p *plugin) printExplanation(answer explanation) {
	p.say("%s %s/%s: %s", answer.Kind, answer.Namespace, answer.Name, p.toned(answer.tone, answer.State))
	if len(answer.Causes) == 0 {
		p.say("It waits for nothing.")
	}
	for _, c := range answer.Causes {
		heading := p.toned(waiting, c.Reason)
		switch n := len(c.Machines); {
		case n == 1:
			heading += ", Machine " + c.Machines[0]
		case n > 1:
			heading += fmt.Sprintf(", Machine %s and %d more", c.Machines[0], n-1)
		}
		if !c.Since.IsZero() {
			heading += " (" + age(c.Since) + ")"
		}
		p.say("\n%s\n  %s", heading, strings.ReplaceAll(harmless(c.Message), "\n", "\n  "))
		if c.Advice != "" {
			p.say("  → %s", c.Advice)
		}
	}
}
