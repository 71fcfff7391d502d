package machine

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	joinSeconds = promauto.With(legacyregistry.Registerer()).NewHistogramVec(prometheus.HistogramOpts{
		Name: "remuda_machine_join_duration_seconds", Help: "Time from a Machine's creation until its Node has joined.",
		Buckets: []float64{5, 15, 30, 60, 90, 120, 180, 300, 600, 1200, 2400},
	}, []string{"account"})
	phases = prometheus.NewDesc("remuda_machines", "Machines, by phase.", []string{"namespace", "account", "phase"}, nil)
)

// exportPhases counts the Machines at each scrape, until the function that it returns is called.
func (c *Controller) exportPhases() (stop func()) {
	collector := prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		type group struct {
			namespace, account string
			phase              v1beta1.MachinePhase
		}
		counts := map[group]float64{}
		machines, _ := c.machines.List(labels.Everything()) // listing a cache cannot fail
		for _, m := range machines {
			if c.connections.Serves(m.Spec.Provider.Name()) {
				phase := m.Phase()
				if m.Preserved() {
					phase = v1beta1.ReasonPreserved // its deletion is not stuck
				}
				counts[group{m.Namespace, m.Spec.Account, phase}]++
			}
		}
		for g, count := range counts {
			out <- prometheus.MustNewConstMetric(phases, prometheus.GaugeValue, count, g.namespace, g.account, string(g.phase))
		}
	})
	described := describedCollector{collector}
	if legacyregistry.Registerer().Register(described) != nil {
		return func() {} // another manager in this process exports them
	}
	return func() { legacyregistry.Registerer().Unregister(described) }
}

// describedCollector has its description also while there are no Machines.
type describedCollector struct{ prometheus.Collector }

func (describedCollector) Describe(out chan<- *prometheus.Desc) { out <- phases }
