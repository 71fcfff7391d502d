package meaning

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	utilsets "k8s.io/apimachinery/pkg/util/sets"
)

// Stored objects leave fields out, so a default that changed would change their machines, unseen. The golden
// file only grows.
func TestNoDefaultEverChanges(t *testing.T) {
	const golden = "testdata/defaults.txt"
	found := utilsets.New[string]()
	for _, s := range subjects() {
		for i, p := range placesIn(s.new()) {
			if p.value.Kind() == reflect.Struct && !isScalar(p.value.Type()) {
				continue
			}
			value := s.new()
			placesIn(value)[i].value.SetZero()
			if p.owner.Name() == "OSSpec" {
				p := placesIn(value)
				p[slices.IndexFunc(p, func(p place) bool { return p.name == "UserDataSecretRef" })].value.SetZero()
			}
			filled := placesIn(withDefaults(value))
			if now := filled[slices.IndexFunc(filled, func(q place) bool { return q.path == p.path })]; !now.value.IsZero() && p.owner.Name()+p.name != "OpenNebulaSpecCPU" {
				found.Insert(p.owner.Name() + "." + p.name + " " + string(encode(now.value.Interface())))
			}
		}
	}
	text, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	pinned := utilsets.New(slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" })...)
	for _, line := range utilsets.List(pinned.Difference(found)) {
		t.Errorf("this default has changed or gone: %s", line)
	}
	for _, line := range utilsets.List(found.Difference(pinned)) {
		t.Errorf("add to %s: %s", golden, line)
	}
}
