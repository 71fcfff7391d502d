package space

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestWhatIsRejectedForLackOfSpace(t *testing.T) {
	machine := func(kib int, metadata string) runtime.Object {
		return fc.Make[v1beta1.Machine]("a/m", "metadata: {annotations: {note: %q}, %s}", strings.Repeat("x", kib<<10), metadata)
	}
	const (
		deleting              = `deletionTimestamp: "2000-01-01T00:00:00Z", `
		full, share, tooOften = "etcd is full", "used up its share", "too often"
	)
	standings := [4]store.Standing{{Share: 2, Stored: 1}, {Share: 2, Full: true}, {Share: 2, Stored: 2}, {Share: 2, Overdrawn: true}}
	for name, tc := range map[string]struct {
		namespace, subresource string
		object, old            runtime.Object
		want                   [4]string
	}{
		"a create":                      {"a", "", machine(0, ""), nil, [4]string{"", full, share, tooOften}},
		"a create in remuda-system":     {v1beta1.SystemNamespace, "", machine(0, ""), nil, [4]string{"", full}},
		"a create without a namespace":  {"", "", machine(0, ""), nil, [4]string{"", full}},
		"a large object grows":          {"a", "", machine(21, ""), machine(20, ""), [4]string{"", full, share, tooOften}},
		"a large object shrinks":        {"a", "", machine(20, ""), machine(21, ""), [4]string{3: tooOften}},
		"a small object grows":          {"a", "", machine(2, ""), machine(1, ""), [4]string{3: tooOften}},
		"a pool is scaled":              {"a", "scale", machine(0, ""), machine(0, ""), [4]string{3: tooOften}},
		"a Machine is removed":          {"a", "remove", machine(0, ""), nil, [4]string{3: tooOften}},
		"a status is written":           {"a", "status", machine(21, ""), machine(20, ""), [4]string{}},
		"a finalizer is removed":        {"a", "", machine(21, deleting), machine(20, deleting+"finalizers: [a]"), [4]string{}},
		"and much is added with it":     {"a", "", machine(200, deleting), machine(20, deleting+"finalizers: [a]"), [4]string{"", full, share, tooOften}},
		"one that is being deleted too": {"a", "", machine(21, deleting+"finalizers: [a]"), machine(20, deleting+"finalizers: [a]"), [4]string{"", full, share, tooOften}},
	} {
		t.Run(name, func(t *testing.T) {
			operation := admission.Update
			if tc.old == nil {
				operation = admission.Create
			}
			group := v1beta1.SchemeGroupVersion
			request := admission.NewAttributesRecord(tc.object, tc.old, group.WithKind("Machine"), tc.namespace, "m", group.WithResource("machines"), tc.subresource, operation, nil, false, nil)
			for i, standing := range standings {
				fc.WantError(t, Plugin(func(string) store.Standing { return standing }).Validate(t.Context(), request, nil), tc.want[i])
			}
		})
	}
}

func TestLargeObjectsLeaveHalfOfTheReserveToDeletions(t *testing.T) {
	strained := Plugin(func(string) store.Standing { return store.Standing{Share: 2, Full: true, Strained: true} })
	for name, tc := range map[string]struct {
		kib                         int
		subresource, metadata, want string
	}{
		"the status of a large object": {100, "status", "", "compacted its history"},
		"an edit of a large object":    {100, "", "", "compacted its history"},
		"the status of a small object": {10, "status", "", ""},
		"one that is being deleted":    {100, "status", `deletionTimestamp: "2000-01-01T00:00:00Z"`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := fc.Make[v1beta1.Machine]("a/m", "metadata: {annotations: {note: %q}, %s}", strings.Repeat("x", tc.kib<<10), tc.metadata)
			group := v1beta1.SchemeGroupVersion
			request := admission.NewAttributesRecord(m, m, group.WithKind("Machine"), v1beta1.SystemNamespace, "m", group.WithResource("machines"), tc.subresource, admission.Update, nil, false, nil)
			fc.WantError(t, strained.Validate(t.Context(), request, nil), tc.want)
		})
	}
}
