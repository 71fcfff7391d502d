package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Plan is what follows from some edits, if new machines work.
type Plan struct {
	Changes []Change `json:"changes"`
	// Obstacles would keep the changes from finishing.
	Obstacles []Remark `json:"obstacles,omitempty"`
	// Notes say what waits, and what the plan does not know.
	Notes []Remark `json:"notes,omitempty"`
}

// Change is all that a pool then has to do.
type Change struct {
	Ref
	// Create and Destroy count Machines beyond those that Replace counts.
	Create  int `json:"create"`
	Replace int `json:"replace"`
	Destroy int `json:"destroy"`
	// Pods counts those that run on the leaving Machines, and that a drain evicts.
	Pods    int         `json:"pods"`
	Leaving []Departure `json:"leaving,omitempty"`
	// Price is the change in the pool's price an hour. It is absent if that of any of the Machines is not known.
	Price *float64 `json:"price,omitempty"`
}

// Departure is a Machine that is replaced or destroyed.
type Departure struct {
	Machine  string                  `json:"machine"`
	Cause    v1beta1.DisruptionCause `json:"cause"`
	Replaced bool                    `json:"replaced"`
	Pods     []string                `json:"pods,omitempty"`
}

// Remark is about one object, or without a kind about the plan.
type Remark struct {
	Ref
	Message string `json:"message"`
}

// Edit is an object as it is, or nil, and as the server would store it.
type Edit struct{ Before, After pool.Object }

// planning is the work on one Plan.
type planning struct {
	Plan
	*Snapshot
	fleet *Fleet
	// pods waits for the result of readPods.
	pods func() (map[string]nodePods, error)
	// acting are the pools in Changes.
	acting []Pool
}

// NewPlan compares what the pools in some namespaces do with and without the edits, and reports those that the edits make
// a difference to.
func NewPlan(ctx context.Context, kube kubernetes.Interface, api typed.MachineV1beta1Interface, namespaces []string, edits []Edit) (*Plan, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The pods take longest to read, and are needed last.
	pods := sync.OnceValues(func() (map[string]nodePods, error) { return readPods(ctx, kube) })
	go func() { _, _ = pods() }()
	s, err := Read(ctx, kube, api, namespaces...)
	if err != nil {
		return nil, err
	}
	p := &planning{Plan: Plan{Changes: []Change{}}, Snapshot: s, pods: pods}
	var objects []pool.Object
	edited := map[Ref]bool{}
	for _, edit := range edits {
		objects, edited[RefTo(edit.After)] = append(objects, s.asIfItWorked(edit)), true
		p.addUnplanned(edit)
	}
	accounts := s.assumedAccounts(objects)
	var after []Pool
	if p.fleet, after, err = p.settle(ctx, append(accounts, objects...)); err != nil {
		return nil, err
	}
	// Only a pool that is busy without having been edited needs the comparison, which costs as much again.
	var before []Pool
	if slices.ContainsFunc(after, func(now Pool) bool { return !edited[now.Ref] && !now.idle() }) {
		if _, before, err = p.settle(ctx, accounts); err != nil {
			return nil, err
		}
	}
	if _, err := pods(); apierrors.IsForbidden(err) {
		s.Unread["pods"] = err
	} else if err != nil {
		return nil, err
	}
	work := map[Ref]string{}
	for _, was := range before {
		work[was.Ref] = was.work()
	}
	for _, now := range after {
		if !now.idle() && (edited[now.Ref] || work[now.Ref] != now.work()) {
			p.addPool(now)
		}
	}
	if err := p.findObstacles(ctx, kube); err != nil {
		return nil, err
	}
	if len(s.Unread) > 0 && len(edits) > 0 {
		p.Notes = append(p.Notes, Remark{Message: "you may not list these, so the plan leaves them out: " + strings.Join(slices.Sorted(maps.Keys(s.Unread)), ", ")})
	}
	return &p.Plan, nil
}

