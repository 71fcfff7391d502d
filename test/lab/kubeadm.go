package lab

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/mirror"
	"github.com/remuda-io/remuda/test/testenv"
)

//go:embed kubeadm-init.sh
var kubeadmInit string

// Cluster is what kubeadm init has made of a server: one control-plane Node with kube-proxy, and without
// cluster DNS, a StorageClass or Remuda. Its Fixture is the administrator's.
type Cluster struct {
	*harness.Fixture
	ControlPlane *Server

	// home is the folder of the administrator's kubeconfig and programs.
	home string
}

// StartCluster boots a server named control-plane, and runs kubeadm init on it.
func (l *Lab) StartCluster(release string) *Cluster {
	l.t.Helper()
	programs := l.ServeImages(release)
	l.mux.Handle("/programs/", http.StripPrefix("/programs/", http.FileServer(http.Dir(filepath.Dir(programs[kubebin.Kubeadm])))))

	l.Step("a server boots")
	vm := l.VM("6Gi")
	vm.CPUs = 2
	server := l.StartServer("control-plane", "192.0.2.10", vm)
	l.Step("kubeadm init runs on it")
	server.Run(fmt.Sprintf("MIRROR=%s REGISTRY=%s VERSION=%s ADDRESS=%s POD_NETWORK='%s'\n%s",
		l.Mirror.URL, mirror.Registry, release, server.Address, sandbox.BridgeNetwork("10.244.0.0/24").Content, kubeadmInit))

	c := &Cluster{ControlPlane: server, home: l.t.TempDir()}
	kubeconfig := filepath.Join(c.home, "kubeconfig")
	l.must(os.WriteFile(kubeconfig, []byte(server.Run("cat /etc/kubernetes/admin.conf")), 0o600))
	// An emulated kube-apiserver takes longer to build /openapi/v2 than kubectl waits to validate against it.
	kubectl := fmt.Sprintf("#!/bin/sh\n[ \"$1\" != apply ] || set -- \"$@\" --validate=false\nexec '%s' \"$@\"\n", programs[kubebin.Kubectl])
	l.must(os.WriteFile(filepath.Join(c.home, kubebin.Kubectl), []byte(kubectl), 0o755))
	l.must(os.Symlink(testenv.Installed(l.t, kubebin.Helm), filepath.Join(c.home, kubebin.Helm)))
	ssh := fmt.Sprintf("#!/bin/sh\nexec '%s' -F '%s' \"$@\"\n", testenv.Program(l.t, "ssh"), server.SSHConfig)
	l.must(os.WriteFile(filepath.Join(c.home, "ssh"), []byte(ssh), 0o755))

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	l.must(err)
	config.WarningHandler = rest.NoWarnings{}
	c.Fixture = harness.Attach(l.t, config, programs[kubebin.Kubectl], "--kubeconfig="+kubeconfig, "--cache-dir="+filepath.Join(c.home, "cache"))
	c.Timeout = Timeout
	l.t.Cleanup(c.describeIfFailed)
	c.Kubectl("wait", "node", server.Name, "--for=condition=Ready", "--timeout=10m")
	c.Eventually("kube-proxy", func() error {
		_, err := c.TryKubectl("", "wait", "daemonset/kube-proxy", "-n", "kube-system", "--for=jsonpath={.status.numberReady}=1", "--timeout=1m")
		return err
	})
	// kube-proxy is Ready before it has written its rules.
	server.Run("curl -ksS --max-time 20 --retry 20 --retry-delay 5 --retry-all-errors https://10.96.0.1/livez")
	return c
}

// ServeImages serves the images that kubeadm runs for a release, and returns the release's programs. etcd is Debian's.
func (l *Lab) ServeImages(release string) kubebin.Paths {
	programs, err := programsOf(l.t.Context(), release)
	l.must(err)
	for _, name := range []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler, kubebin.KubeProxy} {
		l.Images.Add(name+":v"+release, nil, programs[name])
	}
	l.Images.Add("etcd", nil, filepath.Join(os.Getenv(builtVariable), "programs/usr/bin/etcd"))
	return programs
}

// Shell runs commands in a folder as the administrator would: kubectl and helm lead to the cluster, and ssh to its
// server. It returns all that they print.
func (c *Cluster) Shell(dir, commands string) string {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(c.Ctx, 2*Timeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-xc", commands)
	shell.Dir = dir
	shell.Env = append(shell.Environ(), "PATH="+c.home+":"+os.Getenv("PATH"), "KUBECONFIG="+filepath.Join(c.home, "kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(c.home, "cache"), "HELM_CACHE_HOME="+filepath.Join(c.home, "cache"), "GOPROXY=off", "PLATFORMS=linux/amd64")
	output, err := shell.CombinedOutput()
	if err != nil {
		c.T.Fatalf("%v:\n%s", err, output)
	}
	return strings.TrimSpace(string(output))
}

func (c *Cluster) describeIfFailed() {
	if !c.T.Failed() {
		return
	}
	c.DescribeIfFailed()
	for _, command := range []string{
		"get nodes,pods,csr,apiservices --all-namespaces -o wide", "get events -n remuda-system",
		"get endpointslices -n default", "logs -n kube-system -l k8s-app=kube-proxy --prefix --tail=40",
		"logs -n remuda-system -l app.kubernetes.io/part-of=remuda --prefix --tail=60",
	} {
		output, err := c.TryKubectl("", append(strings.Fields(command), "--request-timeout=1m")...)
		c.T.Logf("kubectl %s: %v\n%s", command, err, output)
	}
}
