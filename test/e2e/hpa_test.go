package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func readExample(f *harness.Fixture, name string, into any) {
	content, err := os.ReadFile(autoscalingExamples + name)
	f.Must(err)
	f.Must(yaml.Unmarshal(content, into))
}

// serveAdapterRule stands in for prometheus-adapter. As its docs/externalmetrics.md describes, it answers with the
// rule's metricsQuery, in which the label matchers are the request's selector and namespace.
func (s scaling) serveAdapterRule(query func(string) ([]float64, error)) {
	var values struct {
		Rules struct {
			External []struct{ SeriesQuery, MetricsQuery string }
		}
	}
	readExample(s.Fixture, "prometheus-adapter.values.yaml", &values)
	rule := values.Rules.External[0]
	metricsQuery := template.Must(template.New("").Delims("<<", ">>").Parse(rule.MetricsQuery))
	s.serveExternalMetric(rule.SeriesQuery, func(namespace string, selector labels.Set) ([]float64, error) {
		matchers := fmt.Sprintf("namespace=%q", namespace)
		for label, value := range selector {
			matchers += fmt.Sprintf(",%s=%q", label, value)
		}
		var text strings.Builder
		if err := metricsQuery.Execute(&text, struct{ Series, LabelMatchers string }{rule.SeriesQuery, matchers}); err != nil {
			return nil, err
		}
		return query(text.String())
	})
}

func TestAnHPAScalesAPoolByItsPodsRequestsAndRemovesTheIdleMachines(t *testing.T) {
	s := newScaling(t)
	query := startPrometheus(s.Fixture, false)
	s.serveAdapterRule(query)
	s.apply("MachineDeployment", "workers", "replicas: 0, "+simulatedTemplate("simulated", "", ""))

	// KEDA wakes a pool when its query is above zero.
	var scaledObject struct {
		Spec struct {
			Triggers []struct{ Metadata map[string]string }
		}
	}
	readExample(s.Fixture, "keda.yaml", &scaledObject)
	expectKEDA := func(active bool) {
		t.Helper()
		s.Eventually(fmt.Sprint("KEDA's trigger to be active: ", active), func() error {
			values, err := query(strings.Replace(scaledObject.Spec.Triggers[0].Metadata["query"], `"default"`, `"`+s.Namespace+`"`, 1))
			if err == nil && (len(values) != 1 || (values[0] > 0) != active) {
				return fmt.Errorf("the query gives %v", values)
			}
			return err
		})
	}
	expectKEDA(false)
	// Each takes about two thirds of a machine.
	s.createPods(4, s.template("web", "2400m", ""))
	expectKEDA(true)
	s.Kubectl("scale", "rmd/workers", "--replicas=1")

	s.Kubectl("apply", "-f", autoscalingExamples+"hpa-requests.yaml")
	s.Kubectl("patch", "hpa", "workers", "-p", `{"spec":{"behavior":{"scaleDown":{"stabilizationWindowSeconds":0}}}}`)
	pods := s.waitScheduled("web", 4)
	s.WaitRunning(4)

	// No order by name would pick these two.
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	for _, pod := range []corev1.Pod{pods[0], pods[2]} {
		s.Must(s.Kube.CoreV1().Pods(s.Namespace).Delete(s.Ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
	for _, m := range s.WaitRunning(2) {
		if node := m.Status.NodeRef.Name; node != pods[1].Spec.NodeName && node != pods[3].Spec.NodeName {
			t.Errorf("the idle %s has stayed", m.Name)
		}
	}
	s.waitScheduled("web", 2)
}

func TestAnHPAOnCPUIsReportedAndStopsNoOtherHPA(t *testing.T) {
	s := scaling{harness.New(t)}
	s.apply("MachineSet", "pool", "replicas: 1, selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: {"+simulatedMachine+"}}")
	scale, err := s.Sets().GetScale(s.Ctx, "pool", metav1.GetOptions{})
	s.Must(err)
	selector, err := labels.Parse(scale.Status.Selector)
	s.Must(err)
	for _, pod := range []labels.Set{{}, {"app": "shop"}, {"app": "shop", v1beta1.NoPodsLabel: ""}} {
		if selector.Matches(pod) {
			t.Errorf("the pool's selector %q matches a pod with the labels %v", selector, pod)
		}
	}

	s.Kubectl("autoscale", "rms/pool", "--max=3", "--cpu-percent=70")
	s.Eventually("why to name the HPA", pluginMatches(s.Fixture, `NeedsPods.*\n.*HorizontalPodAutoscaler pool .* remuda_pool_requested_machines`, "why", "rms/pool"))
	s.Kubectl("delete", "hpa", "pool")
	s.Eventually("the report to be withdrawn", pluginMatches(s.Fixture, "waits for nothing", "why", "pool"))
}
