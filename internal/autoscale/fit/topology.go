package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// identity is what pods have in common that no selector can tell apart. Selectors are matched
// against identities, of which there are far fewer than pods.
type identity struct {
	namespace   string
	labels      labels.Set
	terminating bool

	nodes      map[*Node]int
	countedBy  []*counter
	repelledBy []*antiAffinityTerm
}

type identityKey struct {
	namespace, labels string
	terminating       bool
}

func (c *Cluster) identityOf(pod *corev1.Pod) *identity {
	key := identityKey{pod.Namespace, labels.Set(pod.Labels).String(), pod.DeletionTimestamp != nil}
	id := c.identities[key]
	if id != nil {
		return id
	}
	id = &identity{namespace: pod.Namespace, labels: pod.Labels, terminating: key.terminating, nodes: map[*Node]int{}}
	c.identities[key] = id
	for _, counter := range c.counters {
		if counter.selects(id) {
			id.countedBy = append(id.countedBy, counter)
		}
	}
	for _, antiAffinityTerm := range c.antiAffinityTerms {
		if antiAffinityTerm.selects(id) {
			id.repelledBy = append(id.repelledBy, antiAffinityTerm)
		}
	}
	return id
}

// counter counts the pods that a selector picks, in each domain of a topology key.
type counter struct {
	key     string
	selects func(*identity) bool
	pods    map[string]int
	total   int

	// The rest is only for spreading, which also needs to know the emptiest domain.
	eligible func(*corev1.Node) bool
	// honoursTaints is true if a node that is being drained takes no part.
	honoursTaints bool
	nodes         map[string]int
	// domainsWith[n] is the number of domains that run n pods.
	domainsWith map[int]int
	// seen is how many of the cluster's nodes it has looked at.
	seen int
}

// counterFor returns the counter that name stands for. If there is none yet, it fills and returns blank.
func (c *Cluster) counterFor(name string, blank *counter) *counter {
	if known := c.counters[name]; known != nil {
		return known
	}
	c.counters[name] = blank
	blank.pods = map[string]int{}
	if blank.eligible != nil {
		blank.nodes, blank.domainsWith = map[string]int{}, map[int]int{}
	}
	for _, id := range c.identities {
		if blank.selects(id) {
			id.countedBy = append(id.countedBy, blank)
			for node, pods := range id.nodes {
				blank.countPods(node, pods)
			}
		}
	}
	return blank
}

func (t *counter) domainOf(node *Node) (string, bool) {
	domain, found := node.Labels[t.key]
	return domain, found && (t.eligible == nil || t.eligible(node.Node))
}

func (t *counter) countPods(node *Node, change int) {
	domain, counts := t.domainOf(node)
	if !counts {
		return
	}
	if t.eligible != nil {
		adjust(t.domainsWith, t.pods[domain], -1)
		adjust(t.domainsWith, t.pods[domain]+change, 1)
	}
	adjust(t.pods, domain, change)
	t.total += change
}

// catchUp counts the nodes that are new to the counter. Most nodes of a trial are gone before anyone asks.
func (t *counter) catchUp(nodes []*Node) {
	for _, node := range nodes[t.seen:] {
		node.seenBy = append(node.seenBy, t)
		t.countNode(node, 1)
	}
	t.seen = len(nodes)
}

// countNode records that an empty node has come (1) or gone (-1).
func (t *counter) countNode(node *Node, change int) {
	domain, counts := t.domainOf(node)
	if !counts || (node.drained && t.honoursTaints) {
		return
	}
	before := len(t.nodes)
	if adjust(t.nodes, domain, change); len(t.nodes) != before {
		adjust(t.domainsWith, 0, change)
	}
}

// adjust changes a count, and keeps no entry for zero.
func adjust[K comparable](counts map[K]int, key K, change int) {
	if count := counts[key] + change; count == 0 {
		delete(counts, key)
	} else {
		counts[key] = count
	}
}

// antiAffinityTerm is one anti-affinity term, with the domains in which pods that have it run. It keeps the
// pods that it selects out of those.
type antiAffinityTerm struct {
	key     string
	selects func(*identity) bool
	owners  map[string]int
}

func (c *Cluster) antiAffinityOf(namespace string, term corev1.PodAffinityTerm) *antiAffinityTerm {
	name := termName(namespace, term)
	if known := c.antiAffinityTerms[name]; known != nil {
		return known
	}
	r := &antiAffinityTerm{key: term.TopologyKey, selects: c.termSelector(namespace, term), owners: map[string]int{}}
	c.antiAffinityTerms[name] = r
	for _, id := range c.identities {
		if r.selects(id) {
			id.repelledBy = append(id.repelledBy, r)
		}
	}
	return r
}

func termName(namespace string, term corev1.PodAffinityTerm) string {
	encoded, _ := term.Marshal() // encoding into memory cannot fail
	return namespace + "/" + string(encoded)
}

// termSelector returns what an affinity term of a pod in a namespace selects. The API server has
// already merged the term's matchLabelKeys into its selector.
func (c *Cluster) termSelector(namespace string, term corev1.PodAffinityTerm) func(*identity) bool {
	pods, namespaces, named := selectorOf(term.LabelSelector), selectorOf(term.NamespaceSelector), term.Namespaces
	if len(named) == 0 && term.NamespaceSelector == nil {
		named = []string{namespace}
	}
	return func(id *identity) bool {
		if slices.Contains(named, id.namespace) {
			return pods.Matches(id.labels)
		}
		other := c.objects.Namespaces[id.namespace]
		return other != nil && namespaces.Matches(labels.Set(other.Labels)) && pods.Matches(id.labels)
	}
}

