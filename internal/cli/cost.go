package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/cli/forecast"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// bill is the output of `cost -o json`. All amounts are an hour's.
type bill struct {
	Pools      []costs `json:"pools"`
	Namespaces []costs `json:"namespaces"`
	Total      costs   `json:"total"`
}

// costs are those of a pool, of a namespace or of everything. Machines that are in no pool have no kind.
type costs struct {
	Namespace string `json:"namespace,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Machines  int    `json:"machines"`
	// Unpriced counts the Machines that Price leaves out.
	Unpriced int     `json:"unpriced,omitempty"`
	Price    float64 `json:"price"`
	// Requested is the part of Price that pays for what pods request. It is absent if the caller may not list them.
	Requested *float64 `json:"requested,omitempty"`
	// Saving is what consolidation could take off Price.
	Saving float64 `json:"saving"`
}

func (c *costs) add(other costs) {
	c.Machines, c.Unpriced = c.Machines+other.Machines, c.Unpriced+other.Unpriced
	c.Price, c.Saving = price.Round(c.Price+other.Price), price.Round(c.Saving+other.Saving)
	if other.Requested != nil {
		c.Requested = new(price.Round(ptr.Deref(c.Requested, 0) + *other.Requested))
	}
}

func (p *plugin) costCommand() *cobra.Command {
	return p.withAllNamespaces(p.withOutput(&cobra.Command{
		Use:   "cost",
		Short: "Show what each pool costs an hour, how much of that pods request, and what consolidation would save",
		Args:  cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error {
			b, err := p.readBill(ctx)
			if err != nil {
				return err
			}
			return p.result(b, func() { p.printBill(b) })
		}),
	}))
}

func (p *plugin) readBill(ctx context.Context) (*bill, error) {
	var (
		pods      errgroup.Group
		requested map[string]float64
	)
	pods.Go(func() (err error) {
		requested, err = p.requestedByNode(ctx)
		return err
	})
	machines, machinesErr := p.remuda.Machines(p.scope()).List(ctx, metav1.ListOptions{})
	sets, setsErr := p.remuda.MachineSets(p.scope()).List(ctx, metav1.ListOptions{})
	autoscalers, err := p.remuda.MachineAutoscalers(p.scope()).List(ctx, metav1.ListOptions{})
	if err := cmp.Or(machinesErr, setsErr, err, pods.Wait()); err != nil {
		return nil, err
	}
	return billOf(machines.Items, sets.Items, autoscalers.Items, requested), nil
}

// requestedByNode returns the worth of each Node's pods, or nil if the caller may not list those of all namespaces.
func (p *plugin) requestedByNode(ctx context.Context) (map[string]float64, error) {
	worth := map[string]float64{}
	err := forecast.EachPod(ctx, p.kube, func(pod *corev1.Pod) {
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			worth[pod.Spec.NodeName] += autoscale.WorthOf(podresource.PodRequests(pod, podresource.PodResourcesOptions{}))
		}
	})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return worth, err
}

func billOf(machines []v1beta1.Machine, sets []v1beta1.MachineSet, autoscalers []v1beta1.MachineAutoscaler, requested map[string]float64) *bill {
	deploymentOf := map[types.UID]*metav1.OwnerReference{}
	for i := range sets {
		deploymentOf[sets[i].UID] = metav1.GetControllerOfNoCopy(&sets[i])
	}
	pools := map[costs]*costs{}
	for i := range machines {
		m := &machines[i]
		key := costs{Namespace: m.Namespace}
		if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
			owner = cmp.Or(deploymentOf[owner.UID], owner)
			key.Kind, key.Name = owner.Kind, owner.Name
		} else if name := m.Labels[v1beta1.ControlPlaneSetLabel]; name != "" {
			key.Kind, key.Name = "ControlPlaneMachineSet", name
		}
		own := costs{Machines: 1, Price: price.Parse(m.Status.Price)}
		if m.Status.Price == "" {
			own.Unpriced = 1
		}
		if whole := autoscale.WorthOf(m.Status.Capacity); requested != nil {
			if own.Requested = new(0.0); m.Status.NodeRef != nil && whole > 0 {
				*own.Requested = own.Price * min(1, requested[m.Status.NodeRef.Name]/whole)
			}
		}
		pools[key] = cmp.Or(pools[key], new(key))
		pools[key].add(own)
	}
	for _, a := range autoscalers {
		if pool := pools[costs{Namespace: a.Namespace, Kind: a.Spec.ScaleTargetRef.Kind, Name: a.Spec.ScaleTargetRef.Name}]; pool != nil {
			pool.Saving = max(pool.Saving, min(pool.Price, price.Parse(a.Status.Saving)))
		}
	}
	b := &bill{Pools: []costs{}, Namespaces: []costs{}}
	for _, pool := range slices.SortedFunc(maps.Values(pools), func(a, b *costs) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	}) {
		if len(b.Namespaces) == 0 || b.Namespaces[len(b.Namespaces)-1].Namespace != pool.Namespace {
			b.Namespaces = append(b.Namespaces, costs{Namespace: pool.Namespace})
		}
		b.Pools = append(b.Pools, *pool)
		b.Namespaces[len(b.Namespaces)-1].add(*pool)
		b.Total.add(*pool)
	}
	return b
}

func (p *plugin) printBill(b *bill) {
	if b.Total.Machines == 0 {
		p.note("There are no Machines %s.", p.where())
		return
	}
	rows := [][]string{{"NAMESPACE", "POOL", "MACHINES", "PRICE/H", "REQUESTED", "SAVING/H"}}
	row := func(name string, c costs) {
		cells := []string{c.Namespace, name, fmt.Sprint(c.Machines), "-", "-", "-"}
		if c.Unpriced < c.Machines {
			cells[3], cells[5] = fmt.Sprintf("%.4f", c.Price), fmt.Sprintf("%.4f", c.Saving)
		}
		if c.Requested != nil && c.Price > 0 {
			cells[4] = fmt.Sprintf("%.0f%%", 100**c.Requested/c.Price)
		}
		rows = append(rows, cells)
	}
	for _, namespace := range b.Namespaces {
		pools := slices.DeleteFunc(slices.Clone(b.Pools), func(pool costs) bool { return pool.Namespace != namespace.Namespace })
		for _, pool := range pools {
			row(cmp.Or(strings.Trim(pool.Kind+"/"+pool.Name, "/"), "(in no pool)"), pool)
		}
		if len(pools) > 1 {
			row("Total", namespace)
		}
	}
	if len(b.Namespaces) > 1 {
		row("Total", b.Total)
	}
	p.namespacedTable(rows)
	if b.Total.Unpriced > 0 {
		p.note("%d of the Machines have no price. Give their sizes one, or their CloudAccount spec.rates.", b.Total.Unpriced)
	}
	if b.Total.Requested == nil {
		p.note("You may not list the pods of all namespaces, so what they request is not known.")
	}
}
