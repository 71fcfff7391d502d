// Package harness gives end-to-end tests a sandbox, a namespace in it, and ways to wait and to break things.
package harness

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/component"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Tests mostly wait, so more of them run at once than there are cores.
const parallelTests = "8"

// SandboxProgram is the name under which the test binary is the sandbox's command line, which saves linking that.
const SandboxProgram = "remuda-sandbox"

// cloneDelay gives a test time to break something while a VM is being created.
const cloneDelay = 500 * time.Millisecond

// shared is the sandbox of all tests that do not ask for their own. The first of them starts it.
var shared struct {
	once    sync.Once
	sandbox *sandbox.Sandbox
	leaks   *leakWatch
	dir     string
	err     error
}

// Main is a package's TestMain. The test binary is also every component of the sandbox, so its
// controller-manager has the sandbox's two providers and any further ones given here.
func Main(m *testing.M, further map[string]cloud.Provider) {
	providers := component.Providers()
	maps.Copy(providers, further)
	component.RunIfAsked(providers)
	if filepath.Base(os.Args[0]) == SandboxProgram {
		os.Exit(sandbox.Main())
	}

	_ = flag.Set("test.parallel", parallelTests) // a default, since the command line is parsed later
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	code := m.Run()
	if shared.sandbox != nil {
		for _, line := range faultsInLogs(shared.sandbox) {
			fmt.Println("FAIL: in Remuda's logs:", line)
			code = 1
		}
		for _, leak := range shared.leaks.find(shared.sandbox) {
			fmt.Println("FAIL:", leak)
			code = 1
		}
		shared.sandbox.Stop()
	}
	if shared.dir != "" && code != 0 {
		fmt.Printf("The sandbox's logs are in %s/logs\n", shared.dir)
	} else if shared.dir != "" {
		_ = os.RemoveAll(shared.dir)
	}
	os.Exit(code)
}

func sharedSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "remuda-e2e-"); shared.err == nil {
			shared.sandbox, shared.err = start(sandbox.Options{Dir: shared.dir, CloneDelay: cloneDelay})
		}
		if shared.err == nil {
			shared.leaks = watchForLeaks(shared.sandbox)
		}
	})
	if shared.err != nil {
		t.Fatalf("starting the sandbox: %v", shared.err)
	}
	return shared.sandbox
}

func start(options sandbox.Options) (*sandbox.Sandbox, error) {
	options.KubernetesVersion = os.Getenv("REMUDA_KUBERNETES_VERSION")
	options.Log = slog.Default()
	return sandbox.Start(context.Background(), options)
}

// Dir returns a folder for a sandbox. It is kept if the test fails.
func Dir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "remuda-e2e-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The sandbox's logs are in %s/logs", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

// Private starts a sandbox for one test, which costs several seconds of CPU. Only a test that needs other
// options, or that ruins the installation, should.
func Private(t *testing.T, options sandbox.Options) *Fixture {
	t.Helper()
	options.Dir = Dir(t)
	box, err := start(options)
	if err != nil {
		t.Fatalf("starting a sandbox: %v", err)
	}
	leaks := watchForLeaks(box)
	t.Cleanup(func() {
		for _, line := range faultsInLogs(box) {
			t.Error("in Remuda's logs:", line)
		}
		for _, leak := range leaks.find(box) {
			t.Error(leak)
		}
		box.Stop()
	})
	return newFixture(t, box)
}
