package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// unneeded is the autoscaler's delay here, and a fleet that has not changed for calm has settled.
	unneeded, calm = 3 * time.Second, 20 * time.Second
	patience       = 4 * time.Minute
	billGoal       = 1.07
)

// rule is what every third Deployment of a workload has.
type rule func(*appsv1.Deployment) *policyv1.PodDisruptionBudget

func noRule(*appsv1.Deployment) *policyv1.PodDisruptionBudget { return nil }

func spreadOverZones(d *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		LabelSelector: d.Spec.Selector, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
	}}
	return nil
}

func oneForEachNode(d *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	d.Spec.Replicas = new(min(*d.Spec.Replicas, 10))
	d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: d.Spec.Selector, TopologyKey: corev1.LabelHostname}},
	}}
	return nil
}

func withBudget(d *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: d.ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromString("25%"))}}
}

func listPrice(cpus, gib float64) float64 { return 0.025*cpus + 0.001074*gib }

// bill gives one pool with 18 sizes 14 random Deployments, and then 60% of their pods. It compares the settled price
// with that of the pods' requests, within the ratios of memory to CPUs that the sizes have. No fleet can cost less.
func bill(seed uint64, special rule, zones ...string) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) error {
		if err := c.createSizedSet(ctx, zones); err != nil {
			return err
		}
		random, api := rand.New(rand.NewPCG(seed, 0)), c.Kube.AppsV1().Deployments(namespace)
		var apps []*appsv1.Deployment
		for i := range 14 {
			apps = append(apps, randomDeployment(random, fmt.Sprint("app", i)))
			if i%3 != 0 {
				continue
			}
			if budget := special(apps[i]); budget != nil {
				if _, err := c.Kube.PolicyV1().PodDisruptionBudgets(namespace).Create(ctx, budget, metav1.CreateOptions{}); err != nil {
					return err
				}
			}
		}
		for _, share := range []float64{1, 0.6} {
			evicted, err := c.countEvictions(ctx)
			var pods int
			var cpus, gib float64
			for _, app := range apps {
				replicas, requests := math.Round(share*float64(*app.Spec.Replicas)), app.Spec.Template.Spec.Containers[0].Resources.Requests
				pods, cpus, gib = pods+int(replicas), cpus+replicas*requests.Cpu().AsApproximateFloat64(), gib+replicas*requests.Memory().AsApproximateFloat64()/(1<<30)
				if err == nil && share == 1 {
					_, err = api.Create(ctx, app, metav1.CreateOptions{})
				} else if err == nil {
					_, err = api.Patch(ctx, app.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%v}}`, replicas), metav1.PatchOptions{})
				}
			}
			if err != nil {
				return err
			}
			price, seconds, err := c.untilSettled(ctx, pods)
			if err != nil {
				return err
			}
			reportGoal(fmt.Sprintf("price of %d pods, in percent of the bound", pods), 100*price/listPrice(max(cpus, gib/8), max(gib, 2*cpus)), "%", 100*billGoal)
			report("  pods that were moved", float64(evicted()), "")
			report("  until the last change", seconds, "s")
		}
		return nil
	}
}

func randomDeployment(random *rand.Rand, name string) *appsv1.Deployment {
	milliCPU := []int{250, 500, 750, 1000, 1500, 2500, 3500}[random.IntN(7)]
	pod := podOf("", name, milliCPU)
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(milliCPU*[]int{1, 2, 3, 4, 6, 8}[random.IntN(6)], "Mi"))
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: new(5 + random.Int32N(41)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
}

// createSizedSet has the sizes from 2 to 64 CPUs, with 2, 4 or 8 GiB for each. Its kubelets reserve next to nothing.
func (c *cluster) createSizedSet(ctx context.Context, zones []string) error {
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: setName}}
	set.Spec.Replicas, set.Spec.Template.Spec = new(int32(0)), sandbox.VSphereSpec()
	set.Spec.Template.Spec.OS.KubeletConfig = runtime.RawExtension{Raw: []byte(
		`{"maxPods": 250, "kubeReserved": {"cpu": "100m", "memory": "10Mi"}, "systemReserved": null, "evictionHard": {"memory.available": "1Mi"}}`)}
	for cpus := int32(2); cpus <= 64; cpus *= 2 {
		for gib := 2 * cpus; gib <= 8*cpus; gib *= 2 {
			set.Spec.Sizes = append(set.Spec.Sizes, v1beta1.Size{
				Name: fmt.Sprint(cpus, "x", gib), Price: fmt.Sprintf("%.4f", listPrice(float64(cpus), float64(gib))),
				Provider: v1beta1.ProviderOverrides{VSphere: &v1beta1.VSphereOverrides{CPUs: cpus, Memory: new(resource.MustParse(fmt.Sprint(gib, "Gi")))}},
			})
		}
	}
	for _, zone := range zones {
		set.Spec.Zones = append(set.Spec.Zones, v1beta1.Zone{Name: zone, Provider: v1beta1.ProviderOverrides{VSphere: &v1beta1.VSphereOverrides{Cluster: set.Spec.Template.Spec.Provider.VSphere.Cluster}}})
	}
	api, delay := c.Remuda.MachineV1beta1(), &v1beta1.Duration{Duration: unneeded}
	_, setErr := api.MachineSets(namespace).Create(ctx, set, metav1.CreateOptions{})
	_, configErr := api.ClusterAutoscalers().Create(ctx, &v1beta1.ClusterAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.ClusterAutoscalerName}}, metav1.CreateOptions{})
	_, err := api.MachineAutoscalers(namespace).Create(ctx, &v1beta1.MachineAutoscaler{ObjectMeta: set.ObjectMeta, Spec: v1beta1.MachineAutoscalerSpec{
		ScaleTargetRef: v1beta1.ScaleTargetReference{Kind: "MachineSet", Name: setName}, MaxReplicas: 500,
		ScaleDown: v1beta1.PoolScaleDown{UnneededTime: delay, DelayAfterAdd: delay},
	}}, metav1.CreateOptions{})
	return errors.Join(setErr, configErr, err)
}

// countEvictions counts until its result is called.
func (c *cluster) countEvictions(ctx context.Context) (func() int, error) {
	client := c.Kube.CoreV1().Pods(namespace)
	now, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	// The server ends a watch that falls behind a burst.
	pods, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: client.Watch})
	if err != nil {
		return nil, err
	}
	total := make(chan int, 1)
	go func() {
		count := 0
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Deleted {
				for _, condition := range pod.Status.Conditions {
					if condition.Type == corev1.DisruptionTarget {
						count++
					}
				}
			}
		}
		total <- count
	}()
	return func() int { pods.Stop(); return <-total }, nil
}

// untilSettled returns the set's price, and when it last changed. It fails unless all the pods then run.
func (c *cluster) untilSettled(ctx context.Context, pods int) (price, seconds float64, err error) {
	began, changed, last := time.Now(), time.Now(), ""
	for time.Since(changed) < calm {
		machines, machinesErr := c.Remuda.MachineV1beta1().Machines(namespace).List(ctx, metav1.ListOptions{})
		apps, appsErr := c.Kube.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
		if err := errors.Join(machinesErr, appsErr, sleep(ctx, time.Second)); err != nil {
			return 0, 0, err
		}
		state, ready := "", 0
		price = 0
		for _, m := range machines.Items {
			own, _ := strconv.ParseFloat(m.Status.Price, 64) // none yet is a state of its own
			state, price = state+m.Name+m.Status.Price, price+own
		}
		for _, app := range apps.Items {
			ready += int(app.Status.ReadyReplicas)
		}
		if time.Since(began) > patience {
			return 0, 0, fmt.Errorf("the fleet has not settled within %s; %d of %d pods run", patience, ready, pods)
		}
		if state != last || ready != pods {
			last, changed = state, time.Now()
		}
	}
	return price, changed.Sub(began).Seconds(), nil
}
