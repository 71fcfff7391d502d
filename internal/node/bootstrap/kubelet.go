package bootstrap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// kubeletDefaults are JSON, since the Go type cannot tell an empty list or a zero from an absent field.
const kubeletDefaults = `{
"apiVersion": "kubelet.config.k8s.io/v1beta1",
"kind": "KubeletConfiguration",
"authentication": {"anonymous": {"enabled": false}, "webhook": {"enabled": true}, "x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}},
"authorization": {"mode": "Webhook"},
"rotateCertificates": true,
"serverTLSBootstrap": true,
"cgroupDriver": "systemd",
"containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
"resolvConf": "/etc/remuda/resolv.conf",
"protectKernelDefaults": true,
"serializeImagePulls": false,
"maxParallelImagePulls": 10,
"staticPodPath": "/etc/kubernetes/manifests",
"volumePluginDir": "/var/lib/kubelet/volumeplugins",
"kubeReserved": {"cpu": "200m", "memory": "200Mi", "ephemeral-storage": "1Gi"},
"systemReserved": {"cpu": "200m", "memory": "200Mi", "ephemeral-storage": "1Gi"},
"evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%"},
"containerLogMaxFiles": 5,
"containerLogMaxSize": "100Mi"
}`

func (in Input) kubeletFiles() ([]file, error) {
	config, err := in.kubeletConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeletConfig: %w", err)
	}
	kubeconfig, err := in.bootstrapKubeconfig()
	if err != nil {
		return nil, err
	}
	files := []file{
		{clusterCAPath, 0o644, in.Join.CABundle},
		{userdata.BootstrapKubeconfigPath, 0o600, string(kubeconfig)},
		{userdata.KubeletConfigPath, 0o644, string(config)},
		// An image with kubeadm's package has a drop-in of this name, which would replace the arguments.
		{userdata.KubeletUnitPath + ".d/10-kubeadm.conf", 0o644, "[Service]\n"},
	}
	var before string
	start := commandLine("/opt/bin/kubelet", in.kubeletArguments()...)
	if !choicesIn(config).swaps() {
		before += "ExecStartPre=-/sbin/swapoff -a\n"
	}
	if search := in.addressSearch(); search != nil {
		files = append(files, file{nodeAddressPath, 0o755, nodeAddressScript})
		before += "EnvironmentFile=-/run/remuda-node-address\nExecStartPre=" + commandLine(nodeAddressPath, search...) + "\n"
		start += " \\\n  $NODE_IP"
	}
	return append(files, file{userdata.KubeletUnitPath, 0o644, `[Unit]
Description=kubelet
Wants=containerd.service network-online.target
After=containerd.service network-online.target
[Service]
EnvironmentFile=` + proxyPath + "\n" + before + "ExecStart=" + start + `
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
`}), nil
}

func (in Input) bootstrapKubeconfig() ([]byte, error) {
	return json.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "default",
		Clusters: []clientcmdv1.NamedCluster{{Name: "default", Cluster: clientcmdv1.Cluster{
			Server: in.Join.APIServerURL, CertificateAuthorityData: []byte(in.Join.CABundle),
		}}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: "default", AuthInfo: clientcmdv1.AuthInfo{Token: in.Token}}},
		Contexts:  []clientcmdv1.NamedContext{{Name: "default", Context: clientcmdv1.Context{Cluster: "default", AuthInfo: "default"}}},
	})
}

func (in Input) kubeletConfig() ([]byte, error) {
	node := in.Machine.NodeSettings()
	own, err := json.Marshal(struct {
		ClusterDNS    []string       `json:"clusterDNS,omitempty"`
		ClusterDomain string         `json:"clusterDomain"`
		Taints        []corev1.Taint `json:"registerWithTaints,omitempty"`
	}{in.Join.ClusterDNS, in.clusterDomain(), slices.Concat(node.Taints, node.StartupTaints)})
	config := []byte(kubeletDefaults)
	for _, patch := range [][]byte{own, in.Profile.KubeletConfig.Raw, in.Machine.Spec.OS.KubeletConfig.Raw} {
		if err == nil && len(patch) > 0 {
			config, err = jsonpatch.MergePatch(config, patch)
		}
	}
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(config, choicesIn(config).consequences())
}

