package bounds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxPath is about how much of a path an error shows.
const maxPath = 80

var (
	errNumber = errors.New("a number must fit a 64-bit float")
	errDepth  = fmt.Errorf("an object may nest at most %d levels deep, and free-form JSON in it %d", MaxDepth, MaxFreeFormDepth)
)

// TypeFunc returns the Go type that a document would be decoded into, or nil. Few documents need it.
type TypeFunc func() reflect.Type

// Check returns an error that names the first part of a JSON document that is past a limit. It leaves
// malformed JSON to the decoder.
func Check(document []byte, typeOf TypeFunc) error {
	if found := excesses(document, typeOf); len(found) > 0 {
		return found[0].err
	}
	return nil
}

// Clamp returns a document in which each part that is past a limit is replaced by the nearest that is not, and
// the error that Check has for the original.
func Clamp(document []byte, typeOf TypeFunc) ([]byte, error) {
	found := excesses(document, typeOf)
	if len(found) == 0 {
		return document, nil
	}
	var clamped []byte
	from := 0
	for _, e := range found {
		clamped, from = append(append(clamped, document[from:e.start]...), e.nearest...), e.end
	}
	return append(clamped, document[from:]...), found[0].err
}

// Depth returns how deep a JSON document nests.
func Depth(document []byte) int {
	depth, _ := survey(document)
	return depth
}

// excess is a value that is past a limit.
type excess struct {
	start, end int
	nearest    string
	err        error
}

func excesses(document []byte, typeOf TypeFunc) []excess {
	if depth, largeNumbers := survey(document); depth <= MaxDepth && !largeNumbers {
		return nil
	}
	s := scanner{document: document, decoder: json.NewDecoder(bytes.NewReader(document))}
	s.decoder.UseNumber()
	_ = s.value(typeOf(), "", 1) // malformed JSON is the decoder's to report
	return s.found
}

// survey is the quick look that every write, and every read from the store, gets. It cannot tell a quantity from
// a label that looks like one, and takes any escape by code point for a possible digit.
func survey(document []byte) (deepest int, largeNumbers bool) {
	for i, depth := 0, 0; i < len(document); i++ {
		var literal []byte
		switch c := document[i]; {
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		case c == '"':
			start := i + 1
			for i++; i < len(document) && document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
					largeNumbers = largeNumbers || (i < len(document) && document[i] == 'u')
				}
			}
			literal = document[start:min(i, len(document))]
		case c == '-' || ('0' <= c && c <= '9'):
			literal = document[i : len(document)-len(bytes.TrimLeft(document[i:], "+-.0123456789eE"))]
			i += len(literal) - 1
		}
		largeNumbers = largeNumbers || (len(literal) > 0 && nearestQuantity(string(literal)) != "")
	}
	return deepest, largeNumbers
}

// scanner reads tokens, and not a tree, since a key that is given twice is parsed twice.
type scanner struct {
	document []byte
	decoder  *json.Decoder
	found    []excess
}

// amounts stands for the type of a kubeletConfig, in which any text may be read as a quantity.
type amounts struct{}

func (s *scanner) value(goType reflect.Type, path string, depth int) error {
	rest := s.document[s.decoder.InputOffset():]
	start := len(s.document) - len(bytes.TrimLeft(rest, " \t\r\n,:"))
	report := func(nearest string, cause error) {
		s.found = append(s.found, excess{start, int(s.decoder.InputOffset()), nearest, fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), cause)})
	}
	token, err := s.decoder.Token()
	for goType != nil && goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	inKubeletConfig := goType == reflect.TypeFor[amounts]()
	switch token := token.(type) {
	case json.Delim:
		if depth <= MaxDepth {
			return s.children(token, goType, path, depth)
		}
		err = s.skip()
		report("null", errDepth)
	case string:
		if nearest := nearestQuantity(token); nearest != "" && (inKubeletConfig || goType == reflect.TypeFor[resource.Quantity]()) {
			report(`"`+nearest+`"`, errQuantity)
		}
	case json.Number:
		if nearest := nearestQuantity(string(token)); nearest != "" && (inKubeletConfig || goType == reflect.TypeFor[resource.Quantity]()) {
			report(`"`+nearest+`"`, errQuantity)
		} else if _, err := token.Float64(); err != nil {
			report("0", errNumber)
		}
	}
	return err
}

func (s *scanner) children(opening json.Delim, goType reflect.Type, path string, depth int) error {
	for i := 0; s.decoder.More(); i++ {
		name, step := "", fmt.Sprintf("[%d]", i)
		if opening == '{' {
			key, err := s.decoder.Token()
			if err != nil {
				return err
			}
			name, _ = key.(string)
			step = "." + name
		}
		if len(path) > maxPath {
			step = ""
		}
		if err := s.value(childType(goType, name), path+step[:min(len(step), maxPath)], depth+1); err != nil {
			return err
		}
	}
	_, err := s.decoder.Token()
	return err
}

// skip reads to the end of the object or list that has just been opened.
func (s *scanner) skip() error {
	for open := 1; open > 0; {
		token, err := s.decoder.Token()
		if err != nil {
			return err
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			open++
		case json.Delim('}'), json.Delim(']'):
			open--
		}
	}
	return nil
}

// childType returns the type of an item or a field, or nil where JSON is free-form or unknown.
func childType(parent reflect.Type, name string) reflect.Type {
	switch {
	case parent == nil || parent == reflect.TypeFor[amounts]():
		return parent
	case parent.Kind() == reflect.Slice || parent.Kind() == reflect.Map:
		return parent.Elem()
	case parent.Kind() != reflect.Struct:
		return nil
	}
	fields, known := fieldTypes.Load(parent)
	if !known {
		fields, _ = fieldTypes.LoadOrStore(parent, fieldTypesOf(parent))
	}
	return fields.(map[string]reflect.Type)[name]
}

// fieldTypes caches fieldTypesOf.
var fieldTypes sync.Map

func fieldTypesOf(object reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(object) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if types[name] = field.Type; name == "kubeletConfig" {
			types[name] = reflect.TypeFor[amounts]()
		}
	}
	return types
}
