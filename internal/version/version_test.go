package version

import (
	"testing"
)

func TestOnlyAReleaseBuildNamesARelease(t *testing.T) {
	t.Cleanup(func() { release = "" })
	for linked, want := range map[string]string{"": "devel", "v1.2.3": "v1.2.3"} {
		if release = linked; String() != want {
			t.Errorf("linked with %q, the version is %q, want %q", linked, String(), want)
		}
	}
}
