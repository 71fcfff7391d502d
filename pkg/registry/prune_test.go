package registry

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestRecordsExpireAndNoNamespacePushesOutAnothers(t *testing.T) {
	now := time.Now()
	var all []ending
	for name, days := range map[string]int{"quiet/expired": 31, "quiet/old": 20, "busy/a": 4, "busy/b": 3, "busy/c": 2, "busy/d": 1} {
		namespace, name, _ := strings.Cut(name, "/")
		all = append(all, ending{types.NamespacedName{Namespace: namespace, Name: name}, now.AddDate(0, 0, -days)})
	}
	for count, want := range map[int][]string{10: {"expired"}, 5: {"expired"}, 3: {"expired", "a", "b"}, 1: {"expired", "a", "b", "c", "old"}} {
		var got []string
		for _, record := range (Retention{Age: 30 * 24 * time.Hour, Count: count}).excess(all, now) {
			got = append(got, record.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("to keep %d, %q go; want %q", count, got, want)
		}
	}
}
