package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/internal/cli/forecast"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/scheme"
)

var quotaKind = corev1.SchemeGroupVersion.WithKind("ResourceQuota")

// trial is what the server has made of some manifests in a dry run.
type trial struct {
	edits []forecast.Edit
	// unchecked are in namespaces that do not exist yet, where the server takes nothing.
	unchecked []forecast.Change
	notes     []forecast.Remark
}

func (p *plugin) loadManifests(files resource.FilenameOptions) (objects []*unstructured.Unstructured, _ error) {
	builder := resource.NewLocalBuilder().Unstructured().Flatten()
	if i := slices.Index(files.Filenames, "-"); i >= 0 {
		builder, files.Filenames = builder.Stream(p.In, "standard input"), slices.Delete(slices.Clone(files.Filenames), i, i+1)
	}
	infos, err := builder.FilenameParam(false, &files).Do().Infos()
	for _, info := range infos {
		objects = append(objects, info.Object.(*unstructured.Unstructured))
	}
	return objects, err
}

// tryManifests reports every manifest that the server rejects.
func (p *plugin) tryManifests(ctx context.Context, o planOptions) (t trial, _ error) {
	manifests, err := p.loadManifests(o.files)
	if err != nil {
		return t, err
	}
	served, err := p.kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	if err != nil {
		return t, err
	}
	resources := append(served.APIResources, metav1.APIResource{Name: "resourcequotas", Kind: quotaKind.Kind, Namespaced: true})
	namespaces, others, tried := sets.New[string](), sets.New[string](), 0
	for _, manifest := range manifests {
		if manifest.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") {
			namespaces.Insert(manifest.GetName())
		}
	}
	var errs []error
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		if kind.Group != v1beta1.GroupName && kind != quotaKind {
			others.Insert(kind.Kind)
			continue
		}
		tried++
		i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
		if i < 0 {
			errs = append(errs, fmt.Errorf("%s %s: the server has no such kind", kind.Kind, manifest.GetName()))
			continue
		}
		if !resources[i].Namespaced {
			manifest.SetNamespace("")
		} else if manifest.GetNamespace() == "" {
			manifest.SetNamespace(p.namespace)
		}
		ref := forecast.Ref{Kind: kind.Kind, Namespace: manifest.GetNamespace(), Name: manifest.GetName()}
		before, after, err := tryApply(ctx, p.dynamic.Resource(kind.GroupVersion().WithResource(resources[i].Name)).Namespace(ref.Namespace), manifest, o)
		switch {
		case apierrors.IsNotFound(err) && namespaces.Has(ref.Namespace):
			t.addUnchecked(ref, manifest)
			continue
		case err == nil:
			err = t.add(before, after)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %v", ref, err))
		}
	}
	if tried == 0 {
		return t, errors.New("the manifests have none of Remuda's objects")
	}
	if others.Len() > 0 {
		t.notes = append(t.notes, forecast.Remark{Message: "the plan leaves out the manifests of these kinds: " + strings.Join(sets.List(others), ", ")})
	}
	return t, errors.Join(errs...)
}

// tryApply sends what kubectl apply would, as a dry run. Before is nil if the object is new.
func tryApply(ctx context.Context, client dynamic.ResourceInterface, manifest *unstructured.Unstructured, o planOptions) (before, after *unstructured.Unstructured, err error) {
	options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	if before, err = client.Get(ctx, manifest.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
		after, err = client.Create(ctx, manifest, metav1.CreateOptions{DryRun: options.DryRun, FieldValidation: options.FieldValidation})
		return nil, after, err
	} else if err != nil {
		return nil, nil, err
	}
	patchType := types.ApplyPatchType
	patch, err := manifest.MarshalJSON()
	if o.serverSide {
		options.FieldManager, options.Force = o.manager, &o.force
	} else if err == nil {
		patchType, patch, err = clientSidePatch(before, manifest)
	}
	if err == nil {
		after, err = client.Patch(ctx, manifest.GetName(), patchType, patch, options)
	}
	return before, after, err
}

// clientSidePatch removes the fields that the last manifest had, and this one lacks. Like kubectl, it merges keyed
// lists, unless the schema cannot describe the change, as with one deep inside kubeletConfig.
func clientSidePatch(live, manifest *unstructured.Unstructured) (types.PatchType, []byte, error) {
	last := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if last != "" {
		// Without annotations of its own, the manifest would remove everyone's.
		annotations := map[string]string{corev1.LastAppliedConfigAnnotation: last}
		maps.Copy(annotations, manifest.GetAnnotations())
		manifest.SetAnnotations(annotations)
	}
	wanted, wantedErr := manifest.MarshalJSON()
	current, currentErr := live.MarshalJSON()
	typed, err := asTyped(live)
	if err := errors.Join(wantedErr, currentErr, err); err != nil {
		return "", nil, err
	}
	schema := strategicpatch.PatchMetaFromStruct{T: reflect.TypeOf(typed).Elem()}
	if patch, err := strategicpatch.CreateThreeWayMergePatch([]byte(last), wanted, current, schema, true); err == nil {
		return types.StrategicMergePatchType, patch, nil
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(last), wanted, current)
	return types.MergePatchType, patch, err
}

// add keeps an edit that changes anything.
func (t *trial) add(before, after *unstructured.Unstructured) (err error) {
	var edit forecast.Edit
	if before != nil {
		essence := func(o *unstructured.Unstructured) []any {
			return []any{o.Object["spec"], o.GetLabels(), o.GetAnnotations()}
		}
		if equality.Semantic.DeepEqual(essence(before), essence(after)) {
			return nil
		}
		if edit.Before, err = asTyped(before); err != nil {
			return err
		}
	}
	if edit.After, err = asTyped(after); err == nil {
		t.edits = append(t.edits, edit)
	}
	return err
}

func asTyped(loose *unstructured.Unstructured) (pool.Object, error) {
	object, err := scheme.Scheme.New(loose.GroupVersionKind())
	if loose.GroupVersionKind() == quotaKind {
		object, err = &corev1.ResourceQuota{}, nil
	}
	if err != nil {
		return nil, err
	}
	return object.(pool.Object), runtime.DefaultUnstructuredConverter.FromUnstructured(loose.Object, object)
}

func (t *trial) addUnchecked(ref forecast.Ref, manifest *unstructured.Unstructured) {
	t.notes = append(t.notes, forecast.Remark{Ref: ref, Message: "its namespace does not exist yet, so the server has not checked it"})
	replicas, given, _ := unstructured.NestedInt64(manifest.Object, "spec", "replicas")
	if !given && slices.ContainsFunc([]kind{machineKind, setKind, deploymentKind}, func(k kind) bool { return k.spelt(ref.Kind) }) {
		replicas = 1
	}
	if replicas > 0 {
		t.unchecked = append(t.unchecked, forecast.Change{Ref: ref, Create: int(replicas)})
	}
}
