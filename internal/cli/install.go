package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8swait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	apiServerName = "remuda-apiserver"
	claimKind     = "PersistentVolumeClaim"
	volumeKind    = "PersistentVolume"
)

type installOptions struct {
	image, storageClass, node, path string
	dryRun                          bool
	timeout                         time.Duration
}

func (p *plugin) installCommand() *cobra.Command {
	var o installOptions
	command := &cobra.Command{
		Use:   "install --image IMAGE",
		Short: "Install or upgrade Remuda, with its embedded etcd",
		Long: "Install or upgrade Remuda, with its embedded etcd.\n\nThat etcd has a member on each control-plane Node, unless a flag asks for a volume, or an earlier install made one.\n" +
			"An upgrade keeps the data where it is. For an external etcd, or other settings, use the Helm chart.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if !o.dryRun {
				return p.connected(func(ctx context.Context, _ []string) error { return p.install(ctx, o) })(command, args)
			}
			objects, err := o.manifest(o.asksForClaim())
			if err != nil {
				return err
			}
			return p.printObjects(objects)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.image, "image", "", "Remuda's image, in a registry that the cluster can reach")
	flags.StringVar(&o.storageClass, "storage-class", "", "Keep Remuda's etcd, as one member, on a volume of this StorageClass")
	flags.StringVar(&o.node, "node", "", "Keep Remuda's etcd, as one member, on the disk of the Node with this hostname label")
	flags.StringVar(&o.path, "path", "/var/lib/remuda", "With --node, the folder for Remuda's etcd, which must exist")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the objects, and contact no cluster")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long to wait until Remuda serves; 0 does not wait")
	_ = command.MarkFlagRequired("image") // it fails only for a flag that does not exist
	command.MarkFlagsMutuallyExclusive("storage-class", "node")
	return p.withOutput(command)
}

func (o installOptions) asksForClaim() bool { return o.storageClass != "" || o.node != "" }

// manifest returns the shipped objects with the options applied.
func (o installOptions) manifest(onClaim bool) ([]*unstructured.Unstructured, error) {
	objects, err := artifacts.Manifest(onClaim)
	if err != nil {
		return nil, err
	}
	var volume *corev1.PersistentVolume
	for _, object := range objects {
		switch object.GetKind() {
		case "Deployment":
			err = errors.Join(err, edit(object, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = o.image }))
		case "DaemonSet":
			err = errors.Join(err, edit(object, func(d *appsv1.DaemonSet) {
				d.Spec.Template.Spec.InitContainers[0].Image, d.Spec.Template.Spec.Containers[0].Image = o.image, o.image
			}))
		case claimKind:
			err = errors.Join(err, edit(object, func(claim *corev1.PersistentVolumeClaim) {
				if o.asksForClaim() {
					claim.Spec.StorageClassName = &o.storageClass
				}
				if o.node != "" {
					claim.Spec.VolumeName, volume = claim.Name, o.localVolume(claim)
				}
			}))
		}
	}
	if err != nil || volume == nil {
		return objects, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(volume)
	delete(content, "status")
	return append(objects, &unstructured.Unstructured{Object: content}), errors.Join(err, forbidEviction(objects))
}

func edit[T any](object *unstructured.Unstructured, change func(*T)) (err error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		return err
	}
	change(&typed)
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	delete(object.Object, "status")
	return err
}

func (p *plugin) printObjects(objects []*unstructured.Unstructured) error {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for _, object := range objects {
		list.Items = append(list.Items, *object)
	}
	if p.format == "" {
		p.format = "yaml"
	}
	return p.result(list, nil)
}

func (p *plugin) clientFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind()) // right for all of Kubernetes' kinds that we ship
	return p.dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// helmRelease names the Helm release that installed Remuda, if one did.
func (p *plugin) helmRelease(ctx context.Context) (string, error) {
	server, err := p.kube.AppsV1().Deployments(v1beta1.SystemNamespace).Get(ctx, controllerManagerName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return server.Annotations[v1beta1.HelmReleaseAnnotation], err
}

func (p *plugin) install(ctx context.Context, o installOptions) error {
	if _, err := p.checkKubernetes(ctx); err != nil {
		return err
	}
	if release, err := p.helmRelease(ctx); err != nil {
		return err
	} else if release != "" {
		return fmt.Errorf("the Helm release %s installed Remuda; use helm upgrade, which keeps its settings", release)
	}
	objects, err := p.prepareStore(ctx, o)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := p.apply(ctx, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if p.format != "" {
		return errors.Join(p.printObjects(objects), p.awaitServing(ctx, o.timeout))
	}
	p.say("Applied %d objects.", len(objects))
	err = p.awaitServing(ctx, o.timeout)
	if err == nil && o.timeout > 0 {
		p.say("Remuda is serving. Next, create a CloudAccount and run kubectl remuda doctor.")
	}
	return err
}

// keepSelector gives a Deployment the selector that it has in the cluster. That cannot change, and the manifests for
// Nodes and for a claim differ in it.
func (p *plugin) keepSelector(ctx context.Context, object *unstructured.Unstructured) error {
	if object.GetKind() != "Deployment" {
		return nil
	}
	live, err := p.kube.AppsV1().Deployments(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return edit(object, func(d *appsv1.Deployment) {
		d.Spec.Selector = live.Spec.Selector
		maps.Copy(d.Spec.Template.Labels, live.Spec.Selector.MatchLabels)
	})
}

// apply never changes the namespace or etcd's volume once they exist.
func (p *plugin) apply(ctx context.Context, object *unstructured.Unstructured) (err error) {
	const manager = "kubectl-remuda"
	if containsData(object) {
		if _, err = p.clientFor(object).Create(ctx, object, metav1.CreateOptions{FieldManager: manager}); apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	if err := p.keepSelector(ctx, object); err != nil {
		return err
	}
	_, err = p.clientFor(object).Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	return err
}

func containsData(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"Namespace", claimKind, volumeKind}, object.GetKind())
}

func (p *plugin) awaitServing(ctx context.Context, timeout time.Duration) error {
	if timeout <= 0 {
		return nil
	}
	p.note("Waiting for Remuda to serve…")
	var last error
	if k8swait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		last = p.serving(ctx)
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("it is installed, but not serving after %s: %w", timeout, last)
	}
	return nil
}

// serving looks at the pods too, since in an upgrade the old release serves at first.
func (p *plugin) serving(ctx context.Context) error {
	apps := p.kube.AppsV1()
	for _, name := range []string{apiServerName, controllerManagerName} {
		var rolledOut bool
		if d, err := apps.Deployments(v1beta1.SystemNamespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			rolledOut = d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedReplicas >= d.Status.Replicas && d.Status.AvailableReplicas > 0
		} else if d, err := apps.DaemonSets(v1beta1.SystemNamespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			rolledOut = d.Status.ObservedGeneration >= d.Generation && d.Status.UpdatedNumberScheduled >= d.Status.DesiredNumberScheduled && d.Status.NumberAvailable > 0
		} else {
			return err
		}
		if !rolledOut {
			return fmt.Errorf("%s has no new pod that is ready; see kubectl remuda doctor", name)
		}
	}
	_, err := p.checkAPIService(ctx)
	return err
}
