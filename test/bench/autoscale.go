package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func scaleUp(ctx context.Context, c *cluster) error {
	if err := c.autoscaleSet(ctx, 10); err != nil {
		return err
	}
	return c.timeScaleUps(ctx, 0, 2)
}

// timeScaleUps times from the request for a pod, so the scheduler's decision is counted too. Each pod needs a machine of
// its own.
func (c *cluster) timeScaleUps(ctx context.Context, from int32, goal float64) error {
	var samples []float64
	for replicas := range int32(5) {
		pod := podOf(fmt.Sprint("pod", replicas), "bench", 3000)
		began := time.Now()
		if _, err := c.Kube.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
		seconds, err := until(ctx, began, func() (bool, error) {
			set, err := c.Remuda.MachineV1beta1().MachineSets(namespace).Get(ctx, setName, metav1.GetOptions{})
			return err == nil && *set.Spec.Replicas > from+replicas, err
		})
		if err := errors.Join(err, sleep(ctx, 2*time.Second)); err != nil {
			return err
		}
		samples = append(samples, seconds)
	}
	reportFive("from a new pod to raised replicas", samples, "s", goal)
	return nil
}

func reportFive(what string, samples []float64, unit string, atMost float64) {
	slices.Sort(samples)
	reportGoal(what, samples[4], unit, atMost)
	report("  that is the worst of five; the median is", samples[2], unit)
}

// autoscaleSet creates an empty set, and waits until the autoscaler could grow it.
func (c *cluster) autoscaleSet(ctx context.Context, maxReplicas int32) error {
	api := c.Remuda.MachineV1beta1()
	if err := c.createSet(ctx, sandbox.SimulatedSpec()); err != nil {
		return err
	}
	_, shapeErr := until(ctx, time.Now(), func() (bool, error) {
		set, err := api.MachineSets(namespace).Get(ctx, setName, metav1.GetOptions{})
		return err == nil && set.Status.Shape != nil, err
	})
	config := &v1beta1.ClusterAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.ClusterAutoscalerName}}
	_, configErr := api.ClusterAutoscalers().Create(ctx, config, metav1.CreateOptions{})
	_, err := api.MachineAutoscalers(namespace).Create(ctx, &v1beta1.MachineAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: setName},
		Spec:       v1beta1.MachineAutoscalerSpec{ScaleTargetRef: v1beta1.ScaleTargetReference{Kind: "MachineSet", Name: setName}, MaxReplicas: maxReplicas},
	}, metav1.CreateOptions{})
	if err := errors.Join(shapeErr, configErr, err); err != nil {
		return err
	}
	_, err = until(ctx, time.Now(), func() (bool, error) {
		bounds, err := api.MachineAutoscalers(namespace).Get(ctx, setName, metav1.GetOptions{})
		return err == nil && meta.IsStatusConditionTrue(bounds.Status.Conditions, v1beta1.ConditionReady), err
	})
	return err
}

func podOf(name, app string, milliCPU int) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}
