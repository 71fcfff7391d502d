package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// nodeBindings let kubelets renew their certificates, and API servers reach them. Nodes that are kept still need them,
// and so do released ones, of which no Machine tells.
var nodeBindings = []string{"remuda:node-client-renewal", "remuda:apiserver-kubelet-client"}

func (p *plugin) uninstallCommand() *cobra.Command {
	var keepInstances bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Remuda's servers and roles",
		Long: "Remove Remuda's servers and roles.\n\n" +
			"The data of its etcd stays, and the namespace with the installation's ID and your Secrets, so a later install carries on.",
		Args: cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error { return p.uninstall(ctx, keepInstances) }),
	}
	command.Flags().BoolVar(&keepInstances, "keep-instances", false, "Go ahead although Machines exist; their instances and Nodes run on, unmanaged")
	return p.withDryRun(command)
}

func (p *plugin) uninstall(ctx context.Context, keepInstances bool) error {
	if err := p.prepareToUninstall(ctx, keepInstances); err != nil {
		return err
	}
	release, err := p.helmRelease(ctx)
	if err != nil {
		return err
	}
	objects, err := artifacts.Manifest(false)
	if err != nil {
		return err
	}
	// The chart runs the API server in one of three ways.
	for _, kind := range []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("Deployment"), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	} {
		other := &unstructured.Unstructured{}
		other.SetGroupVersionKind(kind)
		other.SetNamespace(v1beta1.SystemNamespace)
		other.SetName(apiServerName)
		objects = append(objects, other)
	}
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return containsData(object) || slices.Contains(nodeBindings, object.GetName())
	})
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(removalOrder(a), removalOrder(b)) })
	for _, object := range objects {
		if err := p.delete(ctx, object); err != nil {
			return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if err := p.freeSecrets(ctx); err != nil {
		return err
	}
	p.confirmed("Remuda is uninstalled. The data of its etcd remains, and so do its backup and your Secrets in the namespace %s.", v1beta1.SystemNamespace)
	if release != "" {
		p.say("To forget its Helm release too: helm uninstall %s -n %s", release, v1beta1.SystemNamespace)
	}
	return nil
}

// prepareToUninstall fails unless it is known that no instance is left behind, or that is wanted.
func (p *plugin) prepareToUninstall(ctx context.Context, keepInstances bool) error {
	if keepInstances {
		client, err := backup.New(p.config)
		if err != nil {
			return err
		}
		// Much may change before a later install, which should not act on it unseen.
		if state, err := client.State(ctx); err != nil || state.Hold != "" {
			return err
		}
		return client.Hold(ctx, v1beta1.HoldUninstalled, installation.MessageUninstalled)
	}
	machines, err := p.remuda.Machines(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err): // the APIService has gone already
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether Machines exist; --keep-instances continues anyway: %w", err)
	case len(machines.Items) > 0:
		first := machines.Items[0]
		return fmt.Errorf("%d Machines exist, such as %s/%s; delete their pools, or give --keep-instances to leave them running", len(machines.Items), first.Namespace, first.Name)
	}
	return nil
}

// removalOrder takes the APIService away before its server. One without a server blocks the deletion
// of every namespace in the cluster. The servers are deleted before their roles, which they would restore.
func removalOrder(object *unstructured.Unstructured) int {
	switch {
	case object.GetKind() == "Deployment" && object.GetName() == controllerManagerName:
		return 0
	case object.GetKind() == "APIService":
		return 1
	case runsPods(object):
		return 2
	}
	return 3
}

func runsPods(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().Group == appsv1.GroupName
}

func (p *plugin) delete(ctx context.Context, object *unstructured.Unstructured) error {
	client := p.clientFor(object)
	if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
		return nil
	} else if err == nil && p.dryRun {
		p.confirmed("%s/%s deleted", object.GetKind(), object.GetName())
		return nil
	} else if err != nil || !runsPods(object) {
		return err
	}
	// Pods on a Node that is down never finish terminating, and are no reason to stop.
	_ = k8swait.PollUntilContextTimeout(ctx, 500*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := p.kube.CoreV1().Pods(object.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: v1beta1.AppNameLabel + "=" + object.GetName()})
		return err != nil || len(pods.Items) == 0, nil
	})
	return nil
}

// freeSecrets removes the finalizer that no controller is left to remove.
func (p *plugin) freeSecrets(ctx context.Context) error {
	secrets := p.kube.CoreV1().Secrets(v1beta1.SystemNamespace)
	list, err := secrets.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, secret := range list.Items {
		if i := slices.Index(secret.Finalizers, v1beta1.InUseFinalizer); i >= 0 {
			secret.Finalizers = slices.Delete(secret.Finalizers, i, i+1)
			if _, err := secrets.Update(ctx, &secret, metav1.UpdateOptions{}); err != nil {
				return fmt.Errorf("freeing the Secret %s: %w", secret.Name, err)
			}
		}
	}
	return nil
}
