// Package migrate moves the pools of another machine manager to Remuda, one at a time, and leaves their instances as
// they are. The old system is fenced off before Remuda adopts anything, and Remuda has let go before the fence is lifted.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/remuda-io/remuda/internal/cli/convert"
	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Cluster is a way into one cluster.
type Cluster struct {
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
}

// Migrator plans and carries out migrations.
type Migrator struct {
	// Old has the old system's objects, and New has Remuda and the Nodes. They may be the same.
	Old, New Cluster
	Remuda   typed.MachineV1beta1Interface
	// Namespace and Account are for pools whose migration has not begun. Both may be empty.
	Namespace, Account string
	// CopyCredentials allows the old system's Secrets to be read.
	CopyCredentials bool
	// Keep stops a migration before the old objects are removed.
	Keep bool
	// Timeout bounds each wait.
	Timeout time.Duration
}

func (m *Migrator) mover(p *Pool) move.Client {
	return move.Client{Remuda: m.Remuda, Namespace: p.Target, Timeout: m.Timeout}
}

func (p *Pool) machines() func(*v1beta1.Machine) bool {
	return move.Annotated(v1beta1.MigrationAnnotation, idOf(p.UID))
}

// Move takes a pool on from the step at which it stands. If Remuda cannot take it, it is handed back.
func (m *Migrator) Move(ctx context.Context, p *Pool) error {
	if p.Step == Undoing {
		return errors.New("it is being handed back; finish that with --undo")
	}
	if p.Step == Planned {
		if err := m.prepare(ctx, p); err != nil {
			return err
		}
		if err := m.advance(ctx, &p.progress, Adopting); err != nil {
			return err
		}
	}
	if p.Step == Adopting || p.Step == Pooling {
		if err := m.takeOver(ctx, p); err != nil && ctx.Err() == nil {
			if undoErr := m.Undo(ctx, p); undoErr != nil {
				return fmt.Errorf("%w; and handing the pool back: %w", err, undoErr)
			}
			return fmt.Errorf("%w; the pool is handed back", err)
		} else if err != nil {
			return err
		}
	}
	if p.Step == Adopted && m.Keep {
		return nil
	}
	if p.Step == Adopted {
		if err := m.advance(ctx, &p.progress, Removing); err != nil {
			return err
		}
	}
	if err := m.remove(ctx, p); err != nil {
		return err
	}
	if err := m.unfence(ctx, p); err != nil {
		return err
	}
	return m.advance(ctx, &p.progress, Done)
}

func kindOf(object convert.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }

// isShared reports whether other pools may need an object too. One that exists is used as it is, and is never removed.
func isShared(object convert.Object) bool {
	return slices.Contains([]string{"CloudAccount", "IPPool", "MachineHealthCheck"}, kindOf(object))
}

func (m *Migrator) objects(kind, namespace string) dynamic.ResourceInterface {
	return m.New.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")).Namespace(namespace)
}

// create creates those of a pool's new objects that have one of some kinds, unless an earlier run has.
func (m *Migrator) create(ctx context.Context, p *Pool, dryRun []string, kinds ...string) error {
	objects := slices.DeleteFunc(slices.Clone(p.converted.Objects), func(object convert.Object) bool { return !slices.Contains(kinds, kindOf(object)) })
	// A create is not cut short when another fails, so that none can arrive after the pool has been handed back.
	return move.Each(ctx, objects, func(_ context.Context, object convert.Object) error {
		if !isShared(object) {
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{v1beta1.MigrationAnnotation: idOf(p.UID)}))
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		client := m.objects(kindOf(object), object.GetNamespace())
		_, err = client.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRun})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		stored, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
		if err == nil && !isShared(object) && stored.GetAnnotations()[v1beta1.MigrationAnnotation] != idOf(p.UID) {
			return fmt.Errorf("there is another %s %s in %s; give another namespace with -n", kindOf(object), object.GetName(), object.GetNamespace())
		}
		return err
	})
}

// prepare does what leaves the old system alone, and finds out whether Remuda would take the pool.
func (m *Migrator) prepare(ctx context.Context, p *Pool) error {
	if m.CopyCredentials {
		if err := m.copySecrets(ctx, p.converted.Copies); err != nil {
			return err
		}
	}
	if err := m.create(ctx, p, nil, "CloudAccount", "IPPool"); err != nil {
		return err
	}
	for _, object := range p.converted.Objects {
		if name := accountOf(object); name != "" {
			if err := m.awaitAccount(ctx, p, name); err != nil {
				return err
			}
		}
	}
	return m.create(ctx, p, []string{metav1.DryRunAll}, "Machine", "MachineSet", "MachineDeployment", "MachineAutoscaler", "MachineHealthCheck")
}

func accountOf(object convert.Object) string {
	switch pool := object.(type) {
	case *v1beta1.MachineSet:
		return pool.Spec.Template.Spec.Account
	case *v1beta1.MachineDeployment:
		return pool.Spec.Template.Spec.Account
	}
	return ""
}

// loginTimeout is short, because a new account usually lacks something that only the user can give it.
const loginTimeout = 20 * time.Second

