// Package scale reads and writes sets and deployments alike, for the controllers that size them.
package scale

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The kinds of a Target.
const (
	KindSet        = "MachineSet"
	KindDeployment = "MachineDeployment"
)

// Target is a MachineSet or a MachineDeployment. Spec and Status point into the object.
type Target struct {
	pool.Object
	Kind   string
	Spec   *v1beta1.PoolSpec
	Status *v1beta1.PoolStatus
}

func ofSet(set *v1beta1.MachineSet) *Target {
	return &Target{set, KindSet, &set.Spec.PoolSpec, &set.Status.PoolStatus}
}

func ofDeployment(deployment *v1beta1.MachineDeployment) *Target {
	return &Target{deployment, KindDeployment, &deployment.Spec.PoolSpec, &deployment.Status.PoolStatus}
}

// Copy returns a deep copy.
func (t *Target) Copy() *Target {
	if set, ok := t.Object.(*v1beta1.MachineSet); ok {
		return ofSet(set.DeepCopy())
	}
	return ofDeployment(t.Object.(*v1beta1.MachineDeployment).DeepCopy())
}

// String names the target to people.
func (t *Target) String() string { return t.Kind + " " + t.GetNamespace() + "/" + t.GetName() }

// Deployment returns the name of the deployment that controls a set, or "".
func (t *Target) Deployment() string {
	if owner := pool.ControllerRef(t, KindDeployment); owner != nil {
		return owner.Name
	}
	return ""
}

// Store gives access to all Targets. What it returns from its caches must not be changed.
type Store struct {
	env               *framework.Env
	sets, deployments cache.SharedIndexInformer
}

const byDeploymentUID = "deploymentUID"

// NewStore returns a Store. Call it before the informers start.
func NewStore(env *framework.Env) (*Store, error) {
	informers := env.Informers.Machine().V1beta1()
	s := &Store{env: env, sets: informers.MachineSets().Informer(), deployments: informers.MachineDeployments().Informer()}
	informers.MachineClasses().Informer()
	return s, framework.Index(s.sets, byDeploymentUID, func(set *v1beta1.MachineSet) string {
		if owner := pool.ControllerRef(set, KindDeployment); owner != nil {
			return string(owner.UID)
		}
		return ""
	})
}

// Watch calls changed for every event of a set or deployment, with a nil before for an add and a nil after for a delete.
func (s *Store) Watch(changed func(before, after *Target)) {
	framework.Watch(s.sets, func(before, after *v1beta1.MachineSet) { changed(orNil(before, ofSet), orNil(after, ofSet)) })
	framework.Watch(s.deployments, func(before, after *v1beta1.MachineDeployment) {
		changed(orNil(before, ofDeployment), orNil(after, ofDeployment))
	})
}

func orNil[T any](object *T, wrap func(*T) *Target) *Target {
	if object == nil {
		return nil
	}
	return wrap(object)
}

// Get returns a cached Target, or nil.
func (s *Store) Get(kind, namespace, name string) *Target {
	informers := s.env.Informers.Machine().V1beta1()
	if kind == KindSet {
		set, _ := informers.MachineSets().Lister().MachineSets(namespace).Get(name) // a lister's only error is "not found"
		return orNil(set, ofSet)
	}
	deployment, _ := informers.MachineDeployments().Lister().MachineDeployments(namespace).Get(name)
	return orNil(deployment, ofDeployment)
}

// Pools returns all deployments, and the sets that belong to none, in a stable order.
func (s *Store) Pools() []*Target {
	informers := s.env.Informers.Machine().V1beta1()
	sets, _ := informers.MachineSets().Lister().List(labels.Everything()) // listing a cache cannot fail
	deployments, _ := informers.MachineDeployments().Lister().List(labels.Everything())
	var pools []*Target
	for _, set := range sets {
		if t := ofSet(set); t.Deployment() == "" {
			pools = append(pools, t)
		}
	}
	for _, deployment := range deployments {
		pools = append(pools, ofDeployment(deployment))
	}
	slices.SortFunc(pools, func(a, b *Target) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.Kind, b.Kind))
	})
	return pools
}

// Sets returns the sets that own a target's Machines.
func (s *Store) Sets(t *Target) []*Target {
	if t.Kind == KindSet {
		return []*Target{t}
	}
	var sets []*Target
	for _, set := range framework.Lookup[v1beta1.MachineSet](s.sets, byDeploymentUID, string(t.GetUID())) {
		if set.Namespace == t.GetNamespace() {
			sets = append(sets, ofSet(set))
		}
	}
	return sets
}

