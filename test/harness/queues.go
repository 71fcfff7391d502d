package harness

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/remuda-io/remuda/internal/sandbox"
)

// Reconciles counts, by controller, the reconciles that the running controller-manager has queued and has
// finished. The queues of one controller's accounts are added up.
type Reconciles map[string]struct{ Queued, Finished int }

// Reconciles reads the controller-manager's metrics.
func (f *Fixture) Reconciles() Reconciles {
	f.T.Helper()
	response, err := http.Get("http://" + f.Sandbox.Address(sandbox.ControllerManager) + "/metrics")
	f.Must(err)
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	f.Must(err)

	counts := Reconciles{}
	for _, metric := range append(families["workqueue_adds_total"].GetMetric(), families["workqueue_work_duration_seconds"].GetMetric()...) {
		for _, label := range metric.GetLabel() {
			if label.GetName() == "name" {
				controller, _, _ := strings.Cut(label.GetValue(), "/")
				count := counts[controller]
				count.Queued += int(metric.GetCounter().GetValue())
				count.Finished += int(metric.GetHistogram().GetSampleCount())
				counts[controller] = count
			}
		}
	}
	return counts
}

// WaitReconciled waits until each of these controllers has finished at least so many reconciles since the
// controller-manager started, and has none queued or running.
func (f *Fixture) WaitReconciled(least map[string]int) {
	f.T.Helper()
	f.Eventually("the controllers to have looked at everything", func() error {
		counts := f.Reconciles()
		for controller, want := range least {
			if count := counts[controller]; count.Finished < max(want, count.Queued) {
				return fmt.Errorf("%s has finished %d reconciles of %d, and at least %d are due", controller, count.Finished, count.Queued, want)
			}
		}
		return nil
	})
}
