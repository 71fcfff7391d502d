package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// adoptInto creates Machines that a pool takes, and raises its replicas by as many. During a hold, in which the pool
// acts on nothing, they count towards the replicas that it has.
func (p *plugin) adoptInto(ctx context.Context, pool move.Pool, machines []*v1beta1.Machine, a adoption) error {
	record, err := p.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if a.dryRun || installation.FromConfigMap(record).Hold != "" {
		return p.createAdopters(ctx, machines, a.dryRun)
	}
	client := p.mover(a.timeout)
	name, err := client.Freeze(ctx, pool, "adopt")
	if err != nil {
		return err
	}
	for _, m := range machines {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.MovingAnnotation, name)
	}
	// Whatever fails, the pool gets those that have been adopted, and goes back to work.
	incomplete, arrived := p.createAdopters(ctx, machines, false), move.Annotated(v1beta1.MovingAnnotation, name)
	failed, err := client.AwaitAdoption(ctx, arrived)
	incomplete = errors.Join(incomplete, err, move.Failures(failed))

	var count int32
	err = client.ReleaseAll(ctx, func(m *v1beta1.Machine) bool { return arrived(m) && m.Status.NodeRef == nil }, v1beta1.ReleaseHandBack)
	if err == nil {
		count, err = client.AwaitOwners(ctx, arrived)
	}
	if err == nil {
		err = client.Thaw(ctx, pool, name, func(replicas int32) int32 { return replicas + count })
	}
	if err != nil {
		return errors.Join(incomplete, fmt.Errorf("%w; %s creates and deletes no Machine until you run this again", err, pool.Name))
	}
	p.note("%s has %d more replicas", pool.Name, count)
	return incomplete
}

// poolSpec returns a set's or deployment's spec, with all the labels that its new Machines get.
func (p *plugin) poolSpec(ctx context.Context, k kind, name string) (*v1beta1.PoolSpec, error) {
	if k == setKind {
		set, err := p.remuda.MachineSets(p.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && deploymentKind.spelt(owner.Kind) {
			return nil, fmt.Errorf("the MachineSet %s is a revision of %s/%s; name that", name, deploymentKind.name, owner.Name)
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

// placementOf finds a Node's zone and size among a pool's. A zone that is given must agree with the Node's label.
func placementOf(pool *v1beta1.PoolSpec, node *corev1.Node, zone string) (at v1beta1.Placement, err error) {
	template, reported := &pool.Template.Spec, node.Labels[corev1.LabelTopologyZone]
	var names, fitting []string
	for _, z := range pool.Zones {
		provider := template.Provider.With(z.Provider)
		configured := provider.Summary().Zone
		if names = append(names, z.Name); reported == z.Name || (configured != "" && rollout.SameZone(reported, configured)) {
			fitting = append(fitting, z.Name)
		} else if z.Name == zone && reported != "" && configured != "" {
			return at, fmt.Errorf("the Node %s is in %s, and the zone %s in %s", node.Name, reported, zone, configured)
		}
	}
	switch {
	case zone == "" && len(fitting) == 1:
		zone = fitting[0]
	case len(names) > 0 && !slices.Contains(names, zone):
		return at, fmt.Errorf("give --zone for %s, as one of %s", node.Name, strings.Join(names, ", "))
	case len(fitting) > 0 && !slices.Contains(fitting, zone):
		return at, fmt.Errorf("the Node %s is in the zone %s, not %s", node.Name, fitting[0], zone)
	case len(names) == 0 && zone != "" && template.ClassName == "":
		return at, errors.New("the pool has no zones; leave out --zone")
	}
	at.Zone = zone
	for _, size := range pool.Sizes {
		provider := template.Provider.With(size.Provider)
		summary := provider.Summary()
		sized := &v1beta1.Machine{Status: v1beta1.MachineStatus{Capacity: summary.Capacity, Adopted: rollout.Describe(node)}}
		named := summary.InstanceType != "" && summary.InstanceType == node.Labels[corev1.LabelInstanceTypeStable]
		if named || (len(summary.Capacity) > 0 && len(sized.Status.Adopted.Capacity) > 0 && len(rollout.Unlike(sized, "")) == 0) {
			at.Size = size.Name
			break
		}
	}
	return at, nil
}
