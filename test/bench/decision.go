package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// decision times the autoscaler's engine from API objects to a decision, scale-down included. It runs in this
// process, beside the idle cluster.
func decision(context.Context, *cluster) error {
	snapshot := &autoscale.Snapshot{Now: time.Now(), Policy: autoscale.PolicyOf(&v1beta1.ClusterAutoscalerSpec{})}
	snapshot.Objects.Namespaces = map[string]*corev1.Namespace{namespace: {}}
	for range 5 {
		snapshot.DaemonSets = append(snapshot.DaemonSets, &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: podOf("", "", 20).Spec}}})
	}
	for i := range 20 {
		addBusyPool(snapshot, i)
	}
	for i := range 250 {
		addPendingWorkload(snapshot, i)
	}

	var samples []float64
	var added int
	for seed := range uint64(5) {
		began := time.Now()
		decided := autoscale.NewEngine(seed).Decide(snapshot)
		samples = append(samples, time.Since(began).Seconds())
		if len(decided.Resizes) == 0 || len(decided.Events) > 0 {
			return fmt.Errorf("not every pod got a place: %d pools grow, and there are %d notes", len(decided.Resizes), len(decided.Events))
		}
		added = 0
		for _, resize := range decided.Resizes {
			added += resize.Replicas - resize.Pool.Replicas
		}
	}
	reportFive("one decision", samples, "s", 1)
	report("machines that it adds", float64(added), "")
	return nil
}

// addBusyPool adds a pool of 50 nodes in three zones, each nearly filled by 20 pods.
func addBusyPool(snapshot *autoscale.Snapshot, i int) {
	name, cores := fmt.Sprint("pool", i), 8<<(i%3)
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cores)), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(4*cores+i, "Gi")),
		corev1.ResourcePods: autoscale.DefaultMaxPods,
	}
	pool := &autoscale.Pool{
		UID: types.UID(name), Name: name, Replicas: 50, Autoscaled: true, Max: 200, PodNamespaces: labels.Everything(),
		Shape: &v1beta1.NodeShape{Capacity: size, Allocatable: size, Labels: map[string]string{"group": fmt.Sprint(i % 4)}},
	}
	for _, zone := range []string{"a", "b", "c"} {
		pool.Shape.Zones = append(pool.Shape.Zones, v1beta1.ZoneShape{Name: zone, Labels: map[string]string{corev1.LabelTopologyZone: zone}})
	}
	snapshot.Pools = append(snapshot.Pools, pool)

	for n := range pool.Replicas {
		name, zone := fmt.Sprint(name, "-", n), pool.Shape.Zones[n%3]
		pool.Machines = append(pool.Machines, &autoscale.Machine{Name: name, NodeName: name, Placement: v1beta1.Placement{Zone: zone.Name}, Created: snapshot.Now.Add(-24 * time.Hour)})
		snapshot.Nodes = append(snapshot.Nodes, readyNode(name, labels.Merge(pool.Shape.Labels, zone.Labels), size))
		for p := range 20 {
			addPod(snapshot, fmt.Sprint("running", (n*20+p)%500), cores*48).Spec.NodeName = name
		}
	}
}

// addPendingWorkload adds 20 like pods. A fifth of the workloads each have a node selector, anti-affinity or a spread over zones.
func addPendingWorkload(snapshot *autoscale.Snapshot, i int) {
	for range 20 {
		pod := addPod(snapshot, fmt.Sprint("pending", i), 500+13*i)
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(snapshot.Now),
		}}
		switch fellows := (&metav1.LabelSelector{MatchLabels: pod.Labels}); i % 5 {
		case 0:
			pod.Spec.NodeSelector = map[string]string{"group": fmt.Sprint(i % 4)}
		case 1:
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: fellows, TopologyKey: corev1.LabelHostname}},
			}}
		case 2:
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				LabelSelector: fellows, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
			}}
		}
	}
}

func addPod(snapshot *autoscale.Snapshot, app string, milliCPU int) *corev1.Pod {
	pod := podOf(fmt.Sprint("pod", len(snapshot.Pods)), app, milliCPU)
	pod.UID, pod.OwnerReferences = types.UID(pod.Name), []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	snapshot.Pods = append(snapshot.Pods, pod)
	return pod
}

// consolidation times the first decision on one pool whose nodes are 55% full, which begins a consolidation.
func consolidation(context.Context, *cluster) error {
	snapshot := &autoscale.Snapshot{Now: time.Now(), Policy: autoscale.PolicyOf(&v1beta1.ClusterAutoscalerSpec{})}
	snapshot.Objects.Namespaces = map[string]*corev1.Namespace{namespace: {}}
	pool := &autoscale.Pool{UID: "pool", Name: "pool", Replicas: 1000, Autoscaled: true, Max: 2000, PodNamespaces: labels.Everything(), Shape: &v1beta1.NodeShape{}}
	snapshot.Pools = []*autoscale.Pool{pool}
	for i := range 100 {
		name, cores := fmt.Sprint("size", i), 4+4*(i/5)
		size := corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cores)), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(cores*(2+i%5), "Gi")),
			corev1.ResourcePods: autoscale.DefaultMaxPods,
		}
		pool.Shape.Variants = append(pool.Shape.Variants, v1beta1.VariantShape{
			Size: name, Capacity: size, Allocatable: size, Labels: map[string]string{v1beta1.SizeLabel: name},
			Price: fmt.Sprintf("%.4f", listPrice(float64(cores), float64(cores*(2+i%5)))),
		})
	}
	pool.Shape.Capacity, pool.Shape.Allocatable = pool.Shape.Variants[0].Capacity, pool.Shape.Variants[0].Allocatable
	for n := range pool.Replicas {
		name, size := fmt.Sprint("node", n), pool.Shape.Variants[n%100]
		pool.Machines = append(pool.Machines, &autoscale.Machine{Name: name, NodeName: name, Placement: v1beta1.Placement{Size: size.Size}, Created: snapshot.Now.Add(-24 * time.Hour)})
		snapshot.Nodes = append(snapshot.Nodes, readyNode(name, size.Labels, size.Capacity))
		for p := range 20 {
			pod := addPod(snapshot, fmt.Sprint("app", n%100, "-", p%5), int(size.Capacity.Cpu().MilliValue())*(25+p%5)/1000)
			pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = name, *resource.NewQuantity(size.Capacity.Memory().Value()/37, resource.BinarySI)
		}
	}

	var samples []float64
	for seed := range uint64(5) {
		engine := autoscale.NewEngine(seed)
		engine.Decide(snapshot)
		snapshot.Now = snapshot.Now.Add(snapshot.Policy.UnneededTime)
		began := time.Now()
		if engine.Decide(snapshot).Consolidation == nil {
			return errors.New("no consolidation begins")
		}
		samples = append(samples, time.Since(began).Seconds())
	}
	reportFive("one decision", samples, "s", 2)
	return nil
}

func readyNode(name string, own labels.Set, size corev1.ResourceList) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(own, labels.Set{corev1.LabelHostname: name})},
		Status:     corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}
