package healthcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// remember is how long an object that was created is taken to exist, before it is created again if it is missing.
const remember = 5 * time.Minute

// external creates and removes the objects through which other controllers are asked to remediate Machines.
type external struct {
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	// created contains the UIDs of the Machines that have one.
	created *cache.Expiring
}

func (e *external) begun(machine types.UID) bool {
	_, created := e.created.Get(machine)
	return created
}

// begin creates a Machine's object from the template. The object has the Machine's name, and is deleted with it.
func (e *external) begin(ctx context.Context, m *v1beta1.Machine, record v1beta1.Remediation, dryRun bool) error {
	ref := record.Template
	templates, err := e.resource(ref.APIVersion, ref.Kind, m.Namespace)
	if err != nil {
		return err
	}
	template, err := templates.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("the remediation template cannot be read: %w", err)
	}
	spec, _, err := unstructured.NestedMap(template.Object, "spec", "template", "spec")
	if err != nil {
		return fmt.Errorf("the remediation template's spec.template.spec is no object: %w", err)
	}

	object := &unstructured.Unstructured{}
	object.SetAPIVersion(ref.APIVersion)
	object.SetKind(kindOf(ref))
	object.SetName(m.Name)
	object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "Machine", Name: m.Name, UID: m.UID}})
	if spec != nil {
		object.Object["spec"] = spec
	}
	objects, err := e.resource(ref.APIVersion, kindOf(ref), m.Namespace)
	if err != nil {
		return err
	}
	var options metav1.CreateOptions
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if _, err := objects.Create(ctx, object, options); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("its %s cannot be created: %w", kindOf(ref), err)
	}
	if !dryRun {
		e.created.Set(m.UID, true, remember)
	}
	return nil
}

// end deletes a Machine's object.
func (e *external) end(ctx context.Context, namespace string, record v1beta1.Remediation) error {
	e.created.Delete(record.UID)
	if record.Template == nil {
		return nil
	}
	objects, err := e.resource(record.Template.APIVersion, kindOf(record.Template), namespace)
	var object *unstructured.Unstructured
	if err == nil {
		object, err = objects.Get(ctx, record.Machine, metav1.GetOptions{})
	}
	if err == nil && ownedBy(object, record.UID) {
		err = objects.Delete(ctx, record.Machine, *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("ending the remediation of Machine %s: %w", record.Machine, err)
	}
	return nil
}

func ownedBy(object metav1.Object, uid types.UID) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

func kindOf(template *v1beta1.RemediationTemplateReference) string {
	return strings.TrimSuffix(template.Kind, "Template")
}

func (e *external) resource(apiVersion, kind, namespace string) (dynamic.ResourceInterface, error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return nil, err
	}
	served, err := e.discovery.ServerResourcesForGroupVersion(apiVersion)
	if err != nil {
		return nil, fmt.Errorf("the cluster does not serve %s: %w", apiVersion, err)
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind && resource.Namespaced && !strings.Contains(resource.Name, "/") {
			return e.client.Resource(version.WithResource(resource.Name)).Namespace(namespace), nil
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Group: version.Group, Resource: "namespaced kind"}, kind)
}
