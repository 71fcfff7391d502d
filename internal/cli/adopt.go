package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type adoption struct {
	name, providerID, class, like, into, file, zone, selector string
	controlPlane, dryRun                                      bool
	timeout                                                   time.Duration
}

func (p *plugin) adoptCommand() *cobra.Command {
	var a adoption
	command := &cobra.Command{
		Use:   "adopt (NODE | PROVIDERID | -l SELECTOR) (--class CLASS | --like POOL|MACHINE | --into POOL | -f FILE)",
		Short: "Create Machines for instances that exist, without disturbing them",
		Long: "Create Machines for instances that exist, without disturbing them.\n\n" +
			"An instance is tagged, and from then on is deleted with its Machine. Without --into, the Machine belongs to no pool.\nAn orphan gets its old key back.",
		Example: "  kubectl remuda adopt -l node-role.kubernetes.io/worker --into machinedeployment/workers\n" +
			"  kubectl remuda adopt cp-1 --control-plane -n remuda-system -f control-plane-machine.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 1) == (a.selector != "") {
				return errors.New("give one Node or providerID, or -l")
			}
			return nil
		},
		ValidArgsFunction: p.complete(nodeKind),
		RunE:              p.connected(func(ctx context.Context, args []string) error { return p.adopt(ctx, strings.Join(args, ""), a) }),
	}
	flags := command.Flags()
	flags.StringVarP(&a.selector, "selector", "l", "", "Take the Nodes that this label selector picks, and that have no Machine")
	flags.StringVar(&a.class, "class", "", "Take account, provider and OS from this MachineClass")
	flags.StringVar(&a.like, "like", "", "Take the spec from this set, deployment or Machine")
	flags.StringVar(&a.into, "into", "", "Join this set or deployment, and raise its replicas unless Remuda is on hold")
	flags.StringVarP(&a.file, "filename", "f", "", "Take the spec from the Machine in this file")
	flags.StringVar(&a.name, "name", "", "Name of the Machine; the default is the Node's or the instance's")
	flags.StringVar(&a.providerID, "provider-id", "", "The instance's providerID, for a Node that has none, or one of another manager's")
	flags.StringVar(&a.zone, "zone", "", "The zone, of the class or the pool, in which the instance is, if its Node does not say")
	flags.BoolVar(&a.controlPlane, "control-plane", false, "It is a control-plane machine")
	flags.BoolVar(&a.dryRun, "dry-run", false, "Have the server check the Machines, and change nothing")
	flags.DurationVar(&a.timeout, "timeout", moveTimeout, "How long --into waits for the instances to be adopted")
	command.MarkFlagsOneRequired("class", "like", "into", "filename")
	command.MarkFlagsMutuallyExclusive("class", "like", "into", "filename")
	command.MarkFlagsMutuallyExclusive("control-plane", "into")
	command.MarkFlagsMutuallyExclusive("selector", "name")
	command.MarkFlagsMutuallyExclusive("selector", "provider-id")
	return p.withOutput(command)
}

// adopt makes all its Machines first, so that one Node that does not fit stops it before it has acted.
func (p *plugin) adopt(ctx context.Context, argument string, a adoption) error {
	model, err := p.modelFor(ctx, a)
	if err != nil {
		return err
	}
	nodes, err := p.nodesToAdopt(ctx, argument, a)
	if err != nil {
		return err
	}
	orphans, err := p.listOrphans(ctx)
	if err != nil {
		return err
	}
	var machines []*v1beta1.Machine
	for _, node := range nodes {
		m, err := model.machineFor(&node, a.zone)
		if err == nil {
			err = a.point(m, &node, argument, model)
		}
		if err != nil {
			return err
		}
		// Another cloud's providerID may end in the same number, so another account's orphan counts only if all of it is the same.
		account := model.accountOf(&m.Spec)
		inReach := slices.DeleteFunc(slices.Clone(orphans), func(o orphan) bool { return o.Account != account && o.ProviderID != m.Spec.ProviderID })
		if i := indexOfInstance(inReach, m.Spec.ProviderID, func(o orphan) string { return o.ProviderID }); i >= 0 {
			m.Spec.Key, m.Spec.InstanceName = inReach[i].Key, cmp.Or(m.Spec.InstanceName, inReach[i].Name)
		}
		if m.Name = cmp.Or(a.name, m.Spec.InstanceName); m.Name == "" {
			return errors.New("give the Machine a --name")
		}
		machines = append(machines, m)
	}
	if a.into == "" {
		err = p.createAdopters(ctx, machines, a.dryRun)
	} else {
		err = p.adoptInto(ctx, model.name, machines, a)
	}
	if err != nil {
		return err
	}
	say := func() {
		for _, m := range machines {
			p.say("%s/%s adopts %s%s", machineKind.name, m.Name, m.Spec.ProviderID, dryRunSuffix(a.dryRun))
		}
	}
	if a.selector == "" && len(machines) == 1 {
		return p.result(machines[0], say)
	}
	return p.result(machines, say)
}

