package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is a value of a manifest. A scalar stays the text that was written, so that the version 1.30 or
// the zone 1 is not changed by a trip through a number.
type node struct {
	shape    shape
	text     string
	line     int
	key      string
	children []*node
	// seen is set once a conversion has asked for the node, and used once it has accounted for all of it.
	seen, used bool
}

type shape int

const (
	null shape = iota
	scalar
	mapping
	sequence
)

const maxDepth = 200

// parse returns the documents of a file.
func parse(data []byte) ([]*node, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("is neither UTF-8, nor UTF-16 with a byte-order mark; save it as UTF-8")
	}
	// Files that were joined keep their marks.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))

	// Aliases may repeat parts of a file, but not blow it up.
	b := builder{budget: 10_000 + 10*len(text)}
	next := yaml.NewDecoder(bytes.NewReader(text)).Decode
	if isJSON(text) {
		next = newJSONReader(text).decode
	}
	var documents []*node
	for {
		var raw yaml.Node
		if err := next(&raw); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			// An unquoted password that starts with * reads as the name of an anchor.
			return nil, errors.New("is not valid YAML or JSON: " + anchorName.ReplaceAllString(err.Error(), "anchor"))
		}
		document, err := b.build(&raw, 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

var anchorName = regexp.MustCompile(`anchor '.*'`)

type builder struct{ budget int }

func (b *builder) build(raw *yaml.Node, depth int) (*node, error) {
	if b.budget -= 1 + len(raw.Value); b.budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("line %d: nests too deeply, or repeats too much through aliases", raw.Line)
	}
	n := &node{line: raw.Line}
	switch raw.Kind {
	case yaml.DocumentNode:
		return b.build(raw.Content[0], depth)
	case yaml.AliasNode:
		return b.build(raw.Alias, depth+1)
	case yaml.MappingNode:
		n.shape = mapping
		return n, b.fill(n, raw.Content, depth)
	case yaml.SequenceNode:
		n.shape = sequence
		for _, item := range raw.Content {
			child, err := b.build(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		}
	case yaml.ScalarNode:
		if raw.ShortTag() != "!!null" {
			n.shape, n.text = scalar, raw.Value
		}
	}
	return n, nil
}

func (b *builder) fill(n *node, pairs []*yaml.Node, depth int) error {
	var merged []*node
	taken := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0]
		b.budget -= len(key.Value)
		child, err := b.build(pair[1], depth+1)
		switch {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key is not text; render templates before converting them", key.Line)
		case key.ShortTag() == "!!merge" && child.shape == sequence:
			merged = append(merged, child.children...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, child)
		case taken[key.Value]:
			return fmt.Errorf("line %d: the key %q is given twice; remove one, or put --- between objects", key.Line, key.Value)
		default:
			child.key, child.line, taken[key.Value] = key.Value, key.Line, true
			n.children = append(n.children, child)
		}
	}
	for _, source := range merged {
		if source.shape != mapping {
			return fmt.Errorf("line %d: << can merge only mappings", source.line)
		}
		for _, child := range source.children {
			if !taken[child.key] {
				taken[child.key] = true
				n.children = append(n.children, child)
			}
		}
	}
	return nil
}

// isJSON reports whether text is JSON values and nothing else. YAML reads neither several in a row, as
// jq prints them, nor all of JSON's escapes.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonReader reads JSON into YAML's nodes, which keep lines and repeated keys.
type jsonReader struct {
	*json.Decoder
	text         []byte
	offset, line int
}

func newJSONReader(text []byte) *jsonReader {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.UseNumber()
	return r
}

func (r *jsonReader) decode(into any) error { return r.read(into.(*yaml.Node)) }

func (r *jsonReader) read(n *yaml.Node) error {
	token, err := r.Token()
	if err != nil {
		return err
	}
	end := int(r.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:end], []byte("\n")), end
	n.Line = r.line
	switch token {
	case nil:
		n.Kind, n.Tag = yaml.ScalarNode, "!!null"
		return nil
	case json.Delim('{'):
		n.Kind = yaml.MappingNode
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	default:
		n.Kind, n.Tag, n.Value = yaml.ScalarNode, "!!str", fmt.Sprint(token)
		return nil
	}
	for r.More() {
		child := &yaml.Node{}
		if err := r.read(child); err != nil {
			return err
		}
		n.Content = append(n.Content, child)
	}
	_, err = r.Token()
	return err
}
