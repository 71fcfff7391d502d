package kubeadm

import (
	"context"
	"fmt"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// KubeletConfigMapName names the ConfigMap in kube-system with the configuration of kubeadm's kubelets.
const KubeletConfigMapName = "kubelet-config"

// DNS is what kubeadm's kubelets give their pods.
type DNS struct {
	Addresses []string `yaml:"clusterDNS"`
	Domain    string   `yaml:"clusterDomain"`
}

// ReadDNS returns the zero value in a cluster that kubeadm has not set up.
func ReadDNS(ctx context.Context, client kubernetes.Interface) (dns DNS, err error) {
	stored, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, KubeletConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return dns, nil
	} else if err != nil {
		return dns, fmt.Errorf("reading %s: %w", KubeletConfigMapName, err)
	}
	if err := yaml.Unmarshal([]byte(stored.Data["kubelet"]), &dns); err != nil {
		return DNS{}, unusable("kube-system/%s cannot be read (%v); correct it, or set spec.join.clusterDNS and spec.join.clusterDomain in the FleetConfig", KubeletConfigMapName, err)
	}
	return dns, nil
}
