package bootstrap

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const ownAPIServer = "https://[2001:db8::4]:6443"

// kubeconfigFor is written by the library that kubeadm and the kubelet use.
func kubeconfigFor(t *testing.T, user, server string) string {
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"cluster": {Server: server}}, AuthInfos: map[string]*clientcmdapi.AuthInfo{user: {}},
	})
	must(t, err)
	return string(text)
}

// runControlPlaneScript returns the machine's root, and the calls of kubeadm and the restarts of units.
func runControlPlaneScript(t *testing.T, further map[string]string) (root, calls string) {
	root = t.TempDir()
	files := map[string]string{
		"etc/kubernetes/admin.conf": "admin", "etc/remuda/discovery.conf": "token",
		"etc/kubernetes/controller-manager.conf": kubeconfigFor(t, "manager", ownAPIServer),
		"etc/kubernetes/kubelet.conf":            kubeconfigFor(t, "kubelet", ownAPIServer),
		"bin/kubeadm":                            "#!/bin/sh\n[ $1 = version ] && echo v1.34.3 || echo \"$* [$HTTPS_PROXY] $(cat " + root + "/etc/remuda/discovery.conf)\"\n",
	}
	maps.Copy(files, further)
	for path, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o700))
	}
	const rest = `set -eu; PREINSTALLED=yes KUBERNETES_VERSION=1.34.3; step() { shift; "$@"; }; link() { :; }; systemctl() { [[ $1 == enable ]] || echo "$*"; }` + "\n"
	script := strings.NewReplacer(" /etc/", " "+root+"/etc/", " /var/", " "+root+"/var/").Replace(controlPlaneScript)
	command := exec.CommandContext(t.Context(), "bash", "-c", rest+script)
	command.Env = []string{"PATH=" + root + "/bin:/usr/bin:/bin", "HTTPS_PROXY=http://proxy.example"}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s%v", output, err)
	}
	return root, string(output)
}

func TestAControlPlaneJoinContinuesWithoutItsToken(t *testing.T) {
	for _, test := range []struct{ existing, skipped, discovery string }{
		{"unrelated", "preflight", "token"},
		{"var/lib/kubelet/pki/kubelet-client-current.pem", "preflight,control-plane-prepare,kubelet-start", "admin"},
	} {
		root, calls := runControlPlaneScript(t, map[string]string{test.existing: "x"})
		config := " --config " + root + KubeadmConfigPath + " [] "
		if want := "join phase preflight" + config + "token\njoin --skip-phases " + test.skipped + config + test.discovery + "\n"; calls != want {
			t.Errorf("got %s, want %s", calls, want)
		}
		if left, _ := os.ReadDir(root + "/etc/remuda"); len(left) > 0 {
			t.Errorf("%v stays on the machine", left)
		}
	}
}

func TestAControlPlaneKubeletCallsItsOwnAPIServer(t *testing.T) {
	const path = "etc/kubernetes/kubelet.conf"
	for server, restarts := range map[string]bool{"https://balancer.example:443": true, ownAPIServer: false} {
		root, calls := runControlPlaneScript(t, map[string]string{path: kubeconfigFor(t, "kubelet", server)})
		got, err := os.ReadFile(filepath.Join(root, path))
		must(t, err)
		if string(got) != kubeconfigFor(t, "kubelet", ownAPIServer) || strings.HasSuffix(calls, "restart kubelet\n") != restarts {
			t.Errorf("from %s, the kubelet has\n%s after\n%s", server, got, calls)
		}
	}
}