func (m *Migrator) awaitAccount(ctx context.Context, p *Pool, name string) error {
	return move.Client{Timeout: min(m.Timeout, loginTimeout)}.Await(ctx, func(ctx context.Context) (string, error) {
		account, err := m.Remuda.CloudAccounts().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		switch ready := meta.FindStatusCondition(account.Status.Conditions, v1beta1.ConditionReady); {
		case ready == nil:
			return "the controller-manager has not looked at the CloudAccount " + name, nil
		case ready.Status != metav1.ConditionTrue:
			return fmt.Sprintf("the CloudAccount %s is not ready: %s; the %s is untouched", name, ready.Message, p), nil
		}
		return "", nil
	})
}

// copySecrets leaves a Secret that exists as it is.
func (m *Migrator) copySecrets(ctx context.Context, copies []convert.Copy) error {
	wanted := map[types.NamespacedName]map[string][]byte{}
	for _, c := range copies {
		data := map[string][]byte{c.Key: []byte(c.Value)}
		if c.From.Name != "" {
			from, err := m.Old.Kube.CoreV1().Secrets(c.From.Namespace).Get(ctx, c.From.Name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("copying a credential: %w", err)
			}
			if data = from.Data; c.Key != "" {
				if data = (map[string][]byte{c.Key: from.Data[c.FromKey]}); data[c.Key] == nil {
					return fmt.Errorf("the Secret %s has no key %s", c.From, c.FromKey)
				}
			}
		}
		if wanted[c.To] == nil {
			wanted[c.To] = map[string][]byte{}
		}
		maps.Copy(wanted[c.To], data)
	}
	for name, data := range wanted {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name.Name}, Data: data}
		if _, err := m.New.Kube.CoreV1().Secrets(name.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// takeOver converts the pool as it is behind its fence. Each object is created only when the controller-manager has seen
// those that it is to count, so none of them ever seems to be missing.
func (m *Migrator) takeOver(ctx context.Context, p *Pool) error {
	items, err := m.fence(ctx, p)
	if err != nil {
		return err
	}
	nodes, err := m.nodes(ctx)
	if err != nil {
		return err
	}
	if err := m.convert(ctx, p, items, nodes); err != nil {
		return err
	} else if len(p.Problems) > 0 {
		return errors.New(strings.Join(p.Problems, "; "))
	}
	if p.Step == Adopting {
		if err := m.create(ctx, p, nil, "Machine"); err != nil {
			return err
		}
		if failed, err := m.mover(p).AwaitAdoption(ctx, p.machines()); err != nil || len(failed) > 0 {
			return errors.Join(err, move.Failures(failed))
		}
		if err := m.advance(ctx, &p.progress, Pooling); err != nil {
			return err
		}
	}
	if err := m.create(ctx, p, nil, "MachineSet"); err != nil {
		return err
	}
	if _, err := m.mover(p).AwaitOwners(ctx, p.machines()); err != nil {
		return err
	}
	for _, kind := range []string{"MachineDeployment", "MachineAutoscaler", "MachineHealthCheck"} {
		if err := m.create(ctx, p, nil, kind); err != nil {
			return err
		}
	}
	return m.advance(ctx, &p.progress, Adopted)
}

// Undo hands a pool back. The Machines that Remuda has created for it meanwhile stay in Remuda's pool.
func (m *Migrator) Undo(ctx context.Context, p *Pool) error {
	if p.Step == Removing {
		return errors.New("its old objects are being removed, so it cannot be handed back; finish the migration")
	}
	if err := m.advance(ctx, &p.progress, Undoing); err != nil {
		return err
	}
	client, moves := m.mover(p), map[move.Pool]string{}
	var pools []move.Pool
	for _, kind := range []string{"MachineAutoscaler", "MachineDeployment", "MachineSet"} {
		list, err := m.objects(kind, p.Target).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			pool := move.Pool{Deployment: kind == "MachineDeployment", Name: object.GetName()}
			switch {
			case object.GetAnnotations()[v1beta1.MigrationAnnotation] != idOf(p.UID):
			case kind == "MachineAutoscaler":
				err = m.objects(kind, p.Target).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
			default:
				pools = append(pools, pool)
				moves[pool], err = client.Freeze(ctx, pool, "migrate")
			}
			if move.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	if err := client.ReleaseAll(ctx, p.machines(), v1beta1.ReleaseHandBack); err != nil {
		return err
	}
	// A deployment comes before its set, and speaks for it.
	var own []*v1beta1.Machine
	if len(pools) > 0 {
		members, err := client.Members(ctx, pools[0])
		if err != nil {
			return err
		}
		if own, err = client.Machines(ctx, func(m *v1beta1.Machine) bool { return members(m) && m.DeletionTimestamp == nil }); err != nil {
			return err
		}
	}
	for _, pool := range pools {
		var err error
		if len(own) == 0 {
			err = client.Delete(ctx, pool, nil)
		} else {
			err = client.Thaw(ctx, pool, moves[pool], func(int32) int32 { return int32(len(own)) })
		}
		if move.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if p.Notes = nil; len(own) > 0 {
		p.Notes = []string{fmt.Sprintf("Remuda's pool %s/%s stays, with the %d machines that Remuda has created; delete it when you no longer need them", p.Target, pools[0].Name, len(own))}
	}
	if err := m.unfence(ctx, p); err != nil {
		return err
	}
	return m.advance(ctx, &p.progress, Planned)
}
