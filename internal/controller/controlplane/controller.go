package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
)

// etcd sends no events, so the set looks again: soon while something is under way.
const (
	busyRecheck = 2 * time.Second
	idleRecheck = 20 * time.Second
)

type reconciler struct {
	*Guard
	gate         disruption.Gate
	wake         func()
	vacancy      *vacancy
	certificates certificates
}

// New returns the controller of the ControlPlaneMachineSet.
func New(env *framework.Env, gate disruption.Gate, guard *Guard) (framework.Controller, error) {
	var worker *framework.Worker
	wake := func() {
		worker.Add(cache.ObjectName{Namespace: v1beta1.SystemNamespace, Name: v1beta1.ControlPlaneMachineSetName})
	}
	worker = framework.NewWorker("controlplanemachineset", 1, reconciler{guard, gate, wake, &vacancy{}, certificates{}}.reconcile)
	informers := env.Informers.Machine().V1beta1()
	framework.Watch(informers.ControlPlaneMachineSets().Informer(), func(before, after *v1beta1.ControlPlaneMachineSet) {
		if before == nil || after == nil || before.Generation != after.Generation || before.UID != after.UID {
			wake()
		}
	})
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) {
		if cmp.Or(after, before).Spec.Role == v1beta1.RoleControlPlane {
			wake()
		}
	})
	framework.Watch(informers.CloudAccounts().Informer(), func(before, after *v1beta1.CloudAccount) {
		if before != nil && after != nil && before.Generation != after.Generation {
			wake()
		}
	})
	return worker, nil
}

func (r reconciler) reconcile(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	o, err := r.observe(ctx)
	if err != nil {
		return 0, err
	}
	defer func() {
		if !o.asked {
			r.gate.Withdraw(filingKey)
		}
	}()
	r.certificates.observe(ctx, o, r.env.Clock.Now())
	reserved := r.vacancy.reservedFor(o.set != nil, r.env.Clock.Now())
	if o.set == nil {
		if len(o.machines) == 0 {
			return 0, nil
		}
		if reserved > 0 {
			return reserved, r.disown(ctx, o)
		}
		return idleRecheck, errors.Join(r.disown(ctx, o), r.generate(ctx, o))
	}

	halt, err := r.degraded(ctx, o)
	if err != nil {
		return 0, err
	}
	progress := cmp.Or(halt, framework.Blockerf(v1beta1.ReasonInactive, "The set is being deleted"))
	switch {
	case o.set.Spec.State != v1beta1.ControlPlaneActive:
		progress, err = o.preview(), r.disown(ctx, o)
	case halt == nil && o.set.DeletionTimestamp == nil:
		progress, err = r.advance(ctx, o)
	}
	requeueAfter := idleRecheck
	if o.set.Spec.State == v1beta1.ControlPlaneActive && !slices.Contains([]string{v1beta1.ReasonRolloutComplete, v1beta1.ReasonOutsideWindow, v1beta1.ReasonAwaitingDeletion}, progress.Reason) {
		requeueAfter = busyRecheck
	}
	return requeueAfter, errors.Join(err, r.report(ctx, o, halt, progress))
}

// degraded returns what halts the set.
func (r reconciler) degraded(ctx context.Context, o *observation) (*framework.Blocker, error) {
	if o.unusable != "" {
		return framework.Blockerf(v1beta1.ReasonKubeadmUnusable, "%s", o.unusable), nil
	}
	if node, err := r.unmanagedNode(ctx, o); err != nil || node != "" {
		return framework.Blockerf(v1beta1.ReasonUnmanagedNodes, "the control-plane Node %s has no Machine with the role ControlPlane; adopt its instance, or delete the Node if it is stale", node), err
	}
	all, _ := r.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a cache cannot fail
	slices.SortFunc(all, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	// A Machine that never served does not bind the version, so a failed upgrade can be taken back.
	serving := filter(all, func(node *corev1.Node) bool {
		return slices.ContainsFunc(o.machines, func(m *machine) bool { return !m.joining && framework.NodeName(o.objects[m]) == node.Name })
	})
	return cmp.Or(o.degraded(), checkSkew(o.set.Spec.Template.Spec.KubernetesVersion, serving, all)), nil
}

// unmanagedNode reads live, after the Machines: a Node is deleted before its Machine is.
func (r reconciler) unmanagedNode(ctx context.Context, o *observation) (string, error) {
	nodes, err := r.env.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: v1beta1.ControlPlaneRoleLabel})
	if err != nil {
		return "", fmt.Errorf("listing the control plane's Nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if !slices.ContainsFunc(o.machines, func(m *machine) bool { return framework.NodeName(o.objects[m]) == node.Name }) {
			return node.Name, nil
		}
	}
	return "", nil
}

