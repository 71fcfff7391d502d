package main

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/kube-openapi/pkg/validation/spec"
	builtin "sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const kindExtension = "x-kubernetes-group-version-kind"

// kustomizeOpenAPI tells Kustomize the keys of lists, and by their paths the scopes of kinds. Kustomize uses it in
// place of its own document, so it repeats that one's keys: without them, a patch of one container drops the others.
func kustomizeOpenAPI(kinds []kind) *spec.Swagger {
	all := definitionsV2()
	var roots []string
	for _, k := range kinds {
		delete(all[k.definition()].Properties, "status")
		roots = append(roots, k.definition())
	}
	all = reachable(all, roots...)
	maps.Copy(all, builtin.Schema().Definitions)
	swagger := swaggerOf(onlyMerging(all))
	for _, k := range kinds {
		identity := map[string]string{"group": k.Group, "version": k.Version, "kind": k.Kind}
		definition := swagger.Definitions[k.definition()]
		definition.AddExtension(kindExtension, []map[string]string{identity})
		swagger.Definitions[k.definition()] = definition

		path := "/apis/" + k.GroupVersion().String()
		if k.namespaced {
			path += "/namespaces/{namespace}"
		}
		resource, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
		list := &spec.Operation{}
		list.AddExtension(kindExtension, identity)
		swagger.Paths.Paths[path+"/"+resource.Resource] = spec.PathItem{PathItemProps: spec.PathItemProps{Get: list}}
	}
	return swagger
}

// onlyMerging keeps of each definition its kind, and the fields that have a patch strategy or lead to one.
func onlyMerging(all spec.Definitions) spec.Definitions {
	leads := map[string]bool{}
	matters := func(field spec.Schema) bool {
		return field.Extensions["x-kubernetes-patch-strategy"] != nil || leads[target(field)]
	}
	for known := -1; known < len(leads); {
		known = len(leads)
		for name, definition := range all {
			if slices.ContainsFunc(slices.Collect(maps.Values(definition.Properties)), matters) {
				leads[name] = true
			}
		}
	}
	kept := spec.Definitions{}
	for name := range leads {
		definition := spec.Schema{VendorExtensible: all[name].VendorExtensible, SchemaProps: spec.SchemaProps{Type: all[name].Type}}
		for fieldName, field := range all[name].Properties {
			if !matters(field) {
				continue
			}
			definition.SetProperty(fieldName, edit(field, func(s *spec.Schema) { s.Description, s.Default = "", nil }))
			if item := target(field); item != "" && !leads[item] {
				kept[item] = spec.Schema{SchemaProps: spec.SchemaProps{Type: all[item].Type}}
			}
		}
		kept[name] = definition
	}
	return kept
}

var poolKinds = []string{"MachineDeployment", "MachineSet"}

// referents gives the kinds that a field can name, by its type and name, or by its name alone.
var referents = map[string][]string{
	"account":                   {"CloudAccount"},
	"otherAccounts":             {"CloudAccount"},
	"ipPools":                   {"IPPool"},
	"MachineSpec.className":     {"MachineClass"},
	"OSSpec.bootImage":          {"BootImage"},
	"OSSpec.profile":            {"OperatingSystemProfile"},
	"ScaleTargetReference.name": poolKinds,
	"SecretKeyReference.name":   {"Secret"},
	"SecretReference.name":      {"Secret"},
}

type fieldSpec struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Path  string `json:"path"`
}

type nameReference struct {
	Group      string      `json:"group,omitempty"`
	Version    string      `json:"version"`
	Kind       string      `json:"kind"`
	FieldSpecs []fieldSpec `json:"fieldSpecs"`
}

// kustomizeReferences lists the fields that must follow when Kustomize renames an object.
func kustomizeReferences(kinds []kind) ([]byte, error) {
	fields := map[string][]fieldSpec{}
	for pool, label := range map[string]string{"MachineDeployment": v1beta1.DeploymentLabel, "MachineSet": v1beta1.SetLabel} {
		fields[pool] = []fieldSpec{
			{"autoscaling", "HorizontalPodAutoscaler", "spec/scaleTargetRef/name"},
			{"keda.sh", "ScaledObject", "spec/scaleTargetRef/name"},
			{v1beta1.GroupName, "MachineHealthCheck", "spec/selector/matchLabels/" + strings.ReplaceAll(label, "/", `\/`)},
		}
	}
	all := definitions()
	for _, k := range kinds {
		for _, p := range placesIn(all, target(all[k.definition()].Properties["spec"]), "spec") {
			for _, referent := range slices.Concat(referents[p.name()], referents[strings.TrimPrefix(p.owner, ours)+"."+p.name()]) {
				fields[referent] = append(fields[referent], fieldSpec{k.Group, k.Kind, strings.Join(p.path, "/")})
			}
		}
	}

	var references []nameReference
	for _, referent := range slices.Sorted(maps.Keys(fields)) {
		reference := nameReference{v1beta1.GroupName, v1beta1.SchemeGroupVersion.Version, referent, fields[referent]}
		if referent == "Secret" {
			reference.Group, reference.Version = "", "v1"
		}
		references = append(references, reference)
	}
	content, err := yaml.Marshal(map[string][]nameReference{"nameReference": references})
	return append([]byte("# Generated from pkg/apis/machine/v1beta1 by hack/schemas. Do not edit.\n"), content...), err
}
