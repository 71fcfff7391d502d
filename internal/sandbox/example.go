package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// example is the pool with which a sandbox starts.
type example struct {
	kind, name, manifest string
	// replicas is its size, and scaleTo a size to try.
	replicas, scaleTo int
	// patience is how long its Machines are followed.
	patience time.Duration
}

func (s *Sandbox) example() (example, error) {
	if s.hypervisor != nil {
		return s.vmExample()
	}
	return example{kind: "machineset", name: "workers", manifest: artifacts.ExampleMachineSet, replicas: 3, scaleTo: 10, patience: time.Minute + s.options.CloneDelay}, nil
}

// showExample applies the example and follows its Machines. It does so once in a folder's life: after
// that the set is the user's, to scale or to delete.
func (s *Sandbox) showExample(ctx context.Context, out io.Writer, e example) error {
	file := s.Path(e.kind + ".yaml")
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := s.kubectl(ctx, out, e.manifest, "apply", "-f", "-"); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(e.manifest), 0o644); err != nil {
			return err
		}
		if err := s.followExample(ctx, out, e); err != nil && ctx.Err() == nil {
			say(out, "The example's Machines are not all up yet; `kubectl describe machines` says why.")
		}
	}
	// The cluster is up, and a user who is already breaking it should keep it.
	if err := s.kubectl(ctx, out, "", "get", "machines"); err != nil {
		s.options.Log.Warn("listing Machines", "error", err)
	}
	return nil
}

func (s *Sandbox) followExample(ctx context.Context, out io.Writer, e example) error {
	goal := v1beta1.PhaseRunning
	if s.options.NoGuests && s.hypervisor == nil {
		goal = v1beta1.PhaseProvisioned
	}
	client, began := s.Remuda.MachineV1beta1(), time.Now()
	shown := map[string]string{}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, e.patience, true, func(ctx context.Context) (bool, error) {
		machines, err := client.Machines(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		up := 0
		for _, machine := range machines.Items {
			if !strings.HasPrefix(machine.Name, e.name+"-") {
				continue
			}
			if state := progressOf(&machine); shown[machine.Name] != state {
				shown[machine.Name] = state
				say(out, "  %4.1fs  %s  %s", time.Since(began).Seconds(), machine.Name, state)
			}
			switch machine.Status.Phase {
			case goal:
				up++
			case v1beta1.PhaseFailed:
				return false, errors.New(machine.Status.FailureMessage)
			}
		}
		return up >= e.replicas, nil
	})
}

// progressOf adds to a Machine's phase what a real VM reports while it boots.
func progressOf(machine *v1beta1.Machine) string {
	state, boot := string(machine.Status.Phase), machine.Status.Boot
	switch joined := meta.FindStatusCondition(machine.Status.Conditions, v1beta1.ConditionJoined); {
	case machine.Status.Phase == v1beta1.PhaseFailed:
		return state + ": " + machine.Status.FailureMessage
	case boot == nil || machine.Status.Phase != v1beta1.PhaseProvisioned:
		return state
	case boot.Failed && joined != nil:
		return state + ": " + joined.Message
	default:
		return state + ": " + boot.Step
	}
}

func (s *Sandbox) kubectl(ctx context.Context, out io.Writer, stdin string, args ...string) error {
	say(out, "\n$ kubectl %s", strings.Join(args, " "))
	command := exec.CommandContext(ctx, s.Kubectl(), append([]string{"--kubeconfig", s.Kubeconfig(), "--cache-dir", s.Path("cache")}, args...)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), out, out
	return command.Run()
}

func (s *Sandbox) showHints(out io.Writer, e example, empty bool) {
	say(out, "\nThe sandbox is ready. In another terminal:\n")
	say(out, "  export KUBECONFIG=%s", shellWord(s.Kubeconfig()))
	say(out, "  export PATH=%s:\"$PATH\"\n", shellWord(s.Path("bin")))
	say(out, "  kubectl get cloudaccounts")
	if !empty {
		say(out, "  kubectl scale %s %s --replicas %d", e.kind, e.name, e.scaleTo)
	}
	say(out, "  kubectl get machines --watch")
	say(out, "  kubectl get nodes")
	say(out, "  kubectl remuda status")
	say(out, "  kubectl explain machineset.spec.template.spec.provider.vsphere")
	say(out, "\nLogs are in %s. Ctrl-C stops the sandbox.", s.Path("logs"))
}

var plainWord = regexp.MustCompile(`^[\w@%+=,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