// advance takes an Active set's next step, and returns what that was, or what it waits for.
func (r reconciler) advance(ctx context.Context, o *observation) (*framework.Blocker, error) {
	spec := &o.set.Spec
	open, _, err := window.Open(spec.Strategy.MaintenanceWindows, r.env.Clock.Now())
	next := o.plan(policy{rolling: spec.Strategy.Type != v1beta1.ControlPlaneOnDelete, windowOpen: open})
	if err != nil {
		return next.progress, err
	}
	// An index is on record before anything follows from it. The write brings the next reconcile.
	if changed, err := r.own(ctx, o); changed || err != nil {
		return next.progress, err
	}
	if next.progress.Reason == v1beta1.ReasonRolloutComplete {
		return next.progress, r.settle(ctx, o)
	}
	if next.create == nil && next.delete == nil && next.remove == nil {
		return next.progress, nil
	}
	if blocker := o.accountBlocker(next); blocker != nil {
		return blocker, nil
	}

	if o.asked = next.delete != nil || next.replaces != nil; o.asked {
		if wait, err := r.ask(ctx, o, next); wait != nil {
			return wait, err
		}
	}

	switch {
	case next.remove != nil:
		err = r.removeMember(ctx, o, next.remove, o.set)
	case next.delete != nil:
		r.env.Recorder.Event(o.set, corev1.EventTypeNormal, v1beta1.ReasonMachineDeleted, next.progress.Message)
	default:
		err = r.create(ctx, o, *next.create, o.originOf(next))
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			return framework.Blockerf(v1beta1.ReasonCreateRefused, "%v", err), nil
		}
	}
	return next.progress, err
}

// accountBlocker returns why the set's accounts do not allow a step, or nil.
func (o *observation) accountBlocker(next step) *framework.Blocker {
	if blocker := o.sites.Blocker; blocker != nil && (next.create != nil || blocker.Reason != v1beta1.ReasonZonesCordoned) {
		return blocker
	}
	old := cmp.Or(next.delete, next.replaces)
	if old == nil {
		return nil
	}
	// A Machine that could not be destroyed would stay a member beside its replacement, so that takes a request by name.
	if outage := o.sites.Outages[o.objects[old].Spec.Account]; outage != nil && (outage.Reason == v1beta1.ReasonPaused || (old == next.replaces && !old.unwanted)) {
		return outage
	}
	return nil
}

func (r reconciler) create(ctx context.Context, o *observation, index int, origin v1beta1.Origin) error {
	set := o.set
	// A machine takes its version from kubeadm-config, so that changes first.
	if err := o.config.SetVersion(ctx, r.env.Kube, set.Spec.Template.Spec.KubernetesVersion); err != nil {
		return err
	}
	// The name follows from what was seen, so a create whose reply was lost cannot be repeated beside itself.
	seen := []string{strconv.FormatInt(set.Generation, 10)}
	for _, m := range o.machines {
		seen = append(seen, string(o.objects[m].UID))
	}
	m := &v1beta1.Machine{Spec: specFor(&set.Spec, o.zoneFor(index))}
	m.Name = fmt.Sprintf("%s-%d-%.5s", v1beta1.WithDefaults(&set.Spec).MachineNamePrefix, index, meaning.Hash(seen))
	m.Annotations = map[string]string{v1beta1.CreatedForAnnotation: stampOf(&m.Spec)}
	m = owned(set, m, index)
	v1beta1.SetOrigin(m, v1beta1.HistoryEntry{Origin: origin})
	m, err := r.env.Remuda.MachineV1beta1().Machines(set.Namespace).Create(ctx, m, metav1.CreateOptions{})
	if err == nil {
		r.env.Recorder.Eventf(set, corev1.EventTypeNormal, v1beta1.ReasonMachineCreated, "Created %s for index %d", m.Name, index)
	}
	return err
}

// owned returns a copy of a Machine with the set's labels, and the template's settings that change in place.
func owned(set *v1beta1.ControlPlaneMachineSet, m *v1beta1.Machine, index int) *v1beta1.Machine {
	m = m.DeepCopy()
	rollout.HooksOf(set, &set.Spec.Template).Apply(m)
	m = pool.WithSettings(&set.Spec.Template, m)
	metav1.SetMetaDataLabel(&m.ObjectMeta, v1beta1.ControlPlaneSetLabel, set.Name)
	metav1.SetMetaDataLabel(&m.ObjectMeta, v1beta1.ControlPlaneIndexLabel, strconv.Itoa(index))
	return m
}

func (r reconciler) own(ctx context.Context, o *observation) (changed bool, err error) {
	for _, m := range filter(o.machines, func(m *machine) bool { return m.index != noIndex }) {
		stored := o.objects[m]
		if wanted := owned(o.set, stored, m.index); !maps.Equal(wanted.Labels, stored.Labels) || !maps.Equal(wanted.Annotations, stored.Annotations) {
			changed, err = true, errors.Join(err, r.update(ctx, stored, wanted))
		}
	}
	return changed, err
}

// disown takes off the label of a set that has gone, or a health check would count on a replacement.
func (r reconciler) disown(ctx context.Context, o *observation) (err error) {
	for _, stored := range o.objects {
		if _, labelled := stored.Labels[v1beta1.ControlPlaneSetLabel]; labelled && r.env.Installation().Hold == "" {
			m := stored.DeepCopy()
			delete(m.Labels, v1beta1.ControlPlaneSetLabel)
			err = errors.Join(err, r.update(ctx, stored, m))
		}
	}
	return err
}

func (r reconciler) update(ctx context.Context, stored, m *v1beta1.Machine) error {
	_, err := patch.Object(ctx, r.env.Remuda.MachineV1beta1().Machines(m.Namespace), stored, m)
	return err
}
