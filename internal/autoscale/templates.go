package autoscale

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// hopeless is how many sizes may lack capacity in a zone before the rest are passed over too, if there is a fallback.
// Trying a hundred sizes one after another would keep pods waiting through a shortage of spot instances.
const hopeless = 3

// catalogue is what a pool can create.
type catalogue struct {
	// all are the placements that its node template describes, and templates contains those that have been needed.
	all       []v1beta1.Placement
	templates map[v1beta1.Placement]*template
	// open has the templates that take new machines, in the order of the sizes. Each size has one for each open zone,
	// which is that of its first fallback with capacity.
	open [][]*template
	// byCost is the same, from the cheapest size.
	byCost [][]*template
	// fallbacks begins with "".
	fallbacks []string
	sizes     int
	pricing
}

// template is the node that a pool creates in one placement.
type template struct {
	v1beta1.Placement
	pool    *poolPlan
	node    *corev1.Node
	extras  fit.Extras
	daemons []*fit.Pod
	// room is what those leave for other pods.
	room fit.Resources
	// price is zero if it is not known, whereas cost always ranks the template.
	price, cost float64
	// rank is the index of its fallback.
	rank int
	open bool
}

func (p *plan) openCatalogue(pool *poolPlan) {
	pool.all, pool.templates, pool.fallbacks = placementsOf(pool.Shape), map[v1beta1.Placement]*template{}, []string{""}
	var sizes []string
	for _, at := range pool.all {
		if !slices.Contains(pool.fallbacks, at.Fallback) {
			pool.fallbacks = append(pool.fallbacks, at.Fallback)
		}
		if at.Fallback == "" && !slices.Contains(sizes, at.Size) {
			sizes = append(sizes, at.Size)
		}
	}
	pool.sizes, pool.pricing = len(sizes), pricingOf(pool.Shape)

	exhausted, lacking := sets.New(pool.Exhausted...), false
	for _, m := range pool.members {
		if m.LacksCapacity && !m.Leaving {
			exhausted, lacking = exhausted.Insert(m.Placement), true
		}
	}
	open := pool.openPlacements(exhausted)
	if len(open) == 0 && !lacking {
		open = pool.openPlacements(nil) // the pool's back-off says when to try again
	}
	pool.open = make([][]*template, len(sizes))
	for _, at := range open {
		if i := slices.Index(sizes, at.Size); i >= 0 {
			t := p.templateAt(pool, at)
			t.open, pool.open[i] = true, append(pool.open[i], t)
		}
	}
	pool.open = slices.DeleteFunc(pool.open, func(size []*template) bool { return len(size) == 0 })
	pool.byCost = slices.Clone(pool.open)
	slices.SortStableFunc(pool.byCost, func(a, b []*template) int { return cmp.Compare(a[0].cost, b[0].cost) })
}

func (pool *poolPlan) openPlacements(exhausted sets.Set[v1beta1.Placement]) (open []v1beta1.Placement) {
	failures := map[v1beta1.Placement]int{}
	for at := range exhausted {
		failures[v1beta1.Placement{Zone: at.Zone, Fallback: at.Fallback}]++
	}
	served, last := sets.New[v1beta1.Placement](), pool.fallbacks[len(pool.fallbacks)-1]
	for _, at := range pool.all {
		slot := v1beta1.Placement{Zone: at.Zone, Size: at.Size}
		givenUp := at.Fallback != last && failures[v1beta1.Placement{Zone: at.Zone, Fallback: at.Fallback}] >= hopeless
		if !served.Has(slot) && !exhausted.Has(at) && !givenUp && !pool.Closed.has(at) {
			open, served = append(open, at), served.Insert(slot)
		}
	}
	return open
}

// learn keeps what a Node's drivers have reported for the next one of its kind.
func (h *history) learn(at v1beta1.Placement, extras fit.Extras) {
	at.Zone = ""
	known := h.extras[at]
	if len(extras.VolumeLimits) > 0 {
		known.VolumeLimits = extras.VolumeLimits
	}
	if len(extras.Slices) > 0 {
		known.Slices = extras.Slices
	}
	h.extras[at] = known
}

func (p *plan) templateAt(pool *poolPlan, at v1beta1.Placement) *template {
	if known := pool.templates[at]; known != nil {
		return known
	}
	t := &template{
		Placement: at, pool: pool, node: expectedNode(pool.Shape, at, "(new)"), rank: max(0, slices.Index(pool.fallbacks, at.Fallback)),
		extras: pool.history.extras[v1beta1.Placement{Size: at.Size, Fallback: at.Fallback}],
	}
	pool.templates[at], t.room = t, fit.ResourcesOf(t.node.Status.Allocatable)
	// A DaemonSet's pod that does not fit stays pending, and takes nothing.
	for _, daemon := range p.daemons {
		if t.room.Lacks(&daemon.Requests) == "" && p.cluster.Wants(daemon, t.node) {
			t.daemons = append(t.daemons, daemon)
			t.room.Add(&daemon.Requests, -1)
		}
	}
	t.price, t.cost = pool.costOf(pool.Shape, at, t.rank)
	return t
}

// addTemplateNode adds a node that does not exist yet, with its DaemonSets' pods.
func (p *plan) addTemplateNode(t *template) *fit.Node {
	p.imagined++
	object := *t.node
	object.Name = "(new " + strconv.Itoa(p.imagined) + ")"
	object.Labels = maps.Clone(object.Labels)
	object.Labels[corev1.LabelHostname] = object.Name
	node := p.cluster.AddNode(&object)
	node.Extras, node.Admits = t.extras, t.pool.admits
	for _, daemon := range t.daemons {
		p.cluster.Bind(daemon, node)
	}
	return node
}

// nextTemplate predicts the pool's next machine: one that was asked for, or else one of a size that lacks its share.
func (pool *poolPlan) nextTemplate() (next *template) {
	most := 0
	for _, counts := range []map[v1beta1.Placement]int{pool.Wanted, pool.Shares} {
		for _, size := range pool.open {
			for _, t := range size {
				if short := counts[t.Placement] - pool.counts[t.Placement]; short > most {
					next, most = t, short
				}
			}
		}
		if next != nil {
			return next
		}
	}
	return pool.firstTemplate()
}

// firstTemplate is the first size that has capacity, in its smallest zone, or nil.
func (pool *poolPlan) firstTemplate() *template {
	if len(pool.open) == 0 {
		return nil
	}
	return slices.MinFunc(pool.open[0], func(a, b *template) int {
		return cmp.Or(a.rank-b.rank, pool.zoneSizes[a.Zone]-pool.zoneSizes[b.Zone])
	})
}

func (pool *poolPlan) whyNoTemplate() string {
	if pool.Shape == nil {
		return "the size of its machines is not known yet; spec.shape.allocatable of its MachineAutoscaler can supply it"
	}
	if len(pool.Shape.Zones) == 0 {
		return "the cloud has no capacity for it"
	}
	return "all its zones are cordoned or out of capacity"
}