func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func antiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (c *Cluster) addAffinity(class *Class, p *Pod) {
	for _, term := range antiAffinityTerms(p.Pod) {
		class.antiAffinity = append(class.antiAffinity, c.counterFor("apart/"+termName(p.Namespace, term),
			&counter{key: term.TopologyKey, selects: c.termSelector(p.Namespace, term)}))
	}
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
		return
	}

	// The scheduler counts a pod towards an affinity term only if it matches all of the terms.
	terms := p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	var selectors []func(*identity) bool
	name := "together/"
	for _, term := range terms {
		selectors = append(selectors, c.termSelector(p.Namespace, term))
		name += termName(p.Namespace, term)
	}
	selectedByAll := func(id *identity) bool {
		return !slices.ContainsFunc(selectors, func(selects func(*identity) bool) bool { return !selects(id) })
	}
	for _, term := range terms {
		class.affinity = append(class.affinity, c.counterFor(name+"/"+term.TopologyKey, &counter{key: term.TopologyKey, selects: selectedByAll}))
	}
	class.attractsItself = selectedByAll(p.identity)
}

// spread is a topology spread constraint that must be satisfied.
type spread struct {
	*counter
	maxSkew, minDomains int
	// self is 1 if the pod counts towards its own constraint.
	self int
}

func (c *Cluster) addSpread(class *Class, p *Pod) {
	required := slices.DeleteFunc(slices.Clone(p.Spec.TopologySpreadConstraints), func(constraint corev1.TopologySpreadConstraint) bool {
		return constraint.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	if len(required) == 0 {
		return
	}
	eligibility, _ := (&corev1.PodSpec{ // encoding into memory cannot fail
		NodeSelector: p.Spec.NodeSelector, Affinity: p.Spec.Affinity, Tolerations: p.Spec.Tolerations, TopologySpreadConstraints: required,
	}).Marshal()

	for i, constraint := range required {
		selector := spreadSelector(constraint, p.Labels)
		blank := &counter{
			key: constraint.TopologyKey,
			selects: func(id *identity) bool {
				return id.namespace == p.Namespace && !id.terminating && !selector.Empty() && selector.Matches(id.labels)
			},
			eligible: spreadEligibility(class, p.Pod, constraint, required), honoursTaints: honoursTaints(constraint),
		}
		rule := spread{
			counter: c.counterFor(fmt.Sprintf("spread/%s/%d/%s/%s", p.Namespace, i, selector, eligibility), blank),
			maxSkew: int(constraint.MaxSkew), minDomains: int(ptr.Deref(constraint.MinDomains, 1)),
		}
		if selector.Matches(p.identity.labels) {
			rule.self = 1
		}
		class.spread = append(class.spread, rule)
	}
}

func spreadSelector(constraint corev1.TopologySpreadConstraint, podLabels map[string]string) labels.Selector {
	selector := selectorOf(constraint.LabelSelector)
	for _, key := range constraint.MatchLabelKeys {
		if value, found := podLabels[key]; found {
			requirements, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(requirements...)
		}
	}
	return selector
}

// spreadEligibility returns which nodes take part in a constraint. A node needs the keys of all of the pod's constraints.
func spreadEligibility(class *Class, pod *corev1.Pod, constraint corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) func(*corev1.Node) bool {
	honourAffinity := ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
	return func(node *corev1.Node) bool {
		for i := range all {
			if _, found := node.Labels[all[i].TopologyKey]; !found {
				return false
			}
		}
		return (!honourAffinity || class.selects(node)) && (!honoursTaints(constraint) || untolerated(pod, node) == "")
	}
}

func honoursTaints(constraint corev1.TopologySpreadConstraint) bool {
	return ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
}

func (s spread) allows(node *Node) bool {
	domain, found := node.Labels[s.key]
	if !found {
		return false
	}
	// The emptiest domain must contain at least this many, for the skew to stay within bounds.
	needed := s.pods[domain] + s.self - s.maxSkew
	if needed <= 0 {
		return true
	}
	if len(s.nodes) < s.minDomains {
		return false
	}
	for pods := range s.domainsWith {
		if pods < needed {
			return false
		}
	}
	return true
}

// satisfiesAffinity lets the first pod of a group start anywhere. A drained one is not the first, since its predecessor
// counts until it has terminated.
func (p *Pod) satisfiesAffinity(node *Node) bool {
	company, anywhere, first := true, false, p.class.attractsItself
	for _, term := range p.class.affinity {
		domain, found := node.Labels[term.key]
		if !found {
			return false
		}
		company = company && term.pods[domain] > 0
		anywhere = anywhere || term.total > 0
		first = first && (p.drainedFrom == nil || p.drainedFrom.Labels[term.key] == domain)
	}
	return company || (!anywhere && first)
}

func (p *Pod) repelledFrom(node *Node) bool {
	for _, term := range p.class.antiAffinity {
		if domain, found := node.Labels[term.key]; found && term.pods[domain] > 0 {
			return true
		}
	}
	for _, term := range p.identity.repelledBy {
		if domain, found := node.Labels[term.key]; found && term.owners[domain] > 0 {
			return true
		}
	}
	return false
}
