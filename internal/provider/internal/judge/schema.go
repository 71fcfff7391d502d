package judge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a JSON Schema without references. An object with Properties may have no others.
type Schema struct {
	Type       string             `json:"type,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// Values is the schema of a map's values.
	Values   *Schema   `json:"additionalProperties,omitempty"`
	Items    *Schema   `json:"items,omitempty"`
	AnyOf    []*Schema `json:"anyOf,omitempty"`
	Required []string  `json:"required,omitempty"`
	Enum     []any     `json:"enum,omitempty"`
	Pattern  string    `json:"pattern,omitempty"`
	Limits
}

// Limits are the bounds of a Schema.
type Limits struct {
	Minimum   *float64 `json:"minimum,omitempty"`
	Maximum   *float64 `json:"maximum,omitempty"`
	MaxLength *int     `json:"maxLength,omitempty"`
	MaxItems  *int     `json:"maxItems,omitempty"`
}

// CheckRequest takes a null for an absent field, as clouds do.
func (s *Schema) CheckRequest(value any) error {
	if s == nil {
		if value != nil {
			return errors.New("the operation takes no body")
		}
		return nil
	}
	if value == nil {
		value = map[string]any{}
	}
	return s.check("request", without(value, func(v any) bool { return v == nil }))
}

// CheckReply lets a fake leave out, or leave empty, the fields that its provider does not read.
func (s *Schema) CheckReply(value any) error {
	if s == nil || value == nil {
		return nil
	}
	return s.check("reply", without(value, isEmpty))
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == false || value == json.Number("0")
}

func without(value any, drop func(any) bool) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if drop(without(field, drop)) {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			without(item, drop)
		}
	}
	return value
}

type validatorKey struct {
	schema *Schema
	of     string
}

var validators sync.Map

func (s *Schema) check(of string, value any) error {
	validator, _ := validators.LoadOrStore(validatorKey{s, of}, sync.OnceValues(func() (*jsonschema.Schema, error) { return s.compile(of == "request") }))
	compiled, err := validator.(func() (*jsonschema.Schema, error))()
	if err == nil {
		err = compiled.Validate(value)
	}
	if err != nil {
		return fmt.Errorf("the %s: %w", of, err)
	}
	return nil
}

func (s *Schema) compile(required bool) (*jsonschema.Schema, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	document, err := decode(encoded)
	if err != nil {
		return nil, err
	}
	tighten(document.(map[string]any), required)
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:judge", document); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:judge")
}

// tighten closes the objects of an encoded Schema.
func tighten(schema map[string]any, required bool) {
	if !required {
		delete(schema, "required")
	}
	if pattern, _ := schema["pattern"].(string); pattern != "" {
		if _, err := regexp.Compile(pattern); err != nil {
			delete(schema, "pattern") // it is in a dialect that Go lacks
		}
	}
	properties, _ := schema["properties"].(map[string]any)
	alternatives, _ := schema["anyOf"].([]any)
	for _, inner := range slices.Concat(slices.Collect(maps.Values(properties)), alternatives, []any{schema["items"], schema["additionalProperties"]}) {
		if inner, ok := inner.(map[string]any); ok {
			tighten(inner, required)
		}
	}
	if properties != nil && schema["additionalProperties"] == nil {
		schema["additionalProperties"] = false
	}
}

// Merge returns a Schema that has the properties of both.
func Merge(a, b *Schema) *Schema {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if len(b.AnyOf) > 0 {
		a, b = b, a
	}
	if len(a.AnyOf) > 0 {
		merged := &Schema{}
		for _, alternative := range a.AnyOf {
			merged.AnyOf = append(merged.AnyOf, Merge(alternative, b))
		}
		return merged
	}
	merged := &Schema{
		Type: cmp.Or(a.Type, b.Type), Pattern: cmp.Or(a.Pattern, b.Pattern), Limits: cmp.Or(a.Limits, b.Limits), Properties: map[string]*Schema{},
		Values: Merge(a.Values, b.Values), Items: Merge(a.Items, b.Items), Enum: slices.Concat(a.Enum, b.Enum),
		Required: slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Required, b.Required)))),
	}
	maps.Copy(merged.Properties, a.Properties)
	for name, property := range b.Properties {
		merged.Properties[name] = Merge(merged.Properties[name], property)
	}
	return merged
}

// Infer returns the Schema of a recorded JSON value.
func Infer(example any) *Schema {
	switch example := example.(type) {
	case map[string]any:
		schema := &Schema{Type: "object", Properties: map[string]*Schema{}}
		for name, field := range example {
			schema.Properties[name] = Infer(field)
		}
		return schema
	case []any:
		schema := &Schema{Type: "array"}
		for _, item := range example {
			schema.Items = Merge(schema.Items, Infer(item))
		}
		return schema
	case string:
		return &Schema{Type: "string"}
	case bool:
		return &Schema{Type: "boolean"}
	case nil:
		return &Schema{}
	}
	return &Schema{Type: "number"}
}

// Allow returns the Schema with further fields, such as "disks.size", whose values are not checked.
func (s *Schema) Allow(paths ...string) *Schema {
	for _, path := range paths {
		s = s.allow(path)
	}
	return s
}

func (s *Schema) allow(path string) *Schema {
	if s == nil || path == "" {
		s = &Schema{}
	}
	if path == "" {
		return s
	}
	wider := *s
	if s.AnyOf != nil {
		wider.AnyOf = nil
		for _, alternative := range s.AnyOf {
			wider.AnyOf = append(wider.AnyOf, alternative.allow(path))
		}
		return &wider
	}
	if s.Type == "array" {
		wider.Items = s.Items.allow(path)
		return &wider
	}
	name, rest, _ := strings.Cut(path, ".")
	wider.Properties = map[string]*Schema{}
	maps.Copy(wider.Properties, s.Properties)
	wider.Properties[name] = s.Properties[name].allow(rest)
	return &wider
}