// point has a Machine name its instance.
func (a adoption) point(m *v1beta1.Machine, node *corev1.Node, argument string, model model) (err error) {
	spec := &m.Spec
	spec.Key, spec.InstanceName, spec.ProviderID = "", "", argument
	if a.controlPlane {
		spec.Role = v1beta1.RoleControlPlane
	}
	if _, controlPlane := node.Labels[v1beta1.ControlPlaneRoleLabel]; controlPlane && spec.Role != v1beta1.RoleControlPlane {
		return fmt.Errorf("%s is a control-plane Node; give --control-plane, so that deleting its Machine cannot cost the quorum", node.Name)
	}
	if isProviderID(argument) {
		return nil
	}
	if account := model.accountOf(spec); model.hasHosts(account) {
		if spec.ProviderID, spec.Key, err = model.hostOf(node, account); err != nil {
			return err
		}
	} else if spec.ProviderID = cmp.Or(a.providerID, node.Spec.ProviderID); spec.ProviderID == "" {
		return fmt.Errorf("the Node %s has no providerID; adopt it by name, and give --provider-id", node.Name)
	}
	spec.InstanceName, spec.KubernetesVersion = node.Name, cmp.Or(rollout.Describe(node).KubernetesVersion, spec.KubernetesVersion)
	return nil
}

func (p *plugin) createAdopters(ctx context.Context, machines []*v1beta1.Machine, dryRun bool) error {
	return move.Each(ctx, machines, func(_ context.Context, m *v1beta1.Machine) error {
		// A create is not cut short when another fails, so that none can arrive after the caller has counted them.
		created, err := p.remuda.Machines(p.namespace).Create(ctx, m, metav1.CreateOptions{DryRun: dryRunOption(dryRun)})
		if err == nil {
			*m, m.ManagedFields = *created, nil
			m.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind("Machine"))
		}
		return err
	})
}

func isProviderID(argument string) bool { return strings.Contains(argument, "://") }

// nodesToAdopt returns an empty Node for a providerID that has none. It leaves out the Nodes that a selector picks, or
// that an earlier run has brought into the pool, if they have Machines.
func (p *plugin) nodesToAdopt(ctx context.Context, argument string, a adoption) ([]corev1.Node, error) {
	options := metav1.ListOptions{LabelSelector: a.selector}
	var nodes []corev1.Node
	if argument != "" && !isProviderID(argument) {
		node, err := p.kube.CoreV1().Nodes().Get(ctx, strings.TrimPrefix(argument, "node/"), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		nodes = []corev1.Node{*node}
	} else if list, err := p.kube.CoreV1().Nodes().List(ctx, options); err != nil {
		return nil, err
	} else if nodes = list.Items; argument != "" {
		found := corev1.Node{Spec: corev1.NodeSpec{ProviderID: argument}}
		if i := indexOfInstance(nodes, argument, func(node corev1.Node) string { return node.Spec.ProviderID }); i >= 0 {
			found = nodes[i]
		}
		nodes = []corev1.Node{found}
	} else if len(nodes) == 0 {
		return nil, fmt.Errorf("no Node matches %s", a.selector)
	}
	if a.selector == "" && a.into == "" {
		return nodes, nil
	}
	machines, err := p.remuda.Machines(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	taken := sets.New[string]()
	for _, m := range machines.Items {
		taken.Insert(m.Spec.ProviderID, m.Spec.InstanceName, ptr.Deref(m.Status.NodeRef, v1beta1.NodeReference{}).Name)
	}
	taken.Delete("")
	all := len(nodes)
	if nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return taken.HasAny(node.Name, node.Spec.ProviderID) }); len(nodes) < all {
		p.note("%d of %d Nodes have Machines already", all-len(nodes), all)
	}
	return nodes, nil
}

// indexOfInstance prefers the item that spells the providerID the same way.
func indexOfInstance[T any](items []T, providerID string, idOf func(T) string) int {
	if i := slices.IndexFunc(items, func(item T) bool { return idOf(item) == providerID }); i >= 0 {
		return i
	}
	return slices.IndexFunc(items, func(item T) bool { return sameInstance(idOf(item), providerID) })
}
