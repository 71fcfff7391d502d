package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// mistakes are the faults that people cause, through the API.
func mistakes(w *workload) []fault {
	return []fault{
		{"bad image", "guarded pool", 2, 4 * second, 8 * second, 6 * second, w.publishBadImage},
		{"Nodes unusable", "guarded pool", 2, 4 * second, 8 * second, 6 * second, w.stopAgent},
		{"access withdrawn", "access", 2, second, 2 * second, 8 * second, w.withdrawAccess},
		{"pool orphaned", "steady pools", 3, 0, 2 * second, 3 * second, w.orphan},
		{"edit that means the same", "steady pools", 4, 0, second, 0, w.respell},
	}
}

// publishBadImage has a deadline half of the time, after which there is no good version to go back to.
func (w *workload) publishBadImage(pick int, last func()) error {
	err := w.persist(w.publish(brokenImage, []string{"null", `"3s"`}[pick%2]))
	last()
	return errors.Join(err, w.persist(w.publish("good", "null")))
}

func (w *workload) stopAgent(_ int, last func()) error {
	w.agentDown.Store(true)
	defer w.agentDown.Store(false)
	defer last()
	return w.persist(func(ctx context.Context) error {
		return w.edit(ctx, w.guardedPool(), `{"restartAt":%q}`, time.Now().UTC().Format(time.RFC3339))
	})
}

func (w *workload) withdrawAccess(pick int, last func()) error {
	account := []string{w.simulated.Name, w.vsphere.Name}[pick%2]
	admit := func(labels string) func(context.Context) error {
		return func(ctx context.Context) error {
			patch := fmt.Appendf(nil, `{"spec":{"allowedNamespaces":{"matchLabels":%s}}}`, labels)
			_, err := w.api.CloudAccounts().Patch(ctx, account, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
	}
	err := w.persist(admit(`{"example.com/admitted":"true"}`))
	last()
	return errors.Join(err, w.persist(admit("null")))
}

func (w *workload) steadyPool(pick int) (pool, v1beta1.MachineSpec) {
	simulated := pick%2 == 0
	p := w.pools[slices.IndexFunc(w.pools, func(p pool) bool { return p.role == steady && p.simulated == simulated })]
	if simulated {
		return p, w.simulated.Spec
	}
	return p, w.vsphere.Spec
}

// orphan deletes a pool but not what it owns, and creates it again from a manifest that leaves out the replicas.
func (w *workload) orphan(pick int, last func()) error {
	p, machine := w.steadyPool(pick)
	remove := w.api.MachineSets(p.namespace).Delete
	if p.isDeployment() {
		remove = w.api.MachineDeployments(p.namespace).Delete
	}
	nudgeAt := time.Now().Add(collectorPatience)
	err := w.persist(func(ctx context.Context) error {
		if time.Now().After(nudgeAt) {
			nudgeAt = time.Now().Add(2 * collectorPatience)
			return errors.Join(errors.New("the garbage collector has not released the pool"), w.restartCollector())
		}
		err := remove(ctx, p.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
		// A host API server that has just started knows none of Remuda's paths.
		if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
			return nil
		}
		return errors.Join(err, errors.New("the pool has not gone yet"))
	})
	last()
	return errors.Join(err, w.persist(func(ctx context.Context) error {
		err := w.createPool(ctx, p, v1beta1.MachineDeploymentSpec{PoolSpec: v1beta1.PoolSpec{Template: v1beta1.MachineTemplate{Spec: machine}}})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}))
}

// collectorPatience is longer than the garbage collector's watches wait before they connect again.
const collectorPatience = 70 * time.Second

// restartCollector does what the manual advises. The garbage collector acts only when it sees an object's deletion
// begin. It misses that if, in one gap of its watch, an object that was being orphaned gives way to another that is.
func (w *workload) restartCollector() error {
	return w.kill(func(int) []string { return []string{sandbox.KubeControllerManager} })(0, func() {})
}

// respell writes defaults out, takes them away again, and gives a quantity in other units.
func (w *workload) respell(pick int, last func()) error {
	p, machine := w.steadyPool(pick)
	spell := func(spec string) func(context.Context) error {
		return func(ctx context.Context) error { return w.edit(ctx, p, `{"template":{"spec":%s}}`, spec) }
	}
	provider := `{"simulated":{"image":"default"}}`
	if !p.simulated {
		provider = fmt.Sprintf(`{"vsphere":{"memory":"%d"}}`, machine.Provider.VSphere.Memory.Value())
	}
	err := w.persist(spell(`{"role":"Worker","os":{"architecture":"amd64"},"provider":` + provider + `}`))
	last()
	return errors.Join(err, w.persist(spell(`{"role":null,"os":{"architecture":null},"kubernetesVersion":null}`)))
}
