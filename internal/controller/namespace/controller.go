// Package namespace says, on a namespace whose deletion waits for Machines, what those wait for. Kubernetes only
// counts them, and admits no new event to such a namespace.
package namespace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// batchDelay bounds the writes to a namespace whose Machines leave without a hitch.
const batchDelay = 2 * time.Second

// New returns the controller.
func New(env *framework.Env) (framework.Controller, error) {
	namespaces, machines := env.KubeInformers.Core().V1().Namespaces(), env.Informers.Machine().V1beta1().Machines()
	terminating := func(name string) *corev1.Namespace {
		if namespace, err := namespaces.Lister().Get(name); err == nil && namespace.DeletionTimestamp != nil {
			return namespace
		}
		return nil
	}
	worker := framework.NewWorker("namespace", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		namespace := terminating(name.Name)
		if namespace == nil {
			return 0, nil
		}
		remaining, _ := machines.Lister().Machines(name.Name).List(labels.Everything()) // listing a cache cannot fail
		return 0, report(ctx, env, namespace, explain(remaining))
	})
	soon := func(name string) {
		if terminating(name) != nil {
			worker.AddAfter(cache.ObjectName{Name: name}, batchDelay)
		}
	}
	framework.Watch(namespaces.Informer(), func(before, after *corev1.Namespace) { soon(cmp.Or(after, before).Name) })
	framework.Watch(machines.Informer(), func(before, after *v1beta1.Machine) { soon(cmp.Or(after, before).Namespace) })
	return worker, nil
}

// explain names what the Machine waits for whose deletion began first, or returns nil if none is being deleted.
func explain(machines []*v1beta1.Machine) *framework.Blocker {
	machines = slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return m.DeletionTimestamp == nil })
	if len(machines) == 0 {
		return nil
	}
	first := slices.MinFunc(machines, func(a, b *v1beta1.Machine) int {
		return cmp.Or(a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	why := framework.Blockerf(v1beta1.ReasonFinalizers, "waiting for the finalizers %s", strings.Join(first.Finalizers, ", "))
	if step := meta.FindStatusCondition(first.Status.Conditions, v1beta1.ConditionDeleting); step != nil && slices.Contains(first.Finalizers, v1beta1.MachineFinalizer) {
		why = &framework.Blocker{Reason: step.Reason, Message: step.Message}
	}
	why.Message = fmt.Sprintf("Machine %s (1 of %d that are being deleted): %s", first.Name, len(machines), why.Message)
	return why
}

func report(ctx context.Context, env *framework.Env, namespace *corev1.Namespace, why *framework.Blocker) error {
	updated := namespace.DeepCopy()
	conditions := updated.Status.Conditions
	at := slices.IndexFunc(conditions, func(c corev1.NamespaceCondition) bool { return c.Type == v1beta1.ConditionMachinesRemaining })
	switch {
	case why == nil && at < 0, why != nil && at >= 0 && conditions[at].Reason == why.Reason && conditions[at].Message == why.Message:
		return nil
	case why == nil:
		conditions = slices.Delete(conditions, at, at+1)
	case at >= 0:
		conditions[at].Reason, conditions[at].Message = why.Reason, why.Message
	default:
		conditions = append(conditions, corev1.NamespaceCondition{
			Type: v1beta1.ConditionMachinesRemaining, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(env.Clock.Now()), Reason: why.Reason, Message: why.Message,
		})
	}
	updated.Status.Conditions = conditions
	_, err := patch.Status(ctx, env.Kube.CoreV1().Namespaces(), namespace, updated)
	return err
}
