// Package poolmetrics exports how each pool stands, and how much of each pool its pods request, for HorizontalPodAutoscalers to scale it by.
package poolmetrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// firstScrapeDelay is how long the first scrape waits for the pods.
const firstScrapeDelay = time.Second

var (
	requestedRatio = prometheus.NewDesc("remuda_pool_requested_ratio",
		"The share of a resource (cpu, memory, gpu or pods) on a pool's Nodes that their pods request.",
		[]string{"namespace", "kind", "pool", "resource"}, nil)
	requestedMachines = prometheus.NewDesc("remuda_pool_requested_machines",
		"How many machines the requests of a pool's pods would fill, with pending pods and without those of DaemonSets.",
		[]string{"namespace", "kind", "pool", "resource"}, nil)
	requestedPrice = prometheus.NewDesc("remuda_pool_requested_hourly_price",
		"The part of a pool's price an hour that pays for what pods request.", []string{"namespace", "kind", "pool"}, nil)
)

type collector struct {
	env     *framework.Env
	targets *scale.Store
	// claims returns the cache of pods, and starts it on the first call. An installation that nobody scrapes is
	// spared the watch.
	claims func() cache.SharedIndexInformer
}

// New returns the controller.
func New(env *framework.Env) (framework.Controller, error) {
	targets, err := scale.NewStore(env)
	env.Informers.Machine().V1beta1().MachineHealthChecks().Informer()
	env.Informers.Machine().V1beta1().MachineAutoscalers().Informer()
	return &collector{env: env, targets: targets}, err
}

// Run implements framework.Controller.
func (c *collector) Run(ctx context.Context) {
	c.claims = sync.OnceValue(func() cache.SharedIndexInformer {
		factory := informers.NewSharedInformerFactoryWithOptions(c.env.Kube, 0, informers.WithTransform(toClaim))
		pods := factory.Core().V1().Pods().Informer()
		factory.Start(ctx.Done())
		// If it takes longer, a later scrape has the metrics.
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, firstScrapeDelay, false, func(context.Context) (bool, error) { return pods.HasSynced(), nil })
		return pods
	})
	// That fails only if another manager in this process exports them.
	for _, exported := range []prometheus.Collector{c, states{c}} {
		if legacyregistry.Registerer().Register(exported) == nil {
			defer legacyregistry.Registerer().Unregister(exported)
		}
	}
	<-ctx.Done()
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	out <- requestedRatio
	out <- requestedMachines
	out <- requestedPrice
}

// Collect exports nothing until all pods are known: no value makes an autoscaler wait, and a low one makes it shrink the pool.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	claims := c.claims()
	if !claims.HasSynced() {
		return
	}
	byNode := map[string]nodeLoad{}
	var waiting []*claim
	for _, object := range claims.GetStore().List() {
		switch pod := object.(*claim); {
		case pod.waiting != nil:
			waiting = append(waiting, pod)
		case pod.node != "":
			sum := byNode[pod.node]
			if pod.overhead {
				sum.overhead.add(pod.requests)
			} else {
				sum.workloads.add(pod.requests)
			}
			byNode[pod.node] = sum
		}
	}
	for _, t := range c.targets.Pools() {
		c.collectPool(out, t, byNode, waiting)
	}
}

func (c *collector) collectPool(out chan<- prometheus.Metric, t *scale.Target, byNode map[string]nodeLoad, waiting []*claim) {
	var sum load
	var used float64
	for _, m := range c.targets.Machines(t) {
		if node := c.env.NodeOf(m); node != nil {
			sum.addNode(amountsOf(node.Status.Allocatable), byNode[node.Name], m.DeletionTimestamp != nil)
			requests := byNode[node.Name].workloads
			requests.add(byNode[node.Name].overhead)
			if whole := autoscale.WorthOf(node.Status.Capacity); whole > 0 {
				used += price.Parse(m.Status.Price) * min(1, autoscale.Worth(requests[0], requests[1], requests[2])/whole)
			}
		}
	}
	out <- prometheus.MustNewConstMetric(requestedPrice, prometheus.GaugeValue, used, t.GetNamespace(), t.Kind, t.GetName())
	var template amounts
	if shape := autoscale.WithOverrides(t.Status.Shape, v1beta1.ShapeOverrides{}); shape != nil {
		template = amountsOf(shape.Allocatable)
		takes := autoscale.Takes(shape)
		for _, pod := range waiting {
			// As with the built-in autoscaler, a tenant's pool does not grow for others' pods.
			if (pod.Namespace == t.GetNamespace() || t.GetNamespace() == v1beta1.SystemNamespace) && takes(pod.waiting) {
				sum.demand.add(pod.requests)
			}
		}
	}
	for i, name := range resources {
		export := func(metric *prometheus.Desc, value float64) {
			out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, t.GetNamespace(), t.Kind, t.GetName(), name)
		}
		if sum.allocatable[i] > 0 {
			export(requestedRatio, sum.requested[i]/sum.allocatable[i])
		}
		if machines, known := sum.machines(i, template); known {
			export(requestedMachines, machines)
		}
	}
}
