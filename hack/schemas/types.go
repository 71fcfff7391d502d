package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/openapi"
)

const refPrefix = "#/definitions/"

// ours starts the names of the API's own definitions.
var ours = strings.TrimSuffix(v1beta1.Machine{}.OpenAPIModelName(), "Machine")

// kind is one that is stored.
type kind struct {
	schema.GroupVersionKind
	namespaced bool
}

func (k kind) definition() string { return ours + k.Kind }

var kindDeclaration = regexp.MustCompile(`(?s)// \+genclient\n(.*?)\ntype (\w+) struct`)

// readKinds reads the generators' markers, since it runs before there are clients to ask.
func readKinds(root string) (kinds []kind, _ error) {
	paths, err := filepath.Glob(filepath.Join(root, "pkg/apis/machine/v1beta1/*.go"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for _, found := range kindDeclaration.FindAllStringSubmatch(string(source), -1) {
			if found[2] == "MachineRecord" || found[2] == "CloudQuery" {
				continue // nobody writes a manifest of these
			}
			kinds = append(kinds, kind{v1beta1.SchemeGroupVersion.WithKind(found[2]), !strings.Contains(found[1], "+genclient:nonNamespaced")})
		}
	}
	if len(kinds) == 0 {
		return nil, fmt.Errorf("%s is not the repository's root", root)
	}
	return kinds, nil
}

// definitions returns a fresh copy of every type, in the form of OpenAPI 3.
func definitions() spec.Definitions {
	all := spec.Definitions{}
	for name, definition := range openapi.GetOpenAPIDefinitions(func(name string) spec.Ref { return spec.MustCreateRef(refPrefix + name) }) {
		all[name] = definition.Schema
	}
	return all
}

func definitionsV2() spec.Definitions {
	all := definitions()
	for name, definition := range all {
		if v2, differs := definition.Extensions[common.ExtensionV2Schema].(spec.Schema); differs {
			all[name] = v2
		}
	}
	return all
}

// target names the definition of a field's value, or of its items, or is "".
func target(field spec.Schema) string {
	switch {
	case field.Items != nil:
		return target(*field.Items.Schema)
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return target(*field.AdditionalProperties.Schema)
	}
	return strings.TrimPrefix(field.Ref.String(), refPrefix)
}

// place is a field, as it is reached from some definition.
type place struct {
	// owner is the definition that has the field, and path leads to the field.
	owner  string
	path   []string
	schema spec.Schema
}

func (p place) name() string { return p.path[len(p.path)-1] }

// placesIn lists all fields below a definition, in a stable order. No type contains itself.
func placesIn(all spec.Definitions, owner string, path ...string) (places []place) {
	fields := all[owner].Properties
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p := place{owner, append(slices.Clone(path), name), fields[name]}
		places = append(append(places, p), placesIn(all, target(p.schema), p.path...)...)
	}
	return places
}

// reachable returns some definitions with all to which they refer.
func reachable(all spec.Definitions, roots ...string) spec.Definitions {
	found := spec.Definitions{}
	for _, root := range roots {
		found[root] = all[root]
		for _, p := range placesIn(all, root) {
			if name := target(p.schema); name != "" {
				found[name] = all[name]
			}
		}
	}
	return found
}

// edit changes a schema and those that are nested in it.
func edit(s spec.Schema, change func(*spec.Schema)) spec.Schema {
	for name, field := range s.Properties {
		s.Properties[name] = edit(field, change)
	}
	if s.Items != nil {
		*s.Items.Schema = edit(*s.Items.Schema, change)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		*s.AdditionalProperties.Schema = edit(*s.AdditionalProperties.Schema, change)
	}
	change(&s)
	return s
}
