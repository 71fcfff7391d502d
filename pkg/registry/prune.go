package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Retention bounds the records of Machines that have gone.
type Retention struct {
	// Age is how long one is kept, and Count how many are.
	Age   time.Duration
	Count int
}

// pruneInterval is the longest time between two prunings. A tenth of Retention.Count in new records brings one forward.
const pruneInterval = time.Hour

// Pruner returns a function, to be called often, that deletes expired records and abandoned queries when that is due.
func (r *Registry) Pruner() func(context.Context) error {
	var last time.Time
	return func(ctx context.Context) error {
		now, written := time.Now(), r.records.written.Load()
		if now.Sub(last) < pruneInterval && written <= int64(r.options.Retention.Count/10) {
			return nil
		}
		if err := errors.Join(r.records.prune(ctx, now), r.pruneQueries(ctx, now)); err != nil {
			return err
		}
		last = now
		r.records.written.Add(-written)
		return nil
	}
}

// ending is all that pruning keeps in memory of a record.
type ending struct {
	types.NamespacedName
	at time.Time
}

func (s *recordStore) prune(ctx context.Context, now time.Time) error {
	var all []ending
	for page := (metainternalversion.ListOptions{Limit: 500}); ; {
		listed, err := s.stored.List(request.WithNamespace(ctx, metav1.NamespaceAll), &page)
		if err != nil {
			return err
		}
		list := listed.(*v1beta1.MachineRecordList)
		for _, record := range list.Items {
			// One without an end was restored beside its Machine, which has all of it.
			all = append(all, ending{types.NamespacedName{Namespace: record.Namespace, Name: record.Name}, ptr.Deref(record.Spec.EndedAt, metav1.Time{}).Time})
		}
		if page.Continue = list.Continue; page.Continue == "" {
			break
		}
	}
	for _, record := range s.registry.options.Retention.excess(all, now) {
		if err := remove(ctx, s.stored, record.NamespacedName); err != nil {
			return err
		}
	}
	return nil
}

// excess returns the records that have expired, and those beyond the count. These are the oldest of the namespaces
// that have the most, so that no tenant can push another's out.
func (r Retention) excess(all []ending, now time.Time) (excess []ending) {
	byNamespace, kept := map[string][]ending{}, 0
	for _, record := range slices.SortedFunc(slices.Values(all), func(a, b ending) int { return a.at.Compare(b.at) }) {
		if now.Sub(record.at) > r.Age {
			excess = append(excess, record)
		} else {
			byNamespace[record.Namespace], kept = append(byNamespace[record.Namespace], record), kept+1
		}
	}
	namespaces := slices.Sorted(maps.Keys(byNamespace))
	for ; kept > r.Count; kept-- {
		fullest := slices.MaxFunc(namespaces, func(a, b string) int {
			if a, b := byNamespace[a], byNamespace[b]; len(a) != len(b) || len(a) == 0 {
				return cmp.Compare(len(a), len(b))
			}
			return byNamespace[b][0].at.Compare(byNamespace[a][0].at)
		})
		excess, byNamespace[fullest] = append(excess, byNamespace[fullest][0]), byNamespace[fullest][1:]
	}
	return excess
}

// remove deletes an object on the server's own behalf. Another server may have been first.
func remove(ctx context.Context, from rest.GracefulDeleter, name types.NamespacedName) error {
	_, _, err := from.Delete(request.WithNamespace(ctx, name.Namespace), name.Name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