func (p *planning) settle(ctx context.Context, edited []pool.Object) (*Fleet, []Pool, error) {
	fleet, err := p.Copy(edited...)
	if err != nil {
		return nil, nil, err
	}
	if err := fleet.findDrift(ctx); err != nil {
		return nil, nil, err
	}
	pools, err := fleet.Settle(ctx, func(m *v1beta1.Machine) *disruption.Occupancy { return p.occupancy(fleet, m) })
	return fleet, pools, err
}

func (p *planning) podsOf(m *v1beta1.Machine) nodePods {
	pods, _ := p.pods() // NewPlan reports the error
	return pods[ptr.Deref(m.Status.NodeRef, v1beta1.NodeReference{}).Name]
}

func (p *planning) occupancy(fleet *Fleet, m *v1beta1.Machine) *disruption.Occupancy {
	occupancy, pods := disruption.NewOccupancy(fleet.NodeOf(m)), p.podsOf(m)
	if pods.objector != nil {
		occupancy.Add(pods.objector)
	}
	occupancy.Pods = len(pods.evictees)
	return occupancy
}

var ready = []metav1.Condition{{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue}}

// asIfItWorked returns an edited object with the status that it has once it has proved itself. On trial, a class's
// new version would reach one pool only.
func (s *Snapshot) asIfItWorked(edit Edit) pool.Object {
	object := edit.After.DeepCopyObject().(pool.Object)
	switch object := object.(type) {
	case *v1beta1.CloudAccount:
		object.Status.Conditions = ready
	case *v1beta1.MachineClass, *v1beta1.BootImage, *v1beta1.OperatingSystemProfile:
		status := resolve.VersionsOf(object.(resolve.Versioned)).Status
		status.State, status.Trial = v1beta1.VersionGood, nil
	case *corev1.ResourceQuota:
		object.Status = corev1.ResourceQuotaStatus{Hard: object.Spec.Hard, Used: corev1.ResourceList{}}
		for _, other := range s.objects {
			if m, isMachine := other.(*v1beta1.Machine); isMachine && m.Namespace == object.Namespace {
				for name, amount := range disruption.Usage(m.Status.Capacity) {
					used := object.Status.Used[name]
					used.Add(amount)
					object.Status.Used[name] = used
				}
			}
		}
	}
	return object
}

// assumedAccounts stands in for those that a tenant may use, and not read.
func (s *Snapshot) assumedAccounts(edited []pool.Object) (accounts []pool.Object) {
	if s.Unread["cloudaccounts"] == nil {
		return nil
	}
	for _, object := range slices.Concat(s.objects, edited) {
		var names []string
		switch object := object.(type) {
		case *v1beta1.MachineClass:
			names = object.Spec.Variants().Accounts(object.Spec.Account)
		case *v1beta1.MachineSet:
			names = object.Spec.Variants().Accounts(object.Spec.Template.Spec.Account)
		case *v1beta1.MachineDeployment:
			names = object.Spec.Variants().Accounts(object.Spec.Template.Spec.Account)
		}
		for _, name := range names {
			accounts = append(accounts, &v1beta1.CloudAccount{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1beta1.CloudAccountStatus{Conditions: ready}})
		}
	}
	return slices.Clip(accounts)
}

// leaving includes what only waits for a maintenance window.
func (p Pool) leaving() []pool.Leaving {
	if p.Closed != nil && p.Closed.Reason == v1beta1.ReasonOutsideWindow {
		return slices.Concat(p.Leaving, p.Deferred)
	}
	return p.Leaving
}

// idle is true if a plan has nothing to say of the pool.
func (p Pool) idle() bool {
	return p.Missing == 0 && len(p.leaving()) == 0 && p.Err == nil && p.Blocker == nil && (p.Closed == nil || p.Closed.Reason == v1beta1.ReasonOutsideWindow)
}

// work is the same for two plans that do the same.
func (p Pool) work() string {
	var names []string
	for _, leaving := range p.leaving() {
		names = append(names, fmt.Sprint(leaving.Machine.Name, leaving.Replaced))
	}
	slices.Sort(names)
	return fmt.Sprint(p.Missing, names, p.Blocker, p.Err)
}

