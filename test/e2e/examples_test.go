package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// examples returns the manifests by their paths.
func examples(f *harness.Fixture) map[string]string {
	found := map[string]string{}
	f.Must(fs.WalkDir(repository, "artifacts/examples", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" || strings.HasSuffix(name, ".values.yaml") {
			return err
		}
		manifest, err := fs.ReadFile(repository, name)
		found[name] = string(manifest)
		return err
	}))
	if len(found) == 0 {
		f.T.Fatal("found no examples")
	}
	return found
}

// batchesOf returns the objects of manifests as few lists, since kubectl is slow to start. Each object gets a name of its
// own. Those that cannot be renamed are spread so that no list has two of a kind.
func batchesOf(f *harness.Fixture, manifests []string, suffix string) (lists []string) {
	batches, uses := [][]*unstructured.Unstructured{}, map[string]int{}
	for i, manifest := range manifests {
		objects, err := artifacts.Decode(strings.NewReader(manifest))
		f.Must(err)
		for _, object := range objects {
			batch := 0
			if samples[object.GetKind()].name == "" {
				object.SetName(fmt.Sprint(object.GetName(), suffix, i))
			} else {
				batch = uses[object.GetKind()]
				uses[object.GetKind()]++
			}
			if batch == len(batches) {
				batches = append(batches, nil)
			}
			batches[batch] = append(batches[batch], object)
		}
	}
	for _, batch := range batches {
		list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": batch})
		f.Must(err)
		lists = append(lists, string(list))
	}
	return lists
}

// expectSecondApplyToChangeNothing needs a cluster in which no controller writes.
func expectSecondApplyToChangeNothing(f *harness.Fixture, manifests []string) {
	// Manifests name their own namespaces, which kubectl allows only without the flag.
	apply := func(list string, args ...string) string {
		return f.Apply(list, append(args, "--namespace=", "--validate=false")...)
	}
	stored := func(list string, args ...string) (objects []unstructured.Unstructured) {
		var answer unstructured.Unstructured
		f.Must(answer.UnmarshalJSON([]byte(apply(list, append(args, "--server-side", "--output=json")...))))
		objects = []unstructured.Unstructured{answer}
		if items, err := answer.ToList(); err == nil {
			objects = items.Items
		}
		for _, object := range objects {
			// kube-apiserver gives some of its own kinds a new version all the same, and a quota has counted the first round.
			if object.GroupVersionKind().Group != v1beta1.GroupName {
				object.SetResourceVersion("")
				delete(object.Object, "status")
			}
		}
		return objects
	}
	for _, list := range batchesOf(f, manifests, "-c") {
		f.Apply(list, "--namespace=", "--validate=strict")
		for line := range strings.Lines(apply(list)) {
			// A Secret's stringData is never read back, so kubectl always sends it.
			if !strings.HasSuffix(line, " unchanged\n") && !strings.HasPrefix(line, "secret/") {
				f.T.Errorf("on the client's side, the second time: %s", line)
			}
		}
	}
	for _, list := range batchesOf(f, manifests, "-s") {
		if diff := cmp.Diff(stored(list, "--force-conflicts"), stored(list)); diff != "" {
			f.T.Errorf("on the server's side, the second time changes:\n%s", diff)
		}
	}
}
