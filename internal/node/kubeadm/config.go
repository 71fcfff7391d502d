// Package kubeadm reads and writes what kubeadm keeps in a cluster: its configuration, its add-ons, and the
// encrypted certificates that a new control-plane machine downloads.
package kubeadm

import (
	"context"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// The ConfigMap in kube-system from which a joining machine takes the control plane's settings.
const (
	ConfigMapName = "kubeadm-config"
	ConfigKey     = "ClusterConfiguration"
)

// Unusable is an error that an administrator has to end. Its text says how.
type Unusable string

func (u Unusable) Error() string { return string(u) }

func unusable(format string, args ...any) error { return Unusable(fmt.Sprintf(format, args...)) }

// Config is a cluster's ClusterConfiguration.
type Config struct {
	// Version has no leading v.
	Version      string
	ExternalEtcd bool

	// ownProxy and ownDNS are true for an add-on that kubeadm is told to leave out, or to keep at a version.
	ownProxy, ownDNS bool
	stored           *corev1.ConfigMap
}

// ReadConfig returns the configuration, if further control-plane machines can join with it.
func ReadConfig(ctx context.Context, client kubernetes.Interface) (*Config, error) {
	stored, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, unusable("there is no ConfigMap kube-system/%s; only a cluster that kubeadm set up can get control-plane machines", ConfigMapName)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ConfigMapName, err)
	}
	return parseConfig(stored)
}

func parseConfig(stored *corev1.ConfigMap) (*Config, error) {
	var fields struct {
		Version    string `yaml:"kubernetesVersion"`
		Endpoint   string `yaml:"controlPlaneEndpoint"`
		Etcd       struct{ External *struct{} }
		Proxy, DNS struct {
			Disabled bool
			ImageTag string `yaml:"imageTag"`
		}
	}
	switch err := yaml.Unmarshal([]byte(stored.Data[ConfigKey]), &fields); {
	case err != nil:
		return nil, unusable("the %s in kube-system/%s cannot be read: %v", ConfigKey, ConfigMapName, err)
	case fields.Version == "":
		return nil, unusable("the %s in kube-system/%s has no kubernetesVersion; add it", ConfigKey, ConfigMapName)
	case fields.Endpoint == "":
		return nil, unusable("the %s in kube-system/%s has no controlPlaneEndpoint; give the API servers an address that outlives their machines, and set it there", ConfigKey, ConfigMapName)
	}
	return &Config{
		Version: strings.TrimPrefix(fields.Version, "v"), ExternalEtcd: fields.Etcd.External != nil,
		ownProxy: fields.Proxy.Disabled, ownDNS: fields.DNS.Disabled || fields.DNS.ImageTag != "", stored: stored,
	}, nil
}

// SetVersion changes the version at which machines join. It fails if the ConfigMap has changed since it was read.
func (c *Config) SetVersion(ctx context.Context, client kubernetes.Interface, version string) error {
	if c.Version == version {
		return nil
	}
	text, err := withVersion(c.stored.Data[ConfigKey], version)
	if err == nil {
		changed := c.stored.DeepCopy()
		changed.Data[ConfigKey] = text
		_, err = client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(ctx, changed, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("setting the version in %s: %w", ConfigMapName, err)
	}
	return nil
}

// withVersion edits the document's tree, which keeps the fields that we do not know, and their quoting.
func withVersion(text, version string) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return "", err
	}
	fields := document.Content[0].Content
	for i := 0; i+1 < len(fields); i += 2 {
		if fields[i].Value == "kubernetesVersion" {
			fields[i+1].SetString("v" + version)
		}
	}
	var edited strings.Builder
	encoder := yaml.NewEncoder(&edited)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&document); err != nil {
		return "", err
	}
	err := encoder.Close()
	return edited.String(), err
}
