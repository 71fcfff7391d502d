package poolmetrics

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// scrape returns the values by the last word of their metric and by their resource.
func scrape(c *fc.Cluster) map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	c.Must(err)
	values := map[string]float64{}
	for _, family := range families {
		if name, ours := strings.CutPrefix(family.GetName(), "remuda_pool_requested_"); ours {
			for _, metric := range family.Metric {
				key := name
				if len(metric.Label) > 3 {
					key += " " + metric.Label[3].GetValue()
				}
				values[key] = math.Round(metric.Gauge.GetValue()*1000) / 1000
			}
		}
	}
	return values
}

func TestWhatAPoolsPodsRequest(t *testing.T) {
	const (
		size    = "{cpu: 5, memory: 8Gi, pods: 11, nvidia.com/gpu: 2}"
		daemon  = "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d, controller: true}]"
		deleted = `deletionTimestamp: "2000-01-01T00:00:00Z"`
		waits   = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`
		allowed = "tolerations: [{key: gpu, operator: Exists}]"
	)
	pod := func(name, requests, metadata, spec, status string) fc.Object {
		return fc.Make[corev1.Pod](name, "metadata: {%s}, spec: {containers: [{resources: {requests: {%s}}}], %s}, status: {%s}", metadata, requests, spec, status)
	}
	machine := func(node, metadata string) []fc.Object {
		return []fc.Object{
			fc.Make[v1beta1.Machine]("a/"+node, "metadata: {%s, %s}, status: {price: '6', nodeRef: {name: %s, uid: uid-%[3]s}}", fc.OwnedBy("MachineSet", "pool"), metadata, node),
			fc.Make[corev1.Node](node, "status: {allocatable: %s, capacity: {cpu: 6}}", size),
			pod("system/agent-"+node, "cpu: 1", daemon, "nodeName: "+node, ""),
		}
	}
	for name, test := range map[string]struct {
		objects []fc.Object
		want    string
		price   float64
	}{
		"an empty pool": {nil, "machines 0 0 0 0", 0},
		"only daemons":  {machine("one", ""), "machines 0 0 0 0, ratio 0.2 0 0 0.091", 1},
		"workloads": {append(append(machine("one", ""), machine("two", "")...),
			pod("a/web", "cpu: 3, memory: 2Gi", "", "nodeName: one", ""), pod("b/train", "cpu: 3, nvidia.com/gpu: 1", "", "nodeName: two", ""),
			pod("a/done", "cpu: 1", "", "nodeName: one", "phase: Succeeded"), pod("a/leaving", "cpu: 1", deleted, "nodeName: one", ""),
			pod("a/elsewhere", "cpu: 1", "", "nodeName: other", ""),
		), "machines 1.5 0.25 0.5 0.2, ratio 0.8 0.125 0.25 0.182", 10.25},
		"a machine that is being drained": {append(machine("one", deleted), pod("a/web", "cpu: 2", "", "nodeName: one", "")), "machines 0.5 0 0 0.1", 3},
		"pending pods": {[]fc.Object{
			pod("a/fits", "cpu: 4", "", allowed+", nodeSelector: {zone: b}", waits), pod("a/best-effort", "", "", allowed, waits),
			pod("a/untried", "cpu: 1", "", allowed, ""), pod("a/too-large", "cpu: 6", "", allowed, waits), pod("a/intolerant", "cpu: 1", "", "", waits),
			pod("a/choosy", "cpu: 1", "", allowed+", nodeSelector: {zone: c}", waits), pod("b/foreign", "cpu: 1", "", allowed, waits),
		}, "machines 0.8 0 0 0.182", 0},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(append(test.objects, fc.Make[v1beta1.MachineSet]("a/pool", `status: {shape: {allocatable: %s, taints: [{key: gpu, effect: NoSchedule}],
				zones: [{name: a, labels: {zone: a}}, {name: b, labels: {zone: b}}]}}`, size))...)
			c.Run(New(c.Env))
			for _, action := range c.Kube.Actions() {
				if action.GetResource().Resource == "pods" {
					t.Fatal("pods are read before the first scrape")
				}
			}
			want := map[string]float64{"hourly_price": test.price}
			for row := range strings.SplitSeq(test.want, ", ") {
				var metric string
				var values amounts
				_, err := fmt.Sscan(row, &metric, &values[0], &values[1], &values[2], &values[3])
				c.Must(err)
				for i, resource := range resources {
					want[metric+" "+resource] = values[i]
				}
			}
			if diff := cmp.Diff(want, scrape(c)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNothingIsExportedWhileThePodsAreUnknown(t *testing.T) {
	fc.Test(t, "the list is slow", func(t *testing.T, c *fc.Cluster) {
		c.Kube.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			<-t.Context().Done()
			return false, nil, nil
		})
		c.Put(fc.Make[v1beta1.MachineSet]("a/pool", "status: {shape: {allocatable: {cpu: 4}}}"))
		c.Run(New(c.Env))
		if values := scrape(c); len(values) > 0 {
			t.Errorf("got %v", values)
		}
	})
}
