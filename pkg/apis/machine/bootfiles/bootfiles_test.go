package bootfiles

import (
	"bytes"
	"errors"
	"testing"
)

func TestOnlyTheTokensKeyOpensTheFiles(t *testing.T) {
	files, key := []byte("a secret"), Key("abcdef.0123456789abcdef")
	sealed, err := Seal(key, files)
	if err != nil || bytes.Contains(sealed, files) {
		t.Fatalf("sealed as %q: %v", sealed, err)
	}
	if opened, err := Open(key, sealed); err != nil || !bytes.Equal(opened, files) {
		t.Errorf("opened as %q: %v", opened, err)
	}
	for _, wrong := range []string{Key("abcdef.0123456789abcdeg"), "", "00", key[:32], "not hexadecimal"} {
		if _, err := Open(wrong, sealed); !errors.Is(err, ErrWrongKey) {
			t.Errorf("the key %q gives %v", wrong, err)
		}
	}
	if _, err := Open(key, nil); !errors.Is(err, ErrWrongKey) {
		t.Errorf("nothing opens with %v", err)
	}
}
