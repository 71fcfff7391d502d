package convert

import (
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a message stops an object's conversion.
type Severity string

const (
	// Note is a difference between an object and its conversion.
	Note Severity = "note"
	// Error is why something was not converted.
	Error Severity = "error"
)

// Message is what there is to say about some fields of an object. It quotes no credential.
type Message struct {
	Severity Severity
	File     string
	// Line is that of the first field, or zero.
	Line   int
	Object string
	Fields []string
	Text   string
}

func (m Message) String() string {
	place := m.File
	if m.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, m.Line)
	}
	return strings.Join(nonEmpty(string(m.Severity), place, m.Object, strings.Join(m.Fields, ", "), m.Text), ": ")
}

// report adds a message, or adds the field to one that says the same. A field gets only its first error.
func (o *object) report(severity Severity, f field, text string) {
	if severity == Error {
		if o.faulty[f.path] && f.path != "" {
			return
		}
		o.faulty[f.path] = true
	}
	i := slices.IndexFunc(o.messages, func(m Message) bool { return m.Severity == severity && m.Text == text })
	if i < 0 {
		o.messages = append(o.messages, Message{Severity: severity, File: o.file, Line: f.line, Object: o.title(), Fields: nonEmpty(f.path), Text: text})
	} else if m := &o.messages[i]; f.path != "" && !slices.Contains(m.Fields, f.path) {
		m.Fields = append(m.Fields, f.path)
	}
}

func (o *object) failed() bool { return len(o.faulty) > 0 }

func (o *object) title() string {
	return strings.Join(nonEmpty(o.kind, strings.Join(nonEmpty(o.namespace, o.name), "/")), " ")
}
