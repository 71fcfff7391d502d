package bootstrap

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

type cloudConfig struct {
	Hostname string      `yaml:"hostname"`
	SSHKeys  []yaml.Node `yaml:"ssh_authorized_keys,omitempty"`
	// RepoUpgrade is known only to Amazon's cloud-init.
	RepoUpgrade string      `yaml:"repo_upgrade,omitempty"`
	Files       []cloudFile `yaml:"write_files"`
	Commands    [][]string  `yaml:"runcmd,flow"`
}

type cloudFile struct {
	Path        yaml.Node `yaml:"path"`
	Permissions string    `yaml:"permissions"`
	Encoding    string    `yaml:"encoding,omitempty"`
	Content     yaml.Node `yaml:"content"`
}

// startCommands hand over to systemd, which retries, where cloud-init would try once.
var startCommands = [][]string{
	{"systemctl", "daemon-reload"},
	{"systemctl", "enable", bootstrapUnit},
	{"systemctl", "start", "--no-block", bootstrapUnit},
}

// cloudConfig keeps files readable, unless compact is set.
func (in Input) cloudConfig(files []file, compact bool) ([]byte, error) {
	config := cloudConfig{Hostname: in.Machine.Spec.InstanceName, Commands: startCommands}
	if in.system().upgradesAtBoot && in.holdsUpdates() {
		config.RepoUpgrade = "none"
	}
	for _, key := range in.Machine.Spec.OS.SSHPublicKeys {
		config.SSHKeys = append(config.SSHKeys, scalar(strings.TrimSpace(key), yaml.DoubleQuotedStyle))
	}
	for _, f := range files {
		entry := cloudFile{Path: scalar(f.path, yaml.DoubleQuotedStyle), Permissions: fmt.Sprintf("%04o", uint32(f.mode))}
		switch {
		case compact && len(f.content) > worthCompressing:
			entry.Encoding, entry.Content = "gz+b64", scalar(base64.StdEncoding.EncodeToString(compress([]byte(f.content))), yaml.DoubleQuotedStyle)
		case isPlainText(f.content):
			entry.Content = scalar(f.content, yaml.LiteralStyle)
		default:
			entry.Encoding, entry.Content = "b64", scalar(base64.StdEncoding.EncodeToString([]byte(f.content)), yaml.DoubleQuotedStyle)
		}
		config.Files = append(config.Files, entry)
	}
	text := bytes.NewBufferString("#cloud-config\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := encoder.Encode(config); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// scalar fixes the style, because cloud-init's YAML 1.1 reads more plain words as other types than Go's does.
func scalar(value string, style yaml.Style) yaml.Node {
	return yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: style}
}

// isPlainText is true for what a block scalar keeps unchanged in every YAML parser.
func isPlainText(content string) bool {
	return content != "" && content[0] > ' ' && !strings.ContainsFunc(content, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
}

// worthCompressing is about the size from which gzip saves more than its header and base64 add.
const worthCompressing = 600

// compressors are kept, since each contains about a megabyte of tables.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(data []byte) []byte {
	var compressed bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&compressed)
	_, _ = writer.Write(data) // writing to a Buffer cannot fail
	_ = writer.Close()
	return compressed.Bytes()
}
