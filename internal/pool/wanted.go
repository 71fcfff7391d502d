package pool

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Wanted reads WantedZonesAnnotation. It is only a preference, so what cannot be read is ignored.
func Wanted(annotations map[string]string) map[v1beta1.Placement]int {
	wanted := map[v1beta1.Placement]int{}
	for entry := range strings.SplitSeq(annotations[v1beta1.WantedZonesAnnotation], ",") {
		var at v1beta1.Placement
		key, text, _ := strings.Cut(entry, "=")
		at.Zone, key, _ = strings.Cut(key, "/")
		at.Size, at.Fallback, _ = strings.Cut(key, "/")
		if count, err := strconv.Atoi(text); err == nil {
			wanted[at] = count
		}
	}
	return wanted
}

// FormatWanted returns the value of that annotation.
func FormatWanted(wanted map[v1beta1.Placement]int) string {
	var entries []string
	for at, count := range wanted {
		entries = append(entries, fmt.Sprintf("%s=%d", strings.TrimRight(at.Zone+"/"+at.Size+"/"+at.Fallback, "/"), count))
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}
