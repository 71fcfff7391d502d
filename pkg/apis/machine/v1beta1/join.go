package v1beta1

// JoinSettings say how new machines reach and join the cluster. A change reaches only future machines.
type JoinSettings struct {
	// apiServerURL is where machines reach the Kubernetes API. The default is from the cluster-info
	// ConfigMap in kube-public.
	// +optional
	APIServerURL string `json:"apiServerURL,omitempty"`
	// caBundle contains the PEM certificates of the cluster's CA. The default is from cluster-info.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// cloudProvider is External if a cloud-controller-manager initialises Nodes, or None (the default).
	// +optional
	CloudProvider CloudProviderMode `json:"cloudProvider,omitempty"`
	// clusterDNS are the addresses that pods use for DNS. The default is from kubeadm's ConfigMap
	// kube-system/kubelet-config, or else from the Service kube-system/kube-dns.
	// +optional
	// +listType=atomic
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// clusterDomain is the cluster's DNS domain. The default is from that ConfigMap, or else cluster.local.
	// +optional
	ClusterDomain string `json:"clusterDomain,omitempty"`

	// proxy is used by the boot script, containerd and the kubelet.
	// +optional
	Proxy ProxySettings `json:"proxy,omitzero"`
	// trustedCABundle contains PEM certificates that machines trust beside the system's.
	// +optional
	TrustedCABundle string `json:"trustedCABundle,omitempty"`
	// registryMirrors are tried before the registries that they mirror.
	// +optional
	// +listType=map
	// +listMapKey=registry
	// +patchStrategy=merge
	// +patchMergeKey=registry
	RegistryMirrors []RegistryMirror `json:"registryMirrors,omitempty" patchStrategy:"merge" patchMergeKey:"registry"`
	// ntpServers are the hosts or addresses of time servers, in place of the image's.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=16
	NTPServers []string `json:"ntpServers,omitempty"`
	// sandboxImage replaces containerd's pause image.
	// +optional
	SandboxImage string `json:"sandboxImage,omitempty"`
	// downloads replace the places from which programs are fetched.
	// +optional
	Downloads DownloadMirrors `json:"downloads,omitzero"`

	// tokenTTL is how long a bootstrap token lasts unless Remuda extends it. The default is 30m.
	// +optional
	TokenTTL *Duration `json:"tokenTTL,omitempty"`
	// tokenLimit is how long after its instance is complete a token is still extended. The default is 2h.
	// +optional
	TokenLimit *Duration `json:"tokenLimit,omitempty"`
	// nodeAddressRanges, if given, are the only CIDRs for whose addresses a kubelet gets a serving certificate.
	// A Node whose address nothing else decides takes one from them, for each of the cluster's IP families.
	// +optional
	// +listType=set
	NodeAddressRanges []string `json:"nodeAddressRanges,omitempty"`
	// bootstrapAutoApproval matters while the FleetConfig's BootstrapAutoApproved condition is true. With Reject (the
	// default), Machines outside remuda-system then get no token. Accept gives them tokens that are good for any Node name.
	// +optional
	BootstrapAutoApproval AutoApprovalPolicy `json:"bootstrapAutoApproval,omitempty"`
}

// AutoApprovalPolicy says whether tenants get tokens in a cluster that approves the requests of every token.
// +enum
type AutoApprovalPolicy string

const (
	// AutoApprovalReject gives them none.
	AutoApprovalReject AutoApprovalPolicy = "Reject"
	// AutoApprovalAccept trusts every tenant with every Node's identity.
	AutoApprovalAccept AutoApprovalPolicy = "Accept"
)

// ProxySettings name the proxies through which machines reach the outside.
type ProxySettings struct {
	// httpProxy is the URL of the proxy for HTTP.
	// +optional
	HTTPProxy string `json:"httpProxy,omitempty"`
	// httpsProxy is the URL of the proxy for HTTPS.
	// +optional
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	// noProxy lists hosts, domains and CIDRs to reach directly. Loopback, the API server, the metadata
	// service and the cluster's domain always are.
	// +optional
	// +listType=set
	NoProxy []string `json:"noProxy,omitempty"`
	// secretRef names a Secret, in remuda-system, with the username and password for both proxies.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// RegistryMirror lists the mirrors of one image registry.
type RegistryMirror struct {
	// registry is the host, and port if any, as image names give it, or _default for all others.
	Registry string `json:"registry"`
	// endpoints are the URLs of its mirrors, in the order in which they are tried.
	// +listType=atomic
	Endpoints []string `json:"endpoints"`
	// secretRef names a Secret, in remuda-system, with the username and password for those mirrors.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// DownloadMirrors are HTTPS URLs below which files, and their checksums, lie as in the official releases.
type DownloadMirrors struct {
	// kubernetes contains v<version>/bin/linux/<architecture>/kubelet.
	// +optional
	Kubernetes string `json:"kubernetes,omitempty"`
	// containerd contains v<version>/containerd-static-<version>-linux-<architecture>.tar.gz.
	// +optional
	Containerd string `json:"containerd,omitempty"`
	// runc contains v<version>/runc.<architecture>.
	// +optional
	Runc string `json:"runc,omitempty"`
	// cniPlugins contains v<version>/cni-plugins-linux-<architecture>-v<version>.tgz.
	// +optional
	CNIPlugins string `json:"cniPlugins,omitempty"`
}

// BootstrapGroup is the group of every bootstrap token that Remuda mints.
const BootstrapGroup = "system:bootstrappers:remuda"

// BootstrapGroupOf returns the group that only the token of the Machine with this key is in.
func BootstrapGroupOf(key string) string { return BootstrapGroup + ":" + key }

// NodeTerminating is the condition that a spot instance sets on its own Node when it is given notice.
const NodeTerminating = "Terminating"

// CloudProviderMode says whether a cloud-controller-manager initialises Nodes.
// +enum
type CloudProviderMode string

const (
	// CloudProviderNone has Remuda give each Node its providerID.
	CloudProviderNone CloudProviderMode = "None"
	// CloudProviderExternal leaves that to a cloud-controller-manager.
	CloudProviderExternal CloudProviderMode = "External"
)
