package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

const externalExample = "../../artifacts/examples/external-provider"

// pasture is the address of the example's cloud. The test keeps within its first page.
type pasture string

type pastureServer struct {
	ID, Name, Status, Address string
	UserData                  []byte
}

func (p pasture) get(ctx context.Context, path string, result any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+string(p)+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer the-pasture-api-token")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(result)
}

func (p pasture) servers(ctx context.Context) ([]pastureServer, error) {
	var page struct{ Servers []pastureServer }
	err := p.get(ctx, "/servers", &page)
	return page.Servers, err
}

func (p pasture) PoweredOn(ctx context.Context) (on []guest.Instance, _ error) {
	servers, err := p.servers(ctx)
	for _, s := range servers {
		if s.Status == "running" {
			on = append(on, guest.Instance{
				ID: s.ID, Name: s.Name, Address: s.Address, Architecture: "amd64",
				Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi")},
			})
		}
	}
	return on, err
}

func (p pasture) UserData(ctx context.Context, instance guest.Instance) ([]byte, error) {
	var s pastureServer
	err := p.get(ctx, "/servers/"+instance.ID, &s)
	return s.UserData, err
}

// runUntilTheEnd starts a program, and shows its output if the test fails.
func runUntilTheEnd(f *harness.Fixture, program string, args ...string) {
	var output harness.Output
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = &output, &output
	f.Must(command.Start())
	f.T.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait() // the signal is its exit status
		if f.T.Failed() {
			f.T.Logf("%s printed:\n%s", filepath.Base(program), output.String())
		}
	})
}

func TestAnOutOfTreeProviderRunsBesideTheStockManager(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command(testenv.Program(t, "go"), "build", "-ldflags=-s -w", "-o", bin, ".", "./cmd/fake-pasture")
	build.Dir = externalExample
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the example: %v\n%s", err, output)
	}
	f := harness.Serial(t)
	fake := pasture(fmt.Sprint("127.0.0.1:", testenv.FreePort(f.T)))
	runUntilTheEnd(f, filepath.Join(bin, "fake-pasture"), "--address", string(fake))
	f.Guests.Follow(fake)
	untouched := func(match func(*v1beta1.Machine) bool, count int) func() error {
		return func() error {
			seen := 0
			for _, m := range f.ListMachines() {
				if match(&m) && len(m.Status.Conditions) == 0 {
					seen++
				}
			}
			if seen != count {
				return fmt.Errorf("%d Machines have no conditions, want %d", seen, count)
			}
			return nil
		}
	}
	isExternal := func(m *v1beta1.Machine) bool { return m.Spec.Provider.External != nil }

	// The stock manager fills the set, and leaves its Machines alone.
	manifest, err := os.ReadFile(filepath.Join(externalExample, "machines.yaml"))
	f.Must(err)
	for document := range strings.SplitSeq(strings.ReplaceAll(string(manifest), "127.0.0.1:8090", string(fake)), "---\n") {
		if strings.Contains(document, "kind: Secret") {
			f.Apply(document, "--namespace="+v1beta1.SystemNamespace)
		} else {
			f.Apply(document)
		}
	}
	f.Eventually("the set's Machines", untouched(isExternal, 2))
	// Once a later Machine runs, the stock manager has seen those two.
	f.CreateMachine("first", f.SimulatedSpec())
	f.WaitMachine("first", "running", func(m *v1beta1.Machine) bool { return m.Status.Phase == v1beta1.PhaseRunning })
	f.Consistently(time.Second, "the stock manager's inaction", untouched(isExternal, 2))

	// Alone, the example creates its own instances and leaves the others' Machines alone.
	f.Stop(sandbox.ControllerManager)
	f.CreateMachine("second", f.SimulatedSpec())
	kubeconfig, err := f.Sandbox.ServiceAccountKubeconfig("remuda-controller-manager")
	f.Must(err)
	runUntilTheEnd(f, filepath.Join(bin, "pasture"), "--kubeconfig="+kubeconfig, "--health-bind-address=",
		"--leader-elect-lease-duration="+patientLease.LeaseDuration.String(), "--leader-elect-renew-deadline="+patientLease.RenewDeadline.String())
	f.WaitMachines(4, "the example's with a providerID", func(m *v1beta1.Machine) bool {
		return !isExternal(m) || strings.HasPrefix(m.Spec.ProviderID, "pasture://")
	})
	f.Must(untouched(func(m *v1beta1.Machine) bool { return m.Name == "second" }, 1)())

	// Together, they run all four.
	f.Start(sandbox.ControllerManager)
	f.WaitRunning(4)
	f.Kubectl("scale", "machineset", "pasture-workers", "--replicas=0")
	f.WaitRunning(2)
	if left, err := fake.servers(f.Ctx); err != nil || len(left) > 0 {
		t.Errorf("the cloud has %d servers left: %v", len(left), err)
	}
	f.Kubectl("delete", "machineset/pasture-workers", "cloudaccount/pasture")
	f.Kubectl("delete", "secret/pasture", "--namespace="+v1beta1.SystemNamespace)
}
