package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// coreDNSVersions are those that kubeadm installs, by Kubernetes' minor version.
var coreDNSVersions = map[uint]string{31: "1.11.3", 32: "1.11.3", 33: "1.12.0", 34: "1.12.1", 35: "1.13.1", 36: "1.14.2", 37: "1.14.6"}

// oldestCoreDNS is the first release whose Corefile all of those read unchanged.
var oldestCoreDNS = version.MajorMinor(1, 11)

// AddonChange says what UpgradeAddons did about an add-on that was behind.
type AddonChange struct {
	Name string
	// Image is the new one. If it is empty, Skipped says why an administrator has to upgrade the add-on.
	Image, Skipped string
}

// addon is kube-proxy's DaemonSet or CoreDNS's Deployment. Its container has its name.
type addon struct {
	metav1.ObjectMeta
	pod corev1.PodSpec
	// wanted is empty if Remuda does not know which release kubeadm would install.
	wanted string
	oldest *version.Version
	patch  func([]byte) error
}

// UpgradeAddons gives kube-proxy and CoreDNS the images that kubeadm upgrade apply would. It lowers no version.
func (c *Config) UpgradeAddons(ctx context.Context, client kubernetes.Interface) ([]AddonChange, error) {
	addons, err := c.addons(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("reading kube-proxy and CoreDNS: %w", err)
	}
	var changes []AddonChange
	for _, a := range addons {
		index := slices.IndexFunc(a.pod.Containers, func(container corev1.Container) bool { return container.Name == a.Name })
		if index < 0 {
			continue
		}
		change := a.plan(a.pod.Containers[index].Image)
		if change.Image != "" {
			path := fmt.Sprintf("/spec/template/spec/containers/%d/image", index)
			patch, _ := json.Marshal([]jsonOperation{{"test", path, a.pod.Containers[index].Image}, {"replace", path, change.Image}}) // strings always marshal
			if err := a.patch(patch); err != nil {
				return changes, fmt.Errorf("upgrading %s: %w", a.Name, err)
			}
		}
		if change.Image != "" || change.Skipped != "" {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

type jsonOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

func (c *Config) addons(ctx context.Context, client kubernetes.Interface) (addons []addon, _ error) {
	cluster, err := version.ParseGeneric(c.Version)
	if err != nil {
		return nil, err
	}
	daemonSets, deployments := client.AppsV1().DaemonSets(metav1.NamespaceSystem), client.AppsV1().Deployments(metav1.NamespaceSystem)
	if proxy, err := daemonSets.Get(ctx, "kube-proxy", metav1.GetOptions{}); err == nil && !c.ownProxy {
		addons = append(addons, addon{proxy.ObjectMeta, proxy.Spec.Template.Spec, c.Version, version.MajorMinor(1, 0), func(patch []byte) error {
			_, err := daemonSets.Patch(ctx, proxy.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		}})
	} else if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if dns, err := deployments.Get(ctx, "coredns", metav1.GetOptions{}); err == nil && !c.ownDNS {
		addons = append(addons, addon{dns.ObjectMeta, dns.Spec.Template.Spec, coreDNSVersions[cluster.Minor()], oldestCoreDNS, func(patch []byte) error {
			_, err := deployments.Patch(ctx, dns.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		}})
	} else if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return addons, nil
}

var plainRelease = regexp.MustCompile(`^([^@]+:v)(\d+\.\d+\.\d+)$`)

// plan takes an add-on for someone else's if it has more than kubeadm's one label, or a vendor's tag or a digest.
func (a addon) plan(image string) AddonChange {
	change, match := AddonChange{Name: a.Name}, plainRelease.FindStringSubmatch(image)
	if match == nil || len(a.Labels) > 1 || len(a.OwnerReferences) > 0 || a.Annotations[v1beta1.ArgoCDTrackingAnnotation] != "" {
		change.Skipped = "another tool manages it, or its image is pinned"
		return change
	}
	running, err := version.ParseGeneric(match[2])
	wanted, unknown := version.ParseGeneric(a.wanted)
	switch {
	case err != nil || unknown != nil:
		change.Skipped = "Remuda does not know which release belongs to this Kubernetes"
	case running.AtLeast(wanted):
	case running.LessThan(a.oldest):
		change.Skipped = "its configuration may need a migration; run kubeadm upgrade apply phase addon"
	default:
		change.Image = match[1] + a.wanted
	}
	return change
}
