package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/process"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

const monitoringDir = chartDir + "/files/monitoring"

// startPrometheus scrapes the sandbox, with the shipped rules, and returns a function that gives a query's values.
// An API server has so many metrics that a busy machine needs long to scrape them.
func startPrometheus(f *harness.Fixture, withAPIServers bool) func(query string) ([]float64, error) {
	program, dir, address := testenv.Program(f.T, "prometheus"), f.T.TempDir(), fmt.Sprint("127.0.0.1:", testenv.FreePort(f.T))
	rules, err := filepath.Abs(monitoringDir + "/alerts.yaml")
	f.Must(err)
	tlsConfig := fmt.Sprintf("scheme: https, tls_config: {insecure_skip_verify: true, cert_file: %q, key_file: %q}",
		f.Sandbox.Path("pki", "admin-client.crt"), f.Sandbox.Path("pki", "admin-client.key"))
	config := fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: remuda-controller-manager, static_configs: [{targets: [%q]}]}
`, rules, f.Sandbox.Address(sandbox.ControllerManager))
	if withAPIServers {
		for job, server := range map[string]string{"remuda-apiserver": sandbox.APIServer, "apiserver": sandbox.KubeAPIServer} {
			config = fmt.Appendf(config, "  - {job_name: %s, scrape_interval: 25s, scrape_timeout: 25s, static_configs: [{targets: [%q]}], %s}\n", job, f.Sandbox.Address(server), tlsConfig)
		}
	}
	f.Must(os.WriteFile(filepath.Join(dir, "config.yaml"), config, 0o600))
	f.Must(f.Sandbox.Processes.Run(process.Spec{Name: "prometheus", Command: []string{
		program, "--config.file=" + filepath.Join(dir, "config.yaml"), "--storage.tsdb.path=" + dir, "--web.listen-address=" + address,
	}}))
	f.T.Cleanup(func() { _ = f.Sandbox.Processes.Stop("prometheus", syscall.SIGKILL) })

	f.T.Cleanup(func() {
		if !f.T.Failed() {
			return
		}
		if response, err := http.Get("http://" + address + "/api/v1/targets"); err == nil {
			targets, _ := io.ReadAll(response.Body) // what could be read is all the help there is
			f.T.Logf("the targets are %s (%v)", targets, response.Body.Close())
		}
	})

	return func(query string) (values []float64, _ error) {
		response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, f.Sandbox.Processes.LogTail("prometheus", 5))
		}
		defer func() { _ = response.Body.Close() }()
		var answer struct {
			Error string
			Data  struct {
				Result []struct{ Value [2]any }
			}
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
			return nil, fmt.Errorf("%s: %v %s", response.Status, err, answer.Error)
		}
		for _, series := range answer.Data.Result {
			value, err := strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
}

func TestPrometheusRaisesTheAlertsAndFillsTheDashboard(t *testing.T) {
	f := harness.New(t)
	ask := startPrometheus(f, true)
	expectSeries := func(query string, wanted bool) {
		t.Helper()
		f.Eventually(fmt.Sprintf("series=%t for %s", wanted, query), func() error {
			series, err := ask(query)
			if err == nil && (len(series) > 0) != wanted {
				return fmt.Errorf("there are %d", len(series))
			}
			return err
		})
	}

	account := f.NewAccount("simulated")
	f.CreateMachine("well", account.Spec)
	createDeployment(f, "pool", 1, account.Spec)
	waitRolledOut(f, "pool")
	invalid := *account.Spec.DeepCopy()
	invalid.Provider.Simulated.Size = "no-such-size"
	f.CreateMachine("invalid", invalid)
	f.WaitMachine("well", "running", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseRunning })
	alert := func(name string) string { return fmt.Sprintf("ALERTS{alertname=%q, account=%q}", name, account.Name) }
	expectSeries(alert("RemudaMachinesFailed"), true)
	expectSeries(`ALERTS{alertname="RemudaHasNoLeader"}`, false)

	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{Throttle: time.Second}))
	f.CreateMachine("waiting", account.Spec)
	f.Must(f.Machines().Delete(f.Ctx, "well", metav1.DeleteOptions{}))
	for _, name := range []string{"RemudaAccountThrottled", "RemudaMachinesStuckDeleting"} {
		expectSeries(alert(name), true)
	}

	editDeployment(f, "pool", `{"replicas":2}`)
	expectSeries(fmt.Sprintf(`remuda_pool_desired_machines{namespace=%q} - remuda_pool_available_machines == 1`, f.Namespace), true)
	expectSeries(fmt.Sprintf(`remuda_machine_actions_total{namespace=%q, pool="pool", action="Join", cause="Resize"} == 1`, f.Namespace), true)

	// A rule on a metric that does not exist would stay silent for ever.
	rules, err := os.ReadFile(monitoringDir + "/alerts.yaml")
	f.Must(err)
	for _, metric := range regexp.MustCompile(`\b(remuda|aggregator|leader)_\w+(\{.*?\})?`).FindAllString(string(rules), -1) {
		// No simulated API server has a certificate. The test of that reading checks this name.
		if metric != "remuda_control_plane_certificate_expiry_timestamp_seconds" {
			expectSeries(metric, true)
		}
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	content, err := os.ReadFile(monitoringDir + "/dashboard.json")
	f.Must(err)
	f.Must(json.Unmarshal(content, &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expectSeries(strings.NewReplacer("$account", account.Name, "$namespace", f.Namespace, "$pool", "pool", "$__rate_interval", "1m").Replace(target.Expr), true)
		}
	}
}
