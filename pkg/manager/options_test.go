package manager

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestFlagsThatWouldDoNothingOrHarmAreRejected(t *testing.T) {
	kubeconfig := writeKubeconfig(t)
	for flags, want := range map[string]string{
		"--disable-controllers=drift,autoscalr": `"autoscalr" is not one of autoapproval, autoscaler,`,
		"--disable-controllers=cloudaccount":    `"cloudaccount" is not one of`,
		"--workers=autoscaler=4":                `"autoscaler" is not one of cloudaccount,`,
		"--workers=machine=0":                   "machine=0 is not between 1 and 1000",
		"--workers=machine=100000":              "is not between 1 and 1000",
		"--reconcile-timeout=5ms":               "5ms is less than 10s",
		"--profiling":                           "needs a --health-bind-address",
	} {
		command := NewCommand(map[string]cloud.Provider{"simulated": nil})
		command.SilenceErrors = true
		command.SetArgs([]string{"--kubeconfig", kubeconfig, "--health-bind-address=", flags})
		// A manager that got past its flags would end at once, and without an error.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := command.ExecuteContext(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}

// writeKubeconfig names a server that rejects everything.
func writeKubeconfig(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	content := "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + server.URL + "'}}]}"
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhichControllersRun(t *testing.T) {
	all := controllerNames(func(controllerSpec) bool { return true })
	for _, test := range []struct {
		provider       string
		disabled, want []string
	}{
		{"simulated", nil, all},
		{"simulated", controllerNames(controllerSpec.optional), []string{"cloudaccount", "disruption"}},
		{"cloud.example.com", []string{"nodeshape"}, []string{"cloudaccount", "cloudquery", "machine", "machineclass"}},
	} {
		env, stop, err := newEnv(t.Context(), &rest.Config{Host: "http://cluster.invalid", Transport: &emptyCluster{}}, func() bool { return true })
		if err != nil {
			t.Fatal(err)
		}
		controllers, err := newControllers(env, account.NewManager(account.Options{Providers: map[string]cloud.Provider{test.provider: nil}}), test.disabled)
		stop()
		if got := slices.Sorted(maps.Keys(controllers)); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s without %v: got %v, %v", test.provider, test.disabled, got, err)
		}
	}
}

func TestProfilesAreServedOnlyWhenAskedForAndQueuesAlways(t *testing.T) {
	defer framework.NewWorker("shown", 1, nil).Stop()
	for profiling, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		get := func(path string) *httptest.ResponseRecorder {
			recorder := httptest.NewRecorder()
			new(health).routes(profiling, true).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
			return recorder
		}
		if got := get("/debug/pprof/goroutine").Code; got != want {
			t.Errorf("with profiling %t: got %d", profiling, got)
		}
		if metrics := get("/metrics").Body.String(); !strings.Contains(metrics, `workqueue_depth{name="shown"} 0`) || !strings.Contains(metrics, "go_goroutines") {
			t.Errorf("the metrics are:\n%s", metrics)
		}
	}
}
