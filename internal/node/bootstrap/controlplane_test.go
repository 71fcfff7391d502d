package bootstrap

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAControlPlaneJoinContinuesWithoutItsToken(t *testing.T) {
	for _, test := range []struct{ existing, skipped, discovery string }{
		{"unrelated", "preflight", "token"},
		{"var/lib/kubelet/pki/kubelet-client-current.pem", "preflight,control-plane-prepare,kubelet-start", "admin"},
	} {
		root := t.TempDir()
		for path, content := range map[string]string{
			test.existing: "x", "etc/kubernetes/admin.conf": "admin", "etc/remuda/discovery.conf": "token",
			"bin/kubeadm": "#!/bin/sh\n[ $1 = version ] && echo v1.34.3 || echo \"$* [$HTTPS_PROXY] $(cat " + root + "/etc/remuda/discovery.conf)\"\n",
		} {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
			must(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o700))
		}
		const rest = `set -eu; PREINSTALLED=yes KUBERNETES_VERSION=1.34.3; step() { shift; "$@"; }; link() { :; }; systemctl() { :; }` + "\n"
		script := strings.NewReplacer(" /etc/", " "+root+"/etc/", " /var/", " "+root+"/var/").Replace(controlPlaneScript)
		command := exec.CommandContext(t.Context(), "bash", "-c", rest+script)
		command.Env = []string{"PATH=" + root + "/bin:/usr/bin:/bin", "HTTPS_PROXY=http://proxy.example"}
		output, err := command.CombinedOutput()
		config := " --config " + root + KubeadmConfigPath + " [] "
		if want := "join phase preflight" + config + "token\njoin --skip-phases " + test.skipped + config + test.discovery + "\n"; err != nil || string(output) != want {
			t.Errorf("got %s%v, want %s", output, err, want)
		}
		if left, _ := os.ReadDir(root + "/etc/remuda"); len(left) > 0 {
			t.Errorf("%v stays on the machine", left)
		}
	}
}
