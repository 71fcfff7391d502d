package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
)

func gzipped(text string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text) // a buffer takes everything
	_ = writer.Close()
	return packed.Bytes()
}

// The encodings are those of cloud-init's write_files, and of Ignition's specification 3.
func TestEveryEncodingGivesTheSameFile(t *testing.T) {
	const content = "a b\n"
	encode := base64.StdEncoding.EncodeToString
	cloudConfig := func(encoding, content string) string {
		return fmt.Sprintf("#cloud-config\nwrite_files: [{path: /f, encoding: %q, content: %q}]", encoding, content)
	}
	packed := func(text string) string {
		return `{"compression": "gzip", "source": "data:;base64,` + encode(gzipped(text)) + `"}`
	}
	ignition := func(contents string) string {
		return `{"storage": {"files": [{"path": "/f", "contents": ` + contents + `}]}}`
	}
	for name, userData := range map[string]string{
		"plain":                cloudConfig("", content),
		"b64":                  cloudConfig("b64", encode([]byte(content))),
		"gzip+base64":          cloudConfig("gzip+base64", encode(gzipped(content))),
		"gzipped as a whole":   string(gzipped(cloudConfig("", content))),
		"a data URL":           ignition(`{"source": "data:,a%20b%0A"}`),
		"a gzipped data URL":   ignition(packed(content)),
		"a config in a config": `{"ignition": {"config": {"replace": ` + packed(ignition(packed(content))) + `}}}`,
	} {
		if files, err := Files([]byte(userData)); err != nil || len(files) != 1 || string(files["/f"]) != content {
			t.Errorf("%s: got %q, %v", name, files, err)
		}
	}
	for _, broken := range []string{"", "#!/bin/sh", "{", cloudConfig("b64", "%"), cloudConfig("gz+b64", encode([]byte(content))), ignition(`{"source": "https://example.com"}`)} {
		if files, err := Files([]byte(broken)); err == nil {
			t.Errorf("%q gave %q", broken, files)
		}
	}
}

func TestAKubeletRegistersWithWhatItsUnitSays(t *testing.T) {
	files := map[string][]byte{
		BootstrapKubeconfigPath: []byte("kubeconfig"),
		KubeletConfigPath:       []byte(`{"registerWithTaints": [{"key": "gpu", "effect": "NoSchedule"}]}`),
		KubeletUnitPath:         []byte("ExecStart=/bin/kubelet \\\n  \"--hostname-override=worker\" \\\n  \"--node-labels=a=5%%,b=\" \\\n  \"--cloud-provider=external\"\n"),
	}
	args, err := Kubelet(files)
	if err != nil || args.NodeName != "worker" || !maps.Equal(args.Labels, map[string]string{"a": "5%", "b": ""}) || !args.ExternalCloudProvider || len(args.Taints) != 1 {
		t.Errorf("got %+v, %v", args, err)
	}
	delete(files, BootstrapKubeconfigPath)
	if _, err := Kubelet(files); err == nil || !strings.Contains(err.Error(), BootstrapKubeconfigPath) {
		t.Errorf("without a kubeconfig, got %v", err)
	}
}
