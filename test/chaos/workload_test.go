package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// role is what the workload does to a pool, and so what may happen to its instances.
type role string

const (
	// steady is only orphaned, and edited without a change of meaning: no instance may ever be created or destroyed.
	steady role = "steady"
	// rolled keeps its replicas and is replaced again and again: both budgets are kept at every instant.
	rolled role = "rolled"
	// churned is scaled, and its Machines are deleted, made unhealthy and destroyed.
	churned role = "churned"
	// guarded runs an app with a PodDisruptionBudget, and gets bad images and unusable Nodes.
	guarded role = "guarded"
)

const (
	steadyReplicas, rolledReplicas, mostChurned = 2, 4, 6
	maxSurge, maxUnavailable                    = 2, 1
	// settleTimeout allows for the longest back-off that a fault can leave behind.
	settleTimeout = 6 * time.Minute
)

// pool is a set or deployment. Its name begins the names of its instances.
type pool struct {
	name, namespace string
	role            role
	simulated       bool
}

func (p pool) isDeployment() bool {
	return p.role == rolled || p.role == guarded || (p.role == steady && !p.simulated)
}

// workload is two tenants, each with pools in both clouds.
type workload struct {
	*rig
	api   typed.MachineV1beta1Interface
	pools []pool
	done  map[string]int
	// unhealthy are the Nodes that report not being Ready until they are remediated.
	unhealthy []string
	// deleted are the Machines that the workload has asked to delete.
	deleted []string
	// agentDown is true while new Nodes of the guarded pool keep their startup taint.
	agentDown atomic.Bool
	images    atomic.Int64
}

func newWorkload(r *rig) *workload {
	w := &workload{rig: r, api: r.Remuda.MachineV1beta1(), done: map[string]int{}}
	tenants := []string{r.Namespace, r.NewNamespace()}
	for i, role := range []role{steady, rolled, churned} {
		w.create(pool{"sim-" + string(role), tenants[i%2], role, true}, r.simulated.Spec)
		w.create(pool{"vc-" + string(role), tenants[(i+1)%2], role, false}, r.vsphere.Spec)
	}
	w.createGuarded()
	return w
}

func (w *workload) create(p pool, machine v1beta1.MachineSpec) {
	w.pools = append(w.pools, p)
	named := metav1.ObjectMeta{Name: p.name}
	spec := v1beta1.MachineDeploymentSpec{PoolSpec: v1beta1.PoolSpec{Replicas: new(int32(steadyReplicas)), Template: v1beta1.MachineTemplate{Spec: machine}}}
	switch p.role {
	case rolled:
		spec.Replicas = new(int32(rolledReplicas))
		spec.Strategy.RollingUpdate = &v1beta1.RollingUpdate{MaxSurge: new(intstr.FromInt(maxSurge)), MaxUnavailable: new(intstr.FromInt(maxUnavailable))}
	case guarded:
		// Only the app's own budget keeps two of its pods from being evicted together.
		spec.Replicas, spec.Strategy.ReplaceOn = new(int32(appPods)), []v1beta1.DriftReason{v1beta1.DriftBootImage}
		spec.Strategy.RollingUpdate = &v1beta1.RollingUpdate{MaxSurge: new(intstr.FromInt(1)), MaxUnavailable: new(intstr.FromInt(2))}
	}
	w.Must(w.createPool(w.Ctx, p, spec))
	if p.role == churned {
		_, err := w.api.MachineHealthChecks(p.namespace).Create(w.Ctx, &v1beta1.MachineHealthCheck{ObjectMeta: named, Spec: v1beta1.MachineHealthCheckSpec{
			Selector:            &metav1.LabelSelector{MatchLabels: map[string]string{v1beta1.SetLabel: p.name}},
			UnhealthyConditions: []v1beta1.UnhealthyCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Timeout: v1beta1.Duration{Duration: 3 * time.Second}}},
			MaxUnhealthy:        new(intstr.FromString("100%")),
		}}, metav1.CreateOptions{})
		w.Must(err)
	}
}

// createPool gives a set only the part of the spec that it has.
func (w *workload) createPool(ctx context.Context, p pool, spec v1beta1.MachineDeploymentSpec) (err error) {
	named := metav1.ObjectMeta{Name: p.name}
	if p.isDeployment() {
		_, err = w.api.MachineDeployments(p.namespace).Create(ctx, &v1beta1.MachineDeployment{ObjectMeta: named, Spec: spec}, metav1.CreateOptions{})
	} else {
		_, err = w.api.MachineSets(p.namespace).Create(ctx, &v1beta1.MachineSet{ObjectMeta: named, Spec: v1beta1.MachineSetSpec{PoolSpec: spec.PoolSpec}}, metav1.CreateOptions{})
	}
	return err
}

