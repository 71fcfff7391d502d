package vm

import (
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/mirror"
)

const (
	// kubeletConfig is kubeadm's, in a cluster with its own domain and NodeLocal DNS.
	kubeletConfig = `{apiVersion: v1, kind: ConfigMap, metadata: {name: kubelet-config},
  data: {kubelet: "clusterDNS: [192.0.2.53]\nclusterDomain: corp.example\n"}}`

	credentialProvider = `#!/bin/sh
cat >/dev/null
echo '{"apiVersion": "credentialprovider.kubelet.k8s.io/v1", "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
  "auth": {"` + mirror.Registry + `": {"username": "` + mirror.User + `", "password": "` + mirror.Password + `"}}}'
`
)

// useSecretsAndAFirewall has the VMs fetch a credential provider from a Secret, and boot as an image would whose
// firewall is on.
func useSecretsAndAFirewall(f *harness.Fixture) {
	f.Apply(kubeletConfig, "-n", metav1.NamespaceSystem)
	f.Kubectl("create", "secret", "generic", "registry", "-n", v1beta1.SystemNamespace, "--from-literal=provider="+credentialProvider)
	f.Must(f.Sandbox.Apply(f.Ctx, &v1beta1.OperatingSystemProfile{ObjectMeta: metav1.ObjectMeta{Name: sandbox.Libvirt}, Spec: v1beta1.OperatingSystemProfileSpec{
		Extends: v1beta1.ProfileDebian, Versions: mirror.Versions,
		Files: []v1beta1.ProfileFile{
			sandbox.BridgeNetwork("10.244.0.0/24"),
			{Path: "/opt/credential-providers/lab", Permissions: "0700", ContentFrom: &v1beta1.SecretKeyReference{Name: "registry", Key: "provider"}},
		},
		ImageCredentialProviders: []v1beta1.ImageCredentialProvider{{Name: "lab", MatchImages: []string{mirror.Registry}}},
		PreInstallCommands: []string{
			"apt-get -qy install --no-install-recommends ufw",
			"sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw", // which halves an emulated machine's work
			"ufw --force enable",
		},
	}}))
}

// wantProfileApplied relies on the pod to show that the credential provider works, and that the kubelet's port is open.
func wantProfileApplied(f *harness.Fixture, m *v1beta1.Machine, pod corev1.Pod) {
	if resolver := f.Kubectl("exec", pod.Name, "--", "cat", "/etc/resolv.conf"); !strings.Contains(resolver, "svc.corp.example") || !strings.Contains(resolver, "nameserver 192.0.2.53") {
		f.T.Errorf("the pod has the resolver %s", resolver)
	}
	if fetch, fetched := m.Latest(v1beta1.HistoryFetch); !fetched {
		f.T.Errorf("the history is %+v", m.Status.History)
	} else {
		f.T.Logf("the fetch is on record as %+v", fetch)
	}
	if ssh, err := net.DialTimeout("tcp", net.JoinHostPort(pod.Status.HostIP, "22"), 3*time.Second); err == nil {
		f.T.Errorf("the firewall is off, since SSH answers: %v", ssh.Close())
	}
	if left := f.Kubectl("get", "configmaps", "-n", v1beta1.SystemNamespace, "-o", "name"); strings.Contains(left, m.Spec.Key) {
		f.T.Errorf("the boot files outlive the join: %s", left)
	}
}
