package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type adoption struct {
	name, providerID, class, like, into, file, zone string
	controlPlane, dryRun                            bool
}

func (p *plugin) adoptCommand() *cobra.Command {
	var a adoption
	command := &cobra.Command{
		Use:   "adopt NODE|PROVIDERID (--class CLASS | --like POOL|MACHINE | --into POOL | -f FILE)",
		Short: "Create a Machine for an instance that exists, without disturbing it",
		Long: "Create a Machine for an instance that exists, without disturbing it.\n\n" +
			"The instance is tagged, and from then on is deleted with its Machine. Without --into, the Machine belongs to no pool.\nAn orphan gets its old key back.",
		Example:           "  kubectl remuda adopt worker-7 --like machineset/workers\n  kubectl remuda adopt cp-1 --control-plane -n remuda-system -f control-plane-machine.yaml",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.complete(nodeKind),
		RunE:              p.connected(func(ctx context.Context, args []string) error { return p.adopt(ctx, args[0], a) }),
	}
	flags := command.Flags()
	flags.StringVar(&a.class, "class", "", "Take account, provider and OS from this MachineClass")
	flags.StringVar(&a.like, "like", "", "Take the spec from this set, deployment or Machine")
	flags.StringVar(&a.into, "into", "", "During a hold, take the spec from this set or deployment, and count as one of its replicas")
	flags.StringVarP(&a.file, "filename", "f", "", "Take the spec from the Machine in this file")
	flags.StringVar(&a.name, "name", "", "Name of the Machine; the default is the Node's or the instance's")
	flags.StringVar(&a.providerID, "provider-id", "", "The instance's providerID, for a Node that has none")
	flags.StringVar(&a.zone, "zone", "", "The zone, of the class or the pool, in which the instance is")
	flags.BoolVar(&a.controlPlane, "control-plane", false, "It is a control-plane machine")
	flags.BoolVar(&a.dryRun, "dry-run", false, "Have the server check the Machine, and change nothing")
	command.MarkFlagsOneRequired("class", "like", "into", "filename")
	command.MarkFlagsMutuallyExclusive("class", "like", "into", "filename")
	return p.withOutput(command)
}

func (p *plugin) adopt(ctx context.Context, argument string, a adoption) error {
	m, err := p.adopter(ctx, a)
	if err != nil {
		return err
	}
	spec := &m.Spec
	spec.Key, spec.InstanceName, spec.ProviderID = "", "", argument
	if a.controlPlane {
		spec.Role = v1beta1.RoleControlPlane
	}
	node, err := p.nodeToAdopt(ctx, argument)
	if err != nil {
		return err
	}
	if _, controlPlane := node.Labels[v1beta1.ControlPlaneRoleLabel]; controlPlane && spec.Role != v1beta1.RoleControlPlane {
		return fmt.Errorf("%s is a control-plane Node; give --control-plane, so that deleting its Machine cannot cost the quorum", node.Name)
	}
	if !isProviderID(argument) {
		if spec.ProviderID = cmp.Or(node.Spec.ProviderID, a.providerID); spec.ProviderID == "" {
			return fmt.Errorf("the Node %s has no providerID; give --provider-id", node.Name)
		}
		spec.InstanceName = node.Name
		spec.KubernetesVersion = cmp.Or(plainVersion(node.Status.NodeInfo.KubeletVersion), spec.KubernetesVersion)
	}
	orphans, err := p.orphansInReach(ctx, spec)
	if err != nil {
		return err
	}
	if i := indexOfInstance(orphans, spec.ProviderID, func(o orphan) string { return o.ProviderID }); i >= 0 {
		spec.Key, spec.InstanceName = orphans[i].Key, cmp.Or(spec.InstanceName, orphans[i].Name)
	}

	if m.Name = cmp.Or(a.name, spec.InstanceName); m.Name == "" {
		return errors.New("give the Machine a --name")
	}
	if m, err = p.remuda.Machines(p.namespace).Create(ctx, m, metav1.CreateOptions{DryRun: dryRunOption(a.dryRun)}); err != nil {
		return err
	}
	m.ManagedFields = nil
	m.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind("Machine"))
	return p.result(m, func() { p.say("%s/%s adopts %s%s", machineKind.name, m.Name, spec.ProviderID, dryRunSuffix(a.dryRun)) })
}

