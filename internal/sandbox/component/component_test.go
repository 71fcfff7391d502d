package component

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestMain(m *testing.M) {
	RunIfAsked(Providers())
	os.Exit(m.Run())
}

func TestAComponentServesUntilSIGTERM(t *testing.T) {
	address := func() string { return fmt.Sprint("127.0.0.1:", testenv.FreePort(t)) }
	etcd, cloudAddress := address(), address()
	for name, tc := range map[string]struct {
		args []string
		url  string
	}{
		sandbox.Etcd:      {[]string{"--client-url=http://" + etcd, "--peer-url=http://" + address()}, "http://" + etcd + "/health"},
		sandbox.Simulated: {[]string{"--address=" + cloudAddress}, "http://" + cloudAddress},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			command := exec.CommandContext(t.Context(), os.Args[0], append([]string{sandbox.ComponentArgument, name, "--data-dir=" + dir}, tc.args...)...)
			command.Stderr = t.Output()
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			exited := make(chan error, 1)
			go func() { exited <- command.Wait() }()
			for {
				if response, err := http.Get(tc.url); err == nil {
					_ = response.Body.Close()
					break
				}
				select {
				case err := <-exited:
					t.Fatalf("it has exited before it served: %v", err)
				case <-time.After(20 * time.Millisecond):
				}
			}
			if err := errors.Join(command.Process.Signal(syscall.SIGTERM), <-exited); err != nil {
				t.Errorf("after SIGTERM: %v", err)
			}
		})
	}
}

func TestAComponentThatCannotStartFails(t *testing.T) {
	output, err := exec.Command(os.Args[0], sandbox.ComponentArgument, sandbox.VCSim, "--clone-delay=soon").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "--clone-delay") {
		t.Errorf("got %v, with %s", err, output)
	}
}
