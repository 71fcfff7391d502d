package chaos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// provoked lists the causes for which the test gives each sort of pool a reason. All are scaled to zero at the end.
var provoked = map[role][]v1beta1.DisruptionCause{
	steady:  {v1beta1.DisruptionResize},
	rolled:  {v1beta1.DisruptionResize, v1beta1.DisruptionRollout, v1beta1.DisruptionWithdrawal},
	churned: {v1beta1.DisruptionResize, v1beta1.DisruptionRemediation, v1beta1.DisruptionFailure, v1beta1.DisruptionInterruption},
	guarded: {v1beta1.DisruptionResize, v1beta1.DisruptionRollout, v1beta1.DisruptionWithdrawal, v1beta1.DisruptionOverduePatch},
}

// causes keeps the last state in which each Machine was seen, by the name of its instance.
type causes struct {
	*workload
	seeing sync.Mutex
	last   map[string]*v1beta1.Machine
}

func watchCauses(w *workload) *causes {
	c, machines := &causes{workload: w, last: map[string]*v1beta1.Machine{}}, w.api.Machines(metav1.NamespaceAll)
	w.follow(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return machines.List(ctx, options)
	}, machines.Watch,
		func(_ map[types.UID]runtime.Object, changed runtime.Object) {
			c.seeing.Lock()
			defer c.seeing.Unlock()
			m := changed.(*v1beta1.Machine)
			c.last[m.Spec.InstanceName] = m
		})
	return c
}

// check requires a cause for each instance, all of which have been destroyed, and counts the causes.
func (c *causes) check(instances []string) map[string]int {
	c.seeing.Lock()
	defer c.seeing.Unlock()
	counts := map[string]int{}
	for _, name := range instances {
		p := c.pools[slices.IndexFunc(c.pools, func(p pool) bool { return p.name == poolOf(name) })]
		if err := justify(c.last[name], p.role, c.deleted); err != nil {
			c.T.Errorf("%s was destroyed, %v", name, err)
		} else {
			counts[string(c.last[name].Status.Disruption.Cause)]++
		}
	}
	return counts
}

// justify fails unless a Machine has a cause that the test provoked. The server gives the cause Delete to any deletion
// that has no other, so that one is good only for the Machines that the test deleted.
func justify(m *v1beta1.Machine, role role, deleted []string) error {
	if m == nil || !m.DeletionGranted() {
		return fmt.Errorf("and no cause was seen: %+v", m)
	}
	why := m.Status.Disruption
	if slices.Contains(provoked[role], why.Cause) || (why.Cause == v1beta1.DisruptionDelete && slices.Contains(deleted, m.Name)) {
		return nil
	}
	return fmt.Errorf("for a cause that nothing provoked: %+v", *why)
}

func TestOnlyAProvokedCauseJustifiesADeletion(t *testing.T) {
	with := func(name string, cause v1beta1.DisruptionCause) *v1beta1.Machine {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}}
		m.Status.Disruption = &v1beta1.Disruption{Cause: cause, Action: v1beta1.ActionDelete}
		return m
	}
	for m, want := range map[*v1beta1.Machine]bool{
		nil: false, {}: false,
		with("other", v1beta1.DisruptionRollout): true,
		with("other", v1beta1.DisruptionFailure): false,
		with("named", v1beta1.DisruptionDelete):  true,
		with("other", v1beta1.DisruptionDelete):  false,
	} {
		if err := justify(m, rolled, []string{"named"}); (err == nil) != want {
			t.Errorf("%+v gives %v", m, err)
		}
	}
}
