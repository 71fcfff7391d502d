package bootstrap

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/testenv"
)

// pollsWithoutNotice is how often the metadata service has no notice before it has one.
const pollsWithoutNotice = 2

// mockMetadata answers as the three clouds do, each only to the header that it demands.
func mockMetadata(polls *atomic.Int32) http.Handler {
	routes := http.NewServeMux()
	route := func(pattern, header, value string, answer func() string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(header) != value {
				http.Error(w, "the header is missing", http.StatusUnauthorized)
			} else if body := answer(); body == "" {
				http.NotFound(w, r)
			} else {
				_, _ = fmt.Fprint(w, body)
			}
		})
	}
	poll := func(quiet, notice string) func() string {
		return func() string {
			if polls.Add(1) > pollsWithoutNotice {
				return notice
			}
			return quiet
		}
	}
	route("PUT /latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "60", func() string { return "session" })
	route("GET /latest/meta-data/spot/instance-action", "X-aws-ec2-metadata-token", "session", poll("", `{"action": "terminate"}`))
	route("GET /computeMetadata/v1/instance/preempted", "Metadata-Flavor", "Google", poll("FALSE", "TRUE"))
	route("GET /metadata/instance/compute/name", "Metadata", "true", func() string { return "spot-1" })
	const others = `{"Events": [{"EventType": "Preempt", "Resources": ["spot-10"]},` + "\n" + `{"EventType": "Freeze", "Resources": ["spot-1"]}`
	route("GET /metadata/scheduledevents", "Metadata", "true", poll(others+"]}", others+`, {"EventType": "Preempt",`+"\n"+`"Resources": ["spot-1"]}]}`))
	return routes
}

func TestTheWatchMarksItsOwnNodeOnceTheCloudGivesNotice(t *testing.T) {
	testenv.Program(t, "curl")
	for _, provider := range []v1beta1.ProviderSpec{
		{AWS: &v1beta1.AWSSpec{Market: v1beta1.AWSMarketSpot}},
		{Azure: &v1beta1.AzureSpec{Market: v1beta1.AzureMarketSpot}},
		{GCP: &v1beta1.GCPSpec{Market: v1beta1.GCPMarketSpot}},
	} {
		t.Run(provider.Name(), func(t *testing.T) {
			t.Parallel()
			var polls, patches atomic.Int32
			metadata := httptest.NewServer(mockMetadata(&polls))
			defer metadata.Close()
			api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var patch corev1.Node
				err := json.NewDecoder(r.Body).Decode(&patch)
				if got := r.Method + " " + r.URL.Path + " " + r.Header.Get("Content-Type"); got != "PATCH /api/v1/nodes/spot-1/status application/strategic-merge-patch+json" {
					t.Errorf("the request is %s", got)
				}
				if c := patch.Status.Conditions; err != nil || len(c) != 1 || c[0].Type != v1beta1.NodeTerminating || c[0].Status != corev1.ConditionTrue {
					t.Errorf("the patch sets %+v, %v", c, err)
				}
				if patches.Add(1) == 1 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}))
			api.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
			api.StartTLS()
			defer api.Close()

			runWatch(t, provider, metadata.URL, api)
			if polls.Load() != pollsWithoutNotice+1 || patches.Load() != 2 {
				t.Errorf("%d polls and %d patches, want a patch after poll %d, and one retry", polls.Load(), patches.Load(), pollsWithoutNotice+1)
			}
		})
	}
}

// runWatch runs the script with the unit's own arguments, but for the metadata service and the files.
func runWatch(t *testing.T, provider v1beta1.ProviderSpec, metadata string, api *httptest.Server) {
	in := Input{Machine: &v1beta1.Machine{}, Join: v1beta1.JoinSettings{APIServerURL: api.URL}}
	in.Machine.Spec.Provider, in.Machine.Spec.InstanceName = provider, "spot-1"
	files := in.interruptionFiles()
	var arguments []string
	for _, quoted := range regexp.MustCompile(`"(.*)"`).FindAllStringSubmatch(files[1].content, -1) {
		arguments = append(arguments, quoted[1])
	}
	if len(arguments) != 5 || !strings.HasPrefix(arguments[1], "http://") || strings.Contains(files[0].content, "://") {
		t.Fatalf("the script must take every URL from its arguments, which are %q", arguments)
	}

	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	key, err := x509.MarshalPKCS8PrivateKey(api.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	arguments[1], arguments[3] = metadata, write("ca.crt", ca)
	arguments[4] = write("client.pem", slices.Concat(ca, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The last -m wins, so a busy machine does not make the script repeat a request.
	const prelude = `sleep() { :; }; curl() { command curl "$@" -m 50; }` + "\n"
	watch := exec.CommandContext(ctx, "bash", append([]string{"-c", prelude + files[0].content, "interruption"}, arguments...)...)
	watch.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	if output, err := watch.CombinedOutput(); err != nil {
		t.Fatalf("%v: %.1000s", err, output)
	}
}
