package healthcheck

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// minUnreachable keeps a percentage from stopping remediation in a small cluster or zone.
const minUnreachable = 3

// place is a part of the cluster. In an outage's place an empty field stands for all, and in a Node's for none.
type place struct{ zone, namespace string }

// within returns the places that contain this one, widest first.
func (p place) within() [4]place {
	return [4]place{{}, {namespace: p.namespace}, {zone: p.zone}, p}
}

// outages are the places in which too many Nodes are unreachable.
type outages map[place]*framework.Blocker

func (o outages) at(p place) *framework.Blocker {
	for _, around := range p.within() {
		if o[around] != nil {
			return o[around]
		}
	}
	return nil
}

// inCluster returns the outage of the whole cluster, whichever namespaces it stops, or nil.
func (o outages) inCluster() *framework.Blocker {
	for p, blocker := range o {
		if p.zone == "" {
			return blocker
		}
	}
	return nil
}

func (o outages) zones() []string {
	zones := sets.New[string]()
	for p := range o {
		zones.Insert(p.zone)
	}
	return sets.List(zones.Delete(""))
}

func (o outages) confinement() disruption.Confinement {
	confined := disruption.Confinement{}
	for p := range o {
		if p.namespace == "" {
			continue
		}
		if confined[p.zone] == nil {
			confined[p.zone] = sets.New[string]()
		}
		confined[p.zone].Insert(p.namespace)
	}
	return confined
}

// tally counts Nodes.
type tally struct{ unreachable, all int }

func (t tally) plus(u tally) tally { return tally{t.unreachable + u.unreachable, t.all + u.all} }

// tooManyUnreachable returns where remediations stop. A number limits only the whole cluster.
func tooManyUnreachable(counts map[place]tally, limit *intstr.IntOrString) outages {
	share := *v1beta1.WithDefaults(&v1beta1.RemediationSettings{MaxQuietNodes: limit}).MaxQuietNodes
	zones := map[string]map[string]tally{"": {}}
	for p, count := range counts {
		zones[""][p.namespace] = zones[""][p.namespace].plus(count)
		if p.zone == "" || share.Type != intstr.String {
			continue
		}
		if zones[p.zone] == nil {
			zones[p.zone] = map[string]tally{}
		}
		zones[p.zone][p.namespace] = count
	}
	found := outages{}
	for zone, namespaces := range zones {
		found.judge(zone, namespaces, share)
	}
	return found
}

// judge enters the outage of a zone, or of the cluster, if it has one. A tenant can silence its own Nodes, so they
// stop only those whose Nodes bear them out.
func (o outages) judge(zone string, namespaces map[string]tally, share intstr.IntOrString) {
	var total tally
	for _, count := range namespaces {
		total = total.plus(count)
	}
	allowed := rollout.Scaled(&share, total.all, false, 0)
	if share.Type == intstr.String {
		allowed = max(allowed, minUnreachable-1)
	}
	if total.unreachable <= allowed {
		return
	}
	// Half the rate is enough, since an outage hits namespaces unevenly. One Node among others is an ordinary failure.
	bearsOut := func(t tally) bool {
		return t.unreachable == t.all || (t.unreachable > min(1, allowed) && 2*t.unreachable*total.all > allowed*t.all)
	}
	blocker := outageBlocker(zone, total, allowed)
	tenant, own := mostSilentTenant(namespaces)
	if tenant == "" || bearsOut(tally{total.unreachable - own.unreachable, total.all - own.all}) {
		o[place{zone: zone}] = blocker
		return
	}
	blocker.Message += fmt.Sprintf("; %d of them belong to namespace %s, and namespaces whose Nodes report do not wait", own.unreachable, tenant)
	for namespace, count := range namespaces {
		if namespace == tenant || (namespace != "" && bearsOut(count)) {
			o[place{zone, namespace}] = blocker
		}
	}
}

func mostSilentTenant(namespaces map[string]tally) (tenant string, own tally) {
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if count := namespaces[namespace]; namespace != "" && namespace != v1beta1.SystemNamespace && count.unreachable > own.unreachable {
			tenant, own = namespace, count
		}
	}
	return tenant, own
}

func outageBlocker(zone string, count tally, allowed int) *framework.Blocker {
	var where string
	if zone != "" {
		where = " in zone " + zone
	}
	return framework.Blockerf(v1beta1.ReasonTooManyQuietNodes, "%d of %d Nodes%s have stopped reporting, which points to the network or the control plane; "+
		"remediations continue when at most %d are unreachable, or FleetConfig's spec.remediation.maxQuietNodes is raised", count.unreachable, count.all, where, allowed)
}
