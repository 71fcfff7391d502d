package kubebin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

func downloadKubernetes(ctx context.Context, releases, dir, release string, programs []string) error {
	for _, program := range programs {
		url := fmt.Sprintf("%s/v%s/bin/%s/%s/%s", releases, release, runtime.GOOS, runtime.GOARCH, program)
		if err := downloadVerified(ctx, url, url+".sha256", filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

func downloadHelm(ctx context.Context, releases, dir string) error {
	platform, archive := runtime.GOOS+"-"+runtime.GOARCH, filepath.Join(dir, "helm.tar.gz")
	url := fmt.Sprintf("%s/helm-v%s-%s.tar.gz", releases, helmVersion, platform)
	if err := downloadVerified(ctx, url, url+".sha256sum", archive); err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, "tar", "-xzf", archive, "-C", dir, "--strip-components=1", platform+"/"+Helm).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking %s: %w %s", url, err, output)
	}
	return os.Remove(archive)
}

func downloadVerified(ctx context.Context, url, checksumURL, path string) error {
	var published strings.Builder
	if err := fetch(ctx, checksumURL, &published); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	digest := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, digest)), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); !strings.HasPrefix(published.String(), got) {
		return fmt.Errorf("%s has the checksum %s, which is not the published one", url, got)
	}
	return nil
}

func fetch(ctx context.Context, url string, into io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(into, response.Body)
	return err
}