// Machines returns a target's Machines, by name.
func (s *Store) Machines(t *Target) []*v1beta1.Machine {
	var machines []*v1beta1.Machine
	for _, set := range s.Sets(t) {
		machines = append(machines, s.env.Machines(framework.ByOwner, string(set.GetUID()))...)
	}
	machines = slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool {
		return m.Namespace != t.GetNamespace() || m.Spec.Role == v1beta1.RoleControlPlane
	})
	slices.SortFunc(machines, func(a, b *v1beta1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines
}

// PoolOf returns the deployment, or else the set, of a Machine, or nil.
func (s *Store) PoolOf(m *v1beta1.Machine) *Target {
	owner := pool.ControllerRef(m, KindSet)
	if owner == nil {
		return nil
	}
	set := s.Get(KindSet, m.Namespace, owner.Name)
	if set == nil || set.Deployment() == "" {
		return set
	}
	return s.Get(KindDeployment, m.Namespace, set.Deployment())
}

// Building returns the spec from which a target creates Machines, and the version of its class, or nil. They are
// the last good ones while it has gone back to those.
func (s *Store) Building(t *Target) (*v1beta1.PoolSpec, *v1beta1.MachineClass) {
	spec := t.Spec
	if failure, good := t.Status.Failure, t.Status.LastGood; failure != nil && failure.MachineSet != "" && good != nil {
		if set := s.Get(KindSet, t.GetNamespace(), good.MachineSet); set != nil {
			spec = set.Spec
		}
	}
	class, err := s.env.Informers.Machine().V1beta1().MachineClasses().Lister().Get(spec.Template.Spec.ClassName)
	if err != nil {
		return spec, nil
	}
	return spec, pool.ClassInUse(t.Status, class, s.env.Clock.Now())
}

// Live reads a target from the server.
func (s *Store) Live(ctx context.Context, t *Target) (*Target, error) {
	api := s.env.Remuda.MachineV1beta1()
	if t.Kind == KindSet {
		set, err := api.MachineSets(t.GetNamespace()).Get(ctx, t.GetName(), metav1.GetOptions{})
		return orNil(set, ofSet), err
	}
	deployment, err := api.MachineDeployments(t.GetNamespace()).Get(ctx, t.GetName(), metav1.GetOptions{})
	return orNil(deployment, ofDeployment), err
}

// Update writes what a copy changes in a target's metadata and spec, unless the target has changed.
func (s *Store) Update(ctx context.Context, t, changed *Target) (*Target, error) {
	const fieldManager = "remuda-autoscaler"
	api := s.env.Remuda.MachineV1beta1()
	if set, ok := t.Object.(*v1beta1.MachineSet); ok {
		set, err := patch.ObjectAs(ctx, fieldManager, api.MachineSets(set.Namespace), set, changed.Object.(*v1beta1.MachineSet))
		return orNil(set, ofSet), err
	}
	deployment, err := patch.ObjectAs(ctx, fieldManager, api.MachineDeployments(t.GetNamespace()), t.Object.(*v1beta1.MachineDeployment), changed.Object.(*v1beta1.MachineDeployment))
	return orNil(deployment, ofDeployment), err
}

// SetShape writes a target's status.shape, unless the target has changed.
func (s *Store) SetShape(ctx context.Context, t *Target, shape *v1beta1.NodeShape) error {
	changed := t.Copy()
	changed.Status.Shape = shape
	return s.UpdateStatus(ctx, t, changed)
}

// UpdateStatus writes what a copy changes in a target's status, unless the target has changed.
func (s *Store) UpdateStatus(ctx context.Context, t, changed *Target) (err error) {
	api := s.env.Remuda.MachineV1beta1()
	if set, ok := t.Object.(*v1beta1.MachineSet); ok {
		_, err = patch.Status(ctx, api.MachineSets(set.Namespace), set, changed.Object.(*v1beta1.MachineSet))
	} else {
		_, err = patch.Status(ctx, api.MachineDeployments(t.GetNamespace()), t.Object.(*v1beta1.MachineDeployment), changed.Object.(*v1beta1.MachineDeployment))
	}
	return err
}

// Remove takes one Machine out of a target, unless the target has changed.
func (s *Store) Remove(ctx context.Context, t *Target, machine string, origin v1beta1.Origin) (*Target, error) {
	api := s.env.Remuda.MachineV1beta1()
	request := &v1beta1.RemoveRequest{
		ObjectMeta: metav1.ObjectMeta{Name: t.GetName(), UID: t.GetUID(), ResourceVersion: t.GetResourceVersion()}, Machine: machine,
	}
	v1beta1.SetOrigin(request, v1beta1.HistoryEntry{Origin: origin})
	if t.Kind == KindSet {
		set, err := api.MachineSets(t.GetNamespace()).Remove(ctx, t.GetName(), request, metav1.CreateOptions{})
		return orNil(set, ofSet), err
	}
	deployment, err := api.MachineDeployments(t.GetNamespace()).Remove(ctx, t.GetName(), request, metav1.CreateOptions{})
	return orNil(deployment, ofDeployment), err
}
