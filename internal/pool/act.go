package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// writesPerReconcile bounds a reconcile, so that a large pool reports progress, notices a change of mind, and
	// lets others take their turn.
	writesPerReconcile = 256
	parallelism        = 32
)

var setKind = v1beta1.SchemeGroupVersion.WithKind("MachineSet")

// createMachines doubles the batch from one, so that a pool whose creates are all rejected asks once.
func (sc *scope) createMachines(ctx context.Context) error {
	expected := sc.expectationsOf(sc.Current)
	var waiting []*v1beta1.Machine
	replacement := sc.replacementOrigin()
	for i, at := range sc.plan.create[:min(len(sc.plan.create), writesPerReconcile)] {
		m := newMachine(sc.Current, at, sc.options.pins)
		v1beta1.SetOrigin(m, v1beta1.HistoryEntry{Origin: sc.creationOrigin(i, replacement)})
		waiting = append(waiting, m)
	}
	for size := 1; len(waiting) > 0; size *= 2 {
		batch := waiting[:min(size, len(waiting))]
		waiting = waiting[len(batch):]
		err := inParallel(ctx, batch, func(m *v1beta1.Machine) error {
			created, err := sc.env.Remuda.MachineV1beta1().Machines(sc.Current.Namespace).Create(ctx, m, metav1.CreateOptions{})
			if err == nil {
				expected.expectCreate(created)
			} else if !turnedDown(err) {
				expected.invalidate()
			}
			return err
		})
		if err != nil {
			sc.rejection = err
			if IsRejection(err) {
				return nil
			}
			return fmt.Errorf("creating a Machine: %w", err)
		}
	}
	return nil
}

// IsRejection reports whether a write will fail again until someone changes something.
func IsRejection(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// turnedDown reports whether a write that failed certainly had no effect.
func turnedDown(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError
}

func newMachine(set *v1beta1.MachineSet, at placement, pins string) *v1beta1.Machine {
	template := set.Spec.Template.DeepCopy()
	pool := set.Name
	if owner := ControllerRef(set, "MachineDeployment"); owner != nil {
		pool = owner.Name
	}
	hostname := v1beta1.ExpandHostname(set.Spec.HostnameTemplate, set.Namespace, pool, at)
	m := &v1beta1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			GenerateName:    cmp.Or(hostname, set.Name) + "-",
			Labels:          template.Metadata.Labels,
			Annotations:     map[string]string{},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, setKind)},
		},
	}
	maps.Copy(m.Annotations, template.Metadata.Annotations)
	annotate(m, v1beta1.LastGoodAnnotation, pins)
	rollout.Place(m, &set.Spec.PoolSpec, at)
	rollout.HooksOf(set, template).Apply(m)
	settingsOf(template).record(m)
	return m
}

// annotate sets an annotation, or removes it if the value is empty.
func annotate(m *v1beta1.Machine, key, value string) {
	if value == "" {
		delete(m.Annotations, key)
	} else {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value)
	}
}

// listByOwner reads a namespace's Machines live. It uses no selector, since labels can be rewritten.
func (s *Syncer) listByOwner(ctx context.Context, namespace string) (map[types.UID][]*v1beta1.Machine, error) {
	owned := map[types.UID][]*v1beta1.Machine{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.env.Remuda.MachineV1beta1().Machines(namespace).List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		m := object.(*v1beta1.Machine)
		owned[ownerOf(m)] = append(owned[ownerOf(m)], m)
		return nil
	})
	return owned, err
}

// inParallel does all the items, and returns the first error.
func inParallel[T any](ctx context.Context, items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, item := range items {
		group.Go(func() error { return framework.Guard(ctx, func() error { return do(item) }) })
	}
	return group.Wait()
}
