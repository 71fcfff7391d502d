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

func TestNoSpellingOfATagAddsASecondKey(t *testing.T) {
	id, plain := cloud.Identity{Installation: "i", Key: "k"}, PlainTags{MaxLength: 128}
	got := plain.With([]string{" remuda-key:other", " Remuda-Key:other", "blue"}, id)
	if want := "blue,remuda-installation:i,remuda-key:k"; strings.Join(got, ",") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
