package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The chart's names for the API server's pods, and for the volume of its embedded etcd.
const (
	apiServerPods = v1beta1.AppNameLabel + "=remuda-apiserver"
	storeVolume   = "store"
)

func storeAdvice(machine string) string {
	return fmt.Sprintf("Remuda's own etcd is on %s, and would end with it; move it, by backup and restore, "+
		"to a network volume or to an etcd outside the control plane", machine)
}

// storeHosts returns the names and addresses of the machines that Remuda's etcd cannot outlive.
func storeHosts(ctx context.Context, client kubernetes.Interface) ([]string, error) {
	pods, err := client.CoreV1().Pods(v1beta1.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: apiServerPods})
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		hosts = append(hosts, etcdHosts(&pod)...)
		for _, volume := range pod.Spec.Volumes {
			local := volume.Name == storeVolume
			if local && volume.PersistentVolumeClaim != nil {
				if local, err = claimIsLocal(ctx, client, volume.PersistentVolumeClaim.ClaimName, pod.Spec.NodeName); err != nil {
					return nil, err
				}
			} else {
				local = local && (volume.HostPath != nil || volume.EmptyDir != nil)
			}
			if local {
				hosts = append(hosts, pod.Spec.NodeName)
			}
		}
	}
	return hosts, nil
}

// etcdHosts finds Remuda's data in the cluster's own etcd, whose addresses a rollout would replace.
func etcdHosts(pod *corev1.Pod) (hosts []string) {
	for _, container := range pod.Spec.Containers {
		for _, argument := range container.Args {
			servers, found := strings.CutPrefix(argument, "--etcd-servers=")
			if !found {
				continue
			}
			for server := range strings.SplitSeq(servers, ",") {
				if address, err := url.Parse(server); err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
					hosts = append(hosts, pod.Spec.NodeName)
				} else if err == nil {
					hosts = append(hosts, address.Hostname())
				}
			}
		}
	}
	return hosts
}

func claimIsLocal(ctx context.Context, client kubernetes.Interface, name, node string) (bool, error) {
	claim, err := client.CoreV1().PersistentVolumeClaims(v1beta1.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return false, err
	}
	volume, err := client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	return err == nil && volumeIsLocal(&volume.Spec, node), err
}

// volumeIsLocal also knows the volumes of drivers for local disks, which each tie them to a node by a label of their own.
func volumeIsLocal(volume *corev1.PersistentVolumeSpec, node string) bool {
	if volume.Local != nil || volume.HostPath != nil {
		return true
	}
	if volume.NodeAffinity == nil || volume.NodeAffinity.Required == nil {
		return false
	}
	return slices.ContainsFunc(volume.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && (r.Key == corev1.LabelHostname || slices.Contains(r.Values, node))
		})
	})
}