// orphansInReach returns the orphans that a Machine could be adopting. Another cloud's providerID may end in the
// same number, so another account's orphan counts only if all of it is the same.
func (p *plugin) orphansInReach(ctx context.Context, spec *v1beta1.MachineSpec) ([]orphan, error) {
	account := spec.Account
	if account == "" && spec.ClassName != "" {
		class, err := p.remuda.MachineClasses().Get(ctx, spec.ClassName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		account = class.Spec.Variants().AccountIn(spec.Zone, class.Spec.Account)
	}
	orphans, err := p.listOrphans(ctx)
	return slices.DeleteFunc(orphans, func(o orphan) bool { return o.Account != account && o.ProviderID != spec.ProviderID }), err
}

func isProviderID(argument string) bool { return strings.Contains(argument, "://") }

// nodeToAdopt returns an empty Node for a providerID that has none.
func (p *plugin) nodeToAdopt(ctx context.Context, argument string) (*corev1.Node, error) {
	if !isProviderID(argument) {
		return p.kube.CoreV1().Nodes().Get(ctx, strings.TrimPrefix(argument, "node/"), metav1.GetOptions{})
	}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	if i := indexOfInstance(nodes.Items, argument, func(node corev1.Node) string { return node.Spec.ProviderID }); i >= 0 {
		return &nodes.Items[i], nil
	}
	return &corev1.Node{}, nil
}

// indexOfInstance prefers the item that spells the providerID the same way.
func indexOfInstance[T any](items []T, providerID string, idOf func(T) string) int {
	if i := slices.IndexFunc(items, func(item T) bool { return idOf(item) == providerID }); i >= 0 {
		return i
	}
	return slices.IndexFunc(items, func(item T) bool { return sameInstance(idOf(item), providerID) })
}

// plainVersion turns "v1.33.4+k3s1" into "1.33.4".
func plainVersion(kubelet string) string {
	if end := strings.IndexAny(kubelet, "+-"); end >= 0 {
		kubelet = kubelet[:end]
	}
	return strings.TrimPrefix(kubelet, "v")
}

// adopter returns the Machine that the options describe, without a name or an instance.
func (p *plugin) adopter(ctx context.Context, a adoption) (*v1beta1.Machine, error) {
	switch {
	case a.class != "":
		return &v1beta1.Machine{Spec: v1beta1.MachineSpec{ClassName: a.class, Zone: a.zone}}, nil
	case a.file != "":
		spec, err := readMachineSpec(a.file)
		spec.Zone = cmp.Or(a.zone, spec.Zone)
		return &v1beta1.Machine{Spec: spec}, err
	case a.into != "":
		return p.poolMember(ctx, a)
	}

	k, name, err := p.find(ctx, a.like, machineKind, deploymentKind, setKind)
	if err != nil {
		return nil, err
	}
	if k != machineKind {
		pool, err := p.poolSpec(ctx, k, name)
		if err != nil {
			return nil, err
		}
		spec, err := inZone(pool, a.zone)
		return &v1beta1.Machine{Spec: spec}, err
	}
	m, err := p.remuda.Machines(p.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if m.Spec.ClassName != "" {
		m.Spec = v1beta1.MachineSpec{ClassName: m.Spec.ClassName, Zone: cmp.Or(a.zone, m.Spec.Zone), Role: m.Spec.Role, Node: m.Spec.Node}
	} else if a.zone != "" && a.zone != m.Spec.Zone {
		return nil, fmt.Errorf("the Machine %s has no settings for the zone %s; name its pool, or a Machine in that zone", name, a.zone)
	}
	return &v1beta1.Machine{Spec: m.Spec}, nil
}

func readMachineSpec(file string) (v1beta1.MachineSpec, error) {
	var m v1beta1.Machine
	content, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(content, &m)
	}
	if err != nil {
		return m.Spec, fmt.Errorf("reading a Machine from %s: %w", file, err)
	}
	return m.Spec, nil
}

// poolMember returns a Machine that a pool adopts, and takes for up to date.
func (p *plugin) poolMember(ctx context.Context, a adoption) (*v1beta1.Machine, error) {
	record, err := p.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if installation.FromConfigMap(record).Hold == "" {
		return nil, errors.New("the pool would have a Machine too many, and delete one; set a hold first, and raise its replicas if need be")
	}
	k, name, err := p.find(ctx, a.into, deploymentKind, setKind)
	if err != nil {
		return nil, err
	}
	pool, err := p.poolSpec(ctx, k, name)
	if err != nil {
		return nil, err
	}
	m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Labels: pool.Template.Metadata.Labels}}
	rollout.Place(m, pool, v1beta1.Placement{Zone: a.zone})
	m.Spec, err = inZone(pool, a.zone)
	return m, err
}

// poolSpec returns a set's or deployment's spec, with all the labels that its new Machines get.
func (p *plugin) poolSpec(ctx context.Context, k kind, name string) (*v1beta1.PoolSpec, error) {
	if k == setKind {
		set, err := p.remuda.MachineSets(p.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return &set.Spec.PoolSpec, nil
	}
	d, err := p.remuda.MachineDeployments(p.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	history, err := revision.History(ctx, p.remuda, d)
	if err != nil {
		return nil, err
	}
	template := &d.Spec.Template
	hash, serves := rollout.TemplateHash(&template.Spec), rollout.Serves(&template.Spec)
	template.Metadata.Labels = labels.Merge(template.Metadata.Labels, labels.Set{v1beta1.TemplateHashLabel: hash})
	for _, entry := range history {
		if serves(entry.Set) {
			template.Metadata.Labels = entry.Set.Spec.Template.Metadata.Labels
		}
	}
	return &d.Spec.PoolSpec, nil
}

// inZone returns the spec of a pool's Machines in one of its zones.
func inZone(pool *v1beta1.PoolSpec, name string) (v1beta1.MachineSpec, error) {
	spec := pool.Template.Spec
	spec.Zone = name
	var names []string
	for _, zone := range pool.Zones {
		if zone.Name == name {
			spec.Account, spec.Provider = cmp.Or(zone.Account, spec.Account), spec.Provider.With(zone.Provider)
			return spec, nil
		}
		names = append(names, zone.Name)
	}
	if len(names) > 0 {
		return spec, fmt.Errorf("give --zone, as one of %s", strings.Join(names, ", "))
	}
	return spec, nil
}
