package redact

import (
	"strings"
	"testing"
)

func TestSecretsGoAndTheRestStays(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[0;32m  OK  \x1b[0m] Reached target\r\n\x00":                     "  OK  ] Reached target\n",
		"+ TOKEN=abcdef.0123456789abcdef":                                     "+ TOKEN=[redacted]",
		"joining with abcdef.\x1b[1m0123456789abcdef\x1b[0m":                  "joining with [redacted]",
		"proxy http://user:hunter2@proxy:3128":                                "proxy http://[redacted]proxy:3128",
		"client-key-data: LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS0tLS0t":           "client-key-data: [redacted]",
		"kubeadm join --certificate-key 0123abcd --v=2":                       "kubeadm join --certificate-key [redacted] --v=2",
		"AWS_SECRET_ACCESS_KEY=abc/def":                                       "AWS_SECRET_ACCESS_KEY=[redacted]",
		"sent eyJhbGciOi.eyJzdWIi.c2ln":                                       "sent [redacted]",
		"a\n-----BEGIN EC PRIVATE KEY-----\nx\n-----END EC PRIVATE KEY-----b": "a\n[redacted]b",
		"curl: (7) Failed to connect to 192.0.2.1 port 443":                   "curl: (7) Failed to connect to 192.0.2.1 port 443",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTheCutLeavesNoHalfOfASecret(t *testing.T) {
	if got := Tail("abcdef.0123456789abcdef end", 12); strings.Contains(got, "cdef") || !strings.HasSuffix(got, "end") {
		t.Errorf("got %q", got)
	}
}
