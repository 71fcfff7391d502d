package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// markTags leave room for the longest installation ID, and fit five to 256 characters.
var markTags = PlainTags{MaxLength: 52}

// Marked returns a description that ends in a line with the identity, for clouds in which only the
// description can be set by the call that creates a server. It is no longer than limit.
func Marked(description string, id cloud.Identity, limit int) (string, error) {
	lines := slices.DeleteFunc(strings.Split(description, "\n"), func(line string) bool { return strings.HasPrefix(line, "remuda-installation:") })
	for _, id := range []cloud.Identity{id, {Installation: id.Installation, Key: id.Key}} {
		mark := strings.Join(markTags.With(nil, id), " ")
		if text := strings.Trim(strings.Join(lines, "\n")+"\n"+mark, "\n"); len(text) <= limit {
			return text, nil
		}
	}
	return "", fmt.Errorf("the VM's description leaves no room for Remuda's mark within %d characters: shorten it", limit)
}

// MarkOf reads the identity from a description.
func MarkOf(description string) cloud.Identity {
	return markTags.Identity(strings.Fields(description))
}
