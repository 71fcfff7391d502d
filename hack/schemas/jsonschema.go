package main

import (
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// durationPattern matches what time.ParseDuration accepts.
const durationPattern = `^[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$`

// jsonSchema describes a kind's manifests. It rejects unknown fields, and nothing that the server accepts.
func jsonSchema(k kind) spec.Schema {
	all := definitions()
	fields := all[k.definition()].Properties
	if status, has := fields["status"]; has {
		// The server ignores the status of a manifest.
		fields["status"] = spec.Schema{SchemaProps: spec.SchemaProps{Description: status.Description, Type: []string{"object"}}}
	}
	// A zone may complete its template's provider, so neither of the two need be whole.
	partial := reachable(all, ours+"ProviderSpec", ours+"ProviderOverrides")

	used := reachable(all, k.definition())
	for name, definition := range used {
		if _, isPartial := partial[name]; isPartial {
			definition.Required = nil
		}
		if name == ours+"Duration" {
			definition.Pattern = durationPattern
		}
		used[name] = edit(definition, forManifests)
	}

	root := used[k.definition()]
	delete(used, k.definition())
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", k.Kind, used
	root.Type, root.Required = []string{"object"}, append([]string{"apiVersion", "kind"}, root.Required...)
	root.Properties["apiVersion"] = *spec.StringProperty().WithEnum(k.GroupVersion().String())
	root.Properties["kind"] = *spec.StringProperty().WithEnum(k.Kind)
	return root
}

func forManifests(s *spec.Schema) {
	// The generator's defaults are Go's zero values, which an editor would offer.
	s.Default, s.Extensions, s.Format = nil, nil, ""
	if len(s.Properties) > 0 {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: false}
	}
	for _, alternative := range s.OneOf {
		s.Type = append(s.Type, alternative.Type...)
	}
	s.OneOf = nil
	// To the server, null is the same as absence.
	if len(s.Type) > 0 {
		s.Type = append(s.Type, "null")
	}
	if len(s.Enum) > 0 {
		s.Enum = append(s.Enum, nil)
	}
}
