package account

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/component-base/metrics/legacyregistry"
)

const resultPanic = "Panic"

var (
	metrics = promauto.With(legacyregistry.Registerer())

	requests = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_cloud_requests_total", Help: "HTTP requests to a cloud, by status code.",
	}, []string{"account", "code"})
	requestSeconds = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "remuda_cloud_request_duration_seconds", Help: "Time until a cloud answers a request.",
	}, []string{"account"})
	throttles = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_cloud_throttled_total", Help: "Times that a cloud asked for fewer calls.",
	}, []string{"account"})
	providerCalls = metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "remuda_cloud_operations_total", Help: "Calls to a provider, by result: OK, Panic or the kind of error.",
	}, []string{"account", "operation", "result"})
	readiness = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "remuda_account_ready", Help: "1 while the account's instances can be listed.",
	}, []string{"account"})
)

func forgetMetrics(account string) {
	for _, vector := range []*prometheus.MetricVec{requests.MetricVec, requestSeconds.MetricVec, throttles.MetricVec, providerCalls.MetricVec, readiness.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"account": account})
	}
}