// choices are the fields of a kubelet's configuration on which some of our defaults depend.
type choices struct {
	SerializeImagePulls bool
	FailSwapOn          *bool
	MemorySwap          struct{ SwapBehavior string }

	ShutdownGracePeriod, ShutdownGracePeriodCriticalPods, ShutdownGracePeriodByPodPriority json.RawMessage
}

func choicesIn(config []byte) (c choices) {
	_ = json.Unmarshal(config, &c) // validation has checked the types
	return c
}

func (c choices) swaps() bool { return c.MemorySwap.SwapBehavior == "LimitedSwap" }

// consequences returns those defaults, as a merge patch. Beside other choices, each would keep the kubelet from starting.
func (c choices) consequences() []byte {
	var fields []string
	if c.SerializeImagePulls {
		fields = append(fields, `"maxParallelImagePulls": null`)
	}
	if c.swaps() && c.FailSwapOn == nil {
		fields = append(fields, `"failSwapOn": false`)
	}
	if c.ShutdownGracePeriod == nil && c.ShutdownGracePeriodCriticalPods == nil && c.ShutdownGracePeriodByPodPriority == nil {
		// Ubuntu lets nothing delay a shutdown for longer.
		fields = append(fields, `"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s"`)
	}
	return []byte("{" + strings.Join(fields, ",") + "}")
}

func (in Input) clusterDomain() string {
	return cmp.Or(in.Join.ClusterDomain, v1beta1.DefaultClusterDomain)
}

func (in Input) kubeletArguments() []string {
	arguments := []string{
		"--config=" + userdata.KubeletConfigPath,
		"--bootstrap-kubeconfig=" + userdata.BootstrapKubeconfigPath,
		"--kubeconfig=/etc/kubernetes/kubelet.conf",
		"--hostname-override=" + in.Machine.Spec.InstanceName,
	}
	if labels := in.kubeletLabels(); len(labels) > 0 {
		arguments = append(arguments, "--node-labels="+strings.Join(labels, ","))
	}
	if HasCloudController(&in.Join, &in.Machine.Spec.Provider) {
		arguments = append(arguments, "--cloud-provider=external")
	}
	if addresses := in.nodeIPs(); len(addresses) > 0 && !in.hasKubeletFlag("--node-ip") {
		arguments = append(arguments, "--node-ip="+strings.Join(addresses, ","))
	}
	if len(in.Profile.ImageCredentialProviders) > 0 {
		arguments = append(arguments, "--image-credential-provider-config="+credentialProviderConfigPath, "--image-credential-provider-bin-dir="+credentialProviderDirectory)
	}
	return append(arguments, in.Profile.KubeletFlags...)
}

func (in Input) hasKubeletFlag(name string) bool {
	return slices.ContainsFunc(in.Profile.KubeletFlags, func(flag string) bool { return strings.HasPrefix(flag, name+"=") })
}

// HasCloudController reports whether a cloud-controller-manager initialises a provider's Nodes. Where none
// knows the instances, their Nodes would keep its taint forever.
func HasCloudController(join *v1beta1.JoinSettings, provider *v1beta1.ProviderSpec) bool {
	return join.CloudProvider == v1beta1.CloudProviderExternal && !provider.Capabilities().NoCloudController
}

// kubeletLabels leaves out the labels with which a kubelet does not start. The machine controller sets those.
func (in Input) kubeletLabels() []string {
	var labels []string
	all := in.Machine.NodeSettings().Labels
	for _, key := range slices.Sorted(maps.Keys(all)) {
		domain, _, qualified := strings.Cut(key, "/")
		reserved := qualified && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
		if !reserved || kubeletapis.IsKubeletLabel(key) {
			labels = append(labels, key+"="+all[key])
		}
	}
	if _, given := all[v1beta1.InterruptibleLabel]; !given && in.Machine.Spec.Provider.Summary().Interruptible {
		labels = append(labels, v1beta1.InterruptibleLabel+"=")
	}
	return labels
}
