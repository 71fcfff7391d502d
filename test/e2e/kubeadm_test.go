package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/internal/node/kubeadm"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// kubeadmConfig is what kubeadm init leaves in a cluster. It takes the API server's address.
const kubeadmConfig = `
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeadm-config}
data:
  ClusterConfiguration: |
    apiServer:
      extraArgs:
      - name: audit-log-maxage
        value: "30"
    apiVersion: kubeadm.k8s.io/v1beta4
    certificatesDir: /etc/kubernetes/pki
    controlPlaneEndpoint: %q
    encryptionAlgorithm: ECDSA-P256
    etcd:
      local:
        dataDir: /var/lib/etcd
    kind: ClusterConfiguration
    kubernetesVersion: v1.33.4
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubelet-config}
data:
  kubelet: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    cgroupDriver: systemd
`

// kubeadmAddons have the names, labels and images that kubeadm 1.33 gives them, and run nowhere.
const kubeadmAddons = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, labels: {k8s-app: kube-proxy}}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec: {nodeSelector: {on-no: node}, containers: [{name: kube-proxy, image: "images.example/kube-proxy:v1.33.4"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, labels: {k8s-app: kube-dns}}
spec:
  replicas: 0
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec: {containers: [{name: coredns, image: "images.example/coredns:v1.12.0"}]}
`

// checkAddonImages compares images with those that the real kubeadm lists for a version.
func checkAddonImages(t *testing.T, images, version string) {
	listed, err := exec.CommandContext(t.Context(), testenv.Installed(t, kubebin.Kubeadm),
		"config", "images", "list", "--image-repository=images.example", "--kubernetes-version="+version).Output()
	for image := range strings.FieldsSeq(images) {
		if err != nil || !strings.Contains(string(listed), image+"\n") {
			t.Errorf("%s is not among kubeadm's images: %v\n%s", image, err, listed)
		}
	}
}

// checkKeysStaySecret looks at a booting machine's files, and at the upload.
func (s *stacked) checkKeysStaySecret(files map[string][]byte) {
	s.T.Helper()
	upload, err := s.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(s.Ctx, kubeadm.CertsSecretName, metav1.GetOptions{})
	s.Must(err)
	for _, shown := range []map[string][]byte{files, upload.Data} {
		for name, content := range shown {
			if bytes.Contains(content, []byte("PRIVATE KEY")) {
				s.T.Errorf("%s contains a key in the clear", name)
			}
		}
	}
	review, err := s.Kube.AuthorizationV1().SubjectAccessReviews().Create(s.Ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		Groups:             []string{"system:bootstrappers", v1beta1.BootstrapGroup},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: upload.Namespace, Verb: "get", Resource: "secrets", Name: upload.Name},
	}}, metav1.CreateOptions{})
	if s.Must(err); review.Status.Allowed {
		s.T.Error("a worker's token may read the upload")
	}
}

// checkRealKubeadm gives a machine's files to kubeadm, which takes a temporary folder as its root.
func (s *stacked) checkRealKubeadm(t *testing.T, files map[string][]byte, version string) {
	f, root := s.In(t, s.Namespace), t.TempDir()
	for path, content := range files {
		f.Must(os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		f.Must(os.WriteFile(filepath.Join(root, path), content, 0o600))
	}
	arguments := []string{testenv.Installed(t, kubebin.Kubeadm), "join", "phase", "control-plane-prepare", "all", "--rootfs", root, "--config", bootstrap.KubeadmConfigPath}
	if os.Geteuid() != 0 {
		arguments = append([]string{testenv.Program(t, "unshare"), "--map-root-user"}, arguments...)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	defer cancel()
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Env = []string{}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("kubeadm: %v\n%s", err, output)
	}

	written := func(path string) string {
		content, err := os.ReadFile(filepath.Join(root, "etc/kubernetes", path))
		f.Must(err)
		return string(content)
	}
	for name, content := range s.pki {
		if written("pki/"+strings.Replace(name, "etcd-", "etcd/", 1)) != string(content) {
			t.Errorf("kubeadm decrypted another %s", name)
		}
	}
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if manifest := written("manifests/" + component + ".yaml"); !strings.Contains(manifest, component+":v"+version) {
			t.Errorf("the manifest is not at %s:\n%s", version, manifest)
		}
	}
	if !strings.Contains(written("manifests/kube-apiserver.yaml"), "--audit-log-maxage=30") {
		t.Error("the upgrade lost a setting of kubeadm-config")
	}
}
