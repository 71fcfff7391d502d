// Package kubebin finds or installs the Kubernetes programs that the sandbox and the tests run.
package kubebin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// DefaultVersion is installed when no version is asked for and none is at hand.
const DefaultVersion = "1.34.3"

// testedPatches completes a version that is given as major.minor.
var testedPatches = map[string]string{"1.31": "1.31.4", "1.32": "1.32.2", "1.33": "1.33.4", "1.34": DefaultVersion}

// The programs that the sandbox needs.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubectl           = "kubectl"
)

// The programs that only tests need.
const (
	Helm      = "helm"
	Kubeadm   = "kubeadm"
	Kubelet   = "kubelet"
	KubeProxy = "kube-proxy"
)

var programs = []string{APIServer, ControllerManager, Scheduler, Kubectl}

// Paths maps each program to its absolute path.
type Paths map[string]string

// Find looks in dir if that is given. Otherwise it tries the user's cache and PATH, and then fills
// the cache with micromamba or from the official release. With no version, any on PATH will do.
func Find(ctx context.Context, dir, wanted string, log *slog.Logger) (Paths, error) {
	release, err := completeVersion(cmp.Or(wanted, DefaultVersion))
	if err != nil {
		return nil, err
	}
	if dir != "" {
		paths, err := lookIn(dir, programs)
		if err != nil {
			return nil, err
		}
		return paths, checkVersion(ctx, paths[APIServer], wanted)
	}
	paths, err := controlPlane(release).find(ctx, log, func(paths Paths) error { return checkVersion(ctx, paths[APIServer], wanted) })
	if err != nil {
		return nil, fmt.Errorf("%w; put %s in a folder and name it with --kube-bin-dir", err, strings.Join(programs, ", "))
	}
	return paths, nil
}

// Program finds or installs one of Helm, Kubeadm, Kubelet and KubeProxy, in the same way. The last three are of DefaultVersion.
func Program(ctx context.Context, name string, log *slog.Logger) (string, error) {
	from, suits := helm(), func(Paths) error { return nil }
	if name != Helm {
		from, suits = node(DefaultVersion), func(paths Paths) error { return checkVersion(ctx, paths[Kubelet], DefaultVersion) }
	}
	paths, err := from.find(ctx, log, suits)
	if err != nil {
		return "", fmt.Errorf("%w; put %s on PATH", err, strings.Join(from.programs, ", "))
	}
	return paths[name], nil
}

// FindNode finds or installs Kubeadm, Kubelet and KubeProxy, of one release.
func FindNode(ctx context.Context, release string, log *slog.Logger) (Paths, error) {
	return node(release).find(ctx, log, func(paths Paths) error { return checkVersion(ctx, paths[Kubelet], release) })
}

func completeVersion(wanted string) (string, error) {
	wanted = strings.TrimPrefix(wanted, "v")
	parsed, err := version.ParseSemantic(cmp.Or(testedPatches[wanted], wanted))
	if err != nil {
		return "", fmt.Errorf("%q is not a Kubernetes version such as 1.34 or %s", wanted, DefaultVersion)
	}
	return parsed.String(), nil
}

// lookIn finds every program in dir, or on PATH if dir is empty.
func lookIn(dir string, programs []string) (Paths, error) {
	paths := Paths{}
	for _, program := range programs {
		candidate := program
		if dir != "" {
			candidate = dir + string(filepath.Separator) + program
		}
		path, err := exec.LookPath(candidate)
		if err != nil {
			return nil, err
		}
		if paths[program], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func checkVersion(ctx context.Context, program, wanted string) error {
	if wanted == "" {
		return nil
	}
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	if err != nil {
		return fmt.Errorf("%s --version: %w", program, err)
	}
	found := strings.TrimPrefix(strings.TrimSpace(string(output)), "Kubernetes v")
	rest, ok := strings.CutPrefix(found, strings.TrimPrefix(wanted, "v"))
	if !ok || (rest != "" && !strings.ContainsAny(rest[:1], ".+-")) {
		return fmt.Errorf("%s is version %s, not %s", program, found, wanted)
	}
	return nil
}
