package autoscaler

import (
	"context"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func isRemovalTaint(taint corev1.Taint) bool { return taint.Key == v1beta1.RemovalTaint }

// ownMark is the value of the removal taints that we set. A kubelet can change its Node's annotations, but not its taints.
const ownMark = "remuda"

func isOwnMark(taint corev1.Taint) bool { return isRemovalTaint(taint) && taint.Value == ownMark }

// changeNode applies a change to the live Node. One that is gone, or nil, needs none.
func (a *autoscaler) changeNode(ctx context.Context, node *corev1.Node, change func(*corev1.Node) error) error {
	if node == nil {
		return nil
	}
	nodes := a.env.Kube.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || live.UID != node.UID {
			return err
		}
		if err := change(live); err != nil {
			return err
		}
		_, err = nodes.Update(ctx, live, metav1.UpdateOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (a *autoscaler) mark(ctx context.Context, node *corev1.Node, graceSeconds int32) error {
	return a.changeNode(ctx, node, func(live *corev1.Node) error {
		if live.Annotations[v1beta1.ScaleDownDisabledAnnotation] == "true" {
			return errOvertaken
		}
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, v1beta1.MaxPodGraceAnnotation, strconv.Itoa(int(graceSeconds)))
		live.Spec.Taints = append(slices.DeleteFunc(live.Spec.Taints, isRemovalTaint), corev1.Taint{
			Key: v1beta1.RemovalTaint, Value: ownMark, Effect: corev1.TaintEffectNoSchedule,
		})
		return nil
	})
}

func (a *autoscaler) cordon(ctx context.Context, node *corev1.Node) error {
	return a.changeNode(ctx, node, func(live *corev1.Node) error {
		live.Spec.Unschedulable = true
		return nil
	})
}

// unmarkStaying reopens the Nodes that were marked and then not removed, because of a late pod, an
// error, a crash or a release. The upstream autoscaler's marks are left alone.
func (a *autoscaler) unmarkStaying(ctx context.Context) error {
	var errs []error
	for _, node := range list[*corev1.Node](a.env.KubeInformers.Core().V1().Nodes().Informer()) {
		if !slices.ContainsFunc(node.Spec.Taints, isOwnMark) {
			continue
		}
		machines := a.env.Machines(framework.ByNodeName, node.Name)
		if slices.ContainsFunc(machines, func(m *v1beta1.Machine) bool { return leaving(a.targets.PoolOf(m), m) }) {
			continue
		}
		errs = append(errs, a.changeNode(ctx, node, func(live *corev1.Node) error {
			live.Spec.Taints = slices.DeleteFunc(live.Spec.Taints, isOwnMark)
			delete(live.Annotations, v1beta1.MaxPodGraceAnnotation)
			return nil
		}))
	}
	return errors.Join(errs...)
}

// avoid keeps ConsolidatingTaint on just the named Nodes, so that pods which leave one do not go to the next.
func (a *autoscaler) avoid(ctx context.Context, names []string) error {
	ours := func(taint corev1.Taint) bool { return taint.Key == v1beta1.ConsolidatingTaint }
	var errs []error
	for _, node := range list[*corev1.Node](a.env.KubeInformers.Core().V1().Nodes().Informer()) {
		wanted := slices.Contains(names, node.Name)
		if wanted == slices.ContainsFunc(node.Spec.Taints, ours) || slices.ContainsFunc(node.Spec.Taints, isRemovalTaint) {
			continue
		}
		errs = append(errs, a.changeNode(ctx, node, func(live *corev1.Node) error {
			if live.Spec.Taints = slices.DeleteFunc(live.Spec.Taints, ours); wanted {
				live.Spec.Taints = append(live.Spec.Taints, corev1.Taint{Key: v1beta1.ConsolidatingTaint, Effect: corev1.TaintEffectPreferNoSchedule})
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}
