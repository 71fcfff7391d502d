package harness

import (
	"slices"
	"testing"
)

func TestLeaksAreFoundWhereverTheyStandInAText(t *testing.T) {
	const token = "0123456789abcdef"
	leaks := findLeaks(map[string]string{token: "the token", token + "-longer": "the password"}, map[string]string{
		"joined with abcdef." + token:                              "the end",
		token + "-longer was rejected":                             "the start",
		"only 0123456789abcde":                                     "a near miss",
		`"-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIBkg4LVWM9nuwNS`: "a status",
	})
	slices.Sort(leaks)
	want := []string{"a private key shows in a status", "the password shows in the start", "the token shows in the end", "the token shows in the start"}
	if !slices.Equal(leaks, want) {
		t.Errorf("found %q, want %q", leaks, want)
	}
}
