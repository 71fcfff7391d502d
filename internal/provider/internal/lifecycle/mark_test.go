package lifecycle

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAMarkKeepsOwnershipAndTheDescriptionWhole(t *testing.T) {
	long := strings.Repeat("x", 200)
	id := cloud.Identity{Installation: long[:32], Key: long[:32], Namespace: long, Machine: long, Owner: "a remuda-key:other"}
	for _, description := range []string{"", "two\nlines", long[:150]} {
		once, err := Marked(description, id, 256)
		if err != nil || len(once) > 256 || !strings.HasPrefix(once, description) || !id.Owns(MarkOf(once).Tags()) {
			t.Errorf("Marked(%q) = %q, %v", description, once, err)
		}
		if twice, _ := Marked(once, id, 256); twice != once {
			t.Errorf("marking again changed %q to %q", once, twice)
		}
	}
	if text, err := Marked(long, id, 256); err == nil {
		t.Errorf("a description with no room became %q", text)
	}
}
