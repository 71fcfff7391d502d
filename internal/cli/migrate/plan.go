package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/cli/convert"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Plan is what there is to move.
type Plan struct {
	Pools []*Pool `json:"pools"`
	// Left names the machines that belong to no pool, such as those of the control plane.
	Left []string `json:"left,omitempty"`
}

// Pool is a pool of an old system.
type Pool struct {
	progress
	Machines int `json:"machines"`
	// Problems keep it from being moved. Notes are differences, and Steps are left to the user.
	Problems []string `json:"problems,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Steps    []string `json:"steps,omitempty"`
	// Restarters would create the old pool again.
	Restarters []string `json:"restarters,omitempty"`

	converted *convert.Result
}

func (p *Pool) String() string {
	return p.Kind + " " + strings.TrimPrefix(p.Namespace+"/"+p.Name, "/")
}

// Plan finds the pools that have machines in the cluster, and those whose migration has begun.
func (m *Migrator) Plan(ctx context.Context) (*Plan, error) {
	system, err := m.Old.Kube.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	records, err := m.records(ctx)
	if err != nil {
		return nil, err
	}
	plan, begun := &Plan{Pools: []*Pool{}}, map[types.UID]*Pool{}
	for _, record := range records {
		p := &Pool{progress: record}
		if plan.Pools, begun[p.UID] = append(plan.Pools, p), p; record.Cluster != system.UID {
			p.Problems = []string{"its old objects are in another cluster; give the same --from-context as before"}
		}
	}
	nodes, err := m.nodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range sources {
		items, err := m.inventory(ctx, s.groups...)
		if err != nil {
			return nil, err
		}
		items = ofThisCluster(s, items, nodes)
		pools, pooled := map[types.UID]bool{}, map[types.UID]bool{}
		for _, o := range items {
			pools[o.GetUID()] = s.isPool(o)
		}
		for _, o := range items {
			if !s.isPool(o) || o.ownedByAny(pools) {
				continue
			}
			p := begun[o.GetUID()]
			if p == nil {
				p = &Pool{progress: progress{
					Step: Planned, Source: s.name, Cluster: system.UID, Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
					Target: cmp.Or(m.Namespace, v1beta1.SystemNamespace), Account: m.Account,
				}}
				plan.Pools = append(plan.Pools, p)
			}
			for _, member := range membersOf(items, p.UID) {
				if pooled[member.GetUID()] = true; s.isMachine(member) {
					p.Machines++
				}
			}
			if p.Restarters = restarters(o); p.Step == Planned {
				if err := m.convert(ctx, p, items, nodes); err != nil {
					return nil, err
				}
			}
		}
		for _, o := range items {
			if s.isMachine(o) && !pooled[o.GetUID()] {
				plan.Left = append(plan.Left, o.String())
			}
		}
	}
	return plan, nil
}

// HasMoved reports whether a migration has created a pool of some name.
func (m *Migrator) HasMoved(ctx context.Context, name string) (bool, error) {
	for _, kind := range []string{"MachineDeployment", "MachineSet"} {
		list, err := m.objects(kind, m.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		if err != nil {
			return false, err
		} else if slices.ContainsFunc(list.Items, func(pool unstructured.Unstructured) bool {
			return pool.GetAnnotations()[v1beta1.MigrationAnnotation] != ""
		}) {
			return true, nil
		}
	}
	return false, nil
}

func (m *Migrator) nodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := m.New.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// ofThisCluster leaves out the objects with which a management cluster runs other clusters.
func ofThisCluster(s source, items []item, nodes []corev1.Node) []item {
	clusterOf := func(o item) string {
		if name := o.text("spec", "clusterName"); name != "" && o.group() == clusterAPI {
			return o.GetNamespace() + "/" + name
		}
		return ""
	}
	here, ours := sets.New[string](), sets.New("")
	for _, node := range nodes {
		here.Insert(strings.ToLower(node.Spec.ProviderID))
	}
	for _, o := range items {
		if s.isMachine(o) && o.providerID() != "" && here.Has(strings.ToLower(o.providerID())) {
			ours.Insert(clusterOf(o))
		}
	}
	return slices.DeleteFunc(items, func(o item) bool { return !ours.Has(clusterOf(o)) })
}

// convert fills in what a pool becomes, and what stands in its way.
func (m *Migrator) convert(ctx context.Context, p *Pool, items []item, nodes []corev1.Node) error {
	s, err := sourceNamed(p.Source)
	if err != nil {
		return err
	}
	members := membersOf(items, p.UID)
	if len(members) == 0 {
		return fmt.Errorf("the %s is gone", p)
	}
	input, err := m.surroundings(ctx, s, members[0], items)
	if err != nil {
		return err
	}
	input = append(input, slices.DeleteFunc(slices.Clone(members), func(o item) bool { return !isConverted(s, o) })...)
	var documents []*unstructured.Unstructured
	for _, o := range input {
		documents = append(documents, o.Unstructured)
	}
	names := map[string]string{}
	for _, node := range nodes {
		names[node.Name] = node.Spec.ProviderID
	}
	for _, o := range members {
		if name := o.text("status", "nodeRef", "name"); s.isMachine(o) && o.providerID() == "" && names[name] != "" {
			node := &unstructured.Unstructured{}
			node.SetKind("Node")
			node.SetName(name)
			documents = append(documents, node)
			err = cmp.Or(err, unstructured.SetNestedField(node.Object, names[name], "spec", "providerID"))
		}
	}
	data, encodingErr := json.Marshal(documents)
	if err = cmp.Or(err, encodingErr); err != nil {
		return err
	}
	p.converted = convert.Convert([]convert.File{{Data: data}}, convert.Options{Adopt: true, Live: true, Namespace: p.Target, Account: p.Account})
	p.Problems, p.Notes, p.Steps = nil, nil, p.converted.Steps
	for _, message := range p.converted.Messages {
		said := &p.Notes
		if message.Severity == convert.Error {
			said = &p.Problems
		}
		message.Severity, message.Line = "", 0
		*said = append(*said, message.String())
	}
	p.Problems = append(p.Problems, obstacles(members, p.converted, names)...)
	return nil
}

// obstacles are what a conversion does not see.
func obstacles(members []item, converted *convert.Result, nodes map[string]string) (found []string) {
	if _, managed := members[0].GetLabels()["topology."+clusterAPI+"/owned"]; managed {
		found = append(found, "its Cluster's topology would create it again; remove the Cluster's spec.topology first")
	}
	if i := slices.IndexFunc(members, func(o item) bool { return o.GetDeletionTimestamp() != nil }); i >= 0 {
		found = append(found, fmt.Sprintf("the %s is being deleted; let the old system finish", members[i]))
	}
	// Even if nothing is copied, such a pool would share the account that was made for the Secret's owner.
	if i := slices.IndexFunc(converted.Copies, func(c convert.Copy) bool { return c.Outsider != "" }); i >= 0 {
		c := converted.Copies[i]
		found = append(found, fmt.Sprintf("the %s names the Secret %s, outside its namespace; if its authors may use that credential, write a CloudAccount and give --account", c.Outsider, c.From))
	}
	for _, object := range converted.Objects {
		if m, ok := object.(*v1beta1.Machine); ok {
			if _, joined := nodes[m.Spec.InstanceName]; !joined {
				found = append(found, fmt.Sprintf("the Machine %s has no Node in this cluster; wait for it, or delete it in the old system", m.Name))
			}
		}
	}
	return found
}

// isConverted reports whether an object becomes one of Remuda's, as opposed to being read for another.
func isConverted(s source, o item) bool {
	return s.isPool(o) || s.isMachine(o) || strings.HasSuffix(o.GetKind(), "Autoscaler") || strings.HasSuffix(o.GetKind(), "HealthCheck") || o.GetKind() == "ControlPlaneMachineSet"
}

// surroundings returns what a pool's objects may refer to, and the health checks that select its machines.
func (m *Migrator) surroundings(ctx context.Context, s source, pool item, items []item) ([]item, error) {
	template, _, _ := unstructured.NestedStringMap(pool.Object, "spec", "template", "metadata", "labels") // a pool without them has no checks
	found := slices.DeleteFunc(slices.Clone(items), func(o item) bool {
		if o.GetKind() != "MachineHealthCheck" || o.GetNamespace() != pool.GetNamespace() {
			return isConverted(s, o)
		}
		var selector metav1.LabelSelector
		given, _, _ := unstructured.NestedMap(o.Object, "spec", "selector") // the conversion rejects a bad one
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(given, &selector)
		parsed, parseErr := metav1.LabelSelectorAsSelector(&selector)
		return err == nil && parseErr == nil && !parsed.Matches(labels.Set(template))
	})
	var more []item
	var err error
	switch s.name {
	case "OpenShift":
		more, err = m.list(ctx, schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "infrastructures"}, "")
	case "Kubermatic":
		more, err = m.list(ctx, schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, pool.GetNamespace())
	}
	return append(found, more...), err
}