func (p *planning) addPool(planned Pool) {
	change := Change{Ref: planned.Ref, Create: planned.Missing}
	for _, leaving := range planned.leaving() {
		departure := Departure{Machine: leaving.Machine.Name, Cause: leaving.Cause, Replaced: leaving.Replaced}
		for _, pod := range p.podsOf(leaving.Machine).evictees {
			departure.Pods = append(departure.Pods, pod.String())
		}
		if change.Pods += len(departure.Pods); leaving.Replaced {
			change.Replace++
		} else {
			change.Destroy++
		}
		change.Leaving = append(change.Leaving, departure)
	}
	if planned.Unpriced == 0 && planned.Blocker == nil {
		change.Price = new(price.Round(planned.PriceChange))
	}
	slices.SortFunc(change.Leaving, func(a, b Departure) int { return cmp.Compare(a.Machine, b.Machine) })
	if change.Create+len(change.Leaving) > 0 {
		p.Changes, p.acting = append(p.Changes, change), append(p.acting, planned)
	}
	switch {
	case planned.Err != nil:
		p.obstacle(planned.Ref, "it has no plan: %v", planned.Err)
	case planned.Blocker != nil:
		p.obstacle(planned.Ref, "%s", planned.Blocker.Message)
	case planned.Closed != nil && (change.Replace > 0 || planned.Closed.Reason != v1beta1.ReasonOutsideWindow):
		p.Notes = append(p.Notes, Remark{planned.Ref, planned.Closed.Message})
	}
}

// addUnplanned enters what no pool's planner decides.
func (p *planning) addUnplanned(edit Edit) {
	ref := RefTo(edit.After)
	switch object := edit.After.(type) {
	case *v1beta1.Machine:
		if edit.Before == nil && object.Spec.ProviderID == "" {
			p.Changes = append(p.Changes, Change{Ref: ref, Create: 1})
		}
	case *v1beta1.CloudAccount:
		was, _ := edit.Before.(*v1beta1.CloudAccount)
		doomed := slices.DeleteFunc(slices.Clone(object.Status.Orphans), func(orphan v1beta1.Orphan) bool {
			return !slices.Contains(object.Spec.RemoveOrphans, orphan.ProviderID) || (was != nil && slices.Contains(was.Spec.RemoveOrphans, orphan.ProviderID))
		})
		if len(doomed) > 0 {
			p.Changes = append(p.Changes, Change{Ref: ref, Destroy: len(doomed)})
		}
	case *v1beta1.ControlPlaneMachineSet:
		was, _ := edit.Before.(*v1beta1.ControlPlaneMachineSet)
		p.addControlPlane(object, was)
	case *v1beta1.MachineHealthCheck, *v1beta1.MachineAutoscaler, *v1beta1.ClusterAutoscaler:
		p.Notes = append(p.Notes, Remark{ref, "it may create and delete machines, by the Nodes and pods that it finds then"})
	}
}

// addControlPlane goes by the set's status, since its plan depends on the cluster's etcd, which only the controller reaches.
func (p *planning) addControlPlane(set, was *v1beta1.ControlPlaneMachineSet) {
	if set.Spec.State != v1beta1.ControlPlaneActive || set.Spec.Strategy.Type == v1beta1.ControlPlaneOnDelete {
		return
	}
	asDeployment := func(set *v1beta1.ControlPlaneMachineSet) *v1beta1.MachineDeploymentSpec {
		return &v1beta1.MachineDeploymentSpec{PoolSpec: v1beta1.PoolSpec{Template: set.Spec.Template, Zones: set.Spec.Zones}}
	}
	change := Change{Ref: RefTo(set), Replace: int(ptr.Deref(set.Spec.Replicas, 0))}
	if was != nil && len(rollout.EditedFields(asDeployment(was), asDeployment(set))) == 0 {
		change.Replace -= int(set.Status.UpdatedReplicas)
	}
	if change.Replace > 0 {
		p.Changes = append(p.Changes, change)
		p.Notes = append(p.Notes, Remark{change.Ref, "it replaces at most that many, one at a time; their pods are not counted"})
	}
}
