package kubebin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
)

// helmVersion is fixed, since another Helm may render the plain manifest differently.
const helmVersion = "4.2.0"

// bundle is a set of programs that are released together.
type bundle struct {
	name, release string
	programs      []string
	// packages contain the programs in conda-forge.
	packages []string
	// download fills a folder from the projects' own release.
	download func(ctx context.Context, dir string) error
}

func controlPlane(release string) bundle {
	return ofKubernetes("kubernetes", release, programs, "kubernetes-server", "kubernetes-client")
}

func node(release string) bundle {
	return ofKubernetes("kubernetes-node", release, []string{Kubeadm, Kubelet, KubeProxy}, "kubernetes-node")
}

func ofKubernetes(name, release string, programs []string, packages ...string) bundle {
	return bundle{name, release, programs, packages, func(ctx context.Context, dir string) error {
		return downloadKubernetes(ctx, "https://dl.k8s.io/release", dir, release, programs)
	}}
}

func helm() bundle {
	return bundle{Helm, helmVersion, []string{Helm}, []string{"kubernetes-helm"}, func(ctx context.Context, dir string) error {
		return downloadHelm(ctx, "https://get.helm.sh", dir)
	}}
}

// find tries the user's cache, then PATH if what is there suits, and then fills the cache.
func (b bundle) find(ctx context.Context, log *slog.Logger, suits func(Paths) error) (Paths, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	cache := filepath.Join(userCache, "remuda", b.name, b.release)
	if paths, err := lookIn(filepath.Join(cache, "bin"), b.programs); err == nil {
		return paths, nil
	}
	if paths, err := lookIn("", b.programs); err == nil && suits(paths) == nil {
		return paths, nil
	}
	log.Info("installing "+b.name+", which happens once", "version", b.release, "into", cache)
	if err := b.install(ctx, cache); err != nil {
		return nil, fmt.Errorf("cannot install %s %s: %w", b.name, b.release, err)
	}
	return lookIn(filepath.Join(cache, "bin"), b.programs)
}

// install works in a folder of its own and renames it, so that an interrupted or concurrent
// install leaves no half of one.
func (b bundle) install(ctx context.Context, cache string) error {
	if err := os.MkdirAll(filepath.Dir(cache), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(cache), ".install-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	prefix := filepath.Join(work, "micromamba")
	if mambaErr := b.fromMicromamba(ctx, prefix); mambaErr != nil {
		prefix = filepath.Join(work, "download")
		bin := filepath.Join(prefix, "bin")
		if err := os.MkdirAll(bin, 0o755); err != nil {
			return err
		}
		if err := b.download(ctx, bin); err != nil {
			return errors.Join(mambaErr, err)
		}
	}
	if _, err := lookIn(filepath.Join(cache, "bin"), b.programs); err == nil {
		return nil
	}
	return errors.Join(os.RemoveAll(cache), os.Rename(prefix, cache))
}

func (b bundle) fromMicromamba(ctx context.Context, prefix string) error {
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	for _, name := range b.packages {
		args = append(args, name+"="+b.release)
	}
	if output, err := exec.CommandContext(ctx, "micromamba", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w %s", err, output)
	}
	return nil
}