// edit merges JSON into a pool's spec.
func (w *workload) edit(ctx context.Context, p pool, format string, args ...any) (err error) {
	patch := []byte(`{"spec":` + fmt.Sprintf(format, args...) + `}`)
	if p.isDeployment() {
		_, err = w.api.MachineDeployments(p.namespace).Patch(ctx, p.name, types.MergePatchType, patch, metav1.PatchOptions{})
	} else {
		_, err = w.api.MachineSets(p.namespace).Patch(ctx, p.name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// start does, on some beats, one thing to one pool, until it is stopped. A fault may reject that, as it would a user.
func (w *workload) start(random *rand.Rand) (stop func()) {
	step := func() {
		p, action, n := w.pools[random.IntN(len(w.pools))], random.IntN(16), random.IntN(mostChurned+1)
		ctx, cancel := context.WithTimeout(w.Ctx, 2*time.Second)
		defer cancel()
		if name, err := w.act(ctx, p, action, n); name != "" && err == nil {
			w.done[name]++
		}
	}
	stopping := make(chan struct{})
	var working sync.WaitGroup
	working.Go(func() { wait.Until(step, beat/2, stopping) })
	return func() { close(stopping); working.Wait() }
}

func (w *workload) act(ctx context.Context, p pool, action, n int) (name string, err error) {
	switch {
	case p.role == rolled && action < 2:
		provider := fmt.Sprintf(`{"vsphere":{"cpus":%d}}`, 1+n)
		if p.simulated {
			provider = fmt.Sprintf(`{"simulated":{"image":"image-%d"}}`, n)
		}
		return "rolls", w.edit(ctx, p, `{"template":{"spec":{"provider":%s}}}`, provider)
	case p.role != churned || action > 7:
		return "", nil
	case action < 3:
		return "scalings", w.edit(ctx, p, `{"replicas":%d}`, n)
	}

	list, err := w.api.Machines(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: v1beta1.SetLabel + "=" + p.name})
	if err != nil || len(list.Items) == 0 {
		return "", err
	}
	switch m := list.Items[n%len(list.Items)]; {
	case action < 5:
		w.deleted = append(w.deleted, m.Name)
		return "deletions", w.api.Machines(p.namespace).Delete(ctx, m.Name, metav1.DeleteOptions{})
	case action == 5:
		_, err = w.api.MachineSets(p.namespace).Remove(ctx, p.name, &v1beta1.RemoveRequest{Machine: m.Name}, metav1.CreateOptions{})
		return "removals", err
	case m.Status.Phase != v1beta1.PhaseRunning:
		return "", nil
	case action == 6:
		w.Guests.SetReady(m.Spec.InstanceName, false)
		w.unhealthy = append(w.unhealthy, m.Spec.InstanceName)
		return "unhealthy Nodes", nil
	case p.simulated:
		return "instances destroyed", w.simulated.Cloud.Destroy(ctx, m.Spec.ProviderID)
	default:
		return "instances destroyed", w.Sandbox.VCenter().Destroy(ctx, m.Spec.InstanceName)
	}
}

func (w *workload) machines() []v1beta1.Machine {
	list, err := w.api.Machines("").List(w.Ctx, metav1.ListOptions{})
	w.Must(err)
	return list.Items
}

func (w *workload) until(what string, check func(context.Context) error) {
	w.T.Helper()
	if err := w.persist(check); err != nil {
		w.T.Fatalf("waited %v for %s: %v", settleTimeout, what, err)
	}
}

// persist repeats each step until it succeeds, as a user would whom a fault turns away.
func (w *workload) persist(steps ...func(context.Context) error) error {
	for _, step := range steps {
		var last error
		if wait.PollUntilContextTimeout(w.Ctx, 500*time.Millisecond, settleTimeout, true, func(context.Context) (bool, error) {
			last = step(w.Ctx)
			return last == nil, nil
		}) != nil {
			return last
		}
	}
	return nil
}

// settle waits until no Machine is stuck: each pool has its replicas, all well, and all in their clouds.
func (w *workload) settle() {
	w.T.Helper()
	w.until("the pools to settle", func(ctx context.Context) error {
		list, err := w.api.Machines("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		instances, err := w.instanceNames(ctx)
		if err != nil {
			return err
		}
		sizes := map[string]int32{}
		for _, m := range list.Items {
			well := m.Status.Phase == v1beta1.PhaseRunning && meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionReady)
			if !well || slices.Contains(w.unhealthy, m.Spec.InstanceName) || !slices.Contains(instances, m.Spec.InstanceName) {
				return fmt.Errorf("the Machine %s is %s: %+v", m.Name, m.Status.Phase, m.Status.Conditions)
			}
			if len(m.OwnerReferences) == 0 || len(m.Status.Drift) > 0 {
				return fmt.Errorf("the Machine %s has the owners %v and the drift %v", m.Name, m.OwnerReferences, m.Status.Drift)
			}
			sizes[poolOf(m.Name)]++
		}
		for _, p := range w.pools {
			if want, err := w.settledSize(ctx, p); err != nil || sizes[p.name] != want {
				return fmt.Errorf("%s has %d Machines and wants %d: %v", p.name, sizes[p.name], want, err)
			}
		}
		return nil
	})
}

func (w *workload) settledSize(ctx context.Context, p pool) (int32, error) {
	if !p.isDeployment() {
		set, err := w.api.MachineSets(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
		if err != nil {
			return 0, err
		}
		return *set.Spec.Replicas, nil
	}
	d, err := w.api.MachineDeployments(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	if line, complete, _ := revision.Status(d); !complete {
		return 0, fmt.Errorf("the rollout: %s", line)
	}
	return *d.Spec.Replicas, nil
}

// poolOf returns the pool of a Machine or an instance, from its name.
func poolOf(name string) string {
	return strings.Join(strings.SplitN(name+"-", "-", 3)[:2], "-")
}

// deleteEverything scales the pools to nothing, which does not wait for the garbage collector to recover.
func (w *workload) deleteEverything() {
	w.T.Helper()
	w.until("every Machine to be deleted", func(ctx context.Context) error {
		for _, p := range w.pools {
			if err := w.edit(ctx, p, `{"replicas":0}`); err != nil {
				return err
			}
		}
		list, err := w.api.Machines("").List(ctx, metav1.ListOptions{})
		if err == nil && len(list.Items) > 0 {
			return fmt.Errorf("the Machine %s is left: %+v", list.Items[0].Name, list.Items[0].Status.Conditions)
		}
		return err
	})
}
