// Package move takes Machines into and out of a pool, without the pool creating or deleting any meanwhile.
package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/cli/conflict"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

const (
	pollInterval = 250 * time.Millisecond
	atOnce       = 16
)

// Client moves Machines in one namespace.
type Client struct {
	Remuda    typed.MachineV1beta1Interface
	Namespace string
	// Timeout bounds each wait for the controller-manager.
	Timeout time.Duration
}

// Pool names a MachineSet or a MachineDeployment.
type Pool struct {
	Deployment bool   `json:"deployment,omitempty"`
	Name       string `json:"name"`
}

// Each calls do for all items, several at a time, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// Await polls until lacking returns "". After the timeout, its last answer is the error.
func (c Client) Await(ctx context.Context, lacking func(context.Context) (string, error)) error {
	var last string
	err := wait.PollUntilContextTimeout(ctx, pollInterval, c.Timeout, true, func(context.Context) (done bool, err error) {
		last, err = lacking(ctx)
		return last == "" && err == nil, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("after %s, %s", c.Timeout, last)
	}
	return err
}

// edit changes a pool in one write, which fails if the pool has changed since it was read.
func (c Client) edit(ctx context.Context, pool Pool, change func(*metav1.ObjectMeta, *v1beta1.PoolSpec) error) error {
	return conflict.Retry(func() error {
		if pool.Deployment {
			before, err := c.Remuda.MachineDeployments(c.Namespace).Get(ctx, pool.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			after := before.DeepCopy()
			if err = change(&after.ObjectMeta, &after.Spec.PoolSpec); err == nil {
				_, err = patch.Object(ctx, c.Remuda.MachineDeployments(c.Namespace), before, after)
			}
			return err
		}
		before, err := c.Remuda.MachineSets(c.Namespace).Get(ctx, pool.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if err = change(&after.ObjectMeta, &after.Spec.PoolSpec); err == nil {
			_, err = patch.Object(ctx, c.Remuda.MachineSets(c.Namespace), before, after)
		}
		return err
	})
}

// Freeze keeps a pool from creating and deleting Machines, and returns the name of the move. If the same command has
// frozen it before, that move goes on.
func (c Client) Freeze(ctx context.Context, pool Pool, command string) (name string, err error) {
	err = c.edit(ctx, pool, func(object *metav1.ObjectMeta, _ *v1beta1.PoolSpec) error {
		name = object.Annotations[v1beta1.MovingAnnotation]
		if other, _, _ := strings.Cut(name, "/"); name == "" {
			name = command + "/" + rand.String(8)
		} else if other != command {
			return fmt.Errorf("kubectl remuda %s has not finished with %s; run that again first", other, pool.Name)
		}
		metav1.SetMetaDataAnnotation(object, v1beta1.MovingAnnotation, name)
		return nil
	})
	return name, err
}

// Thaw ends a move, and changes the pool's replicas in the same write. It does nothing if the move has ended.
func (c Client) Thaw(ctx context.Context, pool Pool, name string, resize func(replicas int32) int32) error {
	return c.edit(ctx, pool, func(object *metav1.ObjectMeta, spec *v1beta1.PoolSpec) error {
		if object.Annotations[v1beta1.MovingAnnotation] == name && spec.Replicas != nil {
			delete(object.Annotations, v1beta1.MovingAnnotation)
			spec.Replicas = new(resize(*spec.Replicas))
		}
		return nil
	})
}

// Machines returns those of the namespace of which keep is true.
func (c Client) Machines(ctx context.Context, keep func(*v1beta1.Machine) bool) (machines []*v1beta1.Machine, err error) {
	list, err := c.Remuda.Machines(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if keep(&list.Items[i]) {
			machines = append(machines, &list.Items[i])
		}
	}
	return machines, nil
}

// Annotated picks the Machines that have a value under a key.
func Annotated(key, value string) func(*v1beta1.Machine) bool {
	return func(m *v1beta1.Machine) bool { return m.Annotations[key] == value }
}

// AwaitAdoption waits until each of some Machines has its instance and its Node, or has failed. It returns those that
// have failed.
func (c Client) AwaitAdoption(ctx context.Context, picks func(*v1beta1.Machine) bool) (failed []*v1beta1.Machine, err error) {
	err = c.Await(ctx, func(ctx context.Context) (string, error) {
		machines, err := c.Machines(ctx, picks)
		failed = nil
		for _, m := range machines {
			if m.Status.FailureReason != "" {
				failed = append(failed, m)
			} else if m.Status.NodeRef == nil && m.DeletionTimestamp == nil {
				return fmt.Sprintf("the Machine %s is not adopted yet: %s", m.Name, whyNotLinked(m)), nil
			}
		}
		return "", err
	})
	return failed, err
}

func whyNotLinked(m *v1beta1.Machine) string {
	for _, name := range []string{v1beta1.ConditionConflict, v1beta1.ConditionJoined, v1beta1.ConditionInstanceReady} {
		if condition := meta.FindStatusCondition(m.Status.Conditions, name); condition != nil && condition.Message != "" {
			return condition.Message
		}
	}
	return "the controller-manager has not acted on it"
}

// Failures joins the reasons for which Machines have failed.
func Failures(failed []*v1beta1.Machine) (err error) {
	for _, m := range failed {
		err = errors.Join(err, fmt.Errorf("%s cannot be adopted: %s", m.Spec.InstanceName, m.Status.FailureMessage))
	}
	return err
}

// AwaitOwners waits until a pool has taken each of some Machines, and returns their number. The controller-manager
// has then seen them all.
func (c Client) AwaitOwners(ctx context.Context, picks func(*v1beta1.Machine) bool) (count int32, err error) {
	err = c.Await(ctx, func(ctx context.Context) (string, error) {
		machines, err := c.Machines(ctx, func(m *v1beta1.Machine) bool { return picks(m) && m.DeletionTimestamp == nil })
		count = int32(len(machines))
		if i := slices.IndexFunc(machines, func(m *v1beta1.Machine) bool { return metav1.GetControllerOfNoCopy(m) == nil }); i >= 0 {
			return "no pool has taken the Machine " + machines[i].Name, nil
		}
		return "", err
	})
	return count, err
}

// Release deletes a Machine, and leaves its instance. How is a value of the ReleaseAnnotation.
func (c Client) Release(ctx context.Context, m *v1beta1.Machine, how string, dryRun []string) error {
	machines := c.Remuda.Machines(m.Namespace)
	// A Machine whose delete is rejected must not be left saying Release.
	if err := machines.Delete(ctx, m.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	marks := fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:%q}},"spec":{"deletion":{"instance":%q}}}`, m.UID, v1beta1.ReleaseAnnotation, how, v1beta1.InstanceRelease)
	marked, err := machines.Patch(ctx, m.Name, types.MergePatchType, []byte(marks), metav1.PatchOptions{DryRun: dryRun})
	if err != nil || marked.DeletionTimestamp != nil {
		return err
	}
	// The precondition makes sure that what is deleted still says Release.
	err = machines.Delete(ctx, m.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &marked.UID, ResourceVersion: &marked.ResourceVersion}})
	if apierrors.IsConflict(err) && ctx.Err() == nil {
		return c.Release(ctx, m, how, dryRun)
	} else if err != nil && dryRun == nil {
		return fmt.Errorf("%w; the Machine now has spec.deletion.instance: Release, so release it again, or unset that", err)
	}
	return err
}

// ReleaseAll releases some Machines, and waits until they are gone. It leaves those to their fate that were being
// deleted with their instances.
func (c Client) ReleaseAll(ctx context.Context, picks func(*v1beta1.Machine) bool, how string) error {
	return c.Await(ctx, func(ctx context.Context) (string, error) {
		machines, err := c.Machines(ctx, func(m *v1beta1.Machine) bool {
			return picks(m) && (m.DeletionTimestamp == nil || m.Spec.Deletion.Instance == v1beta1.InstanceRelease)
		})
		if err != nil || len(machines) == 0 {
			return "", err
		}
		return fmt.Sprintf("the Machine %s is not released yet; kubectl remuda why says more", machines[0].Name), Each(ctx, machines, func(ctx context.Context, m *v1beta1.Machine) error {
			if m.DeletionTimestamp != nil {
				return nil
			}
			return IgnoreNotFound(c.Release(ctx, m, how, nil))
		})
	})
}

// Members returns a test for the Machines of a pool.
func (c Client) Members(ctx context.Context, pool Pool) (func(*v1beta1.Machine) bool, error) {
	names := []string{pool.Name}
	if pool.Deployment {
		sets, err := c.Remuda.MachineSets(c.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		names = nil
		for _, set := range sets.Items {
			if owner := metav1.GetControllerOfNoCopy(&set); owner != nil && owner.Name == pool.Name {
				names = append(names, set.Name)
			}
		}
	}
	return func(m *v1beta1.Machine) bool {
		owner := metav1.GetControllerOfNoCopy(m)
		return owner != nil && slices.Contains(names, owner.Name)
	}, nil
}

// Delete deletes a pool, with the Machines that it still has.
func (c Client) Delete(ctx context.Context, pool Pool, dryRun []string) error {
	if pool.Deployment {
		return c.Remuda.MachineDeployments(c.Namespace).Delete(ctx, pool.Name, metav1.DeleteOptions{DryRun: dryRun})
	}
	return c.Remuda.MachineSets(c.Namespace).Delete(ctx, pool.Name, metav1.DeleteOptions{DryRun: dryRun})
}

// IgnoreNotFound returns any other error.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
