package framework

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"
)

// Metrics contains the metrics of Workers, and the counters of pools. Those of the queues have client-go's usual names, but are
// kept here, because the library cannot drop the series of a queue that has gone.
var Metrics = prometheus.NewRegistry()

var (
	metrics      = promauto.With(Metrics)
	queueBuckets = prometheus.ExponentialBuckets(10e-9, 10, 10)

	reconciles = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_reconciles_total", Help: "Reconciles, by result: success, stale (the cache was behind), error, timeout or panic.",
	}, []string{"controller", "result"})

	queueDepth = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_depth", Help: "Objects that wait in a queue.",
	}, []string{"name"})
	queueAdds = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "workqueue_adds_total", Help: "Objects added to a queue.",
	}, []string{"name"})
	queueRetries = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "workqueue_retries_total", Help: "Objects added to a queue for later.",
	}, []string{"name"})
	queueWait = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "workqueue_queue_duration_seconds", Help: "Time that an object waits for a worker.", Buckets: queueBuckets,
	}, []string{"name"})
	queueWork = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "workqueue_work_duration_seconds", Help: "Time that a reconcile takes.", Buckets: queueBuckets,
	}, []string{"name"})
	queueUnfinished = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_unfinished_work_seconds", Help: "Time that the reconciles in progress have taken, added up.",
	}, []string{"name"})
	queueLongest = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_longest_running_processor_seconds", Help: "Time that the oldest reconcile in progress has taken.",
	}, []string{"name"})
)

func forgetQueueMetrics(name string) {
	for _, vector := range []interface{ DeleteLabelValues(...string) bool }{queueDepth, queueAdds, queueRetries, queueWait, queueWork, queueUnfinished, queueLongest} {
		vector.DeleteLabelValues(name)
	}
}

// queueMetrics is a workqueue.MetricsProvider.
type queueMetrics struct{}

func (queueMetrics) NewDepthMetric(name string) workqueue.GaugeMetric {
	return queueDepth.WithLabelValues(name)
}

func (queueMetrics) NewAddsMetric(name string) workqueue.CounterMetric {
	return queueAdds.WithLabelValues(name)
}

func (queueMetrics) NewRetriesMetric(name string) workqueue.CounterMetric {
	return queueRetries.WithLabelValues(name)
}

func (queueMetrics) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return queueWait.WithLabelValues(name)
}

func (queueMetrics) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return queueWork.WithLabelValues(name)
}

func (queueMetrics) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueUnfinished.WithLabelValues(name)
}

func (queueMetrics) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueLongest.WithLabelValues(name)
}
