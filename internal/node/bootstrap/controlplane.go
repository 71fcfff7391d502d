package bootstrap

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
)

// KubeadmConfigPath is where a control-plane machine keeps its JoinConfiguration until it has joined.
const KubeadmConfigPath = "/etc/remuda/kubeadm.json"

//go:embed scripts/control-plane.sh
var controlPlaneScript string

// ControlPlane is what a machine needs to join the control plane, beside what every node has.
type ControlPlane struct {
	// CertificateKey decrypts the uploaded PKI.
	CertificateKey string
	// Files are further files, by path.
	Files map[string][]byte
}

// joinConfiguration is the part of kubeadm's type of that name that we set.
type joinConfiguration struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Discovery  struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name                  string   `json:"name"`
		CRISocket             string   `json:"criSocket"`
		IgnorePreflightErrors []string `json:"ignorePreflightErrors"`
	} `json:"nodeRegistration"`
	ControlPlane struct {
		CertificateKey   string `json:"certificateKey"`
		LocalAPIEndpoint struct {
			AdvertiseAddress string `json:"advertiseAddress,omitempty"`
		} `json:"localAPIEndpoint"`
	} `json:"controlPlane"`
}

// ownFiles returns the files that replace our defaults: the profile's, and over those the control plane's.
func (in Input) ownFiles() ([]file, error) {
	files, err := in.profileFiles()
	if err != nil || in.ControlPlane == nil {
		return files, err
	}
	files = slices.DeleteFunc(files, func(f file) bool { return in.ControlPlane.Files[f.path] != nil })
	further, err := in.controlPlaneFiles()
	return append(files, further...), err
}

func (in Input) controlPlaneFiles() ([]file, error) {
	// kubeadm rewrites the kubelet's bootstrap kubeconfig and then deletes it, so it gets a copy of its own.
	const discoveryPath = "/etc/remuda/discovery.conf"
	discovery, err := in.bootstrapKubeconfig()
	if err != nil {
		return nil, err
	}
	join := joinConfiguration{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "JoinConfiguration"}
	join.Discovery.File.KubeConfigPath = discoveryPath
	join.NodeRegistration.Name = in.Machine.Spec.InstanceName
	join.NodeRegistration.CRISocket = "unix:///run/containerd/containerd.sock"
	// The user data writes the first two, the kubelet's unit turns swap off, and nothing calls crictl.
	join.NodeRegistration.IgnorePreflightErrors = []string{
		"FileAvailable--etc-kubernetes-bootstrap-kubelet.conf", "DirAvailable--etc-kubernetes-manifests", "Swap", "FileExisting-crictl",
	}
	join.ControlPlane.CertificateKey = in.ControlPlane.CertificateKey
	if addresses := in.nodeIPs(); len(addresses) > 0 {
		join.ControlPlane.LocalAPIEndpoint.AdvertiseAddress = addresses[0]
	}
	config, err := json.Marshal(join)
	files := []file{
		{"/opt/remuda/control-plane", 0o644, controlPlaneScript},
		{discoveryPath, 0o600, string(discovery)},
		{KubeadmConfigPath, 0o600, string(config)},
	}
	for _, path := range slices.Sorted(maps.Keys(in.ControlPlane.Files)) {
		files = append(files, file{path, 0o600, string(in.ControlPlane.Files[path])})
	}
	return files, err
}
