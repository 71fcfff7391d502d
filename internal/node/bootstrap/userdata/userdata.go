// Package userdata reads rendered user data back, as a simulated guest or a test must.
package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/vincent-petithory/dataurl"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// Where a machine keeps what its kubelet starts with.
const (
	BootstrapKubeconfigPath = "/etc/kubernetes/bootstrap-kubelet.conf"
	KubeletConfigPath       = "/etc/kubernetes/kubelet.json"
	KubeletUnitPath         = "/etc/systemd/system/kubelet.service"
)

// TokenPath is where it keeps the variables of the boot script's first stage.
const TokenPath = "/etc/remuda/token"

// Files returns, by path, the files that a cloud-config, an Ignition config or Remuda's script writes. It may be gzipped.
func Files(userData []byte) (map[string][]byte, error) {
	userData, err := gunzipIf(bytes.HasPrefix(userData, []byte{0x1f, 0x8b}), userData)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(userData, []byte("#cloud-config")):
		return cloudConfigFiles(userData)
	case bytes.HasPrefix(userData, []byte("{")):
		return ignitionFiles(userData)
	case putLine.Match(userData):
		return scriptFiles(userData)
	default:
		return nil, errors.New("the user data is neither a cloud-config nor an Ignition config")
	}
}

var putLine = regexp.MustCompile(`(?m)^put [0-7]{4} '(.*)' (\S+)$`)

func scriptFiles(script []byte) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, line := range putLine.FindAllSubmatch(script, -1) {
		path := strings.ReplaceAll(string(line[1]), `'\''`, "'")
		content, err := base64.StdEncoding.DecodeString(string(line[2]))
		if err == nil {
			files[path], err = gunzipIf(true, content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return files, nil
}

func cloudConfigFiles(userData []byte) (map[string][]byte, error) {
	var config struct {
		Files []struct{ Path, Encoding, Content string } `yaml:"write_files"`
	}
	if err := yaml.Unmarshal(userData, &config); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range config.Files {
		content, err := []byte(file.Content), error(nil)
		if strings.HasSuffix(file.Encoding, "b64") || strings.HasSuffix(file.Encoding, "base64") {
			content, err = base64.StdEncoding.DecodeString(file.Content)
		}
		if err == nil {
			files[file.Path], err = gunzipIf(strings.HasPrefix(file.Encoding, "gz"), content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return files, nil
}

type ignitionResource struct{ Source, Compression string }

func (r ignitionResource) read() ([]byte, error) {
	source, err := dataurl.DecodeString(r.Source)
	if err != nil {
		return nil, err
	}
	return gunzipIf(r.Compression == "gzip", source.Data)
}

func ignitionFiles(userData []byte) (map[string][]byte, error) {
	var config struct {
		Ignition struct {
			Config struct{ Replace ignitionResource }
		}
		Storage struct {
			Files []struct {
				Path     string
				Contents ignitionResource
			}
		}
	}
	err := json.Unmarshal(userData, &config)
	if err != nil {
		return nil, err
	}
	if replacement := config.Ignition.Config.Replace; replacement.Source != "" {
		if userData, err = replacement.read(); err != nil {
			return nil, err
		}
		return ignitionFiles(userData)
	}
	files := map[string][]byte{}
	for _, file := range config.Storage.Files {
		if files[file.Path], err = file.Contents.read(); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return files, nil
}

func gunzipIf(compressed bool, data []byte) ([]byte, error) {
	if !compressed {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// KubeletArgs are what a kubelet registers with.
type KubeletArgs struct {
	NodeName            string
	Labels              map[string]string
	Taints              []corev1.Taint
	BootstrapKubeconfig []byte
	// ExternalCloudProvider is true if the kubelet leaves the Node for a cloud-controller-manager to initialise.
	ExternalCloudProvider bool
}

// Kubelet reads the kubelet's unit, configuration and bootstrap kubeconfig from a machine's files.
func Kubelet(files map[string][]byte) (KubeletArgs, error) {
	for _, path := range []string{BootstrapKubeconfigPath, KubeletConfigPath, KubeletUnitPath} {
		if len(files[path]) == 0 {
			return KubeletArgs{}, fmt.Errorf("the user data has no %s", path)
		}
	}
	var config struct{ RegisterWithTaints []corev1.Taint }
	if err := json.Unmarshal(files[KubeletConfigPath], &config); err != nil {
		return KubeletArgs{}, fmt.Errorf("%s: %w", KubeletConfigPath, err)
	}
	args := KubeletArgs{Labels: map[string]string{}, Taints: config.RegisterWithTaints, BootstrapKubeconfig: files[BootstrapKubeconfigPath]}
	for line := range strings.Lines(string(files[KubeletUnitPath])) {
		if !strings.HasPrefix(line, `  "`) {
			continue
		}
		argument, err := strconv.Unquote(strings.Trim(line, " \\\n"))
		if err != nil {
			return KubeletArgs{}, fmt.Errorf("%s: %w", KubeletUnitPath, err)
		}
		switch flag, value, _ := strings.Cut(expanded.Replace(argument), "="); flag {
		case "--hostname-override":
			args.NodeName = value
		case "--cloud-provider":
			args.ExternalCloudProvider = value == "external"
		case "--node-labels":
			for label := range strings.SplitSeq(value, ",") {
				key, value, _ := strings.Cut(label, "=")
				args.Labels[key] = value
			}
		}
	}
	return args, nil
}

var expanded = strings.NewReplacer("%%", "%", "$$", "$")
