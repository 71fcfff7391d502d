package judge

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// node is a part of a description: an operation, a parameter, a reply or a schema. OpenAPI 2 and 3 and Google's
// discovery format are near enough to share it.
type node struct {
	Ref string `json:"$ref"`

	Name, In    string
	Parameters  []node
	RequestBody *node
	Responses   map[string]node
	Content     map[string]node
	Schema      *node

	Type                string
	Properties          map[string]node
	Items               *node
	AllOf, OneOf, AnyOf []node
	Enum                []any
	Pattern             string
	Limits
	// Each of these is a boolean in some places.
	Required, AdditionalProperties json.RawMessage
}

// documents reads the files of a description as references lead to them. It panics on one that is broken.
type documents struct {
	mu    sync.Mutex
	files map[string]any
}

func (d *documents) read(file, pointer string, into any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[file] == nil {
		var document any
		Read(file, &document)
		d.files[file] = document
	}
	value := d.files[file]
	for _, name := range strings.Split(pointer, "/")[1:] {
		value = value.(map[string]any)[strings.ReplaceAll(name, "~1", "/")]
	}
	encoded, err := json.Marshal(value)
	must(err)
	// Published descriptions have slips, such as a text among the properties, which cost only that part.
	if err := json.Unmarshal(encoded, into); !errors.As(err, new(*json.UnmarshalTypeError)) {
		must(err)
	}
}

// follow returns what a node refers to, and its file.
func (d *documents) follow(file string, n node) (string, node) {
	for n.Ref != "" {
		target, pointer, local := strings.Cut(n.Ref, "#")
		switch {
		case !local && filepath.Ext(target) == "":
			pointer = "/schemas/" + target // Google's spelling
		case target != "":
			file = filepath.Join(filepath.Dir(file), target)
		}
		n = node{}
		d.read(file, pointer, &n)
	}
	return file, n
}

// schema does not check what a schema contains of itself.
func (d *documents) schema(file string, from *node, within ...string) *Schema {
	if from == nil {
		return nil
	}
	if from.Ref != "" {
		if slices.Contains(within, file+from.Ref) {
			return &Schema{}
		}
		within = append(slices.Clip(within), file+from.Ref)
	}
	file, n := d.follow(file, *from)
	s := &Schema{Enum: n.Enum, Pattern: n.Pattern, Limits: n.Limits, Items: d.schema(file, n.Items, within...), Properties: map[string]*Schema{}}
	if n.Type != "any" {
		s.Type = n.Type
	}
	for name, property := range n.Properties {
		s.Properties[name] = d.schema(file, &property, within...)
	}
	_ = json.Unmarshal(n.Required, &s.Required) // a boolean names no field
	if values := (node{}); json.Unmarshal(n.AdditionalProperties, &values) == nil || string(n.AdditionalProperties) == "true" {
		s.Values = d.schema(file, &values, within...)
	}
	for _, part := range n.AllOf {
		s = Merge(s, d.schema(file, &part, within...))
	}
	either := &Schema{}
	for _, alternative := range slices.Concat(n.OneOf, n.AnyOf) {
		either.AnyOf = append(either.AnyOf, d.schema(file, &alternative, within...))
	}
	if either.AnyOf != nil {
		s = Merge(either, s)
	}
	return s
}

func (d *documents) body(file string, n *node) *Schema {
	if n == nil {
		return nil
	}
	file, found := d.follow(file, *n)
	return d.schema(file, cmp.Or(found.Schema, found.Content["application/json"].Schema))
}

func (d *documents) operation(method, path, file, pointer string) Operation {
	return Operation{Method: method, Path: path, Describe: func() Description {
		var n node
		d.read(file, pointer, &n)
		described := Description{Query: []string{}, Request: d.body(file, n.RequestBody), Replies: map[int]*Schema{}}
		for _, parameter := range n.Parameters {
			switch _, found := d.follow(file, parameter); found.In {
			case "query":
				described.Query = append(described.Query, found.Name)
			case "body":
				described.Request = d.body(file, &parameter)
			}
		}
		for code, reply := range n.Responses {
			if status, err := strconv.Atoi(code); err == nil && status < http.StatusMultipleChoices {
				described.Replies[status] = d.body(file, &reply)
			}
		}
		return described
	}}
}

// OpenAPI returns the operations of a description in OpenAPI 2 or 3.
func OpenAPI(file string) (operations []Operation) {
	d := &documents{files: map[string]any{}}
	var paths map[string]map[string]json.RawMessage
	d.read(file, "/paths", &paths)
	for path, methods := range paths {
		for method := range methods {
			operations = append(operations, d.operation(strings.ToUpper(method), path, file, "/paths/"+strings.ReplaceAll(path, "/", "~1")+"/"+method))
		}
	}
	return operations
}

// OpenAPIFiles returns operations that each have a file of their own, which is given by "METHOD PATH".
func OpenAPIFiles(directory string, files map[string]string) (operations []Operation) {
	d := &documents{files: map[string]any{}}
	for route, file := range files {
		method, path, _ := strings.Cut(route, " ")
		operations = append(operations, d.operation(method, path, filepath.Join(directory, file), ""))
	}
	return operations
}

// Discovery returns the operations of one of Google's discovery documents. All of them also take the parameters in extra.
func Discovery(file string, extra ...string) (operations []Operation) {
	d := &documents{files: map[string]any{}}
	var api struct {
		Parameters map[string]json.RawMessage
		Resources  map[string]struct {
			Methods map[string]struct {
				HTTPMethod, Path  string
				Parameters        map[string]json.RawMessage
				Request, Response *node
			}
		}
	}
	Read(file, &api)
	for _, resource := range api.Resources {
		for _, m := range resource.Methods {
			operations = append(operations, Operation{Method: m.HTTPMethod, Path: "/" + m.Path, Describe: func() Description {
				return Description{
					Query:   slices.Concat(slices.Collect(maps.Keys(api.Parameters)), slices.Collect(maps.Keys(m.Parameters)), extra),
					Request: d.schema(file, m.Request), Replies: map[int]*Schema{http.StatusOK: d.schema(file, m.Response)},
				}
			}})
		}
	}
	return operations
}
