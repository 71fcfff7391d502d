// Package redact removes secrets from text that a machine or a program has written.
package redact

import (
	"regexp"
	"strings"
	"unicode"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// secretPatterns match secrets. The first group of each, if any, is the text that leads up to one.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`(?s)^.*-----END [A-Z ]*PRIVATE KEY-----`),
	// PEM and gzip in base64, as in a kubeconfig and in user data, and JSON web tokens.
	regexp.MustCompile(`\b(?:LS0tLS1CRUdJTi|H4sI)[A-Za-z0-9+/=]{16,}`),
	regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]+`),
	regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`),
	regexp.MustCompile(`(://)[^/\s]+@`),
	regexp.MustCompile(`(?i)(\b(?:bearer|authorization: basic) +)\S+`),
	regexp.MustCompile(`(?i)((?:password|passwd|secret|token|(?:activation|access|api|certificate)[_-]?key)["']?(?:=|: +|:")|--(?:password|activationkey|certificate-key) +)\S+`),
}

// escapeSequence matches the colours and cursor movements of which a console is full.
var escapeSequence = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// Text returns text without secrets, and without anything that would steer a terminal.
func Text(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			return r
		}
		return -1
	}, escapeSequence.ReplaceAllString(text, ""))
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}"+Mark)
	}
	return text
}

// Tail returns at most limit bytes from the end of Text. It cuts last, since half a secret matches no pattern.
func Tail(text string, limit int) string {
	text = Text(text)
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-limit):], ""))
}
