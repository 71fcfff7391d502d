package bounds

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Field management takes time that grows with the square of a map's size.
const (
	maxItems  = 10_000
	maxValues = 100_000
)

// CheckCounts rejects a JSON document with too many values. It leaves malformed JSON to the decoder.
func CheckCounts(document []byte) error {
	var open []int
	for i, values := 0, 1; i < len(document); i++ {
		switch document[i] {
		case '"':
			for i++; i < len(document) && document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			open, values = append(open, 1), values+1
		case '}', ']':
			open = open[:max(0, len(open)-1)]
		case ',':
			if values++; len(open) > 0 {
				if open[len(open)-1]++; open[len(open)-1] > maxItems {
					return fmt.Errorf("a list or a map in a request may have at most %d items", maxItems)
				}
			}
		}
		if values > maxValues {
			return fmt.Errorf("a request may have at most %d values", maxValues)
		}
	}
	return nil
}

// CheckAliases rejects a YAML document whose aliases stand for more than limit bytes, with all else in it.
func CheckAliases(document []byte, limit int) error {
	if bytes.IndexByte(document, '*') < 0 || bytes.IndexByte(document, '&') < 0 {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return err
	}
	// The walk spends a byte on each node, so it also ends in an alias of itself.
	pending := []*yaml.Node{&root}
	for left := limit; len(pending) > 0; {
		node := pending[len(pending)-1]
		pending = append(pending[:len(pending)-1], node.Content...)
		if node.Alias != nil {
			pending = append(pending, node.Alias)
		}
		if left -= 1 + len(node.Value) + len(node.Content); left < 0 {
			return fmt.Errorf("with its aliases written out, a request may have at most %d bytes", limit)
		}
	}
	return nil
}
